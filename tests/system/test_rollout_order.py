"""Which prompts a job uses, and when: epochs, the shuffle, the mix, retiring, and appending."""

import collections

import pytest

from tests.support.rollouts import Job, check_exactly_once, check_sample, sums


def ids(groups):
    return [group["prompt_id"] for group in sorted(groups, key=lambda group: group["group"])]


def steps_of(job, *span):
    return [ids(job.step(step)) for step in range(*span)]


def from_source(source, count, first):
    return [row | {"data_source": source} for row in sums(count, first=first)]


@pytest.fixture
def start(engines, cluster):
    manager, engine = cluster.start("serve"), engines.start()
    return lambda prompts, **settings: Job(manager, prompts, [engine], **settings)


def test_each_epoch_has_each_prompt_once_with_new_seeds(engines, rollout):
    rows = rollout.run(sums(7), [engines.start()], "-n", 2, "--epochs", 3)
    for epoch in range(3):
        check_exactly_once([row for row in rows if row["epoch"] == epoch], sums(7), 2)
    assert len({row["seed"] for row in rows}) == len(rows) == 42
    assert [row["group"] for row in rows[::2]] == list(range(21))


def test_the_shuffle_follows_from_the_seed_and_differs_between_epochs(start):
    def epochs(seed):
        used = sum(steps_of(start(sums(30), groups=20, epochs=2, shuffle=True, seed=seed), 3), [])
        return used[:30], used[30:]

    first, second = epochs(1)
    assert sorted(first) == sorted(second) == sorted(row["id"] for row in sums(30))
    assert first not in (second, [row["id"] for row in sums(30)], epochs(2)[0])
    assert epochs(1) == (first, second)


def test_the_epochs_bound_the_steps(start):
    job = start(sums(5), groups=2, epochs=2, steps=5)
    assert "at most 5 steps" in job.request("POST", "/steps", {"steps": 6}).message


@pytest.mark.parametrize("mix", [None, {"a": 5, "b": 2}])
def test_a_first_step_is_as_if_the_earlier_had_been_made(engines, cluster, mix):
    manager, engine = cluster.start("serve"), engines.start()
    prompts = from_source("a", 11, 0) + from_source("b", 6, 11)
    settings = {"groups": 3, "epochs": 9, "shuffle": True, "mix": mix}
    late = Job(manager, prompts, [engine], first_step=13, **settings)
    steps = [late.step(13), late.step(14)]
    assert len(engine.seen()["requests"]) == late.await_end()["groups"]["wanted"] == 6
    assert "`first_step` is 13" in late.request("GET", "/groups?step=12").message
    assert [group["sequence"] for group in late.lines("/groups")] == list(range(39, 45))
    whole = Job(manager, prompts, [engine], steps=15, **settings)

    def samples(groups):
        return {group["group"]: group["samples"] for group in groups}

    assert [samples(whole.step(step)) for step in (13, 14)] == list(map(samples, steps))


def test_a_job_is_found_again_with_any_first_step_that_it_has_reached(start):
    job = start(sums(20), id="run", groups=2, first_step=1, steps=4)
    job.await_end()
    for first_step, status in [(0, 409), (1, 200), (4, 200), (6, 409)]:
        body = job.body | {"first_step": first_step, "steps": None}
        assert job.manager.request("POST", "/v1/rollouts", body).status == status


def test_each_step_has_the_mix_and_small_sources_come_again(start):
    prompts = from_source("big", 24, 0) + from_source("small", 3, 24) + from_source("off", 5, 27)
    job = start(prompts, groups=8, mix={"small": 1, "big": 3, "off": 0}, shuffle=True)
    steps = [job.step(step) for step in range(4)]
    for groups in steps:
        assert collections.Counter(g["data_source"] for g in groups) == {"big": 6, "small": 2}
    uses = collections.Counter(group["prompt_id"] for groups in steps for group in groups)
    assert sorted(uses.values()) == [1] * 24 + [2, 3, 3]
    assert "at most 4 steps" in job.request("POST", "/steps", {"steps": 5}).message


