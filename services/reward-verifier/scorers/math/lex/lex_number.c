/* Numbers: digit grouping, decimal marks, repeating digits, E notation and bases. */
#include "reward-verifier/scorers/math/lex/lexer.h"
#include "reward-verifier/scorers/math/lex/words.h"

enum { GROUP_SIZE = 3, LARGEST_BASE = 36, LONGEST_NUMERAL = 256, LONGEST_SUFFIX = 32 };

/* The canonical spelling of a number, as it is put together. */
struct spelling {
    struct ry_lexer *lexer;
    char *bytes;
    size_t size;
};

static void put(struct spelling *out, struct ry_str part)
{
    for (size_t i = 0; i < part.size; i++) {
        char *bytes = ry_arena_grow(out->lexer->arena, out->bytes, out->size, 1);

        if (!bytes)
            return;
        bytes[out->size++] = part.data[i];
        out->bytes = bytes;
    }
}

static struct ry_str digits_at(struct ry_str text, size_t at)
{
    return ry_str_slice(text, at, ry_str_skip(text, at, ry_is_digit));
}

static struct ry_str take_digits(struct ry_lexer *lexer)
{
    struct ry_str digits = digits_at(lexer->text, lexer->at);

    lexer->at += digits.size;
    return digits;
}

RY_INLINE bool take(struct ry_lexer *lexer, const char *spelling)
{
    bool found = ry_str_has_at(lexer->text, lexer->at, spelling);

    lexer->at += found ? strlen(spelling) : 0;
    return found;
}

/* The size of the mark at `at`, if it is followed by one whole group of digits. */
static size_t group_mark_size(struct ry_str text, size_t at)
{
    static const char *const marks[] = {",\\! ", ",\\!", ", \\!", "{,}", ",",
                                        "\\,",   "\\ ",  "~",     " "};

    RY_UNROLLED
    for (size_t i = 0; i < RY_COUNT(marks); i++) {
        if (ry_str_has_at(text, at, marks[i]) &&
            digits_at(text, at + strlen(marks[i])).size == GROUP_SIZE)
            return strlen(marks[i]);
    }
    return 0;
}

/* Plain commas may separate items instead. They do inside brackets, and in a run such as 5,120,13
 * that is not all whole groups. No item starts with a zero. */
static bool commas_group_digits(struct ry_lexer *lexer, size_t end, bool has_leading_zero)
{
    struct ry_str text = lexer->text;

    if (lexer->at < lexer->list_end ||
        (ry_str_at(text, end) == ',' && ry_is_digit(ry_str_at(text, end + 1)))) {
        lexer->list_end = end;
        return false;
    }
    if (has_leading_zero)
        return true;
    if (lexer->open_brackets)
        return ry_str_has_at(text, end, ", ");
    if (lexer->flags & RY_READ_COMMAS_AS_LIST)
        return false;
    lexer->other_readings |= RY_READ_COMMAS_AS_LIST;
    return true;
}

static bool follows_list_comma(struct ry_str text, size_t start)
{
    return ry_str_at(text, start - 1) == ',' && ry_is_digit(ry_str_at(text, start - 2));
}

static void take_groups(struct ry_lexer *lexer, struct ry_str lead, struct spelling *out)
{
    struct ry_str text = lexer->text;
    size_t end = lexer->at;
    bool has_leading_zero = false;
    bool is_plain_comma = ry_str_at(text, end) == ',' && ry_is_digit(ry_str_at(text, end + 1));

    if (lead.size == 0 || lead.size > GROUP_SIZE || lead.data[0] == '0' || end < lexer->list_end ||
        (is_plain_comma && follows_list_comma(text, end - lead.size)))
        return;
    for (size_t mark; (mark = group_mark_size(text, end)); end += mark + GROUP_SIZE)
        has_leading_zero |= text.data[end + mark] == '0';
    if (end == lexer->at || (text.data[lexer->at] == ' ' && ry_str_at(text, end) == '/') ||
        (is_plain_comma && !commas_group_digits(lexer, end, has_leading_zero)))
        return;
    for (; lexer->at < end; lexer->at++)
        if (ry_is_digit(text.data[lexer->at]))
            put(out, ry_str_slice(text, lexer->at, lexer->at + 1));
}

