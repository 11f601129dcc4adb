/* Drives the rollout core through engine faults, pauses, new and rolled-back weights, slow scores,
 * stops and crashes. The engines, the scorer and the journal are models, and the rules that the
 * core's actions are held to are written here anew, from the manual. */
#include "rollout-manager/rollouts/core.h"
#include "tests/simulation/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_PROMPTS = 40,
    MOST_N = 4,
    MOST_ANSWERS = 4096,
    TROUBLED_EVENTS = 1500,
    CALM_EVENTS = 20000,
    MAX_TOKENS = 16,
};

/* One try at a sample, from its first token until it is discarded. */
struct attempt {
    uint64_t serial; /* 0 for none. */
    struct ry_sample_facts facts;
    bool is_generated;
};

struct journal {
    struct stored_group {
        enum ry_stored_kind kinds[MOST_N];
        struct attempt samples[MOST_N];
        bool has_fate;
        enum ry_fate fate;
        uint64_t step;
    } groups[MOST_PROMPTS];
    uint64_t kept;
};

struct live_group {
    struct ry_core_group *in_core; /* NULL unless it is in progress. */
    bool is_open;
    bool has_begun;
    struct attempt samples[MOST_N];
    uint64_t tickets[MOST_N];
};

/* What an engine or the scorer owes. It stays owed when the core loses interest. */
struct answer {
    bool is_score;
    uint64_t ticket;
    size_t prompt, index;
    uint64_t serial;
    uint64_t due;
};

struct job {
    uint64_t random;
    uint64_t digest;
    bool is_traced;
    uint64_t *tallies;
    uint64_t clock;
    bool is_troubled;

    struct ry_rollout_settings settings;
    size_t prompts;
    size_t last_steps; /* What the trainer will ask for in the end. */
    int64_t version;
    bool is_paused;
    uint64_t serials;

    struct journal written, committed;
    struct ry_core *core;
    size_t next_prompt;
    struct live_group live[MOST_PROMPTS];
    struct answer answers[MOST_ANSWERS];
    size_t answer_count;
};

static void hold_to(bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "A rollout job broke this rule: %s\n", rule);
    abort();
}

static size_t below(struct job *job, size_t limit)
{
    job->random++;
    return ry_hash_mix(ry_hash_mix(RY_HASH_SEED, job->random), job->random) / 8 % limit;
}

static void note(struct job *job, const char *what, uint64_t a, uint64_t b)
{
    job->digest = ry_hash_mix(ry_hash_mix(ry_hash_text(job->digest, ry_str_of(what)), a), b);
    if (job->is_traced)
        printf("rollout %5" PRIu64 " %s %" PRIu64 " %" PRIu64 "\n", job->clock, what, a, b);
}

/* It follows from the attempt, so a score that lands on another one shows. NaN is an error. */
static double score_of(uint64_t serial)
{
    uint64_t hash = ry_hash_mix(ry_hash_mix(RY_HASH_SEED, serial), serial) / 8;

    return hash % 11 == 0 ? NAN : (double)(hash % 3) / 2;
}

static bool is_too_old(const struct job *job, const struct attempt *attempt)
{
    struct ry_version_range made = attempt->facts.versions;
    int64_t bound = (int64_t)job->settings.max_staleness;

    return attempt->serial &&
           (made.newest > job->version || (bound >= 0 && made.oldest + bound < job->version));
}

static void owe(struct job *job, const struct ry_core_action *action, size_t prompt, bool is_score)
{
    bool is_slow = job->is_troubled && below(job, 20) == 0;

    hold_to(action->ticket && job->answer_count < MOST_ANSWERS, "work is bounded, and has tickets");
    job->live[prompt].tickets[action->index] = action->ticket;
    job->answers[job->answer_count++] =
        (struct answer){.is_score = is_score,
                        .ticket = action->ticket,
                        .prompt = prompt,
                        .index = action->index,
                        .serial = job->live[prompt].samples[action->index].serial,
                        .due = job->clock + (is_slow ? below(job, 600) : 0)};
}

static void check_store(struct job *job, const struct attempt *attempt,
                        const struct ry_sample_facts *facts)
{
    double score = attempt->is_generated ? score_of(attempt->serial) : NAN;
    double buffer = (double)job->settings.overlong_buffer;
    double excess = (double)attempt->facts.tokens - (MAX_TOKENS - buffer);

    hold_to(ry_has_reward(facts) == !isnan(score), "an error has no reward");
    hold_to(isnan(score) || facts->score == score, "a sample has its own score");
    hold_to(isnan(score) ||
                facts->reward == score - (buffer > 0 && excess > 0 ? excess / buffer : 0),
            "the reward has the overlong penalty");
}

