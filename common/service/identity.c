#include "common/service/identity.h"

#include "common/base/random.h"
#include "common/base/version.h"
#include "common/os/host.h"
#include "common/service/node.h"

bool ry_identity_init(struct ry_identity *identity, struct ry_service *service)
{
    const struct ry_settings *settings = &service->settings;
    Ry__Report *report = &identity->report;

    identity->ask = ry_resource_request_message(settings->ask);
    ry__report__init(report);
    report->id = ry_message_text(settings->id);
    report->kind = ry_message_text(ry_kind_name(service->type->kind));
    report->incarnation = ry_random();
    report->version = ry_message_text(RY_VERSION);
    report->host_name = ry_message_text(ry_node_host_name(&service->arena));
    report->address = identity->address.text;
    report->node = ry_node_describe(settings, &service->arena);
    report->states_node_cpus = ry_is_explicit(settings->node_size.of[RY_CPUS]);
    report->states_node_gpus = ry_is_explicit(settings->node_size.of[RY_GPUS]);
    report->states_node_memory = ry_is_explicit(settings->node_size.of[RY_MEMORY]);
    report->own_cpu_limit = ry_process_cpu_limit() < ry_host_cpus() ? ry_process_cpu_limit() : 0;
    report->own_memory_limit =
        ry_cgroup_memory_limit("") < ry_host_memory() ? ry_cgroup_memory_limit("") : 0;
    report->ask = &identity->ask;
    return report->node != NULL;
}

bool ry_identity_find_address(struct ry_identity *identity, const struct ry_service *service,
                              const struct ry_address *own)
{
    const struct ry_settings *settings = &service->settings;
    struct ry_address address = settings->advertise;

    if ((*identity->address.text && !own) || !service->type->rpc_port)
        return true;
    if (!*address.host && !ry_address_is_wildcard(&settings->listen))
        memcpy(address.host, settings->listen.host, sizeof address.host);
    if (service->is_embedded || service->type->hosts_scheduler) {
        identity->address = service->rpc_url;
        return true;
    }
    if (!*address.host) {
        if (own)
            memcpy(address.host, own->host, sizeof address.host);
        else if (!ry_address_facing(&settings->scheduler, &address))
            return false;
        /* Loopback means the scheduler's host, which other nodes know by another address. */
        if (ry_address_is_loopback(&address))
            snprintf(address.host, sizeof address.host, "0.0.0.0");
    }
    address.port = address.port ? address.port : service->rpc_port;
    struct ry_url url = ry_address_url("tcp", &address);

    if (strcmp(url.text, identity->address.text) != 0)
        RY_LOG(&service->log, RY_INFO, "advertising", ry_log_text("address", url.text));
    identity->address = url;
    return true;
}

static void locate(char **url, const struct ry_address *scheduler, struct ry_arena *arena)
{
    struct ry_address address = {0};

    if (!**url || !ry_address_read(*url, "tcp", &address) || !ry_address_is_wildcard(&address))
        return;
    memcpy(address.host, scheduler->host, sizeof address.host);
    *url = ry_message_text(ry_arena_format(arena, "%s", ry_address_url("tcp", &address).text));
}

void ry_locate_peers(Ry__Assignment *assignment, const struct ry_address *scheduler,
                     struct ry_arena *arena)
{
    for (size_t i = 0; i < assignment->n_managers; i++)
        locate(&assignment->managers[i], scheduler, arena);
    locate(&assignment->placement, scheduler, arena);
}