static bool take_decimal_mark(struct ry_lexer *lexer)
{
    struct ry_str rest = ry_str_from(lexer->text, lexer->at);
    size_t comma = ry_str_has_at(rest, 0, "{,}") ? 3 : ry_str_at(rest, 0) == ',';

    if (ry_str_at(rest, 0) == '.') {
        bool has_digits = ry_is_digit(ry_str_at(rest, 1)) || ry_str_has_at(rest, 1, "\\overline") ||
                          ry_str_has_at(rest, 1, "\\bar") ||
                          (ry_str_has_at(rest, 1, "\\dot") && ry_str_at(rest, 5) != 's') ||
                          (ry_str_at(rest, 1) == '(' && ry_is_digit(ry_str_at(rest, 2)));

        /* A point with nothing after it, as in "2., 3.", is dropped. */
        lexer->at += has_digits || ry_is_one_of(ry_str_at(rest, 1), ",}/*");
        return has_digits;
    }
    if (!comma || !ry_is_digit(ry_str_at(rest, comma)))
        return false;
    /* Braces take the space after a comma away, which nobody does in a list. */
    if (comma == 1 && !(lexer->flags & RY_READ_DECIMAL_COMMA)) {
        lexer->other_readings |= RY_READ_DECIMAL_COMMA;
        return false;
    }
    lexer->at += comma;
    return true;
}

/* The digits under an accent: in braces, or the next one. Empty, and nothing taken, otherwise. */
static struct ry_str take_accented(struct ry_lexer *lexer, const char *accent)
{
    size_t start = lexer->at;

    lexer->at = ry_str_skip(lexer->text, start, ry_is_space);
    if (take(lexer, accent)) {
        lexer->at = ry_str_skip(lexer->text, lexer->at, ry_is_space);
        if (ry_is_digit(ry_str_at(lexer->text, lexer->at))) {
            lexer->at++;
            return ry_str_slice(lexer->text, lexer->at - 1, lexer->at);
        }
        struct ry_str digits = take(lexer, "{") ? take_digits(lexer) : RY_STR("");

        if (digits.size && take(lexer, "}"))
            return digits;
    }
    lexer->at = start;
    return RY_STR("");
}

/* The shortest block that ends `digits` twice, or three times if it is one digit. */
static struct ry_str evident_period(struct ry_str digits)
{
    for (size_t size = 1; size <= 12; size++) {
        size_t span = size == 1 ? 3 : 2 * size;
        struct ry_str tail = ry_str_from(digits, digits.size - span);

        if (span <= digits.size && memcmp(tail.data, tail.data + size, span - size) == 0)
            return ry_str_from(tail, span - size);
    }
    return RY_STR("");
}

static struct ry_str take_period(struct ry_lexer *lexer, struct ry_str decimals)
{
    struct ry_str period = take_accented(lexer, "\\overline");

    if (!period.size)
        period = take_accented(lexer, "\\bar");
    if (period.size)
        return period;
    if (take(lexer, "...") || take(lexer, "…") || take(lexer, "\\ldots") || take(lexer, "\\dots") ||
        take(lexer, "\\cdots"))
        return evident_period(decimals);
    period = digits_at(lexer->text, lexer->at + 1);
    size_t end = lexer->at + period.size + 2;

    /* 0.1(6) with anything after it is more likely a product. */
    if (ry_str_at(lexer->text, lexer->at) != '(' || ry_str_at(lexer->text, end - 1) != ')' ||
        !period.size || (decimals.size && (lexer->count > 1 || end < lexer->text.size)))
        return RY_STR("");
    lexer->at = end;
    return period;
}

