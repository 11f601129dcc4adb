"""The python tool in whole episodes. tests/unit/test_python_sessions.c has what a session does."""

import re
import time
from pathlib import Path

import pytest

from tests.fakes.chat_model import call, tool_results
from tests.support.cluster import eventually
from tests.support.episodes import check_episode
from tests.support.rollouts import Job, sums

# It goes on once the test has made the file `go` in its folder.
AWAIT_GO = "while not os.path.exists('go'): time.sleep(0.01)"


def scripted(*cells):
    """Runs the cells, with the prompt's number as N, and answers with the last one's result."""

    def policy(prompt):
        results = tool_results(prompt)
        if len(results) == len(cells):
            return f"It is \\boxed{{{results[-1].strip()}}}."
        number = re.search(r"What is (\d+)\+1", prompt)[1]
        return call("python", code=re.sub(r"\bN\b", number, cells[len(results)]))

    return policy


ADD_ONE = scripted("x = globals().get('x', 0) + N", "x += 1", "x")
HELD = scripted("import os, time; x = N", f"open('held', 'w').close()\n{AWAIT_GO}", "x + 1")


def results_of(sample):
    return [message["content"] for message in sample["messages"] if message["role"] == "tool"]


def check_added(samples, count):
    assert [sample["reward"] for sample in samples] == [1] * count, samples


class Site:
    """A manager, and verifiers whose sessions' folders the test can find."""

    def __init__(self, cluster, *flags):
        self.cluster = cluster
        self.temporary = cluster.directory / "sandboxes"
        self.temporary.mkdir()
        self.manager, _ = cluster.start_scoring(0, *flags)

    def add_verifier(self, *flags):
        variables = {"TMPDIR": str(self.temporary)}
        flags = "--allow-code", "--code-max-time=10m", *flags
        return self.cluster.start("reward-verifier", *flags, environment=variables)

    def submit(self, engine, count=1):
        return Job(self.manager, sums(count), [engine], tools=["python"], tool_timeout="5m")

    def folders(self):
        return list(self.temporary.glob("*/scratch-*"))

    def held(self):
        return [path for folder in self.folders() for path in folder.glob("scratch/held")]

    def await_held(self) -> Path:
        return eventually(self.held)[0].parent


def test_the_command_runs_it_in_its_own_process(rollout, engines):
    engine = engines.start_chat(policy=ADD_ONE)
    flags = "--tools=python", "--allow-code", "--max-sessions=2", "-n", 2
    samples = rollout.run(sums(4), [engine], *flags)
    check_added(samples, 8)
    for sample in samples:
        check_episode(sample, engine)


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "--allow-code"), (["--allow-code", "--code-max-time=1s"], "1 s of --code-max-time")],
)
def test_the_command_refuses_what_cannot_run(rollout, engines, flags, message):
    rollout.run(sums(1), [engines.start_chat()], "--tools=python", *flags, status=2)
    assert message in rollout.messages


def test_serve_runs_it_and_a_crash_is_the_models(cluster, engines):
    engine = engines.start_chat(policy=scripted("import os; x = 1; os._exit(3)", "x", "N + 1"))
    samples = Job(
        cluster.start("serve", "--allow-code"), sums(1), [engine], tools=["python"]
    ).samples()
    check_added(samples, 1)
    crash, afterwards, _ = results_of(samples[0])
    assert crash == "Python exited with code 3. Variables and imports are lost; files are kept."
    assert "NameError" in afterwards


def test_a_manager_whose_verifiers_run_no_code_refuses_the_job(cluster, engines):
    manager, _ = cluster.start_scoring(1)
    body = {"prompts": sums(1), "engines": [engines.start_chat().url], "tools": ["python"]}
    reply = manager.request("POST", "/v1/rollouts", body)
    assert reply.status == 400
    assert "--allow-code" in reply.message


def test_a_job_fails_once_its_verifiers_turn_out_to_run_no_code(cluster, engines):
    site = Site(cluster, "--max-wait=10m")
    job = site.submit(engines.start_chat(policy=ADD_ONE))
    cluster.start("reward-verifier")
    assert "needs a reward-verifier with --allow-code" in job.await_end("failed")["problem"]


