/* Who waits for whom: calls that wait for their work, and the server for slow clients. */
#include "common/base/clock.h"
#include "common/http/connection.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_OFFLOADED = 64, LINGER_SECONDS = 10, LINGER_SLICE_MS = 100 };

void ry_http_track(void *server, struct MHD_Connection *mhd, void **connection,
                   enum MHD_ConnectionNotificationCode event)
{
    struct ry_http_server *owner = server;
    bool is_new = event == MHD_CONNECTION_NOTIFY_STARTED;
    struct ry_http_connection *tracked = is_new ? calloc(1, sizeof *tracked) : *connection;

    *connection = is_new ? tracked : NULL;
    if (!tracked)
        return;
    pthread_mutex_lock(&owner->lock);
    if (is_new) {
        tracked->server = owner;
        tracked->mhd = mhd;
        tracked->fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        tracked->phase_since = ry_now();
        if (owner->config.tls)
            ry_https_begin(tracked);
        ry_list_append(&owner->connections, &tracked->link);
    } else {
        ry_link_remove(&tracked->link);
        free(tracked);
    }
    pthread_mutex_unlock(&owner->lock);
}

bool ry_http_enter(struct ry_http_connection *connection, enum ry_http_phase phase)
{
    pthread_mutex_lock(&connection->server->lock);
    bool is_open = connection->phase != RY_IS_CUT;

    if (is_open)
        connection->phase = phase;
    connection->phase_since = ry_now();
    pthread_mutex_unlock(&connection->server->lock);
    return is_open;
}

static void suspend_locked(struct ry_http_connection *connection)
{
    if (!connection->is_suspended)
        MHD_suspend_connection(connection->mhd);
    connection->is_suspended = true;
}

static void resume_locked(struct ry_http_connection *connection)
{
    connection->is_suspended = false;
    connection->phase_since = ry_now();
    MHD_resume_connection(connection->mhd);
}

bool ry_http_suspend(struct ry_http_connection *connection)
{
    pthread_mutex_lock(&connection->server->lock);
    bool will_wait = !connection->is_woken && !connection->server->is_stopping;

    connection->is_woken = false;
    if (will_wait)
        suspend_locked(connection);
    pthread_mutex_unlock(&connection->server->lock);
    return will_wait;
}

void ry_http_wake(struct ry_http_call *call)
{
    struct ry_http_connection *connection = ry_http_connection_of(call);
    struct ry_http_server *server = connection->server;

    pthread_mutex_lock(&server->lock);
    if (connection->is_suspended && !connection->is_offloaded)
        resume_locked(connection);
    else
        connection->is_woken = true;
    pthread_mutex_unlock(&server->lock);
}

void ry_http_drop(struct ry_http_call *call)
{
    shutdown(ry_http_connection_of(call)->fd, SHUT_RDWR);
    ry_http_wake(call);
}

