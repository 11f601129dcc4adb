/* Chance, the clock, and a network that loses, doubles, delays and reorders. */
#include "common/rpc/message.h"
#include "tests/simulation/world.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_QUEUED = 1 << 14 };

static const double LATENCY = 0.001;
static const double LONGEST_DELAY = 4;

/* The agenda is a heap of these. */
struct queued {
    double at;
    uint64_t sequence;
    const struct event *event;
};

static uint64_t draw(struct world *world)
{
    return ry_hash_mix(ry_hash_mix(RY_HASH_SEED, world->seed), ry_hash_mix(1, ++world->draws));
}

double between(struct world *world, double least, double most)
{
    return least + (most - least) * (double)(draw(world) >> 11) * 0x1p-53;
}

size_t pick(struct world *world, size_t limit)
{
    return (size_t)between(world, 0, (double)limit);
}

bool one_in(struct world *world, size_t times)
{
    return pick(world, times) == 0;
}

void *make(struct world *world, size_t size)
{
    void *memory = ry_arena_array(&world->arena, 1, size);

    if (!memory)
        violate(world, "out of memory");
    return memory;
}

const void *copy_of(struct world *world, const ProtobufCMessage *message)
{
    const void *copy = ry_message_copy_to(message, &world->arena);

    if (!copy)
        violate(world, "out of memory");
    return copy;
}

void trace(struct world *world, const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    world->digest = ry_hash_text(world->digest, ry_str_of(line));
    if (world->is_traced)
        printf("%9.4f * %s\n", world->now, line);
}

void violate(const struct world *world, const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "at %.4f s: %s\n", world->now, line);
    _Exit(EXIT_FAILURE);
}

static bool is_sooner(struct queued a, struct queued b)
{
    return a.at != b.at ? a.at < b.at : a.sequence < b.sequence;
}

static void push(struct world *world, double when, const struct event *event)
{
    struct queued item = {when, world->sequence++, event};
    size_t at = world->queued++;

    if (!world->agenda)
        world->agenda = ry_arena_alloc(&world->arena, MOST_QUEUED * sizeof item);
    if (!world->agenda || at == MOST_QUEUED)
        violate(world, "messages multiply without bound");
    for (; at > 0 && is_sooner(item, world->agenda[(at - 1) / 2]); at = (at - 1) / 2)
        world->agenda[at] = world->agenda[(at - 1) / 2];
    world->agenda[at] = item;
}

static struct queued pop(struct world *world)
{
    struct queued *heap = world->agenda;
    struct queued first = heap[0];
    struct queued last = heap[--world->queued];
    size_t at = 0;

    for (size_t child = 1; child < world->queued; at = child, child = 2 * child + 1) {
        child += child + 1 < world->queued && is_sooner(heap[child + 1], heap[child]);
        if (!is_sooner(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void enqueue(struct world *world, double delay, const struct event *event)
{
    push(world, world->now + delay, memcpy(make(world, sizeof *event), event, sizeof *event));
}

void after(struct world *world, struct process *self, double delay, struct event event)
{
    event.to = self;
    event.to_life = self ? self->life : 0;
    enqueue(world, delay, &event);
}

static bool are_parted(const struct world *world, const struct process *a, const struct process *b)
{
    return world->now < a->cut_off_until || world->now < b->cut_off_until ||
           (world->now < world->split_until &&
            (a->node == world->split_node) != (b->node == world->split_node));
}

static bool goes_wrong(struct world *world)
{
    return world->now < world->calm_at && between(world, 0, 1) < world->error_share;
}

/* It varies, so that messages also overtake each other where nothing goes wrong. */
static double usual_latency(struct world *world)
{
    return between(world, LATENCY / 2, 2 * LATENCY);
}

/* A partition either drops a message or, as TCP does, holds it back. */
static void transmit(struct world *world, const struct event *event)
{
    bool is_remote = event->from != event->to;
    bool is_parted = is_remote && are_parted(world, event->from, event->to);

    if (is_remote && (is_parted ? !one_in(world, 8) : goes_wrong(world))) {
        world->tallies[LOST_MESSAGES]++;
        return;
    }
    bool is_late = is_parted || (is_remote && goes_wrong(world));

    world->tallies[LATE_MESSAGES] += is_late;
    enqueue(world, is_late ? between(world, is_parted, LONGEST_DELAY) : usual_latency(world),
            event);
    if (is_remote && !is_parted && goes_wrong(world)) {
        world->tallies[DOUBLED_MESSAGES]++;
        enqueue(world, between(world, LATENCY, LONGEST_DELAY), event);
    }
}

void send_to(struct world *world, struct process *self, struct process *to, struct event event)
{
    event.from = self;
    event.from_life = self->life;
    event.to = to;
    event.to_life = to->life;
    if (to->is_running)
        transmit(world, &event);
}

static struct event reply_to(const struct event *request, enum ry_code code, const void *body)
{
    return (struct event){.step = request->on_reply,
                          .body = body,
                          .number = request->number,
                          .call = request->call,
                          .code = code};
}

void call(struct world *world, struct process *self, struct process *to, double timeout,
          struct event request)
{
    request.call = self->calls[request.number] = ++world->sequence;
    if (to && to->is_running) {
        send_to(world, self, to, request);
        after(world, self, timeout, reply_to(&request, RY_DEADLINE_EXCEEDED, NULL));
    } else {
        after(world, self, between(world, 0.05, 0.5), reply_to(&request, RY_UNAVAILABLE, NULL));
    }
}

void call_at(struct world *world, struct process *self, const char *address, double timeout,
             struct event request)
{
    struct process *to = process_at(world, address);

    call(world, self, strcmp(to->report.address, address) == 0 ? to : NULL, timeout, request);
}

void reply(struct world *world, const struct event *request, enum ry_code code, const void *body)
{
    if (request->from->life == request->from_life)
        send_to(world, request->to, request->from, reply_to(request, code, body));
}

/* What waited for a paused process is taken in any order, as its threads wake. */
static bool is_deliverable(struct world *world, const struct event *event)
{
    struct process *to = event->to;
    bool is_reply = event->call && !event->on_reply.take;

    if (!to->is_running || to->life != event->to_life ||
        (is_reply && to->calls[event->number] != event->call))
        return false;
    if (world->now < to->paused_until) {
        push(world, to->paused_until + between(world, 0, 5 * LATENCY), event);
        return false;
    }
    if (is_reply)
        to->calls[event->number] = 0;
    return true;
}

void take_next_step(struct world *world)
{
    const struct event *event;

    do {
        struct queued next = pop(world);

        world->now = next.at;
        event = next.event;
    } while (event->to && !is_deliverable(world, event));
    world->tallies[STEPS]++;
    world->digest = ry_hash_mix(ry_hash_mix(world->digest, (uint64_t)(world->now * 1e9)),
                                world->sequence + event->code);
    if (world->is_traced)
        printf("%9.4f %-8s %-18s %-4s %s\n", world->now, event->to ? event->to->report.id : "",
               event->step.name, event->from ? event->from->name : "", event->code ? "failed" : "");
    event->step.take(world, event->to, event);
}
