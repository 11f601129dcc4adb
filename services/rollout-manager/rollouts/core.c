/* A sample goes from GENERATING through SCORING to DONE, or straight to DONE as an error. Until its
 * group has a fate, new weights can make it stale, and then it starts again under a new ticket: the
 * prompt is not given up, as that would favour prompts with short answers.
 *
 * A group whose samples are all DONE waits in `complete` for its fate. Kept groups fill steps in
 * that order. When a step is full, the groups that have begun are surplus, unless the job keeps
 * partial samples: then they go on into the next step. */

#include "rollout-manager/rollouts/core.h"

#include "common/base/hash_table.h"
#include "common/base/list.h"

#include <assert.h>
#include <stdlib.h>

/* A step that loses this share of its samples to the scorer or the engines stops the job, if they
 * are also so many, and those of two groups. Otherwise an outage would use up the prompts. */
enum { UNSCORED_SHARE = 4, FEWEST_UNSCORED = 32 };

/* So does a step that has lost so many samples and groups of one data source to the scorer, and has
 * no reward from that source. Sources that share a tally count as one. */
enum { FEWEST_GROUPS_OF_SOURCE = 4, SOURCE_TALLIES = 1024 };

struct sample {
    struct ry_core_group *group;
    enum state { GENERATING, SCORING, DONE } state;
    uint64_t ticket; /* 0 when it is DONE. */
    UT_hash_handle hh;
};

struct ry_core_group {
    struct ry_link link;
    struct ry_link complete_link;
    void *owner;
    size_t done;
    size_t tally;
    bool has_begun;
    bool is_second_try;            /* It came with a sample that lacked only its score. */
    struct ry_sample_facts *facts; /* One for each sample. */
    struct sample samples[];
};

struct ry_core {
    const struct ry_rollout_settings *settings;
    int64_t version;
    uint64_t kept;
    uint64_t horizon;
    size_t unscored; /* Samples of the step that is being filled. */
    struct tally {
        uint32_t failed_groups;
        bool has_reward;
    } tallies[SOURCE_TALLIES]; /* For that step too. */
    bool has_lost_source;
    uint64_t last_ticket;
    bool has_all_prompts;
    bool lacks_memory;

    struct ry_link groups;
    size_t group_count;
    struct ry_link complete;
    struct sample *by_ticket;

    struct ry_buffer actions; /* Of struct ry_core_action. */
    size_t given;             /* Bytes of those. */
};

static size_t index_of(const struct sample *sample)
{
    return (size_t)(sample - sample->group->samples);
}

static struct ry_sample_facts *facts_of(const struct sample *sample)
{
    return &sample->group->facts[index_of(sample)];
}

static void emit(struct ry_core *core, const struct ry_core_action *action)
{
    ry_buffer_append(&core->actions, (struct ry_str){(const char *)action, sizeof *action});
    core->lacks_memory |= core->actions.failed;
}

static void emit_for(struct ry_core *core, const struct sample *sample,
                     enum ry_core_action_kind kind)
{
    emit(core, &(struct ry_core_action){.kind = kind,
                                        .owner = sample->group->owner,
                                        .index = index_of(sample),
                                        .ticket = sample->ticket,
                                        .facts = *facts_of(sample),
                                        .was_stored = sample->state == DONE});
}

static void void_ticket(struct ry_core *core, struct sample *sample)
{
    if (!sample->ticket)
        return;
    assert(core->by_ticket);
    HASH_DEL(core->by_ticket, sample);
    sample->ticket = 0;
}

static void begin(struct ry_core *core, struct sample *sample, enum state state)
{
    assert(!sample->ticket && state != DONE);
    sample->state = state;
    sample->ticket = ++core->last_ticket;
    HASH_ADD(hh, core->by_ticket, ticket, sizeof sample->ticket, sample);
    if (RY_HASH_WAS_ADDED(sample)) {
        emit_for(core, sample, state == GENERATING ? RY_GENERATE : RY_SCORE);
    } else {
        sample->ticket = 0;
        core->lacks_memory = true;
    }
}

/* NULL for a ticket that is void. */
static struct sample *find(struct ry_core *core, uint64_t ticket, enum state expected)
{
    struct sample *sample;

    assert(ticket && ticket <= core->last_ticket);
    HASH_FIND(hh, core->by_ticket, &ticket, sizeof ticket, sample);
    assert(!sample || sample->state == expected);
    return sample;
}

