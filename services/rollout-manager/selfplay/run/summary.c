#include "rollout-manager/selfplay/run/summary.h"

#include "common/os/files.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/selfplay/run/elo.h"
#include "rollout-manager/selfplay/store/game_store.h"

enum { SUMMARY_VERSION = 1 };

static const struct {
    const char *key;
    size_t offset;
    bool is_whole;
} EFFORT_FIELDS[] = {
    {"seconds", offsetof(struct ry_search_effort, seconds), false},
    {"play_seconds", offsetof(struct ry_search_effort, play_seconds), false},
    {"network_seconds", offsetof(struct ry_search_effort, network_seconds), false},
    {"moves", offsetof(struct ry_search_effort, moves), true},
    {"simulations", offsetof(struct ry_search_effort, simulations), true},
    {"cache_hits", offsetof(struct ry_search_effort, cache_hits), true},
    {"positions", offsetof(struct ry_search_effort, positions), true},
    {"batches", offsetof(struct ry_search_effort, batches), true},
    {"batch_room", offsetof(struct ry_search_effort, batch_room), true},
};

/* Takes both. NULL if either is. */
static json_t *joined(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *ry_effort_to_json(const struct ry_search_effort *effort)
{
    json_t *object = json_object();

    for (size_t i = 0; i < RY_COUNT(EFFORT_FIELDS); i++) {
        double number = *(const double *)((const char *)effort + EFFORT_FIELDS[i].offset);

        object =
            joined(object, json_pack("{so}", EFFORT_FIELDS[i].key,
                                     EFFORT_FIELDS[i].is_whole ? json_integer((json_int_t)number)
                                                               : json_real(number)));
    }
    return object;
}

struct ry_search_effort ry_effort_from_json(const json_t *stored)
{
    struct ry_search_effort effort;

    for (size_t i = 0; i < RY_COUNT(EFFORT_FIELDS); i++)
        *(double *)((char *)&effort + EFFORT_FIELDS[i].offset) =
            json_number_value(json_object_get(stored, EFFORT_FIELDS[i].key));
    return effort;
}

static json_t *describe_endings(const struct ry_game_counts *counts)
{
    json_t *endings = json_object();

    for (enum ry_end_reason reason = 0; reason < RY_END_REASON_COUNT; reason++)
        if (counts->reasons[reason])
            endings = joined(endings, json_pack("{sI}", ry_end_reason_name(reason),
                                                (json_int_t)counts->reasons[reason]));
    return endings;
}

/* The model moves first in the even game of each pair. */
static json_t *describe_match(uint64_t games, uint64_t distinct_pairs, struct ry_game_store *store)
{
    uint64_t pairs[RY_PAIR_OUTCOMES] = {0};
    json_int_t outcomes[3] = {0};

    for (uint64_t number = 0; number < games; number += 2) {
        int as_first = 0, against = 0;

        ry_game_store_has(store, number, &as_first);
        ry_game_store_has(store, number + 1, &against);
        outcomes[1 + as_first]++;
        outcomes[1 - against]++;
        pairs[2 + as_first - against]++;
    }
    struct ry_elo elo = ry_elo_of_pairs(pairs, distinct_pairs);

    return json_pack("{sI sI sI s[IIIII] sI sf sf sf sf}", "wins", outcomes[2], "draws",
                     outcomes[1], "losses", outcomes[0], "pairs", (json_int_t)pairs[0],
                     (json_int_t)pairs[1], (json_int_t)pairs[2], (json_int_t)pairs[3],
                     (json_int_t)pairs[4], "distinct_pairs", (json_int_t)distinct_pairs, "score",
                     elo.score, "elo", elo.elo, "elo_low", elo.low, "elo_high", elo.high);
}

static double ratio(double amount, double total)
{
    return total > 0 ? amount / total : 0;
}

json_t *ry_selfplay_summary(const struct ry_selfplay_settings *settings,
                            struct ry_game_store *store, const struct ry_search_effort *effort,
                            uint64_t distinct_pairs)
{
    struct ry_game_counts counts = ry_game_store_counts(store);
    json_t *summary = json_pack(
        "{si ss so sI sI sI s{sI sI sI} so s{sI sI}}", "version", SUMMARY_VERSION, "game",
        settings->game_name, "settings", json_deep_copy(settings->json), "games",
        (json_int_t)counts.games, "samples", (json_int_t)(settings->rivals ? 0 : counts.samples),
        "plies", (json_int_t)counts.plies, "results", "first_wins", (json_int_t)counts.first_wins,
        "draws", (json_int_t)counts.draws, "second_wins", (json_int_t)counts.second_wins, "endings",
        describe_endings(&counts), "played_out", "would_resign", (json_int_t)counts.would_resign,
        "wrongly", (json_int_t)counts.would_resign_wrongly);

    if (settings->rivals)
        summary = joined(summary, describe_match(settings->games, distinct_pairs, store));
    return joined(joined(summary, ry_effort_to_json(effort)),
                  json_pack("{sf sf}", "batch_fill", ratio(effort->positions, effort->batch_room),
                            "positions_per_second",
                            ratio(effort->positions, effort->play_seconds)));
}

json_t *ry_selfplay_read_summary(const char *directory, struct ry_error *error)
{
    struct ry_path path = ry_path_in(directory, RY_SUMMARY_FILE);
    json_t *summary = json_load_file(path.text, 0, NULL);

    if (!summary)
        ry_fail(error, "%s is missing or damaged", path.text);
    return summary;
}
