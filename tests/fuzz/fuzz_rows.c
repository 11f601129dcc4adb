/* The row readers, from a file's bytes to result lines. */
#include "common/rows/reader.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/jansson_oracle.h"
#include "tests/support/layout_oracle.h"
#include "tests/support/memory_file.h"

enum { MOST_BATCHES = 200 }; /* A few bytes of gzip can unpack to a great many. */

static void check_record(const struct ry_batch *batch, size_t index)
{
    struct ry_arena arena = {0};
    struct ry_buffer line = {0};
    struct ry_row row;
    struct ry_error error;
    json_error_t refusal;
    struct ry_result result =
        ry_batch_row(batch, index, NULL, &arena, &row, &error)
            ? (struct ry_result){RY_CORRECT, 1, row.response, .reason = "read"}
            : ry_result_error(error.message);

    require(result.status == RY_ERROR || row.gold_count > 0, "a row has a gold");
    ry_result_write(&line, row.id, index, &result);
    json_t *written =
        json_loadb(line.data, line.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &refusal);

    /* An id may hold what is valid JSON but beyond jansson. */
    require(written || json_error_code(&refusal) == json_error_numeric_overflow ||
                json_error_code(&refusal) == json_error_null_byte_in_key,
            "a result is valid JSON");
    require(memchr(line.data, '\n', line.size) == line.data + line.size - 1,
            "a result is one line");
    json_decref(written);
    ry_buffer_free(&line);
    ry_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct memory_file file = memory_file_of((struct ry_str){(const char *)data, size});
    struct ry_reader_config config = {.batch_size = size % 3 ? 1 + size % 97 : 0,
                                      .sample_size = size % 2 ? 48 : 0};
    struct ry_batch batch = {0};
    struct ry_error error;
    uint64_t line = 0;

    if (size % 7 == 0)
        config.encoding = "GB18030";
    if (size % 5 == 0)
        config.names.of[RY_FIELD_GOLD] = "a.b";
    struct ry_reader *reader = ry_reader_open(file.path, &config, &error);

    for (int i = 0;
         reader && i < MOST_BATCHES && ry_reader_next(reader, &batch, &error) && batch.count; i++) {
        struct ry_json_layouts layouts = {0};

        for (size_t index = 0; index < batch.count; index++) {
            struct ry_str json = {batch.text.data + batch.records[index].start,
                                  batch.records[index].size};

            require(layouts_change_nothing(json, &batch.names, &layouts), "layouts change nothing");
            require(batch.records[index].line >= ry_max(line, 1), "line numbers never fall");
            line = batch.records[index].line;
            check_record(&batch, index);
        }
    }
    ry_batch_free(&batch);
    ry_reader_close(reader);
    close(file.fd);
    return 0;
}
