#include "scheduler/docker/container.h"

#include "common/json/json_read.h"
#include "common/os/cap_mark.h"
#include "common/service/settings.h"

#include <stdlib.h>

#define REPLICA_LABEL "rollyard.replica"
#define NUMBER_LABEL "com.docker.compose.container-number"

enum { HIGHEST_NUMBER = 1000000000 };

const char *ry_container_id(const json_t *object)
{
    const char *id = ry_text_at(object, "Id");
    size_t digits = strspn(id, "0123456789abcdef");

    return digits == RY_CONTAINER_ID_SIZE && !id[digits] ? id : NULL;
}

enum ry_container_state ry_container_state_named(const char *name)
{
    static const char *const names[RY_CONTAINER_ENDED] = {"created", "running", "restarting",
                                                          "paused"};

    for (enum ry_container_state state = 0; name && state < RY_CONTAINER_ENDED; state++)
        if (strcmp(name, names[state]) == 0)
            return state;
    return RY_CONTAINER_ENDED;
}

enum ry_kind ry_kind_in_labels(const json_t *labels)
{
    return strcmp(ry_text_at(labels, "com.docker.compose.oneoff"), "True") == 0
               ? RY_KIND_COUNT
               : ry_kind_named(ry_text_at(labels, RY_KIND_LABEL));
}

unsigned ry_number_in_labels(const json_t *labels)
{
    unsigned long number = strtoul(ry_text_at(labels, NUMBER_LABEL), NULL, 10);

    return number < HIGHEST_NUMBER ? (unsigned)number : 0;
}

bool ry_container_read(json_t *description, struct ry_container *container)
{
    const json_t *config = json_object_get(description, "Config");
    const json_t *labels = json_object_get(config, "Labels");
    const json_t *host = json_object_get(description, "HostConfig");
    const char *name = ry_text_at(description, "Name");

    *container =
        (struct ry_container){.id = ry_container_id(description),
                              .name = name + (*name == '/'),
                              .project = ry_text_at(labels, RY_PROJECT_LABEL),
                              .service = ry_text_at(labels, "com.docker.compose.service"),
                              .host_name = ry_text_at(config, "Hostname"),
                              .created = ry_text_at(description, "Created"),
                              .kind = ry_kind_in_labels(labels),
                              .state = ry_container_state_named(
                                  ry_text_at(json_object_get(description, "State"), "Status")),
                              .number = ry_number_in_labels(labels),
                              .is_replica = *ry_text_at(labels, REPLICA_LABEL) != '\0',
                              .limits = {json_integer_value(json_object_get(host, "NanoCpus")),
                                         json_integer_value(json_object_get(host, "CpuPeriod")),
                                         json_integer_value(json_object_get(host, "CpuQuota")),
                                         json_integer_value(json_object_get(host, "Memory"))},
                              .description = description};
    return container->id && container->kind != RY_KIND_COUNT && json_is_object(host) &&
           ry_is_plain_name(container->name) && ry_is_plain_name(container->project) &&
           ry_is_plain_name(container->service);
}

/* Compose 1 joins the parts with underscores, and later ones with hyphens. */
static const char *replica_name(const struct ry_container *model, unsigned number,
                                struct ry_arena *arena)
{
    const char *last = strrchr(model->name, '_');
    char joint = last && ry_is_digit(last[1]) && !strchr(last, '-') ? '_' : '-';

    return ry_arena_format(arena, "%s%c%s%c%u", model->project, joint, model->service, joint,
                           number);
}

static bool is_own_alias(const struct ry_container *model, const char *alias)
{
    return strcmp(alias, model->name) == 0 ||
           (strlen(alias) == RY_SHORT_ID_SIZE && strncmp(alias, model->id, RY_SHORT_ID_SIZE) == 0);
}

/* What was asked for of a network, without the addresses that the model got. */
static json_t *copy_endpoint(const struct ry_container *model, const json_t *endpoint)
{
    const json_t *aliases = json_object_get(endpoint, "Aliases");
    json_t *shared = json_array();

    for (size_t i = 0; i < json_array_size(aliases); i++) {
        json_t *alias = json_array_get(aliases, i);

        if (json_is_string(alias) && !is_own_alias(model, json_string_value(alias)))
            json_array_append(shared, alias);
    }
    return json_pack("{so sO* sO* sO*}", "Aliases", shared, "Links",
                     json_object_get(endpoint, "Links"), "DriverOpts",
                     json_object_get(endpoint, "DriverOpts"), "GwPriority",
                     json_object_get(endpoint, "GwPriority"));
}

static bool copy_networks(const struct ry_container *model, struct ry_replica_order *order)
{
    json_t *networks =
        json_object_get(json_object_get(model->description, "NetworkSettings"), "Networks");
    const char *mode = ry_text_at(json_object_get(model->description, "HostConfig"), "NetworkMode");
    json_t *first = json_object();
    bool is_whole = true;
    const char *name;
    json_t *endpoint;

    json_object_foreach (networks, name, endpoint) {
        bool is_first = strcmp(name, mode) == 0 ||
                        (*mode && strcmp(ry_text_at(endpoint, "NetworkID"), mode) == 0) ||
                        (strcmp(name, "bridge") == 0 && strcmp(mode, "default") == 0);

        is_whole &= ry_is_plain_name(name) &&
                    json_object_set_new(is_first ? first : order->connections, name,
                                        copy_endpoint(model, endpoint)) == 0;
    }
    return json_object_set_new(order->creation, "NetworkingConfig",
                               json_pack("{so}", "EndpointsConfig", first)) == 0 &&
           is_whole;
}

static json_t *copy_host_config(const struct ry_container *model)
{
    json_t *host = json_deep_copy(json_object_get(model->description, "HostConfig"));

    if (model->limits.cpu_period == RY_CAP_PERIOD) {
        json_object_del(host, "CpuPeriod");
        json_object_del(host, "CpuQuota");
    }
    if (ry_is_memory_cap(model->limits.memory)) {
        json_object_del(host, "Memory");
        json_object_del(host, "MemorySwap");
    }
    return host;
}

bool ry_replica_order(const struct ry_container *model, unsigned number,
                      struct ry_replica_order *order, struct ry_arena *arena,
                      struct ry_error *error)
{
    json_t *creation = json_deep_copy(json_object_get(model->description, "Config"));
    json_t *labels = json_object_get(creation, "Labels");

    *order = (struct ry_replica_order){replica_name(model, number, arena), creation, json_object()};
    json_object_del(creation, "Hostname");
    json_object_del(creation, "MacAddress");
    json_object_del(labels, "com.docker.compose.replace");

    /* The image goes by its id, as its tag may have moved to a newer build. */
    if (json_object_set(creation, "Image", json_object_get(model->description, "Image")) == 0 &&
        json_object_set_new(labels, NUMBER_LABEL, json_sprintf("%u", number)) == 0 &&
        json_object_set_new(labels, REPLICA_LABEL, json_string("true")) == 0 &&
        json_object_set_new(creation, "HostConfig", copy_host_config(model)) == 0 &&
        copy_networks(model, order) && !arena->failed)
        return true;
    json_decref(order->creation);
    json_decref(order->connections);
    return ry_fail(error, "the image or a network of %s cannot be copied", model->name);
}
