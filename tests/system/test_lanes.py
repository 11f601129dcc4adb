"""Costly rows have pools of their own. They hold up no math row, and may take any time."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import eventually
from tests.support.command import boxed, json_lines, local_results, score, statuses
from tests.support.rollouts import sums

# A row for `held` tells that it has begun, and ends when the test opens the door.
FUNCTIONS = """
import pathlib, time

def held(solution_str, ground_truth):
    folder = pathlib.Path(ground_truth)
    with (folder / "begun").open("a") as log:
        log.write("row\\n")
    while not (folder / "open").exists():
        time.sleep(0.01)
    return 1

def length(solution_str):
    return {"score": 1, "length": len(solution_str)}

def burn(solution_str):
    end = time.process_time() + 0.05
    while time.process_time() < end:
        pass
    return 1
"""


class Door:
    def __init__(self, folder):
        self.folder = folder
        path = folder / "functions.py"
        path.write_text(FUNCTIONS)
        self.flag = f"--rewards={path}:held,{path}:length,{path}:burn"

    def rows(self, count):
        return [
            {"scorer": "held", "response": str(n), "ground_truth": str(self.folder)}
            for n in range(count)
        ]

    def begun(self):
        log = self.folder / "begun"
        return log.read_text().split() if log.exists() else []

    def open(self):
        (self.folder / "open").touch()


@pytest.fixture
def door(tmp_path):
    return Door(tmp_path)


@pytest.fixture
def background(door):
    with ThreadPoolExecutor() as pool:
        yield pool
        door.open()


def ask(service, rows):
    reply = service.request("POST", "/v1/score", {"items": rows})
    assert reply.status == 200, reply.body
    return reply.json["results"]


def mixed_rows(count):
    costly = {"scorer": "length", "ground_truth": "0"}
    return [
        costly | {"response": "x" * n} if n % 7 < 3 else boxed(str(n), str(n + n % 2))
        for n in range(count)
    ]


def test_mixed_rows_keep_their_order(cluster, door):
    manager, _ = cluster.start_scoring(0)
    verifier = cluster.start("reward-verifier", door.flag)
    text = json_lines(mixed_rows(300)).encode()
    expected = local_results(text, door.flag)
    lengths = [json.loads(line).get("extras", {}).get("length") for line in expected.splitlines()]
    assert lengths == [n if n % 7 < 3 else None for n in range(300)]
    assert manager.stream(text).body == verifier.stream(text).body == expected
    cluster.start("reward-verifier", door.flag)
    eventually(lambda: manager.metric("verifiers") == 2)
    for _ in range(3):
        assert manager.stream(text).body == expected


def test_a_verifier_without_code_passes_programs_on(cluster):
    manager, _ = cluster.start_scoring(0)
    cluster.start("reward-verifier", "--allow-code")
    gold = {"inputs": [""], "outputs": ["1"]}
    row = {"scorer": "code", "response": "```python\nprint(1)\n```", "ground_truth": gold}
    assert statuses(ask(manager, [row])) == ["correct"]
    cluster.start("reward-verifier")
    eventually(lambda: manager.metric("verifiers") == 2)
    for _ in range(6):
        assert statuses(ask(manager, [row, boxed("1", "2")])) == ["correct", "incorrect"]


def test_a_full_pool_holds_up_no_math_and_outlasts_the_lease(cluster, door, background):
    manager, _ = cluster.start_scoring(0, "--lease=1s", "--max-wait=1s")
    verifier = cluster.start("reward-verifier", "--id=v", door.flag, "--reward-workers=2")
    eventually(lambda: manager.metric("verifiers"))
    first = background.submit(ask, manager, door.rows(2))
    eventually(lambda: len(door.begun()) == 2)
    queued = [background.submit(ask, service, door.rows(3)) for service in (manager, verifier)]
    eventually(lambda: manager.metric("waiting_rows") == 3)
    for service in (manager, verifier):
        assert statuses(ask(service, [boxed("1", "1")])) == ["correct"]
    time.sleep(1.5)
    assert len(door.begun()) == 2
    door.open()
    assert [statuses(rows.result()) for rows in (first, *queued)] == [
        ["correct"] * count for count in (2, 3, 3)
    ]
    assert manager.metric("lost_leases_total") == 0
    assert verifier.members()["v"]["pools"] == {"python": {"workers": 2, "failures": 0}}


def test_a_dead_verifiers_costly_rows_go_to_another(cluster, door, background):
    manager, _ = cluster.start_scoring(0)
    doomed = cluster.start("reward-verifier", door.flag, "--reward-workers=2")
    results = background.submit(ask, manager, door.rows(5))
    eventually(lambda: len(door.begun()) == 2)
    doomed.kill()
    door.open()
    cluster.start("reward-verifier", door.flag)
    assert statuses(results.result()) == ["correct"] * 5


def test_a_cap_holds_for_child_processes(cluster, door):
    verifier = cluster.start("reward-verifier", "--scheduler=none", "--num-cpus=0.25", door.flag)
    rows = [{"scorer": "burn", "response": "", "ground_truth": "0"}] * 5
    started = time.monotonic()
    assert statuses(ask(verifier, rows)) == ["correct"] * 5
    # The first four rows' 0.2 s are paid for before the last begins. Load can only add to this.
    assert time.monotonic() - started > 0.7
    assert verifier.metric("cpu_seconds_total") >= 0.2


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one CPU")
def test_programs_leave_a_cpu_to_math_only_while_it_comes_in(cluster):
    verifier = cluster.start("reward-verifier", "--scheduler=none", "--allow-code")
    cpus = len(os.sched_getaffinity(0))

    def has_cpus(count):
        program = "```python\nimport os\nprint(len(os.sched_getaffinity(0)))\n```"
        gold = {"inputs": [""], "outputs": [str(count)]}
        return ask(verifier, [{"scorer": "code", "response": program, "ground_truth": gold}])[0][
            "reward"
        ]

    assert has_cpus(cpus)
    eventually(lambda: ask(verifier, [boxed("1", "1")]) and has_cpus(cpus - 1))
    eventually(lambda: has_cpus(cpus))


def test_the_command_scores_a_small_files_costly_rows_side_by_side(door, background):
    results = background.submit(score, door.rows(4), door.flag, "--reward-workers=4")
    eventually(lambda: len(door.begun()) == 4)
    door.open()
    assert statuses(results.result()) == ["correct"] * 4


def test_a_rollout_goes_on_generating_while_its_rows_are_scored(door, tmp_path, rollout, engines):
    prompts = [prompt | {"ground_truth": str(tmp_path), "scorer": "held"} for prompt in sums(3)]
    process = rollout.start(prompts, [engines.start()], "-n", 2, door.flag, "--reward-workers=6")
    try:
        eventually(lambda: len(door.begun()) >= 6)
    finally:
        door.open()
    rollout.finish(process)
    assert statuses(rollout.rows()) == ["correct"] * 6
