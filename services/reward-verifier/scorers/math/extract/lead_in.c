/* The words that lead up to a commitment, read backwards. */
#include "reward-verifier/scorers/math/extract/prose.h"
#include "reward-verifier/scorers/math/extract/stance.h"

enum { MOST_WORDS = 24, LONGEST_RIVAL = 96 };

struct reading {
    struct ry_lead_in lead_in;
    unsigned sentence; /* The roles that have been passed. */
    unsigned clause;   /* The same, in the commitment's own clause. */
    unsigned next;     /* Those of the word after this one. */
    bool is_negated;
    bool is_operand;
    bool is_named;       /* As in "x = \boxed{5}": an operator before that is x's. */
    bool opens_sentence; /* This word does. */
};

/* Steps back over space, delimiters, emphasis, fonts, tags and a name such as "x =". */
RY_INLINE size_t before_decoration(struct ry_str text, size_t end)
{
    for (;;) {
        char c = ry_str_at(text, end - 1);
        size_t name = end - 1;

        if (ry_is_lower(c))
            return end;
        if (ry_is_one_of(c, " $*}\"")) {
            end--;
        } else if (ry_is_one_of(c, "([,;") && ry_str_at(text, end - 2) == '\\') {
            end -= 2;
        } else if (c == '{' || c == '<') {
            name -= ry_word_before(text, name).size;
            end = ry_str_at(text, name - 1) == '\\' ? name - 1 : end - 1;
        } else if (c == '=') {
            while (end - name < 8 && ry_is_one_of(ry_str_at(text, name - 1), " _{}0123456789"))
                name--;
            if (!ry_is_letter(ry_str_at(text, name - 1)) ||
                !ry_is_one_of(ry_str_at(text, name - 2), " $("))
                return end;
            end = name - 1;
        } else {
            return end;
        }
    }
}

static void pass_in_clause(struct reading *reading, unsigned roles)
{
    unsigned after = reading->clause;

    /* In "the one that is not true is", the "not" is a part of the subject. */
    bool reaches = (!(after & RY_ROLE_IS) || (after & RY_ROLE_REPORTS)) && !(after & RY_ROLE_IF);

    if (roles & RY_ROLE_DOUBTS)
        reading->is_negated = true;
    else if (roles & (RY_ROLE_NOT | RY_ROLE_NO))
        reading->is_negated = !reading->is_negated && reaches;
    else if (roles & RY_ROLE_WRONG)
        reading->is_negated |= (after & RY_ROLE_REPORTS) || (reading->next & RY_ROLE_ANSWER) ||
                               ((after & RY_ROLE_ANSWER) && !(after & RY_ROLE_IS));
    else if (roles & RY_ROLE_CONTRAST)
        reading->is_negated |= (reading->next & RY_ROLE_THAN) != 0;
    else if (roles & RY_ROLE_IF)
        reading->lead_in.denies |=
            (after & RY_ROLE_IS) && ((after & RY_ROLE_ANSWER) || reading->opens_sentence) &&
            !(after & (RY_ROLE_THEN | RY_ROLE_WRONG | RY_ROLE_NOT | RY_ROLE_OWN));
    else if (roles & RY_ROLE_MAYBE)
        reading->lead_in.denies |= (reading->next & RY_ROLE_REPORTS) && (after & RY_ROLE_IS);
    else if (roles & RY_ROLE_OPERATES)
        reading->is_operand |= !(after & RY_ROLE_IS) && !reading->is_named;
    else if (roles & RY_ROLE_IS)
        reading->lead_in.denies |= reading->is_operand;
    else if (roles & RY_ROLE_ANSWER)
        reading->lead_in.denies |= (after & RY_ROLE_BOUND) && (reading->next & RY_ROLE_IS);
    reading->clause |= roles;
}

/* In "half of 24, or" and "5 plus 7, or", the last number is not what is offered. */
static bool is_operator_word(struct ry_str word)
{
    return ry_str_is(word, "by") || ry_str_is(word, "of") || ry_str_is(word, "than") ||
           (ry_roles_of(word) & RY_ROLE_OPERATES);
}

/* The value that ends the text, but for its unit. */
static struct ry_str last_value(struct ry_str text)
{
    bool has_comma = ry_str_ends_with(text, ", ");

    while (ry_is_one_of(ry_str_at(text, text.size - 1), ",.;( \n*"))
        text.size--;
    if (ry_str_ends_with(text, "\\text{"))
        text = ry_str_trim(ry_str_slice(text, 0, text.size - strlen("\\text{")));
    struct ry_str word = ry_word_before(text, text.size - ry_str_ends_with(text, ")"));

    if (ry_is_option_label(word) && word.data[0] != 'I')
        return word;
    size_t from = text.size - ry_min(text.size, LONGEST_RIVAL);

    from += ry_str_line_start(ry_str_from(text, from), text.size - from);
    if (ry_str_count(ry_str_from(text, from), "$") % 2 && ry_str_ends_with(text, "$"))
        from = ry_str_find(text, from, "$") + 1; /* It closes a formula that starts earlier. */
    struct ry_mentions mentions = {.pieces.text = ry_str_from(text, from)};
    struct ry_mention mention;
    struct ry_str last = {0};