@pytest.mark.parametrize(
    ("prompts", "settings", "message"),
    [
        (from_source("a", 2, 0), {"mix": {"b": 1}}, "line 1: `mix` has no weight for the data_"),
        (from_source("a", 2, 0), {"mix": {"a": 1, "b": 1}}, 'names "b", but no prompt has'),
        (sums(2), {"mix": {"a": 1}}, "line 1: the row has no data_source"),
        ([*from_source("a", 1, 0), {"id": 1}], {"mix": {"a": 1}}, "must be usable: line 2"),
        (sums(2), {"mix": {"a": -1}}, '"a" must be 0 or from'),
        (sums(2), {"mix": {"a": "1"}}, '"a" must be 0 or from'),
        (sums(2), {"mix": {"a": 0}}, "needs a weight above 0"),
        (sums(2), {"retire_after": 1}, "raise `epochs`"),
        (sums(9), {"first_step": 3, "steps": 2}, "at least `first_step`"),
        (sums(2), {"groups": None, "keep_steps": 1}, "`keep_steps` needs `groups`"),
    ],
)
def test_refusals(cluster, prompts, settings, message):
    body = {"prompts": prompts, "groups": 1} | settings
    reply = cluster.start("serve").request("POST", "/v1/rollouts", body)
    assert reply.status == 400
    assert message in reply.message


def test_prompts_that_are_always_solved_retire(start):
    prompts = sums(2, "[right]") + sums(2, "[wrong]", 2)
    job = start(prompts, n=2, groups=2, epochs=9, retire_after=2)
    solved, unsolved = ["p0", "p1"], ["p2", "p3"]
    assert steps_of(job, 6) == [solved, unsolved, solved, unsolved, unsolved, unsolved]


def test_a_sources_last_prompt_does_not_take_the_turns_of_those_that_retired(start):
    solved, unsolved = sums(11, "[right]"), sums(9, "[wrong]", 11)
    prompts = [row | {"data_source": "math"} for row in solved + unsolved[:1]]
    prompts += [row | {"data_source": "code"} for row in unsolved[1:]]
    mix = {"math": 3, "code": 1}
    job = start(prompts, groups=4, steps=18, epochs=3, mix=mix, retire_after=1)
    assert job.await_end("failed")["ran_out"]
    uses = collections.Counter(row["prompt_id"] for row in job.lines("/samples"))
    # With none retired, 72 turns would be 6 for each; those of the last epochs come on top.
    assert 3 <= uses["p11"] <= 9
    assert uses["p12"] == 3


def test_a_job_whose_prompts_have_all_retired_runs_out(start):
    job = start(sums(2, "[right]"), groups=2, steps=9, epochs=1000000, retire_after=1)
    assert job.await_end("failed")["ran_out"]
    job.request("POST", "/prompts", {"prompts": sums(1, "[wrong]", 2)})
    assert ids(job.step(8)) == ["p2", "p2"]


def test_appended_prompts_join_a_job_that_is_done(start):
    job = start(sums(3), id="run", n=2)
    job.await_end()
    assert job.request("POST", "/prompts", {"prompts": sums(2, first=3)}).json["prompts"] == 5
    check_exactly_once(job.samples(), sums(5), 2)
    assert job.manager.request("POST", "/v1/rollouts", job.body).json["prompts"] == 5


def test_a_job_with_more_to_come_waits_and_may_be_sent_in_other_pieces(start):
    job = start(sums(4), id="run", has_more=True)
    assert (
        job.request("POST", "/prompts", {"prompts": sums(2, first=4)}).json["state"] == "cancelled"
    )
    for rows, status in [(sums(1), 200), (sums(6), 200), (sums(7), 409), (sums(2, first=1), 409)]:
        reply = job.manager.request("POST", "/v1/rollouts", job.body | {"prompts": rows})
        assert reply.status == status
    job.request("POST", "/resume")
    check_exactly_once(job.samples(), sums(6), 1)


