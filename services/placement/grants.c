#include "placement/grants.h"

#include "common/rpc/message.h"

#include <math.h>

/* Shares are counted in thousandths, so that they add up exactly. */
enum { WHOLE = 1000, MOST_GPUS = 1024 };

struct tally {
    const Ry__Node *node;
    int *used; /* For each of its GPUs. */
    struct ry_arena *arena;
    size_t reserved;
};

static int thousandths(double gpus)
{
    return gpus > 0 ? (int)lround(fmin(gpus, MOST_GPUS + 1) * WHOLE) : 0;
}

static size_t find_gpu(Ry__Gpu *const *gpus, size_t count, const char *id)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(gpus[i]->id, id) == 0)
            return i;
    return RY_NOT_FOUND;
}

static size_t device_of(const struct tally *tally, const char *id)
{
    return find_gpu(tally->node->gpus, tally->node->n_gpus, id);
}

static void take(struct tally *tally, size_t device, int share, Ry__GpuGrant *grant)
{
    Ry__GpuShare *taken = ry_message_add(&ry__gpu_share__descriptor, &grant->devices,
                                         &grant->n_devices, tally->arena);

    if (!taken)
        return;
    taken->id = tally->node->gpus[device]->id;
    taken->share = (double)share / WHOLE;
    tally->used[device] += share;
}

static void release(struct tally *tally, Ry__GpuGrant *grant)
{
    for (size_t i = 0; i < grant->n_devices; i++)
        tally->used[device_of(tally, grant->devices[i]->id)] -=
            thousandths(grant->devices[i]->share);
    grant->n_devices = 0;
}

static bool is_among(Ry__GpuShare *const *shares, size_t count, const char *id)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(shares[i]->id, id) == 0)
            return true;
    return false;
}

static void keep_held(struct tally *tally, const Ry__GpuClaim *claim, Ry__GpuGrant *grant)
{
    for (size_t i = 0; i < claim->n_held; i++) {
        size_t device = device_of(tally, claim->held[i]->id);
        int share = thousandths(claim->held[i]->share);

        if (device != RY_NOT_FOUND && share > 0 && tally->used[device] + share <= WHOLE)
            take(tally, device, share, grant);
    }
}

static bool take_best(struct tally *tally, const Ry__GpuClaim *claim, int share,
                      Ry__GpuGrant *grant)
{
    size_t best = RY_NOT_FOUND;
    int best_rank = -1;

    for (size_t i = 0; i < tally->node->n_gpus; i++) {
        const char *id = tally->node->gpus[i]->id;
        bool was_its_own = is_among(claim->held, claim->n_held, id) ||
                           is_among(claim->former, claim->n_former, id);
        int rank = tally->used[i] + WHOLE * was_its_own;

        if (tally->used[i] + share <= WHOLE && rank > best_rank &&
            find_gpu(claim->visible, claim->n_visible, id) != RY_NOT_FOUND) {
            best = i;
            best_rank = rank;
        }
    }
    if (best != RY_NOT_FOUND)
        take(tally, best, share, grant);
    return best != RY_NOT_FOUND;
}

static const char *explain(const struct tally *tally, const Ry__GpuClaim *claim)
{
    size_t visible = 0;
    size_t unused = 0;
    int largest_part = 0;

    for (size_t i = 0; i < tally->node->n_gpus; i++) {
        if (find_gpu(claim->visible, claim->n_visible, tally->node->gpus[i]->id) == RY_NOT_FOUND)
            continue;
        visible++;
        unused += tally->used[i] == 0;
        if (tally->used[i] > 0 && WHOLE - tally->used[i] > largest_part)
            largest_part = WHOLE - tally->used[i];
    }
    return ry_arena_format(
        tally->arena,
        "%s asks for %g GPUs on node %s: of the %zu that it sees, %zu are unused, and "
        "no other has more than %g free%s",
        claim->owner, claim->gpus, claim->node, visible, unused, (double)largest_part / WHOLE,
        tally->reserved
            ? ry_arena_format(tally->arena, "; reservations hold %zu there", tally->reserved)
            : "");
}

static void settle(struct tally *tally, const Ry__GpuClaim *claim, Ry__GpuGrant *grant)
{
    int wanted = thousandths(claim->gpus);
    int held = 0;

    for (size_t i = 0; i < grant->n_devices; i++)
        held += thousandths(grant->devices[i]->share);
    if (held == wanted)
        return;
    release(tally, grant);
    while (wanted > 0 && take_best(tally, claim, wanted < WHOLE ? wanted : WHOLE, grant))
        wanted -= WHOLE;
    if (wanted <= 0)
        return;
    release(tally, grant);
    grant->refusal = ry_message_text(explain(tally, claim));
    keep_held(tally, claim, grant);
}

/* `first` and each of `next` are 1 more than the index of a claim on the node, or 0 at the end. */
static void grant_on_node(const Ry__Node *node, const Ry__GpuClaims *claims, size_t first,
                          const size_t *next, const struct ry_held *reserved, Ry__GpuGrants *grants,
                          struct ry_arena *arena)
{
    struct tally tally = {node, ry_arena_alloc(arena, node->n_gpus * sizeof(int)), .arena = arena};

    if (!tally.used)
        return;
    for (size_t i = 0; i < node->n_gpus; i++) {
        tally.used[i] = ry_held_has_gpu(reserved, node->name, node->gpus[i]->id) ? WHOLE : 0;
        tally.reserved += tally.used[i] > 0;
    }

    /* Holders first, so that nobody is moved to make room. Then those who ask for less than they
     * hold, whose room the rest may need. */
    for (int pass = 0; pass < 3; pass++) {
        for (size_t at = first; at; at = next[at - 1]) {
            const Ry__GpuClaim *claim = claims->claims[at - 1];
            Ry__GpuGrant *grant = grants->grants[at - 1];

            grant->refusal = ry_message_text("");
            if (pass == 0) {
                grant->n_devices = 0;
                keep_held(&tally, claim, grant);
            } else if (pass == 2 || claim->n_held || claim->n_former) {
                settle(&tally, claim, grant);
            }
        }
    }
}

void ry_grant_gpus(const Ry__GpuClaims *claims, const struct ry_held *reserved,
                   Ry__GpuGrants *grants, struct ry_arena *arena)
{
    struct ry_string_map first_on = {.arena = arena};
    size_t *next = ry_arena_array(arena, claims->n_claims + 1, sizeof *next);

    ry__gpu_grants__init(grants);
    if (!next)
        return;
    for (size_t i = 0; i < claims->n_claims; i++) {
        Ry__GpuGrant *grant =
            ry_message_add(&ry__gpu_grant__descriptor, &grants->grants, &grants->n_grants, arena);

        if (!grant)
            return;
        grant->owner = claims->claims[i]->owner;
        grant->refusal = ry_message_text("its node is not in the inventory");
    }
    for (size_t i = claims->n_claims; i-- > 0;) {
        next[i] = ry_string_map_get(&first_on, claims->claims[i]->node);
        ry_string_map_put(&first_on, claims->claims[i]->node, i + 1);
    }
    for (size_t i = 0; i < claims->n_nodes; i++) {
        size_t first = ry_string_map_get(&first_on, claims->nodes[i]->name);

        if (first)
            grant_on_node(claims->nodes[i], claims, first, next, reserved, grants, arena);
    }
}
