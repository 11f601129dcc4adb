#include "placement/ledger.h"

#include "common/base/buffer.h"
#include "common/rpc/message_json.h"
#include "common/service/settings.h"
#include "placement/grants.h"
#include "placement/planning/planner.h"
#include "placement/planning/warnings.h"

static const double USUAL_LEASE = 3600;
static const double LONGEST_LEASE = 90 * 86400;

/* Claims that seem older than this come from a scheduler whose clock was set back. */
static const double LONGEST_DELAY = 60;

static size_t index_of(const struct ry_ledger *ledger, const char *name)
{
    size_t index = 0;

    while (index < ledger->count && strcmp(ledger->reservations[index]->name, name) != 0)
        index++;
    return index;
}

const Ry__Reservation *ry_ledger_find(const struct ry_ledger *ledger, const char *name,
                                      struct ry_error *error)
{
    size_t index = index_of(ledger, name);

    if (index < ledger->count)
        return ledger->reservations[index];
    ry_fail(error,
            "there is no reservation \"%.128s\": it was released, or its lease ran out, or it was "
            "never made",
            name);
    return NULL;
}

const Ry__Reservation *ry_ledger_first_expired(const struct ry_ledger *ledger, double now)
{
    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->reservations[i]->expires_at <= now)
            return ledger->reservations[i];
    return NULL;
}

void ry_ledger_put(struct ry_ledger *ledger, Ry__Reservation *reservation)
{
    size_t index = index_of(ledger, reservation->name);

    if (index < ledger->count)
        ry_message_free(ledger->reservations[index]);
    else
        ledger->count++;
    ledger->reservations[index] = reservation;
}

void ry_ledger_remove(struct ry_ledger *ledger, const char *name)
{
    size_t index = index_of(ledger, name);

    if (index == ledger->count)
        return;
    ry_message_free(ledger->reservations[index]);
    for (ledger->count--; index < ledger->count; index++)
        ledger->reservations[index] = ledger->reservations[index + 1];
}

static struct ry_held reserved_in(const struct ry_ledger *ledger, struct ry_arena *arena)
{
    struct ry_held taken = {{.arena = arena}};

    for (size_t i = 0; i < ledger->count; i++)
        ry_held_add_plan(&taken, ledger->reservations[i]->plan);
    return taken;
}

/* A repeat too: a second answer may differ from the first, which is the one that the scheduler
 * took. */
static bool is_stale(const struct ry_ledger *ledger, const Ry__GpuClaims *claims)
{
    if (!ledger->claims || claims->sent_at == 0)
        return false;
    double delay = ledger->claims->sent_at - claims->sent_at;

    return delay >= 0 && delay < LONGEST_DELAY;
}

enum ry_code ry_ledger_grant(struct ry_ledger *ledger, const Ry__GpuClaims *claims,
                             Ry__GpuGrants *grants, struct ry_arena *arena, struct ry_error *error)
{
    if (is_stale(ledger, claims))
        return ry_refuse(error, RY_UNAVAILABLE, "placement has had these claims, or later ones");
    struct ry_held reserved = claims->n_claims ? reserved_in(ledger, arena) : (struct ry_held){{0}};

    ry_grant_gpus(claims, &reserved, grants, arena);
    Ry__GpuClaims *kept_claims = arena->failed ? NULL : ry_message_copy(&claims->base);
    Ry__GpuGrants *kept_grants = kept_claims ? ry_message_copy(&grants->base) : NULL;

    if (!kept_grants) {
        ry_message_free(kept_claims);
        return ry_refuse(error, RY_INTERNAL, "out of memory");
    }
    ry_message_free(ledger->claims);
    ry_message_free(ledger->grants);
    ledger->claims = kept_claims;
    ledger->grants = kept_grants;
    return RY_OK;
}

enum ry_code ry_ledger_check_informed(const struct ry_ledger *ledger, struct ry_error *error)
{
    return ledger->is_alone || (ledger->claims && ledger->claims->n_nodes)
               ? RY_OK
               : ry_refuse(error, RY_UNAVAILABLE,
                           "the scheduler has not yet told it which GPUs there are, and which "
                           "services hold");
}

static void add_holding(Ry__Holding ***list, size_t *count, Ry__Holding holding,
                        struct ry_arena *arena)
{
    Ry__Holding *added = ry_message_add(&ry__holding__descriptor, list, count, arena);

    if (!added)
        return;
    holding.base = added->base;
    *added = holding;
}

