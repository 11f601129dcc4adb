/* The words that follow a commitment, read from the start of each clause. */
#include "reward-verifier/scorers/math/extract/clauses.h"
#include "reward-verifier/scorers/math/extract/commitments.h"
#include "reward-verifier/scorers/math/extract/stance.h"
#include "reward-verifier/scorers/math/lex/words.h"

enum { LONGEST_SEQUEL = 640, LONGEST_SUBJECT = 32, MOST_WORDS = 24, REPEATS_OF_A_LOOP = 4 };

enum {
    NEUTRAL =
        RY_ROLE_LIGHT | RY_ROLE_IS | RY_ROLE_THEN | RY_ROLE_LINK | RY_ROLE_THAN | RY_ROLE_REPORTS
};

enum place {
    PLACE_BESIDE, /* Directly after the answer, which is then the subject. */
    PLACE_NEAR,   /* In the rest of its sentence, or at the start of the next. */
    PLACE_FAR,
};

struct run {
    enum place place;
    unsigned roles;
    unsigned clause;   /* The roles since the last comma. */
    unsigned last;     /* Those of the last word. */
    bool is_verdict;   /* The answer is a word such as "no". */
    bool counts_wrong; /* "She got 5 wrong." */
    bool points_back;  /* Has "this" or "that". */
    bool repeats_answer;
    bool has_comma;
    bool has_rejected; /* In a clause before the last. */
    size_t start;
    size_t end;
};

static enum ry_sequel_kind weigh_value(struct ry_str text, const struct run *run,
                                       struct ry_str value)
{
    size_t end = (size_t)(value.data - text.data) + value.size;
    size_t next = ry_after_unit(text, ry_str_skip_any(text, end, ")"));
    bool ends_sentence = ry_is_stop(text, next) && ry_str_at(text, next) != '?';
    bool ends_clause =
        ends_sentence || ry_is_comma(text, next) ||
        (ry_roles_of(ry_word_at(text, next)) & (RY_ROLE_OR | RY_ROLE_IF | RY_ROLE_BECAUSE));
    bool is_conditional = run->roles & RY_ROLE_IF;

    if ((run->last & (RY_ROLE_NOT | RY_ROLE_THAN | RY_ROLE_BOUND | RY_ROLE_OPERATES)) ||
        (run->clause & (RY_ROLE_DOUBTS | RY_ROLE_PAUSE)) == RY_ROLE_DOUBTS ||
        ((run->clause & RY_ROLE_NOT) && !is_conditional && !(run->clause & RY_ROLE_RIGHT)))
        return RY_SEQUEL_NONE;
    if (run->place == PLACE_BESIDE && !run->roles)
        return text.data[run->start] == ',' &&
                       (ry_str_at(text, next) == ',' || ry_str_has_at(text, next, "or "))
                   ? RY_SEQUEL_OFFERS
                   : RY_SEQUEL_NONE;
    if (!ends_clause && !(run->place == PLACE_BESIDE && (run->last & RY_ROLE_OR)))
        return RY_SEQUEL_NONE;
    if (is_conditional)
        return (run->roles & (RY_ROLE_WRONG | RY_ROLE_NOT | RY_ROLE_OR) ||
                ry_str_has_at(text, ry_str_skip_any(text, run->start, ",( "), "unless it")) &&
                       run->place != PLACE_FAR
                   ? RY_SEQUEL_OFFERS
                   : RY_SEQUEL_NONE;
    if (run->roles & (RY_ROLE_OR | RY_ROLE_MAYBE)) {
        if (run->place == PLACE_FAR && !(run->roles & (RY_ROLE_OTHER | RY_ROLE_ANSWER)))
            return RY_SEQUEL_NONE;
        return run->clause & RY_ROLE_ABOUT ? RY_SEQUEL_APPROXIMATES : RY_SEQUEL_OFFERS;
    }
    bool corrects = (run->roles & (RY_ROLE_PAUSE | RY_ROLE_UNDO)) ||
                    (run->place != PLACE_FAR && ((run->clause & RY_ROLE_CORRECTS) ||
                                                 (run->roles & (RY_ROLE_NO | RY_ROLE_WRONG))));

