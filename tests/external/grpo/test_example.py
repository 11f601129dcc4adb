"""Runs examples/grpo/train.py on real SGLang, as a user would, and checks every sample's label."""

import contextlib
import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.external.engine.reference import TOLERANCE, Reference, gap
from tests.external.engine.servers import ADMIN_KEY, MODEL, start_sglang
from tests.support.cluster import ENVIRONMENT, ROLLYARD, ROOT, Endpoint, eventually, free_ports
from tests.support.command import read_json_lines

EXAMPLE = ROOT / "examples/grpo"
CURVE = ROOT / "build/grpo-curve.json"
STEPS = 15

STEP_LINE = re.compile(r"step (\d+): reward (\S+), logprob gap (\S+)")
ACCURACY_LINE = re.compile(r"held-out accuracy (?:before step (\d+)|at the end): (\S+)")


class Trainer:
    """The example's process. It stands still while each step that it reports is checked."""

    def __init__(self, directory, engine, manager=None):
        self.out = directory / "run"
        self.engine = engine
        self.manager = manager
        self.process = None
        self.references = {}
        self.steps = {}
        self.accuracy = {}
        self.seconds = 0

    def start(self, *flags):
        command = [sys.executable, "-u", EXAMPLE / "train.py", MODEL, "--out", self.out]
        command += ["--engine", self.engine.url, *flags]
        command += ["--url", self.manager.url] if self.manager else []
        variables = {"ROLLYARD_ENGINE_KEY": ADMIN_KEY, "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT | variables
        )

    def follow(self, last_step=None, status=0):
        """Until it has reported that step, or has ended with that status."""
        since = time.monotonic()
        for line in self.process.stdout:
            print(line, end="")
            self.seconds += time.monotonic() - since
            if match := ACCURACY_LINE.match(line):
                self.accuracy[int(match[1] or STEPS)] = float(match[2])
            elif match := STEP_LINE.match(line):
                self.process.send_signal(signal.SIGSTOP)
                self.check(int(match[1]), float(match[2]), float(match[3]))
                self.process.send_signal(signal.SIGCONT)
                if int(match[1]) == last_step:
                    return
            since = time.monotonic()
        assert (self.process.wait(), last_step) == (status, None)

    def check(self, step, reward, reported_gap):
        previous = self.references.get(step - 1)
        current = Reference(self.out / f"version-{step}" if step else MODEL)
        self.references = {step: current}
        groups = self.groups(step)
        samples = [(group["prompt_token_ids"], one) for group in groups for one in group["samples"]]
        assert [sample["weight_versions"] for _, sample in samples] == [[step]] * 32

        def gap_to(weights):
            weights.compute((prompt, sample["token_ids"]) for prompt, sample in samples)
            return max(gap({step: weights}, *pair) for pair in samples)

        gaps = {"gap": gap_to(current), "gap_to_previous": previous and gap_to(previous)}
        print(f"    computed again: {gaps}")
        assert max(reported_gap, gaps["gap"]) < TOLERANCE
        if previous:
            assert gaps["gap_to_previous"] > 10 * gaps["gap"]
        logprobs = [sample["logprobs"] for _, sample in samples]
        self.steps[step] = {"reward": reward, "logprobs": logprobs} | gaps

    def groups(self, step):
        manager = self.manager or self.private_manager()
        reply = manager.request("GET", f"/v1/rollouts/{self.out.name}/groups?step={step}")
        assert reply.status == 200, reply.body
        return read_json_lines(reply.body.decode())

    def private_manager(self):
        log = (self.out / "manager/manager.log").read_text()
        return Endpoint(json.loads(next(x for x in log.splitlines() if '"listening"' in x))["url"])

    def kill_if(self, condition):
        """Tests the condition while the trainer stands still, so that it holds at the kill."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        holds = condition()
        self.process.send_signal(signal.SIGKILL if holds else signal.SIGCONT)
        return holds

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    close = kill


@pytest.fixture
def engine(tmp_path):
    with contextlib.closing(start_sglang(tmp_path)) as server:
        yield server
    shutil.rmtree(tmp_path / "run", ignore_errors=True)  # pytest would keep its 4 GB.


def test_the_trainer_is_short_and_its_held_out_prompts_are_new():
    assert len((EXAMPLE / "train.py").read_text().splitlines()) < 80
    task = runpy.run_path(EXAMPLE / "digits.py")
    held_out, training = (
        {frozenset(re.search(r"\d{3}", row["prompt"])[0]) for row in task[name]}
        for name in ("HELD_OUT", "TRAINING")
    )
    assert held_out
    assert held_out.isdisjoint(training)


def check_that_it_learnt(trainer):
    """The commonest answer is right for 44% of the prompts, so the form alone is too little."""
    assert sorted(trainer.steps) == list(range(STEPS))
    assert trainer.accuracy[STEPS] >= max(trainer.accuracy[0] + 0.3, 0.5)
    assert len(list(trainer.out.glob("version-*"))) == 3


def test_it_learns(engine, tmp_path):
    with contextlib.closing(Trainer(tmp_path, engine)) as trainer:
        trainer.start()
        trainer.follow()
    curve = {"seconds": trainer.seconds, "accuracy": trainer.accuracy, "steps": trainer.steps}
    CURVE.write_text(json.dumps(curve))
    print(f"The trainer ran for {trainer.seconds:.0f} s, without these checks.")
    check_that_it_learnt(trainer)


def test_it_survives_kills_and_a_rollback(engine, cluster, tmp_path):
    serve = [ROLLYARD, "serve", f"--http=127.0.0.1:{free_ports()}", f"--data={tmp_path}/data"]
    manager = cluster.launch(serve)

    def is_generating():
        return manager.metric("engine_in_flight") > 0

    def await_generation():
        eventually(is_generating, 300)

    with contextlib.closing(Trainer(tmp_path, engine, manager)) as trainer:
        trainer.start()
        trainer.follow(1)

        print("Killing the manager.")
        await_generation()
        manager.kill()
        manager = cluster.launch(serve)
        trainer.follow(3)

        print("Killing the engine.")
        await_generation()
        engine.kill()
        engine.start()
        trainer.follow(5)

        # Step 6 may have been generated while step 5 was checked, and then the kill comes a step
        # later. No step is between its checkpoint and its line while samples are being generated.
        print("Killing the trainer.")
        eventually(lambda: is_generating() and trainer.kill_if(is_generating), 300)
        trainer.follow(status=-signal.SIGKILL)
        trainer.start()
        trainer.follow(8)

        # At the same rate it would make the same weights again, and old samples would pass.
        print("Going back to version 7, with another learning rate.")
        trainer.kill()
        abandoned = trainer.steps.pop(8)
        for version in (8, 9):
            shutil.rmtree(trainer.out / f"version-{version}")
        trainer.start("--lr=1.5e-5")
        trainer.follow()
    assert trainer.steps[8]["logprobs"] != abandoned["logprobs"]
    check_that_it_learnt(trainer)
