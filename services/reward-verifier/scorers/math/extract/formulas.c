/* A box that is an operand, as in \frac{1}{\boxed{2}}, commits to the whole formula. */
#include "reward-verifier/scorers/math/extract/commitments.h"
#include "reward-verifier/scorers/math/extract/stance_words.h"
#include "reward-verifier/scorers/math/lex/units.h"

enum { LONGEST_SIDE = 256 };

enum command { OTHER, FONT, OPERATOR, PREFIX, CONSTANT, ENDS_FORMULA };

static enum command command_kind(struct ry_str name)
{
    static const struct ry_lexicon_row rows[] = {
        {FONT, 0,
         "mathbf boldsymbol bm displaystyle left right big Big bigl bigr large Large LARGE huge "
         "Huge underline"},
        {OPERATOR, 0,
         "times cdot div pm mp cup cap setminus over choose le leq ge geq leqslant geqslant lt gt"},
        {PREFIX, 0,
         "sqrt frac dfrac tfrac binom sin cos tan cot sec csc arcsin arccos arctan log ln exp "
         "lfloor lceil overline"},
        {CONSTANT, 0, "pi alpha beta gamma delta theta lambda sigma phi varphi omega"},
        {ENDS_FORMULA, 0,
         "text textbf textrm mbox quad qquad approx equiv implies Rightarrow Longrightarrow "
         "rightarrow to iff therefore begin end pmod tag"},
    };
    static struct ry_lexicon lexicon = {.rows = rows, .count = RY_COUNT(rows)};
    const struct ry_lexicon_row *row = ry_lexicon_find(&lexicon, name);

    return row ? (enum command)row->kind : OTHER;
}

static struct ry_str letters_before(struct ry_str text, size_t end)
{
    size_t start = end;

    while (end - start < LONGEST_SIDE && ry_is_letter(ry_str_at(text, start - 1)))
        start--;
    return ry_str_slice(text, start, end);
}

/* The name of the command that ends at `end`; empty if none does. */
static struct ry_str command_before(struct ry_str text, size_t end)
{
    struct ry_str name = letters_before(text, end);

    return ry_str_at(text, end - name.size - 1) == '\\' ? name : RY_STR("");
}

static struct ry_str command_at(struct ry_str text, size_t at)
{
    return ry_str_at(text, at) == '\\'
               ? ry_str_slice(text, at + 1, ry_str_skip(text, at + 1, ry_is_letter))
               : RY_STR("");
}

static size_t before_space(struct ry_str text, size_t end)
{
    for (;;) {
        if (ry_is_one_of(ry_str_at(text, end - 1), ",;! ") && ry_str_at(text, end - 2) == '\\')
            end -= 2;
        else if (ry_str_at(text, end - 1) == ' ')
            end--;
        else
            return end;
    }
}

static size_t after_space(struct ry_str text, size_t at)
{
    while (ry_str_at(text, at = ry_str_skip_any(text, at, " ")) == '\\' &&
           ry_is_one_of(ry_str_at(text, at + 1), ",;! "))
        at += 2;
    return at;
}

/* Where the group opens that closes just before `end`, or RY_NOT_FOUND. */
static size_t group_start(struct ry_str text, size_t end)
{
    for (size_t at = end, depth = 0; at-- > 0 && end - at < LONGEST_SIDE;) {
        depth += text.data[at] == '}';
        if (text.data[at] == '{' && --depth == 0)
            return at;
    }
    return RY_NOT_FOUND;
}

static bool ends_operand(struct ry_str text, size_t end)
{
    end = before_space(text, end);
    char c = ry_str_at(text, end - 1);

    if (c == '}')
        return command_kind(command_before(text, group_start(text, end))) != ENDS_FORMULA;
    return ry_is_digit(c) || (c == ')' && ry_str_at(text, end - 2) != '\\') ||
           letters_before(text, end).size == 1 ||
           command_kind(command_before(text, end)) == CONSTANT;
}

static bool starts_operand(struct ry_str text, size_t at)
{
    at = after_space(text, at);
    struct ry_str word = ry_word_at(text, at);
    struct ry_str command = command_at(text, at);

    if (command.size)
        return command_kind(command) != ENDS_FORMULA && !ry_str_is(command, "mathrm");
    return ry_is_digit(ry_str_at(text, at)) || ry_str_at(text, at) == '(' ||
           (word.size == 1 && !ry_unit_find(word) &&
            !(ry_is_one_of(word.data[0], "aAI") && ry_str_at(text, at + 1) == ' '));
}

