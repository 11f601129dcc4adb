#include "reward-verifier/sandbox/confinement.h"

#include "reward-verifier/sandbox/landlock.h"
#include "reward-verifier/sandbox/syscall_filter.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

bool ry_confinement_prepare(struct ry_confinement *confinement, struct ry_error *error)
{
    confinement->landlock_version = ry_landlock_version(error);
    return confinement->landlock_version &&
           ry_syscall_filter_build(&confinement->syscall_filter, error);
}

/* A path that does not exist yet is judged by the nearest folder that does. */
static bool check_unreadable(const char *readable, const char *path, struct ry_error *error)
{
    char given[PATH_MAX], real[PATH_MAX];

    snprintf(given, sizeof given, "%s%s", *path == '/' ? "/" : "./", path);
    while (!realpath(given, real)) {
        char *slash = strrchr(given, '/');

        if (!slash)
            return true;
        *slash = '\0';
    }
    for (const char *tree = readable; *tree; tree += strlen(tree) + 1)
        if (ry_str_has_at(ry_str_of(real), 0, tree) &&
            (real[strlen(tree)] == '/' || !real[strlen(tree)]))
            return ry_fail(error, "programs could read %s, as Python needs %s; use another place",
                           real, tree);
    return true;
}

bool ry_confinement_start_interpreter(const struct ry_confinement *confinement,
                                      const struct ry_python_module *harness,
                                      struct ry_interpreter *interpreter, struct ry_error *error)
{
    const struct ry_facility_settings *settings = confinement->settings;

    if (!ry_interpreter_start(interpreter, settings->python, harness,
                              ry_buffer_text(&confinement->syscall_filter), error))
        return false;
    bool ok = check_unreadable(interpreter->readable, ".", error) &&
              check_unreadable(interpreter->readable, interpreter->scratch, error);

    for (size_t i = 0; ok && i < RY_COUNT(settings->private_paths); i++)
        ok = !settings->private_paths[i] ||
             check_unreadable(interpreter->readable, settings->private_paths[i], error);
    if (!ok)
        ry_interpreter_stop(interpreter);
    return ok;
}
