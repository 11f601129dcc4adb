/* page.h: the status page at /. It holds no data, so it needs no token: its script asks the other
 * routes. */
#ifndef RY_SERVICE_PAGE_PAGE_H
#define RY_SERVICE_PAGE_PAGE_H

#include "common/http/server.h"

void ry_page_add_route(struct ry_http_server *server);

#endif
