/* A sample's changes of state. */
#include "rollout-manager/rollouts/run/sample.h"

#include "common/json/json_write.h"

#include <inttypes.h>
#include <stdio.h>

void ry_group_enqueue(struct ry_run *run, struct ry_live_group *group)
{
    bool is_encoded = group->prompt.token_ids.size && (group->ending.size || group->lacks_ending);
    bool needs_encoding = run->engines.has_exact && !is_encoded && !group->has_media;

    ry_link_remove(&group->queue);
    if (!ry_link_is_alone(&group->waiting) && !group->call)
        ry_list_append(needs_encoding ? &run->unencoded : &run->ready, &group->queue);
}

void ry_sample_detach(struct ry_run *run, struct ry_sample *sample)
{
    if (sample->call)
        ry_call_cancel(sample->call);
    if (ry_link_is_alone(&sample->link))
        return;
    run->load.waiting -= sample->state == RY_SAMPLE_WAITING;
    run->load.scoring -= sample->state == RY_SAMPLE_SCORING;
    ry_link_remove(&sample->link);
    if (ry_link_is_alone(&sample->group->waiting))
        ry_link_remove(&sample->group->queue);
}

void ry_sample_wait(struct ry_run *run, struct ry_sample *sample)
{
    ry_sample_detach(run, sample);
    sample->state = RY_SAMPLE_WAITING;
    run->load.waiting++;
    ry_list_append(&sample->group->waiting, &sample->link);
    if (ry_link_is_alone(&sample->group->queue))
        ry_group_enqueue(run, sample->group);
}

void ry_sample_rest(struct ry_run *run, struct ry_sample *sample, double until)
{
    ry_sample_detach(run, sample);
    sample->state = RY_SAMPLE_RESTING;
    sample->rests_until = until;
    ry_list_append(&run->resting, &sample->link);
}

void ry_sample_account(struct ry_run *run, struct ry_sample *sample)
{
    size_t held = ry_generation_bytes(&sample->generation);

    run->load.bytes += held - sample->held;
    sample->held = held;
}

void ry_sample_note_version(struct ry_sample *sample, int64_t version, size_t first_token)
{
    struct ry_sample_facts *facts = ry_sample_facts(sample);
    char number[24];

    if (sample->versions.count && version == facts->newest_version)
        return;
    if (!sample->versions.count)
        facts->oldest_version = version;
    facts->newest_version = version;
    snprintf(number, sizeof number, "%" PRId64, version);
    ry_number_list_add(&sample->versions, ry_str_of(number));
    snprintf(number, sizeof number, "%zu", first_token);
    ry_number_list_add(&sample->version_starts, ry_str_of(number));
}

void ry_sample_start_over(struct ry_run *run, struct ry_sample *sample)
{
    ry_generation_free(&sample->generation);
    ry_buffer_free(&sample->versions.json);
    ry_buffer_free(&sample->version_starts.json);
    sample->versions.count = sample->version_starts.count = sample->saved_tokens = 0;
    ry_sample_account(run, sample);
}

void ry_sample_finish(struct ry_run *run, struct ry_sample *sample,
                      const struct ry_scored_line *result)
{
    struct ry_sample_facts *facts = ry_sample_facts(sample);
    bool has_score = !isnan(result->score);

    ry_sample_detach(run, sample);
    facts->status = result->status;
    facts->is_rewarded_error = result->status == RY_ERROR && has_score;
    facts->tokens = ry_generation_tokens(&sample->generation);
    facts->is_truncated = strcmp(sample->generation.finish_reason, "length") == 0;
    facts->score = has_score ? result->score : 0;
    facts->reward =
        has_score ? result->score + ry_overlong_penalty(run->settings, facts->tokens) : 0;
    ry_buffer_clear(&run->record);
    ry_record_write(&run->record, run, sample, result);
    ry_sample_start_over(run, sample);
    sample->state = RY_SAMPLE_DONE;
    if (run->record.failed) {
        ry_run_fail(run, "out of memory");
        return;
    }
    ry_journal_put_sample(run->config.journal, sample->group->prompt.number,
                          ry_sample_index(sample), false, facts, ry_buffer_text(&run->record));
    if (++sample->group->done == run->settings->n)
        ry_list_append(&run->complete, &sample->group->queue);
}

void ry_sample_fail(struct ry_run *run, struct ry_sample *sample, const char *reason)
{
    struct ry_buffer json = {0};

    ry_sample_detach(run, sample);
    if (!*sample->generation.finish_reason)
        strcpy(sample->generation.finish_reason, "error");
    ry_json_write_string(&json, ry_str_of(reason));
    ry_sample_finish(
        run, sample,
        &(struct ry_scored_line){RY_ERROR, NAN, RY_STR("null"),
                                 .reason = json.failed ? RY_STR("null") : ry_buffer_text(&json)});
    ry_buffer_free(&json);
}
