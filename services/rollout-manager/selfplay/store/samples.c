#include "rollout-manager/selfplay/store/samples.h"

#include "common/json/json_write.h"
#include "rollout-manager/selfplay/store/replay.h"
#include "rollout-manager/selfplay/store/zarr.h"

#include <stdlib.h>

/* The arrays that CrazyAra lacks have larger chunks, which spares thousands of tiny files. */
enum { FORMAT_VERSION = 1, LONG_CHUNK_ROWS = 16384 };

enum array {
    X,
    Y_VALUE,
    Y_POLICY,
    Y_BEST_MOVE_Q,
    PLYS_TO_END,
    PHASE_VECTOR,
    START_INDICES,
    SAMPLE_GAME,
    SAMPLE_PLY,
    GAME_NUMBER,
    GAME_RESULT,
    GAME_END_REASON,
    GAME_PLIES,
    MOVES,
    ARRAY_COUNT
};

struct ry_sample_writer {
    const char *group;
    const struct ry_package_plan *plan;
    struct ry_zarr_layout layouts[ARRAY_COUNT];
    struct ry_zarr_array *arrays[ARRAY_COUNT];
    int64_t games;
    int64_t samples;
    float planes[];
};

struct ry_sample_writer *
ry_sample_writer_open(const char *group, const struct ry_package_plan *plan, struct ry_error *error)
{
    const struct ry_game *game = plan->game;
    const struct ry_zarr_layout layouts[ARRAY_COUNT] = {
        [X] = {"x", 'i', 2, RY_ZARR_ROWS, {game->planes, game->height, game->width}},
        [Y_VALUE] = {"y_value", 'i', 2, RY_ZARR_ROWS, {0}},
        [Y_POLICY] = {"y_policy", 'f', 4, RY_ZARR_ROWS, {game->policy_size}},
        [Y_BEST_MOVE_Q] = {"y_best_move_q", 'f', 4, RY_ZARR_ROWS, {0}},
        [PLYS_TO_END] = {"plys_to_end", 'i', 2, RY_ZARR_ROWS, {0}},
        [PHASE_VECTOR] = {"phase_vector", 'i', 2, RY_ZARR_ROWS, {0}},
        [START_INDICES] = {"start_indices", 'i', 4, RY_ZARR_ROWS, {0}},
        [SAMPLE_GAME] = {"sample_game", 'i', 4, LONG_CHUNK_ROWS, {0}},
        [SAMPLE_PLY] = {"sample_ply", 'i', 2, LONG_CHUNK_ROWS, {0}},
        [GAME_NUMBER] = {"game_number", 'i', 8, LONG_CHUNK_ROWS, {0}},
        [GAME_RESULT] = {"game_result", 'i', 2, LONG_CHUNK_ROWS, {0}},
        [GAME_END_REASON] = {"game_end_reason", 'i', 2, LONG_CHUNK_ROWS, {0}},
        [GAME_PLIES] = {"game_plies", 'i', 2, LONG_CHUNK_ROWS, {0}},
        [MOVES] = {"moves", 'i', 2, LONG_CHUNK_ROWS, {0}},
    };
    struct ry_sample_writer *writer =
        ry_allocate(sizeof *writer + ry_game_input_size(game) * sizeof(float), error);

    if (!writer)
        return NULL;
    writer->group = group;
    writer->plan = plan;
    memcpy(writer->layouts, layouts, sizeof layouts);
    for (size_t i = 0; i < ARRAY_COUNT; i++) {
        if ((writer->arrays[i] = ry_zarr_open(group, &layouts[i], error)))
            continue;
        ry_sample_writer_close(writer);
        return NULL;
    }
    return writer;
}

/* The number must fit. Its low bytes come first, here as in the array. */
static bool add_number(struct ry_sample_writer *writer, enum array array, int64_t number,
                       struct ry_error *error)
{
    void *row = ry_zarr_add_row(writer->arrays[array], error);

    if (row)
        memcpy(row, &number, writer->layouts[array].item_size);
    return row != NULL;
}

static bool add_planes(struct ry_sample_writer *writer, const struct ry_position *position,
                       struct ry_error *error)
{
    size_t size = ry_game_input_size(writer->plan->game);
    int16_t *row = ry_zarr_add_row(writer->arrays[X], error);

