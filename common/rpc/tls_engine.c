#include "common/rpc/tls_engine.h"

#include "common/base/clock.h"
#include "common/net/address.h"

#include <errno.h>
#include <nng/nng.h>
#include <nng/supplemental/tls/engine.h>
#include <pthread.h>
#include <stdio.h>

#define PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3"

/* So that a record, with its overhead, fits nng's buffer of 16 KiB. */
enum { LARGEST_RECORD = 16000, REMEMBERED_FAILURES = 64 };

/* A dialer tries again several times a second. */
static const double FAILURE_STANDS = 5;
static const double LOG_PAUSE = 60;

struct nng_tls_engine_config {
    enum ry_tls_role peer_role;
    struct ry_url peer; /* nng calls it the server's name. Empty for a listener. */
};

struct nng_tls_engine_conn {
    void *stream;
    struct nng_tls_engine_config config;
    gnutls_session_t session;
    enum { SHAKING_HANDS, OPEN, FAILED } state;
    bool has_heard;
    bool must_wait;
    struct ry_error refusal; /* Ours, of the peer. */
};

struct failure {
    struct ry_url peer;
    struct ry_error reason;
    double at;
    double logged_at;
};

static struct {
    const struct ry_tls *tls;
    struct ry_log log;
    gnutls_priority_t priorities;

    pthread_mutex_t lock;
    struct failure failures[REMEMBERED_FAILURES];
} engine = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void note_failure(const struct ry_url *peer, const struct ry_error *reason)
{
    struct failure *place = engine.failures;
    double now = ry_now();
    bool is_known = false;

    pthread_mutex_lock(&engine.lock);
    for (size_t i = 0; i < REMEMBERED_FAILURES && !is_known; i++) {
        struct failure *failure = &engine.failures[i];

        is_known = strcmp(failure->peer.text, peer->text) == 0 &&
                   strcmp(failure->reason.message, reason->message) == 0;
        if (is_known || failure->at < place->at)
            place = failure;
    }
    bool is_news = !is_known || now - place->logged_at > LOG_PAUSE;

    *place = (struct failure){*peer, *reason, now, is_news ? now : place->logged_at};
    pthread_mutex_unlock(&engine.lock);
    if (is_news)
        RY_LOG(&engine.log, RY_WARNING, "a TLS handshake failed",
               ry_log_text("peer", *peer->text ? peer->text : "one that dialled this service"),
               ry_log_text("reason", reason->message));
}

bool ry_tls_engine_last_failure(const char *url, struct ry_error *reason)
{
    double latest = ry_now() - FAILURE_STANDS;
    bool has_failed = false;

    pthread_mutex_lock(&engine.lock);
    for (size_t i = 0; i < REMEMBERED_FAILURES; i++) {
        const struct failure *failure = &engine.failures[i];

        if (failure->at > latest && strcmp(failure->peer.text, url) == 0) {
            latest = failure->at;
            *reason = failure->reason;
            has_failed = true;
        }
    }
    pthread_mutex_unlock(&engine.lock);
    return has_failed;
}

static ssize_t outcome_of(nng_tls_engine_conn *link, int result, size_t size)
{
    if (!result)
        return (ssize_t)size;
    link->must_wait = result == NNG_EAGAIN;
    gnutls_transport_set_errno(link->session, link->must_wait ? EAGAIN : ECONNRESET);
    return -1;
}

static ssize_t push(void *opaque, const void *bytes, size_t size)
{
    nng_tls_engine_conn *link = opaque;
    int result = nng_tls_engine_send(link->stream, bytes, &size);

    return outcome_of(link, result, size);
}

static ssize_t pull(void *opaque, void *bytes, size_t size)
{
    nng_tls_engine_conn *link = opaque;
    int result = nng_tls_engine_recv(link->stream, bytes, &size);

    if (!result && !link->has_heard && size >= 3 && memcmp(bytes, "\0SP", 3) == 0) {
        ry_fail(&link->refusal, "it does not use TLS; give every service --tls-cert, or none");
        result = NNG_EPROTO;
    }
    link->has_heard |= !result;
    return outcome_of(link, result, size);
}