static enum ry_fate expected_fate(const struct job *job, const struct stored_group *group)
{
    double lowest = INFINITY, highest = -INFINITY;

    for (size_t i = 0; i < job->settings.n; i++) {
        const struct attempt *sample = &group->samples[i];

        hold_to(group->kinds[i] == RY_STORED_SCORED, "a group is whole before it has a fate");
        if (!ry_has_reward(&sample->facts))
            continue;
        hold_to(!is_too_old(job, sample), "no stale sample is delivered");
        lowest = fmin(lowest, sample->facts.score);
        highest = fmax(highest, sample->facts.score);
    }
    if (lowest > highest)
        return job->settings.groups ? RY_FATE_FAILED : RY_FATE_KEPT;
    return job->settings.drops_equal && lowest == highest ? RY_FATE_EQUAL : RY_FATE_KEPT;
}

static void close_group(struct job *job, size_t prompt, const struct ry_core_action *action)
{
    struct stored_group *group = &job->written.groups[prompt];
    size_t size = job->settings.groups;
    uint64_t kept = job->written.kept;

    if (action->fate == RY_FATE_SURPLUS) {
        hold_to(size && !job->settings.keeps_partial && job->live[prompt].has_begun,
                "only a prompt that has begun is surplus, and never with partial samples");
        hold_to(kept == (action->step + 1) * size, "surplus comes when its step is full");
    } else {
        hold_to(action->fate == expected_fate(job, group), "a group has the fate of its scores");
        hold_to(action->step == (size ? kept / size : 0), "steps are filled in order");
        hold_to(!size || action->step < job->settings.steps,
                "no step comes before it is asked for");
    }
    job->written.kept += action->fate == RY_FATE_KEPT;
    hold_to(action->fills_step ==
                (size && action->fate == RY_FATE_KEPT && job->written.kept % size == 0),
            "a step has exactly its groups");
    job->tallies[action->fate == RY_FATE_KEPT ? GROUPS_KEPT : GROUPS_DROPPED]++;
    group->has_fate = true;
    group->fate = action->fate;
    group->step = action->step;
    job->live[prompt] = (struct live_group){0};
}

static void perform(struct job *job)
{
    static const char *const names[] = {"generate", "score", "store", "discard", "close"};

    for (struct ry_core_action action; ry_core_next(job->core, &action);) {
        struct live_group *live = action.owner;
        size_t prompt = (size_t)(live - job->live);
        struct stored_group *stored = &job->written.groups[prompt];
        struct attempt *attempt = &live->samples[action.index];
        bool is_stored = stored->kinds[action.index] == RY_STORED_SCORED;

        note(job, names[action.kind], prompt, action.index);
        hold_to(live->is_open && !stored->has_fate, "a group with a fate is left alone");
        if (action.kind == RY_CLOSE) {
            close_group(job, prompt, &action);
        } else if (action.kind == RY_DISCARD) {
            hold_to(is_too_old(job, attempt), "only a stale sample is discarded");
            hold_to(action.was_stored == is_stored, "the counts follow the journal");
            stored->kinds[action.index] = RY_NOT_STORED;
            *attempt = (struct attempt){0};
            job->tallies[STALE_SAMPLES]++;
        } else if (action.kind == RY_STORE) {
            hold_to(!is_stored, "a sample is stored once");
            check_store(job, attempt, &action.facts);
            attempt->facts = action.facts;
            stored->kinds[action.index] = RY_STORED_SCORED;
            stored->samples[action.index] = *attempt;
            live->tickets[action.index] = 0;
        } else {
            hold_to(!is_stored && attempt->is_generated == (action.kind == RY_SCORE),
                    "what has been generated is scored, and not generated again");
            owe(job, &action, prompt, action.kind == RY_SCORE);
        }
    }
    ry_core_check(job->core);
}

