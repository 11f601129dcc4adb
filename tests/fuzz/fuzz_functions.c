/* The same bytes as a value of --rewards, as a worker's reply, and as a row to send to one. */
#include "common/rows/json_row.h"
#include "reward-verifier/scorers/functions/protocol.h"
#include "tests/fuzz/fuzz.h"

#include <jansson.h>

static void check_json(struct ry_str text, size_t elements)
{
    json_error_t fault;
    json_t *value =
        json_loadb(text.data, text.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);

    require(value ? json_array_size(value) == elements
                  : json_error_code(&fault) == json_error_numeric_overflow ||
                        json_error_code(&fault) == json_error_null_byte_in_key,
            "it is JSON, of that length");
    require(!memchr(text.data, '\n', text.size), "it is on one line");
    json_decref(value);
}

static void check_list(struct ry_str text, struct ry_arena *arena)
{
    struct ry_function_list list;
    struct ry_error error;

    if (!ry_function_list_read(&list, text, arena, &error))
        return;
    require(list.count > 0, "it names a function");
    for (size_t i = 0; i < list.count; i++) {
        struct ry_buffer request = {0};
        size_t folder = list.items[i].folder;

        require(folder <= i && list.items[folder].folder == folder, "a folder is its first");
        ry_function_call_write_load(&request, i, &list.items[i]);
        check_json(ry_arena_take(arena, &request), 4);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str bytes = {(const char *)data, size};
    struct ry_arena arena = {0};
    struct ry_function_call call = ry_function_call_read(bytes, &arena);
    struct ry_buffer request = {0};
    struct ry_error error;
    struct ry_row row;

    require(call.outcome == RY_FUNCTION_CALL_RETURNED ? isfinite(call.score) : call.failure != NULL,
            "there is a score or a reason");
    if (call.extras.size)
        check_json(call.extras, 0);
    if (!ry_row_from_json(bytes, &(struct ry_column_names){0}, NULL, &arena, &row, &error))
        row = (struct ry_row){.response = bytes, .extra_info = bytes};
    ry_function_call_write(&request, 0, &row);
    check_json(ry_arena_take(&arena, &request), 8);
    check_list(bytes, &arena);
    ry_arena_free(&arena);
    return 0;
}
