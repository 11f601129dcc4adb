"""rollyard.Run, on a real manager and simulated engines whose logprobs reveal their weights."""

import itertools
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import rollyard
from rollyard import Client, Evaluation, RollyardError, Run, ServiceError

from tests.support.cluster import ROOT, eventually, free_ports
from tests.support.command import json_lines
from tests.support.rollouts import check_sample, sums


@pytest.fixture
def manager(cluster):
    return cluster.start("serve")


@pytest.fixture
def engine(engines):
    return engines.start(lengths=[6, 9])


@pytest.fixture
def saved():
    """Names a new directory. Its weights lower a simulated engine's logprobs by so much."""
    numbers = itertools.count()
    return lambda weights: f"/weights/{next(numbers)}/holds-{weights}"


@pytest.fixture
def start(manager, engine):
    def run(prompts=None, **keywords):
        defaults = {"id": "run", "url": manager.url, "engines": engine.url, "groups": 2, "n": 2}
        return Run(sums(40) if prompts is None else prompts, **defaults | keywords)

    return run


def samples_of(step):
    return [sample | group for group in step.groups for sample in group["samples"]]


def versions_of(step):
    """They are checked against the logprobs."""
    for sample in samples_of(step):
        check_sample(sample)
    return {version for sample in samples_of(step) for version in sample["weight_versions"]}


def train(run, saved, source="path"):
    steps = []
    for step in run:
        steps.append(step)
        run.update_weights(**{source: saved(step.number + 1)})
    return steps


@pytest.mark.parametrize("source", ["path", "lora"])
@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_each_step_is_made_by_its_own_weights(start, engines, saved, kind, source):
    urls = [each.url for each in engines.start_several(2, kind=kind)]
    with start(engines=urls, steps=3) as run:
        steps = train(run, saved, source)
    assert [step.number for step in steps] == [0, 1, 2]
    assert [versions_of(step) for step in steps] == [{0}, {1}, {2}]
    assert [step.summary["samples"] for step in steps] == [4] * 3
    assert run.client.status("run")["state"] == "cancelled"


@pytest.mark.parametrize("ahead", [{}, {"max_staleness": 2}])
def test_it_ends_when_the_epochs_are_used_up(start, saved, ahead):
    steps = train(start(sums(5), epochs=3, shuffle=True, **ahead), saved)
    prompts = [group["prompt_id"] for step in steps for group in step.groups]
    assert len(steps) == 7
    assert sorted(map(prompts.count, set(prompts))) == [2, 3, 3, 3, 3]


@pytest.mark.parametrize("ahead", [{}, {"max_staleness": 2}])
def test_it_ends_when_too_few_groups_are_left_to_keep(start, saved, caplog, ahead):
    prompts = sums(4) + sums(5, "[right]", first=4)
    run = start(prompts, n=16, drop_equal=True, steps=4, **ahead)
    assert len(train(run, saved)) == 2
    warnings = [each.message for each in caplog.records if each.levelno == logging.WARNING]
    assert "ends after 2 steps" in warnings[0]


def test_too_few_prompts_for_one_step_are_refused(start):
    with pytest.raises((ServiceError, ValueError), match="prompts"):
        next(iter(start(sums(1))))


def test_it_generates_ahead_within_the_bound(start, saved):
    run = start(steps=6, max_staleness=1)
    for step in run:
        assert min(versions_of(step)) == max(0, step.number - 1)
        made = 2 * min(6, step.number + 2)
        eventually(lambda made=made: run.client.status("run")["groups"]["kept"] == made)
        run.update_weights(path=saved(step.number + 1))


def test_a_version_is_given_exactly_once(start, saved, engine):
    run = start()
    steps = iter(run)
    next(steps)
    with pytest.raises(RollyardError, match="not given version 1, so training would be off-policy"):
        next(steps)
    assert len(engine.seen()["requests"]) == 4
    run.update_weights(path=saved(1))
    with pytest.raises(RollyardError, match="already have version 1"):
        run.update_weights(path=saved(2))
    assert versions_of(next(iter(run))) == {1}


