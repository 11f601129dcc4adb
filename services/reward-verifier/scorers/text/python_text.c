#include "reward-verifier/scorers/text/python_text.h"

#include "common/base/values.h"

#include <math.h>
#include <unicase.h>
#include <unictype.h>

enum { DOTTED_I = 0x130, DOTLESS_I = 0x131, LONG_S = 0x17F, KELVIN_SIGN = 0x212A };

size_t ry_py_next(struct ry_str text, size_t at)
{
    uint32_t code;

    return at < text.size ? at + ry_utf8_decode(text, at, &code) : text.size;
}

struct ry_str ry_py_last_characters(struct ry_str text, size_t count)
{
    size_t start = text.size;

    for (; count && start; count -= (text.data[start] & 0xC0) != 0x80)
        start--;
    return ry_str_from(text, start);
}

static bool is_space(uint32_t code)
{
    if (code < 0x80)
        return ry_is_space((char)code) || (code >= 0x1C && code <= 0x1F);
    return code == 0x85 || uc_is_general_category_withtable(code, UC_CATEGORY_MASK_Z);
}

size_t ry_py_skip_space(struct ry_str text, size_t at)
{
    uint32_t code;

    for (size_t size; at < text.size; at += size) {
        size = ry_utf8_decode(text, at, &code);
        if (!is_space(code))
            break;
    }
    return at;
}

struct ry_str ry_py_strip(struct ry_str text)
{
    size_t start = ry_py_skip_space(text, 0);
    size_t end = start;

    for (size_t at = start; at < text.size; at = ry_py_skip_space(text, end))
        end = ry_py_next(text, at);
    return ry_str_slice(text, start, end);
}

bool ry_py_is_word(uint32_t code)
{
    if (code < 0x80)
        return ry_is_alnum((char)code) || code == '_';
    return uc_is_general_category_withtable(code, UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_N);
}

bool ry_py_is_digits(struct ry_str text)
{
    for (size_t at = 0; at < text.size; at = ry_py_next(text, at))
        if (uc_digit_value(ry_py_code_at(text, at)) < 0)
            return false;
    return text.size > 0;
}

char ry_py_as_letter(uint32_t code)
{
    if (code < 0x80)
        return (char)(ry_is_letter((char)code) ? ry_to_lower((char)code) : '\0');
    if (code == DOTTED_I || code == DOTLESS_I)
        return 'i';
    return (char)(code == LONG_S ? 's' : code == KELVIN_SIGN ? 'k' : '\0');
}

size_t ry_py_match_word(struct ry_str text, size_t at, const char *word)
{
    for (uint32_t code; *word; word++) {
        if (at >= text.size)
            return 0;
        at += ry_utf8_decode(text, at, &code);
        if (ry_py_as_letter(code) != *word)
            return 0;
    }
    return at;
}

static bool is_ascii(char c)
{
    return (signed char)c >= 0;
}

/* Whether the first character from `at` on that is no accent or apostrophe has case. */
static bool word_goes_on(struct ry_str text, size_t at)
{
    for (uint32_t code; at < text.size;) {
        at += ry_utf8_decode(text, at, &code);
        if (!uc_is_property_case_ignorable(code))
            return uc_is_property_cased(code);
    }
    return false;
}

/* Not u8_tolower, for which an apostrophe ends a word and so makes a sigma final. */
static struct ry_str lower_beyond_ascii(struct ry_str text, struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    bool is_in_word = false;

    for (size_t at = 0; at < text.size;) {
        char encoded[4];
        uint32_t code;

        at += ry_utf8_decode(text, at, &code);
        bool is_final_sigma = code == U'Σ' && is_in_word && !word_goes_on(text, at);
        size_t size = ry_utf8_encode(is_final_sigma ? U'ς' : uc_tolower(code), encoded);

        ry_buffer_append(&out,
                         code == DOTTED_I ? RY_STR("i\u0307") : (struct ry_str){encoded, size});
        if (!uc_is_property_case_ignorable(code))
            is_in_word = uc_is_property_cased(code);
    }
    return ry_arena_take(arena, &out);
}

struct ry_str ry_py_lower(struct ry_str text, struct ry_arena *arena)
{
    if (ry_str_skip(text, 0, is_ascii) < text.size)
        return lower_beyond_ascii(text, arena);
    char *lower = ry_arena_alloc(arena, text.size + 1);

    for (size_t i = 0; lower && i < text.size; i++)
        lower[i] = ry_to_lower(text.data[i]);
    return lower ? (struct ry_str){lower, text.size} : text;
}

struct ry_str ry_py_replace(struct ry_str text, const char *old, const char *with,
                            struct ry_arena *arena)
{
    struct ry_buffer out = {0};
    size_t start = 0;

    for (size_t at; (at = ry_str_find(text, start, old)) != RY_NOT_FOUND;
         start = at + strlen(old)) {
        ry_buffer_append(&out, ry_str_slice(text, start, at));
        ry_buffer_append(&out, ry_str_of(with));
    }
    if (!start)
        return text;
    ry_buffer_append(&out, ry_str_from(text, start));
    return ry_arena_take(arena, &out);
}

struct ry_str ry_py_replace_each(struct ry_str text, const char *const *pairs,
                                 struct ry_arena *arena)
{
    for (; *pairs; pairs += 2)
        text = ry_py_replace(text, pairs[0], pairs[1], arena);
    return text;
}

uint32_t ry_py_code_at(struct ry_str text, size_t at)
{
    uint32_t code = 0;

    if (at < text.size)
        ry_utf8_decode(text, at, &code);
    return code;
}

bool ry_py_read_float(struct ry_str text, double *value)
{
    char ascii[RY_LONGEST_NUMBER];
    size_t size = 0;

    text = ry_py_strip(text);
    for (size_t at = 0; at < text.size;) {
        uint32_t code;

        at += ry_utf8_decode(text, at, &code);
        int digit = uc_decimal_value(code);

        if (code == '_' && size && ry_is_digit(ascii[size - 1]) &&
            uc_decimal_value(ry_py_code_at(text, at)) >= 0)
            continue;
        if (size == sizeof ascii ||
            (digit < 0 && (code >= 0x80 || !ry_is_one_of((char)code, "+-.eE"))))
            return false;
        ascii[size++] = (char)(digit < 0 ? (int)code : '0' + digit);
    }
    return ry_str_read_number((struct ry_str){ascii, size}, value);
}

struct ry_str ry_py_int_text(double value, struct ry_arena *arena)
{
    return fabs(value) < 1 ? RY_STR("0") : ry_str_of(ry_arena_format(arena, "%.0f", trunc(value)));
}

struct ry_str ry_py_box_at(struct ry_str text, size_t at)
{
    size_t start = at + strlen("\\boxed{");

    if (!ry_str_has_at(text, at, "\\boxed{"))
        return (struct ry_str){0};
    for (size_t end = start, depth = 1; end < text.size; end++) {
        depth += text.data[end] == '{';
        if (text.data[end] == '}' && --depth == 0)
            return ry_str_slice(text, start, end);
    }
    return (struct ry_str){0};
}
