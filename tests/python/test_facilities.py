"""Code and reward functions in the caller's own process."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import rollyard
import rollyard.openrlhf
import rollyard.slime
import rollyard.trl
from rollyard.verl import compute_score

from tests.support.cluster import eventually

TESTS = {"inputs": ["1\n", "2\n"], "outputs": ["2\n", "4\n"]}
RIGHT = "```python\nprint(2 * int(input()))\n```"
WRONG = "```python\nprint(7)\n```"
FUNCTIONS = """
import os, pathlib, sys, time

def told(data_source, solution_str, ground_truth, extra_info=None):
    if not solution_str:
        return 0.0
    return {"score": 1, "acc": 0.25, "size": len(solution_str), "gold": [ground_truth]}

def where(data_source, solution_str, ground_truth, extra_info=None):
    return {"score": 1, "pid": os.getpid(), "parent": os.getppid(), "python": sys.executable}

def meet(data_source, solution_str, ground_truth, extra_info=None):
    folder = pathlib.Path(solution_str)
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < int(ground_truth):
        time.sleep(0.01)
    return 1.0
"""


@pytest.fixture(scope="module")
def rewards(tmp_path_factory):
    file = tmp_path_factory.mktemp("rewards") / "rewards.py"
    file.write_text(FUNCTIONS)
    return {name: f"{file}:{name}" for name in ("told", "where", "meet")}


def start_python(source, **variables):
    command = [sys.executable, "-c", f"import os, rollyard\n{source}"]
    return subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)


def output_of(source, **variables):
    with start_python(source, **variables) as process:
        output = process.stdout.read()
    assert process.returncode == 0
    return output


def test_code_runs_only_where_it_is_allowed():
    results = rollyard.score([RIGHT, WRONG] * 3, [TESTS] * 6, scorer="code", allow_code=True)
    assert [result.reward for result in results] == [1, 0] * 3
    with pytest.raises(rollyard.ScoringError, match="off; turn it on with allow_code"):
        rollyard.verify(TESTS, RIGHT, scorer="code")
    with pytest.raises(TypeError, match="allow_code"):
        rollyard.verify(TESTS, RIGHT, scorer="code", allow_code="false")


def test_the_variable_allows_code_and_math_starts_nothing():
    source = f"""
rollyard.verify("1", "1")
print(len(open(f"/proc/self/task/{{os.getpid()}}/children").read()))
for allowed in None, False:
    print(rollyard.score([{RIGHT!r}], [{TESTS}], scorer="code", allow_code=allowed)[0].status)
"""
    assert output_of(source, ROLLYARD_ALLOW_CODE="1").split() == ["0", "correct", "error"]


def test_what_cannot_run_here_says_why(rewards):
    with pytest.raises(rollyard.ScoringError, match="needs a service.*url="):
        rollyard.verify("a", "b", scorer="judge", allow_code=True)
    with pytest.raises(ValueError, match="unknown scorer.*told"):
        rollyard.verify("a", "b", scorer="tolt", rewards=rewards)
    with pytest.raises(TypeError, match="file.py:function"):
        rollyard.verify("a", "b", scorer="mine", rewards={"mine": len})
    with pytest.raises(rollyard.ScoringError, match="absent.py"):
        rollyard.verify("a", "b", scorer="mine", rewards={"mine": "absent.py:f"})


def test_extras_stay_with_their_rows_among_quick_ones(rewards):
    results = rollyard.score(
        ["#### 1", "ab", "", "abcd"],
        ["1"] * 4,
        scorer="verl",
        options={"routes": {"ours": "told"}},
        data_sources=["openai/gsm8k", "ours", "ours", "ours"],
        rewards=rewards,
    )
    assert [result.reward for result in results] == [1, 1, 0, 1]
    assert [result.extras and result.extras["size"] for result in results] == [None, 2, None, 4]


def test_a_small_batch_runs_side_by_side(rewards, tmp_path):
    source = f"""
