/* An MCP server's reply. It reads the same however it is cut into pieces, and nothing in a tool's
 * schema or arguments can begin a header of its own. */
#include "common/http/curl.h"
#include "rollout-manager/tools/mcp_reply.h"
#include "rollout-manager/tools/mcp_request.h"
#include "tests/fuzz/fuzz.h"

static void note_request(void *responses, struct ry_str id, bool is_ping)
{
    ry_mcp_write_response(responses, id, is_ping);
}

static void read_in_pieces(struct ry_mcp_reply *reply, struct ry_str body, size_t piece)
{
    for (size_t at = 0; at < body.size; at += piece)
        ry_mcp_reply_add(reply, ry_str_slice(body, at, at + piece));
    ry_mcp_reply_end(reply);
}

static void check_headers(struct ry_json_value result)
{
    struct ry_json_value schema = ry_json_member(result, "inputSchema");
    struct ry_json_value arguments = ry_json_member(result, "arguments");

    if (schema.type != RY_JSON_OBJECT || arguments.type != RY_JSON_OBJECT)
        return;
    struct curl_slist *headers =
        ry_mcp_headers(NULL, &ry_mcp_sessionless_revision, RY_STR(""),
                       &(struct ry_mcp_tool_call){RY_STR("tool"), schema.text, arguments.text});

    for (const struct curl_slist *header = headers; header; header = header->next)
        require(!strpbrk(header->data, "\r\n"), "a header is one line");
    curl_slist_free_all(headers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ry_str body = {(const char *)data, size};
    struct ry_buffer responses[2] = {0}, text = {0};
    struct ry_mcp_reply whole = {1, .on_request = note_request, .owner = &responses[0]};
    struct ry_mcp_reply cut = {1, .on_request = note_request, .owner = &responses[1]};

    read_in_pieces(&whole, body, size);
    read_in_pieces(&cut, body, 1 + size % 3);
    require(whole.state == cut.state && ry_str_equal(whole.value.text, cut.value.text),
            "pieces give the same response");
    require(ry_str_equal(ry_buffer_text(&responses[0]), ry_buffer_text(&responses[1])),
            "pieces give the same requests");
    if (whole.state == RY_MCP_RESULT) {
        require(whole.value.type == RY_JSON_OBJECT, "a result is an object");
        ry_mcp_result_write(&text, whole.value);
        ry_mcp_handshake_revision(ry_json_member(whole.value, "protocolVersion").text);
        check_headers(whole.value);
    }
    ry_mcp_text_write(&text, whole.value, "message");
    ry_mcp_reply_free(&whole);
    ry_mcp_reply_free(&cut);
    ry_buffer_free(&responses[0]);
    ry_buffer_free(&responses[1]);
    ry_buffer_free(&text);
    return 0;
}
