#include "common/service/service.h"

#include "common/base/version.h"
#include "common/cluster/page/page.h"
#include "common/cluster/quota_routes.h"
#include "common/config/arguments.h"
#include "common/service/data_directory.h"
#include "common/service/health.h"
#include "common/service/member.h"
#include "common/service/node.h"
#include "common/service/process.h"
#include "common/service/security.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct ry_rpc_server_config ry_service_rpc_config(struct ry_service *service)
{
    return (struct ry_rpc_server_config){.url = service->rpc_url.text,
                                         .token = service->settings.token,
                                         .log = &service->log,
                                         .governor = &service->governor};
}

static void prepare(struct ry_service *service)
{
    struct ry_settings *settings = &service->settings;
    const char *kind = ry_kind_name(service->type->kind);

    if (!settings->id)
        settings->id = ry_arena_format(&service->arena, "%s-%s-%d", kind,
                                       ry_node_host_name(&service->arena), (int)getpid());
    service->data_lock = -1;
    service->log = (struct ry_log){settings->id, settings->log_level, settings->logs_text};
    ry_governor_init(&service->governor, service->is_embedded);
    service->rpc_url = ry_address_url("tcp", &settings->listen);
    if (service->is_embedded)
        snprintf(service->rpc_url.text, sizeof service->rpc_url.text, "inproc://%s", kind);
}

static bool start(struct ry_service *service, struct ry_error *error)
{
    const struct ry_service_type *type = service->type;
    struct ry_settings *settings = &service->settings;
    struct ry_http_config http = {
        .token = settings->token,
        .client_timeout = settings->client_timeout,
        .log = &service->log,
        .governor = &service->governor,
        .tls = ry_uses_tls_on(settings, RY_TLS_ON_REST) ? service->tls : NULL,
        .requires_certificate = settings->requires_client_certificates,
    };

    if (!(service->http = ry_http_server_new(&http, error)) ||
        !(service->state = type->start(service, error)) ||
        !(service->member = ry_member_new(service, error)))
        return false;
    ry_health_add_routes(service);
    if (type->shows_cluster) {
        ry_quota_add_routes(service);
        ry_page_add_route(service->http);
    }
    if ((service->serves_http && !ry_http_server_start(service->http, &settings->http, error)) ||
        !ry_member_start(service->member, error))
        return false;
    if (service->serves_http && service->data_lock >= 0)
        RY_LOG(&service->log, RY_INFO, "keeping state", ry_log_text("directory", settings->data));
    if (service->serves_http)
        RY_LOG(
            &service->log, RY_INFO, "listening",
            ry_log_text("url", ry_address_url(http.tls ? "https" : "http", &settings->http).text),
            ry_log_text("version", RY_VERSION));
    return true;
}

static void drain(struct ry_service *service)
{
    service->is_draining = true;
    ry_member_hurry(service->member);
    ry_http_server_drain(service->http, 0);
    if (service->serves_http)
        RY_LOG(&service->log, RY_INFO, "draining");
    if (service->type->drain)
        service->type->drain(service->state);
    size_t unfinished = ry_http_server_drain(service->http, service->settings.drain_timeout);

    if (unfinished)
        RY_LOG(&service->log, RY_WARNING, "the drain timed out",
               ry_log_number("requests", (double)unfinished));
}

static void stop(struct ry_service *service)
{
    if (service->member)
        ry_member_leave(service->member);
    ry_http_server_stop(service->http);
    ry_member_free(service->member);
    if (service->state)
        service->type->stop(service->state);
}

static void report(const char *message)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

int ry_services_run(const struct ry_service_type *const *types, const struct ry_settings *settings,
                    size_t count)
{
    struct ry_service services[RY_KIND_COUNT] = {0};
    struct ry_error error;
    size_t first = count;
    const struct ry_tls *tls;
    sigset_t endings = ry_process_prepare(); /* Before nng has threads. */

    if (!ry_check_exposure(settings, count == 1 && types[0]->rpc_port, &error) ||
        !ry_start_tls(settings, types[0]->kind, &tls, &error)) {
        report(error.message);
        return RY_EXIT_USAGE;
    }
    for (size_t i = 0; i < count; i++) {
        services[i] = (struct ry_service){types[i], settings[i], .is_embedded = count > 1,
                                          .serves_http = i == 0, .tls = tls};
        prepare(&services[i]);
    }
    bool is_well = ry_data_directories_claim(services, count, &error) &&
                   ry_data_directories_monitor(services, count, &error);

    while (is_well && first > 0)
        is_well = start(&services[--first], &error);
    bool has_started = is_well;

    if (has_started)
        ry_process_await_ending(&endings);
    pthread_sigmask(SIG_UNBLOCK, &endings, NULL); /* A second signal ends the process at once. */
    for (size_t i = first; i < count; i++) {
        if (has_started) {
            is_well &= !ry_member_was_refused(services[i].member, &error);
            drain(&services[i]);
        }
        stop(&services[i]);
    }
    for (size_t i = 0; i < count; i++) {
        ry_data_directory_release(&services[i]);
        ry_arena_free(&services[i].arena);
    }
    if (!is_well)
        report(error.message);
    return is_well ? RY_EXIT_OK : RY_EXIT_FAILED;
}

int ry_service_main(const struct ry_service_type *type, int argc, char **argv)
{
    const char *name = ry_kind_name(type->kind);
    struct ry_settings settings;
    struct ry_arena arena = {0};
    struct ry_error error;
    int status = RY_EXIT_OK;

    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("rollyard-%s " RY_VERSION "\n", name);
    } else if (!ry_settings_read(&type, 1, argc - 1, argv + 1, &settings, &arena, &error)) {
        report(error.message);
        fprintf(stderr, "See `rollyard-%s --help`.\n", name);
        status = RY_EXIT_USAGE;
    } else if (settings.wants_help) {
        printf("Usage: rollyard-%s [FLAG]...\n\n%s\n\n", name, type->summary);
        ry_settings_print_help(&type, 1, stdout);
        printf("\nExample:\n  ROLLYARD_TOKEN=secret rollyard-%s %s\n", name, type->example);
    } else {
        status = ry_services_run(&type, &settings, 1);
    }
    ry_arena_free(&arena);
    return status;
}
