#include "reward-verifier/core/failure_rate.h"

#include "common/base/clock.h"
#include "common/base/text.h"

/* The reason leaves room in a struct ry_error for the counts. */
enum { WINDOW_CALLS = 50, LONGEST_REASON = 440 };

static const double DEGRADED_RATE = 0.1;

/* Only calls can show a recovery, and an idle verifier makes none. */
static const double MEMORY_SECONDS = 900;

void ry_failure_rate_record(struct ry_failure_rate *rate, const char *failure)
{
    pthread_mutex_lock(&rate->lock);
    rate->window = (rate->window << 1 | (failure != NULL)) & ((UINT64_C(1) << WINDOW_CALLS) - 1);
    rate->calls += rate->calls < WINDOW_CALLS;
    if (failure) {
        rate->failures++;
        rate->failed_at = ry_now();
        ry_fail(&rate->last_failure, "%.*s",
                RY_STR_ARG(ry_str_clip(ry_str_of(failure), LONGEST_REASON)));
    }
    pthread_mutex_unlock(&rate->lock);
}

void ry_failure_rate_report(struct ry_failure_rate *rate, struct ry_facility_report *report)
{
    pthread_mutex_lock(&rate->lock);
    if (ry_now() - rate->failed_at > MEMORY_SECONDS)
        rate->window = 0;
    int failed = __builtin_popcountll(rate->window);
    double share = failed ? (double)failed / rate->calls : 0;

    report->failures += rate->failures;
    if (share > report->failure_rate || !*report->last_failure.message) {
        report->failure_rate = share;
        report->last_failure = rate->last_failure;
    }
    if (share >= DEGRADED_RATE && !*report->trouble.message)
        ry_fail(&report->trouble, "%s (%d of its last %u calls failed)", rate->last_failure.message,
                failed, rate->calls);
    pthread_mutex_unlock(&rate->lock);
}
