/* The ways in which a caller may present the token. */
#include "common/base/base64.h"
#include "common/http/connection.h"
#include "common/net/credential.h"

struct offers {
    const char *token;
    enum ry_http_token best;
};

static void offer(struct offers *offers, struct ry_str text)
{
    if (ry_token_admits(offers->token, text))
        offers->best = RY_TOKEN_RIGHT;
    else if (text.size && offers->best == RY_TOKEN_MISSING)
        offers->best = RY_TOKEN_WRONG;
}

/* What follows `scheme` in the Authorization header; empty if it names another. */
static struct ry_str credentials(const struct ry_http_call *call, struct ry_str scheme)
{
    const char *header = ry_http_header(call, "Authorization");
    struct ry_str text = ry_str_of(header ? header : "");

    if (!ry_str_equal_nocase(ry_str_slice(text, 0, scheme.size), scheme))
        return RY_STR("");
    return ry_str_trim(ry_str_from(text, scheme.size));
}

/* A client makes USER:PASSWORD@ in a URL into this header. The user may be anything. */
static void offer_password(struct offers *offers, const struct ry_http_call *call)
{
    struct ry_buffer decoded = {0};

    ry_base64_decode(&decoded, credentials(call, RY_STR("Basic ")));
    struct ry_str pair = ry_buffer_text(&decoded);

    offer(offers, ry_str_from(pair, ry_min(ry_str_find(pair, 0, ":"), pair.size) + 1));
    ry_buffer_free(&decoded);
}

/* A token has no spaces, so each one was a + in the URL. */
static bool offer_parameter(void *offers, const char *key, struct ry_str value)
{
    struct ry_buffer mended = {0};

    if (strcmp(key, "token") != 0)
        return true;
    for (size_t i = 0; i < value.size; i++)
        ry_buffer_append_char(&mended, (char)(value.data[i] == ' ' ? '+' : value.data[i]));
    offer(offers, ry_buffer_text(&mended));
    ry_buffer_free(&mended);
    return false; /* One guess for each request. */
}

enum ry_http_token ry_http_check_token(const struct ry_http_connection *connection)
{
    const struct ry_http_call *call = &connection->call;
    struct offers offers = {connection->server->config.token, RY_TOKEN_MISSING};

    offer(&offers, credentials(call, RY_STR("Bearer ")));
    /* Also without a route, so that a mistyped URL gets its 404 and not a 401. */
    if (offers.best != RY_TOKEN_RIGHT &&
        (!connection->route || connection->route->takes_url_token)) {
        offer_password(&offers, call);
        ry_http_query(call, offer_parameter, &offers);
    }
    return offers.best;
}
