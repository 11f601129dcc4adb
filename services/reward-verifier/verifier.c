#include "reward-verifier/verifier.h"

#include <stdlib.h>

struct ry_verifier {
    struct ry_options options;
    size_t default_scorer;
    void *states[]; /* One for each scorer, opened when a row first needs it. */
};

static bool open_scorer(struct ry_verifier *verifier, size_t index, struct ry_error *error)
{
    if (!verifier->states[index])
        verifier->states[index] =
            ry_scorers[index]->open(ry_scorers[index], &verifier->options, error);
    return verifier->states[index] != NULL;
}

struct ry_verifier *ry_verifier_new(const struct ry_verifier_config *config, struct ry_error *error)
{
    struct ry_verifier *verifier =
        ry_allocate(sizeof *verifier + ry_scorer_count * sizeof(void *), error);

    if (!verifier)
        return NULL;
    verifier->options = config->options;
    if ((!config->scorer ||
         ry_scorer_find(ry_str_of(config->scorer), &verifier->default_scorer, error)) &&
        ry_scorers_know_options(&config->options, error) &&
        open_scorer(verifier, verifier->default_scorer, error))
        return verifier;
    ry_verifier_free(verifier);
    return NULL;
}

struct ry_result ry_verifier_score(struct ry_verifier *verifier, const struct ry_row *row,
                                   struct ry_arena *arena, struct ry_buffer *explanation)
{
    size_t index = verifier->default_scorer;
    struct ry_error error;

    if ((row->scorer.size && !ry_scorer_find(row->scorer, &index, &error)) ||
        !open_scorer(verifier, index, &error))
        return ry_result_error(ry_arena_format(arena, "%s", error.message));
    struct ry_result result =
        ry_scorers[index]->score(verifier->states[index], row, arena, explanation);

    /* A verdict that was reached without the memory it needed is no verdict. */
    return arena->failed ? ry_result_error("out of memory") : result;
}

struct ry_result ry_verifier_abandon(const struct ry_verifier *verifier, const struct ry_row *row)
{
    size_t index;
    struct ry_error unknown;

    if (!ry_scorer_find(row->scorer, &index, &unknown))
        index = verifier->default_scorer;
    return (struct ry_result){.status = RY_UNDECIDED,
                              .reward = ry_scorers[index]->lowest_reward,
                              .reason = "every verifier that tried this row crashed or hung"};
}

void ry_verifier_free(struct ry_verifier *verifier)
{
    for (size_t i = 0; verifier && i < ry_scorer_count; i++)
        if (verifier->states[i])
            ry_scorers[i]->close(verifier->states[i]);
    free(verifier);
}
