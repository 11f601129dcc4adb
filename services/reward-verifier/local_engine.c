#include "reward-verifier/local_engine.h"

#include <stdlib.h>

struct engine {
    struct ry_verifier *verifier;
    struct ry_arena row_arena;
};

static void close_engine(void *state)
{
    struct engine *engine = state;

    ry_verifier_free(engine->verifier);
    ry_arena_free(&engine->row_arena);
    free(engine);
}

static void *open_engine(const void *config, struct ry_error *error)
{
    struct engine *engine = ry_allocate(sizeof *engine, error);

    if (!engine)
        return NULL;
    engine->verifier = ry_verifier_new(config, error);
    if (engine->verifier)
        return engine;
    close_engine(engine);
    return NULL;
}

static void judge_rows(struct engine *engine, const struct ry_batch *batch, bool is_abandoned,
                       struct ry_scored_batch *scored)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct ry_row row;
        struct ry_error problem;
        struct ry_result result;

        if (!ry_batch_row(batch, i, &engine->row_arena, &row, &problem))
            result = ry_result_error(problem.message);
        else if (is_abandoned)
            result = ry_verifier_abandon(engine->verifier, &row);
        else
            result = ry_verifier_score(engine->verifier, &row, &engine->row_arena, NULL);
        ry_scored_add(scored, batch, i, &row, result);
        ry_arena_reset(&engine->row_arena);
    }
}

static bool score_batch(void *state, const struct ry_batch *batch, struct ry_scored_batch *scored,
                        struct ry_error *error)
{
    judge_rows(state, batch, false, scored);
    return ry_scored_is_whole(scored, error);
}

bool ry_local_engine_abandon(void *state, const struct ry_batch *batch,
                             struct ry_scored_batch *scored, struct ry_error *error)
{
    judge_rows(state, batch, true, scored);
    return ry_scored_is_whole(scored, error);
}

const struct ry_engine ry_local_engine = {open_engine, score_batch, close_engine};
