#include "rollout-manager/chat/call_reader.h"

#include "common/json/json_write.h"
#include "rollout-manager/chat/strict_json.h"

enum { MOST_BARE_ARGUMENTS = 256, MOST_SCHEMA_DEPTH = 4 };

bool ry_call_take(struct ry_call_reader *reader, const char *mark)
{
    size_t at = ry_str_skip(reader->text, reader->at, ry_is_space);

    if (!ry_str_has_at(reader->text, at, mark))
        return false;
    reader->at = at + strlen(mark);
    return true;
}

bool ry_call_take_until(struct ry_call_reader *reader, const char *mark, struct ry_str *text)
{
    size_t end = ry_str_find(reader->text, reader->at, mark);

    if (end == RY_NOT_FOUND)
        return false;
    *text = ry_str_slice(reader->text, reader->at, end);
    reader->at = end + strlen(mark);
    return true;
}

bool ry_call_take_name(struct ry_call_reader *reader, struct ry_str *name)
{
    size_t start = ry_str_skip(reader->text, reader->at, ry_is_space);

    reader->at = ry_str_skip(reader->text, start, ry_is_tool_name_character);
    *name = ry_str_slice(reader->text, start, reader->at);
    return ry_is_tool_name(*name);
}

bool ry_call_take_json(struct ry_call_reader *reader, struct ry_json_value *value)
{
    struct ry_json_cursor cursor = ry_json_cursor(ry_str_from(reader->text, reader->at));
    bool is_read = ry_json_read_value(&cursor, value);

    reader->at += cursor.at;
    return is_read;
}

bool ry_call_add(struct ry_call_reader *reader, struct ry_str name, struct ry_str arguments)
{
    if (reader->call_count == RY_MOST_MESSAGE_CALLS || !ry_is_tool_name(name) ||
        ry_str_at(arguments, 0) != '{' || !ry_json_is_portable(arguments, reader->arena))
        return false;
    if (!reader->calls)
        reader->calls =
            ry_arena_alloc(reader->arena, RY_MOST_MESSAGE_CALLS * sizeof *reader->calls);
    if (!reader->calls)
        return false;
    reader->calls[reader->call_count++] = (struct ry_tool_call){RY_STR(""), name, arguments};
    return true;
}

struct ry_property {
    struct ry_str key;
    unsigned types; /* A bit for each enum ry_json_type. */
};

enum { ANY_TYPE = (1 << (RY_JSON_OBJECT + 1)) - 1 };

static unsigned type_named(struct ry_json_value name)
{
    static const struct {
        const char *quoted;
        enum ry_json_type type;
    } types[] = {
        {"\"string\"", RY_JSON_STRING}, {"\"integer\"", RY_JSON_NUMBER},
        {"\"number\"", RY_JSON_NUMBER}, {"\"boolean\"", RY_JSON_BOOLEAN},
        {"\"array\"", RY_JSON_ARRAY},   {"\"object\"", RY_JSON_OBJECT},
        {"\"null\"", RY_JSON_NULL},
    };

    for (size_t i = 0; i < RY_COUNT(types); i++)
        if (ry_str_is(name.text, types[i].quoted))
            return 1U << types[i].type;
    return ANY_TYPE;
}

/* Every type where the schema names none, as behind a $ref. */
static unsigned types_of(struct ry_json_value schema, unsigned depth)
{
    unsigned types = 0;

    if (schema.type != RY_JSON_OBJECT || depth == MOST_SCHEMA_DEPTH)
        return ANY_TYPE;
    RY_JSON_FOR_EACH (member, schema.text) {
        struct ry_str key = ry_json_string_body(member.key);

        if (ry_str_is(key, "const"))
            types |= 1U << member.value.type;
        if (ry_str_is(key, "nullable") && ry_str_is(member.value.text, "true"))
            types |= 1U << RY_JSON_NULL;
        if (ry_str_is(key, "type") && member.value.type != RY_JSON_ARRAY)
            types |= type_named(member.value);
        if (member.value.type != RY_JSON_ARRAY)
            continue;
        RY_JSON_FOR_EACH (item, member.value.text) {
            if (ry_str_is(key, "type"))
                types |= type_named(item.value);
            else if (ry_str_is(key, "enum"))
                types |= 1U << item.value.type;
            else if (ry_str_is(key, "anyOf") || ry_str_is(key, "oneOf"))
                types |= types_of(item.value, depth + 1);
        }
    }
    return types ? types : ANY_TYPE;
}

static struct ry_json_value properties_of(struct ry_str tools, struct ry_str name)
{
    RY_JSON_FOR_EACH (tool, tools.size ? tools : RY_STR("[]")) {
        struct ry_json_value function = ry_json_member(tool.value, "function");
        struct ry_json_value its_name = ry_json_member(function, "name");

        if (its_name.type == RY_JSON_STRING && ry_str_equal(ry_json_string_body(its_name), name))
            return ry_json_member(ry_json_member(function, "parameters"), "properties");
    }
    return (struct ry_json_value){.type = RY_JSON_NULL};
}

struct ry_bare_arguments ry_bare_arguments(struct ry_call_reader *reader, struct ry_str name)
{
    struct ry_bare_arguments arguments = {.name = name};
    struct ry_json_value properties = properties_of(reader->tools, name);

    ry_buffer_append_char(&arguments.json, '{');
    if (properties.type != RY_JSON_OBJECT)
        return arguments;
    RY_JSON_FOR_EACH (member, properties.text) {
        struct ry_property property = {.types = types_of(member.value, 0)};
        struct ry_property *grown = ry_arena_grow(reader->arena, arguments.properties,
                                                  arguments.property_count, sizeof property);

        if (grown && ry_json_decode(ry_scanner(), member.key, reader->arena, &property.key)) {
            grown[arguments.property_count++] = property;
            arguments.properties = grown;
        }
    }
    return arguments;
}

/* Several templates print values as Python does, and so their models write them. */
static struct ry_str in_json_spelling(struct ry_str text)
{
    if (ry_str_is(text, "True"))
        return RY_STR("true");
    if (ry_str_is(text, "False"))
        return RY_STR("false");
    return ry_str_is(text, "None") ? RY_STR("null") : text;
}

/* A value is JSON if it reads as a type that the schema allows, and otherwise a string, which the
 * tool can then complain of. */
bool ry_bare_argument_add(struct ry_bare_arguments *arguments, struct ry_str key,
                          struct ry_str value)
{
    unsigned types = ANY_TYPE;
    struct ry_str json = in_json_spelling(ry_str_trim(value));
    struct ry_json_value parsed;

    if (arguments->count++ == MOST_BARE_ARGUMENTS)
        return false;
    for (size_t i = 0; i < arguments->property_count; i++)
        if (ry_str_equal(arguments->properties[i].key, key))
            types = arguments->properties[i].types;
    types &= ~(1U << RY_JSON_STRING);
    ry_json_name(&arguments->json, key);
    if (types && ry_json_read_strictly(json, &parsed) && (types & 1U << parsed.type) &&
        (parsed.type != RY_JSON_NULL || ry_str_is(json, "null")))
        ry_buffer_append(&arguments->json, parsed.text);
    else
        ry_json_write_string(&arguments->json, value);
    return true;
}

bool ry_bare_arguments_finish(struct ry_call_reader *reader, struct ry_bare_arguments *arguments,
                              bool is_whole)
{
    if (!is_whole) {
        ry_buffer_free(&arguments->json);
        return false;
    }
    ry_buffer_append_char(&arguments->json, '}');
    return ry_call_add(reader, arguments->name, ry_arena_take(reader->arena, &arguments->json));
}
