#include "common/service/data_directory.h"

#include "common/os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADVICE "name a directory with --data, or pass --temporary"

enum { MOST_WITHOUT_PORT = 256 };

enum outcome { LOCKED, IN_USE, FAILED };

static bool needs_directory(const struct ry_service *service)
{
    return service->type->locks_data && !service->settings.is_temporary;
}

/* The kernel drops the lock when the process dies, however it dies. */
static enum outcome lock(struct ry_service *service, const char *directory, struct ry_error *error)
{
    const char *kind = ry_kind_name(service->type->kind);

    if (!ry_make_directories(directory, error))
        return FAILED;
    service->data_lock = open(ry_arena_format(&service->arena, "%s/%s.lock", directory, kind),
                              O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (service->data_lock < 0) {
        ry_fail_errno(error, "cannot write in the data directory %s", directory);
        return FAILED;
    }
    if (flock(service->data_lock, LOCK_EX | LOCK_NB) == 0)
        return LOCKED;
    if (errno != EWOULDBLOCK) {
        ry_fail_errno(error, "cannot lock the data directory %s", directory);
        return FAILED;
    }
    ry_fail(error, "another %s is using %s; give each its own --data%s", kind, directory,
            service->settings.data ? "" : ", or its own port with --http");
    return IN_USE;
}

/* All or none. */
static enum outcome lock_all(struct ry_service *services, size_t count, const char *usual,
                             struct ry_error *error)
{
    enum outcome outcome = LOCKED;

    for (struct ry_service *each = services; outcome == LOCKED && each < services + count; each++)
        if (needs_directory(each))
            outcome = lock(each, each->settings.data ? each->settings.data : usual, error);
    for (struct ry_service *each = services; each < services + count; each++) {
        if (outcome != LOCKED)
            ry_data_directory_release(each);
        else if (needs_directory(each) && !each->settings.data)
            each->settings.data = usual;
    }
    return outcome;
}

/* Prompts and samples are nobody else's business. */
static bool make_state_home(const char *home, struct ry_error *error)
{
    struct ry_path parent = ry_path_in(home, "");
    struct ry_error cause;

    parent.text[ry_str_find_last(ry_str_of(home), "/")] = '\0';
    return (ry_make_directories(parent.text, &cause) &&
            (mkdir(home, 0700) == 0 || errno == EEXIST ||
             ry_fail_errno(&cause, "cannot create the directory %s", home))) ||
           ry_fail(error, "%s; " ADVICE, cause.message);
}

/* Two services on one machine differ in their port, and a restarted one has the port that it had.
 * Port 0 tells none apart, so each takes the first directory that is not in use. */
static bool claim_by_port(struct ry_service *services, size_t count, const char *home,
                          struct ry_error *error)
{
    unsigned port = services->settings.http.port;
    enum outcome outcome = IN_USE;

    if (!home)
        return ry_fail(error, "neither XDG_STATE_HOME nor HOME names a place for state; " ADVICE);
    if (!make_state_home(home, error))
        return false;
    for (unsigned place = 1; outcome == IN_USE && place <= (port ? 1 : MOST_WITHOUT_PORT); place++)
        outcome = lock_all(services, count,
                           ry_arena_format(&services->arena, port ? "%s/port-%u" : "%s/any-port-%u",
                                           home, port ? port : place),
                           error);
    return outcome == LOCKED;
}

bool ry_data_directories_claim(struct ry_service *services, size_t count, struct ry_error *error)
{
    for (const struct ry_service *each = services; each < services + count; each++)
        if (needs_directory(each) && !each->settings.data)
            return claim_by_port(services, count, each->settings.state_home, error);
    return lock_all(services, count, "", error) == LOCKED;
}

bool ry_data_directories_monitor(struct ry_service *services, size_t count, struct ry_error *error)
{
    for (struct ry_service *each = services; each < services + count; each++) {
        bool is_due = each->data_lock >= 0;

        for (const struct ry_service *other = services; is_due && other < each; other++)
            is_due = !other->disk || strcmp(other->settings.data, each->settings.data) != 0;
        if (is_due && !(each->disk = ry_disk_monitor_start(
                            each->settings.data, each->type->space_advice, &each->log, error)))
            return false;
    }
    return true;
}

void ry_data_directory_release(struct ry_service *service)
{
    ry_disk_monitor_stop(service->disk);
    service->disk = NULL;
    if (service->data_lock >= 0)
        close(service->data_lock);
    service->data_lock = -1;
}
