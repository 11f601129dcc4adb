#include "rollout-manager/selfplay/run/outputs.h"

#include "common/base/clock.h"
#include "common/json/json_dump.h"
#include "common/os/files.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/selfplay/networks/network.h"
#include "rollout-manager/selfplay/store/game_store.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

const char *const ry_selfplay_outputs[RY_MOST_OUTPUTS + 1] = {RY_SAMPLES_STORE, RY_GAMES_FILE,
                                                              RY_SUMMARY_FILE, NULL};

bool ry_outputs_are_current(const struct ry_finished_job *job)
{
    const struct ry_selfplay_settings *settings = job->settings;
    json_t *summary = ry_selfplay_read_summary(job->directory, &(struct ry_error){""});
    json_int_t games = json_integer_value(json_object_get(summary, "games"));
    bool lacks_pairs = settings->rivals && !json_object_get(summary, "distinct_pairs");

    json_decref(summary);
    return (uint64_t)games == ry_game_store_counts(job->store).games && !lacks_pairs &&
           (settings->rivals || ry_directory_has(job->directory, RY_SAMPLES_STORE)) &&
           (!settings->rules.game->write_san || ry_directory_has(job->directory, RY_GAMES_FILE));
}

bool ry_outputs_revoke(const char *directory, struct ry_error *error)
{
    struct ry_path summary = ry_path_in(directory, RY_SUMMARY_FILE);

    if (unlink(summary.text) != 0)
        return errno == ENOENT || ry_fail_errno(error, "cannot replace %s", summary.text);
    ry_sync_directory(directory);
    return true;
}

/* A hash of the moves of each pair of a match, to tell how many of them differ. */
struct pairs {
    size_t count;
    uint64_t *hashes;
};

/* Only the moves count, as on a GPU the same game's values may differ in their last bits. */
static void hash_game(void *context, const struct ry_played *game)
{
    struct pairs *pairs = context;
    uint64_t hash = ry_hash_mix(RY_HASH_SEED, game->number % 2);

    for (size_t i = 0; i < game->ply_count; i++)
        hash = ry_hash_mix(hash, game->plies[i].move);
    if (game->number / 2 < pairs->count)
        pairs->hashes[game->number / 2] += hash;
}

static int compare_hashes(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static uint64_t count_distinct(struct pairs *pairs)
{
    uint64_t distinct = 0;

    qsort(pairs->hashes, pairs->count, sizeof(uint64_t), compare_hashes);
    for (size_t i = 0; i < pairs->count; i++)
        distinct += i == 0 || pairs->hashes[i] != pairs->hashes[i - 1];
    return distinct;
}

/* For PGN. A callback's descriptor is left out, as it differs from run to run. */
static void name_player(const json_t *models, struct ry_buffer *name)
{
    for (size_t i = 0; i < json_array_size(models); i++) {
        const char *model = json_string_value(json_array_get(models, i));

        ry_buffer_format(name, "%s%s", i ? " + " : "",
                         ry_model_is_piped(model) ? "callback" : model);
    }
    ry_buffer_append_char(name, '\0');
}

static bool export_games(const struct ry_finished_job *job, struct pairs *pairs,
                         struct ry_error *error)
{
    const struct ry_selfplay_settings *settings = job->settings;
    struct ry_buffer player = {0}, rival = {0};

    name_player(settings->models, &player);
    name_player(settings->rivals, &rival);
    struct ry_package_plan plan = {.game = settings->rules.game,
                                   .phase_rule = settings->rules.phase_rule,
                                   .phases = (unsigned)json_array_size(settings->models),
                                   .has_samples = !settings->rivals,
                                   .player = player.data,
                                   .rival = settings->rivals ? rival.data : NULL,
                                   .is_cancelled = job->is_stopped,
                                   .governor = job->governor,
                                   .visit = pairs->count ? hash_game : NULL,
                                   .context = pairs};
    bool is_exported = player.failed || rival.failed
                           ? ry_fail(error, "out of memory")
                           : ry_game_store_export(job->store, &plan, error);

    ry_buffer_free(&player);
    ry_buffer_free(&rival);
    return is_exported;
}

bool ry_outputs_write(const struct ry_finished_job *job, struct ry_search_effort effort,
                      struct ry_error *error)
{
    double started = ry_now();
    struct pairs pairs = {.count = job->settings->rivals ? job->settings->games / 2 : 0};
    json_t *summary = NULL;

    pairs.hashes = ry_allocate((pairs.count + 1) * sizeof *pairs.hashes, error);
    bool is_written = pairs.hashes && export_games(job, &pairs, error);

    if (is_written) {
        effort.seconds += ry_now() - started;
        summary = ry_selfplay_summary(job->settings, job->store, &effort, count_distinct(&pairs));
        is_written = ry_json_save(ry_path_in(job->directory, RY_SUMMARY_FILE).text, summary, error);
    }
    json_decref(summary);
    free(pairs.hashes);
    return is_written;
}
