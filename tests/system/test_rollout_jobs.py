"""Jobs as people and trainers handle them: files, flags, REST, reports and quotas."""

import gzip
import json
import math
import os
import pty
import re

import pytest

from tests.support.cluster import eventually
from tests.support.command import json_lines, read_json_lines, run
from tests.support.rollouts import Job, check_exactly_once, sums

CLEAN = json_lines(sums(3)).encode()
TABLE = "id,prompt,ground_truth\n" + "".join(",".join(row.values()) + "\n" for row in sums(3))


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n\r\n"),
        gzip.compress(CLEAN),
        CLEAN.decode().encode("utf-16"),
        json.dumps(sums(3), indent=2).encode(),
        CLEAN.replace(b'"prompt"', b'"Question"').replace(b"ground_truth", b"Answer"),
        TABLE.encode(),
        ("My prompts\n\n" + TABLE.replace(",", ";").replace("prompt", "PROBLEM")).encode(),
    ],
    ids=["bom", "gzip", "utf-16", "array", "names", "csv", "semicolons"],
)
def test_a_file_saved_another_way_is_the_same_job(engines, rollout, saved):
    engine = engines.start()
    rows = rollout.run(sums(3), [engine])
    rollout.prompts.write_bytes(saved)
    assert rollout.run(None, [engine]) == rows


def test_verls_rows_and_named_columns(engines, rollout):
    chat = [{"role": "user", "content": "4+4 [right]"}]
    row = {
        "prompt": chat,
        "reward_model": {"ground_truth": 8},
        "data_source": "x",
        "extra_info": {"index": 5},
    }
    [result] = rollout.run([row], [engine := engines.start()])
    assert (result["id"], result["prompt_id"], result["reward"]) == ("0/0", 0, 1)
    assert (result["data_source"], result["extra_info"]) == ("x", {"index": 5})
    rollout.output = rollout.output.with_name("named")
    flags = ["--prompt-column=q", "--gold-column=meta.a", "--id-column=uid"]
    [result] = rollout.run([{"q": chat, "meta": {"a": "8"}, "uid": 'a"b'}], [engine], *flags)
    assert (result["id"], result["reward"]) == ('a"b/0', 1)


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"prompt": "1+1"', "line 2: "),
        ('{"prompt": "1+1"}', 'line 2: no column "ground_truth"'),
        ('{"prompt": "1+1", "ground_truth": " "}', "line 2: the gold answer is empty"),
        ('{"prompt": "", "ground_truth": "2"}', "line 2: the prompt is empty"),
        ('{"prompt": ["a"], "ground_truth": "2"}', "neither of token ids nor of messages"),
        ('{"messages": [{"role": "Assistant", "content": "2"}], "answer": "2"}', "the assistant's"),
    ],
)
def test_a_bad_row_is_an_error_that_costs_no_request(
    engines, cluster, rollout, line, cause, is_remote
):
    engine = engines.start()
    rollout.prompts.write_text(json_lines(sums(1)) + line + "\n" + json_lines(sums(1, first=2)))
    flags = ["--url", cluster.start("serve").url] if is_remote else []
    rows = rollout.run(None, [engine], *flags, status=1)
    assert [row["status"] == "error" for row in rows] == [False, True, False]
    assert cause in rows[1]["reason"]
    assert cause in rollout.messages
    assert len(engine.seen()["requests"]) == 2


@pytest.mark.parametrize(
    ("prompts", "flags", "cause"),
    [
        ([{"q": "1+1", "answer": "2"}], [], "choose the prompt with --prompt-column"),
        (sums(1), ["-n", 0], "-n must be a whole number from 1 to 4096"),
        (sums(1), ["--top-p", "high"], '--top-p must be a number from 1e-09 to 1, not "high"'),
        (sums(1), ["--scorer", "maths"], "maths"),
        (sums(1), ["--option", "nothing=1"], "nothing"),
        (sums(1), ["--groups", 2], "--groups times --steps is 2, but only 1 prompts"),
        (sums(1), ["--over-sample", 2], "needs --groups"),
        (sums(1), ["--drop-equal"], "raise -n"),
        (sums(1), ["--partial", "--stop", "x"], "--partial cannot go with --stop"),
        (sums(1), ["--sampling", "seed=1"], "--sampling cannot set seed; use --seed"),
        (sums(1), ["--extra", "stream=true"], "which Rollyard depends on"),
        (sums(1), ["--engine", "ftp://127.0.0.1"], "must be like http://HOST:PORT"),
        (sums(1), ["--logprobs", "false"], 'no file "false"'),
        (sums(1), ["--kind", "tgi"], "--kind must be vllm"),
        (sums(1), ["--max-in-flight", "many"], "--max-in-flight must be a whole number"),
        (sums(1), ["--temprature", 1], "--temprature"),
    ],
)
def test_bad_usage_is_named_and_leaves_nothing(rollout, prompts, flags, cause):
    rollout.run(prompts, ["127.0.0.1:1"], *flags, status=2)
    assert cause in rollout.messages
    assert not rollout.output.exists()


