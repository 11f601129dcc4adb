"""Runs examples/agent on real SGLang, as a user would."""

import contextlib
import re
import runpy
import subprocess
import sys
import time

from tests.external.engine.reference import TOLERANCE
from tests.external.engine.servers import ADMIN_KEY, start_sglang
from tests.support.cluster import ENVIRONMENT, ROOT

EXAMPLE = ROOT / "examples/agent"
STEPS = 10

STEP_LINE = re.compile(r"step \d+: reward (\S+), logprob gap (\S+)")
ACCURACY_LINE = re.compile(r"(\S+) accuracy (?:before step (\d+)|at the end): (\S+)")

VARIABLES = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "OMP_NUM_THREADS": "1",
    "ROLLYARD_ENGINE_KEY": ADMIN_KEY,
}


def run(script, *arguments):
    command = [sys.executable, "-u", EXAMPLE / script, *arguments]
    began, output = time.monotonic(), ""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT | VARIABLES
    ) as process:
        for line in process.stdout:
            print(line, end="")
            output += line
    assert process.returncode == 0
    print(f"{script} ran for {time.monotonic() - began:.0f} s.")
    return output


def test_no_training_question_needs_a_fact_that_a_held_out_one_does():
    task = runpy.run_path(EXAMPLE / "office.py")

    def looked_up(rows):
        people = {int(re.search(r"\d+", row["prompt"])[0]) for row in rows}
        return people | set(map(task["boss"], people))

    assert len(task["HELD_OUT"]) == 100
    assert looked_up(task["HELD_OUT"]).isdisjoint(looked_up(task["TRAINING"]))


def test_it_learns(tmp_path):
    model = tmp_path / "warm"
    run("warm_start.py", model)
    with contextlib.closing(
        start_sglang(tmp_path, "--max-total-tokens=16384", model=model)
    ) as engine:
        output = run("train.py", model, "--engine", engine.url, "--out", tmp_path / "run")

    # The trainer reads each sequence in one pass, and the engine made it turn by turn. One wrong
    # id or mask bit, or an engine's stale weights, would part their logprobs.
    gaps = [float(gap) for _, gap in STEP_LINE.findall(output)]
    assert len(gaps) == STEPS
    assert max(gaps) < TOLERANCE

    accuracy = {
        (name, int(step or STEPS)): float(value)
        for name, step, value in ACCURACY_LINE.findall(output)
    }
    assert accuracy["held-out", 0] <= 0.3
    assert accuracy["held-out", STEPS] >= 0.7
    assert accuracy["no-tools", STEPS] <= 0.02
