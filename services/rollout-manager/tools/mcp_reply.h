/* mcp_reply.h: the body of an MCP server's reply, which is JSON or a stream of server-sent events,
 * and the result of a call as text. No sockets here. */
#ifndef RY_MANAGER_TOOLS_MCP_REPLY_H
#define RY_MANAGER_TOOLS_MCP_REPLY_H

#include "common/json/json_scan.h"

enum { RY_LARGEST_MCP_MESSAGE = 32 * 1024 * 1024 };

/* The owner zeroes it, and sets the first three members. */
struct ry_mcp_reply {
    uint64_t id; /* Of the request. */

    /* For each request of the server's own. `id` is JSON, and is borrowed. */
    void (*on_request)(void *owner, struct ry_str id, bool is_ping);
    void *owner;

    enum ry_mcp_reply_state {
        RY_MCP_INCOMPLETE,
        RY_MCP_RESULT,
        RY_MCP_ERROR,
        RY_MCP_STRAY_ERROR, /* It has another id or none, as when a session is unknown. */
        RY_MCP_TOO_LARGE,
        RY_MCP_MALFORMED,
        RY_MCP_NO_MEMORY,
    } state;
    struct ry_json_value value; /* The result or the error: an object, valid until the free. */

    /* Private. */
    enum { RY_MCP_NO_BODY, RY_MCP_JSON_BODY, RY_MCP_EVENT_STREAM } format;
    struct ry_buffer message;
    struct ry_buffer line;
    bool follows_return;
};

/* Takes the next bytes, which may be cut anywhere. Those after the response are ignored. */
void ry_mcp_reply_add(struct ry_mcp_reply *reply, struct ry_str bytes);

/* After the last of them. A body without a response stays RY_MCP_INCOMPLETE. */
void ry_mcp_reply_end(struct ry_mcp_reply *reply);

void ry_mcp_reply_free(struct ry_mcp_reply *reply);

/* Appends the result of tools/call as the model is to read it. False if it is no such result. */
bool ry_mcp_result_write(struct ry_buffer *out, struct ry_json_value result);

/* Appends the text of an object's member. False, with nothing appended, if that is no string. */
bool ry_mcp_text_write(struct ry_buffer *out, struct ry_json_value object, const char *key);

#endif
