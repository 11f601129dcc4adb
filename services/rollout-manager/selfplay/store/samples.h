/* samples.h: games as the arrays that a network is trained on. docs/selfplay-data.md lists them. */
#ifndef RY_MANAGER_SELFPLAY_SAMPLES_H
#define RY_MANAGER_SELFPLAY_SAMPLES_H

#include "rollout-manager/selfplay/store/game_store.h"

struct ry_sample_writer;

/* Makes the directory `group`. Borrows both until the close. NULL on failure. */
struct ry_sample_writer *ry_sample_writer_open(const char *group,
                                               const struct ry_package_plan *plan,
                                               struct ry_error *error);

/* `positions` are from ry_replay. */
bool ry_sample_writer_add(struct ry_sample_writer *writer, const struct ry_played *game,
                          const struct ry_position *positions, struct ry_error *error);

/* The group is whole and on disk when it returns. */
bool ry_sample_writer_finish(struct ry_sample_writer *writer, struct ry_error *error);

/* Accepts NULL. */
void ry_sample_writer_close(struct ry_sample_writer *writer);

#endif
