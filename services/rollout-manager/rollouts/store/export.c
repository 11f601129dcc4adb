#include "rollout-manager/rollouts/store/export.h"

#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "common/os/output.h"
#include "rollout-manager/rollouts/store/record.h"

#include <inttypes.h>
#include <stdlib.h>

enum { WRITE_SIZE = 256 * 1024 };

bool ry_export_open(struct ry_export *export, struct ry_journal *journal,
                    const struct ry_rollout_settings *settings, struct ry_error *error)
{
    *export = (struct ry_export){
        .journal = journal,
        .settings = settings,
        .cursor = {RY_BY_STEP, .end_sequence = ry_next_sequence(ry_journal_counts(journal))},
        .advantages = ry_allocate(settings->n * sizeof *export->advantages, error)};
    return export->advantages && ry_stored_group_init(&export->group, settings->n, error);
}

void ry_export_choose_step(struct ry_export *export, uint64_t step)
{
    export->cursor.step = step;
    export->cursor.end_step = step + 1;
}

/* What a group's samples share. */
static void write_prompt(const struct ry_export *export, struct ry_buffer *out)
{
    const struct ry_prompt *prompt = &export->prompt;

    ry_json_put_integer(out, "group", (int64_t) export->cursor.number);
    if (export->settings->epochs > 1 || export->settings->mix)
        ry_json_put_integer(out, "epoch", (int64_t) export->cursor.epoch);
    if (export->settings->groups)
        ry_json_put_integer(out, "step", (int64_t) export->cursor.step);
    ry_prompt_write_members(out, prompt);
    if (prompt->token_ids.size && !export->settings->has_agent) {
        ry_json_open(out, "prompt_token_ids", '[');
        ry_buffer_append(out, ry_buffer_text(&prompt->token_ids));
        ry_buffer_append_char(out, ']');
    }
}

/* Leaves the object open. */
static bool write_record(struct ry_export *export, size_t index, struct ry_buffer *out,
                         struct ry_error *error)
{
    size_t start = out->size;

    if (!ry_journal_read_record(export->journal, export->group.places[index], out, error))
        return false;
    if (export->settings->has_agent)
        ry_record_reopen_episode(out, start);
    else
        ry_record_reopen(out);
    ry_json_put_real(out, "advantage", export->advantages[index]);
    return true;
}

static bool write_sample(struct ry_export *export, struct ry_buffer *out, struct ry_error *error)
{
    size_t index = export->next_sample;

    export->next_sample = (index + 1) % export->group.n;
    if (export->filter.has_status && export->group.facts[index].status != export->filter.status)
        return true;
    if (!write_record(export, index, out, error))
        return false;
    write_prompt(export, out);
    ry_buffer_append(out, RY_STR("}\n"));
    return true;
}

static bool write_group(struct ry_export *export, struct ry_buffer *out, struct ry_error *error)
{
    ry_buffer_append_char(out, '{');
    ry_json_put_integer(out, "sequence", (int64_t) export->cursor.sequence);
    ry_json_put_raw(out, "prompt_id", ry_buffer_text(&export->prompt.id));
    write_prompt(export, out);
    ry_json_open(out, "samples", '[');
    for (size_t i = 0; i < export->group.n; i++) {
        ry_json_item(out);
        if (!write_record(export, i, out, error))
            return false;
        ry_buffer_append_char(out, '}');
    }
    ry_buffer_append(out, RY_STR("]}\n"));
    return true;
}

static void write_conversation(struct ry_buffer *out, struct ry_str messages, struct ry_str tools,
                               struct ry_str record)
{
    ry_buffer_append_char(out, '{');
    ry_json_put_raw(out, "messages", ry_str_slice(messages, 0, messages.size - 1));
    ry_json_item(out);
    ry_record_write_message(out, record);
    ry_buffer_append_char(out, ']');
    if (tools.size)
        ry_json_put_raw(out, "tools", tools);
    ry_buffer_append(out, RY_STR("}\n"));
}

static bool write_conversations(struct ry_export *export, struct ry_buffer *out,
                                struct ry_error *error)
{
    struct ry_rollout_settings as_chat = {.system = export->settings->system};
    struct ry_buffer messages = {0};
    struct ry_buffer record = {0};
    bool has_text = export->settings->has_agent ||
                    ry_prompt_write_messages(&messages, &export->prompt, &as_chat);
    bool is_read = true;

    for (size_t i = 0; has_text && is_read && i < export->group.n; i++) {
        if (export->group.facts[i].status != RY_CORRECT || export->group.facts[i].is_truncated)
            continue;
        record.size = 0;
        is_read = ry_journal_read_record(export->journal, export->group.places[i], &record, error);
        if (is_read && export->settings->has_agent)
            ry_record_write_chat(out, ry_buffer_text(&record));
        else if (is_read)
            write_conversation(out, ry_buffer_text(&messages), ry_prompt_tools(&export->prompt),
                               ry_buffer_text(&record));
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
                                   struct ry_error *) = {[RY_EXPORT_SAMPLES] = write_sample,
                                                         [RY_EXPORT_GROUPS] = write_group,
                                                         [RY_EXPORT_SFT] = write_conversations};
    size_t start = out->size;

    if (!export->next_sample) {
        enum ry_code code = ry_journal_next_group(export->journal, &export->cursor, &export->group,
                                                  &export->prompt, error);

        if (code)
            return code;
        if (!ry_journal_prompt_matches(export->journal, export->cursor.prompt,
                                       export->filter.prompt_id, export->filter.data_source))
            return RY_OK;
        ry_group_advantages(export->settings->estimator, export->group.facts, export->group.n,
                            export->advantages);
    }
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
    ry_stored_group_free(&export->group);
    free(export->advantages);
}
