/* Finished samples on their way to a scorer, and their results on the way back. */
#include "common/base/clock.h"
#include "common/base/values.h"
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

static void write_row(struct ry_buffer *out, const struct ry_sample *sample)
{
    const struct ry_prompt *prompt = &sample->group->prompt;

    ry_buffer_append_char(out, '{');
    write_response(out, &sample->generation);
    ry_buffer_append(out, RY_STR(", \"prompt\": "));
    ry_buffer_append(out, ry_buffer_text(&prompt->content));
    if (ry_sample_prompt_ending(sample).size) {
        ry_buffer_append(out, RY_STR(", \"prompt_ending\": "));
        ry_buffer_append(out, ry_sample_prompt_ending(sample));
    }
    ry_buffer_append(out, RY_STR(", "));
    ry_buffer_append(out, ry_buffer_text(&prompt->grading));
    ry_buffer_append_char(out, '}');
}

/* Without a sample, the row is the trial. */
static void add_row(struct ry_run_grading *grading, const struct ry_sample *sample)
{
    struct ry_buffer *text = &grading->batch.text;
    size_t start = text->size;

    if (sample)
        write_row(text, sample);
    else
        ry_buffer_append(text,
                         RY_STR("{\"response\": \"\", \"prompt\": \"\", \"ground_truth\": \"0\"}"));
    if (grading->sent == grading->answered)
        grading->answered_at = ry_now();
    ry_batch_add(&grading->batch,
                 (struct ry_record){start, text->size - start, .line = ++grading->sent});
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
    add_row(&run->grading, NULL);
    return run->grading.state != NULL;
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
    add_row(&run->grading, sample);
}

/* An error's reason names a line of the batch, which would mean nothing to the user. */
static struct ry_str without_line(struct ry_str reason, struct ry_buffer *scratch)
{
    if (!ry_str_has_at(reason, 0, "\"line "))
        return reason;
    ry_buffer_append_char(scratch, '"');
    ry_buffer_append(scratch, ry_str_from(reason, ry_str_find(reason, 0, ": ") + 2));
    return scratch->failed ? reason : ry_buffer_text(scratch);
}

static bool read_result(struct ry_str line, struct ry_scored_line *result)
{
    struct ry_json_cursor cursor = ry_json_cursor(line);
    struct ry_json_items members = ry_json_enter(&cursor);
    char number[32];

    *result = (struct ry_scored_line){RY_STATUS_COUNT, .extracted = RY_STR("null"),
                                      .reason = RY_STR("null")};
    while (ry_json_next(&cursor, &members)) {
        struct ry_str key = ry_json_string_body(members.key);
        struct ry_str value = members.value.text;

        if (ry_str_is(key, "reward") && members.value.type == RY_JSON_NULL) {
            result->score = NAN;
        } else if (ry_str_is(key, "reward") && !ry_str_is(value, "0.0") &&
                   value.size < sizeof number) {
            *(char *)mempcpy(number, value.data, value.size) = '\0';
            ry_read_number(number, &result->score);
        } else if (ry_str_is(key, "extracted")) {
            result->extracted = value;
        } else if (ry_str_is(key, "reason")) {
            result->reason = value;
        } else if (ry_str_is(key, "parts")) {
            result->parts = value;
        } else if (ry_str_is(key, "extras")) {
            result->extras = value;
        }
        for (enum ry_status status = 0; ry_str_is(key, "status") && status < RY_STATUS_COUNT;
             status++)
            if (ry_str_is(ry_json_string_body(members.value), ry_status_name(status)))
                result->status = status;
    }
    return !cursor.problem && result->status < RY_STATUS_COUNT;
}

/* A sample that was dropped or renewed meanwhile has left the list, and its result is skipped. */
static void take_result(struct ry_run *run, struct ry_str line)
{
    struct ry_sample *sample = RY_OWNER(run->scoring.next, struct ry_sample, link);
    uint64_t ticket = run->grading.answered++;
    struct ry_scored_line result;
    struct ry_buffer reason = {0};

    if (ry_link_is_alone(&run->scoring) || sample->ticket != ticket)
        return;
    if (!read_result(line, &result)) {
        ry_run_fail(run, "a verifier's result cannot be read");
        return;
    }
    if (result.status == RY_ERROR)
        result.reason = without_line(result.reason, &reason);
    ry_sample_finish(run, sample, &result);
    ry_buffer_free(&reason);
}

void ry_grading_exchange(struct ry_run *run, double now)
{
    const struct ry_scoring_source *source = run->config.scoring;
    struct ry_run_grading *grading = &run->grading;
    struct ry_error error = {"out of memory"};

    if (grading->answered == grading->sent)
        return;
    if (grading->batch.text.failed ||
        (grading->batch.count && !source->add(grading->state, &grading->batch, &error)) ||
        !source->collect(grading->state, &grading->lines, &error) || grading->lines.failed) {
        ry_run_fail(run, error.message);
        return;
    }
    struct ry_str lines = ry_buffer_text(&grading->lines);

    for (size_t start = 0, end; (end = ry_str_find(lines, start, "\n")) != RY_NOT_FOUND;
         start = end + 1) {
        take_result(run, ry_str_slice(lines, start, end));
        grading->answered_at = now;
    }
    grading->batch.count = 0;
    ry_buffer_clear(&grading->batch.text);
    ry_buffer_clear(&grading->lines);
}

void ry_grading_close(struct ry_run *run)
{
    struct ry_run_grading *grading = &run->grading;

    if (grading->state)
        run->config.scoring->close(grading->state);
    ry_arena_free(&grading->arena);
    ry_batch_free(&grading->batch);
    ry_buffer_free(&grading->lines);
}
