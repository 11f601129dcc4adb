#include "common/rpc/notices.h"

#include "common/rpc/socket.h"

#include <nng/protocol/pubsub0/pub.h>
#include <nng/protocol/pubsub0/sub.h>
#include <stdlib.h>

enum { LARGEST_NOTICE = 4096 };

struct ry_publisher {
    nng_socket socket;
};

struct ry_subscriber {
    nng_socket socket;
    nng_aio *receiving;
    const ProtobufCMessageDescriptor *type;
    void (*hear)(void *context, const void *notice);
    void *context;
};

struct ry_publisher *ry_publisher_new(const char *url, const char *inner_url,
                                      struct ry_error *error)
{
    struct ry_publisher *publisher = ry_allocate(sizeof *publisher, error);

    if (publisher && ry_socket_check(nng_pub0_open(&publisher->socket), url, error) &&
        ry_socket_listen(publisher->socket, url, LARGEST_NOTICE, NULL, error) &&
        (!inner_url || ry_socket_listen(publisher->socket, inner_url, LARGEST_NOTICE, NULL, error)))
        return publisher;
    ry_publisher_free(publisher);
    return NULL;
}

void ry_publish(struct ry_publisher *publisher, const ProtobufCMessage *notice)
{
    nng_msg *message = ry_message_seal(notice, NULL);

    /* A publisher drops what it cannot send, so this does not wait. */
    if (message && nng_sendmsg(publisher->socket, message, 0) != 0)
        nng_msg_free(message);
}

void ry_publisher_free(struct ry_publisher *publisher)
{
    if (publisher)
        ry_socket_close(publisher->socket, publisher);
}

static void on_received(void *opaque)
{
    struct ry_subscriber *subscriber = opaque;

    if (nng_aio_result(subscriber->receiving) != 0)
        return;
    nng_msg *message = nng_aio_get_msg(subscriber->receiving);
    void *notice = protobuf_c_message_unpack(subscriber->type, NULL, nng_msg_len(message),
                                             nng_msg_body(message));

    if (notice)
        subscriber->hear(subscriber->context, notice);
    ry_message_free(notice);
    nng_msg_free(message);
    nng_recv_aio(subscriber->socket, subscriber->receiving);
}

struct ry_subscriber *ry_subscriber_new(const char *url, const ProtobufCMessageDescriptor *type,
                                        void (*hear)(void *context, const void *notice),
                                        void *context, struct ry_error *error)
{
    struct ry_subscriber *subscriber = ry_allocate(sizeof *subscriber, error);

    if (!subscriber)
        return NULL;
    *subscriber = (struct ry_subscriber){.type = type, .hear = hear, .context = context};
    if (ry_socket_check(nng_sub0_open(&subscriber->socket), url, error) &&
        ry_socket_check(nng_socket_set(subscriber->socket, NNG_OPT_SUB_SUBSCRIBE, "", 0), url,
                        error) &&
        ry_socket_check(nng_aio_alloc(&subscriber->receiving, on_received, subscriber), url,
                        error) &&
        ry_socket_dial(subscriber->socket, url, LARGEST_NOTICE, &(nng_dialer){0}, error)) {
        nng_recv_aio(subscriber->socket, subscriber->receiving);
        return subscriber;
    }
    ry_subscriber_free(subscriber);
    return NULL;
}

void ry_subscriber_free(struct ry_subscriber *subscriber)
{
    if (!subscriber)
        return;
    if (subscriber->receiving)
        nng_aio_stop(subscriber->receiving);
    nng_aio_free(subscriber->receiving);
    ry_socket_close(subscriber->socket, subscriber);
}
