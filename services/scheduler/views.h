/* views.h: the registry as messages. Each borrows from the registry and the arena, and is not to be
 * used if that has failed. */
#ifndef RY_SCHEDULER_VIEWS_H
#define RY_SCHEDULER_VIEWS_H

#include "scheduler/registry.h"

/* All but `as_of`. */
void ry_view_assignment(const struct ry_registry *registry, const struct ry_entry *entry,
                        Ry__Assignment *assignment, struct ry_arena *arena);

/* All but `saves_overrides`. */
void ry_view_cluster(struct ry_registry *registry, double now, Ry__Cluster *cluster,
                     struct ry_arena *arena);

void ry_view_gpu_claims(struct ry_registry *registry, Ry__GpuClaims *claims,
                        struct ry_arena *arena);

/* The first service of this kind that is up, or NULL. */
const struct ry_entry *ry_view_first_up(const struct ry_registry *registry, enum ry_kind kind);

#endif