def test_a_failed_transfer_leaves_the_engines_paused(start, saved, engine):
    run = start()
    next(iter(run))
    with pytest.raises(ZeroDivisionError), run.paused():
        print(1 / 0)
    assert run.client.engines()["engines"][0]["paused"]
    with pytest.raises(RollyardError, match="was left paused"):
        next(iter(start()))

    run = start(first_step=1)
    with run.paused():
        engine.set(version=1)
    assert versions_of(next(iter(run))) == {1}


def test_it_does_not_take_other_weights_for_its_checkpoint(start, saved, engine):
    train(start(steps=3), saved)
    for keywords in {"first_step": 2}, {"id": "another"}:
        with pytest.raises(RollyardError, match=f"{engine.url} has the weights of version 3"):
            next(iter(start(**keywords)))
    assert [versions_of(step) for step in train(start(first_step=3, steps=4), saved)] == [{3}]


def test_it_notices_another_trainer_on_its_engines(start, saved):
    run = start()
    next(iter(run))
    run.update_weights(path=saved(1))
    run.client.resume_engines(9, job="run")
    with pytest.raises(RollyardError, match="has version 9 and not this run's 1"):
        next(iter(run))


def test_runs_on_different_engines_leave_each_other_alone(start, engines, saved):
    one, other = start(steps=3), start(id="other", engines=engines.start().url, steps=2)
    next(iter(one))
    with one.paused():
        assert [versions_of(step) for step in train(other, saved)] == [{0}, {1}]
        assert [each["paused"] for each in one.client.engines()["engines"]] == [True, False]


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize("settings", [{}, {"max_staleness": 1}, {"keep_steps": 1}])
def test_a_rollback_makes_the_same_prompts_with_the_new_weights(start, saved, settings, has_ended):
    run, abandoned = start(shuffle=True, steps=5 if has_ended else 9, **settings), []
    for step in run:
        abandoned.append(step)
        run.update_weights(path=saved(step.number + 1 + 100 * (step.number >= 2)))
        if step.number == 4 and not has_ended:
            break

    run = start(shuffle=True, first_step=2, steps=5, **settings)
    run.update_weights(path=saved(2))
    steps = train(run, saved)
    assert [step.number for step in steps] == [2, 3, 4]
    for step in steps:
        assert step.number - settings.get("max_staleness", 0) <= min(versions_of(step))

    def prompts(steps):
        return sorted(group["prompt_id"] for step in steps for group in step.groups)

    assert "max_staleness" in settings or prompts(steps) == prompts(abandoned[2:])


def test_a_new_job_may_begin_at_a_later_step(start, saved, engine):
    run = start(first_step=7, steps=8)
    run.update_weights(path=saved(7))
    (step,) = train(run, saved)
    assert sorted(group["prompt_id"] for group in step.groups) == ["p14", "p15"]
    assert (versions_of(step), len(engine.seen()["requests"])) == ({7}, 4)


@pytest.mark.parametrize("key", [None, "an-engine-key"])
def test_it_outlasts_a_restart_of_manager_and_engine(cluster, engines, saved, tmp_path, key):
    flags = [f"--http=127.0.0.1:{free_ports()}", f"--data={tmp_path / 'data'}"]
    manager, engine = cluster.start("serve", *flags), engines.start(key=key)
    keywords = {"url": manager.url, "engines": engine.url, "api_key": key}
    evaluations = {"test": Evaluation(sums(2), every=1)}
    run = Run(sums(9), id="run", groups=2, steps=4, evaluations=evaluations, **keywords)
    with run, ThreadPoolExecutor(1) as thread:
        for step in run:
            assert versions_of(step) == {step.number}
            if step.number == 0:
                manager.kill()
                restarted = thread.submit(cluster.start, "serve", *flags)
            run.update_weights(path=saved(step.number + 1))
            if step.number == 1:
                engine.kill()
                engine = engines.start(port=engine.port, key=key)
    assert restarted.result().url == manager.url
    assert step.number == 3
    assert list(run.evaluations) == [0, 1, 2, 3, 4]


def test_it_refuses_an_engine_that_another_managers_run_has_trained(engine, saved, tmp_path):
    keywords = {"id": "run", "engines": engine.url, "groups": 2, "n": 2, "steps": 2}
    with Run(sums(9), directory=tmp_path / "first", **keywords) as run:
        train(run, saved)
    with Run(sums(9), directory=tmp_path / "second", **keywords) as run:
        with pytest.raises(RollyardError, match="by another manager"):
            next(iter(run))
        run.update_weights(path=saved(0), lora=saved(0))
        assert [versions_of(step) for step in train(run, saved, "lora")] == [{0}, {1}]


