#include "reward-verifier/functions/caller.h"

#include "common/clock.h"
#include "reward-verifier/functions/blame.h"

#include <pthread.h>
#include <stdlib.h>

enum { MOST_SOURCES = 256, LARGEST_REPLAY = 256 * 1024, LONGEST_QUOTE = 80 };

/* A function that always hangs is given a row again after this many of its timeouts. */
static const double TIMEOUTS_OF_REST = 4;

struct source {
    uint64_t hash;
    struct ry_source_standing standing;
    struct ry_buffer replay; /* A request that returned. Once set, it never changes. */
    uint64_t calls_begun;
    uint64_t calls_ended;
    bool is_being_checked;
    double rests_until;
};

struct ry_caller {
    struct ry_reward_workers *workers;
    size_t function;
    const char *name;
    double timeout;

    pthread_mutex_t lock; /* For all below. Never held over a call. */
    pthread_cond_t changed;
    struct ry_track_record record;
    uint64_t failures;
    struct ry_error trouble;
    size_t source_count;
    struct source sources[MOST_SOURCES]; /* The last also stands for all later ones. */
};

struct ry_caller *ry_caller_new(struct ry_reward_workers *workers, size_t function,
                                const char *name, double timeout, struct ry_error *error)
{
    struct ry_caller *caller = ry_allocate(sizeof *caller, error);

    if (!caller)
        return NULL;
    caller->workers = workers;
    caller->function = function;
    caller->name = name;
    caller->timeout = timeout;
    pthread_mutex_init(&caller->lock, NULL);
    pthread_cond_init(&caller->changed, NULL);
    return caller;
}

static struct source *find_source(struct ry_caller *caller, struct ry_str name)
{
    uint64_t hash = ry_hash_text(RY_HASH_SEED, name);

    for (size_t i = 0; i < caller->source_count; i++)
        if (caller->sources[i].hash == hash)
            return &caller->sources[i];
    if (caller->source_count < MOST_SOURCES)
        caller->sources[caller->source_count++].hash = hash;
    return &caller->sources[caller->source_count - 1];
}

static struct ry_str request_for(const struct ry_caller *caller, const struct ry_row *row,
                                 struct ry_arena *arena)
{
    struct ry_buffer request = {0};

    ry_call_write(&request, caller->function, row);
    return ry_arena_take(arena, &request);
}

static struct ry_row control_row(enum ry_control control, struct ry_row row, struct ry_arena *arena)
{
    if (control == RY_CONTROL_NEUTRAL)
        return (struct ry_row){
            .data_source = row.data_source, .response = RY_STR("1"), .gold_json = RY_STR("\"1\"")};
    bool has_text = row.gold_count && row.golds[0].size && !row.gold_is_object;
    struct ry_str gold = has_text ? row.golds[0] : RY_STR("1");

    row.response = gold;
    if (control == RY_CONTROL_BARE)
        row.extra_info = RY_STR("");
    if (control == RY_CONTROL_DRESSED)
        row.response = ry_str_of(ry_arena_format(
            arena,
            "<think>\nI see.\n</think>\n<answer>%.*s</answer>\n```python\npass\n```\n"
            "\\boxed{%.*s}\nAnswer: %.*s\n#### %.*s",
            RY_STR_ARG(gold), RY_STR_ARG(gold), RY_STR_ARG(gold), RY_STR_ARG(gold)));
    return row;
}

/* Returns how the last one ended. */
static enum ry_call_outcome run_controls(struct ry_caller *caller, enum ry_control control,
                                         const struct ry_row *row, struct ry_str replay)
{
    enum ry_call_outcome outcome = RY_CALL_NOT_MADE;
    struct ry_arena arena = {0};

    for (; control; control = ry_blame_next_control(control, outcome)) {
        struct ry_row made = control_row(control, *row, &arena);
        struct ry_str request =
            control == RY_CONTROL_REPLAY ? replay : request_for(caller, &made, &arena);

        outcome = RY_CALL_NOT_MADE;
        if (!arena.failed)
            outcome =
                ry_reward_workers_call(caller->workers, caller->function, request, &arena).outcome;
    }
    ry_arena_free(&arena);
    return outcome;
}

/* One thread at a time runs a source's controls, and the others share its finding. Needs the lock,
 * and lets go of it meanwhile. */
static void check(struct ry_caller *caller, struct source *source, const struct ry_row *row)
{
    while (source->is_being_checked)
        pthread_cond_wait(&caller->changed, &caller->lock);
    struct ry_str replay = ry_buffer_text(&source->replay);
    enum ry_control first = ry_blame_first_control(&caller->record, &source->standing, replay.size);
    struct ry_track_record before = source->standing.record;

    if (!first)
        return;
    source->is_being_checked = true;
    pthread_mutex_unlock(&caller->lock);
    enum ry_call_outcome outcome = run_controls(caller, first, row, replay);

    pthread_mutex_lock(&caller->lock);
    struct ry_track_record after = source->standing.record;

    if (after.has_worked == before.has_worked && after.streak >= before.streak)
        ry_blame_note_controls(&source->standing, outcome);
    source->is_being_checked = false;
    pthread_cond_broadcast(&caller->changed);
}

