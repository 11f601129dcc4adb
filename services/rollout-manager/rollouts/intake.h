/* intake.h: reading the prompts of a submission into a job, for this folder alone. */
#ifndef RY_MANAGER_ROLLOUTS_INTAKE_H
#define RY_MANAGER_ROLLOUTS_INTAKE_H

#include "rollout-manager/rollouts/rollouts.h"

/* The caller sets the first four members, and zeroes the rest. */
struct ry_intake {
    const struct ry_rollout_settings *settings;
    struct ry_journal *compared;    /* Optional. The prompts that it has must be the same. */
    struct ry_journal *written;     /* Optional. It is given the prompts that it lacks. */
    struct ry_row_scorers *scorers; /* Optional. */

    uint64_t hash;
    uint64_t count;
    uint64_t usable;
    size_t largest_gold;
    struct ry_error first_problem;
};

/* Adds to what it has read. `submission` may be NULL, and is only asked to check each prompt. */
enum ry_code ry_intake_read(struct ry_intake *intake, const struct ry_batch *batch,
                            const struct ry_rollout_submission *submission, struct ry_error *error);

enum ry_code ry_intake_check_usable(const struct ry_intake *intake, struct ry_error *error);

#endif
