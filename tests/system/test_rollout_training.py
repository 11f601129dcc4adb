"""A job and its trainer: rollbacks, staleness at the first read, pruning, and a scorer's outage."""

import contextlib
import json

import pytest

from tests.fakes import judge
from tests.support.cluster import eventually
from tests.support.rollouts import Job, check_sample, sums


class Trainer:
    """The manual's loop. The simulated engine's logprobs tell which weights made each token."""

    def __init__(self, engines, cluster, data, names_job=True, prompts=None, **settings):
        self.cluster, self.flags = cluster, ["serve", "--data", data]
        self.engine = engines.start()
        settings = {"id": "run", "n": 2, "groups": 2} | settings
        self.job = Job(cluster.start(*self.flags), prompts or sums(60), [self.engine], **settings)
        self.scope = {"job": "run"} if names_job else {}

    def update(self, version):
        manager = self.job.manager
        assert manager.request("POST", "/v1/engines/pause", self.scope).status == 200
        self.engine.set(version=version)
        body = self.scope | {"weight_version": version}
        assert manager.request("POST", "/v1/engines/resume", body).status == 200

    def train(self, *span):
        """Each step's prompts and versions."""
        steps = []
        for step in range(*span):
            steps.append(describe(self.job.step(step)))
            self.update(step + 1)
        return steps

    def kill_manager(self):
        self.job.manager.kill()
        self.job.manager = self.cluster.start(*self.flags)

    def requests(self):
        return len(self.engine.seen()["requests"])


def describe(groups):
    samples = [sample for group in groups for sample in group["samples"]]
    for sample in samples:
        check_sample(sample)
    versions = {version for sample in samples for version in sample["weight_versions"]}
    return sorted(group["prompt_id"] for group in groups), sorted(versions)


@pytest.fixture
def start(engines, cluster, tmp_path):
    return lambda **settings: Trainer(engines, cluster, tmp_path / "data", **settings)


@pytest.mark.parametrize("names_job", [True, False])
@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("keep_steps", [None, 1])
def test_the_steps_after_a_checkpoint_are_made_again(start, names_job, is_killed, keep_steps):
    trainer = start(names_job=names_job, shuffle=True, keep_steps=keep_steps)
    steps = trainer.train(5)
    assert [versions for _, versions in steps] == [[0], [1], [2], [3], [4]]
    before = trainer.job.await_end()
    trainer.update(2)
    if is_killed:
        trainer.kill_manager()
    assert trainer.job.manager.request("POST", "/v1/rollouts", trainer.job.body).status == 200
    assert trainer.train(2, 5) == steps[2:]
    assert trainer.requests() == 4 * (5 + 2 + bool(keep_steps))
    after = trainer.job.await_end()
    for key in ("groups", "tokens", "mean_reward"):
        assert after[key] == before[key]
    assert after["samples"]["done"] == 20


@pytest.mark.parametrize("names_job", [True, False])
def test_weights_that_go_back_and_forward_again_are_other_weights(start, names_job):
    trainer = start(names_job=names_job)
    steps = trainer.train(4)
    for version in (1, 2, 3, 4):
        trainer.update(version)
    trainer.kill_manager()
    reread = [describe(trainer.job.lines(f"/groups?step={step}")) for step in range(4)]
    assert reread == [*steps[:2], (steps[2][0], [4]), (steps[3][0], [4])]


@pytest.mark.parametrize("names_job", [False, True])
def test_a_new_run_on_the_same_engines_leaves_an_earlier_one_whole(start, names_job):
    trainer = start(names_job=names_job)
    steps = trainer.train(3)
    old = trainer.job
    trainer.job = Job(old.manager, sums(9), [trainer.engine], id="new", groups=1, steps=0)
    trainer.scope = {"job": "new"} if names_job else {}
    trainer.update(0)
    assert trainer.train(1) == [(["p0"], [0])]
    assert [describe(old.lines(f"/groups?step={step}")) for step in range(3)] == steps


def test_a_cancelled_run_stays_as_it_is_until_it_is_resumed(start):
    trainer = start(names_job=False)
    steps = trainer.train(3)
    trainer.job.await_end()
    assert trainer.job.request("POST", "/cancel").json["state"] == "cancelled"
    trainer.update(1)
    assert describe(trainer.job.lines("/groups?step=2")) == steps[2]
    trainer.job.request("POST", "/resume")
    assert describe(trainer.job.step(2)) == (steps[2][0], [1])