def test_another_runs_weights_of_the_same_version_are_not_evaluated(start, saved):
    run = start(evaluations={"test": Evaluation(sums(2))})
    run.update_weights(path=saved(0))
    start(id="other").update_weights(path=saved(7))
    with pytest.raises(RollyardError, match="weights of the job other"):
        next(iter(run))
    assert not run.evaluations


def test_groups_that_were_replaced_for_errors_are_logged(start, saved, caplog):
    train(start([{"id": "p9", "prompt": "It has no gold."}, *sums(2)], steps=1), saved)
    assert "step 0 replaced 1 groups that had only errors, such as: {'id': 'p9/0'" in caplog.text


def test_prompts_that_errors_have_used_up_are_no_end_of_training(start, saved):
    without_gold = [{"id": f"p{n}", "prompt": "It has no gold."} for n in range(2, 6)]
    with pytest.raises(ServiceError, match="4 as errors"):
        train(start(sums(2) + without_gold), saved)


def test_an_update_waits_for_an_engine_that_is_away(start, engine, engines, saved, caplog):
    run = start()
    next(iter(run))
    engine.kill()
    with ThreadPoolExecutor(1) as thread:
        update = thread.submit(run.update_weights, path=saved(1))
        eventually(lambda: "answered 503" in caplog.text or update.done())
        engines.start(port=engine.port)
    update.result()
    assert versions_of(next(iter(run))) == {1}


def test_a_job_that_failed_says_why_and_goes_on_when_run_again(start, saved, engine):
    run = start(steps=3, patience=0.5)
    next(iter(run))
    run.update_weights(path=saved(1))
    engine.set(key="a-new-key")
    with pytest.raises(ServiceError, match="job run: .*401"):
        next(iter(run))
    engine.set(key=None)
    steps = train(start(steps=3, first_step=1), saved)
    assert [versions_of(step) for step in steps] == [{1}, {2}]


def test_it_does_not_vouch_for_an_engine_that_has_restarted(start, engine):
    run = start()
    next(iter(run))
    with run.paused():
        engine.set(version=1)
    engine.set(restart=True)
    eventually(lambda: run.client.engines()["engines"][0]["weights"] == "missing")
    with pytest.raises(RollyardError, match="lacks its weights"):
        next(iter(start(first_step=1)))


def test_a_run_that_starts_again_on_new_engines_keeps_nothing_newer(start, engines, saved):
    for step in (run := start(steps=3)):
        run.update_weights(path=saved(step.number + 101))
    run = start(steps=3, engines=engines.start().url)
    run.update_weights(path=saved(0))
    assert [versions_of(step) for step in train(run, saved)] == [{0}, {1}, {2}]


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_engines_sleep_while_the_trainer_trains(start, saved, engines, kind):
    engine = engines.start(kind=kind)
    run = start(steps=3, engines=engine.url)
    for step in run:
        assert versions_of(step) == {step.number}
        run.sleep()
        assert engine.seen()["is_asleep"]
        if step.number == 1:
            with run.paused():
                run.wake()
                engine.set(version=2)
        else:
            run.update_weights(path=saved(step.number + 1))
    run = start(first_step=3, steps=5, engines=engine.url)
    next(iter(run))
    run.update_weights(path=saved(4))
    run.sleep()
    with pytest.raises(RollyardError, match="call run.wake"):
        next(iter(run))


def test_evaluations_are_each_of_one_version(start, saved, engine):
    held_out = sums(3, "[right]") + sums(1, "[wrong]", first=3)
    evaluations = {
        "often": Evaluation(iter(held_out), every=2, n=3, temperature=0.25, logprobs=True),
        "ends": Evaluation(sums(1, "[right]")),
    }
    run = start(steps=5, max_staleness=1, evaluations=evaluations, system="Add.")
    seen = []
    for step in run:
        seen.append(sorted(step.evaluations))
        if result := step.evaluations.get("often"):
            assert (result.version, result.accuracy, result.errors) == (step.number, 0.75, 0)
            assert result.pass_at_k == {1: 0.75, 2: 0.75, 3: 0.75}
            for sample in run.client.samples(result.job):
                check_sample(sample)
                assert sample["weight_versions"] == [step.number]
        run.update_weights(path=saved(step.number + 1))
    assert seen == [["ends", "often"], [], ["often"], [], ["often"]]
    assert list(run.evaluations) == [0, 2, 4, 5]
    assert run.evaluations[5]["ends"].summary["samples"] == 1
    jobs = {job["id"] for job in run.client.jobs()}
    assert jobs == {"run", "run.eval.often", "run.eval.ends"}
    bodies = [request["body"] for request in engine.seen()["requests"]]
    assert sum(body["temperature"] == 0.25 for body in bodies) == 4 * 12
    assert all("Add." in bytes(t for t in body["prompt"] if t < 256).decode() for body in bodies)


