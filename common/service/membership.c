#include "common/service/membership.h"

#include "common/base/text.h"

/* Longer than the scheduler takes to expire a predecessor that held this id or this quota. */
static const double PATIENCE = 4;

/* Only a good reply earns the slow one, so one lost beat never adds up to the scheduler's expiry.
 */
static const double BEAT_PAUSE = 0.5;
static const double SLOW_BEAT_PAUSE = 1;

/* For each member, so that the list costs as much a second in any cluster. */
static const double LISTING_PAUSE = 0.005;

static enum ry_beat_outcome take_silence(struct ry_membership *membership)
{
    membership->refused_since = 0;
    return RY_BEAT_UNANSWERED;
}

static enum ry_beat_outcome take_refusal(struct ry_membership *membership, double now)
{
    if (membership->refused_since == 0)
        membership->refused_since = now;
    return membership->is_admitted || now - membership->refused_since < PATIENCE ? RY_BEAT_REFUSED
                                                                                 : RY_BEAT_HOPELESS;
}

enum ry_beat_outcome ry_membership_take(struct ry_membership *membership,
                                        const Ry__Assignment *assignment, enum ry_code code,
                                        double now, struct ry_error *reason)
{
    membership->beats_slowly = false;
    if (!assignment)
        return code == RY_UNAVAILABLE || code == RY_DEADLINE_EXCEEDED || code == RY_INTERNAL
                   ? take_silence(membership)
                   : take_refusal(membership, now);
    membership->epoch = assignment->as_of ? assignment->as_of->epoch : 0;
    membership->version = assignment->as_of ? assignment->as_of->version : 0;
    if (!assignment->quota || !(assignment->quota->cpu_limit > 0)) {
        ry_fail(reason, "its reply has no quota");
        return take_silence(membership);
    }
    if (*assignment->gpu_refusal && !membership->is_admitted) {
        ry_fail(reason, "%s", assignment->gpu_refusal);
        return take_refusal(membership, now);
    }
    membership->is_admitted |= !assignment->awaits_gpus;
    membership->refused_since = 0;
    membership->beats_slowly = assignment->beats_slowly;
    return RY_BEAT_ASSIGNED;
}

double ry_membership_pause(const struct ry_membership *membership)
{
    return membership->beats_slowly ? SLOW_BEAT_PAUSE : BEAT_PAUSE;
}

bool ry_membership_is_behind(const struct ry_membership *membership, const Ry__Notice *notice)
{
    return notice->epoch != membership->epoch || notice->version > membership->version;
}

bool ry_membership_wants_members(const struct ry_membership *membership, double now)
{
    return membership->listed_state != ry_hash_mix(membership->epoch, membership->version) &&
           now >= membership->may_list_at;
}

void ry_membership_take_members(struct ry_membership *membership, size_t count, double now)
{
    membership->listed_state = ry_hash_mix(membership->epoch, membership->version);
    membership->may_list_at = now + LISTING_PAUSE * (double)count;
}
