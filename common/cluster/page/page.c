#include "common/cluster/page/page.h"

#include "common/base/random.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const signed char markup[] = {
#include "common/cluster/page/page.html.inc"
    0};

static const signed char style[] = {
#include "common/cluster/page/page.css.inc"
    0};

/* One module, so a file may use what the others define. */
static const signed char script[] = {
// clang-format off
#include "common/cluster/page/words.js.inc"
#include "common/cluster/page/elements.js.inc"
#include "common/cluster/page/charts.js.inc"
#include "common/cluster/page/scoring.js.inc"
#include "common/cluster/page/findings.js.inc"
#include "common/cluster/page/work.js.inc"
#include "common/cluster/page/cluster.js.inc"
#include "common/cluster/page/api.js.inc"
#include "common/cluster/page/trial.js.inc"
#include "common/cluster/page/main.js.inc"
    // clang-format on
    0};

/* With trusted types required and none allowed, the script cannot turn text into markup. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; connect-src 'self'; "        \
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "                 \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static bool serve_page(struct ry_http_call *call)
{
    char nonce[33];
    char *policy;

    snprintf(nonce, sizeof nonce, "%016" PRIx64 "%016" PRIx64, ry_random(), ry_random());
    if (asprintf(&policy, POLICY, nonce, nonce) < 0)
        return ry_http_refuse(call, 500, "out of memory");
    call->page_policy = call->state = policy;
    struct ry_str html = ry_str_of((const char *)markup);
    size_t head_end = ry_str_find(html, 0, "</head>");

    ry_buffer_append(&call->reply, ry_str_slice(html, 0, head_end));
    ry_buffer_format(&call->reply, "<style nonce=\"%s\">\n%s</style>\n", nonce,
                     (const char *)style);
    ry_buffer_format(&call->reply, "<script type=\"module\" nonce=\"%s\">\n%s</script>\n", nonce,
                     (const char *)script);
    ry_buffer_append(&call->reply, ry_str_from(html, head_end));
    return ry_http_reply(call, 200, "text/html; charset=utf-8");
}

static void free_policy(struct ry_http_call *call)
{
    free(call->state);
}

void ry_page_add_route(struct ry_http_server *server)
{
    static const struct ry_http_route routes[] = {
        {"GET", "/", .is_public = true, .respond = serve_page, .end = free_policy},
        {0},
    };

    ry_http_server_add(server, routes, NULL);
}
