/* Docker's replies. What goes from one into a URL must be plain, and a replica must be nobody's
 * twin. */
#include "common/os/cap_mark.h"
#include "common/service/settings.h"
#include "scheduler/docker/api.h"
#include "scheduler/docker/container.h"
#include "tests/fuzz/fuzz.h"

static void check_replica(const struct ry_container *model)
{
    struct ry_arena arena = {0};
    struct ry_replica_order order;
    struct ry_error error;
    const char *network;
    json_t *endpoint;

    if (ry_replica_order(model, model->number + 1, &order, &arena, &error)) {
        const json_t *labels = json_object_get(order.creation, "Labels");
        const json_t *host = json_object_get(order.creation, "HostConfig");

        require(!strpbrk(order.name, "/?&#% "), "its name is plain");
        require(ry_kind_in_labels(labels) == model->kind, "it is of the same kind");
        require(!json_object_get(order.creation, "Hostname"), "it gets a host name of its own");
        require(!ry_is_memory_cap(json_integer_value(json_object_get(host, "Memory"))),
                "it has no cap");
        json_object_foreach (order.connections, network, endpoint)
            require(ry_is_plain_name(network), "its networks' names are plain");
        json_decref(order.creation);
        json_decref(order.connections);
    }
    ry_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *reply = json_loadb((const char *)data, size, 0, NULL);
    double use = ry_container_memory_use(reply);
    struct ry_container container;
    struct ry_error error;
    unsigned minor = 0;

    require(use == -1 || use > 0, "use is unknown or positive");
    require(!ry_docker_pick_version(reply, &minor, &error) || minor >= 25, "the API is recent");
    if (ry_container_read(reply, &container)) {
        int64_t cap = ry_memory_to_set(container.limits, 1e9);

        require(strlen(container.id) == RY_CONTAINER_ID_SIZE, "the id is whole");
        require(!cap || (ry_is_memory_cap(cap) && cap >= 1000000000), "a cap holds the quota");
        require(ry_cpu_quota_to_set(container.limits, RY_AUTOMATIC) <= 0, "a share is not capped");
        check_replica(&container);
    }
    json_decref(reply);
    return 0;
}
