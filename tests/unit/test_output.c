#include "common/os/output.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void interrupt_writing(const char *path)
{
    struct ry_error error;
    struct ry_output *output = ry_output_open(path, &error);

    signal(SIGTERM, SIG_DFL);
    if (output && ry_output_draft(output, &error)) {
        ry_output_clear_on_signals(output);
        raise(SIGTERM);
    }
    _exit(1);
}

static void test_a_signal_leaves_no_named_draft(void **state)
{
    char folder[] = "/tmp/rollyard-output-XXXXXX";
    char path[sizeof folder + sizeof "/out"];
    int status;

    (void)state;
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/out", folder);
    pid_t child = fork();

    if (child == 0)
        interrupt_writing(path);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_a_signal_leaves_no_named_draft)};

    return cmocka_run_group_tests_name("output", tests, NULL, NULL);
}
