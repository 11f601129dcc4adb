#include "clients/cli/cluster/rollout/agents/local_gateway.h"

#include <stdio.h>
#include <sys/random.h>

/* Agents share this machine's CPUs, and a thousand that start together can starve one for long. */
static const double CLIENT_TIMEOUT = 600;

static bool make_token(char *token, struct ry_error *error)
{
    unsigned char bytes[RY_LOCAL_TOKEN_BYTES];

    if (getentropy(bytes, sizeof bytes) != 0)
        return ry_fail_errno(error, "cannot make a token for the gateway");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

bool ry_local_gateway_open(struct ry_local_gateway *gateway, struct ry_job_table *jobs,
                           const struct ry_log *log, struct ry_error *error)
{
    struct ry_address address = {"127.0.0.1", 0};
    struct ry_http_config config = {.token = gateway->token,
                                    .client_timeout = CLIENT_TIMEOUT,
                                    .log = log,
                                    .governor = &gateway->governor};

    ry_governor_init(&gateway->governor, false);
    gateway->routes.rollouts = jobs;
    if (!make_token(gateway->token, error) ||
        !(gateway->server = ry_http_server_new(&config, error)) ||
        !ry_gateway_open(&gateway->routes, gateway->server, NULL, error) ||
        !ry_http_server_start(gateway->server, &address, error))
        return false;
    gateway->url = ry_address_url("http", &address);
    return true;
}

void ry_local_gateway_close(struct ry_local_gateway *gateway)
{
    ry_http_server_stop(gateway->server);
    gateway->server = NULL;
}
