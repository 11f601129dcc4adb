#include "reward-verifier/local_grader.h"

#include <stdlib.h>

struct grader {
    struct ry_verifier *verifier;
    struct ry_arena row_arena;
};

static void close_grader(void *state)
{
    struct grader *grader = state;

    ry_verifier_free(grader->verifier);
    ry_arena_free(&grader->row_arena);
    free(grader);
}

static void *open_grader(const void *config, struct ry_error *error)
{
    struct grader *grader = ry_allocate(sizeof *grader, error);

    if (!grader)
        return NULL;
    grader->verifier = ry_verifier_new(config, error);
    if (grader->verifier)
        return grader;
    close_grader(grader);
    return NULL;
}

static void judge_rows(struct grader *grader, const struct ry_batch *batch, bool is_abandoned,
                       struct ry_scored_batch *scored)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct ry_row row;
        struct ry_error problem;
        struct ry_result result;

        if (!ry_batch_row(batch, i, &grader->row_arena, &row, &problem))
            result = ry_verifier_refuse(grader->verifier, &row, problem.message);
        else if (is_abandoned)
            result = ry_verifier_abandon(grader->verifier, &row);
        else
            result = ry_verifier_score(grader->verifier, &row, &grader->row_arena, NULL);
        ry_scored_add(scored, batch, i, &row, result);
        ry_arena_reset(&grader->row_arena);
    }
}

static bool score_batch(void *state, const struct ry_batch *batch, struct ry_scored_batch *scored,
                        struct ry_error *error)
{
    judge_rows(state, batch, false, scored);
    return ry_scored_is_whole(scored, error);
}

bool ry_local_grader_abandon(void *state, const struct ry_batch *batch,
                             struct ry_scored_batch *scored, struct ry_error *error)
{
    judge_rows(state, batch, true, scored);
    return ry_scored_is_whole(scored, error);
}

const struct ry_grader ry_local_grader = {open_grader, score_batch, close_grader};
