/* The python tool's sessions, from a manager's calls to real confined processes. */
#include "reward-verifier/workers/process_usage.h"
#include "tests/support/session_rig.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <unistd.h>

#define MIB (1024.0 * 1024)
#define KEPT " Variables are kept."
#define LOST " Variables and imports are lost; files are kept."
#define GET_PID "import os; os.getpid()"

#define await_that(condition)                                                                      \
    for (double end = ry_now() + 300; !(condition); ry_sleep(0.002))                               \
    assert_true(ry_now() < end)

static struct rig_manager manager;
static struct rig_verifier verifier;

static void start_verifier(struct rig_verifier *new)
{
    rig_start_verifier(new, manager.url, 3, 128 * MIB, (struct ry_allowance){2, 1024 * MIB});
}

static int start(void **state)
{
    (void)state;
    rig_start_manager(&manager, 300, 300);
    start_verifier(&verifier);
    return 0;
}

static int stop(void **state)
{
    (void)state;
    rig_stop_manager(&manager);
    rig_stop_verifier(&verifier);
    return 0;
}

static void expect(struct rig_session *session, const char *code, const char *expected)
{
    if (strcmp(rig_run(session, code), expected) != 0 || session->is_outage)
        fail_msg("%s\ngave: %s\nand not: %s", code, session->text, expected);
}

static void expect_end(struct rig_session *session, const char *code, const char *ending)
{
    if (!ry_str_ends_with(ry_str_of(rig_run(session, code)), ending) || session->is_outage)
        fail_msg("%s\ngave: %s\nwithout: %s", code, session->text, ending);
}

static void expect_outage(struct rig_session *session, const char *code, const char *part)
{
    if (!strstr(rig_run(session, code), part) || !session->is_outage)
        fail_msg("%s\ngave: %s\nand no outage with: %s", code, session->text, part);
}

static pid_t number_from(struct rig_session *session, const char *code)
{
    long number = strtol(rig_run(session, code), NULL, 10);

    assert_true(number > 1 && !session->is_outage);
    return (pid_t)number;
}

static bool is_gone(pid_t pid)
{
    return ry_thread_state(pid, pid) == 'Z';
}

static void test_a_session_is_like_a_notebook(void **state)
{
    static const char *const cells[][2] = {
        {"import math, sys\nx = 6", ""},
        {"x * 7", "42\n"},
        {"_ + 1", "43\n"},
        {"None", ""},
        {"", ""},
        {"def f(): return math.isqrt(x * x)\nprint('é')\nstr(f())", "é\n'6'\n"},
        {"print(1, end=''); print(2, file=sys.stderr); print(3)", "12\n3\n"},
        {"_ = sys.stdout.buffer.write(b'a\\xff\\0b')", "a??b"},
        {"print('y = 5', file=open('own.py', 'w'))", ""},
        {"import own; own.y", "5\n"},
        {"import pickle\nclass A: pass\ntype(pickle.loads(pickle.dumps(A()))) is A", "True\n"},
        {"open(0).read()", "''\n"},
        {"sys.stdout.close()", ""},
        {"print(x)\nexit(3)\nprint(0)", "6\nSystemExit: 3\nThe code called exit()." KEPT},
        {"import signal; signal.alarm(100); x", "6\n"},
        {"signal.alarm(0)", "0\n"},
    };
    struct rig_session session;

    (void)state;
    rig_open(&session, &manager);
    for (size_t i = 0; i < RY_COUNT(cells); i++)
        expect(&session, cells[i][0], cells[i][1]);
    expect_end(&session, "input()", "EOFError: EOF when reading a line\n");
    rig_close(&session);
}

static void test_a_traceback_shows_only_the_models_code(void **state)
{
    struct rig_session session;

    (void)state;
    rig_open(&session, &manager);
    expect(&session, "import json\ndef f():\n    raise ValueError('no')", "");
    expect(&session, "x = 1\nf()",
           "Traceback (most recent call last):\n"
           "  File \"<cell 2>\", line 2, in <module>\n    f()\n"
           "  File \"<cell 1>\", line 3, in f\n    raise ValueError('no')\nValueError: no\n");
    expect_end(&session, "json.loads('')", "Expecting value: line 1 column 1 (char 0)\n");
    assert_null(strstr(session.text, ".py"));
    rig_run(&session, "x = 2\n1 +");
    assert_ptr_equal(strstr(session.text, "  File \"<cell 4>\", line 2\n"), session.text);
    rig_run(&session, "def g(): h()\ndef h(): g()\ng()");
    assert_non_null(strstr(session.text, "RecursionError"));
    assert_null(strstr(session.text, "left out"));
    expect(&session, "x", "1\n");
    rig_close(&session);
}

