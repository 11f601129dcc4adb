/* world.h: a whole cluster in one thread, on a virtual clock and network. Its decisions are the
 * services' own code; the files here stand in for their threads, sockets and disks. Everything that
 * happens follows from one seed. */
#ifndef RY_TESTS_SIMULATION_WORLD_H
#define RY_TESTS_SIMULATION_WORLD_H

#include "common/base/text.h"
#include "common/service/kinds.h"
#include "common/service/membership.h"
#include "common/service/resource_request.h"
#include "scheduler/registry.h"

enum {
    MOST_NODES = 3,
    GPUS = 4, /* On each node. */
    MOST_MANAGERS = 2,
    USUAL_VERIFIERS = 5,              /* At most. */
    MOST_VERIFIERS = RY_FEW_SERVICES, /* With the others, enough that notices are held back. */
    MOST_PROCESSES = 2 + MOST_MANAGERS + MOST_VERIFIERS,
    PULLERS = 3, /* A verifier's, for each manager. */
    RUNS = 3,
    MOST_CALLS = 2 + MOST_MANAGERS * PULLERS,
};

/* The first processes. Further managers follow, and then the verifiers. */
enum { SCHEDULER, PLACEMENT, FIRST_MANAGER };

/* A process has one call open in each of these. */
enum { BEAT_CALL, CLAIMS_CALL, FIRST_PULL_CALL };

/* What a run must have seen to prove anything. */
enum tally {
    STEPS,
    CROWDS,
    CRASHES,
    SCHEDULER_CRASHES,
    PAUSES,
    PARTITIONS,
    MOVES,
    LOST_MESSAGES,
    DOUBLED_MESSAGES,
    LATE_MESSAGES,
    ROWS,
    LOST_LEASES,
    SECOND_COPIES,
    DROPPED_RESULTS,
    POISONED_ROWS,
    RETURNS,
    REFUSED_BEATS,
    QUOTAS_SET,
    QUOTAS_REFUSED,
    GRANTS,
    OVERTAKEN_CLAIMS,
    RESERVATIONS,
    GROUPS_KEPT,
    GROUPS_DROPPED,
    ENGINE_FAULTS,
    ENGINE_PAUSES,
    ROLLBACKS,
    STALE_SAMPLES,
    OVERTAKING_SCORES,
    VOID_ANSWERS,
    RUN_CRASHES,
    RESTORED_SAMPLES,
    SHORT_JOBS,
    WRONGED_ROWS, /* This alone need not be seen. */
    TALLY_COUNT,
};

struct world;
struct process;
struct event;

struct step {
    const char *name;
    void (*take)(struct world *world, struct process *self, const struct event *event);
};

#define STEP(function) ((struct step){#function, function})

struct event {
    struct step step;
    struct process *to; /* NULL for the world itself. */
    unsigned to_life;
    struct process *from; /* NULL for a timer. */
    unsigned from_life;
    const void *body; /* In the world's arena. NULL in a reply that failed. */
    size_t number;

    /* A call's, and its reply's. `number` is then its place in the caller's `calls`. */
    uint64_t call;
    struct step on_reply;
    enum ry_code code;
};

/* Thousandths of each GPU of one node. */
struct devices {
    int of[GPUS];
};

struct process {
    enum ry_kind kind;
    size_t node;
    char name[8];
    bool keeps_id; /* Across restarts, as with --id. */
    bool runs_code;
    Ry__Report flags; /* What every life of it reports. */
    double cut_off_until;

    unsigned life;
    bool is_running;
    double paused_until;
    uint64_t calls[MOST_CALLS];
    void *state; /* Its kind's. */

    Ry__Report report;
    struct ry_membership membership;
    const Ry__Assignment *assignment; /* NULL before the first. */
    double beat_at;
    size_t next_beat; /* Timers with another number are void. */
    bool is_hurried;
    double used_cpus;

    /* For the invariants. */
    struct confirmed {
        bool is_set;
        double joined_at;
        double gpus;
        struct devices devices;
    } confirmed; /* What placement told the scheduler that now runs. */
    bool must_keep_gpus;
};

/* A reservation as its trainer was told of it, and as placement's disk has it. */
struct run {
    double expires_at;
    const Ry__Reservation *reservation;
    struct ry_str file;
};

