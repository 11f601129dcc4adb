#include "scheduler/docker/controller.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/rpc/message.h"
#include "common/service/node.h"
#include "common/telemetry/metrics.h"
#include "scheduler/docker/stack.h"

#include <stdlib.h>

static const double PERIOD = 0.5;
static const double TIME_TO_END = 5;

enum topic { ENGINE, CAPS, SCALING, TOPIC_COUNT };
enum action { CAP, LIFT, ADD, DRAIN, REMOVE, ACTION_COUNT };

static const struct {
    const char *name;
    const char *message;
} actions[ACTION_COUNT] = {{"cap", "capped a container"},
                           {"lift", "lifted a cap"},
                           {"add", "added a verifier"},
                           {"drain", "draining a verifier"},
                           {"remove", "removed a verifier"}};

struct ry_controller {
    const struct ry_service *service;
    ry_cluster_source *source;
    void *context;
    struct ry_ticker ticker;
    atomic_uint_least64_t done[ACTION_COUNT];
    atomic_uint_least64_t failed[ACTION_COUNT];
    atomic_size_t verifiers;
    atomic_bool is_in_touch;
    atomic_bool is_stopping;

    pthread_mutex_t lock;
    struct ry_error troubles[TOPIC_COUNT]; /* Empty for none. */

    /* The ticker's own. */
    struct ry_arena names;
    struct ry_stack stack;
    struct ry_scaler scaler;
    struct ry_error last_refusal; /* Of a new verifier, by Docker. */
};

/* Logs only a change. */
static void set_trouble(struct ry_controller *controller, enum topic topic,
                        const struct ry_error *trouble)
{
    pthread_mutex_lock(&controller->lock);
    struct ry_error old = controller->troubles[topic];

    controller->troubles[topic] = *trouble;
    pthread_mutex_unlock(&controller->lock);
    if (strcmp(old.message, trouble->message) == 0)
        return;
    if (*trouble->message)
        RY_LOG(&controller->service->log, RY_WARNING, "trouble with Docker",
               ry_log_text("reason", trouble->message));
    else
        RY_LOG(&controller->service->log, RY_INFO, "a trouble with Docker is over",
               ry_log_text("reason", old.message));
}

static bool record(struct ry_controller *controller, enum action action, bool is_done,
                   const char *container, struct ry_log_field detail)
{
    (is_done ? controller->done : controller->failed)[action]++;
    if (is_done)
        RY_LOG(&controller->service->log, RY_INFO, actions[action].message,
               ry_log_text("container", container), detail);
    return is_done;
}

static bool is_twin(const struct ry_container *one, const struct ry_container *other)
{
    return one != other && one->kind == other->kind && other->state == RY_CONTAINER_RUNNING &&
           strcmp(one->host_name, other->host_name) == 0;
}

/* The service in a container. Its host name only chooses among the stack's containers of its kind,
 * and only if it leaves no doubt. */
static const Ry__Member *tenant_of(const struct ry_stack *stack, const Ry__Cluster *cluster,
                                   const struct ry_container *container, struct ry_error *doubt)
{
    const Ry__Member *tenant = NULL;
    bool is_certain = true;

    if (container->state != RY_CONTAINER_RUNNING || !*container->host_name)
        return NULL;
    for (size_t i = 0; i < cluster->n_members; i++) {
        const Ry__Member *member = cluster->members[i];

        if (strcmp(member->host_name, container->host_name) != 0 ||
            ry_kind_named(member->kind) != container->kind || strcmp(member->state, "lost") == 0)
            continue;
        is_certain &= !tenant;
        tenant = member;
    }
    for (size_t i = 0; i < stack->count; i++)
        is_certain &= !is_twin(container, &stack->containers[i]);
    if (is_certain)
        return tenant;
    ry_fail(doubt,
            "several services have the host name of %s, so it is not capped: give each its own",
            container->name);
    return NULL;
}

static void update(struct ry_controller *controller, const struct ry_container *container,
                   enum ry_resource resource, int64_t value, double asked, struct ry_error *trouble)
{
    json_t *body = resource == RY_CPUS ? ry_cpu_update(value) : ry_memory_update(value);
    struct ry_error error;

    if (!record(controller, value < 0 ? LIFT : CAP,
                ry_stack_update(&controller->stack, container, body, &error), container->name,
                value < 0 ? ry_log_text("resource", resource == RY_CPUS ? "cpus" : "memory")
                          : ry_log_number(resource == RY_CPUS ? "cpus" : "memory_bytes", asked)))
        ry_fail(trouble, "the cap on %s cannot be changed: %s", container->name, error.message);
}

