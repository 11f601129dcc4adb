/* plain_rows FILE: prints each readable row as JSON with the canonical names and its first gold, so
 * that the Python peer gets what Rollyard got from a file in any format. */
#include "common/json/json_write.h"
#include "tests/bench/rows_of.h"

static void print_row(const struct ry_batch *batch, size_t index, struct ry_arena *arena,
                      void *context)
{
    struct ry_buffer *line = context;
    struct ry_row row;
    struct ry_error error;

    if (!ry_batch_row(batch, index, NULL, arena, &row, &error))
        return;
    line->size = 0;
    ry_buffer_append(line, RY_STR("{\"response\": "));
    ry_json_write_string(line, row.response);
    ry_buffer_append(line, RY_STR(", \"ground_truth\": "));
    ry_json_write_string(line, row.golds[0]);
    ry_buffer_append(line, RY_STR("}\n"));
    fwrite(line->data, 1, line->size, stdout);
}

int main(int argc, char **argv)
{
    struct ry_buffer line = {0};
    int status = argc == 2 ? visit_rows_of(argv[1], print_row, &line) : 2;

    ry_buffer_free(&line);
    return status;
}
