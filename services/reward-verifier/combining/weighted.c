#include "common/rows/json_scan.h"
#include "common/rows/json_write.h"
#include "common/values.h"
#include "reward-verifier/combining/combining.h"
#include "reward-verifier/scorer_set.h"

#include <stdlib.h>

enum { MOST_PARTS = 16, LONGEST_PART = 64, LARGEST_WEIGHT = 1000000 };

struct part {
    struct ry_str name; /* As the user wrote it. */
    const struct ry_open_scorer *scorer;
    double weight;
};

struct weighted {
    struct part parts[MOST_PARTS];
    size_t count;
};

static bool add_part(struct weighted *weighted, struct ry_scorer_set *set, struct ry_str text,
                     struct ry_error *error)
{
    struct part part = {ry_str_slice(text, 0, ry_str_find(text, 0, ":")), NULL, 1};
    struct ry_str weight = ry_str_from(text, part.name.size + 1);

    if (text.size > LONGEST_PART ||
        (part.name.size < text.size && !ry_str_read_number(weight, &part.weight)) ||
        fabs(part.weight) > LARGEST_WEIGHT)
        return ry_fail(error, "a part must be SCORER:WEIGHT, with a weight within %d, not \"%.*s\"",
                       LARGEST_WEIGHT, RY_STR_ARG(ry_str_clip(text, LONGEST_PART)));
    if (weighted->count == MOST_PARTS)
        return ry_fail(error, "there are more than %d parts", MOST_PARTS);
    if (!(part.scorer = ry_scorer_set_open(set, part.name, error)))
        return false;
    for (size_t i = 0; i < weighted->count; i++)
        if (weighted->parts[i].scorer == part.scorer)
            return ry_fail(error, "the part %.*s is given twice", RY_STR_ARG(part.name));
    weighted->parts[weighted->count++] = part;
    return true;
}

static void *open_weighted(const struct ry_scorer *scorer, struct ry_scorer_set *set,
                           struct ry_error *error)
{
    static const char separators[] = ", +"; /* A URL cannot always hold a comma. */
    struct weighted *weighted = ry_allocate(sizeof *weighted, error);
    const char *list = ry_option_text(&set->options, "parts");
    bool is_valid = weighted != NULL;

    (void)scorer;
    while (is_valid && list && *(list += strspn(list, separators))) {
        struct ry_str text = {list, strcspn(list, separators)};

        is_valid = add_part(weighted, set, text, error);
        list += text.size;
    }
    if (is_valid && weighted->count)
        return weighted;
    if (is_valid)
        ry_fail(error, "the scorer weighted needs an option such as parts=math:0.9,format:0.1");
    free(weighted);
    return NULL;
}

/* A part with a negative weight is a penalty, so its best reward is the worst for the sum. */
static double worst_reward(const struct part *part, const struct ry_row *row)
{
    return part->weight < 0 ? 1 : ry_scorer_lowest(part->scorer, row);
}

static double lowest_for(void *state, const struct ry_row *row)
{
    const struct weighted *weighted = state;
    double sum = 0;

    for (const struct part *part = weighted->parts; part < weighted->parts + weighted->count;
         part++)
        sum += part->weight * worst_reward(part, row);
    return sum;
}

static bool has_key(struct ry_str object, struct ry_str key)
{
    struct ry_json_cursor cursor = ry_json_cursor(object);
    struct ry_json_items members = ry_json_enter(&cursor);

    while (ry_json_next(&cursor, &members))
        if (ry_str_equal(members.key.text, key))
            return true;
    return false;
}

/* Where both have a key, the earlier part's value stays. */
static struct ry_str merged_extras(struct ry_str earlier, struct ry_str later,
                                   struct ry_arena *arena)
{
    if (earlier.size <= strlen("{}") || !later.size)
        return later.size ? later : earlier;
    struct ry_json_cursor cursor = ry_json_cursor(later);
    struct ry_json_items members = ry_json_enter(&cursor);
    struct ry_buffer both = {0};

    ry_buffer_append(&both, ry_str_slice(earlier, 0, earlier.size - 1));
    while (ry_json_next(&cursor, &members))
        if (!has_key(earlier, members.key.text))
            ry_buffer_format(&both, ", %.*s: %.*s", RY_STR_ARG(members.key.text),
                             RY_STR_ARG(members.value.text));
    ry_buffer_append_char(&both, '}');
    return ry_arena_take(arena, &both);
}

static struct ry_result score(void *state, const struct ry_row *row, struct ry_arena *arena,
                              struct ry_buffer *explanation)
{
    const struct weighted *weighted = state;
    struct ry_result whole = {.reason = ""};
    struct ry_buffer parts = {0};
    bool is_best = true;
    bool is_worst = true;

    for (size_t i = 0; i < weighted->count; i++) {
        const struct part *part = &weighted->parts[i];
        struct ry_result result = ry_scorer_score(part->scorer, row, arena, explanation);
        double reward = result.status == RY_UNDECIDED ? worst_reward(part, row) : result.reward;

        if (result.status == RY_ERROR) {
            ry_buffer_free(&parts);
            return ry_result_error(
                ry_arena_format(arena, "%.*s: %s", RY_STR_ARG(part->name), result.reason));
        }
        whole.status = i ? whole.status : result.status;
        whole.reward += part->weight * reward;
        whole.extracted = whole.extracted.data ? whole.extracted : result.extracted;
        whole.extras = merged_extras(whole.extras, result.extras, arena);
        whole.reason = ry_arena_format(arena, "%s%s%.*s: %s", whole.reason, i ? "; " : "",
                                       RY_STR_ARG(part->name), result.reason);
        is_best &= part->weight == 0 ||
                   reward == (part->weight < 0 ? ry_scorer_lowest(part->scorer, row) : 1);
        is_worst &= part->weight == 0 || reward == worst_reward(part, row);
        ry_buffer_append(&parts, i ? RY_STR(", ") : RY_STR("{"));
        ry_json_write_string(&parts, part->name);
        ry_buffer_append(&parts, RY_STR(": "));
        ry_json_write_real(&parts, reward);
    }
    ry_buffer_append_char(&parts, '}');
    whole.parts = ry_arena_take(arena, &parts);
    if (is_best || !is_worst)
        whole.status = is_best ? RY_CORRECT : RY_PARTIAL;
    else if (whole.status == RY_CORRECT || whole.status == RY_PARTIAL)
        whole.status = RY_INCORRECT;
    return whole;
}

static const struct ry_option_help options[] = {
    {"parts=LIST", "such as math:0.9,format:0.1"},
    {NULL, NULL},
};

const struct ry_scorer ry_weighted_scorer = {
    .name = "weighted",
    .summary = "a weighted sum of other scorers, each of which is reported",
    .options = options,
    .open = open_weighted,
    .score = score,
    .lowest_for = lowest_for,
    .close = free,
};
