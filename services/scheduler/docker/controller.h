/* controller.h: the thread that caps and scales the scheduler's compose stack. Only it waits for
 * Docker: the rest of this is quick, and safe from any thread. */
#ifndef RY_SCHEDULER_DOCKER_CONTROLLER_H
#define RY_SCHEDULER_DOCKER_CONTROLLER_H

#include "common/service/service.h"

struct ry_controller;

/* Gives a copy of the registry's view of the cluster, in the arena; NULL when out of memory. */
typedef const Ry__Cluster *ry_cluster_source(void *context, struct ry_arena *arena);

/* Borrows the service, for its settings and log. NULL on failure. */
struct ry_controller *ry_controller_start(const struct ry_service *service,
                                          ry_cluster_source *source, void *context,
                                          struct ry_error *error);

/* The rest accept NULL, for a scheduler without --docker-socket. */

void ry_controller_add_reasons(struct ry_controller *controller, Ry__Cluster *cluster,
                               struct ry_arena *arena);

void ry_controller_write_metrics(struct ry_controller *controller, struct ry_buffer *out);

/* Gives Docker a few seconds to answer, and frees the controller. */
void ry_controller_stop(struct ry_controller *controller);

#endif
