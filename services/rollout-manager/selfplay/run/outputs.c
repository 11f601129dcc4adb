#include "rollout-manager/selfplay/run/outputs.h"

#include "common/base/clock.h"
#include "common/json/json_dump.h"
#include "common/os/files.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/selfplay/networks/network.h"
#include "rollout-manager/selfplay/run/repeats.h"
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

static bool export_games(const struct ry_finished_job *job, struct ry_repeats *repeats,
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
                                   .visit = repeats ? ry_repeats_add : NULL,
                                   .context = repeats};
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
    struct ry_repeats *repeats = NULL;
    json_t *summary = NULL;

    if (job->settings->rivals && !(repeats = ry_repeats_new(job->settings->games / 2, error)))
        return false;
    bool is_written = export_games(job, repeats, error);

    if (is_written) {
        effort.seconds += ry_now() - started;
        summary = ry_selfplay_summary(job->settings, job->store, &effort,
                                      repeats ? ry_repeats_count_distinct(repeats) : 0);
        is_written = ry_json_save(ry_path_in(job->directory, RY_SUMMARY_FILE).text, summary, error);
    }
    json_decref(summary);
    free(repeats);
    return is_written;
}
