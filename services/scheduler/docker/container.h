/* container.h: reads Docker's descriptions of containers, and writes one for a replica. Pure
 * functions, which accept any JSON. */
#ifndef RY_SCHEDULER_DOCKER_CONTAINER_H
#define RY_SCHEDULER_DOCKER_CONTAINER_H

#include "common/base/arena.h"
#include "common/service/kinds.h"
#include "scheduler/docker/caps.h"

#define RY_KIND_LABEL "rollyard.kind"
#define RY_PROJECT_LABEL "com.docker.compose.project"

enum { RY_CONTAINER_ID_SIZE = 64, RY_SHORT_ID_SIZE = 12 };

enum ry_container_state {
    RY_CONTAINER_CREATED,
    RY_CONTAINER_RUNNING,
    RY_CONTAINER_RESTARTING,
    RY_CONTAINER_PAUSED,
    RY_CONTAINER_ENDED
};

/* Text is borrowed from `description`. The first four are safe in a URL. */
struct ry_container {
    const char *id;
    const char *name;
    const char *project;
    const char *service; /* Compose's. */
    const char *host_name;
    const char *created; /* Later ones sort later. */
    enum ry_kind kind;
    enum ry_container_state state;
    unsigned number;
    bool is_replica; /* The scheduler made it. */
    struct ry_container_limits limits;
    json_t *description;
};

/* The member `Id`, or NULL unless that is a container's id. */
const char *ry_container_id(const json_t *object);

enum ry_container_state ry_container_state_named(const char *name);

/* The kind in these labels. RY_KIND_COUNT without one, or for a container of `compose run`. */
enum ry_kind ry_kind_in_labels(const json_t *labels);

/* Compose's number in these labels, or 0. */
unsigned ry_number_in_labels(const json_t *labels);

/* From the reply to an inspection. False unless it has our label, and Compose's. */
bool ry_container_read(json_t *description, struct ry_container *container);

/* Both values are new references. Older engines take one network at creation. */
struct ry_replica_order {
    const char *name; /* In the arena. */
    json_t *creation;
    json_t *connections; /* The endpoint for each further network, by its name. */
};

/* A copy of `model` that Compose takes for its own, without what names or caps the model. */
bool ry_replica_order(const struct ry_container *model, unsigned number,
                      struct ry_replica_order *order, struct ry_arena *arena,
                      struct ry_error *error);

#endif