def test_the_summary_and_the_sft_file(engines, rollout, tmp_path):
    pool = engines.start_several(2)
    flags = ["-n", 6, "--max-tokens", 89, "--system", "Add.", "--sft", tmp_path / "sft.jsonl"]
    rows = rollout.run(sums(10), pool, *flags)
    summary = rollout.summary()
    right = [sum(row["status"] == "correct" for row in rows[at : at + 6]) for at in range(0, 60, 6)]
    chances = {
        str(k): sum(1 - math.comb(6 - c, k) / math.comb(6, k) for c in right) / 10
        for k in (1, 2, 4, 6)
    }
    assert summary["pass_at"] == pytest.approx(chances)
    lengths = sorted(row["tokens"] for row in rows)
    assert summary["tokens"] == pytest.approx(
        {
            "total": sum(lengths),
            "mean": sum(lengths) / 60,
            "median": lengths[29],
            "p90": lengths[53],
            "max": 89,
        }
    )
    assert summary["truncated"] == lengths.count(89)
    for share in summary["engines"]:
        assert share["samples"] == sum(row["engine"] == share["url"] for row in rows) > 0
    assert f"pass@6      {chances['6']:9.4f}" in rollout.messages
    assert read_json_lines((tmp_path / "sft.jsonl").read_text()) == [
        {
            "messages": [
                {"role": "system", "content": "Add."},
                {"role": "user", "content": row["prompt"]},
                {"role": "assistant", "content": row["response"]},
            ]
        }
        for row in rows
        if row["status"] == "correct" and row["finish_reason"] == "stop"
    ]
    rescored = read_json_lines(run("score", rollout.output / "samples.jsonl").stdout.decode())
    assert all(result.items() <= row.items() for result, row in zip(rescored, rows, strict=True))


def test_the_progress_bar(engines, rollout):
    engine = engines.start(stalls_after=100)
    ours, theirs = pty.openpty()
    process = rollout.start(
        sums(3, "[right]") + sums(1, "[length=200]", 3), [engine], stderr=theirs
    )
    shown = b""
    while not re.search(
        rb"\[#+\.+]  75%  3/4 groups  \d+ tokens/s  reward 1.000  0:\d\d left", shown
    ):
        assert len(shown) < 50_000
        shown += os.read(ours, 4096)
    engine.set(stalls_after=None)
    assert process.wait(60) == 0
    os.close(ours)
    os.close(theirs)


def test_a_cluster_gives_what_the_command_gives(engines, cluster, rollout, tmp_path):
    engine = engines.start()
    flags = ["-n", 4, "--option", "rel_tol=0.001", "--sft"]
    rows = rollout.run(sums(30), [engine], *flags, tmp_path / "local")
    summary = rollout.summary()
    cluster.environment["ROLLYARD_TOKEN"] = "t"
    manager, _ = cluster.start_scoring(2, "--engines", engine.url)
    remote = [*flags, tmp_path / "remote", "--url", manager.url]
    rollout.run(None, [], *remote, status=1)
    assert "holds a job that was run without --url" in rollout.messages
    rollout.output = tmp_path / "remote-out"
    for _ in range(2):
        assert rollout.run(None, [], *remote, environment={"ROLLYARD_TOKEN": "t"}) == rows
    assert rollout.summary() == summary
    assert (tmp_path / "remote").read_text() == (tmp_path / "local").read_text()
    assert engine.seen()["finished"] == 240


def test_nothing_is_generated_until_it_can_be_scored(engines, cluster):
    engine = engines.start()
    manager, _ = cluster.start_scoring(0)
    job = Job(manager, sums(2), [engine])
    misnamed = Job(manager, sums(2), [engine], scorer="maths")
    eventually(lambda: job.status()["held_back"] == "no reward-verifier is answering")
    assert not engine.seen()["requests"]
    cluster.start("reward-verifier")
    check_exactly_once(job.samples(), sums(2), 1)
    assert "maths" in misnamed.await_end("failed")["problem"]
    assert engine.seen()["finished"] == 2


