#include "common/service/member.h"

#include "common/base/clock.h"
#include "common/base/thread.h"
#include "common/os/host.h"
#include "common/rpc/notices.h"
#include "common/service/identity.h"
#include "common/service/membership.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const double SHORTEST_SAMPLE = 0.4;

struct ry_member {
    struct ry_service *service;
    struct ry_rpc_client *scheduler; /* NULL for a service that runs alone. */
    struct ry_subscriber *notices;
    struct ry_ticker ticker;

    /* The ticker's own. */
    struct ry_identity identity;
    double beat_at;
    double sampled_at;
    double sampled_cpu;
    double sampled_throttling;

    pthread_mutex_t lock;
    struct ry_membership membership; /* Only the ticker writes it. */
    Ry__Assignment *assignment;
    Ry__Cluster *cluster;
    Ry__Usage usage;
    struct ry_error trouble; /* Empty for none. */
    bool was_refused;
};

static void hear(void *opaque, const void *notice)
{
    struct ry_member *member = opaque;

    pthread_mutex_lock(&member->lock);
    bool is_behind = ry_membership_is_behind(&member->membership, notice);

    pthread_mutex_unlock(&member->lock);
    if (is_behind)
        ry_ticker_hurry(&member->ticker);
}

static void sample_usage(struct ry_member *member)
{
    struct ry_governor *governor = &member->service->governor;
    double now = ry_now();
    double elapsed = now - member->sampled_at;

    if (elapsed < SHORTEST_SAMPLE)
        return;
    double cpu = ry_governor_cpu_seconds(governor);
    double throttling = ry_governor_throttled_seconds(governor) + ry_cgroup_capped_seconds("");

    pthread_mutex_lock(&member->lock);
    member->usage.cpus = (cpu - member->sampled_cpu) / elapsed;
    member->usage.throttled = fmin(1, (throttling - member->sampled_throttling) / elapsed);
    pthread_mutex_unlock(&member->lock);
    member->sampled_at = now;
    member->sampled_cpu = cpu;
    member->sampled_throttling = throttling;
}

static Ry__DiskUsage *disk_usage(struct ry_disk_monitor *monitor, struct ry_arena *arena)
{
    struct ry_disk_reading reading = ry_disk_monitor_read(monitor);
    Ry__DiskUsage *disk = ry_message_new(&ry__disk_usage__descriptor, arena);

    if (!disk)
        return NULL;
    disk->directory = ry_message_text(reading.directory);
    disk->free_bytes = reading.free_bytes;
    disk->total_bytes = reading.total_bytes;
    disk->free_inodes = reading.free_inodes;
    disk->total_inodes = reading.total_inodes;
    disk->trouble = ry_message_text(ry_arena_format(arena, "%s", reading.trouble.message));
    return disk;
}

static Ry__Usage current_usage(struct ry_member *member, struct ry_arena *arena)
{
    const struct ry_service *service = member->service;

    pthread_mutex_lock(&member->lock);
    Ry__Usage usage = member->usage;

    pthread_mutex_unlock(&member->lock);
    usage.memory_bytes = (uint64_t)ry_process_memory();
    usage.disk = service->disk ? disk_usage(service->disk, arena) : NULL;
    if (service->type->measure)
        service->type->measure(service->state, &usage, arena);
    return usage;
}

static bool apply(struct ry_member *member, const Ry__Assignment *assignment)
{
    struct ry_service *service = member->service;
    Ry__Assignment *copy = ry_message_copy(&assignment->base);
    const Ry__Quota *quota = assignment->quota;

    if (!copy)
        return false;
    ry_governor_limit(&service->governor, quota->cpu_limit, quota->cpu_limit > quota->cpus);
    if (service->type->assign)
        service->type->assign(service->state, assignment);
    pthread_mutex_lock(&member->lock);
    ry_message_free(member->assignment);
    member->assignment = copy;
    pthread_mutex_unlock(&member->lock);
    member->identity.report.held = copy->quota->devices;
    member->identity.report.n_held = copy->quota->n_devices;
    return true;
}

static bool apply_own_ask(struct ry_member *member)
{
    const Ry__Report *report = &member->identity.report;
    Ry__Assignment assignment = RY__ASSIGNMENT__INIT;
    Ry__Quota quota = RY__QUOTA__INIT;
    double memory = report->own_memory_limit > 0 ? report->own_memory_limit
                                                 : (double)report->node->memory_bytes;

    quota.cpus = ry_is_explicit(member->identity.ask.cpus)
                     ? member->identity.ask.cpus
                     : fmin(report->node->cpus, ry_process_cpu_limit());
    quota.cpu_limit = quota.cpus;
    quota.memory_bytes = (uint64_t)(ry_is_explicit(member->identity.ask.memory_bytes)
                                        ? member->identity.ask.memory_bytes
                                        : memory);
    assignment.quota = &quota;
    return apply(member, &assignment);
}

