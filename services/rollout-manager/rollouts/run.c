/* The core decides, and this file does: it holds the texts, turns what engines and scorers answer
 * into the core's events, and performs the core's actions. */

#include "rollout-manager/rollouts/run.h"

#include "common/base/clock.h"
#include "common/json/json_read.h"
#include "rollout-manager/rollouts/store/query.h"
#include "rollout-manager/rollouts/store/record.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Beyond the free slots, so that a slot never waits for a prompt's token ids or a commit. */
    SAMPLES_AHEAD = 64,
    GROUPS_AHEAD = 2,
    GROUPS_A_TURN = 256,
    /* An engine that refuses so many, and a group more, before it takes one is refusing the job. */
    REFUSALS_TO_FAIL = 32,
    LONGEST_CAUSE = 240,
    TRIAL_TICKET = 0,
};

/* Commits are gathered, and on a slow disk take no more than this share of the time. */
static const double COMMIT_PERIOD = 0.1;
static const double COMMIT_SHARE = 0.05;

static const double COMMAND_PATIENCE = 60;
static const double SERVICE_PATIENCE = 600;

/* An address that has never answered is more likely wrong than slow. */
static const double COMMAND_PATIENCE_IF_NEVER_REACHED = 10;

static const char HELD_FOR_STALENESS[] =
    "the next step would exceed max_staleness; it begins when a step is read or the weights change";

/* Shorter waits are not worth telling of. */
static const double NOTABLE_WAIT = 1;

struct slot {
    struct ry_inference_request request;
    bool is_submitted;
    uint64_t ticket;
    size_t saved_tokens;  /* Those that the journal has. */
    size_t scoring_bytes; /* Its part of the run's. */
};

struct group {
    struct ry_link link;
    struct ry_core_group *in_core;
    uint64_t number;
    struct ry_prompt prompt; /* Without its `grading`, which is in `for_scorer`. */
    struct ry_buffer messages;
    struct ry_buffer tools;
    struct ry_blob *for_scorer;
    struct ry_shared_prompt shared;
    bool has_saved_ids;
    struct slot slots[];
};

struct ry_run {
    struct ry_run_config config;
    const struct ry_rollout_settings *settings;
    struct ry_core *core;
    struct ry_inference_client *client;
    struct ry_client_view view;
    int64_t told_version; /* The last that the owner was told of; -1 for none. */
    size_t submitted;     /* Since the view was taken. */

    Ry__Scoring scoring;
    struct ry_arena options;
    void *scorer;
    bool has_scorer_answered; /* Nothing is generated until a trial has shown that scoring works. */
    bool has_new_rows;
    size_t scoring_bytes;

    struct ry_link groups;
    struct ry_group_cursor cursor;
    uint64_t first_drawn;          /* Earlier groups are those of earlier runs. */
    struct ry_stored_group stored; /* These two are scratch. */
    struct ry_buffer text;

    double commit_at;
    bool has_lost_writes;
    bool has_failed;
    struct ry_error problem;
};

/* The first failure is the one that is told. */
static void fail_run(struct ry_run *run, const char *message)
{
    if (!run->has_failed)
        ry_fail(&run->problem, "%s", message);
    run->has_failed = true;
}

static struct group *group_of(const struct slot *slot)
{
    return RY_OWNER(slot->request.prompt, struct group, shared);
}

/* Samples. */

static struct ry_sample_facts facts_of(struct ry_run *run, const struct ry_sample *sample)
{
    return (struct ry_sample_facts){
        .tokens = ry_generation_tokens(&sample->generation),
        .is_truncated = strcmp(sample->generation.finish_reason, "length") == 0,
        .turns = ry_sample_turns(sample),
        .versions = ry_sample_versions(sample),
        .engine = ry_journal_engine_number(run->config.journal, sample->engine, sample->model)};
}

