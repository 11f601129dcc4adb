#include "reward-verifier/scorer_set.h"

#include <stdlib.h>

struct ry_scorer_set *ry_scorer_set_new(struct ry_options options, struct ry_error *error)
{
    struct ry_scorer_set *set =
        ry_scorers_know_options(&options, error)
            ? ry_allocate(sizeof *set + ry_scorer_count * sizeof set->scorers[0], error)
            : NULL;

    if (set)
        set->options = options;
    return set;
}

const struct ry_open_scorer *ry_scorer_set_open(struct ry_scorer_set *set, struct ry_str name,
                                                struct ry_error *error)
{
    size_t index;

    if (!ry_scorer_find(name, &index, error))
        return NULL;
    const struct ry_scorer *type = ry_scorers[index];
    struct ry_open_scorer *scorer = &set->scorers[index];

    if (scorer->is_opening) {
        ry_fail(error, "the scorer %s cannot be one of its own parts or routes", type->name);
        return NULL;
    }
    if (!scorer->type && type->open) {
        scorer->is_opening = true;
        scorer->state = type->open(type, set, error);
        scorer->is_opening = false;
        if (!scorer->state)
            return NULL;
    }
    scorer->type = type;
    return scorer;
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
    for (size_t i = 0; set && i < ry_scorer_count; i++)
        if (set->scorers[i].state)
            ry_scorers[i]->close(set->scorers[i].state);
    free(set);
}