static void cap(struct ry_controller *controller, const struct ry_container *container,
                const Ry__Member *tenant, struct ry_error *trouble)
{
    struct ry_container_limits limits = container->limits;
    int64_t quota = ry_cpu_quota_to_set(limits, tenant->ask->cpus);
    int64_t memory = ry_memory_to_set(limits, tenant->ask->memory_bytes);

    if (quota)
        update(controller, container, RY_CPUS, quota, tenant->ask->cpus, trouble);
    if (!memory)
        return;
    if (ry_memory_cap_is_safe(limits, memory, -1) ||
        ry_memory_cap_is_safe(limits, memory, ry_stack_memory_use(&controller->stack, container)))
        update(controller, container, RY_MEMORY, memory, tenant->ask->memory_bytes, trouble);
    else
        ry_fail(
            trouble,
            "%s is not yet capped at %s, as Docker does not show its use to be well below "
            "that. Raise the quota where it was set, such as by: rollyard quota %s --memory SIZE",
            container->name, ry_size_words(tenant->ask->memory_bytes).text, tenant->kind);
}

static bool is_up(const Ry__Member *member)
{
    return member && strcmp(member->state, "up") == 0;
}

static struct ry_scaled_verifier view_verifier(const struct ry_container *container,
                                               const Ry__Member *tenant)
{
    static const enum ry_verifier_phase phases[] = {[RY_CONTAINER_CREATED] = RY_PHASE_STOPPED,
                                                    [RY_CONTAINER_RUNNING] = RY_PHASE_JOINING,
                                                    [RY_CONTAINER_RESTARTING] = RY_PHASE_JOINING,
                                                    [RY_CONTAINER_PAUSED] = RY_PHASE_PAUSED,
                                                    [RY_CONTAINER_ENDED] = RY_PHASE_STOPPED};
    struct ry_scaled_verifier verifier = {.phase = phases[container->state],
                                          .number = container->number,
                                          .is_replica = container->is_replica};

    if (tenant)
        verifier.phase = is_up(tenant) ? RY_PHASE_UP : RY_PHASE_DRAINING;
    memcpy(verifier.id, container->id, RY_CONTAINER_ID_SIZE);
    return verifier;
}

static void add_verifiers(struct ry_controller *controller, struct ry_scaling_step step,
                          struct ry_arena *arena)
{
    bool is_done = true;

    *controller->last_refusal.message = '\0';
    for (size_t i = 0; is_done && !controller->is_stopping && i < step.count; i++) {
        const char *name =
            ry_stack_add_verifier(&controller->stack, arena, &controller->last_refusal);

        is_done = record(controller, ADD, name != NULL, name, ry_log_text("reason", step.why));
    }
    ry_scaler_added(&controller->scaler, is_done, ry_now());
}

static bool retire(struct ry_controller *controller, struct ry_scaling_step step,
                   struct ry_error *trouble)
{
    struct ry_stack *stack = &controller->stack;
    const struct ry_container *container = stack->containers;
    bool drains = step.move == RY_SCALE_DRAIN;
    struct ry_error error;

    while (strcmp(container->id, step.id) != 0)
        container++;
    return record(controller, drains ? DRAIN : REMOVE,
                  (drains ? ry_stack_drain : ry_stack_remove)(stack, step.id, &error),
                  container->name, ry_log_text("reason", step.why)) ||
           ry_fail(trouble, "%s cannot be removed: %s", container->name, error.message);
}

static void scale(struct ry_controller *controller, struct ry_scaling_view view,
                  struct ry_arena *arena)
{
    struct ry_scaling_step step = ry_scaler_decide(&controller->scaler, view, ry_now());
    struct ry_error trouble = {""};

    if (step.move == RY_SCALE_ADD)
        add_verifiers(controller, step, arena);
    else if (step.move != RY_SCALE_WAIT && retire(controller, step, &trouble) &&
             step.move == RY_SCALE_DRAIN)
        ry_scaler_drained(&controller->scaler, step.id, ry_now());
    if (controller->scaler.failures)
        ry_fail(&trouble, "new verifiers do not come up, and are tried ever more rarely: %s",
                *controller->last_refusal.message
                    ? controller->last_refusal.message
                    : "see their logs, and whether their quota fits the node");
    set_trouble(controller, SCALING, &trouble);
}

static void tend(struct ry_controller *controller, const Ry__Cluster *cluster,
                 struct ry_scaled_verifier *verifiers, struct ry_arena *arena)
{
    const struct ry_stack *stack = &controller->stack;
    struct ry_scaling_view view = {.verifiers = verifiers};
    struct ry_error trouble = {""};
    size_t running = 0;

    for (size_t i = 0; i < stack->count; i++) {
        const struct ry_container *container = &stack->containers[i];
        const Ry__Member *tenant = tenant_of(stack, cluster, container, &trouble);

        if (is_up(tenant))
            cap(controller, container, tenant, &trouble);
        /* It may need more to start than to run, and would then never be up to be given more. */
        if (container->state == RY_CONTAINER_RESTARTING &&
            ry_memory_to_set(container->limits, RY_AUTOMATIC))
            update(controller, container, RY_MEMORY, -1, RY_AUTOMATIC, &trouble);
        view.has_manager |= container->kind == RY_MANAGER && is_up(tenant);
        if (container->kind != RY_VERIFIER)
            continue;
        verifiers[view.count++] = view_verifier(container, tenant);
        running += container->state == RY_CONTAINER_RUNNING;
    }
    for (size_t i = 0; i < cluster->n_members; i++)
        if (ry_kind_named(cluster->members[i]->kind) == RY_MANAGER && is_up(cluster->members[i]))
            view.backlog += (double)cluster->members[i]->usage->backlog;
    controller->verifiers = running;
    set_trouble(controller, CAPS, &trouble);
    scale(controller, view, arena);
}

