/* Prints, as JSON, what a cluster of NODES nodes costs its scheduler, at start-up and later.
 *
 * The cluster runs once on a virtual clock, and all that reaches the scheduler is recorded. The CPU
 * time is that of replaying the record, from each message's bytes to its reply's, without sockets.
 */
#include "common/base/clock.h"
#include "common/rpc/message.h"
#include "common/service/gpus.h"
#include "common/service/membership.h"
#include "placement/ledger.h"
#include "scheduler/timers.h"
#include "scheduler/views.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    HEADS = 3, /* The scheduler, placement and a manager, on the first node. */
    VERIFIERS_ON_A_NODE = 2,
    GPUS_ON_A_NODE = 8,
    MOST_NODES = (RY_MAX_SERVICES - HEADS) / VERIFIERS_ON_A_NODE,
    BEATS_BETWEEN_BURSTS = 20,
    LEAST_REPLAYS = 5,
};

static const double STEP = 0.005;
static const double TIME_TO_LAUNCH = 2;
static const double LEAST_REPLAY_SECONDS = 0.5;

enum phase { START_UP, SETTLING, STEADY, PHASE_COUNT };

static const double phase_ends[PHASE_COUNT] = {5, 10, 30};

struct input {
    enum { HEARTBEAT, LISTING, TICK, GRANTS } kind;
    double at;
    struct ry_str bytes;
};

struct scheduler {
    struct ry_registry registry;
    struct ry_timers timers;
    struct ry_arena call_arena;
    struct ry_arena claims_arena;
    Ry__GpuClaims *claims;
};

struct service {
    Ry__Report report;
    Ry__Usage usage;
    Ry__Ask ask;
    struct ry_membership standing;
    double started_at;
    double beat_at;
    double next_beat_at;
};

struct cost {
    size_t inputs_end;
    size_t messages;
    size_t bytes;
    double cpu_seconds;
};

struct cluster {
    struct ry_arena lasting;
    struct ry_arena scratch; /* For one step. */
    uint64_t draws;
    double now;
    struct scheduler *scheduler;
    struct ry_ledger ledger;
    struct service *services;
    size_t count;
    double all_admitted_at; /* With their GPUs. */

    struct input *inputs;
    size_t input_count;
    enum phase phase;
    struct cost costs[PHASE_COUNT];
};

static _Noreturn void give_up(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    exit(EXIT_FAILURE);
}

static void *must(void *made)
{
    if (!made)
        give_up("out of memory");
    return made;
}

static double draw(struct cluster *cluster)
{
    return (double)(ry_hash_mix(RY_HASH_SEED, ++cluster->draws) >> 11) * 0x1p-53;
}

static nng_msg *seal_request(const char *method, const ProtobufCMessage *payload)
{
    Ry__Request request = RY__REQUEST__INIT;

    request.method = ry_message_text(method);
    request.timeout_ms = (uint32_t)(RY_BEAT_TIMEOUT * 1000);
    return must(ry_message_seal(&request.base, payload));
}

static nng_msg *seal_response(const ProtobufCMessage *payload)
{
    Ry__Response response = RY__RESPONSE__INIT;

    return must(ry_message_seal(&response.base, payload));
}

static void *open_request(const ProtobufCMessageDescriptor *type, struct ry_str bytes,
                          struct ry_arena *arena)
{
    const Ry__Request *request = must(ry_message_unpack(&ry__request__descriptor, bytes, arena));

    return must(ry_message_unpack(type, ry_bytes_text(request->payload), arena));
}

static void *open_response(const ProtobufCMessageDescriptor *type, struct ry_str bytes,
                           struct ry_arena *arena)
{
    const Ry__Response *response = must(ry_message_unpack(&ry__response__descriptor, bytes, arena));

    return must(ry_message_unpack_reply(type, ry_bytes_text(response->payload), arena));
}

static struct scheduler *new_scheduler(void)
{
    static const struct ry_log quiet = {"scheduler", RY_LEVEL_COUNT, false};
    struct scheduler *scheduler = must(calloc(1, sizeof *scheduler));

    scheduler->registry.log = &quiet;
    ry_timers_init(&scheduler->timers, UINT64_MAX, true, 0);
    return scheduler;
}