static void mark_done(struct ry_core *core, struct sample *sample)
{
    struct ry_core_group *group = sample->group;

    assert(group->done < core->settings->n);
    void_ticket(core, sample);
    sample->state = DONE;
    if (++group->done == core->settings->n)
        ry_list_append(&core->complete, &group->complete_link);
}

static enum ry_error_kind error_kind_of(const struct ry_result *result)
{
    if (result->status != RY_ERROR)
        return RY_PLAIN_ERROR;
    if (!isnan(result->reward))
        return RY_REWARDED_ERROR;
    if (result->is_failed_call)
        return RY_FAILED_CALL;
    return result->is_outage ? RY_SCORER_OUTAGE : RY_PLAIN_ERROR;
}

static void finish(struct ry_core *core, struct sample *sample, const struct ry_result *result)
{
    struct ry_sample_facts *facts = facts_of(sample);
    double score = result->reward;
    bool has_score = !isnan(score);

    facts->status = result->status;
    facts->score = has_score ? score : 0;
    facts->reward = has_score ? score + ry_overlong_penalty(core->settings, facts->tokens) : 0;
    emit_for(core, sample, RY_STORE);
    mark_done(core, sample);
}

static bool are_stale(const struct ry_core *core, const struct ry_sample_facts *facts)
{
    return ry_is_stale(facts->versions, core->version, core->settings->max_staleness);
}

/* Whoever generates a sample knows its versions, and reports it. An error without a reward teaches
 * nothing, whatever weights made it. */
static bool is_stale(const struct ry_core *core, const struct sample *sample)
{
    return sample->state != GENERATING &&
           (sample->state == SCORING || ry_has_reward(facts_of(sample))) &&
           are_stale(core, facts_of(sample));
}

static void start_over(struct ry_core *core, struct sample *sample)
{
    emit_for(core, sample, RY_DISCARD);
    void_ticket(core, sample);
    if (sample->state == DONE) {
        sample->group->done--;
        ry_link_remove(&sample->group->complete_link);
    }
    *facts_of(sample) = (struct ry_sample_facts){0};
    begin(core, sample, GENERATING);
}

static void free_group(struct ry_core *core, struct ry_core_group *group)
{
    for (size_t i = 0; i < core->settings->n; i++)
        void_ticket(core, &group->samples[i]);
    ry_link_remove(&group->link);
    ry_link_remove(&group->complete_link);
    core->group_count--;
    free(group);
}

struct ry_core *ry_core_new(const struct ry_rollout_settings *settings, uint64_t kept,
                            int64_t version)
{
    struct ry_core *core = malloc(sizeof *core);

    if (core) {
        *core = (struct ry_core){
            .settings = settings, .kept = kept, .horizon = UINT64_MAX, .version = version};
        ry_link_init(&core->groups);
        ry_link_init(&core->complete);
    }
    return core;
}

void ry_core_free(struct ry_core *core)
{
    if (!core)
        return;
    RY_EACH (struct ry_core_group, group, &core->groups, link)
        free_group(core, group);
    assert(!core->by_ticket);
    ry_buffer_free(&core->actions);
    free(core);
}

static uint64_t step_of(const struct ry_core *core)
{
    return core->settings->groups ? core->kept / core->settings->groups : 0;
}

static bool is_in_outage(const struct ry_core *core)
{
    const struct ry_rollout_settings *settings = core->settings;

    return core->has_lost_source ||
           (settings->groups &&
            core->unscored >= ry_max(settings->groups * settings->n / UNSCORED_SHARE,
                                     ry_max(FEWEST_UNSCORED, 2 * settings->n)));
}

/* How many may be in progress. */
static size_t groups_allowed(const struct ry_core *core)
{
    const struct ry_rollout_settings *settings = core->settings;

    if (!settings->groups)
        return SIZE_MAX;
    if (step_of(core) >= ry_min(settings->steps, core->horizon) || is_in_outage(core))
        return 0;
    return settings->over_sample - core->kept % settings->groups;
}

enum ry_core_state ry_core_state(const struct ry_core *core)
{
    if (core->lacks_memory)
        return RY_CORE_OUT_OF_MEMORY;
    if (is_in_outage(core))
        return RY_CORE_OUTAGE;
    if (!groups_allowed(core))
        return step_of(core) < core->settings->steps ? RY_CORE_HELD : RY_CORE_FINISHED;
    if (core->group_count || !core->has_all_prompts)
        return RY_CORE_GOING;
    return core->settings->groups ? RY_CORE_SHORT : RY_CORE_FINISHED;
}