def test_samples_that_await_their_scores_survive_a_stop(engines, cluster, tmp_path):
    engine = engines.start(stalls_after=0)
    manager, [verifier] = cluster.start_scoring(1, "--data", tmp_path / "data")
    job = Job(manager, sums(4), [engine], n=2)
    eventually(lambda: engine.seen()["held"] == 8)
    verifier.kill()
    engine.set(stalls_after=None)
    eventually(lambda: manager.metric("engine_samples_total") == 8)
    manager.stop()
    job.manager = cluster.start("serve", "--data", tmp_path / "data")
    check_exactly_once(job.samples(), sums(4), 2)
    assert engine.seen()["finished"] == 8


def test_submit_list_cancel_resume_and_delete(engines, cluster, tmp_path):
    engine = engines.start(stalls_after=0)
    manager = cluster.start("serve", "--data", tmp_path / "data")

    def manage(*words):
        process = run("rollouts", *words, "--url", manager.url)
        return (process.stdout + process.stderr).decode()

    job = Job(manager, sums(3), [engine], id="run:1")
    eventually(lambda: engine.seen()["held"] == 3)
    assert manager.request("POST", "/v1/rollouts", job.body | {"temperature": 1.0}).status == 200
    changed = manager.request("POST", "/v1/rollouts", job.body | {"n": 2})
    assert (changed.status, "`n` was 1" in changed.message) == (409, True)
    assert manage().startswith("run:1  running  0/3 groups")
    assert manage("cancel", "run:1").startswith("run:1  cancelled")
    eventually(lambda: engine.seen().get("cancelled") == 3)
    assert manager.request("POST", "/v1/rollouts", job.body).json["state"] == "cancelled"
    engine.set(stalls_after=None)
    manage("resume", "run:1")
    check_exactly_once(job.samples(), sums(3), 1)
    assert manage("summary", "run:1").startswith("3 samples in 3 groups")
    assert [manage("delete", "run:1") for _ in range(2)] == [
        "Deleted.\n",
        "There was no such job.\n",
    ]
    assert (job.request("GET").status, job.request("GET", "/groups").status) == (404, 404)
    assert not list((tmp_path / "data/rollouts").iterdir())


def test_many_jobs_share_an_engine(engines, cluster):
    engine = engines.start(token_seconds=0.0001)
    manager = cluster.start("serve")
    manager.request("POST", "/v1/engines", {"url": engine.url, "max_in_flight": 4})
    jobs = [Job(manager, sums(2, first=number), n=2) for number in range(24)]
    for number, job in enumerate(jobs):
        check_exactly_once(job.samples(), sums(2, first=number), 2)
    assert [job["id"] for job in manager.request("GET", "/v1/rollouts").json["rollouts"]] == [
        job.id for job in jobs
    ]
    assert engine.seen()["most_held"] <= 4


def test_refused_submissions(cluster):
    manager = cluster.start("serve")
    good = {"prompts": sums(1)}
    for body, cause in [
        (b"", "expected a JSON object"),
        (b'{"prompts": [{}', "invalid JSON at byte 16"),
        ({"prompts": []}, "`prompts` is missing or empty"),
        ({"prompts": "prompts.jsonl"}, "a list of rows"),
        ({"prompts": ["1+1"]}, "line 1: the row is not a JSON object"),
        (good | {"id": "../x"}, "a job's id must be"),
        (good | {"id": ".."}, "a job's id must be"),
        (good | {"temprature": 1}, '"temprature" is not a setting'),
        (good | {"n": 1.5}, "`n` must be a whole number"),
        (good | {"engines": ["file:///etc/passwd"]}, "must be like http://HOST:PORT"),
        (good | {"columns": {"response": "x"}}, "`columns` may name"),
    ]:
        reply = manager.request("POST", "/v1/rollouts", body)
        assert (reply.status, cause in reply.message) == (400, True), reply.message
    assert manager.request("GET", "/v1/rollouts").json == {"rollouts": []}


def test_the_memory_quota_bounds_what_is_in_flight(engines, cluster):
    engine = engines.start(stalls_after=0)
    manager, _ = cluster.start_scoring(1, "--memory", "32MiB")
    job = Job(manager, sums(50), [engine], n=4)
    eventually(lambda: job.status()["held_back"] == "the memory quota holds it back")
    assert manager.metric("rollouts_held_back") == 1
    engine.set(stalls_after=None)
    check_exactly_once(job.samples(), sums(50), 4)
    assert engine.seen()["most_held"] <= 128


def test_the_cpu_quota_is_named_when_it_holds_a_job_back(engines, cluster):
    manager, _ = cluster.start_scoring(1, "--num-cpus", "0.05")
    job = Job(manager, sums(1000), [engines.start(keeps_bodies=False)], n=64)
    eventually(lambda: job.status()["held_back"] == "the CPU quota holds it back")
    assert manager.metric("throttled_seconds_total") > 0
