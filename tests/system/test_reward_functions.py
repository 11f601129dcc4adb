"""Users' Python reward functions, in the command and through the services."""

import json
import os
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from tests.cluster import eventually
from tests.command import json_lines, read_json_lines, run, score, statuses

# A response that starts with "!" is an expression, whose value is the result.
OBEDIENT = """
import ctypes, decimal, os, signal, subprocess, sys, time

class Scalar:
    '''As numpy's and torch's are.'''
    def __init__(self, value): self.value = value
    def tolist(self): return self.value

def hang(file):
    child = subprocess.Popen(["sleep", "600"])
    open(file, "w").write(f"{os.getpid()} {child.pid}\\n")
    ctypes.PyDLL(None).sleep(600)  # It keeps the interpreter's lock.

def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass
    return 1

def compute_score(data_source, solution_str, ground_truth, extra_info=None):
    print("printed")
    if solution_str.startswith("!"):
        return eval(solution_str[1:])
    return {"score": solution_str == ground_truth, "seen": solution_str, "worker": os.getpid()}
"""


@pytest.fixture
def write(tmp_path):
    def write_file(name, source):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    return write_file


@pytest.fixture
def obedient(write):
    return f"--rewards=f={write('obedient.py', OBEDIENT)}"


def row(response, scorer="f", **others):
    return {"response": response, "ground_truth": "a", "scorer": scorer} | others


def verdicts(results):
    return [(result["status"], result["reward"]) for result in results]


def reason_of(error):
    """Without the line that a command puts first."""
    return error["reason"].split(": ", 1)[1]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except OSError:
        return False


def ask(service, *rows):
    return service.request("POST", "/v1/score", {"items": list(rows)}).json["results"]


def test_a_function_gets_verls_arguments_with_their_json_types(obedient, cluster):
    golds = ["7", 7, 2.5, True, "", ["a", 1, None], {"k": [{"é": 10**30}]}]
    echo = "!{'score': 1, 'got': [data_source, ground_truth, extra_info]}"
    rows = [row(echo, ground_truth=gold, data_source="s", extra_info={"n": 1}) for gold in golds]
    rows += [row(echo), row(echo, extra_info='{"as": "text"}'), row("é\0😀")]
    results = score(rows, obedient)
    expected = [["s", gold, {"n": 1}] for gold in golds] + [
        ["", "a", {}],
        ["", "a", {"as": "text"}],
    ]
    assert json.dumps([result["extras"]["got"] for result in results[:-1]]) == json.dumps(expected)
    assert results[-1]["extras"]["seen"] == "é\0😀"
    url = cluster.start("serve", obedient).url
    assert score(rows[:-1], f"--url={url}") == results[:-1]


def test_scores_of_every_kind_get_a_status(obedient):
    cases = {
        "True": ("correct", 1),
        "2": ("correct", 2),
        "0.25": ("partial", 0.25),
        "0": ("incorrect", 0),
        "-1.5": ("incorrect", -1.5),
        "Scalar(0.5)": ("partial", 0.5),
        "Scalar([[True]])": ("correct", 1),
        "decimal.Decimal('0.5')": ("partial", 0.5),
        "{'reward': Scalar(1)}": ("correct", 1),
        "{'score': 0, 'reward': 1}": ("incorrect", 0),
        "signal.signal(signal.SIGALRM, print) or signal.alarm(9)": ("incorrect", 0),
        "len(solution_str) > 10**6 #" + "é" * 10**6: ("correct", 1),
    }
    assert verdicts(score([row("!" + case) for case in cases], obedient)) == list(cases.values())


def test_extras_are_made_safe_for_json(obedient):
    extras = "'nan': float('nan'), 3: (Scalar([1, 2]), {4}), 'b': b'x', 'lone': '\\ud800\\n'"
    [result] = score([row("!{'score': 1, " + extras + "}")], obedient)
    assert result["extras"] == {"nan": None, "3": [[1, 2], [4]], "b": "b'x'", "lone": "\ufffd\n"}


def test_a_failure_costs_its_row_alone(obedient):
    cases = {
        "os.abort()": "the worker crashed with signal 6 (Aborted)",
        "1 / 0": "ZeroDivisionError: division by zero",
        "sys.exit(0)": "SystemExit: 0",
        "os._exit(3)": "the worker exited with status 3",
        "os._exit(4) if os.fork() else time.sleep(600)": "the worker exited with status 4",
        "time.sleep(600)": "timed out after 1 s",
        "os.write(3, b'text')": "the function wrote to its worker's socket",
        "None": "the function's score is None, not a number",
        "'1'": "the function's score is a str, not a number",
        "[1.0]": "the function's score is a list, not a number",
        "float('nan')": "the function's score is nan, not a finite number",
        "{'acc': 1}": "the function returned a dict without \"score\": its keys are ['acc']",
        "{'score': 1, 1: 'x' * 2**20}": "the function's extras are larger than the limit of 1 MiB",
    }
    rows = [each for case in cases for each in (row("!" + case), row("a"))]
    results = score(rows, obedient, "--reward-timeout=1s", "--option=lowest=-2")
    assert verdicts(results) == [("undecided", -2), ("correct", 1)] * len(cases)
    assert [result["reason"] for result in results[::2]] == list(cases.values())