def load(trainer, version, directory, job="run"):
    body = {"job": job, "weight_version": version, "path": f"/weights/{directory}"}
    assert trainer.job.manager.request("POST", "/v1/engines/weights", body).status == 200


def test_a_job_makes_nothing_with_the_weights_of_another(start):
    trainer = start(prompts=sums(9, "[length=90]"), steps=0)
    load(trainer, 0, 0)
    trainer.engine.set(stalls_after=16)
    trainer.job.request("POST", "/steps", {"steps": 1})
    eventually(lambda: trainer.engine.seen()["held"] == 4)
    Job(trainer.job.manager, sums(9), [trainer.engine], id="other", groups=1, steps=0)
    load(trainer, 0, 100, job="other")
    trainer.engine.set(stalls_after=None)
    eventually(lambda: "weights of the job other" in (trainer.job.status()["held_back"] or ""))
    load(trainer, 0, 0)
    assert describe(trainer.job.step(0)) == (["p0", "p1"], [0])


@pytest.mark.parametrize("steps_made", [1, 3])
def test_a_version_from_another_directory_is_other_weights(start, steps_made):
    trainer = start(steps=0)
    for step in range(steps_made):
        load(trainer, step, step or 100)
        trainer.job.step(step)
    load(trainer, 0, 0)
    assert describe(trainer.job.step(0)) == (["p0", "p1"], [0])
    made = trainer.requests()
    load(trainer, 0, 0)
    trainer.job.step(0)
    assert trainer.requests() == made == 4 * steps_made + 4


def test_what_a_job_made_before_it_was_given_weights_is_void(start):
    trainer = start(steps=0)
    trainer.engine.set(version=100)
    trainer.job.step(0)
    load(trainer, 0, 0)
    assert describe(trainer.job.step(0)) == (["p0", "p1"], [0])


def test_loaded_weights_are_not_called_older_without_a_pause(start):
    trainer = start(steps=0)
    load(trainer, 3, 3)
    reply = trainer.job.manager.request("POST", "/v1/engines/resume", {"weight_version": 0})
    assert (reply.status, "hold version 3 from /weights/3" in reply.message) == (422, True)
    trainer.update(0)
    assert describe(trainer.job.step(0))[1] == [0]


@pytest.mark.parametrize("names_job", [True, False])
def test_a_cancelled_run_that_is_asked_to_go_on_gives_nothing_abandoned(start, names_job):
    trainer = start(names_job=names_job)
    trainer.train(4)
    trainer.job.request("POST", "/cancel")
    trainer.update(2)
    assert trainer.train(2, 3) == [(["p4", "p5"], [2])]
    assert "resume it first" in trainer.job.request("POST", "/steps", {"steps": 4}).message
    trainer.job.request("POST", "/resume")
    assert trainer.train(3, 4) == [(["p6", "p7"], [3])]


def test_an_engine_that_refuses_for_a_while_costs_no_prompt(start):
    trainer = start(prompts=sums(900), steps=0)
    trainer.train(1)
    trainer.engine.set(fault="400")
    trainer.job.request("POST", "/steps", {"steps": 2})
    assert "answered 400" in trainer.job.await_end("failed")["problem"]
    trainer.engine.set(fault=None)
    trainer.job.request("POST", "/resume")
    assert trainer.train(1, 3) == [(["p2", "p3"], [1]), (["p4", "p5"], [2])]


def test_a_rollback_ends_the_stream_of_a_void_step(start):
    trainer = start(prompts=sums(5) + sums(3, "[length=90]", 5))
    trainer.train(2)
    trainer.engine.set(stalls_after=80)
    trainer.job.request("POST", "/steps", {"steps": 3})
    with contextlib.closing(trainer.job.manager.connect()) as connection:
        connection.request("GET", "/v1/rollouts/run/groups?step=2")
        stream = connection.getresponse()
        assert describe([json.loads(stream.readline())]) == (["p4"], [2])
        trainer.update(1)
        assert "rollback" in json.loads(stream.read())["error"]["message"]
    trainer.engine.set(stalls_after=None)
    assert trainer.train(1, 3) == [(["p2", "p3"], [1]), (["p4", "p5"], [2])]


