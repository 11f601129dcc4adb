/* membership.h: what a service makes of the scheduler's replies and notices. It has no lock, socket
 * or clock: callers pass the time in. */
#ifndef RY_SERVICE_MEMBERSHIP_H
#define RY_SERVICE_MEMBERSHIP_H

#include "common/base/code.h"
#include "proto/scheduler.pb-c.h"

static const double RY_SHORTEST_BEAT = 0.03; /* Anyone may send notices. */
static const double RY_BEAT_TIMEOUT = 1;

/* Zero is a service that has just started. */
struct ry_membership {
    uint64_t epoch; /* These two as of the last assignment. */
    uint64_t version;
    double refused_since; /* 0 unless the last reply was a refusal. */
    bool is_admitted;
    bool beats_slowly;
    uint64_t listed_state; /* Of the last list of members that it fetched. */
    double may_list_at;
};

enum ry_beat_outcome {
    RY_BEAT_ASSIGNED,
    RY_BEAT_UNANSWERED, /* It goes on as it was. */
    RY_BEAT_REFUSED,    /* It goes on, but its GPUs may be another's by now. */
    RY_BEAT_HOPELESS,   /* It has never been admitted, and is to exit. */
};

/* Takes a heartbeat's reply, or else NULL with the call's `code` and `reason`. Unless the outcome
 * is RY_BEAT_ASSIGNED, `reason` then says why. */
enum ry_beat_outcome ry_membership_take(struct ry_membership *membership,
                                        const Ry__Assignment *assignment, enum ry_code code,
                                        double now, struct ry_error *reason);

/* Seconds until the next heartbeat. */
double ry_membership_pause(const struct ry_membership *membership);

/* Whether the notice calls for an early heartbeat. */
bool ry_membership_is_behind(const struct ry_membership *membership, const Ry__Notice *notice);

/* For a service that keeps a list of all members, to show while the scheduler is away. */
bool ry_membership_wants_members(const struct ry_membership *membership, double now);
void ry_membership_take_members(struct ry_membership *membership, size_t count, double now);

#endif