static void list_nodes_and_grants(const struct ry_ledger *ledger, Ry__Inventory *inventory,
                                  struct ry_arena *arena)
{
    ry__inventory__init(inventory);
    if (ledger->stated || ledger->claims) {
        inventory->nodes = ledger->stated ? ledger->stated->nodes : ledger->claims->nodes;
        inventory->n_nodes = ledger->stated ? ledger->stated->count : ledger->claims->n_nodes;
    }
    for (size_t i = 0; ledger->claims && i < ledger->grants->n_grants; i++) {
        const Ry__GpuGrant *grant = ledger->grants->grants[i];

        for (size_t k = 0; k < grant->n_devices; k++)
            add_holding(&inventory->grants, &inventory->n_grants,
                        (Ry__Holding){.owner = grant->owner,
                                      .node = ledger->claims->claims[i]->node,
                                      .gpu = grant->devices[k]->id,
                                      .share = grant->devices[k]->share},
                        arena);
    }
}

void ry_ledger_inventory(const struct ry_ledger *ledger, Ry__Inventory *inventory,
                         struct ry_arena *arena)
{
    list_nodes_and_grants(ledger, inventory, arena);
    for (size_t i = 0; i < ledger->count; i++) {
        const Ry__Reservation *reservation = ledger->reservations[i];

        for (size_t n = 0; n < reservation->n_devices; n++) {
            const Ry__NodeGpus *node = reservation->devices[n];

            for (size_t k = 0; k < node->n_gpus; k++)
                add_holding(&inventory->reserved, &inventory->n_reserved,
                            (Ry__Holding){.owner = reservation->name,
                                          .node = node->node,
                                          .gpu = node->gpus[k],
                                          .share = 1},
                            arena);
        }
    }
}

/* If such a node was only renamed, its GPUs' indices look free. */
static void warn_of_strays(const struct ry_ledger *ledger, const Ry__Inventory *inventory,
                           Ry__Plan *plan, struct ry_arena *arena)
{
    struct ry_string_map known = {.arena = arena};

    for (size_t i = 0; ledger->count && i < inventory->n_nodes; i++)
        ry_string_map_put(&known, inventory->nodes[i]->name, 1);
    for (size_t i = 0; i < ledger->count; i++) {
        const Ry__Reservation *held = ledger->reservations[i];

        for (size_t k = 0; k < held->n_devices; k++) {
            if (ry_string_map_get(&known, held->devices[k]->node))
                continue;
            ry_plan_warn(plan, arena, "%s holds GPUs on node %s, which is not in the inventory now",
                         held->name, held->devices[k]->node);
            return;
        }
    }
}

/* The answer that moved a service may have been lost, so its old devices are not free before the
 * next claims say so. */
static void add_held(const Ry__GpuClaims *claims, struct ry_held *taken)
{
    for (size_t i = 0; claims && i < claims->n_claims; i++)
        for (size_t k = 0; k < claims->claims[i]->n_held; k++)
            ry_held_add_gpu(taken, claims->claims[i]->node, claims->claims[i]->held[k]->id);
}

enum ry_code ry_ledger_plan(const struct ry_ledger *ledger, const Ry__PlanRequest *request,
                            Ry__Plan *plan, struct ry_arena *arena, struct ry_error *error)
{
    struct ry_held taken = reserved_in(ledger, arena);
    Ry__Inventory inventory;

    list_nodes_and_grants(ledger, &inventory, arena);
    for (size_t i = 0; i < inventory.n_grants; i++)
        ry_held_add_gpu(&taken, inventory.grants[i]->node, inventory.grants[i]->gpu);
    add_held(ledger->claims, &taken);
    struct ry_inventory available = {inventory.nodes, inventory.n_nodes, .taken = &taken};
    enum ry_code code = ry_plan(request, &available, plan, arena, error);

    if (!code)
        warn_of_strays(ledger, &inventory, plan, arena);
    return code;
}

static bool set_lease(Ry__Reservation *draft, const char *lease, double now, struct ry_error *error)
{
    if (*lease && !(ry_read_duration(lease, &draft->lease_seconds) && draft->lease_seconds >= 1 &&
                    draft->lease_seconds <= LONGEST_LEASE))
        return ry_fail(error, "`lease` must be a time from 1s to 90d, not \"%.40s\"", lease);
    draft->expires_at = now + draft->lease_seconds;
    return true;
}

/* As JSON, since that is how a request comes back from the disk. A new reference, or NULL. */
static json_t *options_of(const Ry__PlanRequest *request)
{
    struct ry_buffer text = {0};
    struct ry_error ignored;

    ry_message_write_json(&text, &request->base);
    json_t *options = ry_json_parse(ry_buffer_text(&text), &ignored);

    ry_buffer_free(&text);
    return options;
}

static enum ry_code check_repeat(const Ry__Reservation *held, const Ry__PlanRequest *request,
                                 struct ry_error *error)
{
    const ProtobufCMessageDescriptor *type = &ry__plan_request__descriptor;
    json_t *before = options_of(held->request);
    json_t *now = options_of(request);
    enum ry_code code = before && now ? RY_OK : ry_refuse(error, RY_INTERNAL, "out of memory");

