#include "common/service/standing.h"

#include "common/text.h"

/* Longer than the scheduler takes to expire a predecessor that held this id or this quota. */
static const double PATIENCE = 4;

/* Only a good reply earns the slow one, so one lost beat never adds up to the scheduler's expiry.
 */
static const double BEAT_PAUSE = 0.5;
static const double SLOW_BEAT_PAUSE = 1;

/* For each member, so that the list costs as much a second in any cluster. */
static const double LISTING_PAUSE = 0.005;

static enum ry_beat_outcome take_silence(struct ry_standing *standing)
{
    standing->refused_since = 0;
    return RY_BEAT_UNANSWERED;
}

static enum ry_beat_outcome take_refusal(struct ry_standing *standing, double now)
{
    if (standing->refused_since == 0)
        standing->refused_since = now;
    return standing->is_admitted || now - standing->refused_since < PATIENCE ? RY_BEAT_REFUSED
                                                                             : RY_BEAT_HOPELESS;
}

enum ry_beat_outcome ry_standing_take(struct ry_standing *standing,
                                      const Ry__Assignment *assignment, enum ry_code code,
                                      double now, struct ry_error *reason)
{
    standing->beats_slowly = false;
    if (!assignment)
        return code == RY_UNAVAILABLE || code == RY_DEADLINE_EXCEEDED || code == RY_INTERNAL
                   ? take_silence(standing)
                   : take_refusal(standing, now);
    standing->epoch = assignment->as_of ? assignment->as_of->epoch : 0;
    standing->version = assignment->as_of ? assignment->as_of->version : 0;
    if (!assignment->quota || !(assignment->quota->cpu_limit > 0)) {
        ry_fail(reason, "its reply has no quota");
        return take_silence(standing);
    }
    if (*assignment->gpu_refusal && !standing->is_admitted) {
        ry_fail(reason, "%s", assignment->gpu_refusal);
        return take_refusal(standing, now);
    }
    standing->is_admitted |= !assignment->awaits_gpus;
    standing->refused_since = 0;
    standing->beats_slowly = assignment->beats_slowly;
    return RY_BEAT_ASSIGNED;
}

double ry_standing_pause(const struct ry_standing *standing)
{
    return standing->beats_slowly ? SLOW_BEAT_PAUSE : BEAT_PAUSE;
}

bool ry_standing_is_behind(const struct ry_standing *standing, const Ry__Notice *notice)
{
    return notice->epoch != standing->epoch || notice->version > standing->version;
}

bool ry_standing_wants_members(const struct ry_standing *standing, double now)
{
    return standing->listed_state != ry_hash_mix(standing->epoch, standing->version) &&
           now >= standing->may_list_at;
}

void ry_standing_take_members(struct ry_standing *standing, size_t count, double now)
{
    standing->listed_state = ry_hash_mix(standing->epoch, standing->version);
    standing->may_list_at = now + LISTING_PAUSE * (double)count;
}
