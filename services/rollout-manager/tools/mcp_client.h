/* mcp_client.h: lists and calls the tools of MCP servers, over streamable HTTP. It tells a tool's
 * own error, which is for the model, from an outage, which is not.
 *
 * One thread uses a client and its sessions, except where a function says otherwise. */
#ifndef RY_MANAGER_TOOLS_MCP_CLIENT_H
#define RY_MANAGER_TOOLS_MCP_CLIENT_H

#include "rollout-manager/tools/mcp_request.h"
#include "rollout-manager/tools/settings.h"

struct ry_mcp_client;
struct ry_mcp_session;

/* From within ry_mcp_client_work. It must not call the client. `text` is borrowed, and says what
 * went wrong if it `is_outage`. */
typedef void ry_mcp_done(void *owner, bool is_outage, struct ry_str text);

/* Borrows `settings`. NULL on failure. */
struct ry_mcp_client *ry_mcp_client_new(const struct ry_tool_settings *settings,
                                        struct ry_error *error);

/* Sends what is due, waits at most so many seconds for news, and makes the callbacks. */
void ry_mcp_client_work(struct ry_mcp_client *client, double longest);

/* Ends that wait. Safe from any thread. */
void ry_mcp_client_wake(struct ry_mcp_client *client);

/* After every session was closed. It waits a moment for servers to be told. Accepts NULL. */
void ry_mcp_client_free(struct ry_mcp_client *client);

/* `server` is an index of the settings' URLs. Nothing is sent before a list or a call, of which a
 * session has one at a time, and none after an outage. NULL when out of memory. */
struct ry_mcp_session *ry_mcp_session_new(struct ry_mcp_client *client, size_t server,
                                          ry_mcp_done *done, void *owner);

/* The text is a JSON list of the tools of all pages. Each page has `timeout` seconds, or a few if
 * that is more. A server that is down has `patience` seconds to come up. */
void ry_mcp_list(struct ry_mcp_session *session, double timeout, double patience);

/* The text is for the model. What `call` points to is borrowed until then, or until the close. The
 * `timeout` starts when the call is sent, and it is never sent twice if it may have had effects. */
void ry_mcp_call(struct ry_mcp_session *session, const struct ry_mcp_tool_call *call,
                 double timeout);

enum ry_mcp_ending { RY_MCP_CALL_FAILED, RY_MCP_CALL_SUCCEEDED, RY_MCP_CALL_TIMED_OUT };

/* Of its last call, once that is done. */
enum ry_mcp_ending ry_mcp_session_ending(const struct ry_mcp_session *session);

/* Fails if a call that passed its deadline has since turned out to be part of an outage. */
bool ry_mcp_session_check(const struct ry_mcp_session *session, struct ry_error *error);

/* At any time. No `done` follows it. Accepts NULL. */
void ry_mcp_session_close(struct ry_mcp_session *session);

#endif
