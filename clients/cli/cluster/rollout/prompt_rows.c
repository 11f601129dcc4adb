#include "clients/cli/cluster/rollout/prompt_rows.h"

#include "common/json/json_write.h"

void ry_prompt_flags_add(struct ry_flag *flags, struct ry_row_file *prompts)
{
    const char **columns = prompts->reader.names.of;
    const struct ry_flag own[RY_PROMPT_FLAG_COUNT] = {
        {"PROMPTS", .operands = &prompts->operands},
        {"--encoding", .value = &prompts->reader.encoding},
        {"--prompt-column", .value = &columns[RY_FIELD_PROMPT]},
        {"--gold-column", .value = &columns[RY_FIELD_GOLD]},
        {"--id-column", .value = &columns[RY_FIELD_ID]},
        {"--scorer-column", .value = &columns[RY_FIELD_SCORER]},
        {"--options-column", .value = &columns[RY_FIELD_OPTIONS]},
    };

    while (flags->name)
        flags++;
    memcpy(flags, own, sizeof own);
    prompts->reader.names.needs = RY_NEEDS_PROMPTS;
}

static void write_row(struct ry_buffer *out, const struct ry_prompt *prompt)
{
    ry_buffer_append_char(out, '{');
    ry_json_put_raw(out, "id", ry_buffer_text(&prompt->id));
    ry_json_put_raw(out, "prompt",
                    prompt->problem.size ? RY_STR("null") : ry_buffer_text(&prompt->content));
    ry_json_item(out);
    ry_buffer_append(out, ry_buffer_text(&prompt->grading));
    if (prompt->problem.size)
        ry_json_put_string(out, "unusable", ry_buffer_text(&prompt->problem));
    ry_buffer_append_char(out, '}');
}

bool ry_prompt_rows_next(struct ry_prompt_rows *rows, struct ry_error *error)
{
    ry_buffer_clear(&rows->json);
    if (rows->next == rows->batch.count) {
        rows->next = 0;
        if (!ry_reader_next(rows->reader, &rows->batch, error))
            return false;
    }
    if (!rows->batch.count)
        return true;
    ry_prompt_read(&rows->prompt, &rows->batch, rows->next++, &rows->arena);
    write_row(&rows->json, &rows->prompt);
    return !(rows->json.failed || ry_prompt_lacks_memory(&rows->prompt)) ||
           ry_fail(error, "out of memory");
}

void ry_prompt_rows_close(struct ry_prompt_rows *rows)
{
    ry_reader_close(rows->reader);
    ry_buffer_free(&rows->json);
    ry_prompt_free(&rows->prompt);
    ry_batch_free(&rows->batch);
    ry_arena_free(&rows->arena);
}
