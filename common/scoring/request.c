#include "common/scoring/request.h"

#include "common/base/values.h"
#include "common/json/json_scan.h"

enum { LONGEST_TIMEOUT = 86400, LONGEST_QUOTE = 64 };

struct body_reader {
    struct ry_score_request *request;
    struct ry_json_cursor cursor;
    struct ry_arena arena;
    struct ry_error *error;
};

void ry_score_request_init(struct ry_score_request *request, const char *first_option)
{
    ry__scoring__init(&request->scoring);
    request->scoring.options = request->options;
    request->scoring.columns = request->columns;
    if (first_option)
        request->options[request->scoring.n_options++] = (char *)first_option;
    request->service_option_count = request->scoring.n_options;
}

void ry_score_request_free(struct ry_score_request *request)
{
    for (size_t i = 0; i < request->text_count; i++)
        ry_buffer_free(&request->texts[i]);
}

/* As a C string that the request owns. */
static bool keep(struct ry_score_request *request, struct ry_str text, char **kept,
                 struct ry_error *error)
{
    if (request->text_count == RY_COUNT(request->texts))
        return ry_fail(error, "the request has too many settings");
    if (text.size > RY_MAX_SETTING_SIZE + strlen("="))
        return ry_fail(error, "a setting is longer than the limit of %d bytes",
                       RY_MAX_SETTING_SIZE);
    struct ry_buffer *copy = &request->texts[request->text_count++];

    ry_buffer_append(copy, text);
    ry_buffer_append_char(copy, '\0');
    if (copy->failed)
        return ry_fail(error, "out of memory");
    *kept = copy->data;
    return strlen(copy->data) + 1 == copy->size ||
           ry_fail(error, "a setting holds a NUL character");
}

static bool add_option(struct ry_score_request *request, struct ry_str option,
                       struct ry_error *error)
{
    if (request->scoring.n_options == RY_MAX_OPTIONS)
        return ry_fail(error, "there are more than %d options", RY_MAX_OPTIONS);
    if (!keep(request, option, &request->options[request->scoring.n_options], error))
        return false;
    request->scoring.n_options++;
    return true;
}

bool ry_score_request_has_option(const struct ry_score_request *request, struct ry_str key)
{
    for (size_t i = request->service_option_count; i < request->scoring.n_options; i++)
        if (ry_str_equal(ry_option_key(request->options[i]), key))
            return true;
    return false;
}

static bool set_timeout(struct ry_score_request *request, struct ry_str value,
                        struct ry_error *error)
{
    char *text = NULL;

    return keep(request, value, &text, error) &&
           ((ry_read_duration(text, &request->timeout) && request->timeout > 0 &&
             request->timeout <= LONGEST_TIMEOUT) ||
            ry_fail(error, "timeout must be a number of seconds above 0, and at most %d",
                    LONGEST_TIMEOUT));
}

static bool set_column(struct ry_score_request *request, struct ry_str field, struct ry_str name,
                       struct ry_error *error)
{
    for (; request->scoring.n_columns < RY_FIELD_COUNT; request->scoring.n_columns++)
        request->columns[request->scoring.n_columns] = (char *)"";
    for (enum ry_field i = 0; i < RY_FIELD_COUNT; i++)
        if (ry_str_is(field, ry_field_name(i)))
            return *request->columns[i]
                       ? ry_fail(error, "the column for %s is given twice", ry_field_name(i))
                       : keep(request, name, &request->columns[i], error);
    return ry_fail(error,
                   "the keys of columns are response, ground_truth, id, group, scorer, prompt, "
                   "data_source, extra_info and options");
}

bool ry_score_request_read_parameter(struct ry_score_request *request, const char *key,
                                     struct ry_str value, struct ry_error *error)
{
    size_t equals = ry_min(ry_str_find(value, 0, "="), value.size);

    if (strcmp(key, "column") == 0)
        return set_column(request, ry_str_slice(value, 0, equals), ry_str_from(value, equals + 1),
                          error);
    if (strcmp(key, "scorer") == 0)
        return keep(request, value, &request->scoring.scorer, error);
    if (strcmp(key, "option") == 0 && ry_str_has_at(value, 0, "pattern=") &&
        ry_str_count(value, " "))
        return ry_fail(error, "the pattern has a space, which in a URL may have been a +; write a "
                              "+ as %%2B, and a space as \\x20");
    if (strcmp(key, "option") == 0)
        return add_option(request, value, error);
    return set_timeout(request, value, error);
}

/* A string's content, or a number or boolean as it was written. */
static bool read_scalar(struct body_reader *reader, struct ry_json_value value, const char *what,
                        struct ry_str *text)
{
    *text = value.text;
    if (value.type == RY_JSON_ARRAY || value.type == RY_JSON_OBJECT)
        return ry_fail(reader->error, "%s must not be a list or an object", what);
    return value.type != RY_JSON_STRING ||
           ry_json_decode(ry_scanner(), value, &reader->arena, text) ||
           ry_fail(reader->error, "%s has an invalid escape", what);
}

static bool read_options(struct body_reader *reader, struct ry_json_value object)
{
    struct ry_option_list list;
    bool is_read = ry_option_list_read(object, &reader->arena, &list, reader->error);

    /* Lists of routes add up. Of any other option, one value would be lost. */
    for (size_t i = 0; is_read && i < list.count; i++) {
        struct ry_str key = ry_option_key(list.items[i]);

        if (!ry_str_is(key, "routes") && ry_score_request_has_option(reader->request, key))
            return ry_fail(reader->error, "the option %.*s is given twice",
                           RY_STR_ARG(ry_str_clip(key, LONGEST_QUOTE)));
    }
    for (size_t i = 0; is_read && i < list.count; i++)
        is_read = add_option(reader->request, ry_str_of(list.items[i]), reader->error);
    return is_read;
}