def test_functions_are_found_in_the_forms_that_people_write(write, tmp_path):
    write("a/utils.py", "VALUE = 0.25")
    write("b/utils.py", "VALUE = 0.5")
    write("package/inner.py", "def packaged(solution_str): return 0.75")
    uses_sibling = "import math, utils\ndef compute_score(**given): return math.fabs(utils.VALUE)"
    write("a/math.py", uses_sibling)
    write("b/json.py", uses_sibling)
    write("socket.py", "raise SystemExit('the working directory hid the standard library')")
    write(
        "a/more.py",
        """
        import asyncio, concurrent.futures, time
        time.sleep(1.1)
        loops = set()

        async def waits(ground_truth, *, solution_str, scale=1):
            loops.add(asyncio.get_running_loop())
            await asyncio.sleep(0)
            return scale / len(loops)

        def half(value): return value / 2

        def pooled(solution_str):
            with concurrent.futures.ProcessPoolExecutor(1) as pool:
                return pool.submit(half, 0.25).result()
        """,
    )
    rewards = (
        f"a/math.py, B=file://{tmp_path}/b/json.py,a/more.py:waits,a/more.py:pooled,"
        "pkg://package.inner:packaged"
    )
    names = ["compute_score", "b", "waits", "waits", "pooled", "packaged"]
    flags = ["--rewards", rewards, "--reward-workers=1", "--reward-timeout=1s"]
    rows = json_lines(row("a", name) for name in names)
    process = run("score", "-", *flags, f"--python={sys.executable}", stdin=rows, cwd=tmp_path)
    results = read_json_lines(process.stdout)
    assert [result["reward"] for result in results] == [0.25, 0.5, 1, 1, 0.125, 0.75], results


@pytest.mark.parametrize(
    ("rewards", "problem"),
    [
        ("a.py,b.py", '"b.py": an earlier function has that name'),
        ("Math=a.py", "a built-in scorer has that name"),
        ("a.py:exact", "a built-in scorer has that name"),
        ("a b=a.py", "a NAME is 1 to 64 letters"),
        ("a=:f", "it must be [NAME=]FILE[:FUNCTION]"),
        ("a.py:", "it must be [NAME=]FILE[:FUNCTION]"),
        (" , ", "--rewards names no function"),
        (",".join(f"a.py:f{n}" for n in range(65)), "the limit is 64 functions"),
    ],
    ids=range(8),
)
def test_a_bad_list_is_refused(rewards, problem):
    process = run("score", "-", "--rewards", rewards, stdin=json_lines([row("a")]))
    assert (process.returncode != 0, process.stdout) == (True, b"")
    assert problem in process.stderr.decode()


def test_a_function_that_will_not_load_gives_errors_with_the_cause(write, obedient):
    cases = {
        "import not_installed": "ModuleNotFoundError: No module named 'not_installed'",
        "x = 1\ndef f(:": "(f1.py, line 2)",
        "import os; os._exit(9)": "the worker exited with status 9",
        "compute_score = 1": "has no function compute_score",
        "def compute_score(solution_str, answer): ...": "'answer'; it is given data_source",
        "def compute_score(text=''): ...": "it has no parameter solution_str",
    }
    files = [*(write(f"f{n}.py", source) for n, source in enumerate(cases)), "absent.py"]
    rewards = obedient + "".join(f",f{n}={file}" for n, file in enumerate(files))
    *failed, sound = score([*(row("a", f"f{n}") for n in range(len(files))), row("a")], rewards)
    for result, file, cause in zip(failed, files, [*cases.values(), "no file"], strict=True):
        assert (result["status"], result["reward"]) == ("error", None)
        assert reason_of(result).startswith(f"cannot load {file}:compute_score: ")
        assert cause in result["reason"]
    assert sound["status"] == "correct"
    [result] = score([row("a")], obedient, "--python=no-such-python")
    assert "cannot run no-such-python" in result["reason"]


def test_a_broken_function_is_told_from_responses_that_break_one(write):
    file = write(
        "rewards.py",
        """
        import re
        def broken(solution_str): return undefined
        def tagged(solution_str): return re.search("<answer>(.*)</answer>", solution_str)[1] == "a"
        def hopeless(solution_str, extra_info): return 1 / (not extra_info)
        def routed(solution_str, data_source): return {"known": 1}[data_source]

        calls = []
        def wears_out(solution_str):
            calls.append(1)
            return 1 / (len(calls) == 1)
        """,
    )
    cases = {
        "broken": ([{}] * 20, ["error"] * 20),
        "tagged": (
            [{}, {"response": "<answer>a</answer>"}] + [{}] * 100,
            ["undecided", "correct"] + ["undecided"] * 100,
        ),
        "hopeless": ([{"extra_info": {"a": 1}}] * 70, ["undecided"] * 63 + ["error"] * 7),
        "routed": (
            [{"data_source": "known"}, {"data_source": "new"}] * 9,
            ["correct", "undecided"] * 7 + ["correct", "error"] * 2,
        ),
        "wears_out": ([{}] * 10, ["correct"] + ["undecided"] * 7 + ["error"] * 2),
    }
    rewards = ",".join(f"{file}:{name}" for name in cases)
    rows = [row("b", name) | each for name, (given, _) in cases.items() for each in given]
    results = score(rows, "--rewards", rewards, "--reward-workers=1", "--threads=1")
    assert statuses(results) == [status for _, expected in cases.values() for status in expected]
    assert {reason_of(result) for result in results if result["status"] == "error"} == {
        "the function broken fails on every row: NameError: name 'undefined' is not defined",
        "the function hopeless fails on every row: ZeroDivisionError: division by zero",
        "the function routed fails on every row of the data_source \"new\": KeyError: 'new'",
        "the function wears_out fails on every row: ZeroDivisionError: division by zero",
    }


