/* scaling.h: when to add and remove verifiers. It has no lock, socket or clock: callers pass the
 * time in. All that it remembers is times, so a new one can take over from any other. */
#ifndef RY_SCHEDULER_DOCKER_SCALING_H
#define RY_SCHEDULER_DOCKER_SCALING_H

#include "scheduler/docker/container.h"
#include "scheduler/settings.h"

enum { RY_MOST_CONTAINERS = 1024 };

enum ry_verifier_phase {
    RY_PHASE_JOINING, /* Its container runs, but the scheduler does not hear from it. */
    RY_PHASE_UP,
    RY_PHASE_DRAINING,
    RY_PHASE_PAUSED,
    RY_PHASE_STOPPED
};

struct ry_scaled_verifier {
    char id[RY_CONTAINER_ID_SIZE + 1];
    enum ry_verifier_phase phase;
    unsigned number;
    bool is_replica; /* Only these are ever drained or removed. */
};

struct ry_scaling_view {
    const struct ry_scaled_verifier *verifiers;
    size_t count; /* Up to RY_MOST_CONTAINERS. */
    double backlog;
    bool has_manager; /* One of the stack's is up, and is not draining. */
};

struct ry_scaling_step {
    enum ry_scaling_move { RY_SCALE_WAIT, RY_SCALE_ADD, RY_SCALE_DRAIN, RY_SCALE_REMOVE } move;
    size_t count;    /* To add. */
    const char *id;  /* To drain or remove; borrowed from the view. */
    const char *why; /* Static. */
};

/* Zero, with the first two set, is a new one. */
struct ry_scaler {
    struct ry_scaling_settings settings;
    double drain_timeout;

    unsigned failures; /* Of new verifiers, in a row. */
    double retry_at;

    struct ry_watched_verifier {
        struct ry_scaled_verifier last;
        double since; /* In this phase. */
        bool is_on_trial;
        bool is_told_to_drain;
    } watched[RY_MOST_CONTAINERS];
    size_t watched_count;
    bool has_looked;
    double looked_at;
    double changed_at; /* When a verifier last came, went or changed its phase. */
    double not_busy_at;
    double not_calm_at;
    double grown_at;
    double shrunk_at;
    unsigned regrets; /* Removals that had to be undone. Each doubles the calm needed. */
};

/* The one thing to do now. A step that fails is given again. */
struct ry_scaling_step ry_scaler_decide(struct ry_scaler *scaler, struct ry_scaling_view view,
                                        double now);

/* What came of a step. */
void ry_scaler_added(struct ry_scaler *scaler, bool is_done, double now);
void ry_scaler_drained(struct ry_scaler *scaler, const char *id, double now);

#endif