static void admit(struct job *job)
{
    while (job->next_prompt < job->prompts && job->written.groups[job->next_prompt].has_fate)
        job->next_prompt++;
    if (job->next_prompt == job->prompts) {
        ry_core_set_prompts_ended(job->core, true);
        return;
    }
    const struct stored_group *stored = &job->written.groups[job->next_prompt];
    struct live_group *live = &job->live[job->next_prompt++];
    struct ry_sample_facts facts[MOST_N] = {0};

    *live = (struct live_group){.is_open = true};
    for (size_t i = 0; i < job->settings.n; i++) {
        if (stored->kinds[i] == RY_NOT_STORED)
            continue;
        live->samples[i] = stored->samples[i];
        live->has_begun = true;
        facts[i] = stored->samples[i].facts;
        job->tallies[RESTORED_SAMPLES]++;
    }
    live->in_core = ry_core_admit(job->core, live, 0, false, stored->kinds, facts);
    hold_to(live->in_core, "there is memory");
}

/* True if the request is over. The engines may notice a stale sample at once, or never. */
static bool generate(struct job *job, const struct answer *answer)
{
    struct live_group *live = &job->live[answer->prompt];
    struct attempt *attempt = &live->samples[answer->index];
    struct ry_sample_facts *facts = &attempt->facts;

    if (is_too_old(job, attempt) && below(job, 2)) {
        ry_core_stale(job->core, answer->ticket);
        return true;
    }
    if (job->is_paused)
        return false;
    if (!attempt->serial)
        *attempt = (struct attempt){.serial = ++job->serials,
                                    .facts.versions = {job->version, job->version}};
    facts->versions.oldest =
        facts->versions.oldest < job->version ? facts->versions.oldest : job->version;
    facts->versions.newest =
        facts->versions.newest > job->version ? facts->versions.newest : job->version;
    facts->tokens = ry_min(MAX_TOKENS, facts->tokens + 1 + below(job, 8));
    live->has_begun = true;
    ry_core_begun(live->in_core);
    if (job->is_troubled && below(job, 12) == 0) {
        bool is_final = below(job, 3) == 0;

        job->tallies[ENGINE_FAULTS]++;
        if (is_final)
            ry_core_failed(job->core, answer->ticket, facts);
        else if (!job->settings.keeps_partial)
            *attempt = (struct attempt){0};
        return is_final;
    }
    attempt->is_generated = facts->tokens == MAX_TOKENS || below(job, 2);
    if (attempt->is_generated)
        ry_core_generated(job->core, answer->ticket, facts);
    return attempt->is_generated;
}

static void give_answer(struct job *job)
{
    size_t at = below(job, job->answer_count);
    struct answer answer = job->answers[at];
    bool is_void = job->live[answer.prompt].tickets[answer.index] != answer.ticket;
    double score = score_of(answer.serial);

    if (job->is_troubled && answer.due > job->clock)
        return;
    note(job, answer.is_score ? "scored" : "engine", answer.ticket, is_void);
    job->tallies[VOID_ANSWERS] += is_void;
    if (answer.is_score) {
        for (size_t i = 0; i < job->answer_count; i++)
            if (job->answers[i].is_score && job->answers[i].ticket < answer.ticket) {
                job->tallies[OVERTAKING_SCORES]++;
                break;
            }
        ry_core_scored(
            job->core, answer.ticket,
            &(struct ry_result){.status = isnan(score) ? RY_ERROR : RY_PARTIAL, .reward = score});
        /* A verifier whose lease was lost may answer too. */
        if (job->is_troubled && below(job, 10) == 0)
            return;
    } else if (is_void) {
        ry_core_generated(job->core, answer.ticket, &(struct ry_sample_facts){0});
    } else if (!generate(job, &answer)) {
        return;
    }
    job->answers[at] = job->answers[--job->answer_count];
}

static void settle(struct job *job)
{
    size_t open = 0;

    ry_core_settle(job->core);
    perform(job);
    for (size_t prompt = 0; prompt < job->prompts; prompt++) {
        size_t scored = 0;

        for (size_t i = 0; job->live[prompt].is_open && i < job->settings.n; i++)
            scored += job->written.groups[prompt].kinds[i] == RY_STORED_SCORED;
        hold_to(scored < job->settings.n || ry_core_state(job->core) == RY_CORE_FINISHED,
                "a whole group waits for no other");
        open += job->live[prompt].is_open;
    }
    hold_to(!job->settings.groups || open <= job->settings.over_sample, "over_sample is a bound");
}