static void take_decimals(struct ry_lexer *lexer, struct spelling *out)
{
    struct ry_str decimals = take_digits(lexer);
    struct ry_str dotted = take_accented(lexer, "\\dot");
    struct ry_str period = dotted.size ? dotted : take_period(lexer, decimals);

    put(out, out->size ? RY_STR(".") : RY_STR("0."));
    put(out, decimals);
    if (!period.size)
        return;
    put(out, RY_STR("("));
    put(out, period);
    if (dotted.size) {
        put(out, take_digits(lexer));
        put(out, take_accented(lexer, "\\dot"));
    }
    put(out, RY_STR(")"));
}

static void take_exponent(struct ry_lexer *lexer)
{
    char mark = ry_str_at(lexer->text, lexer->at);
    char sign = ry_str_at(lexer->text, lexer->at + 1);
    size_t start = lexer->at + 1 + (sign == '+' || sign == '-');
    size_t end = ry_str_skip(lexer->text, start, ry_is_digit);

    if (ry_to_lower(mark) != 'e' || end == start)
        return;
    if (mark == 'e' && !ry_is_digit(sign)) {
        if (lexer->flags & RY_READ_E_AS_CONSTANT)
            return;
        lexer->other_readings |= RY_READ_E_AS_CONSTANT;
    }
    ry_lexer_emit(lexer, RY_TOKEN_EXPONENT, 0,
                  ry_str_slice(lexer->text, start - (sign == '-'), end));
    lexer->at = end;
}

static const char *ordinal_suffix_of(struct ry_str digits)
{
    char last = ry_str_at(digits, digits.size - 1);

    if (ry_str_at(digits, digits.size - 2) == '1')
        return "th";
    return last == '1' ? "st" : last == '2' ? "nd" : last == '3' ? "rd" : "th";
}

/* Takes the "st" of 21st, in any font and raised or not. */
static bool take_ordinal_suffix(struct ry_lexer *lexer)
{
    struct ry_str text = ry_str_slice(lexer->text, 0, lexer->at + LONGEST_SUFFIX);
    struct ry_str digits = ry_lexer_before(lexer, 1)->text;
    size_t at = lexer->at;
    size_t braces = 0;

    if (!ry_is_one_of(ry_str_at(text, at), "^\\snrt") || !ry_str_is_digits(digits))
        return false;
    for (at += text.data[at] == '^';
         ry_is_one_of(ry_str_at(text, at), "{\\ ") || (braces && ry_str_at(text, at) == '-');
         at++) {
        braces += text.data[at] == '{';
        if (text.data[at] != '\\')
            continue;
        if (!ry_str_has_at(text, at, "\\text") && !ry_str_has_at(text, at, "\\math") &&
            !ry_str_has_at(text, at, "\\rm") && !ry_str_has_at(text, at, "\\mbox"))
            return false;
        at = ry_str_skip(text, at + 1, ry_is_letter) - 1;
    }
    /* In 2nd+1 the letters are variables. */
    if (!ry_str_has_at(text, at, ordinal_suffix_of(digits)) ||
        ry_is_alnum(ry_str_at(text, at + 2)) ||
        (!braces && (lexer->open_groups || ry_is_one_of(ry_str_at(text, at + 2), "+/^_("))))
        return false;
    for (at += 2; braces; braces--) {
        at = ry_str_skip_any(text, at, " ");
        if (ry_str_at(text, at++) != '}')
            return false;
    }
    lexer->at = at;
    return true;
}

/* Without braces an argument of \frac is one digit: \frac58. */
static bool is_fraction_argument(const struct ry_lexer *lexer)
{
    const struct ry_token *last = ry_lexer_before(lexer, 1);
    size_t first_argument = last->kind == RY_TOKEN_GROUP_CLOSE ? lexer->count - last->partner : 1;

    return last->kind == RY_TOKEN_FRACTION ||
           (last->kind != RY_TOKEN_GROUP_OPEN &&
            ry_lexer_before(lexer, first_argument + 1)->kind == RY_TOKEN_FRACTION);
}