/* The size of the operator outside ASCII that ends at `end`, or 0. */
static size_t sign_before(struct ry_str text, size_t end)
{
    static const char *const signs[] = {"×", "·", "÷", "−", "±", "√", "≤", "≥"};

    for (size_t i = 0; (ry_str_at(text, end - 1) & 0x80) && i < RY_COUNT(signs); i++)
        if (ry_str_has_at(text, end - strlen(signs[i]), signs[i]))
            return strlen(signs[i]);
    return 0;
}

/* Whether the comma before `end` parts the items in some brackets. */
static bool is_in_brackets(struct ry_str text, size_t end)
{
    for (size_t at = end, depth = 0; at-- > 0 && end - at < LONGEST_SIDE;) {
        char c = text.data[at];

        if (c == '$' || c == '\n' ||
            (letters_before(text, at + 1).size > 1 && !command_before(text, at + 1).size))
            return false;
        at -= letters_before(text, at + 1).size > 1 ? letters_before(text, at + 1).size - 1 : 0;
        depth += ry_is_one_of(c, ")]");
        if (ry_is_one_of(c, "([{") && (c == '{') == (ry_str_at(text, at - 1) == '\\') &&
            depth-- == 0)
            return true;
    }
    return false;
}

static bool is_operand_of_left(struct ry_str text, size_t start)
{
    for (size_t end = start, steps = 0; steps < 8; steps++) {
        bool is_stuck = before_space(text, end) == end;
        char c = ry_str_at(text, (end = before_space(text, end)) - 1);
        struct ry_str command = command_before(text, end);

        if (command.size && command_kind(command) != FONT)
            return command_kind(command) != OTHER && command_kind(command) != ENDS_FORMULA;
        if (command.size || (ry_is_one_of(c, "{(") && ry_str_at(text, end - 2) != '\\')) {
            end -= command.size + 1;
            continue;
        }
        switch (c) {
        case '$':
        case '\n':
            return false;
        case '^':
        case '+':
            return ry_str_line_start(text, end) != end - 1;
        case '-':
            return (is_stuck && ry_str_at(text, end - 2) != '-') || ends_operand(text, end - 1) ||
                   ry_str_at(text, before_space(text, end - 1) - 1) == '=';
        case '*':
        case '/':
        case '<':
        case '>':
        case '&':
        case '_':
            return ends_operand(text, end - 1) && !ry_str_has_at(text, end - 3, "/s>");
        case '.':
        case ':':
            return is_stuck && ry_is_digit(ry_str_at(text, end - 2)) &&
                   ry_is_one_of(ry_str_at(text, end - 3), "$(");
        case '[':
            return ry_str_has_at(text, end - strlen("\\sqrt["), "\\sqrt[");

        case ',':
            return is_in_brackets(text, end - 1);
        default:
            /* "\log_2 \boxed{8}" */
            return sign_before(text, end) ||
                   (ry_is_alnum(c) && ry_str_at(text, end - 2) == '_' &&
                    command_before(text, end - 2).size) ||
                   (is_stuck && ends_operand(text, end) && c != ')');
        }
    }
    return false;
}

/* "$\boxed{3}$ $\pi$" and "\(\boxed{3}\)π", where `at` is at the end of the box's formula. */
static bool has_factor_outside(struct ry_str text, size_t at)
{
    at = ry_str_skip_any(text, at + 1 + (text.data[at] == '\\'), " $");
    at += ry_str_has_at(text, at, "\\(") ? strlen("\\(") : 0;
    return ry_str_is(command_at(text, at), "pi") || ry_str_is(command_at(text, at), "sqrt") ||
           ry_str_has_at(text, at, "π") || ry_str_has_at(text, at, "√");
}

