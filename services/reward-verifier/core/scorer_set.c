#include "reward-verifier/core/scorer_set.h"

#include <stdlib.h>

enum { MOST_INNER_SETS = 256 };

/* Its options are those of each layer in turn. */
static struct ry_scorer_set *new_set(const struct ry_options *layers, size_t layer_count,
                                     struct ry_facilities *facilities, struct ry_error *error)
{
    size_t count = ry_scorer_count + (facilities ? facilities->scorer_count : 0);
    size_t option_count = 0;

    for (size_t i = 0; i < layer_count; i++) {
        if (!ry_scorers_know_options(&layers[i], error))
            return NULL;
        option_count += layers[i].count;
    }
    struct ry_scorer_set *set = ry_allocate(
        sizeof *set + count * sizeof set->scorers[0] + option_count * sizeof(char *), error);

    if (!set)
        return NULL;
    const char **items = (const char **)(set->scorers + count);

    set->options = (struct ry_options){items, option_count, &set->asked};
    set->row_option_count = layers[layer_count - 1].count;
    set->facilities = facilities;
    set->count = count;
    for (size_t i = 0; i < layer_count; i++)
        for (size_t j = 0; j < layers[i].count; j++)
            *items++ = layers[i].items[j];
    return set;
}

struct ry_scorer_set *ry_scorer_set_new(struct ry_options options, struct ry_option_list of_row,
                                        struct ry_facilities *facilities, struct ry_error *error)
{
    struct ry_options layers[] = {options, {of_row.items, .count = of_row.count}};

    return new_set(layers, RY_COUNT(layers), facilities, error);
}

static struct ry_scorer_set *outermost(struct ry_scorer_set *set)
{
    while (set->outer)
        set = set->outer;
    return set;
}

static bool is_opening(const struct ry_scorer_set *set, size_t index)
{
    while (set && !set->scorers[index].is_opening)
        set = set->outer;
    return set != NULL;
}

const struct ry_open_scorer *ry_scorer_set_open(struct ry_scorer_set *set, struct ry_str name,
                                                struct ry_error *error)
{
    size_t index;

    if (!ry_scorer_find(set->facilities, name, &index, error))
        return NULL;
    const struct ry_scorer *type = ry_scorer_at(set->facilities, index);
    struct ry_open_scorer *scorer = &set->scorers[index];

    if (is_opening(set, index)) {
        ry_fail(error, "the scorer %s cannot be one of its own parts or routes", type->name);
        return NULL;
    }
    size_t *function_uses = &outermost(set)->function_uses;

    if (!scorer->type && type->open) {
        size_t uses_before = *function_uses;

        scorer->is_opening = true;
        scorer->state = type->open(type, set, error);
        scorer->is_opening = false;
        if (!scorer->state)
            return NULL;
        scorer->calls_function = type->lane == RY_LANE_PYTHON || *function_uses > uses_before;
    }
    *function_uses += scorer->calls_function;
    scorer->type = type;
    scorer->set = set;
    return scorer;
}

static size_t count_inner_sets(const struct ry_scorer_set *set)
{
    size_t count = 0;

    for (const struct ry_scorer_set *inner = set->first_inner; inner; inner = inner->next_inner)
        count += 1 + count_inner_sets(inner);
    return count;
}

/* These act before and after a row's scorer, not within it. */
static bool check_not_for_whole_rows(struct ry_option_list list, struct ry_error *error)
{
    static const char *const keys[] = {"on_error", "only_failed_calls", "strip_prompt",
                                       RY_ALLOW_UNUSED_OPTIONS};
    struct ry_options options = {list.items, .count = list.count};

    for (size_t i = 0; i < RY_COUNT(keys); i++)
        if (ry_option_text(&options, keys[i]))
            return ry_fail(error,
                           "the option %s is for a request or a row, not for a route or a part",
                           keys[i]);
    return true;
}

const struct ry_open_scorer *ry_scorer_set_open_listed(struct ry_scorer_set *set,
                                                       const struct ry_listed_scorer *listed,
                                                       struct ry_error *error)
{
    struct ry_option_list own = listed->options;