/* Needs the lock, and lets go of it meanwhile. */
static bool is_to_blame(struct ry_caller *caller, struct source *source, const struct ry_row *row)
{
    check(caller, source, row);

    /* A call in flight may yet show that it works. */
    for (uint64_t begun = source->calls_begun;
         !caller->record.has_worked && source->calls_ended < begun &&
         ry_blame_is_broken(&caller->record, &source->standing);)
        pthread_cond_wait(&caller->changed, &caller->lock);
    return ry_blame_is_broken(&caller->record, &source->standing);
}

static bool works_for_some(const struct ry_caller *caller)
{
    for (const struct source *at = caller->sources; at < caller->sources + caller->source_count;
         at++)
        if (at->standing.record.has_worked && !ry_blame_is_broken(&caller->record, &at->standing))
            return true;
    return false;
}

/* Needs the lock. */
static struct ry_result blame_function(struct ry_caller *caller, const struct ry_row *row,
                                       const char *failure, struct ry_arena *arena)
{
    if (works_for_some(caller))
        return ry_result_error(ry_arena_format(
            arena, "the function %s fails on every row of the data_source \"%.*s\": %s",
            caller->name, RY_STR_ARG(ry_str_clip(row->data_source, LONGEST_QUOTE)), failure));
    ry_fail(&caller->trouble, "the function %s fails on every row: %s", caller->name, failure);
    return ry_result_error(ry_arena_format(arena, "%s", caller->trouble.message));
}

static struct ry_result result_of_score(struct ry_call call)
{
    enum ry_status short_of_full = call.score > 0 ? RY_PARTIAL : RY_INCORRECT;

    return (struct ry_result){.status = call.score >= 1 ? RY_CORRECT : short_of_full,
                              .reward = call.score,
                              .reason = "the function's score",
                              .extras = call.extras};
}

/* Needs the lock, and lets go of it meanwhile. */
static struct ry_result make_call(struct ry_caller *caller, struct source *source,
                                  const struct ry_row *row, struct ry_str request,
                                  struct ry_arena *arena)
{
    source->calls_begun++;
    pthread_mutex_unlock(&caller->lock);
    struct ry_call call = ry_reward_workers_call(caller->workers, caller->function, request, arena);

    pthread_mutex_lock(&caller->lock);
    source->calls_ended++;
    pthread_cond_broadcast(&caller->changed);
    if (call.outcome == RY_CALL_NOT_MADE)
        return ry_result_error(call.failure);
    ry_blame_note_row(&caller->record, &source->standing, call.outcome == RY_CALL_RETURNED);
    if (call.outcome == RY_CALL_RETURNED) {
        caller->trouble.message[0] = '\0';
        if (!source->replay.size && request.size <= LARGEST_REPLAY)
            ry_buffer_append(&source->replay, request);
        return result_of_score(call);
    }
    if (!is_to_blame(caller, source, row))
        return (struct ry_result){.status = RY_UNDECIDED, .reason = call.failure};
    source->rests_until =
        call.outcome == RY_CALL_HUNG ? ry_now() + TIMEOUTS_OF_REST * caller->timeout : 0;
    return blame_function(caller, row, call.failure, arena);
}

struct ry_result ry_caller_score(struct ry_caller *caller, const struct ry_row *row,
                                 struct ry_arena *arena)
{
    struct ry_str request = request_for(caller, row, arena);
    struct ry_result result;

    if (arena->failed)
        return ry_result_error("out of memory");
    pthread_mutex_lock(&caller->lock);
    struct source *source = find_source(caller, row->data_source);

    if (ry_blame_always_hangs(&caller->record, &source->standing) && ry_now() < source->rests_until)
        result = blame_function(
            caller, row, ry_arena_format(arena, "timed out after %g s", caller->timeout), arena);
    else
        result = make_call(caller, source, row, request, arena);
    caller->failures += result.status == RY_UNDECIDED || result.status == RY_ERROR;
    pthread_mutex_unlock(&caller->lock);
    return result;
}

void ry_caller_report(struct ry_caller *caller, struct ry_facility_report *report)
{
    pthread_mutex_lock(&caller->lock);
    report->failures += caller->failures;
    if (!report->trouble.message[0])
        report->trouble = caller->trouble;
    pthread_mutex_unlock(&caller->lock);
}

void ry_caller_free(struct ry_caller *caller)
{
    if (!caller)
        return;
    for (size_t i = 0; i < caller->source_count; i++)
        ry_buffer_free(&caller->sources[i].replay);
    pthread_cond_destroy(&caller->changed);
    pthread_mutex_destroy(&caller->lock);
    free(caller);
}
