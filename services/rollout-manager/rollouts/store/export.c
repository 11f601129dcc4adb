#include "rollout-manager/rollouts/store/export.h"

#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "common/os/output.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WRITE_SIZE = 256 * 1024 };

bool ry_export_open(struct ry_export *export, struct ry_journal *journal,
                    const struct ry_rollout_settings *settings, struct ry_error *error)
{
    size_t n = settings->n;

    *export = (struct ry_export){
        journal, settings,
        .cursor = {RY_BY_STEP,
                   .end_sequence = ry_journal_counts(journal, true).groups[RY_FATE_KEPT]},
        .group = {&export->prompt, n, calloc(n, sizeof *export->group.facts),
                  calloc(n, sizeof *export->group.samples)},
        .advantages = calloc(n, sizeof *export->advantages)};
    return (export->group.facts && export->group.samples && export->advantages) ||
           ry_fail(error, "out of memory");
}

/* What a group's samples share. */
static void write_prompt(const struct ry_export *export, struct ry_buffer *out)
{
    const struct ry_prompt *prompt = &export->prompt;

    ry_buffer_append(out, RY_STR(", \"group\": "));
    ry_buffer_append_number(out, prompt->number);
    if (export->settings->groups) {
        ry_buffer_append(out, RY_STR(", \"step\": "));
        ry_buffer_append_number(out, export->cursor.step);
    }
    ry_buffer_append(out, RY_STR(", \"prompt\": "));
    ry_buffer_append(out, ry_buffer_text(&prompt->content));
    ry_buffer_append(out, RY_STR(", "));
    ry_buffer_append(out, ry_buffer_text(&prompt->grading));
    if (prompt->token_ids.size) {
        ry_buffer_append(out, RY_STR(", \"prompt_token_ids\": ["));
        ry_buffer_append(out, ry_buffer_text(&prompt->token_ids));
        ry_buffer_append_char(out, ']');
    }
}

/* Leaves the object open. */
static bool write_sample(struct ry_export *export, size_t index, struct ry_buffer *out,
                         struct ry_error *error)
{
    if (!ry_journal_read_record(export->journal, export->group.samples[index].place, out, error))
        return false;
    out->size -= ry_min(out->size, strlen("}\n"));
    ry_buffer_append(out, RY_STR(", \"advantage\": "));
    ry_json_write_real(out, export->advantages[index]);
    return true;
}

static bool write_samples(struct ry_export *export, struct ry_buffer *out, struct ry_error *error)
{
    for (size_t i = 0; i < export->group.n; i++, export->lines++) {
        if (!write_sample(export, i, out, error))
            return false;
        write_prompt(export, out);
        ry_buffer_append(out, RY_STR("}\n"));
    }
    return true;
}

static bool write_group(struct ry_export *export, struct ry_buffer *out, struct ry_error *error)
{
    ry_buffer_format(out, "{\"sequence\": %" PRIu64 ", \"prompt_id\": ", export->cursor.sequence);
    ry_buffer_append(out, ry_buffer_text(&export->prompt.id));
    write_prompt(export, out);
    ry_buffer_append(out, RY_STR(", \"samples\": ["));
    for (size_t i = 0; i < export->group.n; i++) {
        if (!write_sample(export, i, out, error))
            return false;
        ry_buffer_append(out, i + 1 < export->group.n ? RY_STR("}, ") : RY_STR("}]}\n"));
    }
    export->lines++;
    return true;
}

static void write_conversation(struct ry_buffer *out, struct ry_str messages, struct ry_str tools,
                               struct ry_str record)
{
    struct ry_json_value sample = {RY_JSON_OBJECT, record};
    struct ry_json_value reasoning = ry_json_member(sample, "reasoning");
    struct ry_json_value tool_calls = ry_json_member(sample, "tool_calls");

