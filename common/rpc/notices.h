/* notices.h: small messages over nng's publish/subscribe. They may be dropped, and carry no
 * credential, so they must never be the only way to learn something. */
#ifndef RY_RPC_NOTICES_H
#define RY_RPC_NOTICES_H

#include "common/base/error.h"
#include "common/rpc/message.h"

struct ry_publisher;
struct ry_subscriber;

/* `inner_url` is a second, inproc:// address, or NULL. NULL on failure. */
struct ry_publisher *ry_publisher_new(const char *url, const char *inner_url,
                                      struct ry_error *error);

/* Never blocks. */
void ry_publish(struct ry_publisher *publisher, const ProtobufCMessage *notice);

/* `hear` runs on one of nng's threads, must not block, and borrows the notice. NULL on failure. */
struct ry_subscriber *ry_subscriber_new(const char *url, const ProtobufCMessageDescriptor *type,
                                        void (*hear)(void *context, const void *notice),
                                        void *context, struct ry_error *error);

/* Both accept NULL. */
void ry_publisher_free(struct ry_publisher *publisher);
void ry_subscriber_free(struct ry_subscriber *subscriber);

#endif