    for (unsigned i = 0; !code && i < type->n_fields; i++) {
        const json_t *old = json_object_get(before, type->fields[i].name);
        const json_t *new = json_object_get(now, type->fields[i].name);

        if ((old || new) && !json_equal(old, new))
            code = ry_refuse(error, RY_ALREADY_EXISTS,
                             "%s was reserved with %s `%s`; release it, or choose another name",
                             held->name,
                             !old  ? "no"
                             : new ? "another"
                                   : "a",
                             type->fields[i].name);
    }
    json_decref(before);
    json_decref(now);
    return code;
}

static void list_devices(Ry__Reservation *draft, struct ry_arena *arena)
{
    const Ry__Plan *plan = draft->plan;
    struct ry_held used = {{.arena = arena}};

    ry_held_add_plan(&used, plan);
    for (size_t i = 0; i < plan->n_nodes; i++) {
        const Ry__PlanNode *node = plan->nodes[i];
        Ry__NodeGpus *held = NULL;

        for (size_t k = 0; k < node->n_gpus; k++) {
            if (!ry_held_has_gpu(&used, node->name, node->gpus[k]))
                continue;
            if (!held && !(held = ry_message_add(&ry__node_gpus__descriptor, &draft->devices,
                                                 &draft->n_devices, arena)))
                return;
            held->node = node->name;
            ry_message_add_text(node->gpus[k], &held->gpus, &held->n_gpus, arena);
        }
    }
}

static enum ry_code check_request(const Ry__ReservationRequest *request, struct ry_error *error)
{
    if (!ry_is_host(request->name) || *request->name == '.')
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "a reservation's name must be 1 to %d letters, digits or ._:@- "
                         "characters, and not start with . or -",
                         RY_LONGEST_NAME);
    if (!request->plan)
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "a reservation needs a \"plan\", with the keys that /v1/plan takes");
    if (request->plan->inventory)
        return ry_refuse(error, RY_INVALID_ARGUMENT,
                         "a reservation is made on placement's own nodes, so it takes no "
                         "`inventory`; start placement with that file");
    return RY_OK;
}

enum ry_code ry_ledger_draft(const struct ry_ledger *ledger, const Ry__ReservationRequest *request,
                             double now, Ry__Reservation *draft, struct ry_arena *arena,
                             struct ry_error *error)
{
    const Ry__Reservation *held = ry_ledger_find(ledger, request->name, error);
    Ry__PlanRequest *wanted = ry_arena_alloc(arena, sizeof *wanted);
    Ry__Plan *plan = ry_arena_alloc(arena, sizeof *plan);
    enum ry_code code = check_request(request, error);

    if (!code && !held)
        code = ry_ledger_check_informed(ledger, error);
    if (code || !wanted || !plan)
        return code ? code : ry_refuse(error, RY_INTERNAL, "out of memory");
    *wanted = *request->plan;
    wanted->emit = wanted->only_node = NULL; /* They only say how to show it. */
    ry__reservation__init(draft);
    draft->lease_seconds = USUAL_LEASE;
    if (held)
        *draft = *held;
    if (!set_lease(draft, request->lease, now, error))
        return RY_INVALID_ARGUMENT;
    if (held)
        return check_repeat(held, wanted, error);
    if (ledger->count == RY_MOST_RESERVATIONS)
        return ry_refuse(error, RY_RESOURCE_EXHAUSTED, "there are already %d reservations",
                         RY_MOST_RESERVATIONS);
    if ((code = ry_ledger_plan(ledger, wanted, plan, arena, error)))
        return code;
    draft->name = request->name;
    draft->request = wanted;
    draft->plan = plan;
    list_devices(draft, arena);
    return arena->failed ? ry_refuse(error, RY_INTERNAL, "out of memory") : RY_OK;
}

enum ry_code ry_ledger_draft_renewal(const struct ry_ledger *ledger, const Ry__Renewal *renewal,
                                     double now, Ry__Reservation *draft, struct ry_error *error)
{
    const Ry__Reservation *held = ry_ledger_find(ledger, renewal->name, error);

    if (!held)
        return RY_ABSENT;
    *draft = *held;
    return set_lease(draft, renewal->lease, now, error) ? RY_OK : RY_INVALID_ARGUMENT;
}

void ry_ledger_free(struct ry_ledger *ledger)
{
    while (ledger->count)
        ry_message_free(ledger->reservations[--ledger->count]);
    ry_message_free(ledger->claims);
    ry_message_free(ledger->grants);
    *ledger = (struct ry_ledger){0};
}
