"""Rollout jobs as every version stored them, their migration, and the layout of a new one.

Beside the job in stored/steps-v1 is what the release that made it answered about it.
"""

import contextlib
import json
import random
import shutil
import sqlite3
import subprocess
import time

import pytest

from tests.support.cluster import ENVIRONMENT, ROLLYARD, ROOT, eventually
from tests.support.command import read_json_lines
from tests.support.rollouts import Job, check_exactly_once, check_sample, sums

STORED = ROOT / "tests/system/stored"
CANNOT_OPEN = "a job cannot be opened"


def index_of(directory):
    return contextlib.closing(sqlite3.connect(directory / "job.sqlite"))


def restore_stored_job(directory, name="rollout-v1"):
    shutil.copytree(STORED / name / "shards", directory / "shards")
    with index_of(directory) as database:
        database.executescript((STORED / name / "job.sql").read_text())


def answers_of(manager, job):
    def get(rest):
        return manager.request("GET", f"/v1/rollouts/{job}{rest}")

    answers = {"status": get("").json, "summary": get("/summary").json}
    for name in ("groups", "samples", "sft"):
        answers[name] = read_json_lines(get(f"/{name}").body.decode())
    # Later releases fill in the defaults of more settings.
    for key, default in {"epochs": 1, "shuffle": False, "no_seed": False}.items():
        assert answers["status"]["settings"].pop(key) == default
    overview = manager.request("GET", "/v1/overview").json
    return answers | {"curve": overview["rollouts"]["jobs"][0]["reward_curve"]}


def layout_of(directory):
    with index_of(directory) as database:
        names = database.execute("SELECT type, name FROM sqlite_master").fetchall()
        return {
            name: [row[1:] for row in database.execute(f"PRAGMA table_xinfo({name})")]
            if kind == "table"
            else [row[2] for row in database.execute(f"PRAGMA index_info({name})")]
            for kind, name in names
        }


@pytest.mark.parametrize("name", ["steps-v1", "steps-v2"])
def test_a_stored_job_that_has_ended_gives_the_same_answers(cluster, tmp_path, name):
    restore_stored_job(tmp_path / "data/rollouts/old", name)
    expected = json.loads((STORED / "steps-v1/answers.json").read_text())
    for _ in range(2):
        manager = cluster.start("serve", "--data", tmp_path / "data")
        assert answers_of(manager, "old") == expected
        manager.stop()


def test_a_stored_run_keeps_its_summaries_and_goes_on_in_its_order(engines, cluster, tmp_path):
    """It has a mix, a shuffle, a first step, retired prompts and pruned steps."""
    restore_stored_job(tmp_path / "data/rollouts/old", "pruned-v2")
    expected = json.loads((STORED / "pruned-v2/answers.json").read_text())
    manager = cluster.start("serve", "--data", tmp_path / "data")
    settings = manager.request("GET", "/v1/rollouts/old").json["settings"]
    del settings["engines"]
    rows = sums(2, "[right]") + sums(8, "[wrong]", 2)
    prompts = [row | {"data_source": "ab"[number % 2]} for number, row in enumerate(rows)]
    job = Job(manager, prompts, [engines.start()], id="old", **settings)
    summaries = [job.request("GET", f"/summary?step={step}").json for step in range(1, 5)]
    assert (summaries, job.step(4)) == (expected["summaries"], expected["last"])
    steps = [sorted(group["prompt_id"] for group in job.step(step)) for step in range(5, 9)]
    assert steps == expected["next_prompts"]


def test_a_migrated_job_is_laid_out_as_a_new_one(engines, cluster, tmp_path):
    restore_stored_job(old := tmp_path / "data/rollouts/old", "steps-v1")
    manager = cluster.start("serve", "--data", tmp_path / "data")
    Job(manager, sums(1), [engines.start()], id="new").samples()
    answers_of(manager, "old")
    manager.stop()
    assert layout_of(old) == layout_of(old.with_name("new"))
    with index_of(old) as database:
        sources = database.execute("SELECT DISTINCT data_source FROM prompts").fetchall()
    assert set(sources) == {("even",), ("odd",)}


def test_a_migration_that_is_killed_loses_nothing(cluster, tmp_path):
    restore_stored_job(first := tmp_path / "first", "steps-v1")
    jobs = [tmp_path / f"data/rollouts/j{number}" for number in range(60)]
    for directory in jobs:
        shutil.copytree(first, directory)
    draw = random.Random(3)
    for first_job in range(0, len(jobs), 5):
        manager = cluster.start("serve", "--data", tmp_path / "data")
        with contextlib.ExitStack() as stack:
            for directory in jobs[first_job : first_job + 5]:
                reader = stack.enter_context(contextlib.closing(manager.connect()))
                reader.request("GET", f"/v1/rollouts/{directory.name}/summary")
            time.sleep(draw.uniform(0, 0.03))
            manager.kill()
    manager = cluster.start("serve", "--data", tmp_path / "data")
    assert len(manager.request("GET", "/v1/rollouts").json["rollouts"]) == len(jobs)
    expected = json.loads((STORED / "steps-v1/answers.json").read_text())
    for directory in jobs:
        expected["status"]["id"] = directory.name
        assert answers_of(manager, directory.name) == expected


