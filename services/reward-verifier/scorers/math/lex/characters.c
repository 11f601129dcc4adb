#include "reward-verifier/scorers/math/lex/characters.h"

#include "common/base/buffer.h"
#include "reward-verifier/scorers/math/lex/vocabulary.h"

#include <unictype.h>

enum { LONGEST_COMMAND = 24 };

static const char *const spelled_out[][2] = {
    {"½", "\\frac{1}{2}"}, {"⅓", "\\frac{1}{3}"}, {"⅔", "\\frac{2}{3}"}, {"¼", "\\frac{1}{4}"},
    {"¾", "\\frac{3}{4}"}, {"⅕", "\\frac{1}{5}"}, {"⅖", "\\frac{2}{5}"}, {"⅗", "\\frac{3}{5}"},
    {"⅘", "\\frac{4}{5}"}, {"⅙", "\\frac{1}{6}"}, {"⅚", "\\frac{5}{6}"}, {"⅛", "\\frac{1}{8}"},
    {"⅜", "\\frac{3}{8}"}, {"⅝", "\\frac{5}{8}"}, {"⅞", "\\frac{7}{8}"}, {"℃", "°C"},
    {"℉", "°F"},           {"″", "''"},           {"，", ", "},          {"<sup>", "^{"},
    {"</sup>", "}"},       {"<sub>", "_{"},       {"</sub>", "}"},       {"&lt;", "<"},
    {"&gt;", ">"},         {"&amp;", "&"},        {"&minus;", "-"},      {"&nbsp;", " "},
    {"\u066B", "."},       {"\u066C", ","},       {"\u066A", "%"},
};

bool ry_is_blank_character(uint32_t code)
{
    return code <= ' ' || (code >= 0x7F && code <= 0xA0) || (code >= 0x2000 && code <= 0x200F) ||
           (code >= 0x2028 && code <= 0x202F) || (code >= 0x205F && code <= 0x2064) ||
           code == 0x3000 || code == 0xFEFF || code == RY_REPLACEMENT_CHARACTER;
}

/* Ticks, the end-of-proof square, and emoji. A cross is not among them: it takes an answer back. */
static bool is_decoration(uint32_t code)
{
    return code == 0x2705 || code == 0x2713 || code == 0x2714 || code == 0x220E || code == 0xFE0F ||
           (code >= 0x1F300 && code <= 0x1FAFF);
}

static char raised(uint32_t code)
{
    if (code >= 0x2070 && code <= 0x207F)
        return "0i\0\000456789+-=()n"[code - 0x2070];
    if (code == 0xB2 || code == 0xB3)
        return (char)('2' + code - 0xB2);
    if (code == 0x2E3)
        return 'x';
    return code == 0xB9 ? '1' : '\0';
}

static char lowered(uint32_t code)
{
    if (code >= 0x2080 && code <= 0x208E)
        return "0123456789+-=()"[code - 0x2080];
    return code == 0x2099 ? 'n' : '\0';
}

/* Full-width ASCII, the digits of any script, and the styled alphabets of mathematical Unicode. */
static char unstyled(uint32_t code)
{
    if (code >= 0xFF01 && code <= 0xFF5E)
        return (char)(code - 0xFF01 + '!');
    if (code > 0x7F && uc_decimal_value(code) >= 0)
        return (char)('0' + uc_decimal_value(code));
    if (code < 0x1D400 || code > 0x1D6A3)
        return '\0';
    uint32_t letter = (code - 0x1D400) % 52;

    return (char)(letter < 26 ? 'A' + letter : 'a' + letter - 26);
}

static size_t copy_script(struct ry_str text, size_t at, char (*plain)(uint32_t),
                          struct ry_buffer *out)
{
    ry_buffer_append(out, plain == raised ? RY_STR("^{") : RY_STR("_{"));
    while (at < text.size) {
        uint32_t code;
        size_t size = ry_utf8_decode(text, at, &code);

        if (!plain(code))
            break;
        ry_buffer_append_char(out, plain(code));
        at += size;
    }
    ry_buffer_append_char(out, '}');
    return at;
}

/* The letter that a control character was before "\f" or the like was taken for an escape. */
static char lost_command_letter(struct ry_str text, size_t at)
{
    char command[LONGEST_COMMAND] = "\\";
    char control = text.data[at];

    if (control < '\a' || control > '\r')
        return '\0';
    struct ry_str rest = ry_str_slice(text, at + 1, ry_str_skip(text, at + 1, ry_is_letter));

    if (rest.size < 2 || rest.size + 2 > sizeof command)
        return '\0';
    command[1] = "abtnvfr"[control - '\a'];
    memcpy(command + 2, rest.data, rest.size);
    return (char)(ry_vocabulary_find((struct ry_str){command, rest.size + 2}) ? command[1] : '\0');
}

/* Text escaped once too often has no lone backslash, and some command behind a pair. */
static bool has_doubled_backslashes(struct ry_str text)
{
    bool has_command = false;

    for (size_t at = 0; (at = ry_str_find(text, at, "\\")) != RY_NOT_FOUND;) {
        size_t end = ry_str_skip_any(text, at, "\\");

        if ((end - at) % 2)
            return false;
        at = ry_str_skip(text, end, ry_is_letter);
        has_command |= ry_vocabulary_find(ry_str_slice(text, end - 1, ry_max(at, end + 1))) != NULL;
    }
    return has_command;
}

static size_t copy_character(struct ry_str text, size_t at, struct ry_buffer *out)
{
    uint32_t code;
    size_t size = ry_utf8_decode(text, at, &code);
    char letter = lost_command_letter(text, at);

    for (size_t i = 0; i < RY_COUNT(spelled_out) && (code > 0x7F || code == '<' || code == '&');
         i++) {
        if (ry_str_has_at(text, at, spelled_out[i][0])) {
            ry_buffer_append(out, ry_str_of(spelled_out[i][1]));
            return at + strlen(spelled_out[i][0]);
        }
    }
    if (raised(code) || lowered(code))
        return copy_script(text, at, raised(code) ? raised : lowered, out);
    if (letter) {
        ry_buffer_append_char(out, '\\');
        ry_buffer_append_char(out, letter);
    } else if (ry_is_blank_character(code) || is_decoration(code)) {
        ry_buffer_append_char(out, code == '\n' ? '\n' : ' ');
    } else if (unstyled(code)) {
        ry_buffer_append_char(out, unstyled(code));
    } else {
        ry_buffer_append(out, ry_str_slice(text, at, at + size));
    }
    return at + size;
}

static bool is_plain(struct ry_str text)
{
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];

        if (c < ' ' || c > '~' || c == '<' || c == '&' ||
            (c == '\\' && ry_str_at(text, i + 1) == c))
            return false;
    }
    return true;
}

struct ry_str ry_plain_characters(struct ry_str text, struct ry_arena *arena)
{
    if (is_plain(text))
        return text;
    struct ry_buffer out = {0};
    bool is_doubled = has_doubled_backslashes(text);

    for (size_t at = 0; at < text.size;)
        at = copy_character(text, at + (is_doubled && text.data[at] == '\\'), &out);
    text = ry_arena_copy(arena, ry_buffer_text(&out));
    arena->failed |= out.failed;
    ry_buffer_free(&out);
    return text;
}