static void test_long_code_and_long_output(void **state)
{
    enum { SIZE = 1 << 20 };
    static char code[SIZE + 32];
    struct rig_session session;

    (void)state;
    rig_open(&session, &manager);
    snprintf(code, sizeof code, "len('%*s')", SIZE, "");
    expect(&session, code, "1048576\n");
    expect_end(&session, "print('start' + 'é' * 100000); 1 / 0", "division by zero\n");
    assert_memory_equal(session.text, "starté", strlen("starté"));
    assert_non_null(strstr(session.text, " bytes left out ...]\né"));
    expect_end(&session, "while True: print('x' * 60000)", "printed more than 16 MiB." KEPT);
    rig_close(&session);
}

static void test_limits_are_told_and_the_session_goes_on(void **state)
{
    static const struct {
        const char *code, *ending;
    } rows[] = {
        {"while True: pass", "KeyboardInterrupt\nThe code timed out after 0.2 s." KEPT},
        {"import time; time.sleep(999)", "timed out after 0.2 s." KEPT},
        {"print('a'); sum(range(10**15))", "a\nThe code timed out after 0.2 s." LOST},
        {"bytes(1 << 30)", "out of memory: the limit is 128 MiB." KEPT},
        {"a = []\nwhile True: a.append(bytearray(4000))", "the limit is 128 MiB." KEPT},
        {"print('a', end=''); os._exit(7)", "a\nPython exited with code 7." LOST},
        {"import ctypes; ctypes.string_at(0)", "signal 11 (Segmentation fault)." LOST},
        {"os.kill(os.getpid(), 9)", "(Bad system call)." LOST},
        {"os.closerange(3, 64)", "Python exited with code 1." LOST},
    };
    struct rig_session session;

    (void)state;
    rig_open(&session, &manager);
    expect(&session, "print(5, file=open('kept', 'w'))", "");
    for (size_t i = 0; i < RY_COUNT(rows); i++) {
        expect(&session, "import os; x = 1; a = None", "");
        session.timeout = strstr(rows[i].ending, "timed out") ? 0.2 : 600;
        expect_end(&session, rows[i].code, rows[i].ending);
        session.timeout = 600;
        expect(&session, "'x' in dir(), open('kept').read()",
               strstr(rows[i].ending, KEPT) ? "(True, '5\\n')\n" : "(False, '5\\n')\n");
    }
    expect_end(&session, "for i in range(1100): open(str(i), 'w').close()",
               "1024 files. Variables, imports and files are lost.");
    expect(&session, "import os; os.listdir()", "[]\n");
    rig_close(&session);
}

static void test_sessions_are_confined_and_apart(void **state)
{
    static const char *const refused[] = {
        "open(other + '/secret')",
        "open(other + '/new', 'w')",
        "os.listdir('../..')",
        "open(f'/proc/{os.getppid()}/environ')",
        "__import__('socket').socket()",
        "os.fork()",
        "os.kill(os.getpid(), signal.SIGCONT)",
    };
    struct rig_session one, two;
    char code[2048];

    (void)state;
    rig_open(&one, &manager);
    rig_open(&two, &manager);
    rig_run(&one, "import os, math; math.x = x = 1; open('secret', 'w').close(); os.getcwd()");
    snprintf(code, sizeof code, "import os, math, signal\nother = %s", one.text);
    expect(&two, code, "");
    expect(&two,
           "'x' in dir(), hasattr(math, 'x'), os.listdir(), os.environ['HOME'] == os.getcwd()",
           "(False, False, [], True)\n");
    for (size_t i = 0; i < RY_COUNT(refused); i++)
        assert_non_null(strstr(rig_run(&two, refused[i]), "PermissionError"));
    rig_close(&one);
    await_that(strcmp(rig_run(&two, "os.path.exists(other)"), "False\n") == 0);
    rig_close(&two);
}

