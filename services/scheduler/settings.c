#include "scheduler/settings.h"

#define AT(member) offsetof(struct ry_scheduler_settings, member)

enum { MOST_VERIFIERS = 256 };

static bool read_verifiers(const char *text, void *value, struct ry_error *error)
{
    return ry_read_whole(text, 1, MOST_VERIFIERS, value) ||
           ry_fail(error, "must be a whole number from 1 to %d, not \"%s\"", MOST_VERIFIERS, text);
}

static bool read_rows(const char *text, void *value, struct ry_error *error)
{
    double *rows = value;

    return (ry_read_number(text, rows) && *rows >= 1 && *rows <= 1e9) ||
           ry_fail(error, "must be a number from 1 to 1e9, not \"%s\"", text);
}

static bool check_range(const struct ry_settings *settings, struct ry_error *error)
{
    const struct ry_scheduler_settings *own = settings->own;

    return own->scaling.least <= own->scaling.most ||
           ry_fail(error, "--min-verifiers is %u, which is above --max-verifiers, %u",
                   own->scaling.least, own->scaling.most);
}

static const struct ry_setting table[] = {
    {"--docker-socket", "PATH", ry_setting_text, AT(docker_socket), NULL,
     "Docker's socket, to cap and scale the compose stack"},
    {"--docker-container", "NAME", ry_setting_name, AT(docker_container), NULL,
     "the scheduler's own container (default: the host name)"},
    {"--min-verifiers", "N", read_verifiers, AT(scaling.least), "1",
     "the fewest verifiers to scale down to"},
    {"--max-verifiers", "N", read_verifiers, AT(scaling.most), "4",
     "the most verifiers to scale up to"},
    {"--scale-backlog", "ROWS", read_rows, AT(scaling.backlog), "32",
     "add verifiers above this many waiting rows per verifier"},
    {"--scale-calm", "TIME", ry_setting_duration, AT(scaling.calm), "2m",
     "remove a verifier after this long with a low backlog"},
    {0},
};

const struct ry_own_settings ry_scheduler_own_settings = {
    .size = sizeof(struct ry_scheduler_settings),
    .groups = {{.table = table}},
    .finish = check_range,
};
