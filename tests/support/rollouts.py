"""Rollout jobs for tests: prompts, the command, REST, and what must hold of every result."""

import json
import subprocess

from tests.fakes import model
from tests.support.cluster import ENVIRONMENT, ROLLYARD, eventually
from tests.support.command import json_lines, read_json_lines, run


def sums(count, tag="", first=0):
    return [
        {"id": f"p{n}", "prompt": f"What is {n}+1? {tag}".strip(), "ground_truth": str(n + 1)}
        for n in range(first, first + count)
    ]


def check_sample(row):
    """It is a response of the simulated model, whole, and has the reward that it should."""
    tokens = row["token_ids"]
    whole = model.response_of(tokens[0], int(row["prompt_id"][1:]) + 1)
    assert tokens == (whole if row["finish_reason"] == "stop" else whole[: len(tokens)])
    assert row["response"] == "".join(map(model.text_of, tokens))
    spans = list(zip(row["version_starts"], row["weight_versions"], strict=True))
    versions = [
        [version for start, version in spans if start <= at][-1] for at in range(len(tokens))
    ]
    assert row["logprobs"] == [model.logprob_at(at, version) for at, version in enumerate(versions)]
    assert row["tokens"] == len(tokens)
    if row["finish_reason"] == "stop":
        assert row.get("score", row["reward"]) == tokens[0] % 2


def check_exactly_once(rows, prompts, n):
    wanted = [(prompt["id"], sample) for prompt in prompts for sample in range(n)]
    assert [(row["prompt_id"], row["sample"]) for row in rows] == wanted
    for row in rows:
        check_sample(row)


class Command:
    """`rollyard rollout`, always on the same directory."""

    def __init__(self, directory):
        self.prompts = directory / "prompts.jsonl"
        self.output = directory / "out"

    def arguments(self, prompts, engines, flags):
        if prompts is not None:
            self.prompts.write_text(json_lines(prompts))
        urls = [f"--engine={getattr(engine, 'url', engine)}" for engine in engines]
        return ["rollout", self.prompts, *urls, "-o", self.output, *map(str, flags)]

    def run(self, prompts, engines, *flags, status=0, **settings):
        process = run(*self.arguments(prompts, engines, flags), **settings)
        self.messages = process.stderr.decode()
        assert process.returncode == status, self.messages
        return self.rows() if (self.output / "samples.jsonl").exists() else None

    def start(self, prompts, engines, *flags, stderr=subprocess.PIPE):
        command = [ROLLYARD, *self.arguments(prompts, engines, flags)]
        return subprocess.Popen(command, stderr=stderr, env=ENVIRONMENT)

    def finish(self, process, status=0):
        self.messages = process.communicate(timeout=120)[1].decode()
        assert process.returncode == status, self.messages

    def rows(self):
        return read_json_lines((self.output / "samples.jsonl").read_text())

    def summary(self):
        return json.loads((self.output / "summary.json").read_text())


class Job:
    def __init__(self, manager, prompts, engines=(), **settings):
        self.manager = manager
        self.body = {"prompts": prompts, "engines": [engine.url for engine in engines]} | settings
        reply = manager.request("POST", "/v1/rollouts", self.body)
        assert reply.status == 200, reply.body
        self.id = reply.json["id"]

    def request(self, method, rest="", body=None):
        return self.manager.request(method, f"/v1/rollouts/{self.id}{rest}", body)

    def status(self):
        return self.request("GET").json

    def lines(self, rest):
        reply = self.request("GET", rest)
        assert reply.status == 200, reply.body
        return read_json_lines(reply.body.decode())

    def await_end(self, state="done"):
        status = eventually(
            lambda: (now := self.request("GET", "?wait=1").json)["state"] != "running" and now, 120
        )
        assert status["state"] == state, status
        return status

    def samples(self):
        self.await_end()
        return self.lines("/samples")

    def step(self, number):
        assert self.request("POST", "/steps", {"steps": number + 1}).status == 200
        return self.lines(f"/groups?step={number}")
