#include "clients/cli/cluster/jobs/follow.h"

#include "clients/cli/cli.h"
#include "clients/cli/cluster/jobs/remote_job.h"
#include "clients/cli/cluster/table.h"
#include "clients/cli/progress.h"
#include "common/clock.h"
#include "common/files.h"
#include "rollout-manager/store/job_file.h"

#include <signal.h>
#include <unistd.h>

/* Where there is no terminal for a bar. */
static const double SECONDS_BETWEEN_LINES = 30;

static atomic_bool is_interrupted;

bool ry_check_job_directory(const char *directory, bool is_remote, const char *const *outputs,
                            struct ry_error *error)
{
    if (ry_directory_has(directory, is_remote ? RY_JOURNAL_FILE : RY_REMOTE_MARK))
        return ry_fail(error, "%s holds a job that was run %s --url; give another -o", directory,
                       is_remote ? "without" : "with");
    for (; *outputs; outputs++)
        if (ry_directory_has(directory, *outputs) &&
            !ry_directory_has(directory, is_remote ? RY_REMOTE_MARK : RY_JOURNAL_FILE))
            return ry_fail(error, "%s is there already, but belongs to no job; give another -o",
                           ry_path_in(directory, *outputs).text);
    return true;
}

bool ry_job_goes_on(const json_t *status)
{
    const char *state = ry_text_at(status, "state");

    return strcmp(state, "running") == 0 || strcmp(state, "queued") == 0;
}

static void interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

void ry_catch_interrupts(void)
{
    struct sigaction once = {.sa_handler = interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};

    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
}

json_t *ry_follow_job(ry_job_status *ask, void *state, ry_job_describer *describe,
                      struct ry_error *error)
{
    struct ry_progress progress;
    struct ry_buffer words = {0};
    double line_at = ry_now() + SECONDS_BETWEEN_LINES;
    double share = 0;
    json_t *status;

    ry_progress_start(&progress, isatty(STDERR_FILENO));
    while ((status = ask(state, error)) && ry_job_goes_on(status) && !is_interrupted) {
        ry_buffer_clear(&words);
        describe(&words, status);
        if (json_object_get(status, "progress"))
            share = json_number_value(json_object_get(status, "progress"));
        ry_progress_show(&progress, share, ry_buffer_text(&words));
        if (!progress.is_visible && ry_now() >= line_at) {
            fprintf(stderr, "%.*s\n", RY_STR_ARG(ry_buffer_text(&words)));
            line_at += SECONDS_BETWEEN_LINES;
        }
        json_decref(status);
    }
    ry_progress_finish(&progress);
    ry_buffer_free(&words);
    return status;
}

static void describe_time_left(struct ry_buffer *out, double seconds)
{
    unsigned long whole = (unsigned long)(seconds + 0.5);

    if (whole >= 3600)
        ry_buffer_format(out, "  %luh%02lum left", whole / 3600, whole / 60 % 60);
    else
        ry_buffer_format(out, "  %lu:%02lu left", whole / 60, whole % 60);
}

void ry_describe_outlook(struct ry_buffer *out, const json_t *status)
{
    const char *note = ry_text_at(status, *ry_text_at(status, "problem") ? "problem" : "held_back");

    if (json_is_number(json_object_get(status, "seconds_left")))
        describe_time_left(out, ry_number_at(status, "seconds_left"));
    if (*note)
        ry_buffer_append(out, RY_STR("  "));
    ry_buffer_append_printable(out, ry_str_of(note));
}

void ry_print_share(FILE *out, const char *name, double count, double total)
{
    if (count > 0)
        fprintf(out, "  %-12s%9.0f  %5.1f%%\n", name, count, 100 * count / total);
}

int ry_report_job_refusal(const char *command, const char *directory, enum ry_code code,
                          const struct ry_error *error)
{
    struct ry_error advice;

    if (code == RY_INVALID_ARGUMENT)
        return ry_report_usage(command, error);
    if (code != RY_ALREADY_EXISTS)
        return ry_report_failure(error);
    ry_fail(&advice, "%s: %s. Give another -o, or remove that directory", directory,
            error->message);
    return ry_report_failure(&advice);
}