/* `result` is NULL for a sample that has no score yet. */
static void store(struct ry_run *run, const struct slot *slot, const struct ry_sample_facts *facts,
                  const struct ry_result *result)
{
    struct group *group = group_of(slot);
    bool has_reward = result && ry_has_reward(facts);
    struct ry_result penalised = result ? *result : (struct ry_result){0};
    struct ry_record_fields fields = {
        .prompt_id = ry_buffer_text(&group->prompt.id),
        .index = (size_t)(slot - group->slots),
        .seed = run->settings->sampling.omits_seed
                    ? -1
                    : (int64_t)ry_sample_seed(run->settings->seed, slot->request.ordinal, 0),
        .sample = &slot->request.sample,
        .result = result ? &penalised : NULL,
        .score = has_reward && run->settings->overlong_buffer ? &facts->score : NULL};

    penalised.reward = has_reward ? facts->reward : NAN;
    ry_buffer_clear(&run->text);
    ry_record_write(&run->text, &fields);
    if (run->text.failed) {
        /* The core counts the sample as stored, so nothing of this turn may be committed. */
        run->has_lost_writes = true;
        fail_run(run, "out of memory");
        return;
    }
    if (slot->request.has_prompt_ids && !group->has_saved_ids)
        ry_journal_set_prompt_ids(run->config.journal, &group->prompt);
    group->has_saved_ids |= slot->request.has_prompt_ids;
    ry_journal_put_sample(run->config.journal, group->number, fields.index, result != NULL, facts,
                          ry_buffer_text(&run->text));
}

static void cancel(struct ry_run *run, struct slot *slot)
{
    if (slot->is_submitted)
        ry_client_cancel(run->client, &slot->request);
    slot->is_submitted = false;
}

static void clear(struct ry_run *run, struct slot *slot)
{
    cancel(run, slot);
    ry_sample_free(&slot->request.sample);
    free(slot->request.problem);
    slot->request.problem = NULL;
    run->scoring_bytes -= slot->scoring_bytes;
    slot->saved_tokens = slot->scoring_bytes = 0;
}

static void send_row(struct ry_run *run, uint64_t ticket, struct ry_str own, struct ry_blob *shared)
{
    struct ry_error error = {"out of memory"};

    if (!own.size || !shared ||
        !run->config.resources->scoring.add(run->scorer, ticket, own, shared, &error))
        fail_run(run, error.message);
    run->has_new_rows = true;
}

static void score(struct ry_run *run, struct slot *slot)
{
    ry_buffer_clear(&run->text);
    ry_record_write_for_scorer(&run->text, &slot->request.sample);
    send_row(run, slot->ticket, run->text.failed ? RY_STR("") : ry_buffer_text(&run->text),
             group_of(slot)->for_scorer);
    slot->scoring_bytes = ry_generation_bytes(&slot->request.sample.generation) + sizeof *slot;
    run->scoring_bytes += slot->scoring_bytes;
}

static void free_group(struct ry_run *run, struct group *group)
{
    for (size_t i = 0; i < run->settings->n; i++)
        clear(run, &group->slots[i]);
    ry_client_release_prompt(run->client, &group->shared);
    run->config.resources->prompt_bytes -= ry_blob_text(group->for_scorer).size;
    ry_blob_release(group->for_scorer);
    ry_link_remove(&group->link);
    ry_prompt_free(&group->prompt);
    ry_buffer_free(&group->messages);
    ry_buffer_free(&group->tools);
    free(group);
}

/* `result` is that of the event which has just been reported, if it had one. */
static void perform(struct ry_run *run, const struct ry_result *result)
{
    struct ry_journal *journal = run->config.journal;

    for (struct ry_core_action action; ry_core_next(run->core, &action);) {
        struct group *group = action.owner;
        struct slot *slot = &group->slots[action.index];

        switch (action.kind) {
        case RY_GENERATE:
            slot->ticket = action.ticket;
            slot->is_submitted = !group->prompt.problem.size;
            run->submitted += slot->is_submitted;
            if (slot->is_submitted)
                ry_client_submit(run->client, &slot->request);
            break;
        case RY_SCORE:
            slot->ticket = action.ticket;
            score(run, slot);
            break;
        case RY_STORE:
            assert(result);
            store(run, slot, &action.facts, result);
            clear(run, slot);
            break;
        case RY_DISCARD:
            clear(run, slot);
            ry_journal_forget_sample(journal, group->number, action.index,
                                     action.was_stored ? &action.facts : NULL);
            break;
        case RY_CLOSE:
            ry_journal_close_group(journal, group->number, action.fate, action.step,
                                   action.fills_step);
            if (run->settings->retire_after && action.solution != RY_UNTRIED)
                ry_journal_note_solution(journal, group->prompt.number, group->number,
                                         action.solution == RY_SOLVED);
            if (action.fills_step)
                run->commit_at = 0; /* A trainer is waiting for it. */
            free_group(run, group);
            break;
        }
    }
}

