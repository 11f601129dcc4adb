"""Users' Python reward functions, in the command and through the services."""

import json
import os
import signal
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.cluster import eventually
from tests.support.command import json_lines, read_json_lines, run, score, statuses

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

def burn_in_a_child(seconds):
    if not (child := os.fork()):
        os._exit(burn(seconds))
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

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
        "burn(600)": "timed out after 1 s",
        "os.write(3, b'text')": "it wrote to its worker's socket",
        "None": "its score is None, not a number",
        "'1'": "its score is a str, not a number",
        "[1.0]": "its score is a list, not a number",
        "float('nan')": "its score is nan, not a finite number",
        "{'acc': 1}": "it returned a dict without \"score\": its keys are ['acc']",
        "{'score': 1, 1: 'x' * 2**20}": "its extras are larger than the limit of 1 MiB",
    }
    rows = [each for case in cases for each in (row("!" + case), row("a"))]
    results = score(rows, obedient, "--reward-timeout=1s")
    assert verdicts(results) == [("error", None), ("correct", 1)] * len(cases)
    assert [reason_of(result) for result in results[::2]] == [
        f"the function f failed: {cause}" for cause in cases.values()
    ]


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


@pytest.mark.parametrize(
    ("options", "reward"),
    [
        ([], None),
        (["lowest=-1"], None),
        (["on_error=lowest"], None),
        (["on_error=lowest", "lowest=-1"], -1),
    ],
)
def test_a_failed_row_has_a_reward_only_if_one_is_asked_for_and_stated(obedient, options, reward):
    flags = [f"--option={option}" for option in [*options, "parts=f:2,exact:1"]]
    results = score(
        [row("!1 / 0"), row("!1 / 0", "weighted"), row("b", "weighted")], obedient, *flags
    )
    assert verdicts(results[:2]) == [("error", reward), ("error", reward and 2 * reward)]
    assert ("as the option lowest" in results[0]["reason"]) == (options == ["on_error=lowest"])
    assert verdicts(results)[2] == ("partial" if "lowest=-1" in options else "incorrect", 0)


@pytest.mark.parametrize("parts", ["math:1,f:-0.01", "f:1,routed(routes=*=f):-1"])
def test_a_penalty_without_a_bound_has_no_lowest_reward(obedient, parts):
    flags = [obedient, "--scorer=weighted", f"--option=parts={parts}", "--option=lowest=0"]
    rows = json_lines([row("!50", "weighted")])
    assert run("score", "-", *flags, stdin=rows).returncode == 0
    process = run("score", "-", *flags, "--option=on_error=lowest", stdin=rows)
    assert process.returncode == 2
    assert "has a negative weight" in process.stderr.decode()


def test_no_graded_row_earns_less_than_a_failed_one(obedient):
    rows = [row("!-1"), row("!-3")]
    flags = [obedient, "--option=lowest=-1"]
    assert verdicts(score(rows, *flags)) == [("incorrect", -1), ("incorrect", -3)]
    results = score(rows, *flags, "--option=on_error=lowest")
    assert verdicts(results) == [("incorrect", -1), ("error", -1)]
    assert "returned -3, which is below" in results[1]["reason"]


def test_a_reward_url_refuses_a_failed_sample_without_a_stated_reward(cluster, obedient):
    sample = {"response": "!1 / 0", "label": "a"}
    reply = cluster.start("serve", obedient).request("POST", "/v1/slime/f?on_error=lowest", sample)
    assert (reply.status, "the option lowest" in reply.message) == (422, True)


def test_a_row_without_a_route_gets_no_lowest_reward_that_nobody_stated(obedient):
    rows = [row("a", "verl", data_source="unknown")]
    flags = [obedient, "--option=routes=mine=f", "--option=on_error=lowest"]
    assert verdicts(score(rows, *flags)) == [("error", None)]
    assert verdicts(score(rows, *flags, "--option=lowest=-3")) == [("error", -3)]


def test_a_function_may_name_the_prompt_and_the_tool_calls(write):
    file = write(
        "rewards.py",
        """
        import functools
        def both(prompt, tool_calls): return {"score": 1, "got": [prompt, tool_calls]}
        def others(**given): return {"score": 1, "got": sorted(given)}
        bound = functools.partial(both, prompt="mine")
        """,
    )
    chat, calls = [{"role": "user", "content": "Hi"}], [{"function": {"name": "f"}}]
    rows = [
        row("a", "both"),
        row("a", "both", prompt=chat, tool_calls=calls),
        row([{"role": "assistant", "content": None, "tool_calls": calls}], "both", prompt="Hi"),
        row("a", "bound", prompt="Hi", tool_calls=json.dumps(calls)),
        row("a", "others", prompt="Hi", tool_calls=calls),
    ]
    results = score(rows, f"--rewards={file}:both,{file}:others,{file}:bound")
    assert [result["extras"]["got"] for result in results] == [
        [None, []],
        [chat, calls],
        ["Hi", calls],
        ["mine", calls],
        ["data_source", "extra_info", "ground_truth", "solution_str"],
    ]


@pytest.mark.parametrize("call", ["burn(0.2)", "burn_in_a_child(0.2)"])
def test_waiting_for_a_cpu_does_not_count_towards_the_timeout(obedient, call):
    """Twelve calls share one CPU, so each takes over 2 s by the clock."""
    crowded = f"!os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}]) or {call}"
    results = score([row(crowded)] * 12, obedient, "--reward-workers=12", "--reward-timeout=1.5s")
    assert verdicts(results) == [("correct", 1)] * 12


def test_a_cluster_keeps_extras_with_their_rows(cluster, obedient):
    cluster.environment = {"ROLLYARD_REWARDS": obedient.removeprefix("--rewards=")}
    manager, _ = cluster.start_scoring(2)
    odd = {0: row("!os._exit(1)"), 50: row("!1 / 0"), 51: row("\\boxed{a}", "math"), 52: row("!1")}
    results = read_json_lines(
        manager.stream(json_lines(odd.get(n, row(str(n))) for n in range(600)).encode()).body
    )
    seen = [result.get("extras", {}).get("seen") for result in results]
    assert seen == [None if n in odd else str(n) for n in range(600)]
    assert statuses(results[n] for n in odd) == ["error", "error", "correct", "correct"]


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
    assert statuses(results) == ["correct", "error", "correct"]
    assert "out of memory: the workers may use " in results[1]["reason"]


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
    assert statuses(results) == ["error", "correct", "correct", "error"]
    assert verifier.metric("scorer_failures_total") == 2
    eventually(lambda: verifier.metric("cpu_seconds_total") >= 0.3)
    file.write_text("def compute_score(solution_str): return 1")
    eventually(lambda: not is_told())
    assert statuses(ask(manager, row("a", "g"))) == ["correct"]
