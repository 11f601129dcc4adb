#include "common/base/take.h"
#include "common/base/values.h"
#include "common/rpc/fields.h"
#include "common/rpc/message_json.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_KEY = 64 };

/* Past this, a double does not hold every whole number. */
static const double LARGEST_WHOLE = 0x1p53;

struct reading {
    ProtobufCMessage *message;
    const ProtobufCFieldDescriptor *field;
    struct ry_arena *arena;
    struct ry_error *error;
};

static char *text_of(const json_t *value, struct ry_arena *arena)
{
    char *json = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_INDENT(1));
    const char *text = json ? json : json_string_value(value);
    const char *copy = ry_arena_format(arena, "%s", text ? text : "");

    arena->failed |= !text;
    free(json);
    return ry_message_text(copy);
}

static bool refuse(const struct reading *reading, const char *expected, const json_t *value)
{
    return ry_fail(reading->error, "`%s` must be %s, not \"%.*s\"", reading->field->name, expected,
                   RY_STR_ARG(ry_str_clip(ry_str_of(text_of(value, reading->arena)), 40)));
}

static bool read_number(const struct reading *reading, const json_t *value, void *place)
{
    ProtobufCType type = reading->field->type;
    double number = json_number_value(value);

    if (!json_is_number(value) &&
        !(json_is_string(value) && ry_read_number(json_string_value(value), &number)))
        return refuse(reading, "a finite number", value);
    if (type == PROTOBUF_C_TYPE_DOUBLE) {
        *(double *)place = number;
        return true;
    }
    if (number != floor(number))
        return refuse(reading, "a whole number", value);
    if (fabs(number) > (type == PROTOBUF_C_TYPE_UINT32 ? UINT32_MAX : LARGEST_WHOLE) ||
        (number < 0 && type != PROTOBUF_C_TYPE_INT64))
        return refuse(reading, "a number within its limits", value);
    if (type == PROTOBUF_C_TYPE_UINT32)
        *(uint32_t *)place = (uint32_t)number;
    else
        *(int64_t *)place = (int64_t)number;
    return true;
}

static bool read_value(const struct reading *reading, json_t *value, void *place)
{
    void *pointer;

    switch (reading->field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)place = json_is_true(value);
        return json_is_boolean(value) || refuse(reading, "true or false", value);
    case PROTOBUF_C_TYPE_STRING:
        pointer = text_of(value, reading->arena);
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        if (!json_is_object(value))
            return refuse(reading, "an object", value);
        pointer =
            ry_message_from_json(reading->field->descriptor, value, reading->arena, reading->error);
        break;
    default:
        return read_number(reading, value, place);
    }
    memcpy(place, &pointer, sizeof pointer);
    return pointer != NULL;
}

/* Sizes the repeated field, and returns its array. */
static void **make_list(const struct reading *reading, size_t count)
{
    void **items = ry_arena_array(reading->arena, count, sizeof *items);

    memcpy(ry_field_value(reading->message, reading->field), &items, sizeof items);
    *ry_field_count(reading->message, reading->field) = items ? count : 0;
    return items;
}

static bool read_map(const struct reading *reading, json_t *map)
{
    void **items = make_list(reading, json_object_size(map));

    for (void *at = json_object_iter(map); items && at; at = json_object_iter_next(map, at)) {
        struct ry_map_entry *entry = ry_message_new(reading->field->descriptor, reading->arena);

        if (!entry)
            break;
        entry->key =
            ry_message_text(ry_arena_format(reading->arena, "%s", json_object_iter_key(at)));
        entry->value = text_of(json_object_iter_value(at), reading->arena);
        *items++ = entry;
    }
    return json_is_object(map) || refuse(reading, "an object", map);
}

static void read_commas(const struct reading *reading, struct ry_str text)
{
    for (size_t left = ry_str_count(text, ",") + 1; left; left--) {
        struct ry_str item = ry_take_item(&text);

        ry_message_add_text(ry_arena_format(reading->arena, "%.*s", RY_STR_ARG(item)),
                            ry_field_value(reading->message, reading->field),
                            ry_field_count(reading->message, reading->field), reading->arena);
    }
}

static bool read_list(const struct reading *reading, json_t *list)
{
    if (ry_field_is_map(reading->field))
        return read_map(reading, list);
    if (json_is_string(list) && reading->field->type == PROTOBUF_C_TYPE_STRING) {
        read_commas(reading, ry_str_of(json_string_value(list)));
        return true;
    }
    if (!json_is_array(list))
        return refuse(reading, "a list", list);
    void **items = make_list(reading, json_array_size(list));

    for (size_t i = 0; items && i < json_array_size(list); i++)
        if (!read_value(reading, json_array_get(list, i), &items[i]))
            return false;
    return true;
}

static bool read_member(struct reading *reading, const char *key, json_t *value)
{
    reading->field =
        protobuf_c_message_descriptor_get_field_by_name(reading->message->descriptor, key);
    if (!reading->field)
        return ry_fail(reading->error, "\"%.*s\" is not a key of a %s",
                       RY_STR_ARG(ry_str_clip(ry_str_of(key), LONGEST_KEY)),
                       reading->message->descriptor->short_name);
    if (json_is_null(value))
        return true;
    if (reading->field->label == PROTOBUF_C_LABEL_REPEATED)
        return read_list(reading, value);
    protobuf_c_boolean *flag = ry_field_flag(reading->message, reading->field);

    if (flag)
        *flag = true;
    return read_value(reading, value, ry_field_value(reading->message, reading->field));
}

void *ry_message_from_json(const ProtobufCMessageDescriptor *type, json_t *object,
                           struct ry_arena *arena, struct ry_error *error)
{
    struct reading reading = {ry_message_new(type, arena), NULL, arena, error};
    bool is_read = json_is_object(object) || ry_fail(error, "expected a JSON object");

    for (void *at = json_object_iter(object); is_read && reading.message && at;
         at = json_object_iter_next(object, at))
        is_read = read_member(&reading, json_object_iter_key(at), json_object_iter_value(at));
    if (arena->failed)
        is_read = ry_fail(error, "out of memory");
    return is_read ? reading.message : NULL;
}
