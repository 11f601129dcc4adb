/* fields.h: a protobuf-c message's fields, reached through their descriptors. Our repeated fields
 * that come this way all hold pointers: to text, or to messages. */
#ifndef RY_RPC_FIELDS_H
#define RY_RPC_FIELDS_H

#include "common/base/text.h"

#include <protobuf-c/protobuf-c.h>

/* How protobuf-c lays out an entry of a map<string, string>. */
struct ry_map_entry {
    ProtobufCMessage base;
    char *key;
    char *value;
};

/* By memcpy, as the pointer's real type is another. */
static inline void *ry_pointer_at(const void *place)
{
    void *pointer;

    memcpy(&pointer, place, sizeof pointer);
    return pointer;
}

static inline void *ry_field_value(const ProtobufCMessage *message,
                                   const ProtobufCFieldDescriptor *field)
{
    return (char *)message + field->offset;
}

/* Of a repeated field. */
static inline size_t *ry_field_count(const ProtobufCMessage *message,
                                     const ProtobufCFieldDescriptor *field)
{
    return (void *)((char *)message + field->quantifier_offset);
}

/* The has_ flag of an optional number; NULL for any other field. */
static inline protobuf_c_boolean *ry_field_flag(const ProtobufCMessage *message,
                                                const ProtobufCFieldDescriptor *field)
{
    return field->label == PROTOBUF_C_LABEL_OPTIONAL && field->quantifier_offset
               ? (void *)((char *)message + field->quantifier_offset)
               : NULL;
}

static inline bool ry_field_is_map(const ProtobufCFieldDescriptor *field)
{
    const ProtobufCMessageDescriptor *type = field->descriptor;

    return field->type == PROTOBUF_C_TYPE_MESSAGE &&
           ry_str_ends_with(ry_str_of(type->short_name), "Entry");
}

/* A list, and a number in proto3, always is. Empty text is not. */
static inline bool ry_field_is_stated(const ProtobufCMessage *message,
                                      const ProtobufCFieldDescriptor *field)
{
    const protobuf_c_boolean *flag = ry_field_flag(message, field);
    bool is_text = field->type == PROTOBUF_C_TYPE_STRING;

    if (field->label == PROTOBUF_C_LABEL_REPEATED ||
        (!is_text && field->type != PROTOBUF_C_TYPE_MESSAGE))
        return !flag || *flag;
    const char *pointer = ry_pointer_at(ry_field_value(message, field));

    return pointer && (!is_text || *pointer);
}

#endif