@pytest.mark.parametrize("bound", [0, 1, 3])
def test_generation_is_held_back_to_keep_the_bound(start, bound):
    trainer = start(steps=8, max_staleness=bound)
    for step in range(8):
        made = min(8, step + bound + 1)
        eventually(lambda due=2 * made: trainer.job.status()["groups"]["kept"] == due)
        if made < 8:
            eventually(lambda: "max_staleness" in (trainer.job.status()["held_back"] or ""))
        assert describe(trainer.job.lines(f"/groups?step={step}"))[1] == [max(0, step - bound)]
        assert trainer.requests() == 4 * made
        trainer.update(step + 1)


def test_generation_runs_ahead_again_after_a_rollback(start):
    trainer = start(steps=12, max_staleness=1)

    def train(*span):
        versions = []
        for step in range(*span):
            versions += describe(trainer.job.lines(f"/groups?step={step}"))[1]
            eventually(lambda due=2 * step + 4: trainer.job.status()["groups"]["kept"] >= due)
            trainer.update(step + 1)
        return versions

    train(6)
    trainer.update(3)
    assert train(3, 9) == [2, 3, 4, 5, 6, 7]


def test_unread_steps_that_have_grown_stale_are_made_again(start):
    trainer = start(steps=2, max_staleness=1)
    trainer.job.await_end()
    first = trainer.job.lines("/groups?step=0")
    trainer.update(2)
    trainer.kill_manager()
    assert describe(trainer.job.lines("/groups?step=1")) == (["p2", "p3"], [2])
    assert trainer.job.lines("/groups?step=0") == first


def test_a_step_that_was_read_just_before_a_kill_is_not_made_again(start):
    trainer = start(steps=9, max_staleness=0)
    for step in range(5):
        groups = trainer.job.lines(f"/groups?step={step}")
        trainer.kill_manager()
        trainer.update(step + 1)
        assert trainer.job.lines(f"/groups?step={step}") == groups


def test_groups_before_a_streams_from_are_not_made_again(start):
    trainer = start(steps=1, max_staleness=0)
    samples = trainer.job.samples()
    trainer.update(1)
    assert trainer.job.lines("/groups?from=2") == []
    assert trainer.job.lines("/samples") == samples


def test_a_step_that_outlives_a_rollback_to_a_pruned_one_stays_counted(start):
    trainer = start(steps=3, keep_steps=1, max_staleness=2)
    trainer.job.await_end()
    trainer.train(3)
    eventually(lambda: trainer.job.request("GET", "/samples?step=0").status == 410)
    trainer.update(0)
    trainer.job.lines("/groups?step=0")
    trainer.job.step(2)
    (job,) = trainer.job.manager.request("GET", "/v1/overview").json["rollouts"]["jobs"]
    assert job["reward_curve"]["samples"] == [2] * 6


def test_a_trainer_that_dies_before_a_read_is_not_taken_to_ask_ahead(start):
    trainer = start(steps=0)
    trainer.train(2)
    trainer.job.request("POST", "/steps", {"steps": 3})
    trainer.update(0)
    trainer.job.step(0)
    assert trainer.job.await_end()["settings"]["steps"] == 1
    assert [versions for _, versions in trainer.train(3)] == [[0], [1], [2]]


def test_a_trainer_may_read_several_steps_under_one_version(start):
    trainer = start(steps=9, max_staleness=0)
    assert [describe(trainer.job.step(step))[1] for step in range(3)] == [[0]] * 3
    assert len(trainer.job.lines("/groups")) == 18


def test_versions_that_rise_by_several_a_step_waste_little(start):
    trainer = start(steps=12, max_staleness=4)
    for step in range(12):
        assert describe(trainer.job.lines(f"/groups?step={step}"))[1][0] >= 4 * step - 4
        trainer.update(4 * step + 4)
        if step == 6:
            wasted = trainer.job.status()["samples"]["stale"]
    assert trainer.job.await_end()["samples"]["stale"] == wasted


def test_over_sampling_loses_no_prompt_by_default(start):
    trainer = start(prompts=sums(1, "[length=200]") + sums(5, "", 1), over_sample=3)
    assert sorted(sum((names for names, _ in trainer.train(3)), [])) == [f"p{n}" for n in range(6)]


