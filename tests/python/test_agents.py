"""Agents and tools as Python functions, on a real manager and a simulated engine."""

import asyncio
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rollyard
from rollyard import AsyncClient, Client, Ending, Evaluation, Run, ServiceError, _launcher

from tests.fakes.chat_model import call, tool_results
from tests.support.cluster import Cluster, eventually, free_ports
from tests.support.episodes import ADD, check_episode, user
from tests.support.rollouts import sums


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("manager"))
    yield Client(cluster.start("serve").url)
    cluster.close()


@pytest.fixture
def engine(engines):
    return engines.start_chat()


@pytest.fixture(autouse=True)
def quick_renewals(monkeypatch):
    monkeypatch.setattr(_launcher, "RENEW_SECONDS", 0.05)


def post(url, key, body):
    request = urllib.request.Request(url, json.dumps(body).encode())
    request.add_header("Authorization", f"Bearer {key}")
    request.add_header("Content-Type", "application/json")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def chat(episode, *more):
    body = {"model": "any", "messages": [*episode.messages, *more]}
    reply = post(f"{episode.base_url}/chat/completions", episode.api_key, body)
    return reply["choices"][0]["message"]


def asks_once(episode):
    chat(episode)


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


def scripted(*replies):
    """A policy that gives each reply after so many tool results as there were replies before."""
    return lambda prompt: replies[len(tool_results(prompt))]


def results_in(sample):
    return [message["content"] for message in sample["messages"] if message["role"] == "tool"]


def warnings_in(caplog):
    """A busy machine may hold the loop up too."""
    records = [record for record in caplog.records if record.levelno == logging.WARNING]
    return [record for record in records if "being blocked" not in record.message]


def test_what_an_agent_returns_decides_the_sample(client, engine, caplog):
    results = [None, "\\boxed{0}", Ending(reward=np.float32(0.25)), Ending(reward=True)]
    results += [Ending(reward=2, response="Mine"), Ending(error="No sandbox")]
    # The last two are what a framework returns when the model answers with them.
    results += [Ending(reward=float("nan")), 425, {"reward": 100}]

    def agent(episode):
        chat(episode)
        return results[episode.group]

    samples = client.rollout(sums(len(results)), engines=engine.url, agent=agent)
    assert [each["reward"] for each in samples] == [1, 0, 0.25, 1, 2, None, None, None, None]
    assert [each["response"] for each in samples[1:5:3]] == ["\\boxed{0}", "Mine"]
    causes = ["No sandbox", "finite number, not nan", "of type int", "of type dict"]
    for sample, cause in zip(samples[5:], causes, strict=True):
        assert cause in sample["reason"]
    assert len(warnings_in(caplog)) == 1


def test_an_agent_of_a_private_manager_can_reach_no_gold(engine):
    seen = []

    def agent(episode):
        manager = episode.base_url.partition("/v1/")[0]
        for key in ("", episode.api_key):
            with pytest.raises(urllib.error.HTTPError, match="401"):
                post(f"{manager}/v1/episodes/{episode.id}/finish", key, {"reward": 1})
        seen.append((episode, dict(os.environ)))
        chat(episode)

    row = {"prompt": "2+3", "ground_truth": "98765", "extra_info": {"level": 2}, "id": "p"}
    [sample] = rollyard.rollout([row], engines=engine.url, agent=agent, system="Be brief.")
    [(episode, variables)] = seen
    assert sample["status"] == "incorrect"
    assert episode.messages == [{"role": "system", "content": "Be brief."}, user("2+3")]
    assert (episode.prompt_id, episode.extra_info) == ("p", {"level": 2})
    assert "98765" not in str(vars(episode) | {"id": 0, "base_url": 0, "api_key": 0})
    assert episode.api_key not in repr(episode)
    assert "ROLLYARD_TOKEN" not in variables


@pytest.mark.parametrize("error", [KeyError("lost"), SystemExit(3), asyncio.CancelledError()])
def test_an_exception_costs_one_attempt_and_is_shown_once(client, engine, caplog, error):
    tried = set()

    async def agent(episode):
        if episode.group == 0 or episode.group not in tried:
            tried.add(episode.group)
            raise type(error)(*error.args)
        await asyncio.to_thread(chat, episode)

    samples = client.rollout(sums(4), engines=engine.url, agent=agent, retries=2)
    assert [each["reward"] for each in samples] == [None, 1, 1, 1]
    assert f"the agent raised {type(error).__name__}" in samples[0]["reason"]
    [shown] = warnings_in(caplog)
    assert shown.exc_info[0] is type(error)
    assert "costs one attempt unless the episode had run into a limit" in shown.message


