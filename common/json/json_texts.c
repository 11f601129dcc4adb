#include "common/json/json_texts.h"

bool ry_json_read_whole(struct ry_str text, struct ry_json_value *value)
{
    struct ry_json_cursor cursor = ry_json_cursor(text = ry_str_trim(text));

    return text.size && ry_json_read_value(&cursor, value) && cursor.at == text.size;
}

size_t ry_json_first(struct ry_str json, struct ry_json_value *first)
{
    struct ry_json_cursor cursor = ry_json_cursor(json);

    if (ry_str_at(json, 0) != '[')
        return 0;
    struct ry_json_items items = ry_json_enter(&cursor);

    if (!ry_json_next(&cursor, &items))
        return 0;
    *first = items.value;
    return ry_json_advance(&cursor, &items) ? 2 : 1;
}

struct ry_json_value ry_json_whole_object(struct ry_str text)
{
    struct ry_json_value value;

    return ry_json_read_whole(text, &value) && value.type == RY_JSON_OBJECT
               ? value
               : (struct ry_json_value){.type = RY_JSON_NULL};
}

struct ry_json_value ry_json_object_in(struct ry_str text)
{
    struct ry_json_cursor cursor = ry_json_cursor(text);
    struct ry_json_value value;

    return text.size && ry_json_read_value(&cursor, &value) && value.type == RY_JSON_OBJECT
               ? value
               : (struct ry_json_value){.type = RY_JSON_NULL};
}

struct ry_str ry_json_as_text(struct ry_json_value value, struct ry_arena *arena)
{
    struct ry_str text;

    if (value.type != RY_JSON_STRING)
        return value.type == RY_JSON_NULL ? RY_STR("None") : value.text;
    return ry_json_decode(ry_scanner(), value, arena, &text) ? text : ry_json_string_body(value);
}

static void add(struct ry_texts *texts, struct ry_json_value value, struct ry_arena *arena)
{
    struct ry_str *items = ry_arena_grow(arena, texts->items, texts->count, sizeof *items);

    if (!items)
        return;
    items[texts->count++] = ry_json_as_text(value, arena);
    texts->items = items;
}

struct ry_texts ry_json_as_texts(struct ry_json_value value, struct ry_arena *arena)
{
    struct ry_texts texts = {0};

    if (value.type == RY_JSON_ARRAY || value.type == RY_JSON_OBJECT) {
        RY_JSON_FOR_EACH (item, value.text)
            add(&texts, item.value, arena);
    } else if (value.type != RY_JSON_NULL) {
        add(&texts, value, arena);
    }
    return texts;
}
