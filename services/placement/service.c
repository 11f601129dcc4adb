#include "placement/service.h"

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/cluster/placement_routes.h"
#include "common/os/input.h"
#include "common/telemetry/metrics.h"
#include "placement/launch/launch.h"
#include "placement/planning/planner.h"
#include "placement/store.h"

#include <stdlib.h>

enum { LARGEST_MESSAGE = 16 * 1024 * 1024, THREADS = 4 };

/* Longer than a scheduler takes to find a placement service that has just started. */
static const double TIME_TO_HEAR = 4;

struct settings {
    const char *inventory; /* NULL to plan on the nodes that report. */
};

static const struct ry_setting setting_table[] = {
    {"--inventory", "FILE", ry_setting_text, offsetof(struct settings, inventory), NULL,
     "a file of nodes to plan on, in place of the cluster's"},
    {0},
};

struct placement {
    Ry__Placement_Service rpc;
    struct ry_service *service;
    struct ry_rpc_server *server;
    struct ry_placement_routes *routes;
    struct ry_inventory stated;
    const char *data; /* NULL with --temporary. */
    double started_at;

    pthread_mutex_t lock;
    struct ry_ledger ledger;
};

static double unix_time(void)
{
    return ry_clock_seconds(CLOCK_REALTIME);
}

static struct placement *placement_of(Ry__Placement_Service *rpc)
{
    return RY_OWNER(rpc, struct placement, rpc);
}

/* Leases end here, so nothing ever sees one that has run out. */
static struct ry_ledger *lock(struct placement *placement)
{
    const Ry__Reservation *expired;
    struct ry_error ignored; /* The file says that it has expired. */

    pthread_mutex_lock(&placement->lock);
    while ((expired = ry_ledger_first_expired(&placement->ledger, unix_time()))) {
        RY_LOG(&placement->service->log, RY_WARNING, "a lease ran out",
               ry_log_text("reservation", expired->name));
        if (placement->data)
            ry_store_remove(placement->data, expired->name, &ignored);
        ry_ledger_remove(&placement->ledger, expired->name);
    }
    return &placement->ledger;
}

static void answer(struct ry_rpc_call *call, enum ry_code code, const void *reply,
                   const struct ry_error *error)
{
    if (code)
        ry_rpc_refuse(call, code, error->message);
    else
        ry_rpc_reply(call, reply);
}

static void answer_and_unlock(struct placement *placement, struct ry_rpc_call *call,
                              enum ry_code code, const void *reply, const struct ry_error *error)
{
    answer(call, code, reply, error);
    pthread_mutex_unlock(&placement->lock);
}

static enum ry_code await_cluster(struct placement *placement, struct ry_error *error)
{
    for (;; ry_sleep(0.01)) {
        enum ry_code code = ry_ledger_check_informed(lock(placement), error);

        pthread_mutex_unlock(&placement->lock);
        if (!code || ry_now() >= placement->started_at + TIME_TO_HEAR)
            return code;
    }
}

static enum ry_code finish_plan(Ry__Plan *plan, const char *emit, const char *only_node,
                                struct ry_rpc_call *call, struct ry_error *error)
{
    enum ry_code code = ry_launch_emit(plan, emit, only_node, ry_rpc_arena(call), error);

    if (!code && protobuf_c_message_get_packed_size(&plan->base) > LARGEST_MESSAGE)
        return ry_refuse(error, RY_OUT_OF_RANGE,
                         "a plan of %zu workers is past the limit of 16 MiB for a reply; run the "
                         "rollyard command without a URL",
                         plan->n_workers);
    return code;
}

static void handle_grant_gpus(Ry__Placement_Service *rpc, const Ry__GpuClaims *claims,
                              Ry__GpuGrants_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    struct ry_error error;
    Ry__GpuGrants grants;
    enum ry_code code =
        ry_ledger_grant(lock(placement), claims, &grants, ry_rpc_arena(call), &error);

    (void)reply;
    answer_and_unlock(placement, call, code, &grants, &error);
}

static void handle_get_inventory(Ry__Placement_Service *rpc, const Ry__Empty *nothing,
                                 Ry__Inventory_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    struct ry_error ignored; /* It shows what it knows. */
    Ry__Inventory inventory;

    (void)nothing, (void)reply;
    await_cluster(placement, &ignored);
    ry_ledger_inventory(lock(placement), &inventory, ry_rpc_arena(call));
    answer_and_unlock(placement, call, RY_OK, &inventory, NULL);
}

