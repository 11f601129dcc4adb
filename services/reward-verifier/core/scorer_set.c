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

    set->options = (struct ry_options){.items = items, .count = option_count};
    set->row_option_count = layers[layer_count - 1].count;
    set->facilities = facilities;
    set->count = count;
    for (size_t i = 0; i < layer_count; i++)
        for (size_t j = 0; j < layers[i].count; j++)
            *items++ = layers[i].items[j];
    if (ry_options_read(&set->options, ry_general_option_table, &set->general, error))
        return set;
    free(set);
    return NULL;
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

static void close_state(const struct ry_scorer *type, void *state)
{
    if (state && type->close)
        type->close(state);
    free(state);
}

static void *open_state(const struct ry_scorer *type, struct ry_scorer_set *set,
                        struct ry_error *error)
{
    void *state = ry_allocate(type->state_size, error);

    if (state && ry_options_read(&set->options, type->options, state, error) &&
        (!type->open || type->open(state, type, set, error)))
        return state;
    close_state(type, state);
    return NULL;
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

    if (!scorer->type && type->state_size) {
        size_t uses_before = *function_uses;

        scorer->options = type->options;
        scorer->is_opening = true;
        scorer->state = open_state(type, set, error);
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

static bool check_not_for_whole_rows(struct ry_option_list list, struct ry_error *error)
{
    for (size_t i = 0; i < list.count; i++)
        if (ry_option_find(ry_general_option_table, ry_option_key(list.items[i])))
            return ry_fail(error,
                           "the option %.*s is for a request or a row, not for a route or a part",
                           RY_STR_ARG(ry_option_key(list.items[i])));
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
    return scorer;
}

bool ry_scorer_set_has_option(const struct ry_scorer_set *set, struct ry_str key)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->scorers[i].options && ry_option_find(set->scorers[i].options, key))
            return true;
    for (const struct ry_scorer_set *inner = set->first_inner; inner; inner = inner->next_inner)
        if (ry_scorer_set_has_option(inner, key))
            return true;
    return false;
}

bool ry_scorer_set_reads(const struct ry_scorer_set *set, struct ry_str name,
                         const char *const *options, size_t count, struct ry_error *error)
{
    size_t unread = 0;
    struct ry_buffer keys = {0};

    while (unread < count &&
           (ry_scorer_set_has_option(set, ry_option_key(options[unread])) ||
            ry_option_find(ry_general_option_table, ry_option_key(options[unread]))))
        unread++;
    if (unread == count)
        return true;
    ry_scorers_write_options(&keys, set);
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
                                  .is_outage = true,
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

void ry_scorer_set_free(struct ry_scorer_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->count; i++)
        close_state(set->scorers[i].type, set->scorers[i].state);
    for (struct ry_scorer_set *inner; (inner = set->first_inner);) {
        set->first_inner = inner->next_inner;
        ry_scorer_set_free(inner);
    }
    free(set);
}