static void fail_sample(struct ry_run *run, struct slot *slot, const char *reason)
{
    struct ry_sample *sample = &slot->request.sample;
    struct ry_sample_facts facts = facts_of(run, sample);
    struct ry_result result = ry_result_error(reason ? reason : "out of memory");

    if (!*sample->generation.finish_reason)
        strcpy(sample->generation.finish_reason, "error");
    facts.error_kind = slot->request.is_refused ? RY_ENGINE_REFUSAL : RY_PLAIN_ERROR;
    ry_core_failed(run->core, slot->ticket, &facts);
    perform(run, &result);
}

static bool lacks_length(const struct ry_run *run, const struct ry_generation *generation)
{
    return run->settings->overlong_buffer && !ry_generation_tokens(generation) &&
           generation->text.size;
}

static void take_sample(struct ry_run *run, struct slot *slot)
{
    const struct ry_sample *sample = &slot->request.sample;
    struct ry_sample_facts facts = facts_of(run, sample);

    slot->is_submitted = false;
    if (slot->request.outcome == RY_REQUEST_STALE)
        ry_core_stale(run->core, slot->ticket);
    else if (slot->request.outcome == RY_REQUEST_FAILED)
        fail_sample(run, slot, slot->request.problem);
    else if (lacks_length(run, &sample->generation))
        fail_sample(
            run, slot,
            "the overlong penalty needs the response's length, which the engine did not give");
    else
        ry_core_generated(run->core, slot->ticket, &facts);
    perform(run, NULL);
}

static void take_samples(struct ry_run *run)
{
    ry_client_poll(run->client, &run->view);
    run->submitted = 0;
    if (run->view.has_failed)
        fail_run(run, run->view.obstacle.message);
    /* Weights that went back and forward again are other weights under the same number. */
    ry_core_set_version(run->core, run->view.lowest_version);
    ry_core_set_version(run->core, run->view.version);
    if (!run->config.resources->is_command)
        ry_core_set_horizon(run->core,
                            ry_trainer_horizon(&ry_journal_counts(run->config.journal)->trainer,
                                               run->settings, run->view.version));
    perform(run, NULL);
    for (struct ry_inference_request *request; (request = ry_client_take(run->client));)
        take_sample(run, RY_OWNER(request, struct slot, request));
}

static void take_score(void *opaque, uint64_t ticket, const struct ry_result *result)
{
    struct ry_run *run = opaque;

    run->has_scorer_answered = true;
    if (ticket == TRIAL_TICKET)
        return;
    ry_core_scored(run->core, ticket, result);
    perform(run, result);
}

/* Groups. */

/* A sample whose record cannot be read is made again. */
static void restore(struct ry_run *run, struct slot *slot, size_t index)
{
    struct ry_sample *sample = &slot->request.sample;
    const json_t *engine = json_array_get(ry_journal_engines(run->config.journal),
                                          (size_t)run->stored.facts[index].engine - 1);
    struct ry_error ignored;

    ry_buffer_clear(&run->text);
    if (!ry_journal_read_record(run->config.journal, run->stored.places[index], &run->text,
                                &ignored) ||
        !ry_record_read(ry_buffer_text(&run->text), sample) ||
        lacks_length(run, &sample->generation))
        ry_sample_free(sample);
    if (!ry_segment_count(sample)) {
        run->stored.kinds[index] = RY_NOT_STORED;
        return;
    }
    sample->engine = json_string_value(json_object_get(engine, "url"));
    sample->model = json_string_value(json_object_get(engine, "model"));
    slot->saved_tokens = sample->generation.token_ids.count;
    run->stored.facts[index] = facts_of(run, sample);
    if (*sample->generation.finish_reason)
        run->stored.kinds[index] = RY_STORED_GENERATED;
}