/* A stop saves the unfinished samples and commits, and a crash does neither. */
static void restart(struct job *job, bool has_crashed)
{
    note(job, has_crashed ? "crash" : "stop", job->written.kept, job->committed.kept);
    for (size_t prompt = 0; !has_crashed && prompt < job->prompts; prompt++) {
        struct stored_group *stored = &job->written.groups[prompt];

        for (size_t i = 0; i < job->settings.n; i++) {
            const struct attempt *attempt = &job->live[prompt].samples[i];

            if (!attempt->serial || stored->kinds[i] == RY_STORED_SCORED ||
                !(attempt->is_generated || job->settings.keeps_partial))
                continue;
            stored->kinds[i] = attempt->is_generated ? RY_STORED_GENERATED : RY_STORED_PARTIAL;
            stored->samples[i] = *attempt;
        }
    }
    job->tallies[RUN_CRASHES] += has_crashed;
    job->written = job->committed = has_crashed ? job->committed : job->written;
    ry_core_free(job->core);
    job->core = ry_core_new(&job->settings, job->written.kept, job->version);
    hold_to(job->core, "there is memory");
    memset(job->live, 0, sizeof job->live);
    job->answer_count = job->next_prompt = 0;
}

static void make_trouble(struct job *job)
{
    size_t choice = below(job, 12);

    if (choice < 3) {
        job->is_paused = !job->is_paused;
        job->tallies[ENGINE_PAUSES] += job->is_paused;
    } else if (choice < 8) {
        bool goes_back = choice == 3 && job->version;

        job->version = goes_back ? (int64_t)below(job, (size_t)job->version) : job->version + 1;
        job->tallies[ROLLBACKS] += goes_back;
        note(job, "version", (uint64_t)job->version, 0);
        ry_core_set_version(job->core, job->version);
    } else if (choice < 9) {
        job->settings.steps += job->settings.steps < job->last_steps;
    } else {
        restart(job, choice < 11);
    }
}

static void draw_settings(struct job *job)
{
    struct ry_rollout_settings *settings = &job->settings;

    job->prompts = 1 + below(job, MOST_PROMPTS);
    settings->n = 1 + below(job, MOST_N);
    settings->max_tokens = MAX_TOKENS;
    settings->overlong_buffer = 4 * below(job, 3);
    settings->overlong_penalty = 1;
    settings->max_staleness = (double)below(job, 4) - 1;
    settings->keeps_partial = below(job, 2);
    settings->drops_equal = settings->n > 1 && below(job, 2);
    settings->groups = below(job, 4);
    settings->over_sample = settings->groups * (1 + below(job, 3));
    settings->steps = settings->groups > 0;
    job->last_steps = settings->groups ? 1 + below(job, 6) : 0;
}

/* True once the job has ended for good, with that on disk. */
static bool take_event(struct job *job)
{
    size_t choice = below(job, 100);

    if (choice < 4 && job->is_troubled)
        make_trouble(job);
    else if (choice < 10)
        job->committed = job->written;
    else if (choice < 25)
        settle(job);
    else if (choice < 40 && ry_core_wants_group(job->core))
        admit(job);
    else if (job->answer_count)
        give_answer(job);
    perform(job);
    if (ry_core_state(job->core) == RY_CORE_GOING)
        return false;
    if (ry_core_state(job->core) == RY_CORE_SHORT || job->settings.steps == job->last_steps)
        return true;
    restart(job, false);
    job->settings.steps++;
    return false;
}

static void check_end(struct job *job)
{
    size_t size = job->settings.groups;
    size_t with_fate = 0;
    bool is_short = ry_core_state(job->core) == RY_CORE_SHORT;

    for (size_t prompt = 0; prompt < job->prompts; prompt++)
        with_fate += job->written.groups[prompt].has_fate;
    hold_to((size && !is_short) || with_fate == job->prompts, "no prompt is left out");
    hold_to(is_short == (job->written.kept < size * job->settings.steps),
            "a job is short only if a step is");
    job->tallies[SHORT_JOBS] += is_short;
}

uint64_t simulate_rollouts(uint64_t seed, bool is_traced, uint64_t *tallies)
{
    struct job *job = calloc(1, sizeof *job);

    hold_to(job, "there is memory");
    job->random = seed << 32;
    job->is_traced = is_traced;
    job->tallies = tallies;
    job->is_troubled = true;
    draw_settings(job);
    restart(job, false);
    while (!take_event(job)) {
        job->is_troubled = ++job->clock < TROUBLED_EVENTS;
        job->is_paused &= job->is_troubled;
        hold_to(job->clock < TROUBLED_EVENTS + CALM_EVENTS, "a job ends once the trouble does");
    }
    check_end(job);
    uint64_t digest = job->digest;

    ry_core_free(job->core);
    free(job);
    return digest;
}
