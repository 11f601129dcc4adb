/* session_rig.h: a manager's sessions and a verifier's sandbox, joined within this process. */
#ifndef RY_TESTS_SESSION_RIG_H
#define RY_TESTS_SESSION_RIG_H

#include "common/base/clock.h"
#include "reward-verifier/core/facilities.h"
#include "reward-verifier/sandbox/sandbox.h"
#include "reward-verifier/serving/session_puller.h"
#include "rollout-manager/api/cluster_interpreters.h"

#include <semaphore.h>
#include <stdlib.h>

struct rig_verifier {
    struct ry_facilities *facilities;
    struct ry_session_pool *pool;
    struct ry_rpc_client *client;
    struct ry_session_puller *puller;
};

struct rig_manager {
    char url[32];
    struct ry_score_settings settings;
    struct ry_governor governor;
    struct ry_dispatcher *dispatcher;
    struct ry_session_leases *leases;
    struct ry_interpreter_source source;
};

struct rig_session {
    const struct ry_interpreter_source *source;
    void *state;
    double timeout;
    sem_t answered;
    bool is_outage;
    char text[1024 + 1];
};

static const struct ry_log RIG_LOG = {"rig", RY_FAILURE, .is_text = true};

static inline void rig_require(bool ok, const struct ry_error *error)
{
    if (ok)
        return;
    fprintf(stderr, "%s\n", error->message);
    abort();
}

static inline void rig_start_manager(struct rig_manager *manager, double max_wait, double lease)
{
    static unsigned starts; /* An address is not free as soon as its socket is closed. */
    struct ry_rpc_server_config rpc = {manager->url, .log = &RIG_LOG,
                                       .governor = &manager->governor};
    struct ry_error error;

    snprintf(manager->url, sizeof manager->url, "inproc://sessions-%u", starts++);
    manager->settings = (struct ry_score_settings){.max_wait = max_wait, .lease = lease};
    ry_governor_init(&manager->governor, false);
    rig_require((manager->dispatcher = ry_dispatcher_start(rpc, 60, &error)) &&
                    (manager->leases = ry_session_leases_start(
                         manager->dispatcher, &manager->settings, &RIG_LOG, &error)),
                &error);
    manager->source = ry_cluster_interpreters(manager->leases);
}

static inline void rig_stop_manager(struct rig_manager *manager)
{
    ry_session_leases_stop(manager->leases);
    ry_dispatcher_free(manager->dispatcher);
}

static inline void rig_start_verifier(struct rig_verifier *verifier, const char *url,
                                      unsigned max_sessions, double session_memory,
                                      struct ry_allowance allowance)
{
    const char *python = getenv("ROLLYARD_PYTHON");
    struct ry_facility_settings settings = {.python = python ? python : "python3",
                                            .allows_code = true,
                                            .code_max_time = 600,
                                            .max_sessions = max_sessions,
                                            .session_memory = session_memory};
    struct ry_error error;

    rig_require(
        (verifier->facilities = ry_facilities_start(&settings, NULL, allowance, &error)) &&
            (verifier->client = ry_rpc_client_new(&ry__dispatcher__descriptor, url, NULL, &error)),
        &error);
    verifier->pool = ry_sandbox_sessions(ry_facility_state(verifier->facilities, RY_LANE_CODE));
    struct ry_session_puller_config config = {verifier->client, verifier->pool, "v",
                                              settings.code_max_time, &RIG_LOG};

    rig_require((verifier->puller = ry_session_puller_start(&config, &error)), &error);
}

static inline void rig_stop_verifier(struct rig_verifier *verifier)
{
    ry_session_puller_stop(verifier->puller);
    ry_rpc_client_free(verifier->client);
    ry_facilities_stop(verifier->facilities);
    *verifier = (struct rig_verifier){0};
}

static inline void rig_open(struct rig_session *session, const struct rig_manager *manager)
{
    const struct ry_interpreter_source *source = &manager->source;

    *session = (struct rig_session){source, source->open(source->context), .timeout = 600};
    sem_init(&session->answered, 0, 0);
}

static inline void rig_take(void *owner, bool is_outage, struct ry_str text)
{
    struct rig_session *session = owner;

    session->is_outage = is_outage;
    snprintf(session->text, sizeof session->text, "%.*s", RY_STR_ARG(text));
    sem_post(&session->answered);
}

static inline void rig_send(struct rig_session *session, const char *code)
{
    struct ry_interpreter_order order = {ry_str_of(code), session->timeout,
                                         sizeof session->text - 1, rig_take, session};

    session->source->run(session->state, &order);
}

static inline const char *rig_await(struct rig_session *session)
{
    struct timespec until = ry_timespec(ry_clock_seconds(CLOCK_REALTIME) + 300);

    rig_require(sem_timedwait(&session->answered, &until) == 0,
                &(struct ry_error){"a run was never answered"});
    return session->text;
}

static inline const char *rig_run(struct rig_session *session, const char *code)
{
    rig_send(session, code);
    return rig_await(session);
}

static inline void rig_close(struct rig_session *session)
{
    session->source->close(session->state);
}

#endif
