#include "common/rows/scored.h"

#include "common/json/json_write.h"

static const char *describe_error(struct ry_arena *arena, const struct ry_batch *batch,
                                  size_t index, const char *cause)
{
    struct ry_buffer place = {0};

    ry_batch_write_place(&place, batch, index);
    struct ry_str text = ry_arena_take(arena, &place);

    return ry_arena_format(arena, "%.*s: %s", RY_STR_ARG(text), cause);
}

/* Among several files, a row's number alone would not lead anybody to it. */
static void write_with_place(struct ry_buffer *out, const struct ry_batch *batch, size_t index,
                             struct ry_str id, const struct ry_result *result)
{
    ry_result_write_start(out, id, batch->first_index + index);
    ry_result_write_members(out, result);
    ry_json_put_text(out, "file", batch->file);
    ry_json_put_integer(out, "line", (int64_t)batch->records[index].line);
    ry_buffer_append(out, RY_STR("}\n"));
}

void ry_scored_add(struct ry_scored_batch *scored, const struct ry_batch *batch, size_t index,
                   const struct ry_row *row, struct ry_result result)
{
    struct ry_scored_row summary = {.status = result.status, .reward = result.reward};
    struct ry_scored_row *rows =
        ry_arena_grow(&scored->arena, scored->rows, scored->count, sizeof *rows);

    if (!rows)
        return;
    if (scored->take) {
        scored->take(scored->owner, batch->records[index].line, &result);
        rows[scored->count++] = summary;
        scored->rows = rows;
        return;
    }
    if (result.status == RY_ERROR) {
        summary.error = describe_error(&scored->arena, batch, index, result.reason);
        result.reason = batch->file ? summary.error : result.reason;
        result.line = batch->file ? 0 : batch->records[index].line;
    }
    if (row->group.size)
        summary.group = ry_hash_mix(ry_hash_text(RY_HASH_SEED, row->group), 0) | 1;
    if (batch->file)
        write_with_place(&scored->json_lines, batch, index, row->id, &result);
    else
        ry_result_write(&scored->json_lines, row->id, batch->first_index + index, &result);
    rows[scored->count++] = summary;
    scored->rows = rows;
}

bool ry_scored_is_whole(const struct ry_scored_batch *scored, struct ry_error *error)
{
    return !(scored->arena.failed || scored->json_lines.failed) || ry_fail(error, "out of memory");
}

void ry_scored_reset(struct ry_scored_batch *scored)
{
    ry_arena_reset(&scored->arena);
    ry_buffer_clear(&scored->json_lines);
    scored->rows = NULL;
    scored->count = 0;
}

void ry_scored_free(struct ry_scored_batch *scored)
{
    ry_arena_free(&scored->arena);
    ry_buffer_free(&scored->json_lines);
    *scored = (struct ry_scored_batch){0};
}
