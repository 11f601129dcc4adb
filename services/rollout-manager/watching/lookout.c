#include "rollout-manager/watching/lookout.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/json/json_dump.h"
#include "rollout-manager/watching/history.h"
#include "rollout-manager/watching/trial.h"

#include <stdlib.h>

enum { NEWEST_JOBS = 20, MOST_QUESTIONS = 64 };

static const double TICK_PERIOD = 0.5;

struct question {
    struct ry_rpc_call *call;
    const Ry__Document *trial; /* NULL for the overview. */
};

struct ry_lookout {
    struct ry_workshop *workshop;
    struct ry_ticker ticker;

    /* The ticker's own. */
    struct ry_trial *trials[MOST_QUESTIONS];
    size_t trial_count;

    pthread_mutex_t history_lock; /* Taken before the dispatcher's. */
    struct ry_history history;

    pthread_mutex_t inbox_lock; /* Taken after the dispatcher's. */
    struct question inbox[MOST_QUESTIONS];
    size_t inbox_count;
};

static struct ry_moment this_moment(const struct ry_lookout *lookout)
{
    return (struct ry_moment){ry_now(),
                              ry_dispatcher_load(lookout->workshop->score_routes->dispatcher)};
}

static json_t *overview_json(struct ry_lookout *lookout)
{
    struct ry_workshop *workshop = lookout->workshop;

    pthread_mutex_lock(&lookout->history_lock);
    struct ry_moment now = this_moment(lookout);
    json_t *scoring = ry_history_json(&lookout->history, &now);

    pthread_mutex_unlock(&lookout->history_lock);
    return json_pack("{ss so so so so}", "manager", workshop->service->settings.id, "scoring",
                     scoring, "pool", ry_generator_pool_json(workshop->generator), "rollouts",
                     ry_generator_digest(workshop->generator, NEWEST_JOBS), "selfplay",
                     ry_selfplay_queue_digest(workshop->selfplay, NEWEST_JOBS));
}

static bool serve_overview(struct ry_http_call *call)
{
    return ry_http_reply_json(call, 200, overview_json(call->context));
}

static void answer_with_overview(struct ry_lookout *lookout, struct ry_rpc_call *call)
{
    Ry__Document document = RY__DOCUMENT__INIT;
    struct ry_buffer text = {0};
    json_t *overview = overview_json(lookout);

    ry_json_dump(&text, overview, JSON_REAL_PRECISION(15));
    json_decref(overview);
    document.json = ry_message_bytes(ry_buffer_text(&text));
    if (text.failed)
        ry_rpc_refuse(call, RY_INTERNAL, "out of memory");
    else
        ry_rpc_reply(call, &document.base);
    ry_buffer_free(&text);
}

static void hurry(void *opaque)
{
    struct ry_lookout *lookout = opaque;

    ry_ticker_hurry(&lookout->ticker);
}

static void refuse_as_busy(struct ry_rpc_call *call)
{
    ry_rpc_refuse(call, RY_UNAVAILABLE, "too many questions wait for it");
}

static void take_question(void *opaque, const Ry__Document *trial, struct ry_rpc_call *call)
{
    struct ry_lookout *lookout = opaque;

    pthread_mutex_lock(&lookout->inbox_lock);
    if (lookout->inbox_count < MOST_QUESTIONS)
        lookout->inbox[lookout->inbox_count++] = (struct question){call, trial};
    else
        refuse_as_busy(call);
    pthread_mutex_unlock(&lookout->inbox_lock);
    hurry(lookout);
}

static void open_inbox(struct ry_lookout *lookout)
{
    struct question questions[MOST_QUESTIONS];

    pthread_mutex_lock(&lookout->inbox_lock);
    size_t count = lookout->inbox_count;

    memcpy(questions, lookout->inbox, count * sizeof *questions);
    lookout->inbox_count = 0;
    pthread_mutex_unlock(&lookout->inbox_lock);
    for (const struct question *question = questions; question < questions + count; question++) {
        if (!question->trial)
            answer_with_overview(lookout, question->call);
        else if (lookout->trial_count == MOST_QUESTIONS)
            refuse_as_busy(question->call);
        else if ((lookout->trials[lookout->trial_count] =
                      ry_trial_start(lookout->workshop->score_routes, question->trial,
                                     question->call, hurry, lookout)))
            lookout->trial_count++;
    }
}

static void settle_trials(struct ry_lookout *lookout, bool must_end)
{
    for (size_t i = lookout->trial_count; i-- > 0;)
        if (ry_trial_settle(lookout->trials[i], must_end))
            lookout->trials[i] = lookout->trials[--lookout->trial_count];
}

static void note_moment(struct ry_lookout *lookout)
{
    pthread_mutex_lock(&lookout->history_lock);
    struct ry_moment now = this_moment(lookout);

    ry_history_offer(&lookout->history, &now);
    pthread_mutex_unlock(&lookout->history_lock);
}

static void tick(void *lookout)
{
    note_moment(lookout);
    open_inbox(lookout);
    settle_trials(lookout, false);
}

struct ry_lookout *ry_lookout_start(struct ry_workshop *workshop, struct ry_error *error)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/overview", .may_block = true, .respond = serve_overview},
        {0},
    };
    struct ry_lookout *lookout = ry_allocate(sizeof *lookout, error);

    if (!lookout)
        return NULL;
    lookout->workshop = workshop;
    pthread_mutex_init(&lookout->history_lock, NULL);
    pthread_mutex_init(&lookout->inbox_lock, NULL);
    note_moment(lookout);
    ry_ticker_init(&lookout->ticker, tick, lookout, TICK_PERIOD);
    if (!ry_ticker_start(&lookout->ticker, error)) {
        free(lookout);
        return NULL;
    }
    ry_dispatcher_pass_questions(workshop->score_routes->dispatcher, take_question, lookout);
    ry_http_server_add(workshop->service->http, routes, lookout);
    return lookout;
}

void ry_lookout_stop(struct ry_lookout *lookout)
{
    if (!lookout)
        return;
    ry_dispatcher_pass_questions(lookout->workshop->score_routes->dispatcher, NULL, NULL);
    ry_ticker_stop(&lookout->ticker);
    open_inbox(lookout);
    settle_trials(lookout, true);
    free(lookout);
}
