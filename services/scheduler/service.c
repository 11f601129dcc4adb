#include "scheduler/service.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/random.h"
#include "common/base/thread.h"
#include "common/rpc/client.h"
#include "common/rpc/notices.h"
#include "common/telemetry/metrics.h"
#include "scheduler/docker/controller.h"
#include "scheduler/relay.h"
#include "scheduler/settings.h"
#include "scheduler/timers.h"
#include "scheduler/views.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_REQUEST = 1024 * 1024, THREADS = 4 };

struct scheduler {
    Ry__Scheduler_Service rpc;
    struct ry_service *service;
    struct ry_rpc_server *server;
    struct ry_publisher *publisher;
    struct ry_ticker ticker;
    struct ry_controller *controller; /* NULL without --docker-socket. */
    const char *overrides_path;       /* NULL with --temporary. */

    /* One dealing with placement or the disk at a time. Taken before `lock`, which is never held
     * for either, so that heartbeats do not wait for them. */
    pthread_mutex_t changing;
    struct ry_rpc_client *placement;
    struct ry_overrides snapshot;

    pthread_mutex_t lock;
    struct ry_registry registry;
    struct ry_timers timers;
};

static struct scheduler *lock(Ry__Scheduler_Service *rpc)
{
    struct scheduler *scheduler = RY_OWNER(rpc, struct scheduler, rpc);

    pthread_mutex_lock(&scheduler->lock);
    return scheduler;
}

static void publish_and_unlock(struct scheduler *scheduler)
{
    const Ry__Notice *notice =
        ry_timers_take_notice(&scheduler->timers, &scheduler->registry, ry_now());

    if (notice)
        ry_publish(scheduler->publisher, &notice->base);
    pthread_mutex_unlock(&scheduler->lock);
}

static void handle_heartbeat(Ry__Scheduler_Service *rpc, const Ry__Report *report,
                             Ry__Assignment_Closure reply, void *call)
{
    struct scheduler *scheduler = lock(rpc);
    const struct ry_entry *entry = NULL;
    struct ry_error error;
    enum ry_code code = ry_registry_report(&scheduler->registry, report, ry_now(), &entry, &error);
    Ry__Notice as_of = scheduler->timers.notice;
    Ry__Assignment assignment;

    if (code) {
        ry_rpc_refuse(call, code, error.message);
    } else {
        ry_view_assignment(&scheduler->registry, entry, &assignment, ry_rpc_arena(call));
        as_of.version = scheduler->registry.version;
        assignment.as_of = &as_of;
        reply(&assignment, call);
    }
    publish_and_unlock(scheduler);
}

static void handle_leave(Ry__Scheduler_Service *rpc, const Ry__Report *report,
                         Ry__Empty_Closure reply, void *call)
{
    struct scheduler *scheduler = lock(rpc);
    Ry__Empty nothing = RY__EMPTY__INIT;

    ry_registry_leave(&scheduler->registry, report);
    publish_and_unlock(scheduler);
    reply(&nothing, call);
}

static void handle_get_cluster(Ry__Scheduler_Service *rpc, const Ry__Empty *nothing,
                               Ry__Cluster_Closure reply, void *call)
{
    struct scheduler *scheduler = lock(rpc);
    Ry__Cluster cluster;

    (void)nothing;
    ry_view_cluster(&scheduler->registry, ry_now(), &cluster, ry_rpc_arena(call));
    ry_controller_add_reasons(scheduler->controller, &cluster, ry_rpc_arena(call));
    cluster.saves_overrides = scheduler->overrides_path != NULL;
    reply(&cluster, call);
    publish_and_unlock(scheduler);
}

static bool dial_placement(struct scheduler *scheduler, const char *url, struct ry_error *error)
{
    if (scheduler->placement && strcmp(ry_rpc_client_url(scheduler->placement), url) == 0)
        return true;
    ry_rpc_client_free(scheduler->placement);
    scheduler->placement = ry_rpc_client_new(&ry__placement__descriptor, url,
                                             scheduler->service->settings.token, error);
    return scheduler->placement != NULL;
}

/* Sends placement the inventory and the claims, and takes its grants. Needs `changing`. */
static bool consult_placement(struct scheduler *scheduler, struct ry_arena *arena,
                              struct ry_error *error)
{
    const char *url = NULL;
    enum ry_code code;

    lock(&scheduler->rpc);
    Ry__GpuClaims *claims = ry_timers_take_claims(&scheduler->timers, &scheduler->registry,
                                                  ry_now(), &url, arena, error);