void ry_lex_number(struct ry_lexer *lexer)
{
    struct spelling out = {.lexer = lexer};
    enum ry_token_kind before = ry_lexer_before(lexer, 1)->kind;

    if (is_fraction_argument(lexer) && ry_is_digit(lexer->text.data[lexer->at])) {
        ry_lexer_emit(lexer, RY_TOKEN_NUMBER, 0,
                      ry_str_slice(lexer->text, lexer->at, lexer->at + 1));
        lexer->at++;
        return;
    }
    struct ry_str lead = take_digits(lexer);

    put(&out, lead);
    if (before != RY_TOKEN_POWER && before != RY_TOKEN_SUBSCRIPT)
        take_groups(lexer, lead, &out);
    if (take_decimal_mark(lexer))
        take_decimals(lexer, &out);
    ry_lexer_emit(lexer, RY_TOKEN_NUMBER, 0, (struct ry_str){out.bytes, out.size});
    if (before == RY_TOKEN_POWER || before == RY_TOKEN_SUBSCRIPT || !take_ordinal_suffix(lexer))
        take_exponent(lexer);
}

/* Reads _8, _{16}, _{(2)} or _{\text{eight}} at `at`. Returns the base, or 0, and where it ends. */
static int read_base(struct ry_str text, size_t at, size_t *end)
{
    size_t braces = 0;
    int base = 0;

    for (at++;; at++) {
        at = ry_str_skip_any(text, at, " (");
        if (ry_str_at(text, at) == '\\')
            at = ry_str_skip(text, at + 1, ry_is_letter);
        if (ry_str_at(text, at) != '{')
            break;
        braces++;
    }
    *end = ry_str_skip(text, at, ry_is_digit(ry_str_at(text, at)) ? ry_is_digit : ry_is_letter);
    if (ry_word_class(ry_str_slice(text, at, *end), &base) != RY_WORD_NUMBER)
        for (base = 0; ry_is_digit(ry_str_at(text, at)) && base <= LARGEST_BASE; at++)
            base = 10 * base + text.data[at] - '0';
    for (; braces; braces--) {
        *end = ry_str_skip_any(text, *end, " )");
        if (ry_str_at(text, (*end)++) != '}')
            return 0;
    }
    return base >= 2 && base <= LARGEST_BASE ? base : 0;
}

static bool fits_base(struct ry_str digits, int base)
{
    bool has_digit = false;

    for (size_t i = 0; i < digits.size; i++) {
        char c = ry_to_lower(digits.data[i]);

        has_digit |= ry_is_digit(c);
        /* In 2x_{12} the subscript is the letter's. A digit too large is the writer's mistake. */
        if (ry_is_letter(c) &&
            (c - 'a' + 10 >= base || (ry_is_lower(digits.data[i]) && base != 16)))
            return false;
    }
    return digits.size && (has_digit || (digits.size > 1 && base == 16));
}

static bool is_numeral_character(char c)
{
    return ry_is_alnum(c) || c == '.';
}

bool ry_lex_numeral(struct ry_lexer *lexer)
{
    struct ry_str text = ry_str_slice(lexer->text, 0, lexer->at + LONGEST_NUMERAL);
    bool in_parentheses = text.data[lexer->at] == '(';
    size_t start = lexer->at + in_parentheses;
    size_t stop = ry_str_skip(text, start, is_numeral_character);
    bool ends_font = !in_parentheses && ry_str_at(text, stop) == '}' && lexer->open_braces &&
                     !lexer->braces[lexer->open_braces - 1].is_group;
    size_t subscript = stop + (in_parentheses || ends_font);
    enum ry_token_kind before = ry_lexer_before(lexer, 1)->kind;
    size_t end;

    if (ry_str_at(text, subscript) != '_' || (in_parentheses && ry_str_at(text, stop) != ')') ||
        before == RY_TOKEN_POWER || before == RY_TOKEN_SUBSCRIPT)
        return false;
    struct ry_str digits = ry_str_slice(text, start, stop);
    int base = read_base(text, subscript, &end);

    if (!base || !fits_base(digits, base))
        return false;
    ry_lexer_emit(lexer, RY_TOKEN_NUMERAL, base, digits);
    lexer->at = stop;
    if (ends_font)
        ry_lex_closing_brace(lexer);
    lexer->at = end;
    return true;
}
