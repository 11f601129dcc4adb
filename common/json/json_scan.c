#include "common/json/json_scan.h"

static bool is_json_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

RY_INLINE char peek(struct ry_json_cursor *cursor)
{
    cursor->at = ry_str_skip(cursor->text, cursor->at, is_json_space);
    return ry_str_at(cursor->text, cursor->at);
}

static bool fail(struct ry_json_cursor *cursor, const char *problem)
{
    cursor->problem = cursor->at < cursor->text.size ? problem : "the row is cut short";
    return false;
}

static bool skip_string(struct ry_json_cursor *cursor)
{
    size_t end = cursor->scanner->string_end(ry_str_from(cursor->text, cursor->at + 1));

    if (end == RY_NOT_FOUND)
        return fail(cursor, "a string is never closed");
    cursor->at += end + 2;
    return true;
}

static bool skip_digits(struct ry_json_cursor *cursor)
{
    size_t start = cursor->at;

    cursor->at = ry_json_skip_digits(cursor->text, start);
    return cursor->at > start || fail(cursor, "expected a digit");
}

RY_INLINE bool skip_one_of(struct ry_json_cursor *cursor, const char *set)
{
    bool found = ry_is_one_of(ry_str_at(cursor->text, cursor->at), set);

    cursor->at += found;
    return found;
}

static bool skip_number(struct ry_json_cursor *cursor)
{
    skip_one_of(cursor, "-");
    if (!skip_one_of(cursor, "0") && !skip_digits(cursor))
        return false;
    if (skip_one_of(cursor, ".") && !skip_digits(cursor))
        return false;
    if (!skip_one_of(cursor, "eE"))
        return true;
    skip_one_of(cursor, "+-");
    return skip_digits(cursor);
}

static bool skip_literal(struct ry_json_cursor *cursor, enum ry_json_type *type)
{
    static const struct {
        const char *spelling;
        enum ry_json_type type;
    } literals[] = {
        {"true", RY_JSON_BOOLEAN}, {"false", RY_JSON_BOOLEAN}, {"null", RY_JSON_NULL},
        {"NaN", RY_JSON_NULL},     {"Infinity", RY_JSON_NULL}, {"-Infinity", RY_JSON_NULL},
    };

    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(literals); i++) {
        if (ry_str_has_at(cursor->text, cursor->at, literals[i].spelling)) {
            cursor->at += strlen(literals[i].spelling);
            *type = literals[i].type;
            return true;
        }
    }
    return fail(cursor, "expected a value");
}

size_t ry_json_skip_counts(struct ry_str text, size_t start)
{
    uint64_t earlier_commas = RY_WHOLE_MASK, earlier_zeros = 0;
    size_t end = start;

    for (size_t at = start; at + RY_WORD_BYTES <= text.size; at += RY_WORD_BYTES) {
        uint64_t word = ry_load_word(text.data + at);
        uint64_t digits = ry_mask_of_digits(word), commas = ry_mask_of(word, ',');
        uint64_t firsts = commas << 8 | earlier_commas >> 56;
        uint64_t leading_zeros = firsts & ry_mask_of(word, '0');
        uint64_t after_zeros = leading_zeros << 8 | earlier_zeros >> 56;

        if ((digits | commas) != RY_WHOLE_MASK || (firsts & commas) || (after_zeros & digits) ||
            !commas || at + ry_mask_first(commas) - end > RY_JSON_COUNT_DIGITS)
            break;
        end = at + ry_mask_last(commas) + 1;
        earlier_commas = commas;
        earlier_zeros = leading_zeros;
    }
    return end;
}

static bool skip_container(struct ry_json_cursor *cursor)
{
    if (cursor->depth == RY_JSON_MAX_DEPTH)
        return fail(cursor, "nested more than 128 deep");
    struct ry_json_items items = ry_json_enter(cursor);

    /* A list of token ids may be most of a text. */
    if (items.closer == ']' && ry_is_digit(ry_str_at(cursor->text, cursor->at))) {
        size_t end = ry_json_skip_counts(cursor->text, cursor->at);

        items.started = end > cursor->at;
        cursor->at = end - items.started;
    }
    while (ry_json_next(cursor, &items))
        continue;
    return !cursor->problem;
}

bool ry_json_read_value(struct ry_json_cursor *cursor, struct ry_json_value *value)
{
    char first = peek(cursor);
    size_t start = cursor->at;
    bool is_valid;

    if (first == '"') {
        value->type = RY_JSON_STRING;
        is_valid = skip_string(cursor);
    } else if (first == '{' || first == '[') {
        value->type = first == '{' ? RY_JSON_OBJECT : RY_JSON_ARRAY;
        is_valid = skip_container(cursor);
    } else if (ry_is_digit(ry_str_at(cursor->text, start + (first == '-')))) {
        value->type = RY_JSON_NUMBER;
        is_valid = skip_number(cursor);
    } else {
        is_valid = skip_literal(cursor, &value->type);
    }
    value->text = ry_str_slice(cursor->text, start, cursor->at);
    return is_valid;
}