def test_a_job_that_is_only_listed_is_not_migrated(cluster, tmp_path):
    restore_stored_job(old := tmp_path / "data/rollouts/old", "steps-v1")
    before = layout_of(old)
    manager = cluster.start("serve", "--data", tmp_path / "data")
    assert manager.request("GET", "/v1/rollouts").json["rollouts"][0]["ran_out"]
    manager.stop()
    assert layout_of(old) == before


def test_a_command_that_has_no_room_or_is_refused_leaves_the_old_job(engines, rollout):
    restore_stored_job(rollout.output)
    before = layout_of(rollout.output)
    prompts = sums(1, "[length=6]") + sums(1, "[length=40]", 1)
    engine = engines.start()
    flags = rollout.arguments(prompts, [engine], ["-n", 2, "--partial"])
    limited = ["sh", "-c", 'ulimit -f 40; exec "$@"', "-", ROLLYARD, *flags]
    process = subprocess.run(limited, env=ENVIRONMENT, capture_output=True, text=True)
    assert process.returncode == 1
    assert "migrating it needs as much free space" in process.stderr
    rollout.run(prompts, [engine], "-n", 3, status=1)
    assert "begun with other inputs" in rollout.messages
    assert layout_of(rollout.output) == before
    check_exactly_once(rollout.run(prompts, [engine], "-n", 2, "--partial"), prompts, 2)


@pytest.mark.parametrize(
    "query",
    [
        "samples WHERE status = 1",
        "samples WHERE shard = 1",
        "groups WHERE step = 1",
        "groups WHERE prompt = 1",
    ],
)
def test_a_filter_has_an_index(engines, rollout, query):
    rollout.run(sums(2), [engines.start()])
    with index_of(rollout.output) as database:
        (plan,) = database.execute(f"EXPLAIN QUERY PLAN SELECT count(*) FROM {query}")
    assert plan[-1].startswith("SEARCH")


def test_a_steps_files_can_go_without_harm_to_later_steps(engines, cluster, tmp_path):
    engine = engines.start(lengths=[5000])
    manager = cluster.start("serve", "--data", tmp_path / "data")
    job = Job(manager, sums(16), [engine], id="job", n=4, groups=4, steps=3, max_tokens=5000)
    job.await_end()
    shards = sorted((tmp_path / "data/rollouts/job/shards").iterdir())
    assert [len(path.read_text().splitlines()) for path in shards] == [16, 16, 16]
    shards[0].unlink()
    for step in (1, 2, 3):
        samples = [sample for group in job.step(step) for sample in group["samples"]]
        assert len(samples) == 16
        for sample in samples:
            check_sample(sample)


def test_a_stored_job_and_pool_go_on(engines, cluster, tmp_path):
    restore_stored_job(tmp_path / "data/rollouts/old")
    shutil.copy(STORED / "engines-v1.json", tmp_path / "data/engines.json")
    manager = cluster.start("serve", "--data", tmp_path / "data")
    pool = manager.request("GET", "/v1/engines").json
    assert (pool["paused"], pool["weight_version"], len(pool["engines"])) == (True, 3, 1)
    engine = engines.start(version=3)
    manager.request("POST", "/v1/engines/resume")
    prompts = sums(1, "[length=6]") + sums(1, "[length=40]", 1)
    rows = Job(manager, prompts, [engine], id="old", n=2, partial=True).samples()
    check_exactly_once(rows, prompts, 2)
    assert [row["weight_versions"] for row in rows] == [[0], [0], [0, 3], [0, 3]]


def test_a_stored_mark_names_its_job(engines, cluster, rollout):
    manager = cluster.start("serve")
    rollout.output.mkdir()
    shutil.copy(STORED / "remote-job-v1.json", rollout.output / "remote-job.json")
    rollout.run(sums(1), [engines.start()], "--url", manager.url)
    assert manager.request("GET", "/v1/rollouts/5f0c2a9be1d34477").json["state"] == "done"


def test_a_newer_job_is_left_alone(engines, cluster, tmp_path):
    restore_stored_job(directory := tmp_path / "data/rollouts/new")
    with contextlib.closing(sqlite3.connect(directory / "job.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    manager = cluster.start("serve", "--data", tmp_path / "data")
    assert "format version 3" in eventually(lambda: manager.events(CANNOT_OPEN))[0]["reason"]
    assert manager.request("POST", "/v1/rollouts", {"id": "new", "prompts": sums(1)}).status == 422
    assert (directory / "shards/000001.jsonl").read_bytes() == (
        STORED / "rollout-v1/shards/000001.jsonl"
    ).read_bytes()
    assert manager.request("DELETE", "/v1/rollouts/new").json == {"existed": True}
    assert not directory.exists()
    assert manager.request("DELETE", "/v1/rollouts/new").json == {"existed": False}
