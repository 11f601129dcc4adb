/* A run's groups: taken up from the journal, renewed when they grow stale, and given their fate. */
#include "rollout-manager/rollouts/run/sample.h"

#include <stdlib.h>

/* Beyond the free slots, so that a slot never waits for a prompt's token ids. */
enum { SAMPLES_AHEAD = 64, GROUPS_AHEAD = 2, GROUPS_A_TURN = 256 };

static void free_group(struct ry_run *run, struct ry_live_group *group)
{
    if (group->call)
        ry_call_cancel(group->call);
    for (size_t i = 0; i < run->settings->n; i++) {
        ry_sample_detach(run, &group->samples[i]);
        ry_sample_start_over(run, &group->samples[i]);
    }
    ry_link_remove(&group->link);
    ry_link_remove(&group->queue);
    run->group_count--;
    ry_prompt_free(&group->prompt);
    ry_blob_release(group->shared);
    ry_buffer_free(&group->messages);
    ry_buffer_free(&group->templated);
    ry_buffer_free(&group->ending);
    free(group);
}

static struct ry_live_group *new_group(struct ry_run *run)
{
    size_t n = run->settings->n;
    struct ry_live_group *group =
        calloc(1, sizeof *group + n * (sizeof *group->samples + sizeof *group->facts));

    if (!group)
        return NULL;
    group->facts = (void *)(group->samples + n);
    ry_link_init(&group->queue);
    ry_link_init(&group->waiting);
    for (size_t i = 0; i < n; i++) {
        group->samples[i].group = group;
        ry_link_init(&group->samples[i].link);
    }
    ry_list_append(&run->groups, &group->link);
    run->group_count++;
    return group;
}

static bool is_stale(const struct ry_run *run, const struct ry_sample *sample)
{
    const struct ry_sample_facts *facts = ry_sample_facts(sample);
    int64_t version = run->config.pool->weight_version;

    bool has_tokens =
        sample->state == RY_SAMPLE_DONE ? ry_has_reward(facts) : sample->versions.count > 0;

    return (has_tokens &&
            ry_is_stale(run->settings, facts->oldest_version, facts->newest_version, version)) ||
           (sample->call && ry_call_is_stale(sample->call));
}

/* The prompt is not given up, as that would favour prompts with short answers. */
static void renew_stale_samples(struct ry_run *run, struct ry_live_group *group)
{
    for (size_t i = 0; i < run->settings->n; i++) {
        struct ry_sample *sample = &group->samples[i];
        bool is_done = sample->state == RY_SAMPLE_DONE;

        if (!is_stale(run, sample))
            continue;
        ry_journal_forget_sample(run->config.journal, group->prompt.number, i,
                                 is_done ? &group->facts[i] : NULL);
        if (group->done == run->settings->n)
            ry_link_remove(&group->queue);
        group->done -= is_done;
        ry_sample_wait(run, sample);
        ry_sample_start_over(run, sample);
    }
}

void ry_run_change_version(struct ry_run *run)
{
    for (struct ry_link *at = run->groups.next; at != &run->groups; at = at->next)
        renew_stale_samples(run, RY_OWNER(at, struct ry_live_group, link));
    ry_calls_change_version(run);
}

static void restore_sample(struct ry_run *run, struct ry_sample *sample,
                           const struct ry_stored_sample *stored)
{
    struct ry_error error;

    sample->group->has_started |= stored->kind != RY_NOT_STORED;
    if (stored->kind == RY_STORED_SCORED) {
        sample->state = RY_SAMPLE_DONE;
        sample->group->done++;
        return;
    }
    ry_buffer_clear(&run->record);
    if (stored->kind == RY_STORED_PARTIAL &&
        !(ry_journal_read_record(run->config.journal, stored->place, &run->record, &error) &&
          ry_record_read_partial(ry_buffer_text(&run->record), sample)))
        ry_sample_start_over(run, sample);
    sample->saved_tokens = sample->generation.token_ids.count;
    ry_sample_account(run, sample);
    if (*sample->generation.finish_reason)
        ry_grading_add(run, sample);
    else
        ry_sample_wait(run, sample);
}

