#include "rollout-manager/inference/transport.h"

#include "common/base/clock.h"
#include "common/http/curl.h"

#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    EVENTS_A_TURN = 256,
    SPARE_HANDLES = 512,
    READ_BYTES = 64 * 1024, /* vLLM repeats all of the prompt's ids in its reply. */
    KEPT_CONNECTIONS = 65536,
    RESENDING_MILLISECONDS = 10000,

    /* How long a connection may have been idle: libcurl's default, and for a request that cannot be
     * sent again, less than any server's limit. */
    IDLE_SECONDS = 118,
    SAFE_IDLE_SECONDS = 1,
};

struct ry_transport {
    CURLM *multi;
    int epoll;
    int waker;
    double timer; /* When libcurl wants to be called; infinite for never. */
    struct epoll_event events[EVENTS_A_TURN];
    int event_count;
    CURL *spares[SPARE_HANDLES];
    size_t spare_count;
};

static int watch_socket(CURL *curl, curl_socket_t socket, int what, void *opaque, void *is_watched)
{
    struct ry_transport *transport = opaque;
    struct epoll_event event = {(what & CURL_POLL_IN ? EPOLLIN : 0U) |
                                    (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
                                {.fd = socket}};

    (void)curl;
    if (what == CURL_POLL_REMOVE) {
        epoll_ctl(transport->epoll, EPOLL_CTL_DEL, socket, NULL);
        return 0;
    }
    /* If this fails the exchange falls silent, and its owner's deadline ends it. */
    epoll_ctl(transport->epoll, is_watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event);
    curl_multi_assign(transport->multi, socket, transport);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *opaque)
{
    struct ry_transport *transport = opaque;

    (void)multi;
    transport->timer = milliseconds < 0 ? INFINITY : ry_now() + (double)milliseconds / 1000;
    return 0;
}

struct ry_transport *ry_transport_new(struct ry_error *error)
{
    struct ry_transport *transport = ry_allocate(sizeof *transport, error);

    if (!transport)
        return NULL;
    ry_curl_start();
    transport->timer = INFINITY;
    transport->multi = curl_multi_init();
    transport->epoll = epoll_create1(EPOLL_CLOEXEC);
    transport->waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!transport->multi ||
        epoll_ctl(transport->epoll, EPOLL_CTL_ADD, transport->waker,
                  &(struct epoll_event){EPOLLIN, {.fd = transport->waker}}) != 0) {
        ry_fail_errno(error, "cannot set up connections to engines");
        ry_transport_free(transport);
        return NULL;
    }
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    curl_multi_setopt(transport->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    return transport;
}

static void read_status(struct ry_exchange *exchange)
{
    struct curl_header *header;
    long status = 0;

    if (exchange->header_name && !exchange->status &&
        !curl_easy_header(exchange->curl, exchange->header_name, 0, CURLH_HEADER, -1, &header))
        ry_buffer_append(&exchange->header, ry_str_of(header->value));
    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
    exchange->status = (unsigned)status;
}

static void start_reply(struct ry_exchange *exchange)
{
    curl_off_t size = 0;

    read_status(exchange);
    curl_easy_getinfo(exchange->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size);
    if (size > 0)
        ry_buffer_reserve(&exchange->reply, ry_min((size_t)size, exchange->largest_reply));
}

static size_t receive(char *bytes, size_t size, size_t count, void *opaque)
{
    struct ry_exchange *exchange = opaque;

    if (!exchange->status)
        start_reply(exchange);
    ry_buffer_append(&exchange->reply, (struct ry_str){bytes, size * count});
    if (exchange->reply.failed || exchange->reply.size > exchange->largest_reply) {
        exchange->problem = "its reply is too large";
        return 0;
    }
    return exchange->status != 200 || !exchange->on_data || exchange->on_data(exchange)
               ? size * count
               : 0;
}

/* A request that the server's kernel never acknowledges, as when its backlog is full or its host is
 * gone, would otherwise be resent for many minutes. */
static int limit_resending(void *unused, curl_socket_t socket, curlsocktype purpose)
{
    (void)unused, (void)purpose;
    setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){RESENDING_MILLISECONDS},
               sizeof(unsigned));
    return CURL_SOCKOPT_OK;
}

/* NOLINTBEGIN(readability-non-const-parameter): the type is libcurl's. */
static int allow_sending(void *opaque, char *remote, char *local, int remote_port, int local_port)
/* NOLINTEND(readability-non-const-parameter) */
{
    struct ry_exchange *exchange = opaque;

    (void)remote, (void)local, (void)remote_port, (void)local_port;
    if (exchange->is_sent_once && exchange->sent_at > 0)
        return CURL_PREREQFUNC_ABORT;
    exchange->sent_at = ry_now();
    return CURL_PREREQFUNC_OK;
}

