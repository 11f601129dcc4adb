/* Finished samples on their way to a scorer, and their results on the way back. */
#include "common/json/json_write.h"
#include "rollout-manager/rollouts/run/sample.h"

#include <stdio.h>
#include <stdlib.h>

/* Thinking that a chat server set apart is put back, so that a scorer sees the same text from every
 * kind of engine. The model has closed it if anything follows it. */
static void write_response(struct ry_buffer *out, const struct ry_generation *generation)
{
    ry_buffer_append(out, RY_STR("\"response\": \""));
    if (generation->reasoning.size) {
        ry_buffer_append(out, RY_STR("<think>"));
        ry_buffer_append(out, ry_buffer_text(&generation->reasoning));
        if (generation->text.size || generation->tool_calls.size)
            ry_buffer_append(out, RY_STR("</think>"));
    }
    ry_buffer_append(out, ry_buffer_text(&generation->text));
    ry_buffer_append_char(out, '"');
    if (generation->tool_calls.size) {
        ry_buffer_append(out, RY_STR(", \"tool_calls\": ["));
        ry_buffer_append(out, ry_buffer_text(&generation->tool_calls));
        ry_buffer_append_char(out, ']');
    }
}

static struct ry_blob *shared_part(struct ry_live_group *group)
{
    struct ry_buffer text = {0};

    if (group->shared)
        return group->shared;
    ry_buffer_append(&text, RY_STR("{\"prompt\": "));
    ry_buffer_append(&text, ry_buffer_text(&group->prompt.content));
    ry_buffer_append(&text, RY_STR(", "));
    ry_buffer_append(&text, ry_buffer_text(&group->prompt.grading));
    ry_buffer_append_char(&text, '}');
    group->shared = text.failed ? NULL : ry_blob_new(ry_buffer_text(&text));
    ry_buffer_free(&text);
    return group->shared;
}

static bool add_row(struct ry_run *run, struct ry_str own, struct ry_blob *shared,
                    struct ry_error *error)
{
    run->grading.has_added = true;
    return shared ? run->config.scoring->add(run->grading.state, run->grading.sent++, own, shared,
                                             error)
                  : ry_fail(error, "out of memory");
}

static void wake(void *transport)
{
    ry_transport_wake(transport);
}

/* Of all errors, only a reward function's failure may be the response's doing. To give any other
 * the lowest reward would train on a fault of the data or of the cluster. */
static bool set_options(Ry__Scoring *scoring, const struct ry_rollout_settings *settings,
                        struct ry_arena *arena)
{
    size_t count = json_object_size(settings->options);
    const char **given = ry_rollout_settings_options(settings, arena);

    scoring->options = given ? ry_arena_array(arena, count + 1, sizeof *scoring->options) : NULL;
    if (!scoring->options)
        return false;
    for (size_t i = 0; i < count; i++)
        scoring->options[i] = (char *)given[i];
    scoring->options[count] = (char *)"only_failed_calls";
    scoring->n_options = count + 1;
    return true;
}

bool ry_grading_open(struct ry_run *run, struct ry_error *error)
{
    const struct ry_scoring_source *source = run->config.scoring;
    Ry__Scoring *scoring = &run->grading.scoring;

    ry__scoring__init(scoring);
    scoring->scorer = (char *)run->settings->scorer;
    if (!set_options(scoring, run->settings, &run->grading.arena))
        return ry_fail(error, "out of memory");
    if (run->config.row_scorers)
        ry_row_scorers_check_options(run->config.row_scorers, scoring->n_options, scoring);
    run->grading.state = source->open(
        source->context,
        &(struct ry_scoring_order){scoring, run->config.name, wake, run->config.pool->transport},
        error);
    struct ry_blob *trial = ry_blob_new(RY_STR("{\"prompt\": \"\", \"ground_truth\": \"0\"}"));
    bool is_open = run->grading.state && add_row(run, RY_STR("{\"response\": \"\"}"), trial, error);

    ry_blob_release(trial);
    return is_open;
}

void ry_grading_add(struct ry_run *run, struct ry_sample *sample)
{
    if (run->settings->overlong_buffer && !ry_generation_tokens(&sample->generation) &&
        sample->generation.text.size) {
        ry_sample_fail(
            run, sample,
            "the overlong penalty needs the response's length, which the engine did not give");
        return;
    }
    ry_sample_detach(run, sample);
    sample->state = RY_SAMPLE_SCORING;
    sample->ticket = run->grading.sent;
    ry_list_append(&run->scoring, &sample->link);
    run->load.scoring++;
    struct ry_buffer own = {0};
    struct ry_error error;

    ry_buffer_append_char(&own, '{');
    write_response(&own, &sample->generation);
    if (ry_sample_prompt_ending(sample).size) {
        ry_buffer_append(&own, RY_STR(", \"prompt_ending\": "));
        ry_buffer_append(&own, ry_sample_prompt_ending(sample));
    }
    ry_buffer_append_char(&own, '}');
    if (!add_row(run, ry_buffer_text(&own), own.failed ? NULL : shared_part(sample->group), &error))
        ry_run_fail(run, error.message);
    ry_buffer_free(&own);
}

/* A sample that was dropped or renewed meanwhile has left the list, and its result is skipped. */
static void take_result(void *owner, uint64_t ticket, const struct ry_result *result)
{
    struct ry_run *run = owner;
    struct ry_link *at = run->scoring.next;
    struct ry_buffer json = {0};

    run->grading.answered++;
    while (at != &run->scoring && RY_OWNER(at, struct ry_sample, link)->ticket != ticket)
        at = at->next;
    if (at == &run->scoring)
        return;
    ry_json_write_string(&json, ry_str_of(result->reason));
    size_t split = json.size;

    if (result->extracted.data)
        ry_json_write_string(&json, result->extracted);
    else
        ry_buffer_append(&json, RY_STR("null"));
    if (json.failed)
        ry_run_fail(run, "out of memory");
    else
        ry_sample_finish(
            run, RY_OWNER(at, struct ry_sample, link),
            &(struct ry_scored_line){.status = result->status,
                                     .score = result->reward,
                                     .extracted = ry_str_from(ry_buffer_text(&json), split),
                                     .reason = ry_str_slice(ry_buffer_text(&json), 0, split),
                                     .parts = result->parts,
                                     .extras = result->extras});
    ry_buffer_free(&json);
}

void ry_grading_exchange(struct ry_run *run, double now)
{
    struct ry_error error;

    (void)now;
    run->grading.has_added = false;
    if (run->grading.answered < run->grading.sent &&
        !run->config.scoring->collect(run->grading.state, take_result, run, &error))
        ry_run_fail(run, error.message);
}

void ry_grading_close(struct ry_run *run)
{
    struct ry_run_grading *grading = &run->grading;

    if (grading->state)
        run->config.scoring->close(grading->state);
    ry_arena_free(&grading->arena);
}