static void test_threads_stop_between_runs(void **state)
{
    struct rig_session session;

    (void)state;
    rig_open(&session, &manager);
    expect(&session,
           "import threading\ngo = True\ndef spin():\n    while go: pass\n"
           "thread = threading.Thread(target=spin); thread.start()",
           "");
    pid_t pid = number_from(&session, GET_PID);
    pid_t thread = number_from(&session, "thread.native_id");

    await_that(ry_thread_state(pid, pid) == 'T' && ry_thread_state(pid, thread) == 'T');
    expect(&session, "go = False; thread.join()", "");
    rig_close(&session);
}

static void test_a_close_ends_a_run(void **state)
{
    struct rig_session session;

    (void)state;
    rig_open(&session, &manager);
    pid_t pid = number_from(&session, GET_PID);

    await_that(ry_thread_state(pid, pid) == 'T');
    rig_send(&session, "while True: pass");
    await_that(ry_thread_state(pid, pid) == 'R');
    rig_close(&session);
    await_that(is_gone(pid));
    assert_int_not_equal(sem_trywait(&session.answered), 0);
}

static void test_sessions_beyond_the_limit_wait_their_turn(void **state)
{
    struct rig_session sessions[12];

    (void)state;
    for (size_t i = 0; i < RY_COUNT(sessions); i++) {
        rig_open(&sessions[i], &manager);
        rig_send(&sessions[i], "x = 1");
    }
    for (size_t i = 0; i < RY_COUNT(sessions); i++) {
        assert_string_equal(rig_await(&sessions[i]), "");
        expect(&sessions[i], "x + 1", "2\n");
        assert_in_range(ry_session_pool_load(verifier.pool).open, 1, 3);
        if (i + 3 < RY_COUNT(sessions))
            assert_int_not_equal(sem_trywait(&sessions[i + 3].answered), 0);
        rig_close(&sessions[i]);
    }
}

static void test_the_largest_goes_when_sessions_outgrow_the_memory(void **state)
{
    struct rig_session small, large, late;

    (void)state;
    ry_facilities_resize(verifier.facilities, (struct ry_allowance){2, 160 * MIB});
    rig_open(&small, &manager);
    rig_open(&large, &manager);
    rig_open(&late, &manager);
    expect(&small, "", "");
    expect(&large, "x = b'x' * (100 << 20)", "");
    assert_int_equal(ry_session_pool_load(verifier.pool).room, 0);
    rig_send(&late, "1");
    expect(&small, "x = b'x' * (64 << 20)", "");
    expect(&large, "len(x)",
           "This code was not run. Python was stopped, as it held more than its 64 MiB when memory "
           "ran short. Variables, imports and files are lost.");
    expect(&small, "len(x) >> 20", "64\n");
    rig_close(&small);
    assert_string_equal(rig_await(&late), "1\n");
    expect(&large, "x = b'x' * (20 << 20) if 'x' not in globals() else 1 / 0", "");
    /* Within its share, it is not to blame. */
    ry_facilities_resize(verifier.facilities, (struct ry_allowance){2, 20 * MIB});
    expect_outage(&large, "len(x)", "this one was the largest");
    rig_close(&large);
    rig_close(&late);
    ry_facilities_resize(verifier.facilities, (struct ry_allowance){2, 1024 * MIB});
}

static void test_a_kill_from_outside_is_an_outage(void **state)
{
    static const char *const victims[] = {GET_PID, "import os; os.getppid()"};
    struct rig_session session;

    (void)state;
    for (size_t i = 0; i < RY_COUNT(victims); i++) {
        rig_open(&session, &manager);
        pid_t pid = number_from(&session, GET_PID);

        kill(number_from(&session, victims[i]), SIGKILL);
        await_that(is_gone(pid));
        expect_outage(&session, "1", "the python session on v is lost");
        expect_outage(&session, "1", "the python session on v is lost");
        rig_close(&session);
    }
    rig_open(&session, &manager);
    expect(&session, "1", "1\n");
    rig_close(&session);
}

static void test_a_timeout_above_the_operators_is_refused(void **state)
{
    struct rig_session session;
    struct ry_error error;

    (void)state;
    rig_open(&session, &manager);
    session.timeout = 601;
    expect_outage(&session, "1", "above the 600 s of --code-max-time");
    rig_close(&session);
    assert_true(manager.source.check(manager.source.context, 600, &error));
    assert_false(manager.source.check(manager.source.context, 601, &error));
}