static void handle_make_plan(Ry__Placement_Service *rpc, const Ry__PlanRequest *request,
                             Ry__Plan_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    bool needs_ledger = !ry_request_brings_cluster(request);
    struct ry_error error;
    enum ry_code code = needs_ledger ? await_cluster(placement, &error) : RY_OK;
    const struct ry_ledger *ledger = needs_ledger ? lock(placement) : NULL;
    Ry__Plan plan;

    (void)reply;
    if (!code)
        code = ledger ? ry_ledger_plan(ledger, request, &plan, ry_rpc_arena(call), &error)
                      : ry_plan(request, NULL, &plan, ry_rpc_arena(call), &error);
    if (!code)
        code = finish_plan(&plan, request->emit, request->only_node, call, &error);
    answer(call, code, &plan, &error);
    if (ledger)
        pthread_mutex_unlock(&placement->lock);
}

/* On the disk first, so that nothing is acknowledged that a crash could take back. Returns what the
 * caller must put in the ledger; NULL on failure. */
static Ry__Reservation *record(struct placement *placement, Ry__Reservation *draft,
                               struct ry_error *error)
{
    draft->is_saved = placement->data != NULL;
    Ry__Reservation *copy = ry_message_copy(&draft->base);

    if (copy ? !placement->data || ry_store_save(placement->data, draft, error)
             : ry_fail(error, "out of memory"))
        return copy;
    ry_message_free(copy);
    return NULL;
}

static void handle_reserve(Ry__Placement_Service *rpc, const Ry__ReservationRequest *request,
                           Ry__Reservation_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    struct ry_error error;

    await_cluster(placement, &error); /* What is already held can be renewed without it. */
    struct ry_ledger *ledger = lock(placement);
    bool is_new = !ry_ledger_find(ledger, request->name, &error);
    Ry__Reservation *recorded = NULL;
    Ry__Reservation draft;
    Ry__Plan shown;

    enum ry_code code =
        ry_ledger_draft(ledger, request, unix_time(), &draft, ry_rpc_arena(call), &error);

    if (!code) {
        shown = *draft.plan;
        code = finish_plan(&shown, request->plan->emit, request->plan->only_node, call, &error);
    }
    if (!code && request->dry_run)
        draft.plan = &shown;
    else if (!code && !(recorded = record(placement, &draft, &error)))
        code = RY_INTERNAL;
    if (!recorded) {
        answer_and_unlock(placement, call, code, &draft, &error);
        return;
    }
    if (is_new)
        RY_LOG(&placement->service->log, RY_INFO, "reserved",
               ry_log_text("reservation", draft.name),
               ry_log_text("request_id", ry_rpc_request_id(call)));
    draft.plan = &shown;
    reply(&draft, call);
    ry_ledger_put(ledger, recorded); /* Only now, as the reply borrowed from what this replaces. */
    pthread_mutex_unlock(&placement->lock);
}

static Ry__Reservation summary_of(const Ry__Reservation *reservation)
{
    Ry__Reservation summary = *reservation;

    summary.request = NULL;
    summary.plan = NULL;
    return summary;
}

static void handle_renew(Ry__Placement_Service *rpc, const Ry__Renewal *renewal,
                         Ry__Reservation_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    struct ry_ledger *ledger = lock(placement);
    struct ry_error error;
    Ry__Reservation draft;
    enum ry_code code = ry_ledger_draft_renewal(ledger, renewal, unix_time(), &draft, &error);
    Ry__Reservation *recorded = code ? NULL : record(placement, &draft, &error);

    (void)reply;
    if (recorded) {
        ry_ledger_put(ledger, recorded);
        draft = summary_of(recorded);
    }
    answer_and_unlock(placement, call, code || recorded ? code : RY_INTERNAL, &draft, &error);
}

static void handle_get_reservation(Ry__Placement_Service *rpc, const Ry__ReservationQuery *query,
                                   Ry__Reservation_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    struct ry_error error;
    const Ry__Reservation *held = ry_ledger_find(lock(placement), query->name, &error);
    enum ry_code code = RY_ABSENT;
    Ry__Reservation shown;
    Ry__Plan plan;

    (void)reply;
    if (held) {
        shown = *held;
        plan = *held->plan;
        shown.plan = &plan;
        code = finish_plan(&plan, query->emit, query->only_node, call, &error);
    }
    answer_and_unlock(placement, call, code, &shown, &error);
}

static void handle_list_reservations(Ry__Placement_Service *rpc, const Ry__Empty *nothing,
                                     Ry__Reservations_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    const struct ry_ledger *ledger = lock(placement);
    Ry__Reservations list = RY__RESERVATIONS__INIT;

    (void)nothing, (void)reply;
    for (size_t i = 0; i < ledger->count; i++) {
        Ry__Reservation *summary = ry_message_add(&ry__reservation__descriptor, &list.reservations,
                                                  &list.n_reservations, ry_rpc_arena(call));

        if (summary)
            *summary = summary_of(ledger->reservations[i]);
    }
    answer_and_unlock(placement, call, RY_OK, &list, NULL);
}

