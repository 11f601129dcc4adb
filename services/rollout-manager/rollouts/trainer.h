/* trainer.h: what a job with steps knows of its trainer, and what follows from that: how far ahead
 * to generate, and which weights were abandoned. It is pure. */
#ifndef RY_MANAGER_ROLLOUTS_TRAINER_H
#define RY_MANAGER_ROLLOUTS_TRAINER_H

#include "rollout-manager/inference/pool.h"
#include "rollout-manager/rollouts/settings.h"

/* Zero is a trainer that has done nothing. It is stored as numbers. */
struct ry_job_trainer {
    uint64_t read_groups;  /* It has had those with a lower sequence, or has gone past them. */
    uint64_t read_steps;   /* The end of the steps that it has begun to read. */
    uint64_t read_version; /* Of the weights, when it began the last of them. */
    uint64_t stride;       /* How far the version rose from the step before. */

    uint64_t version;         /* The last that it is known to have stated. */
    uint64_t weights_stamp;   /* The pool's history is known up to here. */
    uint64_t names_job;       /* When it states a version. */
    uint64_t withdrawn_steps; /* The end of the steps that it had asked for before a rollback. */
    uint64_t lead;            /* How many more it had asked for, when it began its last read. */
    uint64_t has_gone_back;   /* And has read no step since. */

    uint64_t streamed_groups; /* The end of the steps that it is reading now; 0 for none. */
};

/* After a crash, when the groups before `finished` exist. How far its streams had come is not
 * known, so it is taken to have all that they could give. */
void ry_trainer_recover(struct ry_job_trainer *trainer, uint64_t finished);

/* It has asked to read the step before `steps`, while the engines have `version` and the job is
 * `asked` for so many steps. */
void ry_trainer_reads(struct ry_job_trainer *trainer, uint64_t steps, uint64_t asked,
                      int64_t version);

/* The first step that would be staler than `max_staleness` by the time it is read, if it were begun
 * under `version`. A step that the trainer waits for is always before it. */
uint64_t ry_trainer_horizon(const struct ry_job_trainer *trainer,
                            const struct ry_rollout_settings *settings, int64_t version);

/* Takes in the history of the engines of the job `id`. Returns the version to which the job's
 * weights have gone back, or INT64_MAX. `newest` is the newest version among its samples, and it
 * `goes_on` if it is asked for more than to be read. */
int64_t ry_trainer_follow(struct ry_job_trainer *trainer, const struct ry_weight_history *history,
                          const char *id, int64_t newest, bool goes_on);

/* The groups from the sequence `cut` on are undecided again. */
void ry_trainer_unread(struct ry_job_trainer *trainer, const struct ry_rollout_settings *settings,
                       uint64_t cut, int64_t version);

#endif