    while (ry_next_mention(&mentions, &mention))
        last =
            has_comma && is_operator_word(mention.word_before) ? (struct ry_str){0} : mention.text;
    if (!last.size)
        return last;
    size_t end = (size_t)(last.data - text.data) + last.size;
    size_t unit = ry_str_skip_any(text, end, " $");

    return unit + ry_word_at(text, unit).size >= text.size ? last : (struct ry_str){0};
}

RY_INLINE bool ends_with_any(struct ry_str text, const char *one, const char *other,
                             const char *third)
{
    return ry_str_ends_with(text, one) || ry_str_ends_with(text, other) ||
           ry_str_ends_with(text, third);
}

/* "~~\boxed{7}~~", and "3 + $\boxed{7}$", where the box has its formula to itself. */
static bool is_struck_out_or_added(struct ry_str before)
{
    return ry_str_ends_with(before, " ~~") || ry_str_is(before, "~~") ||
           ry_str_ends_with(before, "\n~~") || ry_str_ends_with(before, " +") ||
           ry_str_ends_with(before, "×");
}

/* "One of 3, 5," and "between 3 and". */
static bool ends_in_list_of_choices(struct ry_str before)
{
    if (ry_str_ends_with(before, " and"))
        before.size -= strlen(" and");
    else if (!ry_str_ends_with(before, ","))
        return false;
    while (ry_is_one_of(ry_str_at(before, before.size - 1), "0123456789,$ ./-"))
        before.size--;
    return ends_with_any(before, "one of", "either", "between") ||
           ends_with_any(before, "ossible answers:", "andidates:", "ossibilities:");
}

static bool is_denied_by_sign(struct ry_str before, bool is_named)
{
    if (!ry_is_one_of(ry_str_at(before, before.size - 1), "qed,~+\xA0\x97"))
        return false; /* The usual case, by the last bytes of all that follows. */
    return ends_with_any(before, "\\neq", "\\ne", "≠") || ends_in_list_of_choices(before) ||
           (!is_named && is_struck_out_or_added(before));
}

struct ry_lead_in ry_read_lead_in(struct ry_str before, unsigned roles)
{
    struct reading reading = {.sentence = roles, .clause = roles, .next = roles};
    struct ry_lead_in *lead_in = &reading.lead_in;
    bool is_in_clause = true;
    size_t end = before_decoration(before, before.size);
    struct ry_str rest = ry_str_slice(before, 0, end);

    for (size_t at = end; at < before.size; at++)
        reading.is_named |= before.data[at] == '=';
    if (is_denied_by_sign(rest, reading.is_named) ||
        ends_with_any(before, "cancel{", "\\sout{", "<del>"))
        return (struct ry_lead_in){.denies = true};
    if (ry_str_ends_with(rest, "\\approx") || ry_str_ends_with(rest, "≈"))
        return (struct ry_lead_in){.approximates = true};
    for (size_t count = 0; count < MOST_WORDS; count++) {
        char c = ry_str_at(before, end - 1);
        struct ry_str word =
            ry_is_letter(c) || (c & 0x80) ? ry_word_before(before, end) : RY_STR("");

        if (ry_is_one_of(c, ",;(")) {
            lead_in->is_whole_clause = true;
            is_in_clause = false;
        } else if (c == ':' || (c == '\n' && count == 0)) {
            reading.clause |= RY_ROLE_IS;
        } else if (!word.size || !(roles = ry_roles_of(word))) {
            lead_in->is_whole_clause |= !word.size && !ry_is_digit(c);
            lead_in->denies |= is_in_clause && ry_is_digit(c) &&
                               (reading.next & RY_ROLE_OPERATES) && reading.is_operand;
            break;
        } else {
            if (ry_str_has_at(before, end, " likely"))
                roles &= ~(unsigned)RY_ROLE_BOUND;
            if ((roles & RY_ROLE_WRONG) && ry_str_has_at(before, end, " is to "))
                roles |= RY_ROLE_DOUBTS; /* "A common mistake is to answer" */
            reading.opens_sentence = ry_is_upper(word.data[0]);
            if (is_in_clause)
                pass_in_clause(&reading, roles);
            if ((roles & RY_ROLE_OR) && !lead_in->rival.size && word.size <= strlen("或者"))
                lead_in->rival = last_value(ry_str_slice(before, 0, end - word.size));
            if ((roles & RY_ROLE_REPORTS) && ry_str_is(word, "case"))
                reading.sentence |= RY_ROLE_IF;
            reading.sentence |= reading.next = roles;
        }
        end = before_decoration(before, end - ry_max(word.size, 1));
    }
    roles = reading.sentence;
    lead_in->denies |= reading.is_negated;
    lead_in->concludes = roles & RY_ROLE_THEN;
    lead_in->names_answer = (reading.clause & RY_ROLE_ANSWER) && (reading.clause & RY_ROLE_IS);
    lead_in->approximates =
        (reading.clause & RY_ROLE_ABOUT) && (lead_in->is_whole_clause || (roles & RY_ROLE_OR));
    lead_in->offers_another = (roles & RY_ROLE_OR) ||
                              ((roles & RY_ROLE_IF) && (roles & (RY_ROLE_WRONG | RY_ROLE_NOT))) ||
                              (((roles & RY_ROLE_MAYBE) || (reading.clause & RY_ROLE_OTHER)) &&
                               !(roles & (RY_ROLE_PAUSE | RY_ROLE_NO)));
    return *lead_in;
}