static int verify(gnutls_session_t session)
{
    nng_tls_engine_conn *link = gnutls_transport_get_ptr(session);

    return ry_tls_check_peer(engine.tls, session, link->config.peer_role, &link->refusal)
               ? 0
               : GNUTLS_E_CERTIFICATE_ERROR;
}

static int open_link(nng_tls_engine_conn *link, void *stream, nng_tls_engine_config *config)
{
    unsigned side = config->peer_role == RY_TLS_DIALER ? GNUTLS_SERVER : GNUTLS_CLIENT;

    *link = (nng_tls_engine_conn){.stream = stream, .config = *config};
    if (gnutls_init(&link->session, side | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS) < 0) {
        link->session = NULL;
        return NNG_ENOMEM;
    }
    gnutls_transport_set_ptr(link->session, link);
    gnutls_transport_set_push_function(link->session, push);
    gnutls_transport_set_pull_function(link->session, pull);
    gnutls_handshake_set_timeout(link->session, 0); /* nng allows it 10 s. */
    gnutls_session_set_verify_function(link->session, verify);
    if (side == GNUTLS_SERVER)
        gnutls_certificate_server_set_request(link->session, GNUTLS_CERT_REQUIRE);
    if (gnutls_priority_set(link->session, engine.priorities) < 0 ||
        gnutls_credentials_set(link->session, GNUTLS_CRD_CERTIFICATE, engine.tls->credentials) < 0)
        return NNG_ENOMEM;
    return 0;
}

/* Never NNG_ECLOSED, after which nng 1.5 would neither accept nor dial again. */
static int fail(nng_tls_engine_conn *link, int result)
{
    struct ry_error *reason = &link->refusal;

    if (result == GNUTLS_E_FATAL_ALERT_RECEIVED)
        ry_fail(reason, "it refused this service (%s); its log tells why",
                gnutls_alert_get_name(gnutls_alert_get(link->session)));
    else if (result == GNUTLS_E_CERTIFICATE_REQUIRED || result == GNUTLS_E_NO_CERTIFICATE_FOUND)
        ry_fail(reason, "it has shown no certificate");
    else if (result == GNUTLS_E_UNSUPPORTED_VERSION_PACKET || result == GNUTLS_E_NO_CIPHER_SUITES)
        ry_fail(reason, "it does not speak TLS 1.3");
    else if (!*reason->message && link->state == SHAKING_HANDS)
        ry_fail(reason, "%s", gnutls_strerror(result));
    if (*reason->message)
        note_failure(&link->config.peer, reason);
    if (link->state == SHAKING_HANDS && result != GNUTLS_E_FATAL_ALERT_RECEIVED)
        gnutls_alert_send_appropriate(link->session, result);
    link->state = FAILED;
    return *reason->message ? NNG_EPEERAUTH : NNG_ECONNRESET;
}

/* GnuTLS also says "again" after a record that was only for itself. nng would then wait for more
 * bytes, though the next record may have come. */
static bool should_repeat(const nng_tls_engine_conn *link, ssize_t result)
{
    return result == GNUTLS_E_AGAIN && !link->must_wait;
}

static int shake_hands(nng_tls_engine_conn *link)
{
    int result;

    if (link->state != SHAKING_HANDS)
        return link->state == OPEN ? 0 : NNG_ECONNRESET;
    link->must_wait = false;
    do
        result = gnutls_handshake(link->session);
    while (should_repeat(link, result));
    if (result)
        return result == GNUTLS_E_AGAIN ? NNG_EAGAIN : fail(link, result);
    link->state = OPEN;
    return 0;
}