    publish_and_unlock(scheduler);
    if (!claims || !dial_placement(scheduler, url, error))
        return false;
    claims->sent_at = ry_clock_seconds(CLOCK_REALTIME);
    const Ry__GpuGrants *grants =
        ry_rpc_call(scheduler->placement,
                    (struct ry_rpc_request){"GrantGpus", &claims->base, RY_PLACEMENT_TIMEOUT, NULL},
                    arena, &code, error);

    lock(&scheduler->rpc);
    if (grants)
        ry_registry_grant(&scheduler->registry, claims, grants);
    publish_and_unlock(scheduler);
    return grants != NULL;
}

static enum ry_code check_gpus(struct scheduler *scheduler, const char *service,
                               struct ry_error *error)
{
    lock(&scheduler->rpc);
    enum ry_code code = ry_registry_check_gpus(&scheduler->registry, service, error);

    publish_and_unlock(scheduler);
    return code;
}

static enum ry_code secure_gpus(struct scheduler *scheduler, const char *service,
                                struct ry_arena *arena, struct ry_error *error)
{
    if (check_gpus(scheduler, service, error) == RY_OK)
        return RY_OK;
    lock(&scheduler->rpc);
    double gathered_at = scheduler->timers.gathered_at;

    publish_and_unlock(scheduler);
    ry_sleep(fmax(0, gathered_at - ry_now()));
    return consult_placement(scheduler, arena, error) ? check_gpus(scheduler, service, error)
                                                      : RY_UNAVAILABLE;
}

/* All or nothing. Only the holder of `changing` writes the overrides, so it may read them freely.
 */
static enum ry_code change_quota(struct scheduler *scheduler, const char *service,
                                 struct ry_resource_request ask, struct ry_arena *arena,
                                 struct ry_error *error)
{
    struct ry_registry *registry = &scheduler->registry;

    scheduler->snapshot = registry->overrides;
    lock(&scheduler->rpc);
    enum ry_code code = ry_registry_override(registry, service, ask, error);

    if (!code) {
        publish_and_unlock(scheduler);
        if (ask.of[RY_GPUS] > 0)
            code = secure_gpus(scheduler, service, arena, error);
        if (!code && scheduler->overrides_path &&
            !ry_overrides_save(&registry->overrides, scheduler->overrides_path, error))
            code = RY_INTERNAL;
        lock(&scheduler->rpc);
    }
    if (code)
        ry_registry_restore(registry, &scheduler->snapshot);
    publish_and_unlock(scheduler);
    return code;
}

static void handle_set_quota(Ry__Scheduler_Service *rpc, const Ry__Override *override,
                             Ry__Cluster_Closure reply, void *call)
{
    struct scheduler *scheduler = RY_OWNER(rpc, struct scheduler, rpc);
    enum ry_code code = RY_INVALID_ARGUMENT;
    struct ry_error error;
    struct ry_resource_request ask;

    if (ry_resource_request_from_message(override->ask, &ask, &error)) {
        pthread_mutex_lock(&scheduler->changing);
        code = change_quota(scheduler, override->service, ask, ry_rpc_arena(call), &error);
        pthread_mutex_unlock(&scheduler->changing);
    }
    if (code) {
        ry_rpc_refuse(call, code, error.message);
        return;
    }
    RY_LOG(&scheduler->service->log, RY_INFO, "changed a quota",
           ry_log_text("request_id", ry_rpc_request_id(call)),
           ry_log_text("target", override->service));
    handle_get_cluster(rpc, NULL, reply, call);
}

static void tick(void *opaque)
{
    struct scheduler *scheduler = opaque;
    struct ry_arena arena = {0};
    struct ry_error ignored; /* Health names whoever is left waiting. */
    double now = ry_now();

    lock(&scheduler->rpc);
    ry_timers_tick(&scheduler->timers, &scheduler->registry, now);
    bool owes_claims = ry_timers_owes_claims(&scheduler->timers, &scheduler->registry, now);

    publish_and_unlock(scheduler);
    if (!owes_claims || pthread_mutex_trylock(&scheduler->changing) != 0)
        return;
    consult_placement(scheduler, &arena, &ignored);
    pthread_mutex_unlock(&scheduler->changing);
    ry_arena_free(&arena);
}