def test_a_function_that_always_hangs_is_not_called_for_every_row(write, tmp_path):
    source = f"""
        import time
        def compute_score(solution_str):
            print(file=open("{tmp_path}/calls", "a"), flush=True)
            time.sleep(600)
        """
    flags = [f"--rewards=f={write('f.py', source)}", "--reward-timeout=0.2s", "--reward-workers=2"]
    results = score([row("a")] * 200, *flags)
    assert {reason_of(result) for result in results} == {
        "the function f fails on every row: timed out after 0.2 s"
    }
    assert len((tmp_path / "calls").read_text()) < 20


def test_a_cluster_keeps_extras_with_their_rows(cluster, obedient):
    cluster.environment = {"ROLLYARD_REWARDS": obedient.removeprefix("--rewards=")}
    manager, _ = cluster.start_scoring(2)
    odd = {0: row("!os._exit(1)"), 50: row("!1 / 0"), 51: row("\\boxed{a}", "math"), 52: row("!1")}
    results = read_json_lines(
        manager.stream(json_lines(odd.get(n, row(str(n))) for n in range(600)).encode()).body
    )
    seen = [result.get("extras", {}).get("seen") for result in results]
    assert seen == [None if n in odd else str(n) for n in range(600)]
    assert statuses(results[n] for n in odd) == ["undecided", "undecided", "correct", "correct"]


def test_workers_last_and_get_no_secret(cluster, obedient):
    secrets = {"ROLLYARD_TOKEN": "t" * 32, "ROLLYARD_JUDGE_KEY": "k", "OWN_API_KEY": "mine"}
    verifier = cluster.start("serve", obedient, "--reward-workers=1", environment=secrets)
    [result] = ask(verifier, row("!{'score': 1, **os.environ}"))
    assert {name for name in secrets if name in result["extras"]} == {"OWN_API_KEY"}
    [worker] = {result["extras"]["worker"] for result in ask(verifier, *[row("a")] * 20)}
    os.kill(worker, signal.SIGKILL)
    eventually(lambda: not is_running(worker))
    [result] = ask(verifier, row("a"))
    assert result["status"] == "correct"
    verifier.stop()
    assert not is_running(result["extras"]["worker"])


def test_a_hung_worker_and_its_child_die_with_a_killed_service(cluster, obedient, tmp_path):
    verifier = cluster.start("serve", obedient)
    file = tmp_path / "pids"
    connection = verifier.connect()
    connection.request("POST", "/v1/score", json.dumps({"items": [row(f"!hang('{file}')")]}))
    pids = eventually(lambda: file.exists() and file.read_text().split())
    assert [is_running(pid) for pid in pids] == [True, True]
    verifier.kill()
    connection.close()
    eventually(lambda: not any(map(is_running, pids)))


def test_memory_is_bounded_by_what_is_resident(cluster, obedient):
    verifier = cluster.start("serve", obedient, "--memory=400MiB", "--reward-workers=1")
    reserves = "!(__import__('mmap').mmap(-1, 2**30), time.sleep(0.2), 1)[2]"
    eats = "!(b'x' * 450 * 2**20, time.sleep(600))"
    results = ask(verifier, row(reserves), row(eats), row("a"))
    assert statuses(results) == ["correct", "undecided", "correct"]
    assert results[1]["reason"].startswith("out of memory: the workers may use ")


def test_health_tells_of_a_broken_file_until_it_is_mended(cluster, write, obedient):
    file = write("mended/g.py", "import not_installed")
    cluster.start("scheduler")
    manager = cluster.start("rollout-manager")
    verifier = cluster.start("reward-verifier", f"{obedient},g={file}")

    def is_told():
        return any("not_installed" in reason for reason in manager.health()["reasons"])

    eventually(is_told)
    results = ask(
        manager, row("a", "g"), row("\\boxed{a}", "math"), row("!burn(0.3)"), row("!1 / 0")
    )
    assert statuses(results) == ["error", "correct", "correct", "undecided"]
    assert verifier.metric("scorer_failures_total") == 2
    eventually(lambda: verifier.metric("cpu_seconds_total") >= 0.3)
    file.write_text("def compute_score(solution_str): return 1")
    eventually(lambda: not is_told())
    assert statuses(ask(manager, row("a", "g"))) == ["correct"]