bool ry_core_wants_group(const struct ry_core *core)
{
    return !core->has_all_prompts && !core->lacks_memory &&
           core->group_count < groups_allowed(core);
}

bool ry_core_next(struct ry_core *core, struct ry_core_action *action)
{
    if (core->given == core->actions.size) {
        core->given = core->actions.size = 0;
        return false;
    }
    memcpy(action, core->actions.data + core->given, sizeof *action);
    core->given += sizeof *action;
    return true;
}

static void restore(struct ry_core *core, struct sample *sample, enum ry_stored_kind stored)
{
    sample->group->has_begun |= stored != RY_NOT_STORED;
    sample->state = stored == RY_STORED_GENERATED ? SCORING : GENERATING;
    if (stored == RY_STORED_SCORED)
        mark_done(core, sample);
    if (stored == RY_STORED_PARTIAL ? are_stale(core, facts_of(sample)) : is_stale(core, sample))
        start_over(core, sample);
    else if (sample->state != DONE)
        begin(core, sample, sample->state);
}

struct ry_core_group *ry_core_admit(struct ry_core *core, void *owner, uint64_t source,
                                    bool is_second_try, const enum ry_stored_kind *stored,
                                    const struct ry_sample_facts *facts)
{
    size_t n = core->settings->n;
    struct ry_core_group *group =
        calloc(1, sizeof *group + n * (sizeof *group->samples + sizeof *group->facts));

    assert(ry_core_wants_group(core));
    core->lacks_memory |= !group;
    if (!group)
        return NULL;
    group->owner = owner;
    group->tally = source % SOURCE_TALLIES;
    group->is_second_try = is_second_try;
    group->facts = memcpy(group->samples + n, facts, n * sizeof *facts);
    ry_link_init(&group->complete_link);
    ry_list_append(&core->groups, &group->link);
    core->group_count++;
    for (size_t i = 0; i < n; i++) {
        group->samples[i].group = group;
        restore(core, &group->samples[i], stored[i]);
    }
    return group;
}

void ry_core_set_prompts_ended(struct ry_core *core, bool have_ended)
{
    core->has_all_prompts = have_ended;
}

void ry_core_set_horizon(struct ry_core *core, uint64_t step)
{
    core->horizon = step;
}

void ry_core_begun(struct ry_core_group *group)
{
    group->has_begun = true;
}

void ry_core_set_version(struct ry_core *core, int64_t version)
{
    if (version == core->version)
        return;
    core->version = version;
    RY_EACH (struct ry_core_group, group, &core->groups, link)
        for (size_t i = 0; i < core->settings->n; i++)
            if (is_stale(core, &group->samples[i]))
                start_over(core, &group->samples[i]);
}

void ry_core_generated(struct ry_core *core, uint64_t ticket, const struct ry_sample_facts *facts)
{
    struct sample *sample = find(core, ticket, GENERATING);

    if (!sample)
        return;
    *facts_of(sample) = *facts;
    sample->group->has_begun = true;
    if (are_stale(core, facts)) {
        start_over(core, sample);
    } else {
        void_ticket(core, sample);
        begin(core, sample, SCORING);
    }
}

void ry_core_failed(struct ry_core *core, uint64_t ticket, const struct ry_sample_facts *facts)
{
    struct sample *sample = find(core, ticket, GENERATING);

    if (!sample)
        return;
    *facts_of(sample) = *facts;
    finish(core, sample, &(struct ry_result){.status = RY_ERROR, .reward = NAN});
}

void ry_core_stale(struct ry_core *core, uint64_t ticket)
{
    struct sample *sample = find(core, ticket, GENERATING);

    if (sample)
        start_over(core, sample);
}

void ry_core_scored(struct ry_core *core, uint64_t ticket, const struct ry_result *result)
{
    struct sample *sample = find(core, ticket, SCORING);

    if (!sample)
        return;
    facts_of(sample)->error_kind = error_kind_of(result);
    finish(core, sample, result);
}

