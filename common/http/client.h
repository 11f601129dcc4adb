/* client.h: blocking calls to a Rollyard service's REST routes, over one kept connection. One
 * thread uses a client at a time. */
#ifndef RY_HTTP_CLIENT_H
#define RY_HTTP_CLIENT_H

#include "common/http/session.h"
#include "common/net/tls.h"

struct ry_http_client;

/* `url` is [http[s]://]HOST[:PORT][/PREFIX]; `prefers_https` settles a missing scheme. `token` may
 * be NULL. With a CA in `tls`, an HTTPS server must have that CA's certificate for the cluster's
 * name; without, a public one for HOST. `url` and the text in `tls` are borrowed. NULL on failure.
 */
struct ry_http_client *ry_http_client_new(const char *url, const char *token,
                                          const struct ry_tls_settings *tls, bool prefers_https,
                                          struct ry_error *error);

/* True for a status of 200. Otherwise `error` has the service's own message, if it gave one. A
 * request without a timeout lasts for as long as the service shows signs of life. */
bool ry_http_client_call(struct ry_http_client *client, const struct ry_http_request *request,
                         struct ry_http_answer *answer, struct ry_error *error);

/* The two halves of a call with a timeout and no sink, for an event loop. The first returns the
 * client's handle, to be run in a multi handle, or NULL; it borrows `request` until the second. */
CURL *ry_http_client_begin(struct ry_http_client *client, const struct ry_http_request *request);
bool ry_http_client_end(struct ry_http_client *client, CURLcode result,
                        struct ry_http_answer *answer, struct ry_error *error);

/* Appends the service's URL for another program: with its scheme, and without any password. */
void ry_http_client_write_url(const struct ry_http_client *client, struct ry_buffer *out);

/* Accepts NULL. */
void ry_http_client_free(struct ry_http_client *client);

#endif
