#include "rollout-manager/selfplay/run/runner.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/os/files.h"
#include "rollout-manager/jobs/job_file.h"
#include "rollout-manager/selfplay/run/game_schedule.h"
#include "rollout-manager/selfplay/run/outputs.h"

#include <math.h>
#include <stdlib.h>

#define IDENTITY_NOTE "terms"
#define EFFORT_NOTE "effort"

/* Each finished game brings the commit forward. */
static const double COMMIT_PERIOD = 60;

struct ry_runner {
    struct ry_runner_plan plan;
    const struct ry_selfplay_settings *settings;
    struct ry_game_store *store;
    struct ry_players players;
    struct ry_game_schedule schedule;
    struct ry_game_pool *game_pool; /* NULL if there is nothing to play. */
    struct ry_ticker committer;

    struct ry_search_effort earlier_effort;
    struct ry_game_counts earlier_counts;
    double opened_at;
    _Atomic double play_began; /* Each is 0 until then. */
    _Atomic double play_ended;
    atomic_bool is_stopped;

    bool has_failed; /* These two are the committer's while it runs. */
    struct ry_error failure;
};

/* A new reference: JSON's null for a note that cannot be read, and NULL if there is none. */
static json_t *read_note(struct ry_game_store *store, const char *key)
{
    struct ry_buffer text = {0};
    bool has_note = ry_game_store_read_note(store, key, &text);
    json_t *note = has_note ? json_loadb(ry_buffer_text(&text).data, text.size, 0, NULL) : NULL;

    ry_buffer_free(&text);
    return note || !has_note ? note : json_null();
}

/* Takes `note`. It is committed with all games so far. */
static bool commit_note(struct ry_game_store *store, const char *key, json_t *note,
                        struct ry_error *error)
{
    char *text = json_dumps(note, 0);
    bool is_written = text || ry_fail(error, "out of memory");

    if (text)
        ry_game_store_write_note(store, key, ry_str_of(text));
    free(text);
    json_decref(note);
    return is_written && ry_game_store_commit(store, error);
}

static double play_seconds(const struct ry_runner *runner)
{
    double began = runner->play_began, ended = runner->play_ended;

    return began > 0 ? (ended > 0 ? ended : ry_now()) - began : 0;
}

static struct ry_game_pool_counts game_pool_counts(const struct ry_runner *runner)
{
    return runner->game_pool ? ry_game_pool_counts(runner->game_pool)
                             : (struct ry_game_pool_counts){0};
}

static struct ry_search_effort effort_so_far(const struct ry_runner *runner)
{
    const struct ry_selfplay_settings *settings = runner->settings;
    struct ry_game_pool_counts counts = game_pool_counts(runner);
    struct ry_search_effort effort = runner->earlier_effort;

    effort.seconds += ry_now() - runner->opened_at;
    effort.play_seconds += play_seconds(runner);
    effort.network_seconds += counts.network_seconds;
    effort.moves += (double)counts.moves;
    effort.simulations += (double)counts.simulations;
    effort.cache_hits += (double)counts.cache_hits;
    effort.positions += (double)counts.positions;
    effort.batches += (double)counts.batches;
    effort.batch_room += (double)(counts.batches * settings->slots * settings->rules.batch_size);
    return effort;
}

static void commit(void *opaque)
{
    struct ry_runner *runner = opaque;
    struct ry_search_effort effort = effort_so_far(runner);

    if (!runner->has_failed &&
        !commit_note(runner->store, EFFORT_NOTE, ry_effort_to_json(&effort), &runner->failure)) {
        runner->has_failed = true;
        ry_game_pool_stop(runner->game_pool);
    }
    if (runner->plan.resources.governor)
        ry_governor_charge(runner->plan.resources.governor);
}

static bool next_game(void *opaque, unsigned slot, uint64_t *number)
{
    return ry_game_schedule_next(&((struct ry_runner *)opaque)->schedule, slot, number);
}