    /* "Wait, 6 * 7 = 42" is a check. */
    return corrects && ry_str_find(value, strlen("x_1 ="), "=") == RY_NOT_FOUND ? RY_SEQUEL_REPLACES
                                                                                : RY_SEQUEL_NONE;
}

static bool has_but(unsigned roles)
{
    return (roles & RY_ROLE_THAN) && (roles & RY_ROLE_LINK);
}

/* "is wrong", "I made a mistake in step 2". Not "wrong answers", nor "it is impossible to do". */
static bool calls_wrong(const struct run *run, unsigned clause, bool is_complete)
{
    if (clause & (RY_ROLE_NOT | RY_ROLE_NO))
        return false;
    if (run->place == PLACE_BESIDE && (clause & RY_ROLE_IS))
        return true;
    if ((clause & RY_ROLE_OWN) || ((clause & RY_ROLE_IS) && (run->roles & RY_ROLE_PAUSE)))
        return true;
    return (is_complete ||
            (run->place != PLACE_FAR && (clause & RY_ROLE_FAILS) &&
             ((clause & RY_ROLE_REPORTS) || (run->points_back && has_but(clause))))) &&
           ((clause & RY_ROLE_FAILS) || (run->last & (RY_ROLE_WRONG | RY_ROLE_ANSWER))) &&
           (run->place != PLACE_BESIDE || run->has_comma ||
            ((clause & RY_ROLE_FAILS) && !(clause & RY_ROLE_ANSWER) && !run->counts_wrong));
}

static bool rejects(struct ry_str text, const struct run *run)
{
    unsigned roles = run->roles;
    unsigned clause = run->clause ? run->clause : run->last;
    bool is_complete = ry_is_stop(text, run->end) || ry_is_comma(text, run->end) ||
                       (ry_roles_of(ry_word_at(text, run->end)) & RY_ROLE_BECAUSE);
    bool is_own =
        run->repeats_answer || (roles & (RY_ROLE_OWN | RY_ROLE_PAUSE)) || (clause & RY_ROLE_ANSWER);

    if (run->place == PLACE_BESIDE && !run->has_comma && (roles & RY_ROLE_IS) &&
        ry_str_has_at(text, run->start, "is too "))
        return true;
    if ((roles & (RY_ROLE_IF | RY_ROLE_MAYBE | RY_ROLE_OTHER)) ||
        ry_str_at(text, run->end) == '?' || (run->place == PLACE_FAR && !is_own))
        return false;
    /* "No, it is not possible" explains its answer. */
    if (((clause & RY_ROLE_OF_FACTS) || run->is_verdict) && !is_own &&
        (run->is_verdict || !run->points_back || !has_but(clause)) &&
        (run->place != PLACE_BESIDE || (run->has_comma && !(clause & RY_ROLE_LINK))))
        return false;
    if (clause & RY_ROLE_WRONG)
        return calls_wrong(run, clause, is_complete);
    if ((clause & RY_ROLE_NOT) && (run->repeats_answer || (clause & RY_ROLE_RIGHT)))
        return is_complete || (run->place == PLACE_BESIDE && !run->has_comma);
    if ((clause & RY_ROLE_NOT) && (roles & RY_ROLE_NO))
        return is_complete;
    if (roles & RY_ROLE_UNDO)
        return is_complete && (run->place != PLACE_BESIDE || run->has_comma);

    /* "Wait, no." */
    if (!(roles & RY_ROLE_NO) || (roles & RY_ROLE_RIGHT) || run->repeats_answer ||
        ((run->clause & RY_ROLE_NO) && !is_complete))
        return false;
    return run->place != PLACE_BESIDE || (roles & RY_ROLE_PAUSE);
}

