/* weight_routes.h: how one kind of engine is given weights, and put to sleep. */
#ifndef RY_MANAGER_INFERENCE_DIALECTS_WEIGHT_ROUTES_H
#define RY_MANAGER_INFERENCE_DIALECTS_WEIGHT_ROUTES_H

#include <stdbool.h>

/* In the order in which they are taken. Each is harmless when repeated. */
enum ry_sync_step {
    RY_STEP_READ, /* The engine's version string. */
    RY_STEP_SLEEP,
    RY_STEP_WAKE_WEIGHTS,
    RY_STEP_PAUSE,
    RY_STEP_MARK, /* Sets the version string. */
    RY_STEP_LOAD,
    RY_STEP_WAKE,
    RY_STEP_UNLOAD_ADAPTER,
    RY_STEP_LOAD_ADAPTER,
    RY_STEP_FLUSH,
    RY_STEP_CONTINUE,
    RY_STEP_VERIFY, /* Reads the version string again. */
    RY_SYNC_STEPS,
};

struct ry_weight_routes {
    /* A body is a JSON object in which $name stands for a version string or an adapter's name, and
     * $path for a directory. A step without a body is a GET. */
    struct ry_weight_route {
        const char *route;
        const char *body;
    } steps[RY_SYNC_STEPS];

    const char *weights_hint; /* How to start an engine that lacks the routes, or bars them. */
    const char *adapter_hint;
    bool streams_version; /* In every event. Otherwise a cancelled sample never hears it. */
    bool sleep_drops_weights;
    bool name_follows_path; /* After a load it lists the directory as its model. */
};

#endif