def test_a_thousand_async_agents_run_at_once_on_the_callers_loop(client, engine):
    count, loops = 1024, []

    async def main():
        are_all_in = asyncio.Event()

        async def agent(episode):
            loops.append(asyncio.get_running_loop())
            if len(loops) == count:
                are_all_in.set()
            await are_all_in.wait()
            return Ending(error="Counted")

        rollout = AsyncClient(client.url).rollout
        samples = await rollout(sums(1), engines=engine.url, n=count, agent=agent)
        assert loops == [asyncio.get_running_loop()] * count
        return samples

    assert ["Counted" in each["reason"] for each in asyncio.run(main())] == [True] * count


def test_no_more_run_at_once_than_concurrency(client, engine):
    trio, running, counts = threading.Barrier(3), set(), []

    def agent(episode):
        running.add(episode.id)
        trio.wait(60)
        counts.append(len(running))
        chat(episode)
        running.remove(episode.id)

    client.rollout(sums(9), engines=engine.url, agent=agent, concurrency=3)
    assert (len(counts), max(counts)) == (9, 3)


def test_leases_are_renewed_while_an_agent_blocks_its_loop(client, engine, monkeypatch):
    renewals, post = threading.Semaphore(0), _launcher.Endpoint.post

    async def counting(self, path, body):
        reply = await post(self, path, body)
        if path.endswith("/renew"):
            renewals.release()
        return reply

    async def agent(episode):
        assert all(renewals.acquire(timeout=60) for _ in range(3))
        chat(episode)

    monkeypatch.setattr(_launcher.Endpoint, "post", counting)
    [sample] = client.rollout(sums(1), engines=engine.url, agent=agent, retries=0)
    assert sample["reward"] == 1


def test_a_silent_async_agent_is_cancelled(client, engine):
    cancelled = threading.Event()

    async def agent(episode):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    job = client.submit(sums(1), engines=engine.url, agent=True, agent_timeout=0.1, retries=1)
    client.run_agents(job, agent=agent, concurrency=1)
    assert cancelled.wait(60)
    assert [each["reward"] for each in client.samples(job)] == [None]