/* Logs only a change. */
static void set_trouble(struct ry_member *member, const char *message)
{
    pthread_mutex_lock(&member->lock);
    bool is_new = strcmp(member->trouble.message, message) != 0;

    ry_fail(&member->trouble, "%s", message);
    pthread_mutex_unlock(&member->lock);
    if (is_new && *message)
        RY_LOG(&member->service->log, RY_WARNING, "not in the cluster",
               ry_log_text("reason", message));
    else if (is_new)
        RY_LOG(&member->service->log, RY_INFO, "in touch with the scheduler");
}

static void give_up_gpus(struct ry_member *member)
{
    Ry__Assignment assignment = *member->assignment;
    Ry__Quota quota = *assignment.quota;

    quota.n_devices = 0;
    assignment.quota = &quota;
    if (member->assignment->quota->n_devices)
        apply(member, &assignment);
}

static void take_refusal(struct ry_member *member, const char *reason, bool is_hopeless)
{
    struct ry_error refusal;

    ry_fail(&refusal, "the scheduler refused: %s", reason);
    set_trouble(member, refusal.message);
    give_up_gpus(member);
    if (!is_hopeless)
        return;
    pthread_mutex_lock(&member->lock);
    if (!member->was_refused && !member->service->is_draining)
        kill(getpid(), SIGTERM);
    member->was_refused = true;
    pthread_mutex_unlock(&member->lock);
}

static void take_silence(struct ry_member *member, const char *reason)
{
    const struct ry_service *service = member->service;
    struct ry_error silence;

    ry_fail(&silence,
            "the scheduler cannot be reached, so quotas and members stay as they were: %s", reason);
    if (!service->type->works_alone || service->settings.names_scheduler ||
        member->membership.is_admitted)
        set_trouble(member, silence.message);
}

static void remember_cluster(struct ry_member *member, struct ry_arena *arena)
{
    Ry__Empty nothing = RY__EMPTY__INIT;
    struct ry_error ignored;
    enum ry_code code;
    const Ry__Cluster *cluster = ry_member_call(
        member, (struct ry_rpc_request){"GetCluster", &nothing.base, RY_BEAT_TIMEOUT, NULL}, arena,
        &code, &ignored);

    if (!cluster)
        return;
    pthread_mutex_lock(&member->lock);
    ry_message_free(member->cluster);
    member->cluster = ry_message_copy(&cluster->base);
    ry_membership_take_members(&member->membership, cluster->n_members, ry_now());
    pthread_mutex_unlock(&member->lock);
}

static void take_reply(struct ry_member *member, Ry__Assignment *assignment, enum ry_code code,
                       struct ry_error *reason, struct ry_arena *arena)
{
    pthread_mutex_lock(&member->lock);
    enum ry_beat_outcome outcome =
        ry_membership_take(&member->membership, assignment, code, ry_now(), reason);

    pthread_mutex_unlock(&member->lock);
    if (assignment && outcome == RY_BEAT_ASSIGNED) {
        ry_locate_peers(assignment, &member->service->settings.scheduler, arena);
        if (apply(member, assignment))
            set_trouble(member, "");
        if (member->service->type->shows_cluster &&
            ry_membership_wants_members(&member->membership, ry_now()))
            remember_cluster(member, arena);
    } else if (outcome == RY_BEAT_UNANSWERED) {
        take_silence(member, reason->message);
    } else {
        take_refusal(member, reason->message, outcome == RY_BEAT_HOPELESS);
    }
}

static void beat(void *opaque)
{
    struct ry_member *member = opaque;
    struct ry_arena arena = {0};
    struct ry_error error;
    enum ry_code code;

    ry_sleep(fmax(0, member->beat_at + RY_SHORTEST_BEAT - ry_now()));
    member->beat_at = ry_now();
    ry_governor_charge(&member->service->governor);
    sample_usage(member);
    if (!member->scheduler)
        return;
    struct ry_address own;
    bool knows_own = ry_rpc_client_follow_address(member->scheduler, &own);

    if (!ry_identity_find_address(&member->identity, member->service, knows_own ? &own : NULL)) {
        take_silence(member, "its name does not resolve");
        return;
    }
    Ry__Usage usage = current_usage(member, &arena);

    member->identity.report.usage = &usage;
    member->identity.report.is_draining = member->service->is_draining;
    Ry__Assignment *assignment = ry_rpc_call(
        member->scheduler,
        (struct ry_rpc_request){"Heartbeat", &member->identity.report.base, RY_BEAT_TIMEOUT, NULL},
        &arena, &code, &error);

    member->identity.report.usage = NULL;
    take_reply(member, assignment, code, &error, &arena);
    member->ticker.period = ry_membership_pause(&member->membership);
    ry_arena_free(&arena);
}

