/* The scoring queue, in place of common/scoring/dispatcher.c, and the trainers that feed it. */
#include "tests/simulation/scoring.h"

#include <stdio.h>

enum { REQUESTS = 5, MOST_ROWS = 120, ROWS_AT_ONCE = 50, MOST_PULLS = 128 };

static const double LEASE = 3;
static const double TICK_PERIOD = 0.1;
static const double LONGEST_PULL = 0.5;

/* A trainer's. It streams its rows, and sends them all again if the manager dies. */
struct request {
    struct process *manager;
    double sent_at;
    char rows[MOST_ROWS][ROW_SIZE + 1];
    size_t count;
    bool is_done;

    bool is_open;
    struct ry_submission submission;
    size_t sent;
    size_t answered;
    unsigned losses[MOST_ROWS];
};

struct manager {
    struct ry_queue queue;
    struct waiting_pull {
        const struct event *call;
        double asked_at;
    } pulls[MOST_PULLS];
    size_t pull_count;
};

static uint32_t connection_of(const struct world *world, const struct event *event)
{
    return event->from_life * MOST_PROCESSES + (uint32_t)(event->from - world->processes);
}

static void note_loss(void *opaque, const struct ry_chunk *chunk)
{
    struct world *world = opaque;
    struct request *request = chunk->submission->owner;
    size_t first = chunk->queued->batch.first_index + chunk->first;

    trace(world, "%zu rows from %.7s lose their verifier", chunk->count, request->rows[first]);
    world->tallies[LOST_LEASES]++;
    for (size_t i = 0; i < chunk->count; i++)
        request->losses[first + i]++;
}

static void check_result(struct world *world, struct request *request, const char *line)
{
    if (request->answered == request->sent)
        violate(world, "result %.7s is one too many", line);
    const char *row = request->rows[request->answered];
    unsigned losses = request->losses[request->answered++];

    if (memcmp(line + 1, row + 1, ROW_SIZE - 1) != 0)
        violate(world, "row %.7s got the result %.7s", row, line);
    if (*line == ABANDONED &&
        (losses < RY_LOSSES_TO_ABANDON || (*row != POISON_ROW && world->climate != ALL_FAULTS)))
        violate(world, "row %.7s became an error, after %u losses", row, losses);
    if (*line != ABANDONED && (*line != SCORED || *row == POISON_ROW))
        violate(world, "row %.7s got %.7s, which no verifier made", row, line);
    world->tallies[*row == POISON_ROW ? POISONED_ROWS : *line == SCORED ? ROWS : WRONGED_ROWS]++;
}

static void close_request(struct manager *manager, struct request *request)
{
    ry_queue_remove(&manager->queue, &request->submission);
    ry_submission_free(&request->submission);
    request->is_open = false;
}

static void collect(struct world *world, struct manager *manager, struct request *request)
{
    struct ry_buffer lines = {0};
    size_t rows = ry_submission_collect(&request->submission, &lines);

    if (request->submission.code)
        violate(world, "a request failed: %s", request->submission.refusal.message);
    if (lines.size != rows * ROW_SIZE)
        violate(world, "%zu rows got %zu results", rows, lines.size / ROW_SIZE);
    for (size_t i = 0; i < rows; i++)
        check_result(world, request, lines.data + i * ROW_SIZE);
    ry_buffer_free(&lines);
    if (request->answered < request->count)
        return;
    if (request->submission.open_rows || request->submission.open_bytes)
        violate(world, "a request that is answered still holds rows");
    request->is_done = true;
    close_request(manager, request);
}

static bool answer_pull(struct world *world, struct manager *manager, struct waiting_pull waiting)
{
    static const struct work nothing = {0};
    const struct pull *pull = waiting.call->body;
    const struct ry_chunk *chunk =
        ry_queue_lease(&manager->queue, pull->lane, connection_of(world, waiting.call),
                       waiting.asked_at, world->now);

    if (chunk) {
        struct work *work = make(world, sizeof *work);

        *work = (struct work){chunk->id, ry_arena_copy(&world->arena, ry_chunk_text(chunk)),
                              ry_chunk_is_abandoned(chunk)};
        reply(world, waiting.call, RY_OK, work);
        return true;
    }
    if (world->now - waiting.asked_at < LONGEST_PULL)
        return false;
    reply(world, waiting.call, RY_OK, &nothing);
    return true;
}

/* Those of the connection `closed` are dropped. */
static void answer_pulls(struct world *world, struct manager *manager, uint32_t closed)
{
    size_t kept = 0;

    for (size_t i = 0; i < manager->pull_count; i++)
        if (connection_of(world, manager->pulls[i].call) != closed &&
            !answer_pull(world, manager, manager->pulls[i]))
            manager->pulls[kept++] = manager->pulls[i];
    manager->pull_count = kept;
}

