#include "reward-verifier/sandbox/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's interface, declared here as distributions' headers lag behind their kernels. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, ASK_VERSION = 1, RULE_PATH_BENEATH = 1 };

enum {
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_DIR = 1 << 3,
    REMOVE_DIR = 1 << 4,
    REMOVE_FILE = 1 << 5,
    MAKE_DIR = 1 << 7,
    MAKE_REG = 1 << 8,
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    IOCTL_DEV = 1 << 15,
};

enum { ALL_TCP = 3, ALL_SCOPES = 3 };

struct ruleset {
    uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_beneath {
    uint64_t access;
    int32_t parent;
};

int ry_landlock_version(struct ry_error *error)
{
    long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);

    if (version > 0)
        return (int)version;
    if (errno == EOPNOTSUPP)
        ry_fail(error, "Landlock is turned off in this kernel: add it to the boot parameter lsm=");
    else
        ry_fail_errno(error, "Landlock is not available (it needs Linux 5.13, and in a container a "
                             "seccomp profile that allows it, as Docker's does from version 23)");
    return 0;
}

/* All that this version can deny. Seccomp denies the network and signals on any. */
static struct ruleset handled_by(int version)
{
    uint64_t first_unknown = version >= 5   ? IOCTL_DEV << 1
                             : version >= 3 ? IOCTL_DEV
                             : version == 2 ? TRUNCATE
                                            : REFER;

    return (struct ruleset){first_unknown - 1, version >= 4 ? ALL_TCP : 0,
                            version >= 6 ? ALL_SCOPES : 0};
}

static bool allow(int ruleset, const char *path, uint64_t access, struct ry_error *error)
{
    struct path_beneath rule = {access, open(path, O_PATH | O_CLOEXEC)};
    struct stat status;
    bool ok = rule.parent >= 0 && fstat(rule.parent, &status) == 0;

    if (ok && !S_ISDIR(status.st_mode))
        rule.access &= READ_FILE | WRITE_FILE;
    ok = (ok && syscall(ADD_RULE, ruleset, RULE_PATH_BENEATH, &rule, 0) == 0) ||
         ry_fail_errno(error, "cannot make a Landlock rule for %s", path);
    if (rule.parent >= 0)
        close(rule.parent);
    return ok;
}

int ry_landlock_ruleset(int version, const char *readable, const char *scratch,
                        struct ry_error *error)
{
    const uint64_t own = READ_FILE | READ_DIR | WRITE_FILE | TRUNCATE | MAKE_REG | MAKE_DIR |
                         REMOVE_FILE | REMOVE_DIR | REFER;
    struct ruleset handled = handled_by(version);
    int ruleset = (int)syscall(CREATE_RULESET, &handled, sizeof handled, 0);

    if (ruleset < 0) {
        ry_fail_errno(error, "cannot make a Landlock ruleset");
        return -1;
    }
    bool ok = allow(ruleset, scratch, own & handled.files, error) &&
              allow(ruleset, "/dev/null", READ_FILE | WRITE_FILE, error);

    for (const char *path = readable; ok && *path; path += strlen(path) + 1)
        ok = allow(ruleset, path, READ_FILE | READ_DIR, error);
    if (!ok)
        close(ruleset);
    return ok ? ruleset : -1;
}