static void read_run(struct ry_str text, size_t at, struct ry_str answer, struct run *run)
{
    for (size_t count = 0; count < MOST_WORDS; count++) {
        run->end = at = ry_after_decoration(text, at);
        struct ry_str word = ry_word_at(text, at);
        unsigned roles = ry_is_label_at(text, at, word) ? 0 : ry_roles_of(word);
        size_t end = roles || word.size > answer.size ? 0 : ry_end_of_repeat(text, at, answer);

        if (roles && !(roles & RY_ROLE_BECAUSE)) {
            if (ry_str_has_at(text, at + 1, "n case "))
                roles = RY_ROLE_IF;
            if (ry_str_has_at(text, at, "as likely"))
                roles = RY_ROLE_OTHER;
            run->points_back |= ry_str_is(word, "this") || ry_str_is(word, "that");
            run->roles |= run->last = roles;
            run->clause |= roles;
            at += word.size;
        } else if (end) {
            run->repeats_answer = true;
            at = end;
        } else if (!word.size && ry_is_comma(text, at)) {
            run->has_rejected |=
                (run->clause & (RY_ROLE_WRONG | RY_ROLE_NOT | RY_ROLE_UNDO)) && rejects(text, run);
            run->clause = 0;
            run->has_comma = true;
            at += text.data[at] & 0x80 ? strlen("—") : 1;
        } else {
            return;
        }
    }
}

/* "is also possible", "could work too". */
static bool calls_possible(struct ry_str text, const struct run *run)
{
    return (run->roles & RY_ROLE_OTHER) && (run->roles & (RY_ROLE_RIGHT | RY_ROLE_MAYBE)) &&
           !(run->roles & RY_ROLE_NOT) && ry_is_stop(text, run->end) &&
           (!run->has_comma || ry_str_at(text, run->end - 1) == ')');
}

/* "though 3 is also possible" */
static struct ry_sequel read_other_subject(struct ry_str text, size_t at)
{
    struct ry_str subject = ry_str_slice(text, at, at + LONGEST_SUBJECT);
    bool may_offer = ry_is_one_of(ry_str_at(text, at), "0123456789$ABCDE") &&
                     (ry_str_find_last(subject, "also ") != RY_NOT_FOUND ||
                      ry_str_find_last(subject, "qually ") != RY_NOT_FOUND ||
                      ry_str_find_last(subject, "just as ") != RY_NOT_FOUND);
    struct ry_str value = may_offer ? ry_value_at(text, at) : RY_STR("");
    struct run run = {0};

    if (!value.size)
        return (struct ry_sequel){0};
    read_run(text, (size_t)(value.data - text.data) + value.size, value, &run);
    return (struct ry_sequel){
        .kind = calls_possible(text, &run) ? RY_SEQUEL_OFFERS : RY_SEQUEL_NONE, .value = value};
}

/* A model that is stuck writes one sentence over and over, and means nothing by it. */
static bool is_looping(struct ry_str text, const struct run *run)
{
    struct ry_str words = ry_str_slice(text, run->start, run->end);
    size_t count = 0;

    for (size_t at = 0;
         count < REPEATS_OF_A_LOOP && (at = ry_str_search(text, at, words)) != RY_NOT_FOUND; at++)
        count++;
    return count == REPEATS_OF_A_LOOP;
}

/* "Oops, I forgot a case. So the total is 43." */
static bool works_out_another(struct ry_str text, const struct run *run, struct ry_str answer)
{
    if (!(run->roles & RY_ROLE_AMENDS) || !(run->roles & RY_ROLE_PAUSE))
        return false;
    struct ry_str rest = ry_str_from(text, run->end);
    struct ry_str value = ry_last_value(rest);

    return value.size && ry_str_search(value, 0, answer) == RY_NOT_FOUND &&
           (ry_roles_of(ry_word_before(text, (size_t)(value.data - text.data) - 1)) & RY_ROLE_IS);
}

