/* message.h: protobuf-c messages in arenas, and in nng's messages. */
#ifndef RY_RPC_MESSAGE_H
#define RY_RPC_MESSAGE_H

#include "common/base/arena.h"

#include <nng/nng.h>
#include <protobuf-c/protobuf-c.h>

/* The largest message that any service sends or takes: one row at its limit, with room to spare. */
enum { RY_MAX_MESSAGE_SIZE = 80 * 1024 * 1024 };

/* protobuf-c has no const fields, so text that is only to be packed passes through these. */
static inline char *ry_message_text(const char *text)
{
    return (char *)text;
}

static inline ProtobufCBinaryData ry_message_bytes(struct ry_str text)
{
    return (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
}

static inline struct ry_str ry_bytes_text(ProtobufCBinaryData bytes)
{
    return (struct ry_str){bytes.data ? (const char *)bytes.data : "", bytes.len};
}

/* An empty message in `arena`. NULL when out of memory. */
void *ry_message_new(const ProtobufCMessageDescriptor *type, struct ry_arena *arena);

/* Adds an empty message to a repeated field, given as &parent.items and &parent.n_items, that only
 * this function has added to. NULL when out of memory. */
void *ry_message_add(const ProtobufCMessageDescriptor *type, void *items, size_t *count,
                     struct ry_arena *arena);

/* The same for a repeated string, which is borrowed. Only `arena->failed` tells of a failure. */
void ry_message_add_text(const char *text, char ***items, size_t *count, struct ry_arena *arena);

/* A message in `arena`. NULL if the bytes are malformed, or would unpack to many times their size.
 */
void *ry_message_unpack(const ProtobufCMessageDescriptor *type, struct ry_str bytes,
                        struct ry_arena *arena);

/* The same with more room, for what a service was asked for: a plan is mostly short fields. */
void *ry_message_unpack_reply(const ProtobufCMessageDescriptor *type, struct ry_str bytes,
                              struct ry_arena *arena);

/* A deep copy for ry_message_free. NULL when out of memory. */
void *ry_message_copy(const ProtobufCMessage *message);

/* The same in `arena`. */
void *ry_message_copy_to(const ProtobufCMessage *message, struct ry_arena *arena);

/* Accepts NULL. */
void ry_message_free(void *message);

/* Packs `envelope`, and then `payload` (unless NULL) straight into its field "payload". The caller
 * owns the result. NULL when out of memory. */
nng_msg *ry_message_seal(const ProtobufCMessage *envelope, const ProtobufCMessage *payload);

static inline struct ry_str ry_message_body(nng_msg *message)
{
    return (struct ry_str){nng_msg_body(message), nng_msg_len(message)};
}

#endif
