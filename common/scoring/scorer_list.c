#include "common/scoring/scorer_list.h"

#include "common/base/values.h"

enum { LONGEST_QUOTE = 80 };

#define QUOTED(text) RY_STR_ARG(ry_str_clip(text, LONGEST_QUOTE))

enum list_kind { ROUTES, PARTS };

struct reader {
    struct ry_arena *arena;
    struct ry_error *error;
};

/* Its JSON is then the value of the option. */
static bool takes_object(struct ry_str key)
{
    return ry_str_is(key, "routes") || ry_str_is(key, "parts");
}

/* `value` has NULL data where `key` is the whole option. */
static bool add_option(struct reader reader, struct ry_option_list *list, struct ry_str key,
                       struct ry_str value)
{
    if (list->count == RY_MAX_OPTIONS)
        return ry_fail(reader.error, "there are more than %d options", RY_MAX_OPTIONS);
    if (key.size + value.size > RY_MAX_SETTING_SIZE)
        return ry_fail(reader.error, "an option is longer than the limit of %d bytes",
                       RY_MAX_SETTING_SIZE);
    const char **items = ry_arena_grow(reader.arena, list->items, list->count, sizeof *items);
    const char *option =
        value.data ? ry_arena_format(reader.arena, "%.*s=%.*s", RY_STR_ARG(key), RY_STR_ARG(value))
                   : ry_arena_format(reader.arena, "%.*s", RY_STR_ARG(key));

    if (!items || reader.arena->failed)
        return ry_fail(reader.error, "out of memory");
    list->items = items;
    items[list->count++] = option;
    return strlen(option) == key.size + (value.data ? 1 + value.size : 0) ||
           ry_fail(reader.error, "an option holds a NUL character");
}

/* A string's content, and anything else as it was written. */
static bool read_text(struct reader reader, struct ry_json_value value, struct ry_str *text)
{
    *text = value.text;
    return value.type != RY_JSON_STRING ||
           ry_json_decode(ry_scanner(), value, reader.arena, text) ||
           ry_fail(reader.error, "%.*s has an unknown escape (write a backslash as \\\\)",
                   QUOTED(value.text));
}

bool ry_option_list_read(struct ry_json_value object, struct ry_arena *arena,
                         struct ry_option_list *list, struct ry_error *error)
{
    struct reader reader = {arena, error};

    *list = (struct ry_option_list){0};
    if (object.type != RY_JSON_OBJECT)
        return ry_fail(error, "options must be an object, such as the JSON {\"rel_tol\": 0.01}");
    RY_JSON_FOR_EACH (member, object.text) {
        enum ry_json_type type = member.value.type;
        struct ry_str key;
        struct ry_str value;

        /* The scanner takes Infinity for null too, but that is a value, and a wrong one. */
        if (type == RY_JSON_NULL && !ry_str_ends_with(member.value.text, "Infinity"))
            continue;
        if (!read_text(reader, member.key, &key) || !read_text(reader, member.value, &value))
            return false;
        if (ry_str_count(key, "="))
            return ry_fail(error, "unknown option \"%.*s\"", QUOTED(key));
        if (type == RY_JSON_ARRAY || (type == RY_JSON_OBJECT && !takes_object(key)))
            return ry_fail(error, "the option %.*s must not be %s", QUOTED(key),
                           type == RY_JSON_ARRAY ? "a list" : "an object");
        if (!add_option(reader, list, key, value.size ? value : RY_STR("")))
            return false;
    }
    return true;
}

static bool add_scorer(struct reader reader, struct ry_scorer_list *list,
                       struct ry_listed_scorer scorer)
{
    struct ry_listed_scorer *items =
        ry_arena_grow(reader.arena, list->items, list->count, sizeof *items);

    if (!items)
        return ry_fail(reader.error, "out of memory");
    list->items = items;
    items[list->count++] = scorer;
    return true;
}

static bool read_details(struct reader reader, enum list_kind kind, struct ry_json_value object,
                         struct ry_listed_scorer *scorer)
{
    bool is_read = true;

    RY_JSON_FOR_EACH (member, object.text) {
        struct ry_str key = ry_json_string_body(member.key);
        struct ry_json_value value = member.value;

        if (!is_read || value.type == RY_JSON_NULL)
            continue;
        if (ry_str_is(key, "scorer"))
            is_read = read_text(reader, value, &scorer->name);
        else if (ry_str_is(key, "options"))
            is_read = ry_option_list_read(value, reader.arena, &scorer->options, reader.error);
        else if (kind == PARTS && ry_str_is(key, "weight"))
            is_read =
                ry_str_read_number(value.text, &scorer->weight) ||
                ry_fail(reader.error, "the weight of %.*s must be a number", QUOTED(scorer->label));
        else
            is_read = ry_fail(reader.error, "unknown key \"%.*s\" in %.*s; the keys are %s",
                              QUOTED(key), QUOTED(scorer->label),
                              kind == PARTS ? "scorer, weight and options" : "scorer and options");
    }
    return is_read;
}