def test_appended_rows_have_the_columns_of_the_submission(start):
    rows = [{"q": f"What is {n}+1?", "a": n + 1, "prompt": "5+5", "answer": 10} for n in range(2)]
    job = start(rows[:1], columns={"prompt": "q", "ground_truth": "a"})
    job.request("POST", "/prompts", {"prompts": rows[1:]})
    assert [row["ground_truth"] for row in job.samples()] == [1, 2]


def test_a_job_with_steps_may_be_given_more_epochs(start):
    job = start(sums(4), id="run", groups=2, steps=2)
    job.await_end()
    for epochs, status in [(2, 200), (1, 409)]:
        reply = job.manager.request("POST", "/v1/rollouts", job.body | {"epochs": epochs})
        assert reply.status == status
    assert steps_of(job, 2, 4) == [["p0", "p1"], ["p2", "p3"]]


def test_a_running_job_counts_appended_prompts_at_once(engines, cluster):
    job = Job(cluster.start("serve"), sums(2), [engines.start(stalls_after=0)])
    assert job.request("POST", "/prompts", {"prompts": sums(3, first=2)}).json["prompts"] == 5


def test_appending_with_an_offset_is_safe_to_repeat(start):
    job = start(sums(2), groups=2, steps=0)

    def append(rows, **more):
        return job.request("POST", "/prompts", {"prompts": rows} | more)

    assert [append(sums(3, first=2), offset=2).json["prompts"] for _ in range(2)] == [5, 5]
    assert append(sums(3, first=3), offset=3).json["prompts"] == 6
    assert "another row as its prompt 4" in append(sums(9), offset=4).message
    assert "has only 6 prompts" in append(sums(1), offset=7).message
    assert "no prompt can be used: line 7" in append([{"id": 1}]).message
    assert append(sums(1), n=2).status == append(sums(1), offset=-1).status == 400
    rows = [{"q": "What is 6+1?", "a": "7"}] * 2
    assert append(rows, columns={"prompt": "q", "ground_truth": "a"}).json["prompts"] == 8
    assert job.status()["samples"]["done"] == 0
    assert steps_of(job, 4) == [["p0", "p1"], ["p2", "p3"], ["p4", "p5"], [6, 7]]


def test_the_shuffle_takes_in_appended_prompts_across_a_restart(engines, cluster, tmp_path):
    flags = ["serve", "--data", tmp_path / "data"]
    job = Job(cluster.start(*flags), sums(9), [engines.start()], groups=4, epochs=2, shuffle=True)
    used = ids(job.step(0))
    job.request("POST", "/prompts", {"prompts": sums(7, first=9)})
    job.manager.kill()
    job.manager = cluster.start(*flags)
    used += sum(steps_of(job, 1, 8), [])
    names = sorted(row["id"] for row in sums(16))
    assert sorted(used[:16]) == sorted(used[16:]) == names
    assert set(used[16:25]) != set(used[:9])


def test_samples_can_be_chosen(start):
    prompts = from_source("a", 4, 0) + from_source('b"é', 4, 4)
    job = start(prompts, n=4, groups=2, steps=4)
    rows = job.samples()
    for row in rows:
        check_sample(row)
    for query, test in {
        "step=2": lambda row: row["step"] == 2,
        "status=correct": lambda row: row["status"] == "correct",
        "prompt_id=p5": lambda row: row["prompt_id"] == "p5",
        "data_source=b%22%C3%A9&step=3": lambda row: row["step"] == 3,
        "data_source=a&status=incorrect": lambda row: row["step"] < 2 and not row["reward"],
    }.items():
        assert job.lines(f"/samples?{query}") == list(filter(test, rows)) != []
    assert job.lines("/samples?step=1&limit=3") == rows[8:11]
    assert job.lines("/samples?prompt_id=p") == job.lines("/samples?limit=0") == []
    assert job.request("GET", "/samples?status=right").status == 400
    summary = job.request("GET", "/summary?step=1").json
    assert (summary["step"], summary["samples"]) == (1, 8)
    assert summary["mean_reward"] == sum(row["reward"] for row in rows[8:16]) / 8
