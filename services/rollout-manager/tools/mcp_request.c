#include "rollout-manager/tools/mcp_request.h"

#include "common/base/base64.h"
#include "common/base/version.h"
#include "common/http/curl.h"
#include "common/json/json_scan.h"
#include "common/json/json_write.h"
#include "common/net/credential.h"

#define CLIENT_INFO "{\"name\": \"rollyard\", \"version\": \"" RY_VERSION "\"}"

/* From 2025-11-25 on, a server may break a reply's stream off and expect the client to resume it.
 * That revision adds nothing else to a call of a tool, so the one before it is asked for. */
#define ASKED_REVISION "2025-06-18"

const struct ry_mcp_revision ry_mcp_sessionless_revision = {"2026-07-28", false};

const struct ry_mcp_revision *ry_mcp_handshake_revision(struct ry_str name)
{
    static const struct ry_mcp_revision revisions[] = {
        {"2024-11-05", true}, {"2025-03-26", true}, {"2025-06-18", true}, {"2025-11-25", true}};

    for (size_t i = 0; i < RY_COUNT(revisions); i++)
        if (ry_str_is(ry_str_slice(name, 1, name.size - 1), revisions[i].name))
            return &revisions[i];
    return NULL;
}

/* It leaves the parameters open. A notification has the id 0. */
static void open_message(struct ry_buffer *out, const struct ry_mcp_revision *revision, uint64_t id,
                         const char *method)
{
    ry_buffer_append(out, RY_STR("{\"jsonrpc\": \"2.0\""));
    if (id)
        ry_json_put_integer(out, "id", (int64_t)id);
    ry_json_put_text(out, "method", method);
    ry_json_open(out, "params", '{');
    if (!revision || revision->has_handshake)
        return;
    ry_json_open(out, "_meta", '{');
    ry_json_put_text(out, "io.modelcontextprotocol/protocolVersion", revision->name);
    ry_json_put_raw(out, "io.modelcontextprotocol/clientCapabilities", RY_STR("{}"));
    ry_json_put_raw(out, "io.modelcontextprotocol/clientInfo", RY_STR(CLIENT_INFO));
    ry_buffer_append_char(out, '}');
}

static void close_message(struct ry_buffer *out)
{
    ry_buffer_append(out, RY_STR("}}"));
}

void ry_mcp_write_initialize(struct ry_buffer *out, uint64_t id)
{
    open_message(out, NULL, id, "initialize");
    ry_json_put_text(out, "protocolVersion", ASKED_REVISION);
    ry_json_put_raw(out, "capabilities", RY_STR("{}"));
    ry_json_put_raw(out, "clientInfo", RY_STR(CLIENT_INFO));
    close_message(out);
}

void ry_mcp_write_initialized(struct ry_buffer *out)
{
    open_message(out, NULL, 0, "notifications/initialized");
    close_message(out);
}

void ry_mcp_write_list(struct ry_buffer *out, const struct ry_mcp_revision *revision, uint64_t id,
                       struct ry_str cursor)
{
    open_message(out, revision, id, "tools/list");
    if (cursor.size) {
        ry_json_key(out, "cursor");
        ry_json_write_value(out, cursor);
    }
    close_message(out);
}

void ry_mcp_write_call(struct ry_buffer *out, const struct ry_mcp_revision *revision, uint64_t id,
                       const struct ry_mcp_tool_call *call)
{
    open_message(out, revision, id, "tools/call");
    ry_json_put_string(out, "name", call->name);
    ry_json_key(out, "arguments");
    ry_json_write_value(out, call->arguments);
    close_message(out);
}

void ry_mcp_write_cancelled(struct ry_buffer *out, uint64_t id)
{
    open_message(out, NULL, 0, "notifications/cancelled");
    ry_json_put_integer(out, "requestId", (int64_t)id);
    ry_json_put_text(out, "reason", "the call passed its deadline");
    close_message(out);
}

void ry_mcp_write_response(struct ry_buffer *out, struct ry_str their_id, bool is_ping)
{
    ry_buffer_append(out, RY_STR("{\"jsonrpc\": \"2.0\", \"id\": "));
    ry_json_write_value(out, their_id);
    if (is_ping)
        ry_json_put_raw(out, "result", RY_STR("{}"));
    else
        ry_json_put_raw(out, "error",
                        RY_STR("{\"code\": -32601, \"message\": \"Rollyard answers only pings\"}"));
    ry_buffer_append_char(out, '}');
}

