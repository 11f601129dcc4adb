#include "reward-verifier/functions/blame.h"

static bool controls_failed(const struct ry_source_standing *source)
{
    return source->checked_at && source->control != RY_CALL_RETURNED;
}

void ry_blame_note_row(struct ry_track_record *function, struct ry_source_standing *source,
                       bool worked)
{
    if (worked) {
        *function = (struct ry_track_record){.has_worked = true};
        *source = (struct ry_source_standing){.record = *function};
    } else {
        function->streak++;
        source->record.streak++;
    }
}

enum ry_control ry_blame_first_control(const struct ry_track_record *function,
                                       const struct ry_source_standing *source, bool can_replay)
{
    uint64_t unchecked = source->record.streak - source->checked_at;
    bool is_due = unchecked >= RY_DOUBTFUL_STREAK;

    if (source->record.has_worked)
        return is_due && can_replay ? RY_CONTROL_REPLAY : RY_CONTROL_NONE;

    /* The first rows' own golds may be what failed, and to ask again after an exception is cheap.
     */
    if (!function->has_worked && unchecked && source->record.streak < RY_DOUBTFUL_STREAK)
        is_due = !source->checked_at || source->control == RY_CALL_RAISED;
    bool has_passed = source->checked_at && source->control == RY_CALL_RETURNED;

    return is_due && !has_passed ? RY_CONTROL_GOLD : RY_CONTROL_NONE;
}

enum ry_control ry_blame_next_control(enum ry_control last, enum ry_call_outcome outcome)
{
    if (outcome == RY_CALL_RETURNED || outcome == RY_CALL_NOT_MADE || last == RY_CONTROL_REPLAY ||
        last == RY_CONTROL_NEUTRAL)
        return RY_CONTROL_NONE;
    return outcome == RY_CALL_HUNG ? RY_CONTROL_NEUTRAL : last + 1;
}

void ry_blame_note_controls(struct ry_source_standing *source, enum ry_call_outcome last)
{
    if (last == RY_CALL_NOT_MADE)
        return;
    source->checked_at = source->record.streak;
    source->control = last;
}

bool ry_blame_is_broken(const struct ry_track_record *function,
                        const struct ry_source_standing *source)
{
    if (!function->has_worked)
        return controls_failed(source) || function->streak >= RY_HOPELESS_STREAK;
    return controls_failed(source) && source->record.streak >= RY_DOUBTFUL_STREAK;
}

bool ry_blame_always_hangs(const struct ry_track_record *function,
                           const struct ry_source_standing *source)
{
    return ry_blame_is_broken(function, source) && controls_failed(source) &&
           source->control == RY_CALL_HUNG;
}
