/* transport.h: thousands of HTTP exchanges at once, on libcurl's multi interface and epoll.
 *
 * One thread uses a transport at a time, except where a function says otherwise. */
#ifndef RY_MANAGER_INFERENCE_TRANSPORT_H
#define RY_MANAGER_INFERENCE_TRANSPORT_H

#include "common/base/buffer.h"
#include "common/base/error.h"

struct ry_transport;
struct curl_slist;

/* The owner zeroes it, sets the members before `reply`, and frees the buffers after the end. */
struct ry_exchange {
    struct ry_buffer request; /* Empty for a GET. */
    size_t largest_reply;

    /* May be NULL. After more of a 200's body was added to `reply`, from which it may take bytes.
     * False ends the exchange. It must not call the transport. */
    bool (*on_data)(struct ry_exchange *exchange);
    void (*on_end)(struct ry_exchange *exchange);

    /* Optional. */
    const char *method;      /* In place of GET or POST. */
    const char *header_name; /* That of the reply's headers which is kept in `header`. */
    bool is_sent_once; /* Otherwise it is sent again if a kept connection closes unanswered. */

    struct ry_buffer reply;
    struct ry_buffer header;
    double sent_at;  /* Once there was a connection; 0 before. */
    unsigned status; /* 0 if none came. */
    double retry_after;
    const char *problem; /* Static. NULL if the reply is whole, or `on_data` ended it. */
    bool was_unreachable;
    void *curl;
    const char *route; /* The owner's, for messages. */
};

/* NULL on failure. */
struct ry_transport *ry_transport_new(struct ry_error *error);

/* Borrows `headers` until the end. False when out of memory; then there is no `on_end`. */
bool ry_transport_start(struct ry_transport *transport, struct ry_exchange *exchange,
                        const char *url, const struct curl_slist *headers);

/* Closes the connection, which makes an engine stop generating. There is no `on_end`. Harmless for
 * an exchange that has ended. */
void ry_transport_cancel(struct ry_transport *transport, struct ry_exchange *exchange);

/* How long a wait may last, at most `longest`. */
double ry_transport_next_wait(const struct ry_transport *transport, double longest);

/* Others may use the transport during the wait, but only one thread waits and then works. */
void ry_transport_wait(struct ry_transport *transport, double seconds);

/* Moves bytes, and makes the callbacks. */
void ry_transport_work(struct ry_transport *transport);

/* Ends the wait. Safe from any thread at any time. */
void ry_transport_wake(struct ry_transport *transport);

/* Every exchange must have ended. Accepts NULL. */
void ry_transport_free(struct ry_transport *transport);

#endif
