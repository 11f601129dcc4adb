"""What `rollout` and `selfplay` do alike: Ctrl-C with --url, and directories of other jobs."""

import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.fakes.engines import Engines
from tests.support.cluster import ENVIRONMENT, ROLLYARD, Cluster, eventually
from tests.support.command import json_lines, run
from tests.support.rollouts import sums

ROUTES = {"rollout": "/v1/rollouts", "selfplay": "/v1/selfplay"}
GAME = ["--game=connect4", "--simulations=4", "--cache=1MiB"]
either = pytest.mark.parametrize("kind", ROUTES)


class Rig:
    """One manager and two engines for all tests, as starting them is most of the time."""

    def __init__(self, directory):
        self.data = directory / "data"
        self.cluster, self.engines = Cluster(directory), Engines()
        self.manager = self.cluster.start("serve", "--data", self.data)
        self.url = f"--url={self.manager.url}"
        self.engine, self.stalled = self.engines.start(), self.engines.start(stalls_after=0)
        self.prompts = directory / "prompts.jsonl"
        self.prompts.write_text(json_lines(sums(2)))

    def command(self, kind, output, is_endless=False):
        if kind == "rollout":
            engine = self.stalled if is_endless else self.engine
            return [kind, self.prompts, "--engine", engine.url, "-o", output]
        model, games = ("simulated:1ms+0us", 10**6) if is_endless else ("uniform", 2)
        return [kind, *GAME, f"--model={model}", f"--games={games}", "-o", output]

    def jobs(self, kind):
        [jobs] = self.manager.request("GET", ROUTES[kind]).json.values()
        return jobs

    def states(self, kind):
        return [job["state"] for job in self.jobs(kind)]

    def delete_jobs(self):
        for kind, route in ROUTES.items():
            for job in self.jobs(kind):
                self.manager.request("DELETE", f"{route}/{job['id']}")


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("rig"))
    yield rig
    rig.cluster.close()
    rig.engines.close()


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    shared_rig.delete_jobs()


def messages(*arguments, status):
    process = run(*arguments)
    assert process.returncode == status, process.stderr
    return process.stderr.decode()


def files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def catches_ctrl_c(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) & 1 << signal.SIGINT - 1


def interrupt(arguments, has_started):
    command = [ROLLYARD, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        try:
            eventually(lambda: catches_ctrl_c(process) and has_started())
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 1, said
    return said


@either
def test_ctrl_c_leaves_the_job_running_and_says_how_to_stop_it(rig, tmp_path, kind):
    command = [*rig.command(kind, tmp_path, is_endless=True), rig.url]
    for _ in range(2):
        said = interrupt(command, lambda: rig.states(kind) == ["running"])
        assert "the job goes on at the manager" in said
        assert rig.states(kind) == ["running"]
        messages(*shlex.split(re.search("`rollyard (.*)`", said)[1]), status=0)
        assert rig.states(kind) == ["cancelled"]


def test_ctrl_c_deletes_a_match_that_nobody_could_take_up(rig):
    command = ["arena", *GAME, "--model=simulated:1ms+0us", "--rival=uniform", "--games=100000"]
    said = interrupt([*command, rig.url], lambda: rig.jobs("selfplay"))
    assert (said, rig.jobs("selfplay")) == ("rollyard: interrupted\n", [])


@either
def test_downloaded_results_are_not_replaced_by_another_job(rig, tmp_path, kind):
    command = [*rig.command(kind, tmp_path), rig.url]
    messages(*command, status=0)
    before = files(tmp_path)
    [other] = ROUTES.keys() - {kind}
    said = messages(*rig.command(other, tmp_path), rig.url, status=1)
    assert re.search(f"{tmp_path} holds a .* job, not a .* job; give another -o", said)
    rig.delete_jobs()
    assert f"which {rig.manager.url} does not have" in messages(*command, status=1)
    assert files(tmp_path) == before
    assert rig.jobs(kind) == rig.jobs(other) == []


@either
def test_a_job_that_the_manager_lost_before_its_end_starts_anew(rig, tmp_path, kind):
    (tmp_path / "remote-job.json").write_text('{"version": 1, "id": "lost"}')
    messages(*rig.command(kind, tmp_path), rig.url, status=0)
    assert [(job["id"], job["state"]) for job in rig.jobs(kind)] == [("lost", "done")]


@pytest.mark.parametrize("mark", ["", '{"version": 2, "id": "a"}', '{"version": 1, "id": ".."}'])
def test_a_damaged_mark_is_refused(rig, tmp_path, mark):
    (tmp_path / "remote-job.json").write_text(mark)
    said = messages(*rig.command("rollout", tmp_path), rig.url, status=1)
    assert "remote-job.json is damaged, or from a newer Rollyard" in said
    assert (tmp_path / "remote-job.json").read_text() == mark


@either
def test_a_damaged_index_costs_neither_shards_nor_results(rig, tmp_path, kind):
    output = tmp_path / "out"
    command = rig.command(kind, output)
    messages(*command, status=0)
    index = output / "job.sqlite"
    shutil.move(index, tmp_path)
    before = files(output)
    whole = (tmp_path / "job.sqlite").read_bytes()
    assert "belongs to no job" in messages(*command, status=1)
    for content, cause in [
        (b"", "job.sqlite is empty, but the job has shards"),
        (b"some text\n" * 100, "job.sqlite: file is not a database"),
        (whole[:5000], "job.sqlite: database disk image is malformed"),
    ]:
        index.write_bytes(content)
        assert cause in messages(*command, status=1)
        index.unlink()
        assert files(output) == before
    index.write_bytes(whole)
    messages(*command, status=0)
