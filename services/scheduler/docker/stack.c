#include "scheduler/docker/stack.h"

#include <math.h>

enum { LONGEST_PATH = 512, NOT_FOUND = 404 };

/* How long a limit that someone else has changed may go unseen. */
static const double LIFE_OF_A_DESCRIPTION = 10;

static bool call_on(struct ry_stack *stack, const char *method, const char *container,
                    const char *rest, const json_t *body, struct ry_docker_reply *reply,
                    struct ry_error *error)
{
    char path[LONGEST_PATH];

    snprintf(path, sizeof path, "/containers/%s%s", container, rest);
    return ry_docker_call(stack->docker, method, path, body, reply, error);
}

static bool find_project(struct ry_stack *stack, struct ry_error *error)
{
    const char *name = stack->own_container ? stack->own_container : stack->host_name;
    struct ry_docker_reply reply;
    struct ry_container own;

    if (!call_on(stack, "GET", name, "/json", NULL, &reply, error) && reply.status != NOT_FOUND)
        return false;
    /* Docker also finds a container by its name, which another stack's could share with our host.
     */
    bool is_own = ry_container_read(reply.body, &own) && own.kind == RY_SCHEDULER &&
                  (stack->own_container ||
                   (strlen(name) >= RY_SHORT_ID_SIZE && strncmp(own.id, name, strlen(name)) == 0));

    if (is_own)
        snprintf(stack->project, sizeof stack->project, "%s", own.project);
    json_decref(reply.body);
    return is_own || ry_fail(error,
                             "%s is not a compose container with the label " RY_KIND_LABEL
                             "=scheduler: start the scheduler with docker-compose.yml, and set "
                             "--docker-container if it has a hostname",
                             name);
}

/* Moves the container's description into `described`. One that has just gone is left out. */
static bool take_in(struct ry_stack *stack, const json_t *listed, json_t *described,
                    struct ry_error *error)
{
    const json_t *labels = json_object_get(listed, "Labels");
    const char *id = ry_container_id(listed);
    struct ry_docker_reply reply = {.body = id ? json_object_get(stack->descriptions, id) : NULL};

    stack->highest_number = (unsigned)ry_max(stack->highest_number, ry_number_in_labels(labels));
    if (!id || ry_kind_in_labels(labels) == RY_KIND_COUNT || json_object_get(described, id))
        return true;
    if (stack->count == RY_MOST_CONTAINERS)
        return ry_fail(error, "the stack has more than %d containers", RY_MOST_CONTAINERS);
    if (!json_incref(reply.body) && !call_on(stack, "GET", id, "/json", NULL, &reply, error))
        return reply.status == NOT_FOUND;
    struct ry_container *container = &stack->containers[stack->count];

    if (json_object_set_new(described, id, reply.body) != 0)
        return ry_fail(error, "Docker's description of %.12s is not JSON", id);
    if (ry_container_read(reply.body, container) && strcmp(container->id, id) == 0 &&
        strcmp(container->project, stack->project) == 0) {
        container->state =
            ry_container_state_named(json_string_value(json_object_get(listed, "State")));
        stack->count++;
    }
    return true;
}

bool ry_stack_look(struct ry_stack *stack, double now, struct ry_error *error)
{
    char path[LONGEST_PATH];
    struct ry_docker_reply list;

    stack->count = 0;
    if (!*stack->project && !find_project(stack, error))
        return false;
    /* {"label":["LABEL=PROJECT"]} */
    snprintf(path, sizeof path,
             "/containers/json?all=1&filters=%%7B%%22label%%22:%%5B%%22%s%%3D%s%%22%%5D%%7D",
             RY_PROJECT_LABEL, stack->project);
    if (!ry_docker_call(stack->docker, "GET", path, NULL, &list, error))
        return false;
    if (now - stack->described_at > LIFE_OF_A_DESCRIPTION) {
        json_object_clear(stack->descriptions);
        stack->described_at = now;
    }
    json_t *described = json_object();
    bool is_whole = json_is_array(list.body) || ry_fail(error, "Docker's list is not a JSON array");

    stack->highest_number = 0;
    for (size_t i = 0; is_whole && i < json_array_size(list.body); i++)
        is_whole = take_in(stack, json_array_get(list.body, i), described, error);
    json_decref(list.body);
    json_decref(stack->descriptions);
    stack->descriptions = described;
    return is_whole;
}

bool ry_stack_update(struct ry_stack *stack, const struct ry_container *container, json_t *update,
                     struct ry_error *error)
{
    bool is_done = update ? call_on(stack, "POST", container->id, "/update", update, NULL, error)
                          : ry_fail(error, "out of memory");

