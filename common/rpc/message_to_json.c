#include "common/json/json_write.h"
#include "common/rpc/fields.h"
#include "common/rpc/message_json.h"

#include <inttypes.h>

static void write_value(struct ry_buffer *out, ProtobufCType type, const void *value)
{
    switch (type) {
    case PROTOBUF_C_TYPE_BOOL:
        ry_buffer_append(out, ry_str_of(*(const protobuf_c_boolean *)value ? "true" : "false"));
        break;
    case PROTOBUF_C_TYPE_UINT32:
        ry_buffer_append_number(out, *(const uint32_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT64:
        ry_buffer_append_number(out, *(const uint64_t *)value);
        break;
    case PROTOBUF_C_TYPE_INT64:
        ry_buffer_format(out, "%" PRId64, *(const int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        ry_json_write_real(out, *(const double *)value);
        break;
    case PROTOBUF_C_TYPE_STRING:
        ry_json_write_string(out, ry_str_of(ry_pointer_at(value)));
        break;
    case PROTOBUF_C_TYPE_MESSAGE:
        ry_message_write_json(out, ry_pointer_at(value));
        break;
    default:
        out->failed = true;
    }
}

static void write_repeated(struct ry_buffer *out, const ProtobufCMessage *message,
                           const ProtobufCFieldDescriptor *field)
{
    const char *items = ry_pointer_at(ry_field_value(message, field));
    size_t count = *ry_field_count(message, field);
    bool is_map = ry_field_is_map(field);

    ry_buffer_append_char(out, is_map ? '{' : '[');
    for (size_t i = 0; i < count; i++) {
        const void *item = items + i * sizeof(void *);

        if (is_map) {
            const struct ry_map_entry *entry = ry_pointer_at(item);

            ry_json_name(out, ry_str_of(entry->key));
            ry_json_write_string(out, ry_str_of(entry->value));
            continue;
        }
        ry_json_item(out);
        write_value(out, field->type, item);
    }
    ry_buffer_append_char(out, is_map ? '}' : ']');
}

void ry_message_write_json(struct ry_buffer *out, const ProtobufCMessage *message)
{
    ry_buffer_append_char(out, '{');
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];

        if (!ry_field_is_stated(message, field))
            continue;
        ry_json_key(out, field->name);
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            write_repeated(out, message, field);
        else
            write_value(out, field->type, ry_field_value(message, field));
    }
    ry_buffer_append_char(out, '}');
}
