/* Whatever protobuf-c accepts, given to the code behind each call. */
#include "common/cluster/cluster_json.h"
#include "common/rpc/message.h"
#include "common/scoring/queue.h"
#include "placement/grants.h"
#include "reward-verifier/serving/chunks.h"
#include "scheduler/views.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/session_rig.h"

static void schedule(const Ry__Report *report, struct ry_arena *arena)
{
    static const struct ry_log quiet = {"fuzz", RY_LEVEL_COUNT, false};
    static struct ry_registry registry = {.log = &quiet};
    const struct ry_entry *entry;
    struct ry_error error;
    Ry__Cluster cluster;
    Ry__GpuClaims claims;
    Ry__GpuGrants grants;

    for (int now = 1; now <= 2; now++)
        if (ry_registry_report(&registry, report, now, &entry, &error) == RY_OK)
            require(entry->cpu_limit > 0, "every service may use some CPU");
    ry_view_gpu_claims(&registry, &claims, arena);
    ry_grant_gpus(&claims, NULL, &grants, arena);
    ry_view_cluster(&registry, 2, &cluster, arena);
    json_decref(ry_members_json(cluster.members, cluster.n_members));
    ry_registry_tick(&registry, 10);
    ry_registry_free(&registry);
}

static void check_result(void *count, uint64_t ticket, const struct ry_result *result)
{
    require(ticket < 2 && result->status < RY_STATUS_COUNT, "a result is for a row, and is valid");
    ++*(size_t *)count;
}

static void answer_job(Ry__ChunkResult *result)
{
    static const Ry__Scoring scoring = RY__SCORING__INIT;
    struct ry_blob *shared = ry_blob_new(RY_STR("{}"));
    struct ry_batch batch = {0};
    struct ry_queue queue;
    struct ry_submission job;
    struct ry_error error;
    size_t count = 0;

    ry_queue_init(&queue, 1, 1);
    ry_submission_init(&job, &scoring, "", NULL, NULL);
    job.is_job = true;
    for (uint64_t ticket = 0; ticket < 2; ticket++)
        ry_batch_add_split(&batch, RY_STR("{}"), shared, ticket);
    ry_queue_add(&queue, &job, &batch, 0);
    result->id = ry_queue_lease(&queue, RY_LANE_QUICK, 1, 0, 0)->id;
    ry_queue_complete(&queue, result, 0);
    ry_result_list_drain(ry_submission_take_results(&job), check_result, &count, &error);
    require(count == job.done_rows, "each row that is done has one result");
    ry_queue_remove(&queue, &job);
    ry_submission_free(&job);
    ry_blob_release(shared);
}

static const void *call(struct ry_rpc_client *client, const char *method,
                        const ProtobufCMessage *message, struct ry_arena *arena)
{
    struct ry_error error;
    enum ry_code code;

    return ry_rpc_call(client, (struct ry_rpc_request){method, message, 60, NULL}, arena, &code,
                       &error);
}

/* The report comes from a verifier that has a session's run. Its ids count from the real ones. */
static void report_runs(Ry__SessionReport *report, struct ry_arena *arena)
{
    static struct rig_manager manager;
    static struct ry_rpc_client *client;
    Ry__SessionOffer offer = RY__SESSION_OFFER__INIT;
    const Ry__SessionResult *first = NULL;
    struct rig_session session;

    if (!client) {
        rig_start_manager(&manager, 600, 600);
        client = ry_rpc_client_new(&ry__dispatcher__descriptor, manager.url, NULL,
                                   &(struct ry_error){0});
        while (!ry_rpc_client_is_connected(client))
            sched_yield();
    }
    offer.most_sessions = 1;
    rig_open(&session, &manager);
    rig_send(&session, "1");
    const Ry__SessionWork *work = call(client, "PullRuns", &offer.base, arena);

    require(work && work->n_runs == 1, "a new lease gets the run that waits");
    bool has_lease = report->offer && !report->offer->lease;

    if (report->offer)
        report->offer->lease += work->lease;
    for (size_t i = 0; i < report->n_results; i++) {
        if (!first && !report->results[i]->session)
            first = report->results[i];
        report->results[i]->session += work->runs[0]->session;
    }
    bool is_taken = call(client, "ReportRuns", &report->base, arena) != NULL;
    int answers;

    sem_getvalue(&session.answered, &answers);
    require(has_lease || !is_taken, "a report needs its lease");
    require(answers == (is_taken && first && !first->is_outage), "a run has its result, once");
    manager.source.lacks_place(session.state);
    manager.source.check(manager.source.context, 1, &(struct ry_error){0});
    rig_close(&session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct ry_facilities none;
    static struct ry_scoring_context context = {.facilities = &none};
    struct ry_str bytes = {(const char *)data, size};
    struct ry_arena arena = {0};
    const Ry__Report *report = ry_message_unpack(&ry__report__descriptor, bytes, &arena);
    const Ry__GpuClaims *claims = ry_message_unpack(&ry__gpu_claims__descriptor, bytes, &arena);
    const Ry__Chunk *chunk = ry_message_unpack(&ry__chunk__descriptor, bytes, &arena);
    Ry__ChunkResult *answer = ry_message_unpack(&ry__chunk_result__descriptor, bytes, &arena);
    Ry__SessionReport *runs = ry_message_unpack(&ry__session_report__descriptor, bytes, &arena);
    Ry__ChunkResult result = RY__CHUNK_RESULT__INIT;
    Ry__GpuGrants grants;

    if (report)
        schedule(report, &arena);
    if (claims) {
        ry_grant_gpus(claims, NULL, &grants, &arena);
        require(grants.n_grants == claims->n_claims, "one grant for each claim");
    }
    if (answer)
        answer_job(answer);
    if (runs)
        report_runs(runs, &arena);
    if (chunk)
        ry_score_chunk(chunk, (struct ry_chunk_policy){.deadline = 0}, &context, &arena, &result);
    ry_arena_free(&arena);
    return 0;
}