static void take_game(void *opaque, unsigned slot, const struct ry_played *game)
{
    struct ry_runner *runner = opaque;

    ry_game_schedule_count(&runner->schedule, slot, game);
    ry_game_store_add(runner->store, slot, game);
    ry_ticker_hurry(&runner->committer);
}

static void pass_warning(void *opaque, const char *text)
{
    const struct ry_runner_plan *plan = &((struct ry_runner *)opaque)->plan;

    plan->warn(plan->context, text);
}

static bool open_players(struct ry_runner *runner, struct ry_error *error)
{
    return runner->players.player.phases ||
           ry_players_open(&runner->players, runner->settings, &runner->plan.resources, error);
}

static enum ry_code open_store(struct ry_runner *runner, struct ry_error *error)
{
    const char *directory = runner->plan.directory;
    enum ry_code code = ry_directory_has(directory, RY_JOURNAL_FILE)
                            ? ry_game_store_open(directory, false, &runner->store, error)
                            : RY_ABSENT;

    if (code != RY_ABSENT)
        return code;
    if (!open_players(runner, error) || !ry_make_directories(directory, error))
        return RY_FAILED_PRECONDITION;
    return ry_game_store_open(directory, true, &runner->store, error);
}

/* A job that has no game yet, as when its network gave NaN, takes any identity. */
static enum ry_code check_identity(struct ry_runner *runner, struct ry_error *error)
{
    bool has_games = ry_game_store_counts(runner->store).games > 0;
    json_t *note = read_note(runner->store, IDENTITY_NOTE);
    struct ry_job_identity earlier = {0};
    enum ry_code code = RY_OK;

    if (((note || has_games) && !ry_job_identity_from_json(note, &earlier, error)) ||
        !ry_job_identity_settle_seed(runner->plan.identity, note ? &earlier : NULL, error))
        code = RY_FAILED_PRECONDITION;
    else if (has_games && !ry_job_identity_agree(&earlier, runner->plan.identity, error))
        code = RY_ALREADY_EXISTS;
    ry_job_identity_free(&earlier);
    json_decref(note);
    return code;
}

static enum ry_code take_stock(struct ry_runner *runner, struct ry_error *error)
{
    const struct ry_selfplay_settings *settings = runner->settings;
    uint64_t forgotten;

    if ((runner->plan.replays_lost && !ry_game_store_repair(runner->store, &forgotten, error)) ||
        !ry_game_schedule_open(&runner->schedule, settings, runner->store, error))
        return RY_INTERNAL;
    if (settings->games && settings->games < runner->schedule.finished.size)
        return ry_refuse(error, RY_ALREADY_EXISTS,
                         "`games` is %zu, but must be at least %zu to hold the finished games",
                         settings->games, runner->schedule.finished.size);
    runner->earlier_counts = ry_game_store_counts(runner->store);
    json_t *effort = runner->earlier_counts.games ? read_note(runner->store, EFFORT_NOTE) : NULL;

    runner->earlier_effort = ry_effort_from_json(effort);
    json_decref(effort);
    return RY_OK;
}

static bool open_game_pool(struct ry_runner *runner, struct ry_error *error)
{
    const struct ry_selfplay_settings *settings = runner->settings;

    if (!ry_game_store_check_shards(runner->store, error) || !open_players(runner, error))
        return false;
    runner->game_pool =
        ry_game_pool_open(&(struct ry_game_pool_plan){.rules = settings->rules,
                                                      .player = runner->players.player,
                                                      .rival = runner->players.rival,
                                                      .slots = (unsigned)settings->slots,
                                                      .threads = runner->plan.resources.threads,
                                                      .flush_seconds = settings->flush_seconds,
                                                      .cache_bytes = settings->cache_bytes,
                                                      .governor = runner->plan.resources.governor,
                                                      .next_game = next_game,
                                                      .take_game = take_game,
                                                      .warn = pass_warning,
                                                      .context = runner},
                          error);
    return runner->game_pool != NULL;
}