static CURL *take_handle(struct ry_transport *transport)
{
    if (transport->spare_count)
        return transport->spares[--transport->spare_count];
    CURL *curl = ry_curl_new();

    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)READ_BYTES);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, limit_resending);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, allow_sending);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    return curl;
}

bool ry_transport_start(struct ry_transport *transport, struct ry_exchange *exchange,
                        const char *url, const struct curl_slist *headers)
{
    CURL *curl = exchange->request.failed ? NULL : take_handle(transport);

    if (!curl)
        return false;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, exchange);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN,
                     (long)(exchange->is_sent_once ? SAFE_IDLE_SECONDS : IDLE_SECONDS));
    if (exchange->request.size) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->request.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, exchange->request.data);
    } else {
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    }
    if (curl_easy_setopt(curl, CURLOPT_URL, url) || curl_multi_add_handle(transport->multi, curl)) {
        curl_easy_cleanup(curl);
        return false;
    }
    exchange->curl = curl;
    return true;
}

void ry_transport_cancel(struct ry_transport *transport, struct ry_exchange *exchange)
{
    if (!exchange->curl)
        return;
    curl_multi_remove_handle(transport->multi, exchange->curl);
    if (transport->spare_count < SPARE_HANDLES)
        transport->spares[transport->spare_count++] = exchange->curl;
    else
        curl_easy_cleanup(exchange->curl);
    exchange->curl = NULL;
}

double ry_transport_next_wait(const struct ry_transport *transport, double longest)
{
    return fmax(0, fmin(longest, transport->timer - ry_now()));
}

void ry_transport_wait(struct ry_transport *transport, double seconds)
{
    transport->event_count =
        epoll_wait(transport->epoll, transport->events, EVENTS_A_TURN, (int)ceil(seconds * 1000));
}

static void end_exchange(struct ry_transport *transport, CURL *curl, CURLcode result)
{
    struct ry_exchange *exchange = NULL;
    curl_off_t retry_after = 0;

    curl_easy_getinfo(curl, CURLINFO_PRIVATE, &exchange);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
    read_status(exchange);
    exchange->retry_after = (double)retry_after;
    if (result && result != CURLE_WRITE_ERROR)
        exchange->problem = curl_easy_strerror(result);

    /* The only time limit that libcurl is given is for connecting. */
    exchange->was_unreachable = result == CURLE_COULDNT_CONNECT ||
                                result == CURLE_COULDNT_RESOLVE_HOST ||
                                result == CURLE_OPERATION_TIMEDOUT;
    if (exchange->is_sent_once && exchange->sent_at > 0 && result && !exchange->status) {
        exchange->problem = "the connection closed without a reply";
        exchange->was_unreachable = false;
    }
    ry_transport_cancel(transport, exchange);
    exchange->on_end(exchange);
}

void ry_transport_work(struct ry_transport *transport)
{
    const CURLMsg *message;
    int count;

    for (int i = 0; i < transport->event_count; i++) {
        const struct epoll_event *event = &transport->events[i];

        if (event->data.fd == transport->waker)
            eventfd_read(transport->waker, &(eventfd_t){0});
        else
            curl_multi_socket_action(
                transport->multi, event->data.fd,
                (event->events & EPOLLOUT ? CURL_CSELECT_OUT : 0) |
                    (event->events & ~(uint32_t)EPOLLOUT ? CURL_CSELECT_IN : 0),
                &count);
    }
    transport->event_count = 0;
    if (transport->timer <= ry_now()) {
        long milliseconds = -1;

        curl_multi_socket_action(transport->multi, CURL_SOCKET_TIMEOUT, 0, &count);

        /* libcurl does not repeat a time that it has told already. */
        curl_multi_timeout(transport->multi, &milliseconds);
        set_timer(transport->multi, milliseconds, transport);
    }
    while ((message = curl_multi_info_read(transport->multi, &count)))
        end_exchange(transport, message->easy_handle, message->data.result);
}

void ry_transport_wake(struct ry_transport *transport)
{
    eventfd_write(transport->waker, 1);
}

void ry_transport_free(struct ry_transport *transport)
{
    if (!transport)
        return;
    while (transport->spare_count)
        curl_easy_cleanup(transport->spares[--transport->spare_count]);
    curl_multi_cleanup(transport->multi);
    close(transport->epoll);
    close(transport->waker);
    free(transport);
}
