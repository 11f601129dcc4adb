/* settings.h: a service's settings. Each is a flag, a ROLLYARD_* variable and a key in one YAML
 * file, in that order of precedence. Every service takes all of them, so they can share a file. */
#ifndef RY_SERVICE_SETTINGS_H
#define RY_SERVICE_SETTINGS_H

#include "common/base/arena.h"
#include "common/net/address.h"
#include "common/net/tls.h"
#include "common/scoring/facility_settings.h"
#include "common/service/kinds.h"
#include "common/service/name.h"
#include "common/service/resource_request.h"
#include "common/telemetry/log.h"

#include <stdio.h>

enum { RY_MOST_SCALED_VERIFIERS = 256 };

struct ry_scaling_settings {
    unsigned least;
    unsigned most;
    double backlog; /* Waiting rows for each verifier, above which there are too few. */
    double calm;
};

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
    const char *inventory;
    const char *engines;
    const char *engine_key;
    const char *routes;
    const char *routes_option; /* The same as a scorer's option. */
    const char *data; /* In a running service that keeps state, NULL only if it is temporary. */
    const char *state_home; /* Has the data directories of those that name none. May be NULL. */
    const char *token;
    const char *token_file;
    const char *config;
    const char *docker_socket;
    const char *docker_container;

    struct ry_tls_settings tls; /* With all of its files, or none. */
    enum ry_tls_scope tls_scope;
    bool requires_client_certificates;
    bool is_temporary;

    struct ry_resource_request node_size; /* Negative where it is to be detected. */
    struct ry_resource_request ask;
    struct ry_facility_settings facilities;
    struct ry_scaling_settings scaling;

    double max_body;
    double network_space;
    double max_queue;
    double max_wait;
    double lease;
    double client_timeout;
    double drain_timeout;

    enum ry_level log_level;
    bool logs_text;
    bool is_insecure;
    bool names_scheduler;
    bool wants_help;
};

/* Where all four kinds share one command line, `is_embedded`, a quota is the verifier's unless it
 * is in another kind's own part of the file. */
bool ry_settings_read(enum ry_kind kind, bool is_embedded, int count, char **arguments,
                      struct ry_settings *settings, struct ry_arena *arena, struct ry_error *error);

static inline bool ry_uses_tls_on(const struct ry_settings *settings, enum ry_tls_scope part)
{
    return settings->tls.certificate &&
           (settings->tls_scope == RY_TLS_ON_BOTH || settings->tls_scope == part);
}

void ry_settings_print_help(enum ry_kind kind, FILE *out);

#endif