static void handle_release(Ry__Placement_Service *rpc, const Ry__ReservationName *request,
                           Ry__Released_Closure reply, void *call)
{
    struct placement *placement = placement_of(rpc);
    struct ry_ledger *ledger = lock(placement);
    struct ry_error error;
    Ry__Released released = RY__RELEASED__INIT;

    (void)reply;
    released.was_held = ry_ledger_find(ledger, request->name, &error) != NULL;
    if (released.was_held && placement->data &&
        !ry_store_remove(placement->data, request->name, &error)) {
        answer_and_unlock(placement, call, RY_INTERNAL, NULL, &error);
        return;
    }
    if (released.was_held)
        RY_LOG(&placement->service->log, RY_INFO, "released",
               ry_log_text("reservation", request->name),
               ry_log_text("request_id", ry_rpc_request_id(call)));
    ry_ledger_remove(ledger, request->name);
    answer_and_unlock(placement, call, RY_OK, &released, NULL);
}

static void write_metrics(void *state, struct ry_buffer *out)
{
    struct placement *placement = state;
    const struct ry_ledger *ledger = lock(placement);

    ry_metric(out, "reservations", "Reservations that are held.", (double)ledger->count);
    ry_metric_heading(out, "reservation_seconds_left", "Until a reservation's lease runs out.");
    for (size_t i = 0; i < ledger->count; i++)
        ry_metric_sample(out, "reservation_seconds_left", "name", ledger->reservations[i]->name,
                         ledger->reservations[i]->expires_at - unix_time());
    pthread_mutex_unlock(&placement->lock);
}

static void stop(void *state)
{
    struct placement *placement = state;

    ry_placement_routes_free(placement->routes);
    ry_rpc_server_stop(placement->server);
    ry_ledger_free(&placement->ledger);
    free(placement);
}

static bool read_inventory(struct placement *placement, const char *path, struct ry_error *error)
{
    struct ry_service *service = placement->service;
    struct ry_buffer text = {0};
    bool is_read =
        ry_input_read_file(path, RY_LARGEST_PLAN_INPUT, &text, error) &&
        ry_inventory_read(path, ry_buffer_text(&text), &placement->stated, &service->arena, error);

    ry_buffer_free(&text);
    placement->ledger.stated = &placement->stated;
    placement->ledger.is_alone =
        !service->is_embedded && (!service->settings.names_scheduler ||
                                  strcmp(service->settings.scheduler.host, "none") == 0);
    return is_read;
}

static void *start(struct ry_service *service, struct ry_error *error)
{
    const struct settings *own = service->settings.own;
    struct placement *placement = ry_allocate(sizeof *placement, error);
    struct ry_rpc_server_config rpc = ry_service_rpc_config(service);

    if (!placement)
        return NULL;
    pthread_mutex_init(&placement->lock, NULL);
    placement->rpc = (Ry__Placement_Service)RY__PLACEMENT__INIT(handle_);
    placement->service = service;
    placement->data = service->settings.data;
    placement->started_at = ry_now();
    rpc.inner_url = service->is_embedded ? NULL : RY_INNER_PLACEMENT;
    rpc.service = &placement->rpc.base;
    rpc.max_request = LARGEST_MESSAGE;
    rpc.threads = THREADS;
    if ((own->inventory && !read_inventory(placement, own->inventory, error)) ||
        (placement->data && !ry_store_load(placement->data, &placement->ledger, error)) ||
        !(placement->server = ry_rpc_server_start(&rpc, error)) ||
        !(placement->routes = ry_placement_routes_new(service, error))) {
        stop(placement);
        return NULL;
    }
    service->rpc_port = ry_rpc_server_port(placement->server);
    ry_placement_routes_aim(placement->routes, RY_INNER_PLACEMENT);
    return placement;
}

const struct ry_service_type ry_placement_service = {
    .kind = RY_PLACEMENT,
    .summary = "Plans a run's trainers and engines, and keeps the one ledger of who holds which "
               "GPU: runs by\n"
               "their reservations, and services by the scheduler's quotas.",
    .example = "--listen tcp://0.0.0.0:7010 --scheduler tcp://head:7000 --data /var/lib/rollyard",
    .settings = &(const struct ry_own_settings){.size = sizeof(struct settings),
                                                .groups = {{.table = setting_table}}},
    .http_port = 8082,
    .rpc_port = 7010,
    .locks_data = true,
    .start = start,
    .write_metrics = write_metrics,
    .stop = stop,
};
