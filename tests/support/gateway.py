"""A manager with one job of episodes on simulated engines, for the gateway's tests."""

import contextlib
import shutil
import sqlite3
import tempfile
from pathlib import Path

import pytest

from tests.fakes.chat_model import call_then_answer
from tests.fakes.template import CHATML
from tests.support.episodes import check_episode, lease
from tests.support.rollouts import Job, sums

KINDS = ["vllm", "sglang", "llama.cpp"]
EACH_KIND = pytest.mark.parametrize("kind", KINDS)


def in_order(*replies):
    """A policy. It raises if the model is asked once too often."""
    remaining = list(replies)
    return lambda _: remaining.pop(0)


class Gateway:
    def __init__(
        self,
        cluster,
        engines,
        policy=call_then_answer,
        template=CHATML,
        kind="vllm",
        engine=None,
        pool=1,
        prompts=None,
        **settings,
    ):
        """`engine` has the engines' settings, and `settings` the job's."""
        self.cluster, self.data = cluster, cluster.directory / "data"
        self.pool = engines.start_chats(pool, policy, template, kind=kind, **engine or {})
        self.engine = self.pool[0]
        settings = {"id": "run", "agent": True} | settings
        self.job = Job(self.start_manager(), prompts or sums(1), self.pool, **settings)

    def start_manager(self):
        return self.cluster.start("serve", "--data", self.data)

    def kill_manager(self):
        self.job.manager.kill()
        self.job.manager = self.start_manager()

    def order(self, route, **body):
        reply = self.job.manager.request("POST", f"/v1/engines/{route}", {"job": "run"} | body)
        assert reply.status == 200, reply.body

    def load_weights(self, version):
        self.order("weights", weight_version=version, path=f"/w/{version}")

    def lease(self, query="wait=1"):
        return lease(self.job, query)

    def checked(self, samples):
        for sample in samples:
            assert sample["status"] != "error", sample
            check_episode(sample, self.engine)
        return samples

    def samples(self):
        return self.checked(self.job.samples())

    def step(self, number):
        groups = self.job.lines(f"/groups?step={number}")
        return self.checked([sample for group in groups for sample in group["samples"]])

    def finish(self, episode, **body):
        """The sample of a job's only episode."""
        episode.finish(**body)
        (sample,) = self.samples()
        return sample

    def rendering(self, messages, tools=None):
        """What the model would be shown in deployment."""
        return self.engine.model.template.render(messages, tools)

    def bytes_stored(self):
        """Of the job's files, once its database has taken in its write-ahead log."""
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(shutil.copytree(self.data / "rollouts/run", f"{scratch}/run"))
            with contextlib.closing(sqlite3.connect(copy / "job.sqlite")) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return sum(path.stat().st_size for path in copy.rglob("*"))