/* False when out of memory. */
static bool prepare_prompt(struct ry_run *run, struct group *group)
{
    struct ry_prompt *prompt = &group->prompt;

    ry_prompt_write_messages(&group->messages, prompt, run->settings);
    ry_buffer_append(&group->tools, ry_prompt_tools(prompt));
    ry_buffer_clear(&run->text);
    ry_buffer_append_char(&run->text, '{');
    ry_prompt_write_members(&run->text, prompt);
    ry_buffer_append_char(&run->text, '}');
    ry_buffer_free(&prompt->grading);
    group->for_scorer = run->text.failed ? NULL : ry_blob_new(ry_buffer_text(&run->text));
    run->config.resources->prompt_bytes += ry_blob_text(group->for_scorer).size;
    group->has_saved_ids = prompt->token_ids.size > 0;
    group->shared.content = ry_buffer_text(&prompt->content);
    group->shared.messages = ry_buffer_text(&group->messages);
    group->shared.tools = ry_buffer_text(&group->tools);
    group->shared.has_media = ry_prompt_has_media(prompt);
    group->shared.token_ids = &prompt->token_ids;
    if (prompt->problem.size)
        ry_buffer_append_char(&prompt->problem, '\0');
    return group->for_scorer && !group->messages.failed && !group->tools.failed &&
           !prompt->problem.failed;
}

static void start_group(struct ry_run *run, struct group *group)
{
    size_t n = run->settings->n;

    for (size_t i = 0; i < n; i++) {
        group->slots[i].request.prompt = &group->shared;
        group->slots[i].request.ordinal = group->number * n + i;
        if (run->stored.kinds[i] == RY_STORED_PARTIAL)
            restore(run, &group->slots[i], i);
    }
    group->in_core = ry_core_admit(
        run->core, group, ry_hash_text(RY_HASH_SEED, ry_buffer_text(&group->prompt.source)),
        group->number < run->first_drawn, run->stored.kinds, run->stored.facts);
    perform(run, NULL);
    for (size_t i = 0; group->prompt.problem.size && i < n; i++)
        if (group->slots[i].ticket)
            fail_sample(run, &group->slots[i], group->prompt.problem.data);
}

/* The next that is open, or else a new one. */
static enum ry_code read_group(struct ry_run *run, struct group *group, struct ry_error *error)
{
    struct ry_journal *journal = run->config.journal;
    bool may_have_open = run->cursor.next < ry_journal_counts(journal)->drawn;
    enum ry_code code = may_have_open ? ry_journal_next_group(journal, &run->cursor, &run->stored,
                                                              &group->prompt, error)
                                      : RY_ABSENT;

    if (code == RY_ABSENT && ry_journal_draw(journal, run->settings))
        code = ry_journal_next_group(journal, &run->cursor, &run->stored, &group->prompt, error);
    group->number = run->cursor.number;
    return code;
}

static void admit_group(struct ry_run *run)
{
    struct ry_error error = {"out of memory"};
    struct group *group = calloc(1, sizeof *group + run->settings->n * sizeof *group->slots);
    enum ry_code code = RY_INTERNAL;

    if (group) {
        ry_list_append(&run->groups, &group->link);
        code = read_group(run, group, &error);
    }
    if (!code && prepare_prompt(run, group)) {
        start_group(run, group);
        return;
    }
    if (group)
        free_group(run, group);
    if (code == RY_ABSENT)
        ry_core_set_prompts_ended(run->core, true);
    else
        fail_run(run, error.message);
}