def test_a_job_that_waits_for_sessions_says_so(cluster, engines):
    site = Site(cluster)
    site.add_verifier("--max-sessions=1")
    held = site.submit(engines.start_chat(policy=HELD))
    folder = site.await_held()
    waiting = site.submit(engines.start_chat(policy=ADD_ONE))
    eventually(lambda: "python sessions" in (waiting.status()["held_back"] or ""))
    (folder / "go").touch()
    check_added(held.samples() + waiting.samples(), 2)


def test_a_job_between_its_steps_gives_its_sessions_to_one_that_waits(cluster, engines):
    def policy(prompt):
        if "What is 1+1" in prompt:
            return HELD(prompt)
        time.sleep(0.05)  # The engine answers one request at a time, so this cannot wait.
        return "\\boxed{1}" if site.held() else call("wait")

    site = Site(cluster)
    site.add_verifier("--max-sessions=1")
    slow = engines.start_chat(policy=policy, context=10**6)
    settings = {"groups": 1, "over_sample": 2, "steps": 1, "retries": 0, "tool_timeout": "5m"}
    training = Job(site.manager, sums(2), [slow], tools=["python"], max_turns=1000, **settings)
    training.await_end("done")
    check_added(site.submit(engines.start_chat(policy=ADD_ONE), 2).samples(), 2)
    eventually(lambda: not site.folders())
    training.request("POST", "/steps", {"steps": 2})
    site.await_held()
    assert training.status()["samples"]["errors"] == 0


def test_many_episodes_share_few_places_on_two_verifiers(cluster, engines):
    site = Site(cluster)
    verifiers = [site.add_verifier("--max-sessions=2") for _ in range(2)]
    eventually(lambda: site.manager.metric("verifiers") == 2)
    check_added(site.submit(engines.start_chat(policy=ADD_ONE), 12).samples(), 12)
    assert sum(verifier.metric("python_runs_total") for verifier in verifiers) == 3 * 12
    eventually(lambda: not site.folders())


def test_a_killed_verifier_makes_its_episode_an_error(cluster, engines):
    site = Site(cluster)
    verifier = site.add_verifier()
    job = site.submit(engines.start_chat(policy=HELD))
    site.await_held()
    site.add_verifier()
    verifier.kill()
    (sample,) = job.samples()
    assert (sample["status"], sample["reward"]) == ("error", None)
    assert "python session" in sample["reason"]
    eventually(lambda: not site.folders())


def test_a_managers_death_frees_its_sessions_and_no_episode_goes_on_without(cluster, engines):
    flags = "--id=m", f"--data={cluster.directory / 'data'}"
    site = Site(cluster, flags[1])
    site.add_verifier()
    job = site.submit(engines.start_chat(policy=HELD))
    site.await_held()
    site.manager.kill()
    eventually(lambda: not site.folders())
    job.manager = cluster.start("rollout-manager", *flags)
    (site.await_held() / "go").touch()
    check_added(job.samples(), 1)


def test_a_draining_verifier_finishes_its_episodes(cluster, engines):
    site = Site(cluster)
    verifier = site.add_verifier("--drain-timeout=5m")
    job = site.submit(engines.start_chat(policy=HELD))
    folder = site.await_held()
    site.add_verifier()  # To score it.
    verifier.process.terminate()
    eventually(lambda: verifier.events("draining"))
    (folder / "go").touch()
    check_added(job.samples(), 1)
    assert verifier.process.wait(60) == 0


def test_code_is_scored_while_a_session_has_every_worker(cluster, engines):
    site = Site(cluster)
    site.add_verifier("--code-workers=1")
    job = site.submit(engines.start_chat(policy=HELD))
    folder = site.await_held()
    row = {"response": "print(1)", "ground_truth": {"inputs": [""], "outputs": ["1"]}}
    reply = site.manager.request("POST", "/v1/score", {"items": [row], "scorer": "code"})
    assert reply.json["results"][0]["reward"] == 1
    (folder / "go").touch()
    check_added(job.samples(), 1)