static enum ry_solution solution_of(const struct ry_core *core, const struct ry_core_group *group,
                                    enum ry_fate fate)
{
    if (fate == RY_FATE_FAILED || fate == RY_FATE_SURPLUS)
        return RY_UNTRIED;
    for (size_t i = 0; i < core->settings->n; i++)
        if (group->facts[i].status != RY_CORRECT)
            return RY_UNSOLVED;
    return RY_SOLVED;
}

/* A reward function or an engine may fail on one response, so their failures count only where the
 * whole group has no reward. A second try does not count, so that a resume gets past prompts that
 * always fail. */
static size_t unscored_in(const struct ry_core *core, const struct ry_core_group *group,
                          enum ry_fate fate)
{
    size_t count = 0;

    for (size_t i = 0; !group->is_second_try && i < core->settings->n; i++)
        count += group->facts[i].error_kind == RY_SCORER_OUTAGE ||
                 (group->facts[i].error_kind != RY_PLAIN_ERROR && fate == RY_FATE_FAILED);
    return count;
}

static void tally_group(struct ry_core *core, const struct ry_core_group *group, enum ry_fate fate)
{
    struct tally *tally = &core->tallies[group->tally];

    tally->has_reward |= fate != RY_FATE_FAILED;
    tally->failed_groups +=
        unscored_in(core, group, fate) && group->facts->error_kind != RY_ENGINE_REFUSAL;
}

/* Only a step's end tells, as failures may be quicker than rewards. */
static bool lacks_source(const struct ry_core *core)
{
    for (const struct tally *at = core->tallies; at < core->tallies + SOURCE_TALLIES; at++)
        if (!at->has_reward && at->failed_groups >= FEWEST_GROUPS_OF_SOURCE &&
            at->failed_groups * core->settings->n >= FEWEST_UNSCORED)
            return true;
    return false;
}

static void close_group(struct ry_core *core, struct ry_core_group *group, enum ry_fate fate,
                        uint64_t step, bool fills_step)
{
    emit(core, &(struct ry_core_action){.kind = RY_CLOSE,
                                        .owner = group->owner,
                                        .fate = fate,
                                        .step = step,
                                        .fills_step = fills_step,
                                        .solution = solution_of(core, group, fate)});
    free_group(core, group);
}

static void drop_surplus(struct ry_core *core, uint64_t step)
{
    RY_EACH (struct ry_core_group, group, &core->groups, link)
        if (group->has_begun)
            close_group(core, group, RY_FATE_SURPLUS, step, false);
}

void ry_core_settle(struct ry_core *core)
{
    const struct ry_rollout_settings *settings = core->settings;

    while (groups_allowed(core) && !ry_link_is_alone(&core->complete)) {
        struct ry_core_group *group =
            RY_OWNER(core->complete.next, struct ry_core_group, complete_link);
        enum ry_fate fate = ry_group_fate(settings, group->facts);
        uint64_t step = step_of(core);

        for (size_t i = 0; i < settings->n; i++)
            assert(group->samples[i].state == DONE && !is_stale(core, &group->samples[i]));
        bool fills_step =
            fate == RY_FATE_KEPT && settings->groups && !((core->kept + 1) % settings->groups);

        tally_group(core, group, fate);
        if (fills_step && (core->has_lost_source = lacks_source(core)))
            return;
        if (fills_step)
            memset(core->tallies, 0, sizeof core->tallies);
        core->kept += fate == RY_FATE_KEPT;
        core->unscored = fills_step ? 0 : core->unscored + unscored_in(core, group, fate);
        close_group(core, group, fate, step, fills_step);
        if (fills_step && !settings->keeps_partial)
            drop_surplus(core, step);
    }
}

void ry_core_check(const struct ry_core *core)
{
    const struct ry_rollout_settings *settings = core->settings;
    size_t unfinished = 0;

    RY_EACH (const struct ry_core_group, group, &core->groups, link) {
        size_t done = 0;

        for (const struct sample *at = group->samples; at < group->samples + settings->n; at++) {
            assert(at->group == group && !is_stale(core, at));
            assert((at->state == DONE) == !at->ticket);
            done += at->state == DONE;
        }
        assert(group->done == done);
        assert(ry_link_is_alone(&group->complete_link) == (done < settings->n));
        unfinished += settings->n - done;
    }
    assert(HASH_COUNT(core->by_ticket) == unfinished);
    assert(ry_list_length(&core->groups) == core->group_count);
    assert(!settings->groups || core->group_count <= settings->over_sample);
    assert(!settings->groups || core->kept <= settings->groups * settings->steps);
}