static void test_a_broken_connection_ends_the_sessions_on_both_sides(void **state)
{
    struct rig_session session;

    (void)state;
    rig_open(&session, &manager);
    pid_t pid = number_from(&session, GET_PID);

    ry_rpc_client_hang_up(verifier.client);
    await_that(is_gone(pid));
    expect_outage(&session, "os", "is lost");
    rig_close(&session);
}

static void test_only_a_session_without_state_moves_to_another_verifier(void **state)
{
    struct rig_session old, new;

    (void)state;
    rig_open(&old, &manager);
    rig_open(&new, &manager);
    expect(&old, "x = 1", "");
    new.timeout = 1;
    rig_send(&new, "while True: pass");
    await_that(ry_session_pool_load(verifier.pool).open == 2);
    rig_stop_verifier(&verifier);
    start_verifier(&verifier);
    expect_outage(&old, "x", "is lost");
    assert_non_null(strstr(rig_await(&new), "timed out"));
    rig_close(&old);
    rig_close(&new);
}

static void test_a_draining_verifier_serves_only_its_open_sessions(void **state)
{
    struct rig_session old, new;

    (void)state;
    rig_open(&old, &manager);
    rig_open(&new, &manager);
    expect(&old, "x = 1", "");
    ry_session_puller_drain(verifier.puller, ry_now() + 300);
    expect(&old, "x", "1\n");
    rig_send(&new, "2");
    expect(&old, "x", "1\n");
    assert_int_equal(ry_session_pool_load(verifier.pool).open, 1);
    rig_close(&old);
    rig_stop_verifier(&verifier);
    start_verifier(&verifier);
    assert_string_equal(rig_await(&new), "2\n");
    rig_close(&new);
}

static void test_a_first_run_goes_to_three_silent_verifiers_at_most(void **state)
{
    Ry__SessionOffer offer = RY__SESSION_OFFER__INIT;
    struct ry_rpc_request pull = {"PullRuns", &offer.base, 300, NULL};
    struct ry_arena arena = {0};
    struct rig_session session;
    struct ry_error error;
    enum ry_code code;

    stop(state);
    rig_start_manager(&manager, 300, 0.05);
    struct ry_rpc_client *client =
        ry_rpc_client_new(&ry__dispatcher__descriptor, manager.url, NULL, &error);

    await_that(ry_rpc_client_is_connected(client));
    offer.most_sessions = 1;
    rig_open(&session, &manager);
    rig_send(&session, "1");
    for (size_t i = 0; i < 3; i++) {
        const Ry__SessionWork *work = ry_rpc_call(client, pull, &arena, &code, &error);

        assert_true(work && work->n_runs == 1 && work->runs[0]->is_first);
    }
    assert_non_null(strstr(rig_await(&session), "the verifier has fallen silent"));
    assert_true(session.is_outage);
    rig_close(&session);
    ry_rpc_client_free(client);
    ry_arena_free(&arena);
}

static void test_no_verifier_is_an_outage(void **state)
{
    struct rig_session session;

    (void)state;
    stop(NULL);
    rig_start_manager(&manager, 0.05, 300);
    rig_open(&session, &manager);
    expect_outage(&session, "1", "no reward-verifier with --allow-code has answered");
    rig_close(&session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_session_is_like_a_notebook),
        cmocka_unit_test(test_a_traceback_shows_only_the_models_code),
        cmocka_unit_test(test_long_code_and_long_output),
        cmocka_unit_test(test_limits_are_told_and_the_session_goes_on),
        cmocka_unit_test(test_sessions_are_confined_and_apart),
        cmocka_unit_test(test_threads_stop_between_runs),
        cmocka_unit_test(test_a_close_ends_a_run),
        cmocka_unit_test(test_sessions_beyond_the_limit_wait_their_turn),
        cmocka_unit_test(test_the_largest_goes_when_sessions_outgrow_the_memory),
        cmocka_unit_test(test_a_kill_from_outside_is_an_outage),
        cmocka_unit_test(test_a_timeout_above_the_operators_is_refused),
        cmocka_unit_test(test_a_broken_connection_ends_the_sessions_on_both_sides),
        cmocka_unit_test(test_only_a_session_without_state_moves_to_another_verifier),
        cmocka_unit_test(test_a_draining_verifier_serves_only_its_open_sessions),
        cmocka_unit_test(test_a_first_run_goes_to_three_silent_verifiers_at_most),
        cmocka_unit_test(test_no_verifier_is_an_outage),
    };

    return cmocka_run_group_tests(tests, start, stop);
}
