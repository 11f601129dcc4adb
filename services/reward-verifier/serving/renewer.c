#include "reward-verifier/serving/renewer.h"

static const double PERIOD = 0.1;
static const double TIMEOUT = 2;

static void add_chunks(Ry__Activity *activity, const Ry__Work *work, struct ry_arena *arena)
{
    for (size_t i = 0; work && i < work->n_chunks; i++) {
        uint64_t *ids = ry_arena_grow(arena, activity->chunks, activity->n_chunks, sizeof *ids);

        if (!ids)
            return;
        ids[activity->n_chunks++] = work->chunks[i]->id;
        activity->chunks = ids;
    }
}

/* A failure needs no handling: the leases then run out, and others get the rows. */
static void renew(void *opaque)
{
    struct ry_renewer *renewer = opaque;
    Ry__Activity activity = RY__ACTIVITY__INIT;
    struct ry_arena arena = {0};
    struct ry_error error;
    enum ry_code code;

    pthread_mutex_lock(&renewer->lock);
    for (struct ry_link *at = renewer->entries.next; at != &renewer->entries; at = at->next) {
        const struct ry_activity *activity_entry = RY_OWNER(at, struct ry_activity, link);

        activity.lanes |= ry_lane_bit(activity_entry->lane);
        add_chunks(&activity, activity_entry->work, &arena);
    }
    pthread_mutex_unlock(&renewer->lock);
    if (activity.lanes)
        ry_rpc_call(renewer->client,
                    (struct ry_rpc_request){"Renew", &activity.base, TIMEOUT, NULL}, &arena, &code,
                    &error);
    ry_arena_free(&arena);
}

void ry_renewer_init(struct ry_renewer *renewer, struct ry_rpc_client *client)
{
    renewer->client = client;
    pthread_mutex_init(&renewer->lock, NULL);
    ry_link_init(&renewer->entries);
    ry_ticker_init(&renewer->ticker, renew, renewer, PERIOD);
}

void ry_renewer_begin(struct ry_renewer *renewer, struct ry_activity *activity_entry)
{
    pthread_mutex_lock(&renewer->lock);
    ry_list_append(&renewer->entries, &activity_entry->link);
    pthread_mutex_unlock(&renewer->lock);
}

void ry_renewer_end(struct ry_renewer *renewer, struct ry_activity *activity_entry)
{
    pthread_mutex_lock(&renewer->lock);
    ry_link_remove(&activity_entry->link);
    pthread_mutex_unlock(&renewer->lock);
}
