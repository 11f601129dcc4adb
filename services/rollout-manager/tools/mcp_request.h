/* mcp_request.h: the body and the headers of a request to an MCP server, in the revisions that have
 * sessions and in 2026-07-28, which has none. No sockets here. */
#ifndef RY_MANAGER_TOOLS_MCP_REQUEST_H
#define RY_MANAGER_TOOLS_MCP_REQUEST_H

#include "common/base/buffer.h"

struct curl_slist;

/* Static. */
struct ry_mcp_revision {
    const char *name;
    bool has_handshake;
};

extern const struct ry_mcp_revision ry_mcp_sessionless_revision;

/* One that `initialize` may agree on, or NULL. `name` is a JSON string. */
const struct ry_mcp_revision *ry_mcp_handshake_revision(struct ry_str name);

/* Borrowed. The texts are JSON, except for the name. */
struct ry_mcp_tool_call {
    struct ry_str name;
    struct ry_str schema;
    struct ry_str arguments;
};

/* Each of these appends a whole body. `cursor` and `their_id` are JSON; the first may be empty. */
void ry_mcp_write_initialize(struct ry_buffer *out, uint64_t id);
void ry_mcp_write_initialized(struct ry_buffer *out);
void ry_mcp_write_list(struct ry_buffer *out, const struct ry_mcp_revision *revision, uint64_t id,
                       struct ry_str cursor);
void ry_mcp_write_call(struct ry_buffer *out, const struct ry_mcp_revision *revision, uint64_t id,
                       const struct ry_mcp_tool_call *call);
void ry_mcp_write_cancelled(struct ry_buffer *out, uint64_t id);

/* To a request of the server's. Any but a ping is declined. */
void ry_mcp_write_response(struct ry_buffer *out, struct ry_str their_id, bool is_ping);

/* For curl_slist_free_all; NULL when out of memory. `key` may be NULL, and `revision` before the
 * handshake. `call` is NULL for any other request. */
struct curl_slist *ry_mcp_headers(const char *key, const struct ry_mcp_revision *revision,
                                  struct ry_str session_id, const struct ry_mcp_tool_call *call);

#endif
