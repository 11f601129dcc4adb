/* A seed is a cluster, and then a rollout job. */
#include "tests/simulation/simulation.h"
#include "tests/simulation/world.h"

static const char *const tally_names[TALLY_COUNT] = {
    [STEPS] = "steps",
    [CROWDS] = "clusters large enough to hold notices back",
    [CRASHES] = "restarts",
    [SCHEDULER_CRASHES] = "of them the scheduler's",
    [PAUSES] = "pauses",
    [PARTITIONS] = "partitions",
    [MOVES] = "changes of address",
    [LOST_MESSAGES] = "messages lost",
    [DOUBLED_MESSAGES] = "messages doubled",
    [LATE_MESSAGES] = "messages delayed",
    [ROWS] = "rows answered",
    [LOST_LEASES] = "leases lost",
    [SECOND_COPIES] = "slow chunks copied",
    [DROPPED_RESULTS] = "late or second results dropped",
    [POISONED_ROWS] = "rows that kill verifiers, which became errors",
    [RETURNS] = "services that came back from being lost",
    [REFUSED_BEATS] = "heartbeats refused",
    [QUOTAS_SET] = "quotas set",
    [QUOTAS_REFUSED] = "quotas refused",
    [GRANTS] = "GPU grants",
    [OVERTAKEN_CLAIMS] = "overtaken or repeated claims refused",
    [RESERVATIONS] = "reservations",
    [GROUPS_KEPT] = "rollout groups delivered",
    [GROUPS_DROPPED] = "rollout groups dropped",
    [ENGINE_FAULTS] = "requests that an engine failed",
    [ENGINE_PAUSES] = "pauses of the engines",
    [ROLLBACKS] = "rollbacks of the weights",
    [STALE_SAMPLES] = "stale samples made again",
    [OVERTAKING_SCORES] = "scores that overtook an earlier one",
    [VOID_ANSWERS] = "answers that came after their ticket was void",
    [RUN_CRASHES] = "crashes of a rollout job",
    [RESTORED_SAMPLES] = "samples taken up from an earlier run",
    [SHORT_JOBS] = "jobs whose prompts ran out",
    [WRONGED_ROWS] = "sound rows that became errors, as five of their leases were lost",
};

static uint64_t simulate_both(uint64_t seed, bool is_traced, uint64_t *tallies)
{
    uint64_t cluster = simulate(seed, is_traced, tallies);

    return ry_hash_mix(cluster, simulate_rollouts(seed, is_traced, tallies));
}

const struct simulation simulation = {.run = simulate_both,
                                      .tally_names = tally_names,
                                      .tally_count = TALLY_COUNT,
                                      .needed_tallies = WRONGED_ROWS};