struct headers {
    struct curl_slist *list;
    struct ry_arena arena; /* It has failed if the list is not whole. */
};

static void add_header(struct headers *headers, const char *name, struct ry_str value)
{
    /* To libcurl, "Name:" means no header and "Name;" an empty one. */
    const char *line = ry_arena_format(&headers->arena, "%s%s%.*s", name, value.size ? ": " : ";",
                                       RY_STR_ARG(value));

    headers->arena.failed |= !curl_slist_append(headers->list, line);
}

static bool is_printable(char c)
{
    return c == ' ' || ry_is_visible(c);
}

/* A text that a header would not carry unchanged goes in base64. */
static void add_text_header(struct headers *headers, const char *name, struct ry_str text)
{
    struct ry_buffer wrapped = {0};

    if (ry_str_skip(text, 0, is_printable) < text.size || ry_str_trim(text).size < text.size ||
        ry_str_has_at(text, 0, "=?base64?")) {
        ry_buffer_append(&wrapped, RY_STR("=?base64?"));
        ry_base64_encode(&wrapped, text);
        ry_buffer_append(&wrapped, RY_STR("?="));
        text = ry_arena_take(&headers->arena, &wrapped);
    }
    add_header(headers, name, text);
}

static bool is_token_character(char c)
{
    return ry_is_alnum(c) || ry_is_one_of(c, "!#$%&'*+-.^_`|~");
}

static void add_argument_header(struct headers *headers, struct ry_str token,
                                struct ry_json_value argument)
{
    struct ry_str text = argument.text;

    if (!token.size || ry_str_skip(token, 0, is_token_character) < token.size ||
        (argument.type == RY_JSON_STRING
             ? !ry_json_decode(ry_scanner(), argument, &headers->arena, &text)
             : argument.type != RY_JSON_NUMBER && argument.type != RY_JSON_BOOLEAN))
        return;
    add_text_header(headers, ry_arena_format(&headers->arena, "Mcp-Param-%.*s", RY_STR_ARG(token)),
                    text);
}

/* A schema may ask for an argument to be repeated in a header, by which a proxy routes the call.
 * The JSON reader's limit on depth bounds the recursion. */
static void add_argument_headers(struct headers *headers, struct ry_json_value schema,
                                 struct ry_json_value argument)
{
    struct ry_json_value token = ry_json_member(schema, "x-mcp-header");
    struct ry_json_value properties = ry_json_member(schema, "properties");

    if (token.type == RY_JSON_STRING)
        add_argument_header(headers, ry_json_string_body(token), argument);
    if (properties.type != RY_JSON_OBJECT || argument.type != RY_JSON_OBJECT)
        return;
    RY_JSON_FOR_EACH (property, properties.text) {
        struct ry_str name = ry_json_string_body(property.key);

        add_argument_headers(
            headers, property.value,
            ry_json_member(argument, ry_arena_format(&headers->arena, "%.*s", RY_STR_ARG(name))));
    }
}

struct curl_slist *ry_mcp_headers(const char *key, const struct ry_mcp_revision *revision,
                                  struct ry_str session_id, const struct ry_mcp_tool_call *call)
{
    struct headers headers = {.list = ry_curl_json_headers(key)};
    bool is_sessionless = revision && !revision->has_handshake;

    if (!headers.list)
        return NULL;
    add_header(&headers, "Accept", RY_STR("application/json, text/event-stream"));
    if (revision)
        add_header(&headers, "MCP-Protocol-Version", ry_str_of(revision->name));
    if (session_id.size)
        add_header(&headers, "Mcp-Session-Id", session_id);
    /* Without a session, these two are all that is ever sent. */
    if (is_sessionless)
        add_header(&headers, "Mcp-Method", call ? RY_STR("tools/call") : RY_STR("tools/list"));
    if (is_sessionless && call) {
        add_text_header(&headers, "Mcp-Name", call->name);
        add_argument_headers(&headers, (struct ry_json_value){RY_JSON_OBJECT, call->schema},
                             (struct ry_json_value){RY_JSON_OBJECT, call->arguments});
    }
    if (headers.arena.failed) {
        curl_slist_free_all(headers.list);
        headers.list = NULL;
    }
    ry_arena_free(&headers.arena);
    return headers.list;
}
