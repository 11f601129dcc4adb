#include "common/rows/json_row.h"

struct row_parser {
    struct ry_str json;
    const struct ry_column_names *names;
    struct ry_arena *arena;
    struct ry_error *error;
    struct ry_column *columns;
    struct ry_json_value *values; /* One for each column. */
    size_t count;
};

static bool read_string(struct row_parser *parser, struct ry_str quoted, struct ry_str *text)
{
    if (ry_json_decode(ry_scanner(), (struct ry_json_value){RY_JSON_STRING, quoted}, parser->arena,
                       text))
        return true;
    size_t offset = (size_t)(text->data - parser->json.data);

    *text = RY_STR("");
    if (parser->arena->failed)
        return ry_fail(parser->error, "out of memory");
    return ry_fail(
        parser->error,
        "invalid JSON at byte %zu of the row: unknown escape (write a backslash as \\\\)",
        offset + 1);
}

/* A string's content; a number, boolean or container as it was written; nothing for null. */
static inline bool read_text(struct row_parser *parser, struct ry_json_value value,
                             struct ry_str *text)
{
    if (value.type == RY_JSON_STRING)
        return read_string(parser, value.text, text);
    *text = value.type == RY_JSON_NULL ? RY_STR("") : value.text;
    return true;
}

static struct ry_str joined(struct ry_arena *arena, struct ry_str a, const char *glue,
                            struct ry_str b)
{
    struct ry_buffer whole = {0};

    ry_buffer_append(&whole, a);
    ry_buffer_append(&whole, ry_str_of(glue));
    ry_buffer_append(&whole, b);
    return ry_arena_take(arena, &whole);
}

static bool add_column(struct row_parser *parser, struct ry_str name, struct ry_json_value value)
{
    struct ry_column *columns =
        ry_arena_grow(parser->arena, parser->columns, parser->count, sizeof *columns);
    struct ry_json_value *values =
        ry_arena_grow(parser->arena, parser->values, parser->count, sizeof *values);

    if (!columns || !values)
        return ry_fail(parser->error, "out of memory");
    columns[parser->count] = (struct ry_column){name, value.text, value.type == RY_JSON_NULL};
    values[parser->count++] = value;
    parser->columns = columns;
    parser->values = values;
    return true;
}

static bool collect_columns(struct row_parser *parser, struct ry_json_cursor *cursor,
                            struct ry_str parent)
{
    struct ry_json_items members = ry_json_enter(cursor);

    while (ry_json_next(cursor, &members)) {
        struct ry_str name;

        if (!read_text(parser, members.key, &name))
            return false;
        if (parent.size)
            name = joined(parser->arena, parent, ".", name);
        if (!add_column(parser, name, members.value))
            return false;
        if (members.value.type == RY_JSON_OBJECT && ry_columns_look_inside(parser->names, name)) {
            struct ry_json_cursor inner = ry_json_cursor(members.value.text);

            if (!collect_columns(parser, &inner, name))
                return false;
        }
    }
    return !cursor->problem || ry_fail(parser->error, "invalid JSON at byte %zu of the row: %s",
                                       cursor->at + 1, cursor->problem);
}

static bool read_object(struct row_parser *parser)
{
    struct ry_json_cursor cursor = ry_json_cursor(parser->json);

    if (ry_str_at(parser->json, ry_str_skip(parser->json, 0, ry_is_space)) != '{')
        return ry_fail(parser->error, "the row is not a JSON object");
    if (!collect_columns(parser, &cursor, RY_STR("")))
        return false;
    size_t end = ry_str_skip_any(parser->json, cursor.at, " \t\r\n,");

    return end == parser->json.size ||
           ry_fail(parser->error, "invalid JSON at byte %zu of the row: text after the object",
                   end + 1);
}

/* Content is a string, or a list of parts of which only the text counts. */
static bool read_content(struct row_parser *parser, struct ry_json_value content,
                         struct ry_str *text)
{
    if (content.type != RY_JSON_ARRAY)
        return read_text(parser, content, text);
    char *whole = ry_arena_alloc(parser->arena, content.text.size);

