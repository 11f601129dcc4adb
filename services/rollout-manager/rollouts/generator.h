/* generator.h: a pool of engines, the rollout jobs that share it, and the thread that drives them.
 * The manager serves one over REST, and `rollyard rollout` runs one itself. Safe from any thread.
 */
#ifndef RY_MANAGER_ROLLOUTS_GENERATOR_H
#define RY_MANAGER_ROLLOUTS_GENERATOR_H

#include "common/base/list.h"
#include "common/os/governor.h"
#include "common/telemetry/log.h"
#include "rollout-manager/inference/engine_spec.h"
#include "rollout-manager/rollouts/score_source.h"
#include "rollout-manager/rollouts/store/journal.h"

#define RY_SAMPLES_FILE "samples.jsonl"

enum { RY_MOST_ROLLOUTS = 10000 };

struct ry_generator;
struct ry_rollout;

/* The pointers are borrowed until the stop. */
struct ry_generator_config {
    struct ry_scoring_source scoring;
    const struct ry_log *log;
    struct ry_governor *governor; /* May be NULL. */
    bool is_command; /* Someone is watching, so jobs give up sooner on engines, and tell it
                        themselves. */
};

/* NULL on failure. */
struct ry_generator *ry_generator_start(const struct ry_generator_config *config,
                                        struct ry_error *error);

/* No more samples are started while those in progress take so much memory. */
void ry_generator_set_room(struct ry_generator *generator, size_t bytes);

/* Running jobs are saved, and go on when they are next adopted or submitted. No job may still be
 * held. Accepts NULL. */
void ry_generator_stop(struct ry_generator *generator);

/* Engines. One at the same URL is RY_ALREADY_EXISTS, unless it `replaces` that. Even then one with
 * the same description keeps its requests. */
enum ry_code ry_generator_add_engine(struct ry_generator *generator,
                                     const struct ry_engine_spec *spec, bool replaces,
                                     struct ry_error *error);

/* Its samples go to the others. False if it was not there. */
bool ry_generator_remove_engine(struct ry_generator *generator, const char *url);

void ry_generator_pause(struct ry_generator *generator, bool lets_requests_finish);

/* Whether it is paused, but an engine still holds a sample. */
bool ry_generator_is_pausing(struct ry_generator *generator);

/* `weight_version` is NULL to keep it. */
void ry_generator_resume(struct ry_generator *generator, const int64_t *weight_version);

/* A new reference to {"engines", "paused", "weight_version"}, or NULL. */
json_t *ry_generator_pool_json(struct ry_generator *generator);

/* Jobs. Everything in a submission is borrowed for the call. */
struct ry_rollout_submission {
    const char *id;
    const char *directory;
    const struct ry_rollout_settings *settings;

    /* The next prompts; a batch without records at the end, and NULL on failure. */
    const struct ry_batch *(*read)(void *source, struct ry_error *error);
    void *source;

    /* Optional. Appends to `problem` why no response to that record could be scored, if so. */
    void (*check)(void *source, const struct ry_batch *batch, size_t index,
                  struct ry_buffer *problem);
};

/* The job is on disk when this returns. One that is there already must have the same prompts and
 * settings (or else it is RY_ALREADY_EXISTS), and goes on unless it has failed or been cancelled.
 */
enum ry_code ry_generator_submit(struct ry_generator *generator,
                                 const struct ry_rollout_submission *submission,
                                 struct ry_error *error);

/* Takes over a job that an earlier process left. RY_ABSENT if its submission never finished. */
enum ry_code ry_generator_adopt(struct ry_generator *generator, const char *id,
                                const char *directory, struct ry_error *error);

/* These four are harmless when repeated. */
enum ry_code ry_generator_cancel(struct ry_generator *generator, const char *id,
                                 struct ry_error *error);
enum ry_code ry_generator_continue(struct ry_generator *generator, const char *id,
                                   bool retries_errors, struct ry_error *error);
enum ry_code ry_generator_extend(struct ry_generator *generator, const char *id, size_t steps,
                                 struct ry_error *error);
enum ry_code ry_generator_delete(struct ry_generator *generator, const char *id,
                                 struct ry_error *error);

/* A new reference, or NULL. It first waits up to `seconds` for a running job to end. */
json_t *ry_generator_status(struct ry_generator *generator, const char *id, double seconds,
                            enum ry_code *code, struct ry_error *error);
json_t *ry_generator_list(struct ry_generator *generator);

/* A new reference to {"count", "jobs"}, or NULL. The jobs are the newest `most`, and as many older
 * ones that run, newest first and each with its "reward_curve". */
json_t *ry_generator_digest(struct ry_generator *generator, size_t most);

void ry_generator_write_metrics(struct ry_generator *generator, struct ry_buffer *out);

/* A reader's claim on a job. The caller sets the first two members. */
struct ry_rollout_hold {
    void (*wake)(void *owner); /* May be NULL. Told of new groups, and of the job's end. */
    void *owner;

    struct ry_journal *journal;
    const struct ry_rollout_settings *settings; /* Only what may not change is safe to read. */
    size_t steps;                               /* Asked for when it was taken. */
    struct ry_rollout *rollout;
    struct ry_link link;
};

enum ry_code ry_generator_hold(struct ry_generator *generator, const char *id,
                               struct ry_rollout_hold *hold, struct ry_error *error);

/* RY_ROLLOUT_RUNNING while more groups may come. Otherwise `problem` is set. It never waits. */
enum ry_rollout_state ry_rollout_state(const struct ry_rollout_hold *hold,
                                       struct ry_error *problem);

/* No wake follows it. Harmless for a hold that failed. */
void ry_generator_release(struct ry_generator *generator, struct ry_rollout_hold *hold);

const char *ry_rollout_state_name(enum ry_rollout_state state);

#endif