static bool wants_group(const struct ry_run *run)
{
    size_t ahead = ry_max(SAMPLES_AHEAD, GROUPS_AHEAD * run->settings->n) + run->view.in_flight / 2;

    return !run->has_failed && ry_core_wants_group(run->core) &&
           run->view.waiting + run->submitted < run->view.free_slots + ahead;
}

/* A run may always have one group. */
static bool has_room(const struct ry_run *run)
{
    return ry_link_is_alone(&run->groups) ||
           run->config.resources->prompt_bytes < run->config.resources->prompt_room;
}

static void settle(struct ry_run *run)
{
    if (run->settings->groups && !run->settings->keeps_partial)
        RY_EACH (struct group, group, &run->groups, link)
            if (group->shared.has_begun && group->in_core)
                ry_core_begun(group->in_core);
    ry_core_settle(run->core);
    perform(run, NULL);
}

/* The run. */

static struct ry_client_policy policy_of(const struct ry_run *run)
{
    const struct ry_rollout_settings *settings = run->settings;
    struct ry_client_policy policy = {
        .engines = settings->engines,
        .job = ry_journal_counts(run->config.journal)->trainer.names_job ? run->config.name : NULL,
        .retries = settings->retries,
        .timeout = settings->timeout,
        .patience = settings->patience > 0 ? settings->patience : SERVICE_PATIENCE};

    policy.patience_if_never_reached = policy.patience;
    if (run->config.resources->is_command && settings->patience == 0) {
        policy.patience = COMMAND_PATIENCE;
        policy.patience_if_never_reached = COMMAND_PATIENCE_IF_NEVER_REACHED;
    }
    return policy;
}

/* Of all errors, only a reward function's failure may be the response's doing. To give any other
 * the lowest reward would train on a fault of the data or of the cluster. */
static bool open_scorer(struct ry_run *run, struct ry_error *error)
{
    const struct ry_scoring_source *source = &run->config.resources->scoring;
    size_t count = json_object_size(run->settings->options);
    const char **options = ry_rollout_settings_options(run->settings, &run->options);

    if (!options)
        return ry_fail(error, "out of memory");
    options[count++] = "only_failed_calls";
    ry__scoring__init(&run->scoring);
    run->scoring.scorer = (char *)run->settings->scorer;
    run->scoring.options = (char **)options;
    run->scoring.n_options = count;
    if (run->config.row_scorers)
        ry_row_scorers_check_options(run->config.row_scorers, count, &run->scoring);
    struct ry_scoring_order order = {&run->scoring, run->config.name, run->config.wake,
                                     run->config.owner};

    if (!(run->scorer = source->open(source->context, &order, error)))
        return false;
    struct ry_blob *trial = ry_blob_new(RY_STR("{\"prompt\": \"\", \"ground_truth\": \"0\"}"));

    send_row(run, TRIAL_TICKET, RY_STR("{\"response\": \"\"}"), trial);
    ry_blob_release(trial);
    return true;
}

struct ry_run *ry_run_open(const struct ry_run_config *config, struct ry_run_status *status,
                           struct ry_error *error)
{
    const struct ry_rollout_settings *settings = config->settings;
    const struct ry_job_counts *counts = ry_journal_counts(config->journal);
    struct ry_run *run = ry_allocate(sizeof *run, error);

    if (!run)
        return NULL;
    *run = (struct ry_run){.config = *config,
                           .settings = settings,
                           .told_version = -1,
                           .first_drawn = counts->drawn,
                           .cursor = {.order = RY_OPEN_GROUPS}};
    ry_link_init(&run->groups);
    struct ry_client_config client = {
        .model = settings->model,
        .sampling = &settings->sampling,
        .max_tokens = settings->max_tokens,
        .seed = settings->seed,
        /* A sample may be cut inside a stop text. */
        .keeps_partial = settings->keeps_partial && !settings->sampling.stop,
        .max_staleness = settings->max_staleness,
        /* With steps it is the core that stops the job. */
        .refusals_to_fail = settings->groups ? 0 : REFUSALS_TO_FAIL + settings->n,
        .earlier_engines = ry_journal_engines(config->journal),
        .may_change_model = settings->groups > 0,
        .policy = policy_of(run),
        .wake = config->wake,
        .owner = config->owner};

