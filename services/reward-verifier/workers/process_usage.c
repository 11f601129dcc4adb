#include "reward-verifier/workers/process_usage.h"

#include "common/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PROCESSES = 1024, NAME_SIZE = 64, FILE_SIZE = 4096 };

/* As proc(5) numbers the fields of stat and statm. */
enum { STAT_STATE = 3, STAT_UTIME = 14, STAT_STIME, STAT_CUTIME, STAT_CSTIME };
enum { STATM_RESIDENT = 2, STATM_SHARED };

struct tree {
    pid_t members[MOST_PROCESSES];
    size_t count;
    bool seeks_runnable;
    bool has_runnable;
};

/* Empty if it cannot be read. */
static const char *read_file(pid_t pid, const char *name, char text[FILE_SIZE])
{
    snprintf(text, FILE_SIZE, "/proc/%d/%s", pid, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, FILE_SIZE - 1);

    if (file >= 0)
        close(file);
    text[size > 0 ? size : 0] = '\0';
    return text;
}

static double field_after(const char *text, int spaces)
{
    for (; text && spaces; spaces--)
        text = *text ? strchr(text + 1, ' ') : NULL;
    return text ? (double)strtoll(text, NULL, 10) : 0;
}

static double resident_bytes(pid_t pid)
{
    char text[FILE_SIZE];

    read_file(pid, "statm", text);
    return (field_after(text, STATM_RESIDENT - 1) - field_after(text, STATM_SHARED - 1)) *
           (double)sysconf(_SC_PAGESIZE);
}

static double cpu_seconds(pid_t pid, int first_field)
{
    char text[FILE_SIZE];
    const char *name_end = strrchr(read_file(pid, "stat", text), ')');
    double ticks = 0;

    for (int field = first_field; field <= STAT_CSTIME; field++)
        ticks += field_after(name_end, field - STAT_STATE + 1);
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

char ry_thread_state(pid_t pid, long thread)
{
    char name[NAME_SIZE];
    char text[FILE_SIZE];

    snprintf(name, sizeof name, "task/%ld/stat", thread);
    const char *name_end = strrchr(read_file(pid, name, text), ')');

    return (char)(name_end && name_end[1] ? name_end[2] : 'Z');
}

static void visit_threads(struct tree *tree, pid_t pid)
{
    char name[NAME_SIZE];
    char text[FILE_SIZE];

    snprintf(name, sizeof name, "/proc/%d/task", pid);
    DIR *threads = opendir(name);

    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        long thread = strtol(entry->d_name, NULL, 10);

        if (!thread)
            continue;
        if (tree->seeks_runnable && (tree->has_runnable = ry_thread_state(pid, thread) == 'R'))
            break;
        snprintf(name, sizeof name, "task/%ld/children", thread);
        read_file(pid, name, text);
        for (char *at = text; tree->count < MOST_PROCESSES;) {
            long child = strtol(at, &at, 10);

            if (!child || *at != ' ')
                break;
            tree->members[tree->count++] = (pid_t)child;
        }
    }
    closedir(threads);
}

struct ry_process_usage ry_process_usage(pid_t root)
{
    struct tree tree = {{root}, .count = 1};
    struct ry_process_usage usage = {0};

    for (size_t i = 0; i < tree.count; i++) {
        usage.resident_bytes += resident_bytes(tree.members[i]);
        usage.descendant_cpu_seconds += cpu_seconds(tree.members[i], i ? STAT_UTIME : STAT_CUTIME);
        visit_threads(&tree, tree.members[i]);
    }
    return usage;
}

bool ry_process_is_runnable(pid_t root)
{
    struct tree tree = {{root}, .count = 1, .seeks_runnable = true};

    for (size_t i = 0; i < tree.count && !tree.has_runnable; i++)
        visit_threads(&tree, tree.members[i]);
    return tree.has_runnable;
}
