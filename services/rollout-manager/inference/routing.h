/* routing.h: how much an engine may be given, and which engine gets the next sample.
 *
 * It has no socket or clock: callers pass the time in. */
#ifndef RY_MANAGER_INFERENCE_ROUTING_H
#define RY_MANAGER_INFERENCE_ROUTING_H

#include "common/http/refusal.h"

enum { RY_FAILURES_TO_TRIP = 5 };

struct ry_breaker {
    enum {
        RY_BREAKER_TRIPPED,    /* Until a probe succeeds. */
        RY_BREAKER_RECOVERING, /* It starts with one request, and widens while nothing fails. */
        RY_BREAKER_PASSING,
    } state;
    size_t limit;
    size_t in_flight;
    double window; /* What it takes now, up to the limit. */
    double rests_until;
    double narrowed_at;
    unsigned failures; /* In a row. */
    unsigned rests;    /* In a row, for the back-off. */
};

/* 0.05 s, doubling with each repeat, up to `longest`. */
double ry_back_off(unsigned repeats, double longest);

bool ry_breaker_has_room(const struct ry_breaker *breaker, double now);

/* After a request has left `in_flight`. `is_repeat` says that its sample has failed before, so that
 * it is more likely at fault than the engine. */
void ry_breaker_record(struct ry_breaker *breaker, enum ry_call_outcome outcome, double retry_after,
                       bool is_repeat, double now);

void ry_breaker_trip(struct ry_breaker *breaker, double now);

/* After a good probe. */
void ry_breaker_reset(struct ry_breaker *breaker, double now);

/* A few times a second. */
void ry_breaker_widen(struct ry_breaker *breaker, double now);

/* The index of the least loaded breaker with room, or RY_NOT_FOUND. `home` has the prompt in its
 * cache, and wins unless it is clearly busier. `avoid` has failed this sample, and is the last
 * resort. Both may be NULL, as may any of `breakers`. */
size_t ry_route(const struct ry_breaker *const *breakers, size_t count,
                const struct ry_breaker *home, const struct ry_breaker *avoid, double now);

#endif
