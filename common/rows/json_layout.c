#include "common/rows/json_layout.h"

/* A row's values so far. They are kept from layout to layout, so that each is scanned once. */
struct walk {
    struct ry_json_cursor cursor;
    struct ry_arena *arena;
    size_t count;
    struct ry_json_value values[RY_LAYOUT_MEMBERS];
    size_t decoded_index;
    struct ry_str decoded;
};

void ry_json_layouts_learn(struct ry_json_layouts *layouts, struct ry_str json,
                           const struct ry_column_names *names, struct ry_column *columns,
                           const struct ry_json_value *values, size_t count)
{
    struct ry_json_layout layout = {.count = count};
    struct ry_error ambiguity;
    size_t end = 0;

    if (count > RY_LAYOUT_MEMBERS)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t start = (size_t)(values[i].text.data - json.data);

        if (values[i].type == RY_JSON_OBJECT && ry_columns_look_inside(names, columns[i].name))
            return;
        layout.members[i] =
            (struct ry_layout_member){ry_str_slice(json, end, start), values[i].type};
        end = start + values[i].text.size;
        columns[i].value = (struct ry_str){0};
    }
    layout.tail = ry_str_from(json, end);
    if (ry_columns_choose(names, columns, count, layout.chosen, &ambiguity))
        layouts->latest[layouts->learned++ % RY_LAYOUTS] = layout;
}

/* Nulls give way to other columns, and objects may have columns inside. */
static bool is_chosen_alike(enum ry_json_type a, enum ry_json_type b)
{
    return a == b ||
           (a != RY_JSON_NULL && a != RY_JSON_OBJECT && b != RY_JSON_NULL && b != RY_JSON_OBJECT);
}

static bool read_value(struct walk *walk, size_t start, bool is_response)
{
    struct ry_json_value *value = &walk->values[walk->count];

    walk->cursor.at = start;
    if (is_response && ry_json_read_string(&walk->cursor, walk->arena, value, &walk->decoded))
        walk->decoded_index = walk->count;
    else if (!ry_json_read_value(&walk->cursor, value))
        return false;
    walk->count++;
    return true;
}

static bool fits(struct walk *walk, const struct ry_json_layout *layout)
{
    struct ry_str json = walk->cursor.text;
    size_t at = 0;

    for (size_t i = 0; i < layout->count; i++) {
        const struct ry_layout_member *member = &layout->members[i];
        const struct ry_json_value *value = &walk->values[i];
        size_t start = at + member->lead.size;

        if (!ry_str_equal(ry_str_slice(json, at, start), member->lead) ||
            (i == walk->count &&
             !read_value(walk, start, i == layout->chosen[RY_FIELD_RESPONSE])) ||
            value->text.data != json.data + start || !is_chosen_alike(value->type, member->type))
            return false;
        at = start + value->text.size;
    }
    return ry_str_equal(ry_str_from(json, at), layout->tail);
}

bool ry_json_layouts_read(const struct ry_json_layouts *layouts, struct ry_str json,
                          struct ry_arena *arena, struct ry_json_value fields[RY_FIELD_COUNT],
                          struct ry_str *response)
{
    struct walk walk; /* Not cleared, as it is large. */

    walk.cursor = ry_json_cursor(json);
    walk.cursor.depth = 1;
    walk.arena = arena;
    walk.count = 0;
    walk.decoded_index = RY_LAYOUT_MEMBERS;
    for (size_t i = 0; i < ry_min(layouts->learned, RY_LAYOUTS) && !walk.cursor.problem; i++) {
        const size_t *chosen = layouts->latest[i].chosen;

        if (!fits(&walk, &layouts->latest[i]))
            continue;
        for (size_t field = 0; field < RY_FIELD_COUNT; field++)
            fields[field] =
                chosen[field] < walk.count ? walk.values[chosen[field]] : (struct ry_json_value){0};
        *response =
            chosen[RY_FIELD_RESPONSE] == walk.decoded_index ? walk.decoded : (struct ry_str){0};
        return true;
    }
    return false;
}
