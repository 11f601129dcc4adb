"""Client and AsyncClient, against a real manager behind a relay that can misbehave."""

import asyncio
import contextlib
import json
import multiprocessing
import pickle
import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import rollyard
from rollyard import AsyncClient, Client, ServiceError

from tests.support.cluster import Cluster, eventually, free_ports
from tests.support.rollouts import check_exactly_once, sums

TOKEN = "a-token-for-these-tests"


def reply(status, headers="", body=""):
    return f"HTTP/1.1 {status} Trouble\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}"


class Relay(socketserver.ThreadingTCPServer):
    """Each new connection takes a fault, if one is left: a reply, or the bytes to cut after."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.target = ("127.0.0.1", int(target.rsplit(":", 1)[1]))
        self.faults, self.open, self.sent = [], [], []
        self.connections = 0

    def finish_request(self, near, _):
        self.connections += 1
        fault = self.faults.pop(0) if self.faults else 1 << 40
        self.open.append(near)
        with contextlib.suppress(OSError):
            if isinstance(fault, str):
                near.recv(65536)
                near.sendall(fault.encode())
            else:
                self.pass_on(near, fault)
        self.open.remove(near)

    def pass_on(self, near, allowed):
        with socket.create_connection(self.target) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while allowed > 0:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is near:
                    self.sent.append(data)
                    far.sendall(data)
                else:
                    near.sendall(data[:allowed])
                    allowed -= len(data)

    def saw(self, text):
        return b"".join(self.sent).count(text.encode())


@pytest.fixture(scope="module")
def manager(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("manager"))
    service = cluster.start("serve", "--max-body=1MiB", environment={"ROLLYARD_TOKEN": TOKEN})
    eventually(Client(service.url).ready)
    yield service
    cluster.close()


@pytest.fixture
def relay(manager):
    with Relay(manager.url) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def client(relay):
    with Client(relay.url, token=TOKEN) as connected:
        yield connected


def numbered(count, first=0, padding=""):
    numbers = range(first, first + count)
    return [f"{padding}\\boxed{{{n}}}" for n in numbers], [n + n % 2 for n in numbers]


def check_scores(client, first):
    for start in range(first, first + 50, 5):
        assert client.score(*numbered(5, start)) == rollyard.score(*numbered(5, start))


@pytest.mark.parametrize(
    "settings", [{}, {"scorer": "math-lenient", "options": {"rel_tol": 1e-2, "require_box": False}}]
)
def test_results_equal_the_local_ones(client, settings):
    chat = [{"role": "assistant", "content": "The answer is 7."}]
    responses = ["\\boxed{0.5}", "so 100.1", chat, "\\boxed{é\ud800\0}", "1", "1", None]
    golds = ["1/2", 100, [3, 7], "é", "", float("nan"), "1"]
    results = client.score(responses, golds, **settings)
    assert results == rollyard.score(responses, golds, **settings)
    assert {result.status for result in results} >= {"correct", "error"}
    assert client.score([], []) == []


def test_a_large_batch_is_split_until_it_fits(client, relay):
    for rows in (numbered(8200), numbered(30, padding="word " * 10_000)):
        assert client.score(*rows) == rollyard.score(*rows)
    assert relay.saw("POST /v1/score") == 2 + 3
    with pytest.raises(ServiceError) as raised:
        client.score(["word " * 4_000_000], ["1"])
    assert raised.value.status == 413


def test_refusals_are_not_repeated(client, relay, monkeypatch):
    monkeypatch.delenv("ROLLYARD_TOKEN", raising=False)
    with pytest.raises(ValueError, match="nonsense"):
        client.score(["1"], ["1"], scorer="nonsense")
    with pytest.raises(ValueError, match="nonsense"):
        client.score(["1"], ["1"], options={"nonsense": 1})
    with pytest.raises(ServiceError, match="ROLLYARD_TOKEN") as raised:
        Client(relay.url, patience=0).score(["word " * 2_000_000], ["1"])
    assert raised.value.status == 401
    assert relay.saw("POST") == 3


def test_the_address_and_token_may_come_in_several_ways(manager, monkeypatch):
    in_url = Client(manager.url.replace("//", f"//:{TOKEN}@") + "/v1/")
    assert in_url.health()["services"]
    assert TOKEN not in repr(in_url)
    monkeypatch.setenv("ROLLYARD_URL", manager.url.removeprefix("http://"))
    monkeypatch.setenv("ROLLYARD_TOKEN", TOKEN)
    assert Client().health()["services"]
    monkeypatch.delenv("ROLLYARD_URL")
    with pytest.raises(ValueError, match="ROLLYARD_URL"):
        Client()
    with pytest.raises(ValueError, match="http://HOST:PORT"):
        Client(manager.url.replace("http", "tcp"))


def test_the_token_may_be_in_a_file(manager, monkeypatch, tmp_path):
    monkeypatch.delenv("ROLLYARD_TOKEN", raising=False)
    monkeypatch.setenv("ROLLYARD_TOKEN_FILE", str(tmp_path / "token"))
    with pytest.raises(ValueError, match=r"ROLLYARD_TOKEN_FILE.*No such file"):
        Client(manager.url)
    (tmp_path / "token").write_text(f"{TOKEN}\n", encoding="utf-8-sig", newline="\r\n")
    assert Client(manager.url).health()["services"]


def test_a_connection_is_kept_and_quietly_replaced(client, relay, caplog):
    check_scores(client, 0)
    assert relay.connections == 1
    relay.open[0].shutdown(socket.SHUT_RDWR)
    check_scores(client, 0)
    assert (relay.connections, caplog.messages) == (2, [])


def test_threads_forks_and_copies_do_not_mix_their_replies(client, relay):
    check_scores(client, 0)
    child = multiprocessing.get_context("fork").Process(target=check_scores, args=(client, 100))
    child.start()
    check_scores(client, 200)
    child.join()
    assert (child.exitcode, relay.connections) == (0, 2)
    check_scores(pickle.loads(pickle.dumps(client)), 300)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(check_scores, [client] * 8, range(0, 800, 100)))


def test_passing_failures_are_waited_out(client, relay, caplog, monkeypatch):
    waits = []
    monkeypatch.setattr("rollyard._http.Abort.sleep", lambda _, seconds: waits.append(seconds))
    close = "Connection: close\r\n"
    relay.faults = [reply(status, close) for status in (502, 503, 504)]
    relay.faults += [reply(429, close + "Retry-After: 20\r\n"), "", reply(200, body="{}")[:-1]]
    assert client.score(["\\boxed{1}"], [1])[0].reward == 1
    waits = [seconds for seconds in waits if seconds]
    assert len(waits) == 6
    assert waits[0] <= waits[1] <= waits[2] < 20 < waits[3]
    assert ["answered 502" in message for message in caplog.messages] == [True]


def test_patience_runs_out(relay):
    relay.faults = [reply(503)] * 100
    impatient = Client(relay.url, patience=0.05)
    assert not impatient.ready()
    with pytest.raises(ServiceError, match="tried for 0.05 s") as raised:
        impatient.health()
    assert raised.value.status == 503
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(ServiceError, match="no reply from .*refused"):
            Client(f"127.0.0.1:{unheard.getsockname()[1]}", patience=0).health()


def test_another_kind_of_server_gives_no_rewards(client, relay):
    relay.faults = [reply(200, body="<html>"), reply(200, body="{}")]
    for message in ("is not Rollyard", "0 results for 1 rows"):
        with pytest.raises(ServiceError, match=message):
            client.score(["1"], ["1"])


def test_a_job_survives_a_lost_reply_and_broken_streams(client, relay, engines):
    relay.faults = [1]
    job = client.submit(sums(12), engines=engines.start().url, n=2)
    assert relay.saw("POST /v1/rollouts") == 2
    assert client.wait(job)["state"] == "done"
    assert [status["id"] for status in client.jobs()] == [job]
    whole = list(client.groups(job))
    assert [group["sequence"] for group in whole] == list(range(12))

    client.close()
    relay.faults = [12_000, 12_000]
    assert list(client.groups(job)) == whole
    assert relay.saw("from=0") == 2
    assert relay.saw("from=") == 4
    client.close()
    relay.faults = [3000]
    check_exactly_once(client.samples(job), sums(12), 2)
    assert client.summary(job)["samples"] == 24

    client.delete(job)
    with pytest.raises(ServiceError) as raised:
        client.status(job)
    assert raised.value.status == 404


def test_a_stream_goes_on_after_the_manager_is_killed(cluster, engines, tmp_path):
    flags = [f"--http=127.0.0.1:{free_ports()}", f"--data={tmp_path / 'data'}"]
    first = cluster.start("serve", *flags)
    engine = engines.start(fault="hang", fault_prompt="3+1")
    client = Client(first.url)
    groups = client.groups(client.submit(sums(4), engines=engine.url))
    seen = [next(groups) for _ in range(3)]
    first.kill()
    engine.set(fault=None)
    with ThreadPoolExecutor(1) as thread:
        rest = thread.submit(list, groups)
        cluster.start("serve", *flags)
    assert sorted(group["group"] for group in seen + rest.result()) == [0, 1, 2, 3]


def test_training_steps(client, relay, engines):
    engine = engines.start()
    assert engine.url in [each["url"] for each in client.add_engine(engine.url)["engines"]]
    assert client.pause_engines(engines=engine.url)["paused"]
    job = client.submit(sums(6), id="run1", engines=[engine.url], n=2, groups=3)
    client.cancel(job)
    for follow in (client.wait, lambda job: list(client.groups(job))):
        with pytest.raises(ServiceError, match="run1: the job was cancelled"):
            follow(job)
    client.resume(job)

    # Silence on a stream may outlast the timeout.
    with ThreadPoolExecutor(1) as thread:
        waiting = Client(relay.url, token=TOKEN, timeout=0.2).groups(job, step=0)
        first = thread.submit(list, waiting)
        eventually(lambda: relay.saw("step=0") > 1 or first.done())
        client.resume_engines(4, job=job)
    client.resume_engines(5, engines=[engine.url])
    client.steps(job, 2)
    for version, groups in ((4, first.result()), (5, list(client.groups(job, step=1)))):
        assert [group["samples"][0]["weight_versions"] for group in groups] == [[version]] * 3
    client.delete(job)
    client.remove_engine(engine.url)
    assert engine.url not in [each["url"] for each in client.engines()["engines"]]


def test_samples_and_summaries_are_filtered(client, engines):
    rows = [row | {"data_source": "a&b" if at % 2 else "c"} for at, row in enumerate(sums(4))]
    rows[3]["prompt"] += " [wrong]"
    job = client.submit(rows, engines=engines.start().url, n=2, groups=2, steps=2)
    client.wait(job)

    def found(**filters):
        return [sample["id"] for sample in client.samples(job, **filters)]

    assert found(data_source="a&b", step=0) == found(prompt_id="p1") == ["p1/0", "p1/1"]
    assert found(status="incorrect", prompt_id="p3", limit=1) == ["p3/0"]
    assert (client.summary(job, step=0)["samples"], client.summary(job)["samples"]) == (4, 8)
    client.delete(job)


@pytest.mark.parametrize("is_rolled_back", [False, True])
def test_a_broken_stream_never_joins_groups_across_a_rollback(
    manager, client, relay, engines, is_rolled_back
):
    direct, engine = Client(manager.url, token=TOKEN), engines.start(lengths=[50])
    job = direct.submit(sums(8), engines=engine.url, groups=8, steps=0)
    direct.resume_engines(3, job=job)
    direct.steps(job, 1)
    whole = list(direct.groups(job, step=0))
    relay.faults = [len(json.dumps(whole)) // 2]
    stream = client.groups(job, step=0)
    seen = [next(stream), next(stream)]
    if is_rolled_back:
        direct.resume_engines(2, job=job)
        direct.resume_engines(3, job=job)
        engine.set(version=30)
        with pytest.raises(ServiceError, match="read them again") as raised:
            seen.extend(stream)
        assert (raised.value.status, seen) == (409, whole[: len(seen)])
    else:
        assert seen + list(stream) == whole
    assert relay.connections == 2
    direct.delete(job)


def test_the_async_client_has_every_method_and_no_loop_of_its_own(relay, engines):
    assert {name for name in dir(Client) if name[0] != "_"} <= set(dir(AsyncClient))
    client = pickle.loads(pickle.dumps(AsyncClient(relay.url, token=TOKEN)))

    async def score():
        batches = [numbered(3, first) for first in range(20)]
        results = await asyncio.gather(*(client.score(*rows) for rows in batches))
        assert results == [rollyard.score(*rows) for rows in batches]

    async def generate():
        job = await client.submit(sums(3), engines=[engines.start().url])
        assert [group["sequence"] async for group in client.groups(job)] == [0, 1, 2]
        await client.delete(job)

    asyncio.run(score())
    asyncio.run(generate())
    child = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(score()))
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("call", ["groups", "wait"])
def test_cancelling_closes_the_connection(manager, relay, engines, call):
    direct = Client(manager.url, token=TOKEN)
    job = direct.submit(sums(1), engines=[engines.start(fault="hang").url])
    client = AsyncClient(relay.url, token=TOKEN)

    async def cancel():
        task = asyncio.ensure_future(
            anext(client.groups(job)) if call == "groups" else client.wait(job)
        )
        await asyncio.to_thread(eventually, lambda: relay.saw("GET"))
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    eventually(lambda: not relay.open)
    assert relay.saw("GET") == 1
    direct.delete(job)
