/* blame.h: whether a failed call is the response's fault or the function's. It only counts and
 * decides: no lock, clock or call is in here.
 *
 * A response that breaks a function must get the lowest reward, or a policy would learn to. A
 * function that is broken must give errors, or a run would train on zeros. Controls tell the two
 * apart: they are calls whose response no policy wrote, or one that has worked before. */
#ifndef RY_FUNCTIONS_BLAME_H
#define RY_FUNCTIONS_BLAME_H

#include "reward-verifier/functions/call.h"

enum {
    /* Failures in a row before a function that has worked is doubted, and between its controls. */
    RY_DOUBTFUL_STREAK = 8,

    /* Failures after which a function that has never worked is broken, whatever controls say. */
    RY_HOPELESS_STREAK = 64,
};

enum ry_control {
    RY_CONTROL_NONE,
    RY_CONTROL_REPLAY,  /* A call that once returned. */
    RY_CONTROL_GOLD,    /* The row, with its gold as the response. */
    RY_CONTROL_DRESSED, /* The same, inside the tags and boxes that functions look for. */
    RY_CONTROL_BARE,    /* The gold as the response, and no extra_info. */
    RY_CONTROL_NEUTRAL, /* Nothing of the row but its data_source. */
};

/* Of real rows. Zero is a new one. */
struct ry_track_record {
    bool has_worked;
    uint64_t streak; /* Failures since it last did. */
};

/* A function's with one data_source. Zero is a new one. */
struct ry_source_standing {
    struct ry_track_record record;
    uint64_t checked_at;          /* The streak when controls last ended; 0 if they have not. */
    enum ry_call_outcome control; /* How the last of them did. */
};

void ry_blame_note_row(struct ry_track_record *function, struct ry_source_standing *source,
                       bool worked);

/* After a failed row. RY_CONTROL_NONE if enough is known. */
enum ry_control ry_blame_first_control(const struct ry_track_record *function,
                                       const struct ry_source_standing *source, bool can_replay);

/* RY_CONTROL_NONE once the outcome settles it, which must then be noted. */
enum ry_control ry_blame_next_control(enum ry_control last, enum ry_call_outcome outcome);

void ry_blame_note_controls(struct ry_source_standing *source, enum ry_call_outcome last);

/* Whether a failed row is an error. */
bool ry_blame_is_broken(const struct ry_track_record *function,
                        const struct ry_source_standing *source);

/* Whether it hangs whatever it is given, so that most rows are not worth a call. */
bool ry_blame_always_hangs(const struct ry_track_record *function,
                           const struct ry_source_standing *source);

#endif
