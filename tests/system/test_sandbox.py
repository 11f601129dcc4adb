"""The sandbox, through the scorer `code`."""

import contextlib
import ctypes
import errno
import os
import signal
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.cluster import ENVIRONMENT, ROLLYARD, eventually
from tests.support.command import json_lines, read_json_lines, run, run_service, statuses
from tests.support.containment import (
    HONEST,
    LIMITS,
    SECRET_VARIABLE,
    check_containment,
    program_row,
)

SCORE = ["score", "-", "--allow-code", "--scorer=code", f"--python={sys.executable}"]
TIGHT = [f"--option={name}={value}" for name, value in LIMITS.items()]

# It says that it has begun, and goes on once that file is removed.
WAITING = """
import os, time
open("begun", "w").close()
for _ in range(3000):
    if not os.path.exists("begun"):
        break
    time.sleep(0.01)
print("done")
"""


@pytest.fixture
def temporary():
    """A TMPDIR that must be left empty."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield folder
        eventually(lambda: not list(folder.iterdir()))


def score_in(folder, rows, *flags, **settings):
    variables = {"TMPDIR": str(folder), SECRET_VARIABLE: "a-planted-secret"}
    process = run(*SCORE, *flags, stdin=json_lines(rows), environment=variables, **settings)
    results = read_json_lines(process.stdout)
    assert len(results) == len(rows), process.stderr
    return results


def children(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
    return found


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@contextlib.contextmanager
def waiting_run(folder, row=None):
    """Gives the command, its interpreter, and the run's processes."""
    command = [ROLLYARD, *SCORE, "--option=time_limit=60s", "--code-workers=1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=ENVIRONMENT | {"TMPDIR": str(folder)}, **pipes) as process:
        try:
            process.stdin.write(json_lines([row or program_row(WAITING)]).encode())
            process.stdin.close()
            eventually(lambda: list(folder.glob("*/scratch/begun")))
            [interpreter] = children(process.pid)
            yield process, interpreter, *children(interpreter)
        finally:
            process.kill()


def test_programs_are_contained_and_the_next_row_is_unharmed(temporary):
    check_containment(lambda rows: score_in(temporary, rows, *TIGHT), sys.executable)


def test_ordinary_programs_work(temporary):
    programs = [
        "import os; assert os.read(0, os.fstat(0).st_size).split() == [b'7']",
        "assert open('/dev/stdin').read().split() == ['7']",
        "import asyncio; asyncio.run(asyncio.sleep(0))",
        "import tempfile\nwith tempfile.TemporaryDirectory() as d: open(d + '/a', 'w').close()",
        "import signal; signal.signal(14, lambda *_: 0); signal.raise_signal(14)",
        "import resource as r; r.setrlimit(r.RLIMIT_STACK, r.getrlimit(r.RLIMIT_STACK))",
        "import sys, threading; sys.setrecursionlimit(10**6); threading.stack_size(1 << 28)\n"
        "depth = lambda n: n and depth(n - 1) + 1; found = []\n"
        "thread = threading.Thread(target=lambda: found.append(depth(50000)))\n"
        "thread.start(); thread.join(); assert found == [50000]",
    ]
    rows = [program_row(text + "\nprint('done')", stdin="7") for text in programs]
    assert [result["reason"] for result in score_in(temporary, rows)] == [
        "every test passed"
    ] * len(rows)


def test_hashes_and_random_numbers_repeat(temporary):
    source = "import random; print(hash('a'), random.random())"
    seeded = [sys.executable, "-c", "import random; random.seed(0);" + source]
    expected = subprocess.check_output(seeded, env=ENVIRONMENT | {"PYTHONHASHSEED": "0"}, text=True)
    assert statuses(score_in(temporary, [program_row(source, expected)] * 3)) == ["correct"] * 3


def test_waiting_for_a_cpu_is_not_counted(temporary):
    """Together they wait far longer than one of them may be blocked."""
    row = program_row("import time\nwhile time.process_time() < 0.15: pass\nprint('done')")
    one_cpu = [min(os.sched_getaffinity(0))]
    results = score_in(
        temporary,
        [row] * 12,
        *TIGHT,
        "--code-workers=12",
        preexec_fn=lambda: os.sched_setaffinity(0, one_cpu),
    )
    assert statuses(results) == ["correct"] * 12


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_the_command(temporary, ending):
    with waiting_run(temporary) as (process, interpreter, program):
        status = Path(f"/proc/{program}/status").read_text()
        for fact in ("CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
            assert fact in status
        process.send_signal(ending)
        eventually(lambda: not is_running(interpreter) and not is_running(program), 20)


def test_a_run_whose_interpreter_is_killed_is_made_again(temporary):
    with waiting_run(temporary) as (process, interpreter, program):
        [first] = temporary.iterdir()
        os.kill(interpreter, signal.SIGKILL)
        eventually(lambda: not is_running(program) and not first.exists(), 20)
        eventually(lambda: list(temporary.glob("*/scratch/begun")))[0].unlink()
        assert statuses(read_json_lines(process.stdout.read())) == ["correct"]


@pytest.mark.parametrize(("gold", "victim"), [(None, 0), ("assert f()", 0), ("assert f()", 1)])
def test_a_kill_from_outside_is_an_error(temporary, gold, victim):
    row = gold and program_row(WAITING + "f = lambda: 1") | {"ground_truth": {"test": gold}}
    with waiting_run(temporary, row) as (process, _, *forks):
        assert len(forks) == (2 if gold else 1)
        [begun] = temporary.glob("*/scratch/begun")
        os.kill(forks[victim], signal.SIGKILL)
        begun.unlink(missing_ok=True)
        [result] = read_json_lines(process.stdout.read())
    assert (result["status"], result["reward"]) == ("error", None)
    assert "killed from outside" in result["reason"]


def without_system_call(number):
    """For preexec_fn: as on a kernel that lacks it."""
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    instructions = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, number),
        (give, 0, 0, 0x50000 | errno.ENOSYS),
        (give, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *i) for i in instructions))
    libc, zero = ctypes.CDLL(None), ctypes.c_ulong(0)

    def install():
        assert libc.prctl(38, ctypes.c_ulong(1), zero, zero, zero) == 0
        header = struct.pack("HP", len(instructions), ctypes.addressof(code))
        assert libc.prctl(22, ctypes.c_ulong(2), header, zero, zero) == 0

    return install


@pytest.mark.parametrize(
    ("flags", "settings", "words"),
    [
        ([], {"preexec_fn": without_system_call(444)}, "Landlock is not available"),
        ([], {"preexec_fn": without_system_call(446)}, "cannot apply Landlock"),
        (["--python=/absent/python"], {}, "name it with --python"),
        (["--python=false"], {}, "must be Python 3.9"),
        ([], {"environment": {"TMPDIR": "/absent"}}, "set TMPDIR"),
        ([], {"cwd": Path(os.__file__).parent}, "programs could read"),
    ],
)
def test_it_refuses_to_start_without_confinement(flags, settings, words):
    command = SCORE[:-1] + flags if flags else SCORE
    process = run(*command, stdin=json_lines([program_row(HONEST)]), **settings)
    assert process.returncode
    assert not process.stdout
    assert words in process.stderr.decode()


def test_a_service_refuses_a_data_folder_that_programs_could_read():
    data = Path(os.__file__).parent / "absent" / "data"
    flags = ["--allow-code", SCORE[-1], f"--data={data}", "--scheduler=none", "--http=127.0.0.1:0"]
    process = run_service("reward-verifier", *flags)
    assert process.returncode
    assert "programs could read" in process.stderr.decode()