results = rollyard.score([{str(tmp_path)!r}] * 3, [3] * 3, scorer="meet", rewards={rewards})
print([result.reward for result in results])
"""
    assert output_of(source, ROLLYARD_REWARD_WORKERS="3") == "[1.0, 1.0, 1.0]\n"


def test_a_forked_child_has_its_own_workers_and_none_outlives_its_process(rewards):
    source = f"""
def worker():
    assert rollyard.verify({TESTS}, {RIGHT!r}, scorer="code", allow_code=True)
    extras = rollyard.score([""], [1], scorer="where", rewards={rewards})[0].extras
    assert extras["python"] == {sys.executable!r}
    print(extras["pid"], flush=True)

worker()
if not os.fork():
    raise SystemExit(worker())
assert os.wait()[1] == 0
worker()
"""
    before, childs, after = output_of(source, ROLLYARD_REWARD_WORKERS="1").split()
    assert before == after != childs
    assert not any(Path("/proc", pid).exists() for pid in (before, childs))


def test_ctrl_c_ends_a_call_whose_rows_never_would(rewards, tmp_path):
    source = f"""
try:
    rollyard.score([{str(tmp_path)!r}] * 50, [9] * 50, scorer="meet", rewards={rewards})
except KeyboardInterrupt:
    print(rollyard.verify("1", "\\\\boxed{{1}}"))
"""
    with start_python(source, ROLLYARD_REWARD_TIMEOUT="1h", ROLLYARD_REWARD_WORKERS="2") as process:
        try:
            eventually(lambda: list(tmp_path.iterdir()))
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[0], process.returncode) == ("True\n", 0)
        finally:
            process.kill()


def test_every_adapter_takes_tests_as_a_dict(monkeypatch):
    reward = pickle.loads(pickle.dumps(rollyard.trl.reward("code", allow_code=True)))
    assert reward(completions=[RIGHT, WRONG], ground_truth=[TESTS] * 2) == [1, 0]
    body = {"prompts": ["def f(x):\n"], "completions": ["    return 2 * x\n"]}
    assert reward(**body, ground_truth=[{"test": "assert f(2) == 4"}]) == [1]
    assert compute_score("any", RIGHT, TESTS, scorer="code", allow_code=True)["score"] == 1
    args = SimpleNamespace(rollyard_scorer="code", rollyard_allow_code=True)
    sample = SimpleNamespace(prompt="Q", response=RIGHT, label=TESTS, metadata={})
    assert asyncio.run(rollyard.slime.reward(args, sample)) == 1
    monkeypatch.setenv("ROLLYARD_SCORER", "code")
    monkeypatch.setenv("ROLLYARD_ALLOW_CODE", "1")
    assert rollyard.openrlhf.reward_func([f"Q{RIGHT}"], ["Q"], [TESTS])["rewards"] == 1


@pytest.mark.parametrize("is_remote", [False, True])
def test_trainers_get_the_same_extras_for_every_row(cluster, rewards, monkeypatch, is_remote):
    monkeypatch.setenv("ROLLYARD_SCORER", "told")
    monkeypatch.setenv("ROLLYARD_EXTRAS", "size,gold")
    if is_remote:
        flags = "--scheduler=none", f"--rewards=told={rewards['told']}"
        monkeypatch.setenv("ROLLYARD_URL", cluster.start("reward-verifier", *flags).url)
    else:
        monkeypatch.setenv("ROLLYARD_REWARDS", f"told={rewards['told']}")
    full, bare = compute_score("any", "abc", "g"), compute_score("any", "", "g")
    assert full.keys() == bare.keys()
    assert (full["acc"], full["size"], full["gold"], bare["size"]) == (0.25, 3, '["g"]', None)
    logged = {}
    rollyard.trl.reward()(completions=["abc", ""], answer=[1, 1], log_extra=logged.__setitem__)
    assert logged["rollyard_told/size"] == [3, None]
    reply = rollyard.openrlhf.reward_func(["Qabc", "Q"], ["Q", "Q"], [1, 1])
    assert reply["extra_logs"] == {"size": [3, 0], "gold": [0, 0]}
    sample = SimpleNamespace(response="abc", label="g", metadata={})
    assert asyncio.run(rollyard.slime.reward(SimpleNamespace(reward_key="r"), sample))["size"] == 3