    /* The core learns the weights' version before it has a group. */
    if (((run->core = ry_core_new(settings, ry_next_sequence(counts), 0)) ||
         ry_fail(error, "out of memory")) &&
        ry_stored_group_init(&run->stored, settings->n, error) &&
        (run->client = ry_client_open(config->resources->pool, &client, error)) &&
        open_scorer(run, error)) {
        take_samples(run);
        *status = (struct ry_run_status){.problem = run->view.obstacle};
        return run;
    }
    ry_run_close(run);
    return NULL;
}

static void commit(struct ry_run *run)
{
    double started = ry_now();
    struct ry_error error;

    if (run->has_lost_writes)
        ry_journal_undo(run->config.journal);
    else if ((run->has_lost_writes = !ry_journal_commit(run->config.journal, &error)))
        fail_run(run, error.message);
    run->commit_at = started + fmax(COMMIT_PERIOD, (ry_now() - started) / COMMIT_SHARE);
}

bool ry_run_commit(struct ry_run *run, struct ry_error *error)
{
    commit(run);
    *error = run->problem;
    return !run->has_lost_writes;
}

void ry_run_adjust(struct ry_run *run)
{
    ry_client_set_policy(run->client, policy_of(run));
    ry_core_set_prompts_ended(run->core, false);
}

/* Once the run has committed. It appends nothing if there is no such error. */
static void append_last_error(struct ry_run *run, bool is_outage, const char *lead,
                              struct ry_buffer *out)
{
    struct ry_journal *journal = run->config.journal;
    json_t *error = ry_journal_reason_at(journal, ry_journal_last_error(journal, is_outage));

    if (error) {
        ry_buffer_append(out, ry_str_of(lead));
        ry_buffer_append_printable(
            out, ry_str_clip(ry_str_of(ry_text_at(error, "reason")), LONGEST_CAUSE));
    }
    json_decref(error);
}

static void explain_shortfall(struct ry_run *run, struct ry_error *problem)
{
    const struct ry_job_counts *counts = ry_journal_counts(run->config.journal);
    const uint64_t *fates = counts->groups;
    size_t groups = run->settings->groups;
    struct ry_buffer cause = {0};

    append_last_error(run, false,
                      ". Once their cause is fixed, --retry-errors (over REST, retry_errors) "
                      "generates the errors again. The last one: ",
                      &cause);
    ry_fail(problem,
            "the prompts ran out with %" PRIu64 " of %zu groups in step %" PRIu64 "; %" PRIu64
            " were dropped as equal, %" PRIu64 " as errors and %" PRIu64 " as surplus%.*s",
            ry_next_sequence(counts) % groups, groups, ry_next_sequence(counts) / groups,
            fates[RY_FATE_EQUAL], fates[RY_FATE_FAILED], fates[RY_FATE_SURPLUS],
            RY_STR_ARG(ry_buffer_text(&cause)));
    ry_buffer_free(&cause);
}

static void fail_for_outage(struct ry_run *run)
{
    struct ry_buffer cause = {0};
    struct ry_error problem;

    commit(run);
    append_last_error(run, true, " The last failure: ", &cause);
    ry_fail(&problem,
            "too many samples are failing in step %" PRIu64
            ". Their prompts and responses are kept, "
            "and resuming the job tries them again.%.*s",
            ry_next_sequence(ry_journal_counts(run->config.journal)) / run->settings->groups,
            RY_STR_ARG(ry_buffer_text(&cause)));
    fail_run(run, problem.message);
    ry_buffer_free(&cause);
}

/* Returns for how long no verifier has been at work for the run's rows. */
static double take_scores(struct ry_run *run)
{
    const struct ry_scoring_source *source = &run->config.resources->scoring;
    double patience = policy_of(run).patience;
    struct ry_error error;

    run->has_new_rows = false;
    if (!source->collect(run->scorer, take_score, run, &error))
        fail_run(run, error.message);
    double unattended = source->unattended_seconds(run->scorer);

    if (unattended > patience) {
        ry_fail(&error, "no reward-verifier has answered for %g s; see /health", patience);
        fail_run(run, error.message);
    }
    return unattended;
}

