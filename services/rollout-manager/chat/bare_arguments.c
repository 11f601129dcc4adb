#include "rollout-manager/chat/bare_arguments.h"

#include "common/json/json_write.h"
#include "rollout-manager/chat/literals.h"

enum { MOST_BARE_ARGUMENTS = 256, MOST_SCHEMA_DEPTH = 4 };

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

/* The type that a value has if it is no string, by its first letter. */
static enum ry_json_type type_spelled(struct ry_str value)
{
    char first = ry_str_at(ry_str_trim(value), 0);

    if (first == '[' || first == '{')
        return first == '[' ? RY_JSON_ARRAY : RY_JSON_OBJECT;
    if (ry_is_digit(first) || first == '-')
        return RY_JSON_NUMBER;
    if (ry_is_one_of(first, "tTfF"))
        return RY_JSON_BOOLEAN;
    return ry_is_one_of(first, "nN") ? RY_JSON_NULL : RY_JSON_STRING;
}

/* A value is a literal if it reads as one of a type that the schema allows. Otherwise it is a
 * string, which the tool can then complain of. */
bool ry_bare_argument_add(struct ry_bare_arguments *arguments, struct ry_str key,
                          struct ry_str value)
{
    unsigned types = ANY_TYPE;
    enum ry_json_type type = type_spelled(value);

    if (arguments->count++ == MOST_BARE_ARGUMENTS)
        return false;
    for (size_t i = 0; i < arguments->property_count; i++)
        if (ry_str_equal(arguments->properties[i].key, key))
            types = arguments->properties[i].types;
    ry_json_name(&arguments->json, key);
    if (type == RY_JSON_STRING || !(types & 1U << type) ||
        !ry_literal_append(&arguments->json, value))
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
