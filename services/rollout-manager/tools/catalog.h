/* catalog.h: the tools that a job's `tools` stand for, as the model is told of them. The thread of
 * its MCP client uses it. */
#ifndef RY_MANAGER_TOOLS_CATALOG_H
#define RY_MANAGER_TOOLS_CATALOG_H

#include "common/base/waiter.h"
#include "rollout-manager/tools/mcp_client.h"

#include <jansson.h>

enum { RY_PYTHON_SOURCE = RY_MOST_TOOL_SERVERS };

/* In the job's order: indexes of the operator's servers, or RY_PYTHON_SOURCE. */
struct ry_tool_sources {
    size_t of[RY_MOST_TOOL_SERVERS + 1];
    size_t count;
};

/* From a list of names. Fails on one that is unknown or repeated. */
bool ry_tool_sources_read(const json_t *names, const struct ry_tool_settings *settings,
                          struct ry_tool_sources *sources, struct ry_error *error);

struct ry_tool {
    struct ry_str name;
    struct ry_str schema; /* A JSON object. */
    size_t position;      /* Among the job's sources. */
    size_t source;
};

struct ry_catalog;

enum ry_catalog_state {
    RY_CATALOG_LISTING,
    RY_CATALOG_READY,
    RY_CATALOG_UNAVAILABLE, /* A server has failed. */
    RY_CATALOG_INVALID,     /* The lists cannot be used together. */
};

/* Begins to ask the servers, with the times as in ry_mcp_list. It has one reference, and borrows
 * `client` and `settings`. NULL when out of memory. */
struct ry_catalog *ry_catalog_new(struct ry_mcp_client *client,
                                  const struct ry_tool_settings *settings,
                                  const struct ry_tool_sources *sources, double timeout,
                                  double patience);
struct ry_catalog *ry_catalog_retain(struct ry_catalog *catalog);

/* After its waiters have left. Accepts NULL. */
void ry_catalog_release(struct ry_catalog *catalog);

/* Sets `problem` for the last two states. While it is listing, it adds `waiter`, unless that is
 * NULL, to those whom it will wake; the caller removes it. */
enum ry_catalog_state ry_catalog_poll(struct ry_catalog *catalog, struct ry_waiter *waiter,
                                      struct ry_error *problem);

/* The rest is for one that is ready, and borrows from it. A JSON list in OpenAI's form. */
struct ry_str ry_catalog_definitions(const struct ry_catalog *catalog);

/* `offered` is such a list, from a row; or empty, for all. NULL unless both have that tool. */
const struct ry_tool *ry_catalog_find(const struct ry_catalog *catalog, struct ry_str offered,
                                      struct ry_str name);

/* Fails if the row offers a tool that the catalog lacks. */
bool ry_catalog_check_row(const struct ry_catalog *catalog, struct ry_str offered,
                          struct ry_error *error);

/* Appends "a, b, c". */
void ry_catalog_write_names(struct ry_buffer *out, const struct ry_catalog *catalog,
                            struct ry_str offered);

#endif
