/* connect.h: how the commands reach a cluster. */
#ifndef RY_CLI_CLUSTER_CONNECT_H
#define RY_CLI_CLUSTER_CONNECT_H

#include "common/http/client.h"

#include <jansson.h>

/* A NULL `url` is ROLLYARD_URL, or else the local manager. The token is ROLLYARD_TOKEN, or in
 * ROLLYARD_TOKEN_FILE, and TLS goes by ROLLYARD_TLS_*. */
struct ry_http_client *ry_connect(const char *url, struct ry_error *error);

/* One call on a connection of its own. Returns a new reference, or NULL with `status` set. */
json_t *ry_fetch_json(const char *url, const struct ry_http_request *request, unsigned *status,
                      struct ry_error *error);

/* The same for a call that is answered at once. `body` may be NULL. */
json_t *ry_send_json(const char *url, const char *method, const char *path, const json_t *body,
                     unsigned *status, struct ry_error *error);

#define RY_URL_HELP "the manager (default: ROLLYARD_URL, or http://127.0.0.1:8080)"

#endif
