#include "rollout-manager/chat/fields.h"

enum { LONGEST_QUOTE = 80 };

static void write_place(struct ry_buffer *out, const struct ry_chat_field *field)
{
    if (!field->parent)
        return;
    write_place(out, field->parent);
    if (field->key)
        ry_buffer_format(out, "%s%s", out->size ? "." : "", field->key);
    else
        ry_buffer_format(out, "[%zu]", field->index);
}

bool ry_field_refuse(struct ry_field_reader *reader, const struct ry_chat_field *field,
                     const char *format, ...)
{
    struct ry_buffer message = {0};
    va_list arguments;

    write_place(&message, field);
    if (message.size)
        ry_buffer_append(&message, RY_STR(": "));
    va_start(arguments, format);
    const char *problem = ry_arena_vformat(reader->arena, format, arguments);

    va_end(arguments);
    ry_buffer_append_printable(&message, ry_str_of(problem));
    ry_fail(reader->error, "%.*s", RY_STR_ARG(ry_buffer_text(&message)));
    ry_buffer_free(&message);
    reader->has_failed = true;
    return false;
}

bool ry_field_unsupported(struct ry_field_reader *reader, const struct ry_chat_field *field,
                          const char *advice)
{
    return ry_field_refuse(reader, field, "%.*s is not supported: %s",
                           RY_STR_ARG(ry_str_clip(field->value.text, LONGEST_QUOTE)), advice);
}

static bool refuse_type(struct ry_field_reader *reader, const struct ry_chat_field *field,
                        unsigned takes)
{
    static const char *const names[] = {[RY_JSON_BOOLEAN] = "a boolean",
                                        [RY_JSON_NUMBER] = "a number",
                                        [RY_JSON_STRING] = "a string",
                                        [RY_JSON_ARRAY] = "a list",
                                        [RY_JSON_OBJECT] = "an object"};
    const char *wanted = "";

    for (size_t type = RY_JSON_BOOLEAN; type < RY_COUNT(names); type++)
        if (takes & 1U << type)
            wanted = ry_arena_format(reader->arena, "%s%s%s", wanted, *wanted ? " or " : "",
                                     names[type]);
    return ry_field_refuse(reader, field, "%s %s",
                           field->value.text.size ? "must be" : "is missing, and must be", wanted);
}

static bool asks_nothing(struct ry_json_value value)
{
    return ry_str_is(value.text, "false") || ry_str_is(value.text, "0") ||
           ry_str_is(value.text, "[]");
}

static bool check(struct ry_field_reader *reader, const struct ry_chat_field *field,
                  const struct ry_field_rule *rule)
{
    if (!ry_field_is_given(field) && !(rule->takes & RY_REQUIRED))
        return true;
    if (rule->refusal)
        return asks_nothing(field->value) ||
               ry_field_refuse(reader, field, "is not supported: %s", rule->refusal);
    return (rule->takes & 1U << field->value.type) || refuse_type(reader, field, rule->takes);
}

static size_t find_rule(const struct ry_field_table *table, struct ry_str key)
{
    char first = ry_str_at(key, 0);

    for (size_t i = 0; i < table->count; i++)
        if (table->rules[i].key[0] == first && ry_str_is(key, table->rules[i].key))
            return i;
    return RY_NOT_FOUND;
}

static void clear(const struct ry_chat_field *object, const struct ry_field_table *table,
                  struct ry_chat_field *fields)
{
    for (size_t i = 0; i < table->count; i++)
        fields[i] =
            (struct ry_chat_field){{RY_JSON_NULL, RY_STR("")}, object, table->rules[i].key, 0};
}

static bool check_all(struct ry_field_reader *reader, const struct ry_field_table *table,
                      const struct ry_chat_field *fields)
{
    for (size_t i = 0; i < table->count; i++)
        if (!check(reader, &fields[i], &table->rules[i]))
            return false;
    return true;
}

/* A problem with the JSON itself is left in the cursor. */
static bool collect(struct ry_field_reader *reader, struct ry_json_cursor *cursor,
                    const struct ry_chat_field *object, const struct ry_field_table *table,
                    struct ry_chat_field *fields)
{
    clear(object, table, fields);
    if (ry_json_peek(cursor) != '{')
        return ry_field_refuse(reader, object, "%smust be a JSON object",
                               object->parent ? "" : "the request ");
    for (struct ry_json_items items = ry_json_enter(cursor); ry_json_next(cursor, &items);) {
        size_t i = find_rule(table, ry_json_string_body(items.key));

        if (i == RY_NOT_FOUND && table->skips_unknown)
            continue;
        if (i == RY_NOT_FOUND)
            return ry_field_refuse(reader, object, "unknown key %.*s",
                                   RY_STR_ARG(ry_str_clip(items.key.text, LONGEST_QUOTE)));
        if (fields[i].value.text.size)
            return ry_field_refuse(reader, &fields[i], "is given twice");
        fields[i].value = items.value;
    }
    return true;
}

bool ry_fields_read(struct ry_field_reader *reader, const struct ry_chat_field *object,
                    const struct ry_field_table *table, struct ry_chat_field *fields)
{
    struct ry_json_cursor cursor = ry_json_cursor(object->value.text);

    if (!ry_field_is_given(object)) {
        clear(object, table, fields);
        return true;
    }
    if (!collect(reader, &cursor, object, table, fields))
        return false;
    if (!ry_json_finish(&cursor, reader->error)) {
        reader->has_failed = true;
        return false;
    }
    return check_all(reader, table, fields);
}

struct ry_field_walk ry_field_walk(const struct ry_chat_field *list)
{
    struct ry_field_walk walk = {
        .cursor =
            ry_json_cursor(list->value.type == RY_JSON_ARRAY ? list->value.text : RY_STR("[]")),
        .element = {.parent = list}};

    walk.items = ry_json_enter(&walk.cursor);
    return walk;
}

bool ry_fields_next(struct ry_field_reader *reader, struct ry_field_walk *walk,
                    const struct ry_field_table *table, struct ry_chat_field *fields)
{
    walk->element.index += walk->items.started;
    return !reader->has_failed && ry_json_advance(&walk->cursor, &walk->items) &&
           collect(reader, &walk->cursor, &walk->element, table, fields) &&
           check_all(reader, table, fields);
}

bool ry_field_text(struct ry_field_reader *reader, const struct ry_chat_field *field,
                   struct ry_str *text)
{
    *text = RY_STR("");
    if (!ry_field_is_given(field))
        return true;
    if (field->value.type != RY_JSON_STRING)
        return refuse_type(reader, field, RY_TAKES_TEXT);
    return ry_json_decode(ry_scanner(), field->value, reader->arena, text) ||
           ry_field_refuse(reader, field, "has an escape that is not JSON's");
}

bool ry_field_required_text(struct ry_field_reader *reader, const struct ry_chat_field *field,
                            struct ry_str *text)
{
    return ry_field_text(reader, field, text) &&
           (ry_field_is_given(field) || refuse_type(reader, field, RY_TAKES_TEXT));
}
