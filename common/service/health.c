#include "common/service/health.h"

#include "common/base/version.h"
#include "common/cluster/cluster_json.h"
#include "common/service/member.h"
#include "common/service/process.h"
#include "common/telemetry/metrics.h"

/* A health check must not hang on a frozen scheduler. */
static const double CLUSTER_TIMEOUT = 0.5;

static const char *obstacle_of(const struct ry_service *service)
{
    if (service->is_draining)
        return "this service is draining";
    return service->type->obstacle ? service->type->obstacle(service->state) : NULL;
}

static Ry__Cluster *find_cluster(struct ry_http_call *call, const char **trouble,
                                 struct ry_arena *arena)
{
    struct ry_service *service = call->context;
    Ry__Empty nothing = RY__EMPTY__INIT;
    struct ry_rpc_request request = {"GetCluster", &nothing.base, CLUSTER_TIMEOUT,
                                     call->request_id};
    struct ry_error error;
    enum ry_code code;
    Ry__Cluster *cluster = ry_member_call(service->member, request, arena, &code, &error);

    if (cluster)
        return cluster;
    if (!*trouble)
        *trouble = ry_arena_format(arena, "%s", error.message);
    return ry_member_last_cluster(service->member, arena);
}

/* A service knows itself better than its last report does. */
static json_t *services_json(const Ry__Cluster *cluster, Ry__Member *self)
{
    bool is_listed = false;

    for (size_t i = 0; cluster && i < cluster->n_members; i++) {
        if (strcmp(cluster->members[i]->id, self->id) != 0)
            continue;
        cluster->members[i]->usage = self->usage;
        cluster->members[i]->state = self->state;
        is_listed = true;
    }
    return is_listed ? ry_members_json(cluster->members, cluster->n_members)
                     : ry_members_json(&self, 1);
}

static json_t *health_json(struct ry_http_call *call, struct ry_arena *arena)
{
    struct ry_service *service = call->context;
    const char *trouble = ry_member_trouble(service->member, arena);
    const char *obstacle = obstacle_of(service);
    Ry__Cluster *cluster =
        service->type->shows_cluster ? find_cluster(call, &trouble, arena) : NULL;
    Ry__Member *self = ry_member_describe(service->member, arena);

    if (!self)
        return NULL;
    json_t *reasons = json_array();
    const Ry__DiskUsage *disk = self->usage->disk;

    /* Otherwise the scheduler tells it, with the other services' disks. */
    if ((!cluster || trouble) && disk && *disk->trouble)
        json_array_append_new(reasons, json_sprintf("%s: %s", self->id, disk->trouble));
    json_array_append_new(reasons, json_string(obstacle));
    json_array_append_new(reasons, json_string(trouble));
    for (size_t i = 0; cluster && !trouble && i < cluster->n_reasons; i++)
        json_array_append_new(reasons, json_string(cluster->reasons[i]));
    for (size_t i = 0; !cluster && i < self->usage->n_pools; i++)
        if (*self->usage->pools[i]->trouble)
            json_array_append_new(reasons, json_string(self->usage->pools[i]->trouble));
    const char *status = json_array_size(reasons) ? "degraded" : "ok";

    if (!call->is_authorized) {
        json_decref(reasons);
        return json_pack("{ss}", "status", status);
    }
    return json_pack("{ss ss so ss so so}", "status", status, "version", RY_VERSION, "reasons",
                     reasons, "id", self->id, "services", services_json(cluster, self), "nodes",
                     cluster ? ry_nodes_json(cluster->nodes, cluster->n_nodes) : json_array());
}

static bool serve_health(struct ry_http_call *call)
{
    struct ry_arena arena = {0};

    ry_http_reply_json(call, 200, health_json(call, &arena));
    ry_arena_free(&arena);
    return true;
}