static bool is_operand_of_right(struct ry_str text, size_t start, size_t end)
{
    size_t at = end;

    while (ry_is_one_of(ry_str_at(text, at), "})") || ry_str_has_at(text, at, "\\right"))
        at += text.data[at] == '\\' ? strlen("\\right") : 1;
    bool is_stuck = after_space(text, at) == at;
    char c = ry_str_at(text, at = after_space(text, at));
    char next = ry_str_at(text, at + 1);

    switch (c) {
    case '$':
        return has_factor_outside(text, at);
    case '\n':
    case '\0':
        return false;
    case '\\':
        if (next == ')')
            return has_factor_outside(text, at);
        return command_kind(command_at(text, at)) >= OPERATOR &&
               command_kind(command_at(text, at)) <= CONSTANT;
    case '^':
        at += 1U + (next == '{');
        return !ry_str_has_at(text, at, "\\circ") && !ry_str_has_at(text, at, "\\text") &&
               !ry_str_has_at(text, at, "\\mathrm") && ry_word_at(text, at).size < 2 &&
               ry_str_at(text, at) != 'o';
    case '!':
        return next == '$' || (next == '\\' && ry_is_one_of(ry_str_at(text, at + 2), ")]"));
    case '-':
        return starts_operand(text, at + 1) && is_stuck == (next != ' ');
    case '+':
    case '*':
    case '/':
    case '<':
    case '>':
    case '&':
        return starts_operand(text, at + 1) && !(c == '<' && ry_is_letter(next));
    case ',':
        return starts_operand(text, at + 1) && is_in_brackets(text, start);
    case '.':
    case ':':
        return is_stuck && ry_is_digit(next);
    case '{':
    case '(':
        return is_stuck && ry_word_at(text, at + 1).size < 2;
    default:
        if (ry_str_has_at(text, at, "π") || ry_str_has_at(text, at, "²") ||
            ry_str_has_at(text, at, "³") || sign_before(text, at + 2) || sign_before(text, at + 3))
            return c & 0x80;
        if (is_stuck && ry_is_lower(c) && ry_is_lower(next) &&
            ry_is_one_of(ry_str_at(text, at + 2), "$^"))
            return !ry_unit_find(ry_str_slice(text, at, at + 2)) &&
                   !ry_is_one_of(next, "htd"); /* Not "th". */
        return starts_operand(text, at) &&
               (is_stuck || (ry_is_letter(c) && ry_is_one_of(next, "$^")));
    }
}

/* "x > \boxed{5}" has its x, and "x = 3 + \boxed{5}" has not. */
static size_t formula_start(struct ry_str text, size_t start)
{
    size_t at = start;

    while (at > 0 && start - at < LONGEST_SIDE) {
        char c = text.data[at - 1];
        struct ry_str word = letters_before(text, at);
        size_t group = c == '}' ? group_start(text, at) : RY_NOT_FOUND;

        if (group != RY_NOT_FOUND) {
            if (command_kind(command_before(text, group)) == ENDS_FORMULA)
                break;
            at = group;
        } else if (command_before(text, at).size) {
            if (command_kind(word) == ENDS_FORMULA)
                break;
            at -= word.size + 1;
        } else if (word.size > 1 || ry_is_one_of(c, "$=:\n\"") ||
                   (ry_is_one_of(c, "([") && ry_str_at(text, at - 2) == '\\') ||
                   (c == '.' && text.data[at] == ' ') ||
                   (c == ',' && ry_str_at(text, at - 2) != '\\' && !is_in_brackets(text, at - 1)) ||
                   ((c & 0x80) && !sign_before(text, at))) {
            break;
        } else {
            at -= ry_max(sign_before(text, at), 1);
        }
    }
    return ry_str_skip_any(text, at, " *");
}

static size_t formula_end(struct ry_str text, size_t end)
{
    size_t at = end;

    while (at < text.size && at - end < LONGEST_SIDE) {
        char c = text.data[at];
        struct ry_str command = command_at(text, at);

        if (command.size ? command_kind(command) == ENDS_FORMULA
                         : ry_is_one_of(c, "$=\n\"") || ry_word_at(text, at).size > 2 ||
                               ry_str_has_at(text, at, "or ") || ry_str_has_at(text, at, "is ") ||
                               (c == '\\' && ry_is_one_of(ry_str_at(text, at + 1), ")]\\")) ||
                               (c == '.' && !ry_is_digit(ry_str_at(text, at + 1))))
            break;
        at += 1 + command.size;
    }
    while (at > end && ry_is_one_of(text.data[at - 1], " ,*"))
        at--;
    return at;
}

struct ry_str ry_formula_around(struct ry_str text, size_t start, size_t end, bool is_option)
{
    /* An option's letter may be followed by its text. */
    if (!is_operand_of_left(text, start) && (is_option || !is_operand_of_right(text, start, end)))
        return RY_STR("");
    return ry_str_slice(text, formula_start(text, start), formula_end(text, end));
}