static bool is_verdict(struct ry_str answer)
{
    size_t at = ry_str_has_at(answer, 0, "\\text") ? ry_str_skip(answer, 1, ry_is_letter) + 1 : 0;

    return ry_is_letter(ry_str_at(answer, at + 1)) &&
           ry_word_class(ry_word_at(answer, at), NULL) == RY_WORD_VERDICT;
}

static struct ry_sequel read_clause(struct ry_str text, size_t *at, struct ry_str answer,
                                    enum place place)
{
    struct run run = {.place = place,
                      .start = *at,
                      .is_verdict = is_verdict(answer),
                      .counts_wrong = ry_str_has_at(text, *at, "wrong.")};

    read_run(text, *at, answer, &run);
    *at = run.end;
    bool is_contrast = place != PLACE_FAR && has_but(run.clause) && (run.last & RY_ROLE_IS);

    run.clause |= is_contrast ? RY_ROLE_CORRECTS : 0; /* "but it is 3" */
    if (!(run.roles & ~(unsigned)NEUTRAL) && !is_contrast &&
        (run.roles || !run.has_comma || place != PLACE_BESIDE))
        return place == PLACE_FAR ? (struct ry_sequel){0} : read_other_subject(text, run.end);
    if (place == PLACE_BESIDE && calls_possible(text, &run))
        return (struct ry_sequel){.kind = RY_SEQUEL_ADDS};
    struct ry_sequel sequel = {.value = ry_value_at(text, run.end)};

    if (sequel.value.size)
        sequel.kind = weigh_value(text, &run, sequel.value);
    if (sequel.kind && sequel.kind != RY_SEQUEL_REPLACES &&
        ry_counts_another_unit(text,
                               ry_str_from(text, ry_str_skip_any(text, run.end, "$0123456789.,/"))))
        return (struct ry_sequel){0};

    /* An option's letter and its value are one answer. */
    if (sequel.kind && ry_names_option(sequel.value) != ry_names_option(answer))
        sequel.kind = RY_SEQUEL_NONE;
    if (!sequel.kind && (run.roles & RY_ROLE_ANSWER) && is_looping(text, &run))
        *at = text.size;
    else if (!sequel.kind && works_out_another(text, &run, answer))
        sequel = (struct ry_sequel){.kind = RY_SEQUEL_RETRACTS};
    else if (!sequel.kind && (run.has_rejected || rejects(text, &run)))
        sequel.kind = place == PLACE_BESIDE && !(run.roles & RY_ROLE_PAUSE) ? RY_SEQUEL_DENIES
                                                                            : RY_SEQUEL_RETRACTS;
    sequel.is_closing_fact = (run.last & RY_ROLE_OF_FACTS) && !run.has_comma &&
                             !(run.roles & (RY_ROLE_ANSWER | RY_ROLE_OWN)) &&
                             ry_names_option(answer) &&
                             ry_str_skip_any(text, run.end, ".* \n") == text.size;
    return sequel;
}

/* "squared", "plus 3", "times itself", and after "the answer is" also "less than the total". */
static bool changes_value(struct ry_str text, size_t at, bool is_named)
{
    struct ry_str word = ry_word_at(text, at);
    unsigned roles = ry_roles_of(word);

    if (!(roles & (RY_ROLE_OPERATED | RY_ROLE_OPERATES | RY_ROLE_BOUND)))
        return ry_str_has_at(text, at, "to the power") || ry_str_has_at(text, at, "and a half") ||
               ((ry_str_has_at(text, at, "+ ") || ry_str_has_at(text, at, "× ")) &&
                ry_is_one_of(ry_str_at(text, ry_str_find(text, at, " ") + 1), "0123456789$"));
    at = ry_after_decoration(text, at + word.size);
    struct ry_str next = ry_word_at(text, at);

    if (roles & RY_ROLE_OPERATED)
        return !next.size || ry_roles_of(next);
    if (roles & RY_ROLE_BOUND)
        return is_named &&
               (ry_str_is(next, "than") || ry_str_is(next, "from") || ry_str_is(next, "pi"));
    if (!next.size)
        return ry_is_digit(ry_str_at(text, at)) || ry_is_one_of(ry_str_at(text, at), "$\\");
    return ry_word_class(next, NULL) == RY_WORD_NUMBER || ry_str_is(next, "itself") ||
           ry_str_is(next, "pi") || ry_str_is(next, "π") || ry_str_is(next, "by") ||
           ry_str_is(word, "raised") ||
           (is_named && (ry_str_is(next, "the") || ry_str_is(next, "that")));
}

