#include "reward-verifier/scorers/math/gold_audit.h"

#include "common/base/lexicon.h"
#include "reward-verifier/core/missing_gold.h"
#include "reward-verifier/core/scorer.h"
#include "reward-verifier/scorers/math/grade.h"

enum { LONGEST_QUOTED = 32 };

static const struct ry_gold_finding fine = {RY_GOLD_FINE, NULL};

/* What people and scrapers write where an answer is missing, but some question may have as its
 * answer. In lower case, without spaces. */
static const struct ry_lexicon_row placeholder_rows[] = {
    {0, 0, "n/a na n.a. none null nil nan unknown missing notfound notavailable noanswer tbd todo"},
    {0, 0, "proof ? ?? ??? - -- --- – — … ... _ [] nat [invalid] 略"},
};

static bool is_placeholder(struct ry_str text)
{
    static struct ry_lexicon placeholders = {.rows = placeholder_rows,
                                             .count = RY_COUNT(placeholder_rows)};
    char spelling[RY_LEXICON_LONGEST];
    size_t size = 0;

    for (size_t i = 0; i < text.size; i++) {
        if (size == sizeof spelling)
            return false;
        if (!ry_is_space(text.data[i]))
            spelling[size++] = ry_to_lower(text.data[i]);
    }
    return size && ry_lexicon_find(&placeholders, (struct ry_str){spelling, size});
}

static bool is_only_words(const struct ry_node *node)
{
    if (node->kind == RY_NODE_WORDS)
        return !ry_spells_options(node->text);
    for (size_t i = 0; i < node->count; i++)
        if (!is_only_words(node->items[i]))
            return false;
    return node->count > 0 && node->kind != RY_NODE_CHOICE;
}

static const char *why_unparsed(const struct ry_reading *gold, struct ry_arena *arena)
{
    if (gold->failure.token >= gold->tokens.count)
        return ry_arena_format(arena, "it does not parse: %s", gold->failure.problem);
    struct ry_str token = gold->tokens.items[gold->failure.token].text;

    return ry_arena_format(arena, "it does not parse: %s at \"%.*s\"", gold->failure.problem,
                           RY_STR_ARG(ry_str_clip(token, LONGEST_QUOTED)));
}

static struct ry_gold_finding audit_reading(const struct ry_reading *gold, struct ry_arena *arena)
{
    struct ry_str text = ry_str_trim(gold->text);

    if (gold->failure.is_limit)
        return (struct ry_gold_finding){RY_GOLD_TOO_LARGE, why_unparsed(gold, arena)};
    if (ry_str_is(text, "nan") || ry_str_is(text, "NaN"))
        return (struct ry_gold_finding){RY_GOLD_EMPTY, "it is NaN"};
    if (text.size && ry_gold_is_missing(text))
        return (struct ry_gold_finding){RY_GOLD_PLACEHOLDER,
                                        "it marks a missing value, so it is never graded"};
    if (gold->tokens.count == 0)
        return (struct ry_gold_finding){
            RY_GOLD_EMPTY, text.size ? "it is only layout or punctuation" : "it is blank"};
    if (is_placeholder(text) || is_placeholder(ry_normal_text(&gold->tokens, arena)))
        return (struct ry_gold_finding){RY_GOLD_PLACEHOLDER,
                                        "a response that says the same would be rewarded"};
    if (!gold->tree && ry_str_has_at(text, 0, "['") && ry_str_ends_with(text, "']"))
        return (struct ry_gold_finding){RY_GOLD_TEXT,
                                        "it is a Python list in a string; write it as a JSON list"};
    if (!gold->tree)
        return (struct ry_gold_finding){RY_GOLD_TEXT, why_unparsed(gold, arena)};
    return is_only_words(gold->tree) ? (struct ry_gold_finding){RY_GOLD_TEXT, "it is only words"}
                                     : fine;
}

static struct ry_gold_finding audit_gold(struct ry_str text, struct ry_arena *arena)
{
    if (text.size > RY_MAX_ANSWER_SIZE)
        return (struct ry_gold_finding){RY_GOLD_TOO_LARGE, "it is longer than the limit of 32 KiB"};
    struct ry_reading gold = ry_read_math(text, 0, arena);

    if (!gold.tree)
        ry_read_worked_solution(&gold, arena);
    return audit_reading(&gold, arena);
}

struct ry_gold_finding ry_audit_golds(const struct ry_row *row, struct ry_arena *arena)
{
    struct ry_gold_finding finding = fine;
    bool has_fine_gold = false;

    if (row->gold_is_object)
        return (struct ry_gold_finding){RY_GOLD_UNREADABLE,
                                        "it is an object; the math scorers need text or a number"};
    if (row->gold_count > RY_MOST_GOLDS)
        return (struct ry_gold_finding){RY_GOLD_TOO_LARGE, "more than 256 acceptable answers"};
    for (size_t i = 0; i < row->gold_count; i++) {
        struct ry_gold_finding own = audit_gold(row->golds[i], arena);

        has_fine_gold |= own.flaw == RY_GOLD_FINE;
        if (own.flaw != RY_GOLD_FINE && row->gold_count > 1)
            own.reason =
                ry_arena_format(arena, "answer %zu of %zu: %s", i + 1, row->gold_count, own.reason);
        if (own.flaw > RY_GOLD_TEXT)
            return own;
        if (finding.flaw == RY_GOLD_FINE)
            finding = own;
    }
    return has_fine_gold ? fine : finding;
}