    if (!row)
        return false;
    writer->plan->game->encode(position, writer->planes);
    for (size_t i = 0; i < size; i++)
        row[i] = (int16_t)writer->planes[i];
    return true;
}

static bool add_search(struct ry_sample_writer *writer, const struct ry_ply *ply,
                       struct ry_error *error)
{
    float *policy = ry_zarr_add_row(writer->arrays[Y_POLICY], error);
    float *best_q = policy ? ry_zarr_add_row(writer->arrays[Y_BEST_MOVE_Q], error) : NULL;

    if (!best_q)
        return false;
    *best_q = ply->best_q;
    for (unsigned i = 0; i < ply->policy_size; i++)
        policy[ply->policy[i].move] = ply->policy[i].share;
    return true;
}

static bool add_sample(struct ry_sample_writer *writer, const struct ry_played *game, size_t ply,
                       const struct ry_position *position, struct ry_error *error)
{
    const struct ry_package_plan *plan = writer->plan;
    unsigned phase = plan->game->phase(position, plan->phase_rule, plan->phases);

    writer->samples++;
    return add_planes(writer, position, error) && add_search(writer, &game->plies[ply], error) &&
           add_number(writer, Y_VALUE, ry_result_at(game, ply), error) &&
           add_number(writer, PLYS_TO_END, (int64_t)(game->ply_count - ply), error) &&
           add_number(writer, PHASE_VECTOR, phase, error) &&
           add_number(writer, SAMPLE_GAME, writer->games, error) &&
           add_number(writer, SAMPLE_PLY, (int64_t)ply, error);
}

bool ry_sample_writer_add(struct ry_sample_writer *writer, const struct ry_played *game,
                          const struct ry_position *positions, struct ry_error *error)
{
    bool is_added = add_number(writer, START_INDICES, writer->samples, error) &&
                    add_number(writer, GAME_NUMBER, (int64_t)game->number, error) &&
                    add_number(writer, GAME_RESULT, game->result, error) &&
                    add_number(writer, GAME_END_REASON, game->reason, error) &&
                    add_number(writer, GAME_PLIES, (int64_t)game->ply_count, error);

    for (size_t i = 0; is_added && i < game->ply_count; i++)
        is_added =
            add_number(writer, MOVES, game->plies[i].move, error) &&
            (!game->plies[i].policy_size || add_sample(writer, game, i, &positions[i], error));
    writer->games++;
    return is_added;
}

static void write_attributes(const struct ry_sample_writer *writer, struct ry_buffer *out)
{
    const struct ry_package_plan *plan = writer->plan;

    ry_buffer_append_char(out, '{');
    ry_json_put_integer(out, "format_version", FORMAT_VERSION);
    ry_json_put_text(out, "game", plan->game->name);
    ry_json_put_integer(out, "games", writer->games);
    ry_json_put_integer(out, "samples", writer->samples);
    ry_json_put_integer(out, "phases", plan->phases);
    ry_json_put_text(out, "phase_rule",
                     plan->phase_rule == RY_PHASES_BY_MATERIAL ? "material" : "move-count");
    ry_json_open(out, "end_reasons", '[');
    for (enum ry_end_reason reason = 0; reason < RY_END_REASON_COUNT; reason++) {
        ry_json_item(out);
        ry_json_write_string(out, ry_str_of(ry_end_reason_name(reason)));
    }
    ry_buffer_append(out, RY_STR("]}\n"));
}

bool ry_sample_writer_finish(struct ry_sample_writer *writer, struct ry_error *error)
{
    struct ry_buffer attributes = {0};

    for (size_t i = 0; i < ARRAY_COUNT; i++)
        if (!ry_zarr_finish(writer->arrays[i], error))
            return false;
    write_attributes(writer, &attributes);
    bool is_saved = attributes.failed
                        ? ry_fail(error, "out of memory")
                        : ry_zarr_finish_group(writer->group, ry_buffer_text(&attributes), error);

    ry_buffer_free(&attributes);
    return is_saved;
}

void ry_sample_writer_close(struct ry_sample_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < ARRAY_COUNT; i++)
        ry_zarr_close(writer->arrays[i]);
    free(writer);
}