/* What directly follows the answer, or its unit. */
static struct ry_sequel read_beside(struct ry_str text, size_t *at, struct ry_str answer,
                                    bool is_named)
{
    struct ry_str word = ry_word_at(text, *at);

    if (!word.size || ry_roles_of(word)) {
        size_t start = *at;

        if (changes_value(text, start, is_named))
            return (struct ry_sequel){.kind = RY_SEQUEL_DENIES};
        struct ry_sequel found = read_clause(text, at, answer, PLACE_BESIDE);

        if (found.kind || *at > start)
            return found;
    }
    if (ry_is_stop(text, *at + word.size))
        return (struct ry_sequel){0};
    *at = ry_after_unit(text, *at + word.size);
    return ry_str_has_at(text, *at, "or ") || ry_str_at(text, *at) == '(' || ry_is_dash(text, *at)
               ? read_clause(text, at, answer, PLACE_NEAR)
               : (struct ry_sequel){0};
}

/* Far from the answer, a clause counts after a comma only if it opens as "so", "but" or "wait" do.
 */
static bool may_open_far_clause(struct ry_str text, size_t punctuation, size_t at)
{
    return text.data[punctuation] == ',' ? ry_is_one_of(ry_str_at(text, at), "sbwI")
                                         : ry_is_letter(ry_str_at(text, at));
}

struct ry_sequel ry_read_sequel(struct ry_str after, struct ry_str answer, bool is_named)
{
    struct ry_str text = ry_str_slice(after, 0, LONGEST_SEQUEL);
    size_t at = ry_str_skip_any(text, 0, ".\n $\\])*\"}`");
    struct ry_sequel found = {0};
    bool is_first_sentence = true;

    if (at == text.size)
        return found;
    while (text.size < after.size && text.size > LONGEST_SEQUEL / 2 &&
           !ry_is_one_of(text.data[text.size - 1], ".\n,"))
        text.size--; /* A clause that is cut short may seem to say something else. */
    at = ry_after_decoration(text, 0);
    if (ry_str_at(text, at) == '?')
        return (struct ry_sequel){.kind = RY_SEQUEL_DENIES};
    if (!ry_is_stop(text, at))
        found = read_beside(text, &at, answer, is_named);
    while (!found.kind && (at = ry_next_punctuation(text, at)) < text.size) {
        bool follows_value = text.data[at] == ',' && at > 2 && ry_is_digit(text.data[at - 1]) &&
                             text.data[at - 2] != '^';
        enum place place = is_first_sentence && !follows_value ? PLACE_NEAR : PLACE_FAR;
        size_t next = ry_str_skip_any(text, at + (ry_str_has_at(text, at, "。") ? strlen("。") : 1),
                                      ".!? \n*-");

        /* What follows a question answers that question. */
        bool starts_clause = (place == PLACE_NEAR || may_open_far_clause(text, at, next)) &&
                             next < text.size && text.data[at] != '?' &&
                             (next > at + 1 || text.data[at] == '\n');

        is_first_sentence &= !ry_is_stop(text, at) || ry_str_has_at(text, next, "\\]") ||
                             ry_str_has_at(text, next, "$$");
        at = next;
        if (starts_clause)
            found = read_clause(text, &at, answer, place);
    }
    return found;
}
