#include "reward-verifier/judge/judge_facility.h"

#include "common/clock.h"
#include "common/list.h"
#include "reward-verifier/judge/chat.h"
#include "reward-verifier/judge/ruling_cache.h"

#include <pthread.h>
#include <stdlib.h>

enum { CACHE_BYTES = 32 * 1024 * 1024, FAILURES_FOR_TROUBLE = 3, TROUBLE_SECONDS = 60 };

struct facility {
    struct ry_model_judge judge;
    unsigned concurrency;
    struct ry_chat *chat;
    struct ry_ruling_cache *cache;

    pthread_mutex_t lock;
    uint64_t failed_rows;
    uint64_t failures_in_a_row;
    double failed_at;
    struct ry_error last_failure;
};

static struct facility *facility_of(void *judge)
{
    return RY_OWNER(judge, struct facility, judge);
}

static struct ry_ruling call_server(void *context, const struct ry_question *question)
{
    struct facility *facility = context;
    struct ry_ruling ruling = ry_chat_ask(facility->chat, question);

    pthread_mutex_lock(&facility->lock);
    if (ruling.status == RY_ERROR) {
        facility->failures_in_a_row++;
        facility->failed_at = ry_now();
        facility->last_failure = ruling.reason;
    } else {
        facility->failures_in_a_row = 0;
    }
    pthread_mutex_unlock(&facility->lock);
    return ruling;
}

static struct ry_ruling ask(struct ry_model_judge *judge, const struct ry_question *question)
{
    struct facility *facility = facility_of(judge);
    struct ry_ruling ruling = ry_ruling_cache_get(facility->cache, question, call_server, facility);

    pthread_mutex_lock(&facility->lock);
    facility->failed_rows += ruling.status == RY_ERROR;
    pthread_mutex_unlock(&facility->lock);
    return ruling;
}

static bool is_wanted(const struct ry_facility_settings *settings)
{
    return settings->judge_url != NULL;
}

static void stop(void *state)
{
    struct facility *facility = facility_of(state);

    ry_ruling_cache_free(facility->cache);
    ry_chat_free(facility->chat);
    ry_arena_free(&facility->judge.template.arena);
    pthread_mutex_destroy(&facility->lock);
    free(facility);
}

static void *start(const struct ry_facility_settings *settings, struct ry_error *error)
{
    struct facility *facility = ry_allocate(sizeof *facility, error);

    if (!facility)
        return NULL;
    facility->judge.ask = ask;
    facility->concurrency = settings->judge_concurrency;
    pthread_mutex_init(&facility->lock, NULL);
    if (ry_template_load(&facility->judge.template, settings->judge_template, error) &&
        (facility->chat = ry_chat_new(settings, error)) &&
        (facility->cache = ry_ruling_cache_new(CACHE_BYTES, error)))
        return &facility->judge;
    stop(&facility->judge);
    return NULL;
}

static unsigned resize(void *state, struct ry_allowance allowance)
{
    unsigned concurrency = facility_of(state)->concurrency;

    return concurrency ? concurrency : allowance.cpus;
}

/* Only a call can show that the judge is back, so old trouble is dropped. */
static void report(void *state, struct ry_facility_report *out)
{
    struct facility *facility = facility_of(state);

    pthread_mutex_lock(&facility->lock);
    out->failures = facility->failed_rows;
    if (facility->failures_in_a_row >= FAILURES_FOR_TROUBLE &&
        ry_now() - facility->failed_at < TROUBLE_SECONDS)
        out->trouble = facility->last_failure;
    pthread_mutex_unlock(&facility->lock);
}

const struct ry_facility_type ry_judge_facility = {
    .lane = RY_LANE_JUDGE,
    .is_wanted = is_wanted,
    .start = start,
    .resize = resize,
    .report = report,
    .stop = stop,
};