    stack->described_at = -INFINITY;
    json_decref(update);
    return is_done;
}

double ry_stack_memory_use(struct ry_stack *stack, const struct ry_container *container)
{
    struct ry_docker_reply stats;
    struct ry_error ignored; /* The use is then unknown, and the caller says so. */

    call_on(stack, "GET", container->id, "/stats?stream=false&one-shot=true", NULL, &stats,
            &ignored);
    double use = ry_container_memory_use(stats.body);

    json_decref(stats.body);
    return use;
}

/* The newest that Compose made has the settings that are meant now. */
static const struct ry_container *pick_model(const struct ry_stack *stack)
{
    const struct ry_container *best = NULL;

    for (size_t i = 0; i < stack->count; i++) {
        const struct ry_container *other = &stack->containers[i];

        if (other->kind == RY_VERIFIER && other->state == RY_CONTAINER_RUNNING &&
            (!best ||
             (best->is_replica != other->is_replica ? best->is_replica
                                                    : strcmp(other->created, best->created) > 0)))
            best = other;
    }
    return best;
}

static bool connect_networks(struct ry_stack *stack, const char *id, json_t *connections,
                             struct ry_arena *arena, struct ry_error *error)
{
    const char *network;
    json_t *endpoint;

    json_object_foreach (connections, network, endpoint) {
        json_t *body = json_pack("{ss sO}", "Container", id, "EndpointConfig", endpoint);
        const char *path = ry_arena_format(arena, "/networks/%s/connect", network);
        bool is_done = ry_docker_call(stack->docker, "POST", path, body, NULL, error);

        json_decref(body);
        if (!is_done)
            return false;
    }
    return true;
}

static bool start_replica(struct ry_stack *stack, const struct ry_replica_order *order,
                          struct ry_arena *arena, struct ry_error *error)
{
    const char *path = ry_arena_format(arena, "/containers/create?name=%s", order->name);
    struct ry_docker_reply created;
    struct ry_error ignored; /* A later look finds what is left. */

    if (!ry_docker_call(stack->docker, "POST", path, order->creation, &created, error))
        return false;
    const char *id = ry_container_id(created.body);
    bool is_started = id ? connect_networks(stack, id, order->connections, arena, error) &&
                               call_on(stack, "POST", id, "/start", NULL, NULL, error)
                         : ry_fail(error, "Docker gave the new container no id");

    if (id && !is_started)
        ry_stack_remove(stack, id, &ignored);
    json_decref(created.body);
    return is_started;
}

/* A kept description will not do: it may be from before Compose connected the model's networks. */
static bool order_copy(struct ry_stack *stack, const struct ry_container *model,
                       struct ry_replica_order *order, struct ry_arena *arena,
                       struct ry_error *error)
{
    struct ry_docker_reply reply;
    struct ry_container current;

    if (!call_on(stack, "GET", model->id, "/json", NULL, &reply, error))
        return false;
    bool is_ordered =
        ry_container_read(reply.body, &current)
            ? ry_replica_order(&current, ++stack->highest_number, order, arena, error)
            : ry_fail(error, "Docker's description of %s cannot be read", model->name);

    json_decref(reply.body);
    return is_ordered;
}

const char *ry_stack_add_verifier(struct ry_stack *stack, struct ry_arena *arena,
                                  struct ry_error *error)
{
    const struct ry_container *model = pick_model(stack);
    struct ry_replica_order order;

    if (!model) {
        ry_fail(error, "none runs that could be copied");
        return NULL;
    }
    if (!order_copy(stack, model, &order, arena, error))
        return NULL;
    bool is_started = start_replica(stack, &order, arena, error);

    json_decref(order.creation);
    json_decref(order.connections);
    return is_started ? order.name : NULL;
}

bool ry_stack_drain(struct ry_stack *stack, const char *id, struct ry_error *error)
{
    return call_on(stack, "POST", id, "/kill?signal=SIGTERM", NULL, NULL, error);
}

bool ry_stack_remove(struct ry_stack *stack, const char *id, struct ry_error *error)
{
    struct ry_docker_reply reply;
    bool is_done = call_on(stack, "DELETE", id, "?force=1&v=1", NULL, &reply, error);

    json_decref(reply.body);
    return is_done || reply.status == NOT_FOUND;
}

void ry_stack_free(struct ry_stack *stack)
{
    json_decref(stack->descriptions);
}