static void *respond_on_own_thread(void *opaque)
{
    struct ry_http_connection *connection = opaque;
    struct ry_http_server *server = connection->server;

    ry_http_respond(connection);
    pthread_mutex_lock(&server->lock);
    server->offloaded--;
    connection->is_offloaded = false;
    resume_locked(connection);
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

bool ry_http_offload(struct ry_http_connection *connection)
{
    struct ry_http_server *server = connection->server;
    pthread_t thread;

    pthread_mutex_lock(&server->lock);
    bool is_started = server->offloaded < MOST_OFFLOADED && !server->is_stopping &&
                      ry_thread_start(&thread, respond_on_own_thread, connection, NULL);

    if (is_started) {
        pthread_detach(thread);
        server->offloaded++;
        connection->is_offloaded = true;
        suspend_locked(connection);
    }
    pthread_mutex_unlock(&server->lock);
    return is_started;
}

void ry_http_linger(struct ry_http_connection *connection)
{
    struct ry_http_server *server = connection->server;

    pthread_mutex_lock(&server->lock);
    int fd = server->lingering_count < RY_HTTP_MOST_LINGERING
                 ? fcntl(connection->fd, F_DUPFD_CLOEXEC, 0)
                 : -1;

    if (fd >= 0) {
        server->linger_until[server->lingering_count] = ry_now() + LINGER_SECONDS;
        server->lingering[server->lingering_count++] = (struct pollfd){fd, POLLIN, 0};
    }
    pthread_mutex_unlock(&server->lock);
    ry_ticker_hurry(&server->watcher);
}

/* Others only append to the list, so its first `count` entries are this thread's. */
static void discard_input(struct ry_http_server *server, size_t count)
{
    double until = ry_now() + LINGER_SLICE_MS / 1e3;
    bool has_ended = false;

    while (!has_ended && ry_now() < until && poll(server->lingering, count, LINGER_SLICE_MS) > 0) {
        for (size_t i = 0; i < count; i++) {
            char bytes[64 * 1024];

            if (!server->lingering[i].revents ||
                recv(server->lingering[i].fd, bytes, sizeof bytes, MSG_DONTWAIT) > 0)
                continue;
            server->linger_until[i] = 0;
            has_ended = true;
        }
    }
    ry_ticker_hurry(&server->watcher);
}

static void end_lingering(struct ry_http_server *server, double now)
{
    for (size_t i = server->lingering_count; i-- > 0;) {
        if (server->linger_until[i] > now && !server->is_stopping)
            continue;
        close(server->lingering[i].fd);
        server->lingering[i] = server->lingering[--server->lingering_count];
        server->linger_until[i] = server->linger_until[server->lingering_count];
    }
}

static void cut_slow_client(struct ry_http_connection *connection)
{
    struct ry_http_server *server = connection->server;
    struct ry_buffer body = {0};
    struct ry_error error;

    ry_fail(&error,
            connection->phase == RY_AWAITS_BODY
                ? "the client is too slow: less than 1 KiB of the body came in %g s"
                : "the client is too slow: no request came within %g s",
            server->config.client_timeout);
    RY_LOG(server->config.log, connection->phase == RY_AWAITS_BODY ? RY_WARNING : RY_DEBUG,
           "cut off a client", ry_log_text("reason", error.message));
    ry_http_write_error(&body, 408, error.message);
    if (!connection->session)
        ry_http_send_raw(connection, 408, 0, ry_buffer_text(&body));
    ry_buffer_free(&body);
    server->replies[408]++;
}

static void check_connection(struct ry_http_connection *connection, double now)
{
    double waited = now - connection->phase_since;
    bool is_late =
        (connection->phase == RY_AWAITS_FIRST_REQUEST || connection->phase == RY_AWAITS_BODY) &&
        waited > connection->server->config.client_timeout;

    if (connection->is_suspended) {
        if (!connection->is_offloaded &&
            (now >= connection->call.sleeps_until || connection->server->is_stopping))
            resume_locked(connection);
    } else if (is_late ||
               (connection->phase == RY_AWAITS_NEXT_REQUEST && waited > RY_HTTP_IDLE_SECONDS)) {
        if (is_late)
            cut_slow_client(connection);
        connection->phase = RY_IS_CUT;
        shutdown(connection->fd, SHUT_RDWR);
    }
}

void ry_http_watch(void *server)
{
    struct ry_http_server *watched = server;

    pthread_mutex_lock(&watched->lock);
    double now = ry_now();

    if (now - watched->checked_at >= watched->watcher.period / 2 || watched->is_stopping) {
        watched->checked_at = now;
        for (struct ry_link *at = watched->connections.next; at != &watched->connections;
             at = at->next)
            check_connection(RY_OWNER(at, struct ry_http_connection, link), now);
    }
    end_lingering(watched, now);
    size_t lingering = watched->lingering_count;

    pthread_mutex_unlock(&watched->lock);
    if (lingering)
        discard_input(watched, lingering);
}