struct world {
    uint64_t seed;
    uint64_t draws;
    bool is_traced;
    uint64_t digest; /* Of the trace, printed or not. */
    uint64_t *tallies;
    struct ry_arena arena;

    double now;
    struct queued *agenda;
    size_t queued;
    uint64_t sequence;

    enum climate { NO_FAULTS, HEAD_RESTARTS, ALL_FAULTS } climate;
    double calm_at;     /* The faults, and the operators' changes, end here. */
    double error_share; /* Of messages that are lost, and as many doubled, and as many late. */
    bool code_is_slow;
    bool detects_too_little; /* Of a node's CPUs. */
    double split_until;
    size_t split_node;

    Ry__Node *nodes[MOST_NODES];
    size_t node_count;
    struct process processes[MOST_PROCESSES];
    size_t process_count;
    size_t manager_count;

    struct ry_overrides *saved_overrides;
    struct run runs[RUNS];
    struct request *requests;
    double last_end_at;   /* Of a process that was not just being refused. */
    double settled_since; /* 0 while it is not. */
    bool is_over;
};

/* agenda.c: chance, time and the network. */

size_t pick(struct world *world, size_t limit);
double between(struct world *world, double least, double most);
bool one_in(struct world *world, size_t times);

/* Zeroed, and freed with the world. */
void *make(struct world *world, size_t size);
const void *copy_of(struct world *world, const ProtobufCMessage *message);

void trace(struct world *world, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void violate(const struct world *world, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A timer of `self`, which dies with it; or of the world, for NULL. */
void after(struct world *world, struct process *self, double delay, struct event event);

void send_to(struct world *world, struct process *self, struct process *to, struct event event);

/* `on_reply` is taken once: with the reply, or at the timeout. `to` is NULL for nobody. */
void call(struct world *world, struct process *self, struct process *to, double timeout,
          struct event request);

/* The same, to whoever has that address now. */
void call_at(struct world *world, struct process *self, const char *address, double timeout,
             struct event request);
void reply(struct world *world, const struct event *request, enum ry_code code, const void *body);

void take_next_step(struct world *world);

/* process.c: what every service does. */

void start_process(struct world *world, struct process *process);
void crash(struct world *world, struct process *process, double downtime);
void leave(struct world *world, struct process *process, double downtime);
void end_process(struct world *world, struct process *process);
void hear_notice(struct world *world, struct process *self, const struct event *event);
void move(struct world *world, struct process *process);

/* The one that has, or once had, this address. */
struct process *process_at(struct world *world, const char *address);

/* scheduler.c */

void start_scheduler(struct world *world, struct process *self);
void end_scheduler(struct world *world, struct process *self);
void serve_heartbeat(struct world *world, struct process *self, const struct event *event);
void serve_leave(struct world *world, struct process *self, const struct event *event);
void serve_set_quota(struct world *world, struct process *self, const struct event *event);

/* NULL while the scheduler is down. */
struct ry_registry *registry_of(const struct world *world);

/* placement.c */

void start_placement(struct world *world, struct process *self);
void end_placement(struct process *self);
void serve_claims(struct world *world, struct process *self, const struct event *event);
void serve_reserve(struct world *world, struct process *self, const struct event *event);
void serve_release(struct world *world, struct process *self, const struct event *event);

/* manager.c, which also has the trainers that send it rows, and checks what they get. */

void start_manager(struct world *world, struct process *self);
void end_manager(struct world *world, struct process *self);
void plan_requests(struct world *world);
bool is_all_scored(const struct world *world);

/* verifier.c */

void start_verifier(struct world *world, struct process *self);
void end_verifier(struct world *world, struct process *self);
void assign_verifier(struct world *world, struct process *self);

/* scenario.c: the cluster, its faults and its operators. Returns the digest of the trace. */

uint64_t simulate(uint64_t seed, bool is_traced, uint64_t *tallies);

/* rollouts.c: the same for one rollout job, which has a world of its own. */
uint64_t simulate_rollouts(uint64_t seed, bool is_traced, uint64_t *tallies);

/* invariants.c. A check that fails ends the program. */

void check_resources(struct world *world);
void check_assignment(const struct world *world, const struct process *process,
                      const Ry__Assignment *next);
void check_ports(const struct world *world);
void note_grants(struct world *world, const Ry__GpuGrants *grants);

/* Why quotas have not converged; NULL if they have. */
const char *find_unsettled(struct world *world);

#endif
