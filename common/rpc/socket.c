#include "common/rpc/socket.h"

#include "common/base/thread.h"
#include "common/net/address.h"
#include "common/rpc/tls_engine.h"

#include <nng/supplemental/tls/tls.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_REDIAL_MS = 50, LONGEST_REDIAL_MS = 400 };

bool ry_socket_check(int result, const char *url, struct ry_error *error)
{
    return result == 0 || ry_fail(error, "cannot use %s: %s", url, nng_strerror(result));
}

static bool needs_tls(const char *url)
{
    return ry_tls_engine_is_on() && !ry_str_has_at(ry_str_of(url), 0, "inproc://");
}

/* Addresses are always tcp://, so no peer can advertise its way out of TLS. */
static struct ry_url transport_url(const char *url)
{
    struct ry_url real;

    snprintf(real.text, sizeof real.text, "%s%s", needs_tls(url) ? "tls+" : "", url);
    return real;
}

/* The engine reports a failed handshake under this name. */
static int name_peer(nng_dialer dialer, const char *url)
{
    nng_tls_config *config;
    int result = nng_tls_config_alloc(&config, NNG_TLS_MODE_CLIENT);

    if (result)
        return result;
    if (!(result = nng_tls_config_server_name(config, url)))
        result = nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config);
    nng_tls_config_free(config);
    return result;
}

bool ry_socket_listen(nng_socket socket, const char *url, size_t max_size, unsigned *port,
                      struct ry_error *error)
{
    nng_listener listener;
    int bound = 0;

    if (!ry_socket_check(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, max_size), url, error) ||
        !ry_socket_check(nng_listener_create(&listener, socket, transport_url(url).text), url,
                         error))
        return false;
    nng_listener_set_bool(listener, NNG_OPT_TCP_KEEPALIVE, true); /* inproc:// has no such thing. */
    int result = nng_listener_start(listener, 0);

    if (result)
        return ry_fail(error, "cannot listen on %s: %s", url, nng_strerror(result));
    nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &bound);
    if (port)
        *port = (unsigned)bound;
    return true;
}

bool ry_socket_dial(nng_socket socket, const char *url, size_t max_size, nng_dialer *dialer,
                    struct ry_error *error)
{
    if (!ry_socket_check(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, max_size), url, error) ||
        !ry_socket_check(nng_dialer_create(dialer, socket, transport_url(url).text), url, error) ||
        (needs_tls(url) && !ry_socket_check(name_peer(*dialer, url), url, error)))
        return false;
    nng_dialer_set_bool(*dialer, NNG_OPT_TCP_KEEPALIVE, true);
    nng_dialer_set_ms(*dialer, NNG_OPT_RECONNMINT, FIRST_REDIAL_MS);
    nng_dialer_set_ms(*dialer, NNG_OPT_RECONNMAXT, LONGEST_REDIAL_MS);
    return ry_socket_check(nng_dialer_start(*dialer, NNG_FLAG_NONBLOCK), url, error);
}

struct closing {
    nng_socket socket;
    void *owner;
};

static void *close_socket(void *opaque)
{
    struct closing *closing = opaque;

    nng_close(closing->socket);
    free(closing->owner);
    free(closing);
    return NULL;
}

void ry_socket_close(nng_socket socket, void *owner)
{
    struct closing *closing = malloc(sizeof *closing);
    pthread_t thread;

    if (!closing)
        return;
    *closing = (struct closing){socket, owner};
    if (ry_thread_start(&thread, close_socket, closing, NULL))
        pthread_detach(thread);
    else
        close_socket(closing);
}
