/* registry.h: who is alive, and what each may use. It has no lock, socket or clock: callers pass
 * the time in. */
#ifndef RY_SCHEDULER_REGISTRY_H
#define RY_SCHEDULER_REGISTRY_H

#include "common/base/code.h"
#include "common/telemetry/log.h"
#include "scheduler/member_index.h"
#include "scheduler/overrides.h"

enum {
    RY_MAX_SERVICES = 16384,

    /* A notice makes every service call. Among more than these, it is sent only for a change that
       may concern them all; the rest waits for the next beat. */
    RY_FEW_SERVICES = 16,
};

/* Zero, with a log, is empty. */
struct ry_registry {
    const struct ry_log *log;
    struct ry_entry *entries[RY_MAX_SERVICES]; /* By node, then kind, then id. */
    struct ry_entry *by_kind[RY_MAX_SERVICES]; /* The same by kind, then id. */
    size_t count;
    struct ry_overrides overrides;
    struct ry_refusal {
        char id[RY_LONGEST_NAME + 1]; /* Empty for none. */
        struct ry_error why;
        double at;
    } last_refusal;          /* A refused service is no member, but health must still tell of it. */
    uint64_t version;        /* Grows with every change that services should hear of. */
    uint64_t urgent_version; /* As of the last change that is worth a notice. */
    bool has_gathered;       /* Every service has had the time to report since it started. */
    bool has_sent_claims;    /* Placement may since have given away what was not in them. */
};

/* Registers the service if it is new. Sets `entry` unless it is refused. */
enum ry_code ry_registry_report(struct ry_registry *registry, const Ry__Report *report, double now,
                                const struct ry_entry **entry, struct ry_error *error);

void ry_registry_leave(struct ry_registry *registry, const Ry__Report *report);

/* Expires the silent, and follows changes in demand. */
void ry_registry_tick(struct ry_registry *registry, double now);

/* As Override in scheduler.proto. After a refusal the caller must restore its snapshot. */
enum ry_code ry_registry_override(struct ry_registry *registry, const char *service,
                                  struct ry_resource_request ask, struct ry_error *error);

void ry_registry_restore(struct ry_registry *registry, const struct ry_overrides *snapshot);

/* Takes placement's answer, but for owners that have since gone or changed their ask. */
void ry_registry_grant(struct ry_registry *registry, const Ry__GpuClaims *claims,
                       const Ry__GpuGrants *grants);

/* RY_OK if each service of this id or kind has the GPUs that it asks for. */
enum ry_code ry_registry_check_gpus(const struct ry_registry *registry, const char *service,
                                    struct ry_error *error);

/* Steps `node`, which starts as zero, to the next node. False after the last. */
bool ry_registry_next_node(struct ry_registry *registry, struct ry_node_entries *node);

/* Whether its devices add up to something other than what it asks for. */
bool ry_entry_awaits_gpus(const struct ry_entry *entry);

void ry_registry_free(struct ry_registry *registry);

#endif