void serve_pull(struct world *world, struct process *self, const struct event *event)
{
    struct manager *manager = self->state;
    const struct pull *pull = event->body;
    struct waiting_pull waiting = {event, world->now};
    struct ry_submission *submission =
        pull->result ? ry_queue_complete(&manager->queue, pull->result, world->now) : NULL;

    world->tallies[DROPPED_RESULTS] += pull->result && !submission;
    if (submission)
        collect(world, manager, submission->owner);
    if (manager->pull_count == MOST_PULLS)
        reply(world, event, RY_UNAVAILABLE, NULL);
    else if (!answer_pull(world, manager, waiting))
        manager->pulls[manager->pull_count++] = waiting;
    if (manager->queue.waiting_rows)
        answer_pulls(world, manager, 0);
}

void serve_renew(struct world *world, struct process *self, const struct event *event)
{
    struct manager *manager = self->state;
    uint64_t chunk = ((const struct work *)event->body)->chunk;
    Ry__Activity activity = RY__ACTIVITY__INIT;

    activity.chunks = &chunk;
    activity.n_chunks = 1;
    activity.lanes = ry_lane_bit(RY_LANE_CODE);
    ry_queue_renew(&manager->queue, connection_of(world, event), &activity, world->now);
}

void lose_connection(struct world *world, struct process *self, const struct event *event)
{
    struct manager *manager = self->state;

    ry_queue_lose_worker(&manager->queue, connection_of(world, event), world->now);
    answer_pulls(world, manager, connection_of(world, event));
}

static void send_rows(struct world *world, struct manager *manager, struct request *request)
{
    static const Ry__Scoring scoring = RY__SCORING__INIT;

    if (!request->is_open) {
        ry_submission_init(&request->submission, &scoring, "", NULL, request);
        memset(request->losses, 0, sizeof request->losses);
        request->sent = request->answered = 0;
        request->is_open = true;
    }
    struct ry_batch batch = {.first_index = request->sent};

    for (; request->sent < request->count && batch.count < ROWS_AT_ONCE; request->sent++) {
        ry_buffer_append(&batch.text, ry_str_of(request->rows[request->sent]));
        ry_batch_add(&batch,
                     (struct ry_record){batch.count * ROW_SIZE, ROW_SIZE, request->sent + 1, NULL});
    }
    if (!ry_queue_add(&manager->queue, &request->submission, &batch, world->now))
        violate(world, "out of memory");
}

static void tick_manager(struct world *world, struct process *self, const struct event *event)
{
    struct manager *manager = self->state;

    for (struct request *request = world->requests; request < world->requests + REQUESTS; request++)
        if (request->manager == self && !request->is_done && world->now >= request->sent_at)
            send_rows(world, manager, request);
    ry_queue_expire(&manager->queue, world->now);
    answer_pulls(world, manager, 0);
    after(world, self, TICK_PERIOD, *event);
}

void start_manager(struct world *world, struct process *self)
{
    struct manager *manager = self->state = make(world, sizeof *manager);

    ry_queue_init(&manager->queue, LEASE, pick(world, 1UL << 52));
    manager->queue.on_loss = note_loss;
    manager->queue.context = world;
    after(world, self, 0, (struct event){.step = STEP(tick_manager)});
}

void end_manager(struct world *world, struct process *self)
{
    struct manager *manager = self->state;

    for (struct request *request = world->requests; request < world->requests + REQUESTS; request++)
        if (request->manager == self && request->is_open)
            close_request(manager, request);
    if (manager->queue.waiting_rows || manager->queue.isolated_leases ||
        !ry_link_is_alone(&manager->queue.leased))
        violate(world, "a queue without requests still counts rows");
    world->tallies[SECOND_COPIES] += manager->queue.second_copies;
}

/* Managers do not tell each other whom they suspect, so only a lone one gets poison. */
void plan_requests(struct world *world)
{
    bool has_poison = world->manager_count == 1 && one_in(world, 3);

    world->requests = make(world, REQUESTS * sizeof *world->requests);
    for (unsigned i = 0; i < REQUESTS; i++) {
        struct request *request = &world->requests[i];
        bool has_code = one_in(world, 2);

        request->manager = &world->processes[FIRST_MANAGER + pick(world, world->manager_count)];
        request->sent_at = between(world, world->now, world->calm_at);
        request->count = 1 + pick(world, MOST_ROWS);
        for (unsigned row = 0; row < request->count; row++)
            snprintf(request->rows[row], sizeof request->rows[row], "%c%06u\n",
                     has_code && one_in(world, 8) ? CODE_ROW : QUICK_ROW,
                     (1000 * i + row) % 1000000);
        if (has_poison && one_in(world, 2))
            *request->rows[pick(world, request->count)] = POISON_ROW;
    }
}

bool is_all_scored(const struct world *world)
{
    for (size_t i = 0; i < REQUESTS; i++)
        if (!world->requests[i].is_done)
            return false;
    return true;
}