def test_a_hung_thread_frees_its_place_and_does_not_block_the_exit(client, engine):
    script = f"""
import threading, rollyard._launcher
rollyard._launcher.RENEW_SECONDS = 0.05
groups = []

def agent(episode):
    groups.append(episode.group)
    threading.Event().wait()

rollyard.rollout({sums(2)}, url="{client.url}", engines="{engine.url}", agent=agent,
                 concurrency=1, agent_timeout=0.5, retries=0)
print(len(groups))
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120) == b"2\n"


def test_episodes_go_on_after_the_manager_is_killed(cluster, engine, tmp_path):
    flags = [f"--http=127.0.0.1:{free_ports()}", f"--data={tmp_path / 'data'}"]
    first, called, may_answer = cluster.start("serve", *flags), [], threading.Event()

    def add(a: int, b: int):
        called.append(a)
        may_answer.wait()
        return a + b

    keywords = {"engines": engine.url, "tools": [add], "tool_timeout": "5m", "retries": 0}
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(Client(first.url).rollout, sums(4), **keywords)
        try:
            eventually(lambda: len(called) == 4)
            first.kill()
        finally:
            may_answer.set()
        cluster.start("serve", *flags)
    assert len(called) == 4
    for sample in running.result():
        assert (sample["reward"], sample["turns"], len(sample["sequences"])) == (1, 2, 1)
        check_episode(sample, engine)


def test_leasing_and_finishing_by_hand(client, engine):
    job = client.submit(sums(1), engines=engine.url, agent=True)
    episode = eventually(lambda: client.lease(job, wait=1, ttl=600))
    assert client.lease(job) is None
    assert client.renew(job, [episode]) == []
    chat(episode)
    assert client.finish(episode, Ending(reward=0.5))
    client.wait(job)
    assert client.renew(job, [episode.id]) == [episode.id]
    assert [each["reward"] for each in client.samples(job)] == [0.5]


def test_a_launcher_that_is_refused_ends_the_wait(client, engines):
    job = client.submit(sums(1), engines=engines.start(fault="hang").url)
    with pytest.raises(ServiceError, match="agent"):
        client.run_agents(job, agent=asks_once)
    client.delete(job)


def test_a_tools_failures_go_back_to_the_model(client, engines):
    never = threading.Event()

    def divide(a: int, b: int, episode: rollyard.Episode):
        return {"quotient": a / b, "unit": episode.extra_info["unit"]}

    async def shout():
        return "A" * 999 + "Z"

    def hang():
        never.wait()

    calls = [
        call("divide", a=1, b=2) + "\n" + call("divide", a=1, b=0),
        None,
        call("divide", a="1", b=2),
        call("shout"),
    ]
    rows = [{"prompt": "Go", "ground_truth": "1", "extra_info": {"unit": "µm"}}]
    engine = engines.start_chat(policy=scripted(*calls, "\\boxed{1}"))
    [sample] = client.rollout(rows, engines=engine.url, tools=[divide, shout], tool_output=100)
    check_episode(sample, engine)
    assert (sample["reward"], len(sample["sequences"])) == (1, 1)
    assert results_in(sample) == [
        '{"quotient": 0.5, "unit": "µm"}',
        "Error: ZeroDivisionError: division by zero",
        'Error: a must fit {"type":"integer"}',
        "A" * 38 + "\n[924 bytes left out]\n" + "A" * 37 + "Z",
    ]

    engine = engines.start_chat(policy=scripted(call("hang"), "\\boxed{1}"))
    [sample] = client.rollout(rows, engines=engine.url, tools=[hang], tool_timeout="50ms")
    never.set()
    assert results_in(sample) == ["Error: hang did not finish within 0.05 s"]


def test_a_blocked_loop_times_no_call_out(client, engine, caplog):
    begun, may_end = [], asyncio.Event()

    async def add(a: int, b: int):
        begun.append(a)
        if len(begun) == 1:
            eventually(lambda: "being blocked" in caplog.text)
            time.sleep(1.2)
            may_end.set()
        await may_end.wait()
        await asyncio.sleep(0.001)
        return a + b

    samples = client.rollout(sums(4), engines=engine.url, tools=[add], tool_timeout=1)
    assert [(each["reward"], each["attempt"]) for each in samples] == [(1, 0)] * 4
    assert all(results_in(each)[0].isdecimal() for each in samples)
    assert len(caplog.messages) == 1


def test_the_tool_loop_asks_the_model_while_the_users_loop_is_blocked(client, engine):
    async def main():
        rollout = AsyncClient(client.url).rollout(sums(1), engines=engine.url, tools=[add])
        running = asyncio.create_task(rollout)
        await asyncio.sleep(0)
        eventually(lambda: any(map(tool_results, engine.prompts())))
        return await running

    assert [each["reward"] for each in asyncio.run(main())] == [1]


def test_a_failure_to_connect_is_an_outage(client, engine, caplog):
    def add(a: int, b: int, episode: rollyard.Episode):
        if episode.group == 2:
            raise BrokenPipeError("the program has ended")
        try:
            post(f"http://127.0.0.1:{deaf.getsockname()[1]}", "", {})
        except OSError:
            if episode.group:
                raise RuntimeError("no index") from None
            raise

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        samples = client.rollout(sums(3), engines=engine.url, tools=[add], n=2)
    assert [each["status"] == "error" for each in samples] == [True] * 4 + [False] * 2
    assert "the tool add is out of service: URLError" in samples[0]["reason"]
    assert len(warnings_in(caplog)) == 3


@pytest.mark.parametrize(
    ("fate", "errors"), [("hangs", 3), ("raises", 3), ("recovers", 0), ("same call", 0)]
)
def test_a_tool_that_only_times_out_is_out_of_service(client, engine, caplog, fate, errors):
    async def add(a: int, b: int, episode: rollyard.Episode):
        called.append(a)
        if fate == "hangs":
            await asyncio.Event().wait()
        if fate != "recovers" or len(called) != 5:
            raise TimeoutError

    called, firsts = [], [1] * 10 if fate == "same call" else range(10)
    rows = [{"prompt": f"What is {a}+1?", "ground_truth": "0"} for a in firsts]
    keywords = {"tools": [add], "tool_timeout": 0.01 if fate == "hangs" else 60, "concurrency": 1}
    samples = client.rollout(rows, engines=engine.url, **keywords)
    reasons = [each["reason"] for each in samples if each["status"] == "error"]
    assert ["8 different calls timed out" in each for each in reasons] == [True] * errors
    assert len(warnings_in(caplog)) == 1 + bool(errors)


def test_a_value_that_cannot_be_written_goes_back_to_the_model(client, engine):
    def add(a: int, b: int, episode: rollyard.Episode):
        if episode.group == 3:
            raise KeyError(10**5000)
        return [10**5000, {(1, 2): 3}, (1 / each for each in [0])][episode.group]

    samples = client.rollout(sums(4), engines=engine.url, tools=[add], retries=0)
    kinds = [results_in(each)[0].split(": ")[1] for each in samples]
    assert kinds == ["ValueError", "TypeError", "ZeroDivisionError", "KeyError"]
    with pytest.raises(ValueError, match="must be a finite number"):
        client.finish("any", rollyard.Ending(reward=10**5000))


def test_function_tools_need_a_gold(client, engine, tmp_path):
    (path := tmp_path / "rows.csv").write_text("question,right\nWhat is 1+2?,3\n")
    rows = [{"question": "What is 1+2?", "right": "3"}]
    keywords = {"engines": engine.url, "tools": [add]}
    for prompts in path, rows:
        with pytest.raises(ValueError, match='with columns={"ground_truth": NAME}'):
            client.rollout(prompts, **keywords)
        with pytest.raises(ValueError, match='with columns={"ground_truth": NAME}'):
            Run(prompts, id="gold", url=client.url, groups=1, n=2, **keywords)
    assert not engine.prompts()
    with pytest.raises(TypeError, match="rollout and Run also read files"):
        client.submit(str(path))
    keywords["columns"] = {"ground_truth": "right"}
    assert [each["reward"] for each in client.rollout(path, **keywords)] == [1]
    [single] = rollyard.rollout(str(path), **keywords | {"tools": None})
    assert single["ground_truth"] == "3"


def test_a_private_managers_death_is_told_and_costs_no_attempt(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(_launcher, "LEASE_SECONDS", 3600)
    managers, start = [], rollyard._child.Child.start

    def noting(*arguments):
        managers.append(start(*arguments))
        return managers[-1]

    def kill(a: int, b: int):
        managers[-1].send_signal(signal.SIGKILL)

    monkeypatch.setattr(rollyard._child.Child, "start", noting)
    keywords = {"id": "r", "engines": engine.url, "directory": tmp_path, "groups": 1, "n": 2}
    told = pytest.raises(ServiceError, match="killed by signal 9; its log is .*manager.log")
    with Run(sums(2), tools=[kill], **keywords) as run, told:
        next(iter(run))
    with Run(sums(2), tools=[add], **keywords) as run:
        [group] = next(iter(run)).groups
    assert [(each["reward"], each["attempt"]) for each in group["samples"]] == [(1, 0)] * 2
    with pytest.raises(ServiceError, match="killed by signal 9; its log ends with"):
        rollyard.rollout(sums(1), engines=engine.url, tools=[kill])


def test_a_rows_tools_choose_among_the_functions(client, engines):
    def erase():
        raise AssertionError

    rows = [sums(1)[0] | {"tools": [tool]} for tool in (ADD, {"name": "subtract"})]
    calls = "\n".join([call("erase"), *[call("add", a=1, b=2)] * 16])
    engine = engines.start_chat(policy=lambda prompt: "Done" if tool_results(prompt) else calls)
    chosen, lacking = client.rollout(rows, engines=engine.url, tools=[erase, add], max_tokens=4000)
    assert chosen["agent_tools"] == [ADD]
    assert results_in(chosen) == [
        "Error: there is no tool erase; there are add",
        *["3"] * 15,
        "Error: only the first 16 calls of a reply are run",
    ]
    assert "the tool subtract, but no function" in lacking["reason"]


def test_named_tools_run_without_a_manager_of_ones_own(engine):
    keywords = {"tools": ["python"], "tool_timeout": "1m", "engines": engine.url}
    with pytest.raises((ValueError, ServiceError), match="allow.code"):
        rollyard.rollout(sums(1), **keywords)
    [sample] = rollyard.rollout([{"prompt": "3+4", "gold": 7}], allow_code=True, **keywords)
    assert (sample["reward"], results_in(sample)[0].strip()) == (1, "7")


def test_cancelling_a_rollout_stops_its_agents_and_leaves_no_job(cluster, engine):
    client, stopped = AsyncClient(cluster.start("serve").url), []

    async def main():
        has_begun = asyncio.Event()

        async def agent(episode):
            has_begun.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.append(episode)

        running = asyncio.create_task(client.rollout(sums(1), engines=engine.url, agent=agent))
        await has_begun.wait()
        running.cancel()
        await asyncio.to_thread(eventually, lambda: stopped and not Client(client.url).jobs())

    asyncio.run(main())


def test_an_outage_is_an_error_and_a_limit_is_scored(client, engines):
    def add(a: int, b: int, episode: rollyard.Episode):
        if episode.group:
            raise rollyard.ToolOutage("the index is down")

    engine = engines.start_chat(policy=lambda prompt: call("add", a=1, b=1))
    looping, lost = client.rollout(sums(2), engines=engine.url, tools=[add], max_turns=3)
    assert (looping["reward"], looping["limit"], looping["turns"]) == (0, "max_turns", 3)
    assert lost["reward"] is None
    assert "the tool add is out of service: the index is down" in lost["reason"]


def test_a_run_trains_and_evaluates_on_episodes(engine, tmp_path):
    evaluations = {
        "same": Evaluation(sums(2)),
        "other": Evaluation(sums(2), agent=asks_once),
        "single": Evaluation(sums(2), agent=False),
    }
    keywords = {"tools": [add], "tool_timeout": 60, "max_turns": 4, "evaluations": evaluations}
    with Run(
        sums(4), id="r", engines=engine.url, directory=tmp_path, groups=2, n=2, **keywords
    ) as run:
        for step in run:
            batch = rollyard.to_batch(step.groups)
            samples = [sample for group in step.groups for sample in group["samples"]]
            for row, sample in enumerate(samples):
                check_episode(sample, engine)
                assert batch.input_ids[row, batch.loss_mask[row]].tolist() == sample["token_ids"]
            assert set(batch.weight_versions[batch.loss_mask]) == {step.number}
            assert batch.row_weights.tolist() == [1] * 4
            run.update_weights(path=f"/weights/holds-{step.number + 1}")
        results = run.evaluations[2]
        assert [result.accuracy for result in results.values()] == [1, 1, 1]
        turns = [run.client.samples(each.job)[0].get("turns") for each in results.values()]
        assert turns == [2, 1, None]
        with pytest.raises(ServiceError, match="401"):
            Client(run.client.url).jobs()


def test_a_run_reads_a_file_without_golds_and_rides_out_over_sampling(client, engine, tmp_path):
    def agent(episode):
        chat(episode, chat(episode), user("Sure?"))
        return rollyard.Ending(reward=episode.sample)

    (tmp_path / "rows.jsonl").write_text('{"prompt": "1+1"}\n' * 12)
    keywords = {"groups": 2, "over_sample": 4, "n": 2, "steps": 3, "agent": agent}
    with Run(
        tmp_path / "rows.jsonl", id="o", url=client.url, engines=engine.url, **keywords
    ) as run:
        for step in run:
            assert rollyard.to_batch(step.groups).rewards.tolist() == [0, 1, 0, 1]
            for sample in (sample for group in step.groups for sample in group["samples"]):
                check_episode(sample, engine)
            run.update_weights(path=f"/weights/holds-{step.number + 1}")
    assert step.number == 2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"agent": asks_once, "tools": [add]}, "give agent or tools, but only one"),
        ({"tools": [add, "python"]}, "not both"),
        ({"tools": [add, add]}, "two tools are named add"),
        ({"tools": [add], "tool_timeout": "soon"}, "tool_timeout must be"),
        ({"tools": [add], "tool_output": 1}, "tool_output must be a whole number from 64"),
        ({"agent": asks_once, "concurrency": 0}, "concurrency must be"),
        ({"agent": asks_once, "tool_timeout": 5}, "tool_timeout"),
        ({"concurrency": 4}, "concurrency is for an agent"),
        ({"agent": True}, "agent must be a function"),
        ({"agent": "./agent.sh"}, "agent must be a function"),
    ],
)
def test_a_wrong_keyword_is_named(client, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        client.rollout(sums(1), **keywords)


def test_submit_launches_nothing(client):
    with pytest.raises(ValueError, match="agent=True and then call run_agents"):
        client.submit(sums(1), agent=asks_once)
