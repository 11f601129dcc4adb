/* message_json.h: any protobuf-c message as JSON, under its fields' own names. It knows the types
 * that ours use: bool, uint32, int64, uint64, double, string, message, and maps of strings. */
#ifndef RY_RPC_MESSAGE_JSON_H
#define RY_RPC_MESSAGE_JSON_H

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/json/json_read.h"
#include "common/rpc/message.h"

#include <jansson.h>

/* On one line. Absent fields and empty text are left out. */
void ry_message_write_json(struct ry_buffer *out, const ProtobufCMessage *message);

/* A message in `arena`, or NULL. An unknown key is an error, and null is silence.
 *
 * So that a command line can come this way too, text does for a number, and text with commas for a
 * list. A field of text takes any value, as its JSON. Messages name a key `like_this`. */
void *ry_message_from_json(const ProtobufCMessageDescriptor *type, json_t *object,
                           struct ry_arena *arena, struct ry_error *error);

#endif