    if (!own.count)
        return ry_scorer_set_open(set, listed->name, error);
    if (!check_not_for_whole_rows(own, error))
        return NULL;
    if (count_inner_sets(outermost(set)) == MOST_INNER_SETS) {
        ry_fail(error, "more than %d routes and parts have options", MOST_INNER_SETS);
        return NULL;
    }
    size_t shared = set->options.count - set->row_option_count;
    struct ry_options layers[] = {{set->options.items, .count = shared},
                                  {own.items, .count = own.count},
                                  {set->options.items + shared, .count = set->row_option_count}};
    struct ry_scorer_set *inner = new_set(layers, RY_COUNT(layers), set->facilities, error);

    if (!inner)
        return NULL;
    inner->outer = set;
    const struct ry_open_scorer *scorer = ry_scorer_set_open(inner, listed->name, error);

    if (!scorer || !ry_scorer_set_reads(inner, listed->name, own.items, own.count, error)) {
        ry_scorer_set_free(inner);
        return NULL;
    }
    inner->next_inner = set->first_inner;
    set->first_inner = inner;
    for (size_t i = 0; i < inner->asked.count; i++)
        ry_option_keys_add(&set->asked, inner->asked.items[i]);
    return scorer;
}

bool ry_scorer_set_reads(const struct ry_scorer_set *set, struct ry_str name,
                         const char *const *options, size_t count, struct ry_error *error)
{
    size_t unread = 0;
    struct ry_buffer keys = {0};

    while (unread < count && ry_option_keys_have(&set->asked, ry_option_key(options[unread])))
        unread++;
    if (unread == count)
        return true;
    for (size_t i = 0; i < set->asked.count; i++)
        ry_buffer_format(&keys, "%s%s", i ? ", " : "", set->asked.items[i]);
    ry_fail(error, "the scorer %.*s does not read the option %.*s; it reads %.*s", RY_STR_ARG(name),
            RY_STR_ARG(ry_option_key(options[unread])),
            RY_STR_ARG(keys.size ? ry_buffer_text(&keys) : RY_STR("none")));
    ry_buffer_free(&keys);
    return false;
}

struct ry_result ry_scorer_score_in_lane(const struct ry_open_scorer *scorer,
                                         const struct ry_row *row, struct ry_arena *arena,
                                         struct ry_buffer *explanation)
{
    static const char *const absences[RY_LANE_COUNT] = {
        [RY_LANE_CODE] = "running code is off; the operator turns it on with --allow-code",
        [RY_LANE_PYTHON] = "there is no reward function; the operator names one with --rewards",
        [RY_LANE_JUDGE] = "there is no judge; the operator names one with --judge-url",
    };
    struct ry_scorer_set *set = outermost(scorer->set);
    enum ry_lane lane = scorer->type->lane;

    if (set->deferred_lanes & ry_lane_bit(lane)) {
        set->wanted_lane = set->wanted_lane ? set->wanted_lane : lane;
        return ry_result_error("deferred");
    }
    if (!ry_facility_state(set->facilities, lane))
        return (struct ry_result){.status = RY_ERROR,
                                  .reward = NAN,
                                  .reason = absences[lane],
                                  .code = RY_PERMISSION_DENIED};
    ry_semaphore_acquire(&set->facilities->of[lane].semaphore);
    struct ry_result result = scorer->type->score(scorer->state, row, arena, explanation);

    ry_semaphore_release(&set->facilities->of[lane].semaphore);
    return result;
}

const struct ry_str *ry_scorer_set_only_source(struct ry_scorer_set *set)
{
    return outermost(set)->only_source;
}

bool ry_scorer_set_rewards_errors(const struct ry_scorer_set *set)
{
    struct ry_options unnoted = {set->options.items, .count = set->options.count};
    const char *on_error = ry_option_text(&unnoted, "on_error");

    return on_error && strcmp(on_error, "lowest") == 0;
}

bool *ry_scorer_open_flag(const struct ry_scorer_set *set, const char *key, struct ry_error *error)
{
    bool *value = ry_allocate(sizeof *value, error);

    if (value && ry_option_flag(&set->options, key, value, error))
        return value;
    free(value);
    return NULL;
}

void ry_scorer_set_free(struct ry_scorer_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->count; i++)
        if (set->scorers[i].state)
            set->scorers[i].type->close(set->scorers[i].state);
    for (struct ry_scorer_set *inner; (inner = set->first_inner);) {
        set->first_inner = inner->next_inner;
        ry_scorer_set_free(inner);
    }
    free(set);
}
