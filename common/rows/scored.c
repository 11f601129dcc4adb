#include "common/rows/scored.h"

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
        summary.error = ry_arena_format(&scored->arena, "%s", result.reason);
        summary.line = result.line = batch->records[index].line;
    }
    if (row->group.size)
        summary.group = ry_hash_mix(ry_hash_text(RY_HASH_SEED, row->group), 0) | 1;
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