    if (!whole)
        return ry_fail(parser->error, "out of memory");
    *text = (struct ry_str){whole, 0};
    RY_JSON_FOR_EACH (item, content.text) {
        bool is_bare = item.value.type == RY_JSON_STRING;
        struct ry_str type = ry_json_member(item.value, "type").text;
        struct ry_str part;

        if (ry_str_has_at(type, 0, "\"thinking") || ry_str_has_at(type, 0, "\"reasoning"))
            continue;
        if (!read_text(parser, is_bare ? item.value : ry_json_member(item.value, "text"), &part))
            return false;
        memcpy(whole + text->size, part.data, part.size);
        text->size += part.size;
    }
    return true;
}

static bool is_model_message(struct ry_json_value message)
{
    struct ry_json_value role = ry_json_member(message, "role");

    if (role.type == RY_JSON_NULL)
        return ry_json_member(message, "content").type != RY_JSON_NULL;
    return ry_str_equal_nocase(role.text, RY_STR("\"assistant\"")) ||
           ry_str_equal_nocase(role.text, RY_STR("\"model\""));
}

static struct ry_str as_json(struct ry_json_value value)
{
    return value.type == RY_JSON_NULL ? (struct ry_str){0} : value.text;
}

static bool read_message(struct row_parser *parser, struct ry_json_value message,
                         struct ry_row *row)
{
    if (!row->tool_calls.size)
        row->tool_calls = as_json(ry_json_member(message, "tool_calls"));
    return read_content(parser, ry_json_member(message, "content"), &row->response);
}

static bool read_conversation(struct row_parser *parser, struct ry_json_value list,
                              struct ry_row *row)
{
    struct ry_json_value last = {.type = RY_JSON_NULL};
    size_t strings = 0;

    RY_JSON_FOR_EACH (item, list.text) {
        strings += item.value.type == RY_JSON_STRING;
        if (item.value.type == RY_JSON_STRING || is_model_message(item.value))
            last = item.value;
    }
    if (strings > 1)
        return ry_fail(parser->error, "the response is a list of %zu texts; give each its own row",
                       strings);
    if (last.type == RY_JSON_NULL)
        return ry_fail(parser->error, "the response is a list with no assistant message");
    return last.type == RY_JSON_OBJECT ? read_message(parser, last, row)
                                       : read_text(parser, last, &row->response);
}

static bool read_response(struct row_parser *parser, struct ry_json_value value, struct ry_row *row)
{
    switch (value.type) {
    case RY_JSON_NULL:
        return ry_fail(parser->error, "the response is null or NaN");
    case RY_JSON_ARRAY:
        return read_conversation(parser, value, row);
    case RY_JSON_OBJECT:
        if (!is_model_message(value))
            return ry_fail(parser->error, "the response is an object but no assistant message");
        return read_message(parser, value, row);
    default:
        return read_text(parser, value, &row->response);
    }
}

static bool add_gold(struct row_parser *parser, struct ry_json_value value, struct ry_str **golds,
                     struct ry_row *row)
{
    if (value.type == RY_JSON_NULL)
        return true;
    *golds = ry_arena_grow(parser->arena, *golds, row->gold_count, sizeof **golds);
    if (!*golds)
        return ry_fail(parser->error, "out of memory");
    row->golds = *golds;
    row->gold_is_object |= value.type == RY_JSON_OBJECT;
    return read_text(parser, value, &(*golds)[row->gold_count++]);
}

static bool read_golds(struct row_parser *parser, struct ry_json_value value, struct ry_row *row)
{
    struct ry_str *golds = NULL;

    row->gold_is_list = value.type == RY_JSON_ARRAY;
    row->gold_is_number = value.type == RY_JSON_NUMBER || value.type == RY_JSON_BOOLEAN;
    if (row->gold_is_list) {
        RY_JSON_FOR_EACH (item, value.text)
            if (!add_gold(parser, item.value, &golds, row))
                return false;
    } else if (!add_gold(parser, value, &golds, row)) {
        return false;
    }
    return row->gold_count ||
           ry_fail(parser->error, "the gold answer is null, NaN or an empty list");
}