static int settle(nng_tls_engine_conn *link, ssize_t result, size_t *size)
{
    if (result <= 0)
        return result == GNUTLS_E_AGAIN ? NNG_EAGAIN : fail(link, (int)result);
    *size = (size_t)result;
    return 0;
}

static int receive(nng_tls_engine_conn *link, uint8_t *bytes, size_t *size)
{
    int obstacle = shake_hands(link);
    ssize_t result;

    if (obstacle)
        return obstacle;
    link->must_wait = false;
    do
        result = gnutls_record_recv(link->session, bytes, *size);
    while (should_repeat(link, result));
    return settle(link, result, size);
}

static int transmit(nng_tls_engine_conn *link, const uint8_t *bytes, size_t *size)
{
    int obstacle = shake_hands(link);

    if (obstacle)
        return obstacle;
    return settle(link, gnutls_record_send(link->session, bytes, ry_min(*size, LARGEST_RECORD)),
                  size);
}

static bool is_verified(nng_tls_engine_conn *link)
{
    return link->state == OPEN;
}

static void close_link(nng_tls_engine_conn *link)
{
    if (link->state == OPEN)
        gnutls_bye(link->session, GNUTLS_SHUT_WR);
    link->state = FAILED;
}

static void free_link(nng_tls_engine_conn *link)
{
    if (link->session)
        gnutls_deinit(link->session);
    link->session = NULL;
}

static int open_config(nng_tls_engine_config *config, nng_tls_mode mode)
{
    *config = (nng_tls_engine_config){.peer_role = mode == NNG_TLS_MODE_SERVER ? RY_TLS_DIALER
                                                                               : RY_TLS_LISTENER};
    return 0;
}

static void free_config(nng_tls_engine_config *config)
{
    (void)config;
}

static int name_peer(nng_tls_engine_config *config, const char *name)
{
    snprintf(config->peer.text, sizeof config->peer.text, "%s", name);
    return 0;
}

/* nng sets a default, but every peer is verified. */
static int ignore_mode(nng_tls_engine_config *config, nng_tls_auth_mode mode)
{
    (void)config, (void)mode;
    return 0;
}

bool ry_tls_engine_start(const struct ry_tls *tls, struct ry_log log, struct ry_error *error)
{
    static nng_tls_engine_config_ops configs = {.size = sizeof(nng_tls_engine_config),
                                                .init = open_config,
                                                .fini = free_config,
                                                .server = name_peer,
                                                .auth = ignore_mode};
    static nng_tls_engine_conn_ops links = {.size = sizeof(nng_tls_engine_conn),
                                            .init = open_link,
                                            .fini = free_link,
                                            .close = close_link,
                                            .handshake = shake_hands,
                                            .recv = receive,
                                            .send = transmit,
                                            .verified = is_verified};
    static const nng_tls_engine gnutls = {.version = NNG_TLS_ENGINE_VERSION,
                                          .config_ops = &configs,
                                          .conn_ops = &links,
                                          .name = "gnutls",
                                          .description = "GnuTLS"};
    nng_tls_config *first;

    engine.tls = tls;
    engine.log = log;

    /* Never given back, or exit() would free GnuTLS's state under a handshake on nng's threads. */
    if (gnutls_global_init() < 0 || gnutls_priority_init(&engine.priorities, PRIORITIES, NULL) < 0)
        return ry_fail(error, "this GnuTLS has no TLS 1.3");

    /* nng registers its own engine on first use, which must therefore come before ours. */
    int result = nng_tls_config_alloc(&first, NNG_TLS_MODE_CLIENT);

    if (!result) {
        nng_tls_config_free(first);
        result = nng_tls_engine_register(&gnutls);
    }
    return !result ||
           ry_fail(error, "nng %s has no TLS, or is not the nng that this was built with: %s",
                   nng_version(), nng_strerror(result));
}

bool ry_tls_engine_is_on(void)
{
    return engine.tls != NULL;
}