static void write_metrics(void *state, struct ry_buffer *out)
{
    struct scheduler *scheduler = state;
    struct ry_arena arena = {0};
    Ry__Cluster cluster;

    lock(&scheduler->rpc);
    ry_view_cluster(&scheduler->registry, ry_now(), &cluster, &arena);
    ry_controller_add_reasons(scheduler->controller, &cluster, &arena);
    ry_controller_write_metrics(scheduler->controller, out);
    ry_metric(out, "cluster_degraded", "1 while /health has a reason.", cluster.n_reasons > 0);
    ry_metric_heading(out, "service_up",
                      "1 for a service that is up or draining, 0 if it is lost.");
    for (size_t i = 0; i < cluster.n_members; i++)
        ry_metric_sample(out, "service_up", "id", cluster.members[i]->id,
                         strcmp(cluster.members[i]->state, "lost") != 0);
    ry_metric_heading(out, "service_starved", "1 while a service's work waits for its CPU limit.");
    for (size_t i = 0; i < cluster.n_members; i++)
        ry_metric_sample(out, "service_starved", "id", cluster.members[i]->id,
                         cluster.members[i]->is_starved);
    publish_and_unlock(scheduler);
    ry_arena_free(&arena);
}

static void stop(void *state)
{
    struct scheduler *scheduler = state;

    ry_ticker_stop(&scheduler->ticker);
    ry_rpc_server_stop(scheduler->server);
    ry_controller_stop(scheduler->controller);
    ry_rpc_client_free(scheduler->placement);
    ry_publisher_free(scheduler->publisher);
    ry_registry_free(&scheduler->registry);
    free(scheduler);
}

/* It publishes nothing, as the controller starts before the publisher. */
static const Ry__Cluster *copy_cluster(void *opaque, struct ry_arena *arena)
{
    struct scheduler *scheduler = opaque;
    Ry__Cluster view;

    pthread_mutex_lock(&scheduler->lock);
    ry_view_cluster(&scheduler->registry, ry_now(), &view, arena);
    const Ry__Cluster *copy = arena->failed ? NULL : ry_message_copy_to(&view.base, arena);

    pthread_mutex_unlock(&scheduler->lock);
    return copy;
}

static bool listen_for_services(struct scheduler *scheduler, struct ry_error *error)
{
    struct ry_service *service = scheduler->service;
    struct ry_rpc_server_config rpc = ry_service_rpc_config(service);
    struct ry_address notices = service->settings.listen;

    if (!service->is_embedded && (notices.port == 0 || notices.port == UINT16_MAX))
        return ry_fail(error, "--listen needs a port from 1 to 65534, as notices use the next one");
    notices.port++;
    scheduler->publisher =
        service->is_embedded
            ? ry_publisher_new(RY_INNER_NOTICES, NULL, error)
            : ry_publisher_new(ry_address_url("tcp", &notices).text, RY_INNER_NOTICES, error);
    rpc.inner_url = service->is_embedded ? NULL : RY_INNER_SCHEDULER;
    rpc.service = &scheduler->rpc.base;
    rpc.max_request = LARGEST_REQUEST;
    rpc.threads = THREADS;
    return scheduler->publisher && (scheduler->server = ry_rpc_server_start(&rpc, error));
}

static void *start(struct ry_service *service, struct ry_error *error)
{
    const struct ry_scheduler_settings *own = service->settings.own;
    struct scheduler *scheduler = ry_allocate(sizeof *scheduler, error);

    if (!scheduler)
        return NULL;
    scheduler->rpc = (Ry__Scheduler_Service)RY__SCHEDULER__INIT(handle_);
    scheduler->service = service;
    scheduler->registry.log = &service->log;
    ry_timers_init(&scheduler->timers, ry_random(), !service->is_embedded, ry_now());
    pthread_mutex_init(&scheduler->changing, NULL);
    pthread_mutex_init(&scheduler->lock, NULL);
    ry_ticker_init(&scheduler->ticker, tick, scheduler, RY_TICK_PERIOD);
    ry_relay_add_routes(service);
    if (service->settings.data)
        scheduler->overrides_path =
            ry_arena_format(&service->arena, "%s/quota-overrides.json", service->settings.data);
    if ((!scheduler->overrides_path ||
         ry_overrides_load(&scheduler->registry.overrides, scheduler->overrides_path, error)) &&
        (!own->docker_socket ||
         (scheduler->controller = ry_controller_start(service, copy_cluster, scheduler, error))) &&
        listen_for_services(scheduler, error) && ry_ticker_start(&scheduler->ticker, error))
        return scheduler;
    stop(scheduler);
    return NULL;
}

const struct ry_service_type ry_scheduler_service = {
    .kind = RY_SCHEDULER,
    .summary = "Knows which services are alive, and gives each its CPU, GPU and memory quota. Work "
               "goes on\n"
               "without it. It also listens on the port after that of --listen.",
    .example = "--listen tcp://0.0.0.0:7000 --data /var/lib/rollyard",
    .settings = &ry_scheduler_own_settings,
    .http_port = 8081,
    .rpc_port = RY_SCHEDULER_PORT,
    .hosts_scheduler = true,
    .shows_cluster = true,
    .locks_data = true,
    .start = start,
    .write_metrics = write_metrics,
    .stop = stop,
};