def test_an_evaluation_is_made_again_after_a_rollback(start, saved):
    def evaluated(first_step, offset):
        sets = {"test": Evaluation(sums(1), logprobs=True)}
        run = start(first_step=first_step, steps=2, evaluations=sets)
        run.update_weights(path=saved(first_step))
        for step in run:
            run.update_weights(path=saved(step.number + 1 + offset))
        return run.client.samples(run.evaluations[2]["test"].job)[0]["logprobs"][0]

    assert evaluated(0, 50) == pytest.approx(evaluated(1, 0) - 50)


def test_an_evaluation_without_a_verdict_raises(start, engine):
    engine.set(fault="400", fault_prompt="hard")
    with pytest.raises(RollyardError, match="run.eval.test: every sample is an error"):
        next(iter(start(evaluations={"test": Evaluation(sums(2, "hard"))})))


def test_prompts_may_be_files(start, saved, tmp_path):
    (tmp_path / "shards").mkdir()
    for number in range(3):
        rows = [{"id": row["id"], "q": row["prompt"], "a": row["ground_truth"]} for row in sums(6)]
        (tmp_path / f"shards/{number}.jsonl").write_text(json_lines(rows[2 * number :][:2]))
    sets = {"test": Evaluation([str(tmp_path / f"shards/{number}.jsonl") for number in (0, 2)])}
    run = start(tmp_path / "shards", columns={"prompt": "q", "ground_truth": "a"}, evaluations=sets)
    assert [versions_of(step) for step in train(run, saved)] == [{0}, {1}, {2}]
    assert run.evaluations[3]["test"].summary["samples"] == 4


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"id": ""}, "needs an id"),
        ({"first_step": 3, "steps": 2}, "at least 3"),
        ({"directory": "state"}, "not both"),
        ({"temprature": 1}, "temprature"),
        ({"evaluations": {"test": Evaluation([])}}, "no prompts"),
    ],
)
def test_a_wrong_argument_is_named(start, keywords, message):
    with pytest.raises(ValueError, match=message):
        start(**keywords)


def test_an_evaluation_takes_no_setting_of_steps():
    with pytest.raises(ValueError, match="takes no groups"):
        Evaluation(sums(1), groups=1)
    with pytest.raises(ValueError, match="every must be"):
        Evaluation(sums(1), every=0)


TRAINER = """
import sys, rollyard
from tests.support.rollouts import sums
run = rollyard.Run(sums(9), id="run", engines=sys.argv[1], directory=sys.argv[2], groups=2)
next(iter(run))
run.update_weights(path=sys.argv[3])
print(run.client.url, flush=True)
sys.stdin.read()
"""


def test_a_private_manager_ends_with_its_trainer_and_keeps_the_job(engine, saved, tmp_path):
    command = [sys.executable, "-c", TRAINER, engine.url, tmp_path / "state", saved(1)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as trainer:
        url = trainer.stdout.readline().strip()
        trainer.kill()
    keywords = {"id": "run", "engines": engine.url, "directory": tmp_path / "state", "groups": 2}
    with rollyard.Run(sums(9), first_step=1, **keywords) as run:
        assert url == run.client.url or not Client(url).ready()
        assert [versions_of(step) for step in train(run, saved)] == [{1}, {2}, {3}]
        assert len(run.client.samples("run")) == 8
    assert not run.client.ready()


def test_a_private_manager_that_cannot_start_says_why(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLLYARD_MAX_BODY", "plenty")
    with pytest.raises(RollyardError, match="did not start: .*plenty"):
        Run(sums(1), id="run", engines=[], groups=1, directory=tmp_path)