def test_only_steps_that_were_read_are_pruned_and_their_summaries_stay(start, tmp_path):
    prompts = sums(60, "[length=4000]")
    trainer = start(prompts=prompts, n=8, steps=8, max_tokens=4000, keep_steps=2)
    job, shards = trainer.job, tmp_path / "data/rollouts/run/shards"
    job.await_end()
    whole = job.request("GET", "/summary").json
    summaries = [job.request("GET", f"/summary?step={step}").json for step in range(8)]
    size = sum(path.stat().st_size for path in shards.iterdir())
    for step in range(7):
        assert len(job.lines(f"/groups?step={step}")) == 2
    eventually(lambda: job.request("GET", "/samples?step=4&limit=0").status == 410)
    trainer.kill_manager()
    assert sum(path.stat().st_size for path in shards.iterdir()) <= size * 0.51
    for rest in ("/groups?step=4", "/groups?from=1"):
        assert job.request("GET", rest).status == 410
    assert {row["step"] for row in job.lines("/samples")} == {5, 6, 7}
    assert [job.request("GET", f"/summary?step={step}").json for step in range(8)] == summaries
    pruned = job.request("GET", "/summary").json
    whole["tokens"] |= {"median": None, "p90": None}
    assert pruned.pop("pass_at") == pytest.approx(whole.pop("pass_at"))
    assert pruned == whole


def test_prompts_of_token_ids_outlast_pruning(engines, cluster):
    manager, engine = cluster.start("serve"), engines.start()
    ids = Job(manager, sums(1), [engine]).samples()[0]["prompt_token_ids"]
    prompts = [{"prompt": ids, "ground_truth": "1"}, *sums(3)]
    job = Job(manager, prompts, [engine], groups=1, epochs=2, keep_steps=1)
    steps = [job.step(step)[0]["prompt_token_ids"] for step in range(8)]
    assert steps[4:] == steps[:4]
    assert steps[0] == ids


@pytest.fixture
def server():
    with contextlib.closing(judge.Judge()) as started:
        yield started


def test_an_outage_of_the_judge_stops_the_job_and_loses_nothing(engines, cluster, server):
    server.answer = lambda call: judge.refuses(401, "the judge is away")
    engine = engines.start()
    manager = cluster.start("serve", "--judge-url", server.url)
    job = Job(manager, sums(900), [engine], n=4, groups=8, steps=4, scorer="judge")
    assert f"the judge at {server.url} failed" in job.await_end("failed")["problem"]
    assert len(engine.seen()["requests"]) < 64
    job.request("POST", "/resume")
    job.await_end("failed")
    server.answer = judge.finds_the_gold
    job.request("POST", "/resume")
    rows = job.samples()
    assert "error" not in {row["status"] for row in rows}
    assert {row["prompt_id"] for row in rows} == {f"p{n}" for n in range(32)}
    assert job.status()["groups"]["failed"] == 0
    assert job.status()["samples"]["done"] == 128


def test_retrying_an_outage_generates_nothing_again(engines, cluster, server):
    server.answer = lambda call: judge.refuses(401, "the judge is away")
    engine = engines.start()
    job = Job(cluster.start("serve", "--judge-url", server.url), sums(40), [engine], scorer="judge")
    assert job.await_end()["samples"]["errors"] == 40
    server.answer = judge.finds_the_gold
    job.request("POST", "/resume", {"retry_errors": True})
    assert "error" not in {row["status"] for row in job.samples()}
    assert len(engine.seen()["requests"]) == 40


def test_resuming_gets_past_prompts_on_which_the_judge_always_fails(engines, cluster, server):
    server.answer = lambda call: (
        judge.refuses(401, "no") if "never" in call.text else judge.finds_the_gold(call)
    )
    prompts = [row | {"ground_truth": "never"} for row in sums(5)] + sums(2, first=5)
    manager = cluster.start("serve", "--judge-url", server.url)
    job = Job(manager, prompts, [engines.start()], n=8, groups=1, steps=2, scorer="judge")
    job.await_end("failed")
    job.request("POST", "/resume")
    assert {row["prompt_id"] for row in job.samples()} == {"p5", "p6"}