    ry_buffer_append(out, RY_STR("{\"messages\":"));
    ry_buffer_append(out, ry_str_slice(messages, 0, messages.size - 1));
    ry_buffer_append(out, RY_STR(",{\"role\":\"assistant\",\"content\":"));
    ry_buffer_append(out, ry_json_member(sample, "response").text);
    if (reasoning.type == RY_JSON_STRING) {
        ry_buffer_append(out, RY_STR(",\"reasoning_content\":"));
        ry_buffer_append(out, reasoning.text);
    }
    if (tool_calls.type == RY_JSON_ARRAY) {
        ry_buffer_append(out, RY_STR(",\"tool_calls\":"));
        ry_buffer_append(out, tool_calls.text);
    }
    ry_buffer_append(out, tools.size ? RY_STR("}],\"tools\":") : RY_STR("}]"));
    ry_buffer_append(out, tools);
    ry_buffer_append(out, RY_STR("}\n"));
}

static bool write_conversations(struct ry_export *export, struct ry_buffer *out,
                                struct ry_error *error)
{
    struct ry_rollout_settings as_chat = {.system = export->settings->system};
    struct ry_buffer messages = {0};
    struct ry_buffer record = {0};
    bool has_text = ry_prompt_write_messages(&messages, &export->prompt, &as_chat);
    bool is_read = true;

    for (size_t i = 0; has_text && is_read && i < export->group.n; i++) {
        if (export->group.facts[i].status != RY_CORRECT || export->group.facts[i].is_truncated)
            continue;
        record.size = 0;
        is_read =
            ry_journal_read_record(export->journal, export->group.samples[i].place, &record, error);
        if (is_read)
            write_conversation(out, ry_buffer_text(&messages), ry_prompt_tools(&export->prompt),
                               ry_buffer_text(&record));
        export->lines++;
    }
    out->failed |= messages.failed;
    ry_buffer_free(&messages);
    ry_buffer_free(&record);
    return is_read;
}

enum ry_code ry_export_next(struct ry_export *export, enum ry_export_form form,
                            struct ry_buffer *out, struct ry_error *error)
{
    static bool (*const writers[])(struct ry_export *, struct ry_buffer *,
                                   struct ry_error *) = {[RY_EXPORT_SAMPLES] = write_samples,
                                                         [RY_EXPORT_GROUPS] = write_group,
                                                         [RY_EXPORT_SFT] = write_conversations};
    enum ry_code code =
        ry_journal_next_group(export->journal, &export->cursor, &export->group, error);
    size_t start = out->size;

    if (code)
        return code;
    ry_group_advantages(export->settings->estimator, export->group.facts, export->group.n,
                        export->advantages);
    if (writers[form](export, out, error) && (!out->failed || ry_fail(error, "out of memory")))
        return RY_OK;
    out->size = start;
    return RY_INTERNAL;
}

bool ry_export_save(struct ry_export *export, enum ry_export_form form, const char *path,
                    bool (*goes_on)(void *context), void *context, struct ry_error *error)
{
    struct ry_output *output = ry_output_open(path, error);
    struct ry_buffer text = {0};
    enum ry_code code = output ? RY_OK : RY_INTERNAL;

    while (code == RY_OK) {
        code = goes_on && !goes_on(context) ? ry_refuse(error, RY_UNAVAILABLE, "stopped")
                                            : ry_export_next(export, form, &text, error);
        if (code == RY_ABSENT || text.size >= WRITE_SIZE) {
            code = ry_output_write(output, ry_buffer_text(&text), error) ? code : RY_INTERNAL;
            text.size = 0;
        }
    }
    bool is_saved = code == RY_ABSENT && ry_output_commit(output, error);

    ry_output_close(output);
    ry_buffer_free(&text);
    return is_saved;
}

void ry_export_close(struct ry_export *export)
{
    ry_prompt_free(&export->prompt);
    free(export->group.facts);
    free(export->group.samples);
    free(export->advantages);
}
