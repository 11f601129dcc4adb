#include "common/service/security.h"

#include "common/rpc/tls_engine.h"

#include <stdio.h>

static bool check_address(const struct ry_address *address, struct ry_error *error)
{
    return ry_address_is_loopback(address) ||
           ry_fail(error,
                   "%s is not loopback, so others could use this service: set ROLLYARD_TOKEN, or "
                   "pass --insecure",
                   address->host);
}

bool ry_check_exposure(const struct ry_settings *settings, bool listens, struct ry_error *error)
{
    if (settings->token || settings->is_insecure)
        return true;
    return check_address(&settings->http, error) &&
           (!listens || check_address(&settings->listen, error));
}

bool ry_start_tls(const struct ry_settings *settings, enum ry_kind kind, const struct ry_tls **tls,
                  struct ry_error *error)
{
    /* nng's threads may use these until the process ends. */
    static const struct ry_tls *own;
    static char id[RY_LONGEST_NAME + 1];
    static char name[RY_LONGEST_NAME + 1];
    struct ry_tls_settings files = settings->tls;

    *tls = NULL;
    if (!files.certificate)
        return true;
    snprintf(id, sizeof id, "%s", settings->id ? settings->id : ry_kind_name(kind));
    snprintf(name, sizeof name, "%s", files.name);
    files.name = name;
    if (!(*tls = own = ry_tls_open(&files, error)) ||
        !ry_tls_check_own(own, RY_TLS_LISTENER, error))
        return false;
    return !ry_uses_tls_on(settings, RY_TLS_ON_NNG) ||
           (ry_tls_check_own(own, RY_TLS_DIALER, error) &&
            ry_tls_engine_start(own, (struct ry_log){id, settings->log_level, settings->logs_text},
                                error));
}