static void tick(void *opaque)
{
    struct ry_controller *controller = opaque;
    struct ry_arena arena = {0};
    struct ry_error error;
    struct ry_error trouble = {""};

    controller->is_in_touch = ry_stack_look(&controller->stack, ry_now(), &error);
    if (!controller->is_in_touch)
        ry_fail(&trouble, "containers are neither capped nor scaled: %s", error.message);
    set_trouble(controller, ENGINE, &trouble);
    if (!controller->is_in_touch)
        return;
    const Ry__Cluster *cluster = controller->source(controller->context, &arena);
    struct ry_scaled_verifier *verifiers =
        ry_arena_array(&arena, controller->stack.count + 1, sizeof *verifiers);

    if (cluster && verifiers)
        tend(controller, cluster, verifiers, &arena);
    ry_arena_free(&arena);
}

/* `compose down` lists the containers, and stops the scheduler last. A replica that still runs
 * then came too late for the list, and would keep the network from being removed. */
static void remove_latecomers(struct ry_controller *controller)
{
    struct ry_stack *stack = &controller->stack;
    struct ry_error trouble = {""};

    if (!controller->done[ADD] || !ry_stack_look(stack, ry_now(), &trouble))
        return;
    for (size_t i = 0; i < stack->count; i++)
        if (stack->containers[i].state == RY_CONTAINER_RUNNING &&
            (stack->containers[i].kind == RY_MANAGER ||
             (stack->containers[i].kind == RY_VERIFIER && !stack->containers[i].is_replica)))
            return;
    for (size_t i = 0; i < stack->count; i++) {
        const struct ry_container *container = &stack->containers[i];
        struct ry_scaling_step step = {RY_SCALE_REMOVE, .id = container->id,
                                       .why = "the stack has stopped"};

        if (container->is_replica && container->state != RY_CONTAINER_ENDED &&
            !retire(controller, step, &trouble))
            set_trouble(controller, SCALING, &trouble);
    }
}

struct ry_controller *ry_controller_start(const struct ry_service *service,
                                          ry_cluster_source *source, void *context,
                                          struct ry_error *error)
{
    const struct ry_scheduler_settings *own = service->settings.own;
    struct ry_controller *controller = ry_allocate(sizeof *controller, error);

    if (!controller)
        return NULL;
    controller->service = service;
    controller->source = source;
    controller->context = context;
    controller->scaler.settings = own->scaling;
    controller->scaler.drain_timeout = service->settings.drain_timeout;
    controller->stack.host_name = ry_node_host_name(&controller->names);
    controller->stack.own_container = own->docker_container;
    pthread_mutex_init(&controller->lock, NULL);
    ry_ticker_init(&controller->ticker, tick, controller, PERIOD);
    if ((controller->stack.docker = ry_docker_new(own->docker_socket, error)) &&
        ry_ticker_start(&controller->ticker, error))
        return controller;
    ry_controller_stop(controller);
    return NULL;
}

void ry_controller_add_reasons(struct ry_controller *controller, Ry__Cluster *cluster,
                               struct ry_arena *arena)
{
    if (!controller)
        return;
    pthread_mutex_lock(&controller->lock);
    for (enum topic topic = 0; topic < TOPIC_COUNT; topic++)
        if (*controller->troubles[topic].message)
            ry_message_add_text(ry_arena_format(arena, "%s", controller->troubles[topic].message),
                                &cluster->reasons, &cluster->n_reasons, arena);
    pthread_mutex_unlock(&controller->lock);
}

static void write_counts(struct ry_buffer *out, const char *name, const char *help,
                         const atomic_uint_least64_t counts[ACTION_COUNT])
{
    ry_metric_heading(out, name, help);
    for (enum action action = 0; action < ACTION_COUNT; action++)
        ry_metric_sample(out, name, "action", actions[action].name, (double)counts[action]);
}

void ry_controller_write_metrics(struct ry_controller *controller, struct ry_buffer *out)
{
    if (!controller)
        return;
    ry_metric(out, "docker_up", "1 while Docker shows the stack.", controller->is_in_touch);
    ry_metric(out, "docker_verifiers", "The stack's verifier containers that run.",
              (double)controller->verifiers);
    write_counts(out, "docker_actions_total", "Changes made to containers.", controller->done);
    write_counts(out, "docker_failures_total", "Changes that Docker did not make.",
                 controller->failed);
}

void ry_controller_stop(struct ry_controller *controller)
{
    if (!controller)
        return;
    controller->is_stopping = true;
    if (controller->stack.docker)
        ry_docker_set_deadline(controller->stack.docker, ry_now() + TIME_TO_END);
    ry_ticker_stop(&controller->ticker);
    remove_latecomers(controller);
    ry_stack_free(&controller->stack);
    ry_docker_free(controller->stack.docker);
    ry_arena_free(&controller->names);
    free(controller);
}
