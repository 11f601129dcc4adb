/* member.h: a service's side of its dealings with the scheduler. It reports twice a second, and
 * applies the quota that comes back. Without a scheduler it keeps the last one, or its own ask. */
#ifndef RY_SERVICE_MEMBER_H
#define RY_SERVICE_MEMBER_H

#include "common/rpc/client.h"
#include "common/service/service.h"

/* Applies the service's own ask. Borrows `service`. NULL on failure. */
struct ry_member *ry_member_new(struct ry_service *service, struct ry_error *error);

/* A service that the scheduler will not admit sends its own process SIGTERM. */
bool ry_member_start(struct ry_member *member, struct ry_error *error);

/* If so, `error` is set to why. */
bool ry_member_was_refused(struct ry_member *member, struct ry_error *error);

/* Reports now. */
void ry_member_hurry(struct ry_member *member);

/* This service as it knows itself, in `arena`. NULL when out of memory. */
Ry__Member *ry_member_describe(struct ry_member *member, struct ry_arena *arena);

/* What is wrong between it and the scheduler, in `arena`; NULL for nothing. */
const char *ry_member_trouble(struct ry_member *member, struct ry_arena *arena);

/* The cluster as last heard of, in `arena`; NULL if there is no such thing. */
Ry__Cluster *ry_member_last_cluster(struct ry_member *member, struct ry_arena *arena);

/* As ry_rpc_call, to the scheduler. */
void *ry_member_call(struct ry_member *member, struct ry_rpc_request request,
                     struct ry_arena *arena, enum ry_code *code, struct ry_error *error);

/* Stops reporting, and tells the scheduler. */
void ry_member_leave(struct ry_member *member);

/* After the leave. Accepts NULL. */
void ry_member_free(struct ry_member *member);

#endif