static bool find_fields(struct row_parser *parser, struct ry_json_value fields[RY_FIELD_COUNT])
{
    size_t chosen[RY_FIELD_COUNT];
    struct ry_error later_error;
    bool is_valid = read_object(parser);

    is_valid &= ry_columns_choose(parser->names, parser->columns, parser->count, chosen,
                                  is_valid ? parser->error : &later_error);
    for (size_t field = 0; field < RY_FIELD_COUNT; field++)
        fields[field] = chosen[field] < parser->count ? parser->values[chosen[field]]
                                                      : (struct ry_json_value){0};
    return is_valid;
}

bool ry_fields_from_json(struct ry_str json, const struct ry_column_names *names,
                         struct ry_arena *arena, struct ry_json_value fields[RY_FIELD_COUNT],
                         struct ry_error *error)
{
    struct row_parser parser = {.json = json, .names = names, .arena = arena, .error = error};

    return find_fields(&parser, fields);
}

/* `response` is set if that has been decoded on the way. */
static bool find_fields_by_layout(struct row_parser *parser, struct ry_json_layouts *layouts,
                                  struct ry_json_value fields[RY_FIELD_COUNT],
                                  struct ry_str *response)
{
    if (layouts && ry_json_layouts_read(layouts, parser->json, parser->arena, fields, response))
        return true;
    if (!find_fields(parser, fields))
        return false;
    if (layouts)
        ry_json_layouts_learn(layouts, parser->json, parser->names, parser->columns, parser->values,
                              parser->count);
    return true;
}

/* What a failed generation has left is not the model's answer, whether it is right or wrong. */
static inline bool check_finish(struct row_parser *parser, struct ry_json_value reason)
{
    return parser->names->needs != RY_NEEDS_RESPONSES ||
           !ry_str_equal(reason.text, RY_STR("\"error\"")) ||
           ry_fail(parser->error, "the sample was not generated: its finish_reason is \"error\"");
}

bool ry_row_from_json(struct ry_str json, const struct ry_column_names *names,
                      struct ry_json_layouts *layouts, struct ry_arena *arena, struct ry_row *row,
                      struct ry_error *error)
{
    struct row_parser parser = {.json = json, .names = names, .arena = arena, .error = error};
    struct ry_json_value fields[RY_FIELD_COUNT];

    *row = (struct ry_row){0};
    bool is_valid = find_fields_by_layout(&parser, layouts, fields, &row->response);

    row->id = as_json(fields[RY_FIELD_ID]);
    row->gold_json = as_json(fields[RY_FIELD_GOLD]);
    row->prompt = as_json(fields[RY_FIELD_PROMPT]);
    row->tool_calls = as_json(fields[RY_FIELD_TOOL_CALLS]);
    row->earlier_reward = as_json(fields[RY_FIELD_EARLIER_REWARD]);
    return read_text(&parser, fields[RY_FIELD_GROUP], &row->group) && is_valid &&
           check_finish(&parser, fields[RY_FIELD_FINISH_REASON]) &&
           read_text(&parser, fields[RY_FIELD_SCORER], &row->scorer) &&
           read_text(&parser, fields[RY_FIELD_DATA_SOURCE], &row->data_source) &&
           read_text(&parser, fields[RY_FIELD_PROMPT_ENDING], &row->prompt_ending) &&
           read_text(&parser, fields[RY_FIELD_EXTRA_INFO], &row->extra_info) &&
           read_text(&parser, fields[RY_FIELD_OPTIONS], &row->options) &&
           (names->needs != RY_NEEDS_RESPONSES || row->response.data ||
            read_response(&parser, fields[RY_FIELD_RESPONSE], row)) &&
           read_golds(&parser, fields[RY_FIELD_GOLD], row);
}
