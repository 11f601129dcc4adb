#include "rollout-manager/api/overview.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/json/json_dump.h"
#include "rollout-manager/api/history.h"
#include "rollout-manager/api/try_row.h"

#include <stdlib.h>

enum { NEWEST_JOBS = 20, MOST_QUESTIONS = 64 };

static const double TICK_PERIOD = 0.5;

struct question {
    struct ry_rpc_call *call;
    const Ry__Document *trial; /* NULL for the overview. */
};

struct ry_overview {
    struct ry_manager *manager;
    struct ry_ticker ticker;

    /* The ticker's own. */
    struct ry_try *trials[MOST_QUESTIONS];
    size_t trial_count;

    pthread_mutex_t history_lock; /* Taken before the dispatcher's. */
    struct ry_history history;

    pthread_mutex_t inbox_lock; /* Taken after the dispatcher's. */
    struct question inbox[MOST_QUESTIONS];
    size_t inbox_count;
};

static struct ry_moment this_moment(const struct ry_overview *overview)
{
    return (struct ry_moment){ry_now(),
                              ry_dispatcher_load(overview->manager->score_routes->dispatcher)};
}

static json_t *overview_json(struct ry_overview *overview)
{
    struct ry_manager *manager = overview->manager;

    pthread_mutex_lock(&overview->history_lock);
    struct ry_moment now = this_moment(overview);
    json_t *scoring = ry_history_json(&overview->history, &now);

    pthread_mutex_unlock(&overview->history_lock);
    json_t *json =
        json_pack("{ss so so}", "manager", manager->service->settings.id, "scoring", scoring,
                  "pool", ry_engine_pool_json(manager->pool, (struct ry_engine_scope){0}));

    for (size_t i = 0; i < manager->kind_count; i++)
        json_object_set_new(json, manager->kinds[i].api->name,
                            ry_job_table_digest(manager->kinds[i].table, NEWEST_JOBS));
    return json;
}

static bool serve_overview(struct ry_http_call *call)
{
    return ry_http_reply_json(call, 200, overview_json(call->context));
}

static void answer_with_overview(struct ry_overview *overview, struct ry_rpc_call *call)
{
    Ry__Document document = RY__DOCUMENT__INIT;
    struct ry_buffer text = {0};
    json_t *json = overview_json(overview);

    ry_json_dump(&text, json, JSON_REAL_PRECISION(15));
    json_decref(json);
    document.json = ry_message_bytes(ry_buffer_text(&text));
    if (text.failed)
        ry_rpc_refuse(call, RY_INTERNAL, "out of memory");
    else
        ry_rpc_reply(call, &document.base);
    ry_buffer_free(&text);
}

static void hurry(void *opaque)
{
    struct ry_overview *overview = opaque;

    ry_ticker_hurry(&overview->ticker);
}

static void refuse_as_busy(struct ry_rpc_call *call)
{
    ry_rpc_refuse(call, RY_UNAVAILABLE, "too many questions wait for it");
}

static void take_question(void *opaque, const Ry__Document *trial, struct ry_rpc_call *call)
{
    struct ry_overview *overview = opaque;

    pthread_mutex_lock(&overview->inbox_lock);
    if (overview->inbox_count < MOST_QUESTIONS)
        overview->inbox[overview->inbox_count++] = (struct question){call, trial};
    else
        refuse_as_busy(call);
    pthread_mutex_unlock(&overview->inbox_lock);
    hurry(overview);
}

static void open_inbox(struct ry_overview *overview)
{
    struct question questions[MOST_QUESTIONS];

    pthread_mutex_lock(&overview->inbox_lock);
    size_t count = overview->inbox_count;

    memcpy(questions, overview->inbox, count * sizeof *questions);
    overview->inbox_count = 0;
    pthread_mutex_unlock(&overview->inbox_lock);
    for (const struct question *question = questions; question < questions + count; question++) {
        if (!question->trial)
            answer_with_overview(overview, question->call);
        else if (overview->trial_count == MOST_QUESTIONS)
            refuse_as_busy(question->call);
        else if ((overview->trials[overview->trial_count] =
                      ry_try_start(overview->manager->score_routes, question->trial, question->call,
                                   hurry, overview)))
            overview->trial_count++;
    }
}

static void settle_trials(struct ry_overview *overview, bool must_end)
{
    for (size_t i = overview->trial_count; i-- > 0;)
        if (ry_try_settle(overview->trials[i], must_end))
            overview->trials[i] = overview->trials[--overview->trial_count];
}

static void note_moment(struct ry_overview *overview)
{
    pthread_mutex_lock(&overview->history_lock);
    struct ry_moment now = this_moment(overview);

    ry_history_offer(&overview->history, &now);
    pthread_mutex_unlock(&overview->history_lock);
}

static void tick(void *overview)
{
    note_moment(overview);
    open_inbox(overview);
    settle_trials(overview, false);
}

struct ry_overview *ry_overview_start(struct ry_manager *manager, struct ry_error *error)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/v1/overview", .may_block = true, .respond = serve_overview},
        {0},
    };
    struct ry_overview *overview = ry_allocate(sizeof *overview, error);

    if (!overview)
        return NULL;
    overview->manager = manager;
    pthread_mutex_init(&overview->history_lock, NULL);
    pthread_mutex_init(&overview->inbox_lock, NULL);
    note_moment(overview);
    ry_ticker_init(&overview->ticker, tick, overview, TICK_PERIOD);
    if (!ry_ticker_start(&overview->ticker, error)) {
        free(overview);
        return NULL;
    }
    ry_dispatcher_pass_questions(manager->score_routes->dispatcher, take_question, overview);
    ry_http_server_add(manager->service->http, routes, overview);
    return overview;
}

void ry_overview_stop(struct ry_overview *overview)
{
    if (!overview)
        return;
    ry_dispatcher_pass_questions(overview->manager->score_routes->dispatcher, NULL, NULL);
    ry_ticker_stop(&overview->ticker);
    open_inbox(overview);
    settle_trials(overview, true);
    free(overview);
}