void ry_run_advance(struct ry_run *run, struct ry_run_status *status)
{
    /* An undo has freed the names of engines that samples borrow. */
    if (run->has_lost_writes) {
        *status = (struct ry_run_status){.state = RY_RUN_FAILED, .problem = run->problem};
        return;
    }
    take_samples(run);
    double unattended = take_scores(run);

    settle(run);
    for (size_t count = 0; count < GROUPS_A_TURN && wants_group(run) && has_room(run); count++) {
        admit_group(run);
        /* A group may be complete as it comes from the journal. */
        ry_core_settle(run->core);
        perform(run, NULL);
    }
    enum ry_core_state state = ry_core_state(run->core);

    if (state == RY_CORE_OUT_OF_MEMORY) {
        run->has_lost_writes = true;
        fail_run(run, "out of memory");
    }
    if (state == RY_CORE_OUTAGE)
        fail_for_outage(run);
    bool is_held = state == RY_CORE_HELD;
    bool has_ended = (state != RY_CORE_GOING && !is_held) || run->has_failed;

    ry_client_flush(run->client, (struct ry_client_report){
                                     .is_held = has_ended || is_held || !run->has_scorer_answered,
                                     .bytes = run->scoring_bytes,
                                     .lacks_memory = wants_group(run) && !has_room(run)});
    if (has_ended || (ry_now() >= run->commit_at && ry_journal_needs_commit(run->config.journal)))
        commit(run);
    status->has_new_weights =
        run->view.version != run->told_version || run->view.lowest_version != run->told_version;
    run->told_version = run->view.version;
    status->in_flight = run->view.in_flight;
    status->tokens = run->view.tokens;
    status->wait = run->has_new_rows || (wants_group(run) && has_room(run)) ? 0
                   : ry_journal_needs_commit(run->config.journal)
                       ? fmin(COMMIT_PERIOD, run->commit_at - ry_now())
                       : COMMIT_PERIOD;
    status->state = run->has_failed          ? RY_RUN_FAILED
                    : state == RY_CORE_SHORT ? RY_RUN_SHORT
                    : has_ended              ? RY_RUN_FINISHED
                                             : RY_RUN_GOING;
    if (status->state == RY_RUN_SHORT)
        explain_shortfall(run, &status->problem);
    else
        ry_fail(&status->problem, "%s",
                run->has_failed             ? run->problem.message
                : has_ended                 ? ""
                : is_held                   ? HELD_FOR_STALENESS
                : unattended > NOTABLE_WAIT ? "no reward-verifier is answering"
                                            : run->view.obstacle.message);
}

/* One that only lacks its score is kept in any job. */
static void save_unfinished(struct ry_run *run, struct slot *slot)
{
    const struct ry_generation *generation = &slot->request.sample.generation;

    if (run->has_lost_writes ||
        (generation->token_ids.count == slot->saved_tokens && !*generation->finish_reason))
        return;
    struct ry_sample_facts facts = facts_of(run, &slot->request.sample);

    store(run, slot, &facts, NULL);
}

void ry_run_close(struct ry_run *run)
{
    if (!run)
        return;
    RY_EACH (struct group, group, &run->groups, link)
        for (size_t i = 0; i < run->settings->n; i++)
            cancel(run, &group->slots[i]);
    RY_EACH (struct group, group, &run->groups, link) {
        for (size_t i = 0; i < run->settings->n; i++)
            save_unfinished(run, &group->slots[i]);
        free_group(run, group);
    }
    if (run->scorer)
        run->config.resources->scoring.close(run->scorer);
    ry_client_close(run->client);
    ry_core_free(run->core);
    ry_stored_group_free(&run->stored);
    ry_arena_free(&run->options);
    ry_buffer_free(&run->text);
    free(run);
}