static bool read_member(struct reader reader, enum list_kind kind, struct ry_json_items member,
                        struct ry_listed_scorer *scorer)
{
    if (!read_text(reader, member.key, &scorer->label))
        return false;
    scorer->name = kind == PARTS ? scorer->label : RY_STR("");
    if (member.value.type == RY_JSON_OBJECT)
        return read_details(reader, kind, member.value, scorer) &&
               (scorer->name.size ||
                ry_fail(reader.error, "\"%.*s\" needs a scorer", QUOTED(scorer->label)));
    if (kind == ROUTES)
        return read_text(reader, member.value, &scorer->name);
    return ry_str_read_number(member.value.text, &scorer->weight) ||
           ry_fail(reader.error, "the part %.*s must be a weight or an object",
                   QUOTED(scorer->label));
}

static bool read_object(struct reader reader, enum list_kind kind, struct ry_str text,
                        struct ry_scorer_list *list)
{
    struct ry_json_cursor cursor = ry_json_cursor(text);
    struct ry_json_items members = ry_json_enter(&cursor);

    while (ry_json_next(&cursor, &members)) {
        struct ry_listed_scorer scorer = {.weight = 1};

        if (members.value.type != RY_JSON_NULL &&
            !(read_member(reader, kind, members, &scorer) && add_scorer(reader, list, scorer)))
            return false;
    }
    return (!cursor.problem && cursor.at == text.size) ||
           ry_fail(reader.error, "invalid JSON at byte %zu of the %s: %s", cursor.at + 1,
                   kind == PARTS ? "parts" : "routes",
                   cursor.problem ? cursor.problem : "text after the object");
}

/* The first of `marks` that no brackets enclose, or else the text's size. A backslash hides the
 * byte after it, as in a pattern. */
static size_t find_outside_brackets(struct ry_str text, size_t from, const char *marks)
{
    size_t depth = 0;

    for (size_t at = from; at < text.size; at++) {
        char c = text.data[at];

        if (!depth && ry_is_one_of(c, marks))
            return at;
        if (ry_is_one_of(c, "([{"))
            depth++;
        else if (depth && ry_is_one_of(c, ")]}"))
            depth--;
        else if (c == '\\')
            at++;
    }
    return text.size;
}

static struct ry_str take_item(struct ry_str *rest, const char *separators)
{
    size_t end = find_outside_brackets(*rest, 0, separators);
    struct ry_str item = ry_str_trim(ry_str_slice(*rest, 0, end));

    *rest = ry_str_from(*rest, end + 1);
    return item;
}

/* NAME, or NAME(OPTION,...). */
static bool read_scorer(struct reader reader, struct ry_str text, struct ry_listed_scorer *scorer)
{
    size_t opening = ry_str_find(text, 0, "(");

    scorer->name = ry_str_trim(ry_str_slice(text, 0, opening));
    if (opening == RY_NOT_FOUND)
        return true;
    if (find_outside_brackets(text, opening + 1, ")") != text.size - 1)
        return ry_fail(reader.error, "a scorer with options is NAME(KEY=VALUE,...), not \"%.*s\"",
                       QUOTED(text));
    for (struct ry_str rest = ry_str_slice(text, opening + 1, text.size - 1); rest.size;) {
        struct ry_str option = take_item(&rest, ",");

        if (option.size && !add_option(reader, &scorer->options, option, (struct ry_str){0}))
            return false;
    }
    return true;
}

/* A data source may hold an equals sign too. */
static bool read_route(struct reader reader, struct ry_str item, struct ry_listed_scorer *route)
{
    size_t equals = 0;

    for (size_t at = 0; (at = find_outside_brackets(item, at, "=")) < item.size; at++)
        equals = at;
    if (!equals || equals + 1 == item.size)
        return ry_fail(reader.error, "a route must be SOURCE=SCORER, not \"%.*s\"", QUOTED(item));
    route->label = ry_str_trim(ry_str_slice(item, 0, equals));
    return read_scorer(reader, ry_str_from(item, equals + 1), route);
}

static bool read_part(struct reader reader, struct ry_str item, struct ry_listed_scorer *part)
{
    size_t colon = find_outside_brackets(item, 0, ":");

    if (colon < item.size && !ry_str_read_number(ry_str_from(item, colon + 1), &part->weight))
        return ry_fail(reader.error, "a part must be SCORER:WEIGHT, not \"%.*s\"", QUOTED(item));
    if (!read_scorer(reader, ry_str_slice(item, 0, colon), part))
        return false;
    part->label = part->name;
    return true;
}

static bool read_list(struct reader reader, enum list_kind kind, struct ry_str text,
                      struct ry_scorer_list *list)
{
    *list = (struct ry_scorer_list){0};
    text = ry_str_trim(text);
    if (ry_str_at(text, 0) == '{')
        return read_object(reader, kind, text, list);
    while (text.size) {
        /* A URL cannot always hold a comma, and its + is a space. */
        struct ry_str item = take_item(&text, kind == PARTS ? ", +" : ",");
        struct ry_listed_scorer scorer = {.weight = 1};

        if (item.size && !((kind == PARTS ? read_part : read_route)(reader, item, &scorer) &&
                           add_scorer(reader, list, scorer)))
            return false;
    }
    return true;
}

bool ry_routes_read(struct ry_str text, struct ry_arena *arena, struct ry_scorer_list *list,
                    struct ry_error *error)
{
    return read_list((struct reader){arena, error}, ROUTES, text, list);
}

bool ry_parts_read(struct ry_str text, struct ry_arena *arena, struct ry_scorer_list *list,
                   struct ry_error *error)
{
    return read_list((struct reader){arena, error}, PARTS, text, list);
}
