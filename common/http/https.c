/* What HTTPS adds to a connection. */
#include "common/http/connection.h"

#include <errno.h>
#include <sys/socket.h>

/* libmicrohttpd would hang up on plain HTTP without a word. */
static void refuse_plain_text(struct ry_http_connection *connection)
{
    struct ry_buffer body = {0};

    ry_http_write_error(&body, 400, "this port serves HTTPS; use https:// and ROLLYARD_TLS_CA");
    ry_http_send_raw(connection, 400, 0, ry_buffer_text(&body));
    ry_buffer_free(&body);
    shutdown(connection->fd, SHUT_WR);
    ry_http_linger(connection);
    connection->server->replies[400]++;
}

static ssize_t pull(void *opaque, void *bytes, size_t room)
{
    struct ry_http_connection *connection = opaque;
    ssize_t size = recv(connection->fd, bytes, room, 0);

    if (size <= 0 || connection->speaks_tls)
        return size;
    connection->speaks_tls = !ry_is_alnum(*(const char *)bytes);
    if (connection->speaks_tls)
        return size;
    refuse_plain_text(connection);
    errno = ECONNRESET;
    return -1;
}

static int await_bytes(void *opaque, unsigned milliseconds)
{
    const struct ry_http_connection *connection = opaque;

    return poll(&(struct pollfd){connection->fd, POLLIN, 0}, 1, (int)milliseconds);
}

void ry_https_begin(struct ry_http_connection *connection)
{
    void *reader;
    void *writer;

    connection->session =
        MHD_get_connection_info(connection->mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    gnutls_transport_get_ptr2(connection->session, &reader, &writer);
    gnutls_transport_set_ptr2(connection->session, connection, writer);
    gnutls_transport_set_pull_function(connection->session, pull);
    gnutls_transport_set_pull_timeout_function(connection->session, await_bytes);
}

bool ry_https_check_caller(struct ry_http_connection *connection, struct ry_error *error)
{
    const struct ry_http_config *config = &connection->server->config;

    if (config->requires_certificate && !connection->is_certified)
        connection->is_certified =
            ry_tls_check_peer(config->tls, connection->session, RY_TLS_CALLER, error);
    return !config->requires_certificate || connection->is_certified;
}