static void free_scheduler(struct scheduler *scheduler)
{
    ry_registry_free(&scheduler->registry);
    ry_arena_free(&scheduler->call_arena);
    ry_arena_free(&scheduler->claims_arena);
    free(scheduler);
}

static nng_msg *take_heartbeat(struct scheduler *scheduler, struct input input)
{
    const Ry__Report *report =
        open_request(&ry__report__descriptor, input.bytes, &scheduler->call_arena);
    Ry__Notice as_of = scheduler->timers.notice;
    const struct ry_entry *entry = NULL;
    Ry__Assignment assignment;
    struct ry_error error;

    if (ry_registry_report(&scheduler->registry, report, input.at, &entry, &error))
        give_up(error.message);
    ry_view_assignment(&scheduler->registry, entry, &assignment, &scheduler->call_arena);
    as_of.version = scheduler->registry.version;
    assignment.as_of = &as_of;
    return seal_response(&assignment.base);
}

static nng_msg *take_tick(struct scheduler *scheduler, double now)
{
    const char *address = NULL;
    struct ry_error no_placement_yet;

    ry_timers_tick(&scheduler->timers, &scheduler->registry, now);
    if (!ry_timers_owes_claims(&scheduler->timers, &scheduler->registry, now))
        return NULL;
    ry_arena_free(&scheduler->claims_arena);
    scheduler->claims =
        ry_timers_take_claims(&scheduler->timers, &scheduler->registry, now, &address,
                              &scheduler->claims_arena, &no_placement_yet);
    return scheduler->claims ? seal_request("ry.Placement/GrantGpus", &scheduler->claims->base)
                             : NULL;
}

/* Returns what the scheduler sends for it, or NULL. The caller owns that. */
static nng_msg *take(struct scheduler *scheduler, struct input input, const Ry__Notice **notice)
{
    struct ry_arena *arena = &scheduler->call_arena;
    nng_msg *sent = NULL;
    Ry__Cluster view;

    switch (input.kind) {
    case HEARTBEAT:
        sent = take_heartbeat(scheduler, input);
        break;
    case LISTING:
        ry_view_cluster(&scheduler->registry, input.at, &view, arena);
        sent = seal_response(&view.base);
        break;
    case TICK:
        sent = take_tick(scheduler, input.at);
        break;
    case GRANTS:
        ry_registry_grant(&scheduler->registry, scheduler->claims,
                          open_response(&ry__gpu_grants__descriptor, input.bytes, arena));
        break;
    }
    *notice = ry_timers_take_notice(&scheduler->timers, &scheduler->registry, input.at);
    ry_arena_reset(arena);
    return sent;
}

static void count_message(struct cluster *cluster, size_t size)
{
    cluster->costs[cluster->phase].messages++;
    cluster->costs[cluster->phase].bytes += size;
}

/* Counts it, and frees it. Accepts NULL. */
static struct ry_str carry(struct cluster *cluster, nng_msg *message, struct ry_arena *arena)
{
    if (!message)
        return (struct ry_str){0};
    struct ry_str bytes = ry_arena_copy(arena, ry_message_body(message));

    count_message(cluster, bytes.size);
    nng_msg_free(message);
    return bytes;
}

static void broadcast(struct cluster *cluster, const Ry__Notice *notice)
{
    for (struct service *at = cluster->services; at < cluster->services + cluster->count; at++) {
        if (cluster->now < at->started_at)
            continue;
        count_message(cluster, ry__notice__get_packed_size(notice));
        if (ry_membership_is_behind(&at->standing, notice))
            at->next_beat_at = fmin(at->next_beat_at, at->beat_at + RY_SHORTEST_BEAT);
    }
}

/* Records the input, and returns what the scheduler sent for it; empty for nothing. */
static struct ry_str deliver(struct cluster *cluster, struct input input, nng_msg *message)
{
    const Ry__Notice *notice = NULL;

    input.at = cluster->now;
    input.bytes = carry(cluster, message, &cluster->lasting);
    cluster->inputs =
        must(ry_arena_grow(&cluster->lasting, cluster->inputs, cluster->input_count, sizeof input));
    cluster->inputs[cluster->input_count++] = input;
    nng_msg *sent = take(cluster->scheduler, input, &notice);

