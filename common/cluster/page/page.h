/* page.h: the status page at /. It holds no data, so it needs no token: its script asks the other
 * routes. */
#ifndef RY_CLUSTER_PAGE_PAGE_H
#define RY_CLUSTER_PAGE_PAGE_H

#include "common/http/server.h"

void ry_page_add_route(struct ry_http_server *server);

#endif
