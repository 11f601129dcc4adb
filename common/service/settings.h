/* settings.h: the settings that every service has, and how a service adds its own. Each is a flag,
 * a ROLLYARD_* variable and a key in one YAML file, in that order of precedence. */
#ifndef RY_SERVICE_SETTINGS_H
#define RY_SERVICE_SETTINGS_H

#include "common/config/setting.h"
#include "common/net/address.h"
#include "common/net/tls.h"
#include "common/service/kinds.h"
#include "common/service/name.h"
#include "common/service/resource_request.h"
#include "common/telemetry/log.h"

enum { RY_SCHEDULER_PORT = 7000, RY_MOST_SETTING_GROUPS = 3 };

struct ry_service_type;

enum ry_tls_scope { RY_TLS_ON_BOTH, RY_TLS_ON_NNG, RY_TLS_ON_REST };

/* Text is NULL where it was not given, and is borrowed from the arguments, the environment or the
 * arena. */
struct ry_settings {
    struct ry_address http;
    struct ry_address listen;
    struct ry_address scheduler; /* Its host is "none" for a service that runs alone. */
    struct ry_address advertise; /* Its host is empty, and its port 0, where they are automatic. */
    const char *id;
    const char *node;
    const char *node_address;
    const char *data; /* In a running service that keeps state, NULL only if it is temporary. */
    const char *state_home; /* Has the data directories of those that name none. May be NULL. */
    const char *token;
    const char *token_file;
    const char *config;

    struct ry_tls_settings tls; /* With all of its files, or none. */
    enum ry_tls_scope tls_scope;
    bool requires_client_certificates;
    bool is_temporary;

    struct ry_resource_request node_size; /* Negative where it is to be detected. */
    struct ry_resource_request ask;

    double client_timeout;
    double drain_timeout;

    enum ry_level log_level;
    bool logs_text;
    bool is_insecure;
    bool names_scheduler;
    bool wants_help; /* Then nothing else is set. */

    void *own; /* The struct of the service's own settings.h. */
};

/* What one kind of service takes besides. settings_file.c must list the keys too. */
struct ry_own_settings {
    size_t size; /* Of the struct that the groups fill. */
    struct ry_setting_group groups[RY_MOST_SETTING_GROUPS];

    /* Optional. Checks or derives what depends on several settings. */
    bool (*finish)(const struct ry_settings *settings, struct ry_error *error);
};

/* Fills in `settings` for each of the `count` services of one process, which share the arguments. A
 * flag that none of them has is refused. */
bool ry_settings_read(const struct ry_service_type *const *types, size_t count, int argc,
                      char **argv, struct ry_settings *settings, struct ry_arena *arena,
                      struct ry_error *error);

static inline bool ry_uses_tls_on(const struct ry_settings *settings, enum ry_tls_scope part)
{
    return settings->tls.certificate &&
           (settings->tls_scope == RY_TLS_ON_BOTH || settings->tls_scope == part);
}

void ry_settings_print_help(const struct ry_service_type *const *types, size_t count, FILE *out);

ry_value_reader ry_setting_name; /* A const char * that is a plain name, as in name.h. */

#endif