static bool dial_scheduler(struct ry_member *member, struct ry_error *error)
{
    const struct ry_service *service = member->service;
    struct ry_address address = service->settings.scheduler;
    bool is_inner = service->is_embedded || service->type->hosts_scheduler;

    if (!is_inner && strcmp(address.host, "none") == 0)
        return true;
    member->scheduler =
        ry_rpc_client_new(&ry__scheduler__descriptor,
                          is_inner ? RY_INNER_SCHEDULER : ry_address_url("tcp", &address).text,
                          service->settings.token, error);
    address.port++;
    if (member->scheduler)
        member->notices =
            ry_subscriber_new(is_inner ? RY_INNER_NOTICES : ry_address_url("tcp", &address).text,
                              &ry__notice__descriptor, hear, member, error);
    return member->notices != NULL;
}

struct ry_member *ry_member_new(struct ry_service *service, struct ry_error *error)
{
    struct ry_member *member = ry_allocate(sizeof *member, error);

    if (!member)
        return NULL;
    member->service = service;
    member->sampled_at = ry_now();
    member->sampled_cpu = ry_governor_cpu_seconds(&service->governor);
    member->sampled_throttling = ry_cgroup_capped_seconds("");
    ry__usage__init(&member->usage);
    pthread_mutex_init(&member->lock, NULL);
    ry_ticker_init(&member->ticker, beat, member, ry_membership_pause(&member->membership));
    if (((ry_identity_init(&member->identity, service) && apply_own_ask(member)) ||
         ry_fail(error, "out of memory")) &&
        dial_scheduler(member, error))
        return member;
    ry_member_free(member);
    return NULL;
}

bool ry_member_start(struct ry_member *member, struct ry_error *error)
{
    return ry_ticker_start(&member->ticker, error);
}

bool ry_member_was_refused(struct ry_member *member, struct ry_error *error)
{
    pthread_mutex_lock(&member->lock);
    bool was_refused = member->was_refused;

    if (was_refused)
        *error = member->trouble;
    pthread_mutex_unlock(&member->lock);
    return was_refused;
}

void ry_member_hurry(struct ry_member *member)
{
    ry_ticker_hurry(&member->ticker);
}

Ry__Member *ry_member_describe(struct ry_member *member, struct ry_arena *arena)
{
    Ry__Member self = RY__MEMBER__INIT;
    Ry__Usage usage = current_usage(member, arena);

    self.id = member->identity.report.id;
    self.kind = member->identity.report.kind;
    self.node = member->identity.report.node->name;
    self.state = ry_message_text(member->service->is_draining ? "draining" : "up");
    self.version = member->identity.report.version;
    self.usage = &usage;
    pthread_mutex_lock(&member->lock);
    self.quota = member->assignment->quota;
    self.ask = member->assignment->ask ? member->assignment->ask : &member->identity.ask;
    Ry__Member *copy = ry_message_copy_to(&self.base, arena);

    pthread_mutex_unlock(&member->lock);
    return copy;
}

const char *ry_member_trouble(struct ry_member *member, struct ry_arena *arena)
{
    pthread_mutex_lock(&member->lock);
    const char *trouble =
        *member->trouble.message ? ry_arena_format(arena, "%s", member->trouble.message) : NULL;

    pthread_mutex_unlock(&member->lock);
    return trouble;
}

Ry__Cluster *ry_member_last_cluster(struct ry_member *member, struct ry_arena *arena)
{
    pthread_mutex_lock(&member->lock);
    Ry__Cluster *copy = member->cluster ? ry_message_copy_to(&member->cluster->base, arena) : NULL;

    pthread_mutex_unlock(&member->lock);
    return copy;
}

void *ry_member_call(struct ry_member *member, struct ry_rpc_request request,
                     struct ry_arena *arena, enum ry_code *code, struct ry_error *error)
{
    if (member->scheduler && ry_rpc_client_is_connected(member->scheduler))
        return ry_rpc_call(member->scheduler, request, arena, code, error);
    *code = member->scheduler
                ? ry_refuse(error, RY_UNAVAILABLE, "the scheduler at %s cannot be reached",
                            ry_rpc_client_url(member->scheduler))
                : ry_refuse(error, RY_UNAVAILABLE, "this service runs without a scheduler");
    return NULL;
}

void ry_member_leave(struct ry_member *member)
{
    struct ry_arena arena = {0};
    struct ry_error ignored; /* The scheduler will expire it anyway. */
    enum ry_code code;

    ry_ticker_stop(&member->ticker);
    ry_member_call(
        member,
        (struct ry_rpc_request){"Leave", &member->identity.report.base, RY_BEAT_TIMEOUT, NULL},
        &arena, &code, &ignored);
    ry_arena_free(&arena);
}

void ry_member_free(struct ry_member *member)
{
    if (!member)
        return;
    ry_subscriber_free(member->notices);
    ry_rpc_client_free(member->scheduler);
    ry_message_free(member->assignment);
    ry_message_free(member->cluster);
    free(member);
}