enum ry_code ry_runner_open(const struct ry_runner_plan *plan, struct ry_runner **result,
                            struct ry_error *error)
{
    struct ry_runner *runner = *result = ry_allocate(sizeof *runner, error);
    enum ry_code code;

    if (!runner)
        return RY_INTERNAL;
    runner->plan = *plan;
    runner->settings = &plan->identity->settings;
    runner->opened_at = ry_now();
    ry_ticker_init(&runner->committer, commit, runner, COMMIT_PERIOD);
    if ((code = open_store(runner, error)) || (code = check_identity(runner, error)) ||
        (code = take_stock(runner, error)))
        return code;
    return ry_game_schedule_is_complete(&runner->schedule) || open_game_pool(runner, error)
               ? RY_OK
               : RY_FAILED_PRECONDITION;
}

static bool play(struct ry_runner *runner, struct ry_error *error)
{
    if (!ry_ticker_start(&runner->committer, error))
        return false;
    runner->play_began = ry_now();
    bool is_played = ry_game_pool_run(runner->game_pool, error);

    runner->play_ended = ry_now();
    ry_ticker_stop(&runner->committer);
    commit(runner);
    if (runner->has_failed)
        *error = runner->failure;
    return is_played && !runner->has_failed;
}

enum ry_job_state ry_runner_run(struct ry_runner *runner, struct ry_error *error)
{
    const struct ry_runner_plan *plan = &runner->plan;
    struct ry_finished_job job = {plan->directory, runner->settings, runner->store,
                                  &runner->is_stopped, plan->resources.governor};

    if (!runner->game_pool && ry_outputs_are_current(&job))
        return RY_JOB_DONE;
    if (!ry_outputs_revoke(plan->directory, error) ||
        !commit_note(runner->store, IDENTITY_NOTE, ry_job_identity_to_json(plan->identity),
                     error) ||
        (runner->game_pool && !play(runner, error)))
        return RY_JOB_FAILED;
    if (!runner->is_stopped && ry_outputs_write(&job, effort_so_far(runner), error))
        return RY_JOB_DONE;
    return runner->is_stopped ? RY_JOB_CANCELLED : RY_JOB_FAILED;
}

void ry_runner_stop(struct ry_runner *runner)
{
    runner->is_stopped = true;
    if (runner->game_pool)
        ry_game_pool_stop(runner->game_pool);
}

struct ry_selfplay_tally ry_runner_tally(struct ry_runner *runner)
{
    const struct ry_game_counts *earlier = &runner->earlier_counts;
    struct ry_game_counts now = ry_game_store_counts(runner->store);
    struct ry_game_pool_counts counts = game_pool_counts(runner);
    double progress = ry_selfplay_progress(runner->settings, now.games, now.samples);
    double gain =
        progress - ry_selfplay_progress(runner->settings, earlier->games, earlier->samples);
    double seconds = play_seconds(runner);
    bool has_samples = !runner->settings->rivals;

    return (struct ry_selfplay_tally){
        .games = now.games,
        .samples = has_samples ? now.samples : 0,
        .progress = progress,
        .new_games = now.games - earlier->games,
        .new_samples = has_samples ? now.samples - earlier->samples : 0,
        .counts = counts,
        .positions_per_second = seconds > 0 ? (double)counts.positions / seconds : NAN,
        .seconds_left = gain > 0 && progress < 1 ? seconds * (1 - progress) / gain : NAN,
        .is_exporting = !runner->game_pool || runner->play_ended > 0};
}

void ry_runner_close(struct ry_runner *runner)
{
    if (!runner)
        return;
    ry_game_pool_close(runner->game_pool);
    ry_players_close(&runner->players);
    ry_game_schedule_close(&runner->schedule);
    ry_game_store_close(runner->store);
    free(runner);
}
