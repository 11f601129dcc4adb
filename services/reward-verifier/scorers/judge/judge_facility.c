#include "reward-verifier/scorers/judge/judge_facility.h"

#include "common/base/list.h"
#include "reward-verifier/core/failure_rate.h"
#include "reward-verifier/scorers/judge/chat.h"
#include "reward-verifier/scorers/judge/ruling_cache.h"

#include <stdlib.h>

enum { CACHE_BYTES = 32 * 1024 * 1024 };

struct facility {
    struct ry_model_judge judge;
    unsigned concurrency;
    struct ry_chat *chat;
    struct ry_ruling_cache *cache;
    struct ry_failure_rate rate;
};

static struct facility *facility_of(void *judge)
{
    return RY_OWNER(judge, struct facility, judge);
}

static struct ry_ruling call_server(void *chat, const struct ry_question *question)
{
    return ry_chat_ask(chat, question);
}

static struct ry_ruling ask_control(struct ry_chat *chat, const struct ry_question *question)
{
    struct ry_ruling ruling = ry_chat_ask(chat, question);
    struct ry_error cause = ruling.reason;

    if (ruling.status == RY_UNDECIDED || ruling.status == RY_ERROR) {
        ruling.status = RY_ERROR;
        ry_fail(&ruling.reason, "no verdict, whatever the response: %s", cause.message);
    }
    return ruling;
}

static struct ry_ruling ask(struct ry_model_judge *judge, const struct ry_question *question)
{
    struct facility *facility = facility_of(judge);
    struct ry_ruling ruling =
        question->is_control
            ? ask_control(facility->chat, question)
            : ry_ruling_cache_get(facility->cache, question, call_server, facility->chat);

    /* An `undecided` counts as what its control shows it to be. */
    if (ruling.status != RY_UNDECIDED)
        ry_failure_rate_record(&facility->rate,
                               ruling.status == RY_ERROR ? ruling.reason.message : NULL);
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
    free(facility);
}

static void *start(const struct ry_facility_settings *settings, struct ry_error *error)
{
    struct facility *facility = ry_allocate(sizeof *facility, error);

    if (!facility)
        return NULL;
    facility->judge.ask = ask;
    facility->concurrency = settings->judge_concurrency;
    facility->rate = RY_FAILURE_RATE_INIT;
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

static void report(void *state, struct ry_facility_report *out)
{
    ry_failure_rate_report(&facility_of(state)->rate, out);
}

const struct ry_facility_type ry_judge_facility = {
    .lane = RY_LANE_JUDGE,
    .is_wanted = is_wanted,
    .start = start,
    .resize = resize,
    .report = report,
    .stop = stop,
};
