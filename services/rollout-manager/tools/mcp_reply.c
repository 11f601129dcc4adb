#include "rollout-manager/tools/mcp_reply.h"

#include "common/base/values.h"
#include "common/json/json_write.h"

static bool has_id(struct ry_json_value message, uint64_t id)
{
    double number;

    return ry_str_read_number(ry_json_member(message, "id").text, &number) && number == (double)id;
}

static void read_message(struct ry_mcp_reply *reply, struct ry_json_value message)
{
    struct ry_json_value method = ry_json_member(message, "method");
    struct ry_json_value result = ry_json_member(message, "result");
    struct ry_json_value error = ry_json_member(message, "error");

    if (method.type == RY_JSON_STRING) {
        struct ry_json_value id = ry_json_member(message, "id");

        if (id.type != RY_JSON_NULL)
            reply->on_request(reply->owner, id.text, ry_str_is(method.text, "\"ping\""));
    } else if (error.type == RY_JSON_OBJECT) {
        reply->state = has_id(message, reply->id) ? RY_MCP_ERROR : RY_MCP_STRAY_ERROR;
        reply->value = error;
    } else if (result.type == RY_JSON_OBJECT && has_id(message, reply->id)) {
        reply->state = RY_MCP_RESULT;
        reply->value = result;
    } else {
        reply->state = RY_MCP_MALFORMED;
    }
}

/* A body or an event holds one message or, in revision 2025-03-26, a list of them. */
static void read_messages(struct ry_mcp_reply *reply)
{
    struct ry_json_cursor cursor = ry_json_cursor(ry_str_trim(ry_buffer_text(&reply->message)));
    struct ry_json_value value;

    /* An event without data only gives a position in the stream. */
    if (!cursor.text.size)
        return;
    if (!ry_json_read_value(&cursor, &value) || cursor.at < cursor.text.size) {
        reply->state = RY_MCP_MALFORMED;
    } else if (value.type == RY_JSON_ARRAY) {
        RY_JSON_FOR_EACH (item, value.text)
            if (reply->state == RY_MCP_INCOMPLETE)
                read_message(reply, item.value);
    } else {
        read_message(reply, value);
    }
}

static void keep(struct ry_mcp_reply *reply, struct ry_buffer *buffer, struct ry_str bytes)
{
    if (buffer->size + bytes.size > RY_LARGEST_MCP_MESSAGE)
        reply->state = RY_MCP_TOO_LARGE;
    else
        ry_buffer_append(buffer, bytes);
    if (buffer->failed)
        reply->state = RY_MCP_NO_MEMORY;
}

/* An empty line ends an event. Only its data matters, as no stream is ever resumed. */
static void read_line(struct ry_mcp_reply *reply)
{
    struct ry_str line = ry_buffer_text(&reply->line);

    if (ry_str_has_at(line, 0, "data:")) {
        keep(reply, &reply->message, ry_str_from(line, strlen("data:")));
        keep(reply, &reply->message, RY_STR("\n"));
    } else if (!line.size) {
        read_messages(reply);
        reply->message.size = 0;
    }
    reply->line.size = 0;
}

static bool is_within_line(char c)
{
    return c != '\r' && c != '\n';
}

static void read_events(struct ry_mcp_reply *reply, struct ry_str bytes)
{
    for (size_t at = 0; at < bytes.size && reply->state == RY_MCP_INCOMPLETE;) {
        at += reply->follows_return && bytes.data[at] == '\n';
        size_t end = ry_str_skip(bytes, at, is_within_line);

        keep(reply, &reply->line, ry_str_slice(bytes, at, end));
        reply->follows_return = ry_str_at(bytes, end) == '\r';
        if (end < bytes.size && reply->state == RY_MCP_INCOMPLETE)
            read_line(reply);
        at = end + 1;
    }
}

void ry_mcp_reply_add(struct ry_mcp_reply *reply, struct ry_str bytes)
{
    if (reply->format == RY_MCP_NO_BODY) {
        bytes = ry_str_from(bytes, ry_str_skip(bytes, 0, ry_is_space));
        if (bytes.size)
            reply->format =
                ry_is_one_of(*bytes.data, "{[") ? RY_MCP_JSON_BODY : RY_MCP_EVENT_STREAM;
    }
    if (reply->format == RY_MCP_EVENT_STREAM)
        read_events(reply, bytes);
    else if (reply->state == RY_MCP_INCOMPLETE)
        keep(reply, &reply->message, bytes);
}

void ry_mcp_reply_end(struct ry_mcp_reply *reply)
{
    if (reply->format == RY_MCP_JSON_BODY && reply->state == RY_MCP_INCOMPLETE)
        read_messages(reply);
}

void ry_mcp_reply_free(struct ry_mcp_reply *reply)
{
    ry_buffer_free(&reply->message);
    ry_buffer_free(&reply->line);
}

bool ry_mcp_text_write(struct ry_buffer *out, struct ry_json_value object, const char *key)
{
    struct ry_json_value value = ry_json_member(object, key);
    struct ry_arena arena = {0};
    struct ry_str text;
    bool is_text =
        value.type == RY_JSON_STRING && ry_json_decode(ry_scanner(), value, &arena, &text);

    if (is_text)
        ry_buffer_append(out, text);
    out->failed |= arena.failed;
    ry_arena_free(&arena);
    return is_text;
}

static void write_detail(struct ry_buffer *out, struct ry_json_value object, const char *key)
{
    if (ry_json_member(object, key).type != RY_JSON_STRING)
        return;
    ry_buffer_append(out, RY_STR(", "));
    ry_mcp_text_write(out, object, key);
}

static bool write_block(struct ry_buffer *out, struct ry_json_value block)
{
    struct ry_json_value resource = ry_json_member(block, "resource");

    if (ry_str_is(ry_json_member(block, "type").text, "\"text\""))
        return ry_mcp_text_write(out, block, "text");
    if (ry_mcp_text_write(out, resource, "text"))
        return true;
    struct ry_json_value described = resource.type == RY_JSON_OBJECT ? resource : block;

    ry_buffer_append(out, RY_STR("[not text, so not shown: "));
    bool has_type = ry_mcp_text_write(out, block, "type");

    write_detail(out, described, "mimeType");
    write_detail(out, described, "uri");
    ry_buffer_append_char(out, ']');
    return has_type;
}

static bool write_content(struct ry_buffer *out, struct ry_json_value result)
{
    struct ry_json_value content = ry_json_member(result, "content");
    struct ry_json_value structured = ry_json_member(result, "structuredContent");
    size_t blocks = 0;

    if (content.type == RY_JSON_ARRAY) {
        RY_JSON_FOR_EACH (block, content.text) {
            if (blocks++)
                ry_buffer_append_char(out, '\n');
            if (!write_block(out, block.value))
                return false;
        }
    }
    /* Where there are both, the content is the same thing as text. */
    if (!blocks && structured.type != RY_JSON_NULL)
        ry_json_write_value(out, structured.text);
    return content.type == RY_JSON_ARRAY || structured.type != RY_JSON_NULL;
}

bool ry_mcp_result_write(struct ry_buffer *out, struct ry_json_value result)
{
    struct ry_buffer text = {0};
    bool is_result = write_content(&text, result);

    /* A chat's tool message has no other way to say so. */
    if (ry_str_is(ry_json_member(result, "isError").text, "true") &&
        !ry_str_has_at(ry_buffer_text(&text), 0, "Error"))
        ry_buffer_append(out, RY_STR("Error: "));
    ry_buffer_append(out, ry_buffer_text(&text));
    out->failed |= text.failed;
    ry_buffer_free(&text);
    return is_result;
}