static bool read_columns(struct body_reader *reader, struct ry_json_value object)
{
    if (object.type != RY_JSON_OBJECT)
        return ry_fail(reader->error, "columns must be an object");
    RY_JSON_FOR_EACH (member, object.text) {
        struct ry_str key;
        struct ry_str value;

        if (member.value.type != RY_JSON_NULL &&
            !(read_scalar(reader, member.key, "a member of columns", &key) &&
              read_scalar(reader, member.value, "a member of columns", &value) &&
              set_column(reader->request, key, value, reader->error)))
            return false;
    }
    return true;
}

static bool read_setting(struct body_reader *reader, struct ry_str key, struct ry_json_value value)
{
    const char *scalar = ry_str_is(key, "scorer")    ? "scorer"
                         : ry_str_is(key, "timeout") ? "timeout"
                                                     : NULL;
    bool is_null = value.type == RY_JSON_NULL;
    struct ry_str text;

    if (scalar && !is_null &&
        (ry_str_is(key, "scorer") ? *reader->request->scoring.scorer != '\0'
                                  : reader->request->timeout > 0))
        return ry_fail(reader->error, "%s is given twice", scalar);
    if (scalar)
        return is_null ||
               (read_scalar(reader, value, scalar, &text) &&
                ry_score_request_read_parameter(reader->request, scalar, text, reader->error));
    if (ry_str_is(key, "options"))
        return is_null || read_options(reader, value);
    if (ry_str_is(key, "columns"))
        return is_null || read_columns(reader, value);
    return ry_fail(reader->error,
                   "unknown key \"%.*s\"; the body is {\"items\": [ROW, ...]}, with scorer, "
                   "options, columns or "
                   "timeout if need be. Send JSON Lines as application/x-ndjson",
                   RY_STR_ARG(ry_str_clip(key, LONGEST_QUOTE)));
}

static enum ry_code read_items(struct body_reader *reader, struct ry_batch *batch, size_t most_rows)
{
    struct ry_json_cursor *cursor = &reader->cursor;

    if (ry_json_peek(cursor) != '[')
        return ry_refuse(reader->error, RY_INVALID_ARGUMENT, "items must be a list of rows");
    struct ry_json_items items = ry_json_enter(cursor);
    unsigned depth = cursor->depth;

    cursor->depth = 0; /* A row may nest as deeply here as in a file. */
    while (ry_json_next(cursor, &items)) {
        size_t start = (size_t)(items.value.text.data - cursor->text.data);

        if (batch->count == most_rows)
            return ry_refuse(
                reader->error, RY_OUT_OF_RANGE,
                "the request has more than the %zu rows that fit in the queue; split it",
                most_rows);
        ry_batch_add(batch,
                     (struct ry_record){start, items.value.text.size, batch->count + 1, NULL});
    }
    cursor->depth = depth - 1;
    return RY_OK;
}

static enum ry_code read_object(struct body_reader *reader, struct ry_batch *batch,
                                size_t most_rows)
{
    struct ry_json_cursor *cursor = &reader->cursor;
    bool has_items = false;
    enum ry_code code;

    if (ry_json_peek(cursor) != '{')
        return ry_refuse(reader->error, RY_INVALID_ARGUMENT,
                         "the body must be a JSON object: {\"items\": [ROW, ...]}");
    struct ry_json_items members = ry_json_enter(cursor);

    while (!cursor->problem && ry_json_advance(cursor, &members)) {
        struct ry_str key = ry_json_string_body(members.key);

        if (!ry_str_is(key, "items")) {
            if (ry_json_read_value(cursor, &members.value) &&
                !read_setting(reader, key, members.value))
                return RY_INVALID_ARGUMENT;
            continue;
        }
        if (has_items)
            return ry_refuse(reader->error, RY_INVALID_ARGUMENT, "items is given twice");
        if ((code = read_items(reader, batch, most_rows)))
            return code;
        has_items = true;
    }
    if (!ry_json_finish(cursor, reader->error))
        return RY_INVALID_ARGUMENT;
    return has_items ? RY_OK
                     : ry_refuse(reader->error, RY_INVALID_ARGUMENT, "the body has no \"items\"");
}

enum ry_code ry_score_request_read_body(struct ry_score_request *request, struct ry_batch *batch,
                                        size_t most_rows, struct ry_error *error)
{
    struct body_reader reader = {request, ry_json_cursor(ry_buffer_text(&batch->text)),
                                 .error = error};

    if (ry_str_has_at(reader.cursor.text, 0, "\xEF\xBB\xBF"))
        reader.cursor.at = 3;
    enum ry_code code = read_object(&reader, batch, most_rows);

    ry_arena_free(&reader.arena);
    return batch->text.failed ? ry_refuse(error, RY_INTERNAL, "out of memory") : code;
}

void ry_score_request_check_options(struct ry_score_request *request, const struct ry_batch *batch)
{
    size_t count = request->scoring.n_options - request->service_option_count;
    struct ry_batch named = *batch;

    if (!count)
        return;
    named.names = ry_scoring_column_names(&request->scoring);
    ry_row_scorers_add(&request->row_scorers, &named);
    ry_row_scorers_check_options(&request->row_scorers, count, &request->scoring);
}

struct ry_column_names ry_scoring_column_names(const Ry__Scoring *scoring)
{
    struct ry_column_names names = {0};

    for (size_t i = 0; i < ry_min(scoring->n_columns, RY_FIELD_COUNT); i++)
        names.of[i] = *scoring->columns[i] ? scoring->columns[i] : NULL;
    return names;
}
