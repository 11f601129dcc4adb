#include "rollout-manager/inference/routing.h"

#include <math.h>

static const double FIRST_BACK_OFF = 0.05;
static const double LONGEST_REST = 5;
static const double CALM_BEFORE_WIDENING = 1;

/* Less than 1, so that an engine that is full is not asked for one more after every sample. */
static const double WIDENING_A_SUCCESS = 0.25;

/* A group's engine may have this many times the least load, and this many requests more. */
static const double TOLERATED_RATIO = 1.2;
static const double TOLERATED_REQUESTS = 8;

double ry_back_off(unsigned repeats, double longest)
{
    return fmin(longest, FIRST_BACK_OFF * exp2(repeats));
}

bool ry_breaker_has_room(const struct ry_breaker *breaker, double now)
{
    return breaker->state != RY_BREAKER_TRIPPED && now >= breaker->rests_until &&
           breaker->in_flight < breaker->limit && (double)breaker->in_flight + 1 <= breaker->window;
}

void ry_breaker_trip(struct ry_breaker *breaker, double now)
{
    if (breaker->state != RY_BREAKER_TRIPPED)
        breaker->rests_until = now + ry_back_off(breaker->rests++, LONGEST_REST);
    breaker->state = RY_BREAKER_TRIPPED;
    breaker->failures = 0;
}

void ry_breaker_reset(struct ry_breaker *breaker, double now)
{
    if (breaker->state != RY_BREAKER_TRIPPED)
        return;
    breaker->state = breaker->rests ? RY_BREAKER_RECOVERING : RY_BREAKER_PASSING;
    breaker->window = breaker->rests ? 1 : (double)breaker->limit;
    breaker->narrowed_at = now;
}

static void record_success(struct ry_breaker *breaker)
{
    breaker->failures = breaker->rests = 0;
    breaker->window = fmin((double)breaker->limit, breaker->state == RY_BREAKER_RECOVERING
                                                       ? INFINITY
                                                       : breaker->window + WIDENING_A_SUCCESS);
    if (breaker->state == RY_BREAKER_RECOVERING)
        breaker->state = RY_BREAKER_PASSING;
}

/* What it still holds is what it can take. If that is nothing, it needs a rest. */
static void record_overload(struct ry_breaker *breaker, double retry_after, double now)
{
    breaker->window = fmax(1, fmin(breaker->window, (double)breaker->in_flight));
    if (!breaker->in_flight)
        breaker->rests_until = now + fmax(retry_after, ry_back_off(breaker->rests++, LONGEST_REST));
    breaker->narrowed_at = now;
}

void ry_breaker_record(struct ry_breaker *breaker, enum ry_call_outcome outcome, double retry_after,
                       bool is_repeat, double now)
{
    switch (outcome) {
    case RY_GENERATED:
        record_success(breaker);
        break;
    case RY_OVERLOADED:
        record_overload(breaker, retry_after, now);
        break;
    case RY_ABORTED:
    case RY_BROKEN:
    case RY_TIMED_OUT:
        if (!is_repeat &&
            (++breaker->failures >= RY_FAILURES_TO_TRIP || breaker->state == RY_BREAKER_RECOVERING))
            ry_breaker_trip(breaker, now);
        break;
    case RY_UNREACHABLE:
    case RY_BARRED:
    case RY_ROUTE_ABSENT:
        ry_breaker_trip(breaker, now);
        break;
    default:
        break;
    }
}

/* A sample may take minutes, so an engine that holds its requests without complaint earns more. */
void ry_breaker_widen(struct ry_breaker *breaker, double now)
{
    if (breaker->in_flight && (double)breaker->in_flight + 1 > breaker->window &&
        now - breaker->narrowed_at >= CALM_BEFORE_WIDENING)
        breaker->window = fmin((double)breaker->limit, 2 * breaker->window);
}

static double load(const struct ry_breaker *breaker)
{
    return (double)breaker->in_flight / (double)breaker->limit;
}

size_t ry_route(const struct ry_breaker *const *breakers, size_t count,
                const struct ry_breaker *home, const struct ry_breaker *avoid, double now)
{
    size_t best = RY_NOT_FOUND;
    size_t at_home = RY_NOT_FOUND;
    size_t avoided = RY_NOT_FOUND;

    for (size_t i = 0; i < count; i++) {
        if (!breakers[i] || !ry_breaker_has_room(breakers[i], now))
            continue;
        if (breakers[i] == avoid) {
            avoided = i;
            continue;
        }
        if (breakers[i] == home)
            at_home = i;
        if (best == RY_NOT_FOUND || load(breakers[i]) < load(breakers[best]))
            best = i;
    }
    if (at_home != RY_NOT_FOUND && load(home) < TOLERATED_RATIO * load(breakers[best]) +
                                                    TOLERATED_REQUESTS / (double)home->limit)
        return at_home;
    return best == RY_NOT_FOUND ? avoided : best;
}
