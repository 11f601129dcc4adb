"""Training runs on a real manager, under seeded faults: SIGKILL of the manager and of engines, and
a trainer that goes back to checkpoints. TRAINING_SEEDS says how many runs, or which, as in 40-80.

Each set of weights is a number that is never used again, and shows in every logprob. The seed fixes
the settings and the faults, but not what the faults interrupt.
"""

import contextlib
import http.client
import os
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.fakes import model
from tests.fakes.engines import Engines, SimulatedEngine
from tests.support.cluster import Cluster, Reply, Service, eventually, free_ports
from tests.support.command import read_json_lines
from tests.support.rollouts import sums

SEEDS = range(*map(int, os.environ.get("TRAINING_SEEDS", "3").split("-")))
STEPS, GROUPS, N, EPOCHS = 6, 3, 2, 2
PROMPTS = sums(STEPS * GROUPS // EPOCHS)
JOB = "/v1/rollouts/run"


class System:
    """A manager and its engines, which are killed when the trainer's calls set a fault off."""

    def __init__(self, cluster: Cluster, engines: Engines, data: Path, seed: int) -> None:
        self.cluster, self.engines, self.data = cluster, engines, data
        self.draw = random.Random(f"system {seed}")
        self.faults_left = self.draw.randint(3, 8)
        self.fault: threading.Thread | None = None
        self.kinds = [self.draw.choice(["vllm", "sglang"]) for _ in range(2)]
        self.pool = [self.start_engine(index, free_ports()) for index in range(2)]
        self.manager = self.start_manager()

    def start_manager(self) -> Service:
        return self.cluster.start("serve", f"--data={self.data}")

    def start_engine(self, index: int, port: int) -> SimulatedEngine:
        return self.engines.start(
            kind=self.kinds[index], port=port, caches_prefixes=True, token_seconds=0.001
        )

    def strike(self, fault: str, index: int, delay: float) -> None:
        time.sleep(delay)
        engine = self.pool[index]
        print("fault:", fault, index)
        if fault == "manager":
            self.manager.kill()
            self.manager = self.start_manager()
        elif fault == "engine":
            engine.kill()
            self.pool[index] = self.start_engine(index, engine.port)
        elif fault == "unnoticed":
            engine.set(restart=True)
        elif fault == "failed loads":
            engine.set(directories={f"/w/{number}": None for number in range(100)})
            time.sleep(0.3)
            engine.set(directories={})
        else:
            engine.set(restarts_after=fault)

    def settle(self) -> None:
        if self.fault:
            self.fault.join()

    def maybe_strike(self) -> None:
        if not self.faults_left or self.draw.random() > 0.3:
            return
        self.faults_left -= 1
        self.settle()
        step = self.draw.choice(["mark", "load", "flush", "continue"])
        fault = self.draw.choice([*["manager"] * 4, "engine", "unnoticed", "failed loads", step])
        moment = (fault, self.draw.randrange(2), self.draw.random() ** 3 / 10)
        self.fault = threading.Thread(target=self.strike, args=moment)
        self.fault.start()

    def request(self, method: str, path: str, body: dict[str, Any] | None = None) -> Reply:
        """It is repeated while the manager is away, and while no engine takes the weights."""

        def attempt() -> Reply | None:
            with contextlib.suppress(OSError, http.client.HTTPException):
                reply = self.manager.request(method, path, body)
                if path == "/v1/engines/weights" and reply.status in (422, 503):
                    return None
                assert reply.status == 200, reply.body
                return reply
            return None

        print(method, path, {key: value for key, value in (body or {}).items() if key != "prompts"})
        self.maybe_strike()
        return eventually(attempt)


class Trainer:
    def __init__(self, system: System, seed: int) -> None:
        self.system = system
        self.draw = draw = random.Random(f"trainer {seed}")
        self.lead = draw.choice([0, 0, 1, STEPS])
        self.scope = draw.choice([{"job": "run"}, {}])
        self.key = draw.choice(["path", "path", "lora"])
        self.joins_at = draw.randrange(STEPS)
        choices = {
            "max_staleness": draw.choice([None, 0, 1, 2]),
            "over_sample": draw.choice([None, GROUPS + 2]),
            "keep_steps": draw.choice([None, 1, 2]),
        }
        self.settings = {key: value for key, value in choices.items() if value is not None}
        self.lineage = [0]  # The weights of each version.
        self.newest = 0
        self.steps: list[list[Any]] = []  # The groups that were trained on.

    def publish(self) -> None:
        body = {"weight_version": len(self.lineage) - 1, self.key: f"/w/{self.lineage[-1]}"}
        self.system.request("POST", "/v1/engines/weights", body | self.scope)

    def check_sample(self, step: int, row: Any) -> None:
        tokens, versions = row["token_ids"], row["weight_versions"]
        assert tokens == model.response_of(tokens[0], int(row["prompt_id"][1:]) + 1)
        assert row["reward"] == tokens[0] % 2
        is_on_policy = not self.lead and "over_sample" not in self.settings
        bound = 0 if is_on_policy else self.settings.get("max_staleness", STEPS)
        assert step - bound <= min(versions) <= max(versions) <= step
        ends = [*row["version_starts"][1:], len(tokens)]
        assert row["logprobs"] == [
            model.logprob_at(at, self.lineage[version])
            for version, start, end in zip(versions, row["version_starts"], ends, strict=True)
            for at in range(start, end)
        ]

    def read(self, step: int) -> list[Any]:
        self.system.request("POST", f"{JOB}/steps", {"steps": min(STEPS, step + 1 + self.lead)})
        reply = self.system.request("GET", f"{JOB}/groups?step={step}")
        groups = read_json_lines(reply.body.decode())
        assert [group.get("sequence", group) for group in groups] == [
            step * GROUPS + index for index in range(GROUPS)
        ]
        for group in groups:
            assert len(group["samples"]) == N
            for row in group["samples"]:
                self.check_sample(step, row)
        return list(groups)

    def script(self) -> Iterator[None]:
        """It yields where it may crash."""
        first = len(self.steps)
        self.system.request("POST", "/v1/engines", {"url": self.system.pool[0].url})
        job = {"id": "run", "prompts": PROMPTS, "n": N, "groups": GROUPS, "epochs": EPOCHS}
        job |= {"shuffle": True, "retries": 100, "first_step": first, "steps": first}
        self.system.request("POST", "/v1/rollouts", job | self.settings)
        yield
        self.publish()
        for step in range(first, STEPS):
            if step == self.joins_at:
                self.system.request("POST", "/v1/engines", {"url": self.system.pool[1].url})
            yield
            groups = self.read(step)
            yield
            self.newest += 1
            self.lineage.append(self.newest)
            self.steps.append(groups)
            yield
            self.publish()

    def train(self) -> None:
        for _ in range(self.draw.randint(1, 3)):
            for _ in zip(range(self.draw.randint(1, 3 * STEPS)), self.script(), strict=False):
                pass
            checkpoint = self.draw.randint(0, len(self.steps))
            del self.steps[checkpoint:], self.lineage[checkpoint + 1 :]
        for _ in self.script():
            pass


@pytest.mark.parametrize("seed", SEEDS)
def test_every_label_is_true(cluster: Cluster, engines: Engines, tmp_path: Path, seed: int) -> None:
    system = System(cluster, engines, tmp_path / "data", seed)
    trainer = Trainer(system, seed)
    try:
        trainer.train()
    finally:
        system.faults_left = 0
        system.settle()

    groups = [group for step in trainer.steps for group in step]
    assert sorted((group["epoch"], group["prompt_id"]) for group in groups) == sorted(
        (epoch, prompt["id"]) for epoch in range(EPOCHS) for prompt in PROMPTS
    )
    rows = [row for group in groups for row in group["samples"]]
    status = system.request("GET", f"{JOB}?wait=10").json
    assert (status["state"], status["groups"]["kept"]) == ("done", len(groups))
    assert (status["samples"]["done"], status["samples"]["errors"]) == (len(rows), 0)
    assert status["tokens"] == sum(row["tokens"] for row in rows)
    assert status["mean_reward"] == pytest.approx(sum(row["reward"] for row in rows) / len(rows))
