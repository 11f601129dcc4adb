#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "reward-verifier/core/scorer_set.h"
#include "reward-verifier/scorers/scorers.h"

enum { MOST_PARTS = 16, LONGEST_PART = 64, LARGEST_WEIGHT = 1000000 };

struct part {
    struct ry_str name; /* As the user wrote it. */
    const struct ry_open_scorer *scorer;
    double weight;
};

struct weighted {
    const char *list;
    struct ry_arena arena;
    struct part parts[MOST_PARTS];
    size_t count;
};

static bool add_part(struct weighted *weighted, struct ry_scorer_set *set,
                     const struct ry_listed_scorer *listed, struct ry_error *error)
{
    struct part part = {listed->label, NULL, listed->weight};

    if (part.name.size > LONGEST_PART)
        return ry_fail(error, "a part's name is longer than %d bytes", LONGEST_PART);
    if (fabs(part.weight) > LARGEST_WEIGHT)
        return ry_fail(error, "the weight of the part %.*s is beyond %d", RY_STR_ARG(part.name),
                       LARGEST_WEIGHT);
    if (weighted->count == MOST_PARTS)
        return ry_fail(error, "there are more than %d parts", MOST_PARTS);
    if (!(part.scorer = ry_scorer_set_open_listed(set, listed, error)))
        return false;
    if (part.weight < 0 && part.scorer->calls_function &&
        set->general.on_error == RY_ON_ERROR_LOWEST)
        return ry_fail(error,
                       "on_error=lowest has no lowest reward to give: the part %.*s has a negative "
                       "weight, and a reward function has no highest score. Give it a positive "
                       "weight, and have the function return the penalty below 0",
                       RY_STR_ARG(part.name));
    for (const struct part *other = weighted->parts; other < weighted->parts + weighted->count;
         other++)
        if (other->scorer == part.scorer || ry_str_equal_nocase(other->name, part.name))
            return ry_fail(error,
                           "the part %.*s is given twice; two parts of one scorer need names and "
                           "options, as in parts={\"NAME\": {\"scorer\": ..., \"options\": ...}}",
                           RY_STR_ARG(part.name));
    weighted->parts[weighted->count++] = part;
    return true;
}

static void close_weighted(void *state)
{
    struct weighted *weighted = state;

    ry_arena_free(&weighted->arena);
}

static bool open_weighted(void *state, const struct ry_scorer *scorer, struct ry_scorer_set *set,
                          struct ry_error *error)
{
    struct weighted *weighted = state;
    struct ry_scorer_list list;

    (void)scorer;
    if (!ry_parts_read(ry_str_of(weighted->list ? weighted->list : ""), &weighted->arena, &list,
                       error))
        return false;
    for (size_t i = 0; i < list.count; i++)
        if (!add_part(weighted, set, &list.items[i], error))
            return false;
    return weighted->count ||
           ry_fail(error, "the scorer weighted needs an option such as parts=math:0.9,format:0.1");
}

/* A part with a negative weight is a penalty, so its best reward is the worst for the sum. */
static double worst_reward(const struct part *part, const struct ry_row *row)
{
    double lowest = part->weight == 0 ? 0 : ry_scorer_lowest(part->scorer, row);

    return part->weight < 0 && !isnan(lowest) ? 1 : lowest;
}

/* A reward function need not state its lowest reward. */
static bool is_at_lowest(const struct part *part, const struct ry_row *row, double reward)
{
    double lowest = ry_scorer_lowest(part->scorer, row);

    return isnan(lowest) ? reward <= 0 : reward == lowest;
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
    RY_JSON_FOR_EACH (member, object)
        if (ry_str_equal(member.key.text, key))
            return true;
    return false;
}

/* Where both have a key, the earlier part's value stays. */
static struct ry_str merged_extras(struct ry_str earlier, struct ry_str later,
                                   struct ry_arena *arena)
{
    if (earlier.size <= strlen("{}") || !later.size)
        return later.size ? later : earlier;
    struct ry_buffer both = {0};

    ry_buffer_append(&both, ry_str_slice(earlier, 0, earlier.size - 1));
    RY_JSON_FOR_EACH (member, later)
        if (!has_key(earlier, member.key.text))
            ry_buffer_format(&both, ", %.*s: %.*s", RY_STR_ARG(member.key.text),
                             RY_STR_ARG(member.value.text));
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

    ry_buffer_append_char(&parts, '{');
    for (size_t i = 0; i < weighted->count; i++) {
        const struct part *part = &weighted->parts[i];
        struct ry_result result = ry_scorer_score(part->scorer, row, arena, explanation);
        double worst = result.status == RY_UNDECIDED ? worst_reward(part, row) : NAN;
        double reward = isnan(worst) ? result.reward : worst;

        if (result.status == RY_ERROR) {
            ry_buffer_free(&parts);
            result.reason =
                ry_arena_format(arena, "%.*s: %s", RY_STR_ARG(part->name), result.reason);
            return result;
        }
        whole.status = i ? whole.status : result.status;
        whole.reward += part->weight * reward;
        whole.extracted = whole.extracted.data ? whole.extracted : result.extracted;
        whole.extras = merged_extras(whole.extras, result.extras, arena);
        whole.reason = ry_arena_format(arena, "%s%s%.*s: %s", whole.reason, i ? "; " : "",
                                       RY_STR_ARG(part->name), result.reason);
        is_best &=
            part->weight == 0 || (part->weight < 0 ? is_at_lowest(part, row, reward) : reward == 1);
        is_worst &=
            part->weight == 0 || (part->weight < 0 ? reward == 1 : is_at_lowest(part, row, reward));
        ry_json_name(&parts, part->name);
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

static const struct ry_option options[] = {
    {"parts", "LIST", RY_OPTION_TEXT, offsetof(struct weighted, list),
     .help = "scorers and weights, such as math(rel_tol=0.01):0.9,format:0.1"},
    {0},
};

const struct ry_scorer ry_weighted_scorer = {
    .name = "weighted",
    .summary = "a weighted sum of other scorers, each of which is reported",
    .state_size = sizeof(struct weighted),
    .options = options,
    .open = open_weighted,
    .score = score,
    .lowest_for = lowest_for,
    .close = close_weighted,
};