    if (notice)
        broadcast(cluster, notice);
    return carry(cluster, sent, &cluster->scratch);
}

static void list_members(struct cluster *cluster, struct service *service)
{
    Ry__Empty nothing = RY__EMPTY__INIT;

    deliver(cluster, (struct input){.kind = LISTING},
            seal_request("ry.Scheduler/GetCluster", &nothing.base));
    ry_membership_take_members(&service->standing, cluster->scheduler->registry.count,
                               cluster->now);
}

static void beat(struct cluster *cluster, struct service *service)
{
    enum ry_kind kind = ry_kind_named(service->report.kind);
    struct ry_error error;

    /* Work comes and goes, so shares keep moving. */
    if (draw(cluster) * BEATS_BETWEEN_BURSTS < 1)
        service->usage.cpus = 40 * draw(cluster);
    struct ry_str bytes = deliver(cluster, (struct input){.kind = HEARTBEAT},
                                  seal_request("ry.Scheduler/Heartbeat", &service->report.base));
    const Ry__Assignment *assignment =
        open_response(&ry__assignment__descriptor, bytes, &cluster->scratch);

    if (ry_membership_take(&service->standing, assignment, RY_OK, cluster->now, &error) !=
        RY_BEAT_ASSIGNED)
        give_up(error.message);
    if (service->report.n_held != assignment->quota->n_devices) {
        const Ry__Quota *kept =
            must(ry_message_copy_to(&assignment->quota->base, &cluster->lasting));

        service->report.held = kept->devices;
        service->report.n_held = kept->n_devices;
    }
    service->beat_at = cluster->now;
    service->next_beat_at = cluster->now + ry_membership_pause(&service->standing);
    if ((kind == RY_SCHEDULER || kind == RY_MANAGER) &&
        ry_membership_wants_members(&service->standing, cluster->now))
        list_members(cluster, service);
}

static void tick(struct cluster *cluster)
{
    struct ry_str bytes = deliver(cluster, (struct input){.kind = TICK}, NULL);
    struct ry_error error;
    Ry__GpuGrants grants;

    if (!bytes.size)
        return;
    if (ry_ledger_grant(&cluster->ledger,
                        open_request(&ry__gpu_claims__descriptor, bytes, &cluster->scratch),
                        &grants, &cluster->scratch, &error))
        give_up(error.message);
    deliver(cluster, (struct input){.kind = GRANTS}, seal_response(&grants.base));
}

static void record(struct cluster *cluster)
{
    double next_tick_at = 0;

    for (size_t step = 0; cluster->phase < PHASE_COUNT; step++) {
        size_t admitted = 0;

        cluster->now = (double)step * STEP;
        if (cluster->now >= next_tick_at) {
            next_tick_at += RY_TICK_PERIOD;
            tick(cluster);
        }
        for (size_t i = 0; i < cluster->count; i++) {
            if (cluster->now >= cluster->services[i].next_beat_at)
                beat(cluster, &cluster->services[i]);
            admitted += cluster->services[i].standing.is_admitted;
        }
        if (admitted < cluster->count)
            cluster->all_admitted_at = cluster->now + STEP;
        if (cluster->now >= phase_ends[cluster->phase])
            cluster->costs[cluster->phase++].inputs_end = cluster->input_count;
        ry_arena_reset(&cluster->scratch);
    }
}

/* Keeps each phase's least time, as noise only adds. */
static void replay(struct cluster *cluster)
{
    struct scheduler *scheduler = new_scheduler();
    const Ry__Notice *notice = NULL;
    size_t next = 0;

    for (struct cost *cost = cluster->costs; cost < cluster->costs + PHASE_COUNT; cost++) {
        double start = ry_clock_seconds(CLOCK_THREAD_CPUTIME_ID);

        for (; next < cost->inputs_end; next++) {
            nng_msg *sent = take(scheduler, cluster->inputs[next], &notice);

            if (sent)
                nng_msg_free(sent);
        }
        double seconds = ry_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;

        cost->cpu_seconds = cost->cpu_seconds > 0 ? fmin(cost->cpu_seconds, seconds) : seconds;
    }
    if (scheduler->registry.version != cluster->scheduler->registry.version)
        give_up("the replay went another way than the record");
    free_scheduler(scheduler);
}