struct ry_json_items ry_json_enter(struct ry_json_cursor *cursor)
{
    struct ry_json_items items = {.closer = peek(cursor) == '{' ? '}' : ']'};

    cursor->at++;
    cursor->depth++;
    return items;
}

static bool read_key(struct ry_json_cursor *cursor, struct ry_json_value *key)
{
    if (peek(cursor) != '"')
        return fail(cursor, "expected a name in double quotes");
    if (!ry_json_read_value(cursor, key))
        return false;
    if (peek(cursor) != ':')
        return fail(cursor, "expected ':'");
    cursor->at++;
    return true;
}

bool ry_json_advance(struct ry_json_cursor *cursor, struct ry_json_items *items)
{
    char next = peek(cursor);

    if (next == items->closer) {
        cursor->at++;
        cursor->depth--;
        return false;
    }
    if (items->started && next != ',')
        return fail(cursor, items->closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    cursor->at += items->started;
    items->started = true;
    return items->closer != '}' || read_key(cursor, &items->key);
}

bool ry_json_next(struct ry_json_cursor *cursor, struct ry_json_items *items)
{
    return ry_json_advance(cursor, items) && ry_json_read_value(cursor, &items->value);
}

bool ry_json_finish(const struct ry_json_cursor *cursor, struct ry_error *error)
{
    if (!cursor->problem && ry_str_skip(cursor->text, cursor->at, ry_is_space) >= cursor->text.size)
        return true;
    return ry_fail(error, "invalid JSON at byte %zu: %s", cursor->at + 1,
                   cursor->problem ? cursor->problem : "text after the object");
}

struct ry_json_value ry_json_member(struct ry_json_value object, const char *key)
{
    struct ry_json_value found = {.type = RY_JSON_NULL};

    if (object.type != RY_JSON_OBJECT)
        return found;
    RY_JSON_FOR_EACH (member, object.text)
        if (ry_str_is(ry_json_string_body(member.key), key))
            found = member.value;
    return found;
}

static bool read_utf16_unit(struct ry_str text, size_t index, uint32_t *unit)
{
    if (!ry_str_has_at(text, index, "\\u"))
        return false;
    *unit = 0;
    for (size_t i = index + 2; i < index + 6; i++) {
        char c = ry_to_lower(ry_str_at(text, i));

        if (!ry_is_digit(c) && (c < 'a' || c > 'f'))
            return false;
        *unit = *unit << 4 | (uint32_t)(ry_is_digit(c) ? c - '0' : c - 'a' + 10);
    }
    return true;
}

size_t ry_json_escape_at(struct ry_str text, size_t index, uint32_t *code)
{
    uint32_t low;

    if (ry_str_at(text, index) != '\\')
        return 0;
    *code = (unsigned char)ry_json_escapes[(unsigned char)ry_str_at(text, index + 1)];
    if (*code)
        return 2;
    if (!read_utf16_unit(text, index, code))
        return 0;
    if (!ry_is_high_surrogate(*code) || !read_utf16_unit(text, index + 6, &low) ||
        !ry_is_low_surrogate(low))
        return 6;
    *code = ry_join_surrogates(*code, low);
    return 12;
}

/* Up to a quote, a bad escape or the end, where it leaves `rest`. NULL data when out of memory. */
static struct ry_str decode(const struct ry_scanner *scanner, struct ry_str *rest,
                            struct ry_arena *arena)
{
    char *decoded = ry_arena_alloc(arena, rest->size + RY_UNESCAPE_SLACK);
    size_t size = 0;

    for (size_t escaped = 1; decoded && escaped;) {
        size_t written;
        uint32_t code;

        *rest = ry_str_from(*rest, scanner->unescape(*rest, decoded + size, &written));
        size += written;
        escaped = 0;
        /* Python writes Chinese as one \u after another. */
        for (size_t step; (step = ry_json_escape_at(*rest, escaped, &code)); escaped += step)
            size += ry_utf8_encode(code, decoded + size);
        *rest = ry_str_from(*rest, escaped);
    }
    return (struct ry_str){decoded, size};
}

bool ry_json_decode(const struct ry_scanner *scanner, struct ry_json_value string,
                    struct ry_arena *arena, struct ry_str *text)
{
    struct ry_str rest = ry_json_string_body(string);

    *text = rest;
    if (!memchr(rest.data, '\\', rest.size))
        return true;
    struct ry_str decoded = decode(scanner, &rest, arena);

    *text = rest.size ? rest : decoded;
    return !rest.size;
}

bool ry_json_read_string(struct ry_json_cursor *cursor, struct ry_arena *arena,
                         struct ry_json_value *value, struct ry_str *text)
{
    size_t start = cursor->at;
    struct ry_str rest = ry_str_from(cursor->text, start + 1);

    if (ry_str_at(cursor->text, start) != '"')
        return false;
    struct ry_str decoded = decode(cursor->scanner, &rest, arena);

    if (!decoded.data || ry_str_at(rest, 0) != '"')
        return false;
    cursor->at = cursor->text.size - rest.size + 1;
    *value = (struct ry_json_value){RY_JSON_STRING, ry_str_slice(cursor->text, start, cursor->at)};
    *text = decoded;
    return true;
}