static bool serve_ready(struct ry_http_call *call)
{
    const char *obstacle = obstacle_of(call->context);

    if (!obstacle)
        return ry_http_reply_json(call, 200, json_pack("{ss}", "status", "ok"));
    if (!call->is_authorized)
        return ry_http_reply_json(call, 503, json_pack("{ss}", "status", "degraded"));
    return ry_http_reply_json(call, 503,
                              json_pack("{ss s{ss ss}}", "status", "degraded", "error", "code",
                                        ry_code_name_for_http(503), "message", obstacle));
}

static void write_disk_metrics(struct ry_disk_reading disk, struct ry_buffer *out)
{
    ry_metric(out, "disk_free_bytes", "Free for the data directory.", (double)disk.free_bytes);
    ry_metric(out, "disk_total_bytes", "The size of its file system.", (double)disk.total_bytes);
    ry_metric(out, "disk_free_inodes", "Files that can still be made there.",
              (double)disk.free_inodes);
    ry_metric(out, "disk_total_inodes", "Its most files; 0 for no limit.",
              (double)disk.total_inodes);
    ry_metric(out, "disk_low", "1 while /health says that it is low or full.",
              *disk.trouble.message != '\0');
}

static void write_own_metrics(struct ry_service *service, const Ry__Member *self,
                              struct ry_buffer *out)
{
    ry_metric_heading(out, "service_info", "Always 1.");
    ry_metric_sample(out, "service_info", "kind", self->kind, 1);
    ry_metric(out, "ready", "1 while work can be served.", !obstacle_of(service));
    ry_metric(out, "quota_cpus", "The guaranteed CPUs.", self->quota->cpus);
    ry_metric(out, "quota_cpu_limit", "The most CPUs that may be used now.",
              self->quota->cpu_limit);
    ry_metric(out, "quota_gpus", "The GPUs granted.", ry_quota_gpus(self->quota));
    ry_metric(out, "quota_memory_bytes", "The memory quota.", (double)self->quota->memory_bytes);
    ry_metric(out, "cpu_seconds_total", "CPU time used.",
              ry_governor_cpu_seconds(&service->governor));
    ry_metric(out, "throttled_seconds_total", "Time in which work waited for the CPU limit.",
              ry_governor_throttled_seconds(&service->governor));
    ry_metric(out, "memory_bytes", "Resident memory.", (double)self->usage->memory_bytes);
    ry_metric(out, "allocated_bytes", "Memory in use from malloc. A leak shows here first.",
              (double)ry_heap_allocated_bytes());
    ry_metric(out, "backlog", "Rows that wait for a verifier's thread.",
              (double)self->usage->backlog);
    if (service->disk)
        write_disk_metrics(ry_disk_monitor_read(service->disk), out);
    if (service->tls)
        ry_metric(out, "tls_certificate_seconds_left",
                  "Until the certificate in use expires, or its CA's.",
                  difftime(ry_tls_expiry(service->tls), time(NULL)));
}

static bool serve_metrics(struct ry_http_call *call)
{
    struct ry_service *service = call->context;
    struct ry_arena arena = {0};
    const Ry__Member *self = ry_member_describe(service->member, &arena);

    if (self)
        write_own_metrics(service, self, &call->reply);
    ry_http_server_write_metrics(service->http, &call->reply);
    if (service->type->write_metrics)
        service->type->write_metrics(service->state, &call->reply);
    ry_arena_free(&arena);
    return ry_http_reply(call, 200, "text/plain; version=0.0.4; charset=utf-8");
}

void ry_health_add_routes(struct ry_service *service)
{
    static const struct ry_http_route own_health[] = {
        {"GET", "/health", .is_public = true, .respond = serve_health},
        {0},
    };
    static const struct ry_http_route cluster_health[] = {
        {"GET", "/health", .is_public = true, .may_block = true, .respond = serve_health},
        {0},
    };
    static const struct ry_http_route routes[] = {
        {"GET", "/ready", .is_public = true, .respond = serve_ready},
        {"GET", "/metrics", .respond = serve_metrics},
        {0},
    };

    ry_http_server_add(service->http, routes, service);
    ry_http_server_add(service->http, service->type->shows_cluster ? cluster_health : own_health,
                       service);
}
