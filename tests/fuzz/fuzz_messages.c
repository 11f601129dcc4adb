/* Whatever protobuf-c accepts, given to the code behind each call. */
#include "common/cluster/cluster_json.h"
#include "common/rpc/message.h"
#include "placement/grants.h"
#include "reward-verifier/serving/chunks.h"
#include "scheduler/views.h"
#include "tests/fuzz/fuzz.h"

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct ry_facilities none;
    static struct ry_shop shop = {.facilities = &none};
    struct ry_str bytes = {(const char *)data, size};
    struct ry_arena arena = {0};
    const Ry__Report *report = ry_message_unpack(&ry__report__descriptor, bytes, &arena);
    const Ry__GpuClaims *claims = ry_message_unpack(&ry__gpu_claims__descriptor, bytes, &arena);
    const Ry__Chunk *chunk = ry_message_unpack(&ry__chunk__descriptor, bytes, &arena);
    Ry__ChunkResult result = RY__CHUNK_RESULT__INIT;
    Ry__GpuGrants grants;

    if (report)
        schedule(report, &arena);
    if (claims) {
        ry_grant_gpus(claims, NULL, &grants, &arena);
        require(grants.n_grants == claims->n_claims, "one grant for each claim");
    }
    if (chunk)
        ry_score_chunk(chunk, (struct ry_shift){.deadline = 0}, &shop, &arena, &result);
    ry_arena_free(&arena);
    return 0;
}