static Ry__Node *new_node(size_t index, struct ry_arena *arena)
{
    Ry__Node *node = must(ry_message_new(&ry__node__descriptor, arena));

    node->name = ry_message_text(ry_arena_format(arena, "node-%05zu", index));
    node->cpus = 64;
    node->memory_bytes = 512ULL << 30;
    for (size_t i = 0; i < GPUS_ON_A_NODE; i++)
        ry_node_add_gpu(node, ry_arena_format(arena, "GPU-%08zx-0000-0000-0000-%012zx", index, i),
                        "NVIDIA H100 80GB HBM3", 80ULL << 30, arena);
    return node;
}

static void add_service(struct cluster *cluster, enum ry_kind kind, Ry__Node *node, double gpus)
{
    struct service *service = &cluster->services[cluster->count++];
    Ry__Report *report = &service->report;

    ry__report__init(report);
    ry__usage__init(&service->usage);
    service->ask = ry_resource_request_message((struct ry_resource_request){
        {[RY_CPUS] = RY_UNSTATED, [RY_GPUS] = gpus, [RY_MEMORY] = RY_UNSTATED}});
    service->started_at = service->next_beat_at =
        kind == RY_SCHEDULER ? 0 : TIME_TO_LAUNCH * draw(cluster);
    report->kind = ry_message_text(ry_kind_name(kind));
    report->id = ry_message_text(ry_arena_format(&cluster->lasting, "%s-%s-%05zu", report->kind,
                                                 node->name, cluster->count));
    report->incarnation = UINT64_MAX - cluster->count;
    report->version = ry_message_text("0.1.0");
    report->address = ry_message_text(kind == RY_VERIFIER ? "" : "tcp://head:7000");
    report->host_name = node->name;
    report->node = node;
    report->ask = &service->ask;
    report->usage = &service->usage;
}

static void populate(struct cluster *cluster, size_t nodes)
{
    cluster->scheduler = new_scheduler();
    cluster->services = must(ry_arena_array(&cluster->lasting, HEADS + nodes * VERIFIERS_ON_A_NODE,
                                            sizeof *cluster->services));
    for (size_t i = 0; i < nodes; i++) {
        Ry__Node *node = new_node(i, &cluster->lasting);

        if (i == 0) {
            add_service(cluster, RY_SCHEDULER, node, RY_UNSTATED);
            add_service(cluster, RY_PLACEMENT, node, RY_UNSTATED);
            add_service(cluster, RY_MANAGER, node, RY_UNSTATED);
        }
        for (size_t k = 0; k < VERIFIERS_ON_A_NODE; k++)
            add_service(cluster, RY_VERIFIER, node, k == 0 ? 1 : RY_UNSTATED);
    }
}

static void print_phase(const struct cluster *cluster, const char *name, enum phase phase)
{
    const struct cost *cost = &cluster->costs[phase];

    printf(", \"%s\": {\"seconds\": %g, \"cpu_seconds\": %g, \"messages\": %zu, \"bytes\": %zu}",
           name, phase_ends[phase] - (phase ? phase_ends[phase - 1] : 0), cost->cpu_seconds,
           cost->messages, cost->bytes);
}

int main(int argc, char **argv)
{
    static struct cluster cluster;
    size_t nodes = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;

    if (nodes < 1 || nodes > MOST_NODES) {
        fprintf(stderr, "Usage: %s NODES, from 1 to %d\n", argv[0], MOST_NODES);
        return 2;
    }
    populate(&cluster, nodes);
    record(&cluster);
    if (cluster.all_admitted_at > phase_ends[SETTLING])
        give_up("some services had no quota when the steady state was to begin");
    double deadline = ry_now() + LEAST_REPLAY_SECONDS;

    for (size_t replays = 0; replays < LEAST_REPLAYS || ry_now() < deadline; replays++)
        replay(&cluster);
    printf("{\"services\": %zu, \"all_admitted_at\": %g", cluster.count, cluster.all_admitted_at);
    print_phase(&cluster, "start_up", START_UP);
    print_phase(&cluster, "steady", STEADY);
    puts("}");
    free_scheduler(cluster.scheduler);
    ry_ledger_free(&cluster.ledger);
    ry_arena_free(&cluster.scratch);
    ry_arena_free(&cluster.lasting);
    return 0;
}