static void start_group(struct ry_run *run, struct ry_live_group *group)
{
    struct ry_buffer *problem = &group->prompt.problem;
    size_t n = run->settings->n;

    ry_prompt_write_messages(&group->messages, &group->prompt, run->settings);
    group->tools = ry_prompt_tools(&group->prompt);
    group->has_media = ry_prompt_has_media(&group->prompt);
    for (size_t i = 0; i < n; i++)
        restore_sample(run, &group->samples[i], &run->stored[i]);
    if (group->done == n)
        ry_list_append(&run->complete, &group->queue);
    renew_stale_samples(run, group);
    if (problem->size)
        ry_buffer_append_char(problem, '\0');
    if (problem->failed || group->messages.failed)
        ry_run_fail(run, "out of memory");
    else if (problem->size)
        ry_group_fail(run, group, problem->data);
}

void ry_group_fail(struct ry_run *run, struct ry_live_group *group, const char *reason)
{
    while (!ry_link_is_alone(&group->waiting))
        ry_sample_fail(run, RY_OWNER(group->waiting.next, struct ry_sample, link), reason);
}

static bool wants_group(const struct ry_run *run)
{
    size_t ahead = ry_max(SAMPLES_AHEAD, GROUPS_AHEAD * run->settings->n);

    return !run->has_all_prompts && !run->has_failed &&
           run->group_count < ry_groups_allowed(run->settings, run->kept) &&
           run->load.waiting < run->engines.free_slots + ahead;
}

void ry_groups_admit(struct ry_run *run)
{
    for (size_t count = 0; count < GROUPS_A_TURN && wants_group(run); count++) {
        struct ry_live_group *group = new_group(run);
        struct ry_error error = {"out of memory"};
        enum ry_code code = RY_INTERNAL;

        if (group)
            code = ry_journal_next_group(run->config.journal, &run->cursor,
                                         &(struct ry_stored_group){&group->prompt, run->settings->n,
                                                                   group->facts, run->stored},
                                         &error);
        if (code == RY_OK) {
            start_group(run, group);
            continue;
        }
        if (group)
            free_group(run, group);
        run->has_all_prompts = true;
        if (code != RY_ABSENT)
            ry_run_fail(run, error.message);
    }
    run->load.is_hurried = wants_group(run) || !ry_link_is_alone(&run->complete);
}

static void drop_surplus(struct ry_run *run, uint64_t step)
{
    for (struct ry_link *at = run->groups.next; at != &run->groups;) {
        struct ry_live_group *group = RY_OWNER(at, struct ry_live_group, link);

        at = at->next;
        if (!group->has_started)
            continue;
        ry_journal_close_group(run->config.journal, group->prompt.number, RY_FATE_SURPLUS, step);
        free_group(run, group);
    }
}

void ry_groups_settle(struct ry_run *run)
{
    const struct ry_rollout_settings *settings = run->settings;
    struct ry_link *link;

    while (ry_groups_allowed(settings, run->kept) && (link = ry_list_take(&run->complete))) {
        struct ry_live_group *group = RY_OWNER(link, struct ry_live_group, queue);
        enum ry_fate fate = ry_group_fate(settings, group->facts);
        uint64_t step = settings->groups ? run->kept / settings->groups : 0;

        ry_journal_close_group(run->config.journal, group->prompt.number, fate, step);
        free_group(run, group);
        run->kept += fate == RY_FATE_KEPT;
        if (fate != RY_FATE_KEPT || !settings->groups || run->kept % settings->groups)
            continue;
        run->commit_at = 0; /* A trainer is waiting for this step. */
        if (!settings->keeps_partial)
            drop_surplus(run, step);
    }
}

/* One that only lacks its score is kept in any job. */
static void save_unfinished(struct ry_run *run, struct ry_sample *sample)
{
    ry_sample_detach(run, sample);
    if (sample->generation.token_ids.count == sample->saved_tokens &&
        !*sample->generation.finish_reason)
        return;
    ry_buffer_clear(&run->record);
    ry_record_write(&run->record, run, sample, NULL);
    if (!run->record.failed)
        ry_journal_put_sample(run->config.journal, sample->group->prompt.number,
                              ry_sample_index(sample), true, ry_sample_facts(sample),
                              ry_buffer_text(&run->record));
}

void ry_groups_close(struct ry_run *run)
{
    struct ry_link *link;

    while ((link = ry_list_take(&run->groups))) {
        struct ry_live_group *group = RY_OWNER(link, struct ry_live_group, link);

        for (size_t i = 0; i < run->settings->n && !run->has_lost_writes; i++)
            save_unfinished(run, &group->samples[i]);
        free_group(run, group);
    }
}
