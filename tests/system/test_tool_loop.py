"""The built-in loop, on simulated MCP servers."""

import threading

import pytest

from tests.fakes.chat_model import call
from tests.fakes.mcp import SESSIONLESS, TOOLS, McpServer, text
from tests.support.cluster import eventually, free_ports
from tests.support.episodes import ADD, check_episode
from tests.support.rollouts import Job, sums
from tests.support.tool_scripts import ANSWER, Scripts, outage, results

TWO = call("add", a=1, b=1)


@pytest.fixture
def mcp():
    started = []

    def start(**settings):
        started.append(McpServer(**settings))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def scripts():
    return Scripts()


@pytest.fixture
def engine(engines, scripts):
    return engines.start_chat(scripts)


@pytest.fixture
def play(rollout, engine):
    def run(server, rows, *flags, **settings):
        tools = ["--tools=box", f"--tool-server=box={server.url}"]
        return rollout.run(rows, [engine], *tools, *flags, **settings)

    return run


def serve(cluster, *flags, **servers):
    named = [f"--tool-server={name}={getattr(at, 'url', at)}" for name, at in servers.items()]
    return cluster.start("serve", *named, *flags)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("revision", ["2025-03-26", SESSIONLESS])
def test_an_episode_calls_a_tool_and_is_one_sequence(mcp, engines, rollout, revision, streams):
    server, engine = mcp(revision=revision, streams=streams), engines.start_chat()
    samples = rollout.run(sums(3), [engine], "-n=2", "--tools=a", f"--tool-server=a={server.url}")
    assert [results(sample) for sample in samples] == [[sum] for sum in "112233"]
    for sample in samples:
        check_episode(sample, engine)
        assert (sample["turns"], len(sample["sequences"])) == (2, 1)
        assert tuple(tool["function"]["name"] for tool in sample["agent_tools"]) == TOOLS
    assert (len(server.calls), server.sessions) == (6, {})


def test_each_episode_has_a_session_of_its_own(mcp, scripts, play):
    server = mcp()
    samples = play(server, [scripts.row(call("count") * 2, call("count"))], "-n=40")
    assert [results(sample) for sample in samples] == [["1", "2", "3"]] * 40
    assert server.sessions == {}


def test_what_the_model_is_told(mcp, scripts, play):
    image = {"type": "image", "mimeType": "image/png", "data": "AAAA"}
    file = {"type": "resource", "resource": {"uri": "file:///a", "text": "its text"}}
    told = {
        call("echo", result=text("no such city") | {"isError": True}): "Error: no such city",
        call("fail", code=-32602): "Error: it has failed",
        call("fail", code=-32603): "Error: it has failed",
        call("subtract"): f'Error: there is no tool "subtract". The tools are: {", ".join(TOOLS)}',
        call("echo", result={"content": [image, file]}): (
            "[not text, so not shown: image, image/png]\nits text"
        ),
        call("echo", result={"content": [], "structuredContent": {"a": 1}}): '{"a":1}',
        call("echo", result={"content": []}): "",
        call("echo", result=text("é" * 50)): "é" * 50,
        call("echo", result=text("é" * 51)): "é" * 34 + "\n[cut here, of 102 bytes in all]",
        call("fault", kind="huge"): "Error: the result is over 32 MiB",
        call("fault", kind="429"): "now",
        call("fault", kind="endless stream"): "early",
    }
    samples = play(mcp(), [scripts.row(reply) for reply in told], "--tool-output=100")
    assert [results(sample) for sample in samples] == [[result] for result in told.values()]


def test_parallel_calls_are_answered_in_order_up_to_a_limit(mcp, scripts, play):
    server = mcp()
    reply = "".join(call("add", a=number, b=0) for number in range(17))
    [sample] = play(server, [scripts.row(reply)], "--max-tokens=2000")
    refusal = "Error: not run, as a reply may make only 16 calls"
    assert results(sample) == [*map(str, range(16)), refusal]
    assert [each["arguments"]["a"] for each in server.calls] == list(range(16))
    _, asked, *answers, _ = sample["messages"]
    assert [each["tool_call_id"] for each in answers] == [at["id"] for at in asked["tool_calls"]]


def test_an_outage_is_an_error_and_its_call_is_not_repeated(mcp, scripts, play):
    causes = {
        call("fault", kind="500"): "HTTP 500: not now",
        call("fault", kind="503"): "HTTP 503: not now",
        call("fault", kind="307"): "HTTP 307, a redirect",
        call("fault", kind="garbage"): "its reply is not MCP",
        call("fault", kind="wrong id"): "its reply is not MCP",
        call("fault", kind="hang up"): "the connection closed without a reply",
        call("fault", kind="forget") + TWO: "HTTP 404, so it has lost the episode's session",
        call("echo", result={"content": 3}): "its reply is not MCP",
        call("echo", result={"resultType": "input_required"}): "a tool asks for input",
        call("fail", code=-32601): "an error: it has failed",
    }
    server = mcp()
    *failed, last = play(server, [scripts.row(reply) for reply in [*causes, TWO]], status=1)
    for sample, cause in zip(failed, causes.values(), strict=True):
        assert f"the tool server box failed at tools/call: {cause}" in outage(sample)
    assert results(last) == ["2"]
    assert len(server.calls) == len(causes) + 1


@pytest.mark.parametrize("revision", ["2025-11-25", SESSIONLESS])
def test_a_tool_that_hangs_is_told_to_the_model(mcp, scripts, play, revision):
    server = mcp(revision=revision)
    row = scripts.row(call("hang"), call("hang", briefly=True))
    samples = play(server, [row], "-n=12", "--tool-timeout=500ms")
    assert [results(each)[0] for each in samples] == ["Error: the call timed out after 0.5 s"] * 12
    cancelled = server.methods.count("notifications/cancelled")
    assert cancelled == 0 if revision == SESSIONLESS else cancelled >= 12


def test_a_timeout_of_a_tool_that_has_never_succeeded_is_an_outage(mcp, scripts, play):
    """Though another tool of its server works."""
    rows = [scripts.row(TWO, call("hang"), TWO)]
    samples = play(mcp(), rows, "-n=2", "--tool-timeout=500ms", status=1)
    assert ["no call of it has succeeded" in outage(each) for each in samples] == [True] * 2


def test_a_server_whose_calls_all_hang_is_an_outage(mcp, cluster, engines, scripts, engine):
    """Also for an episode that was told of its timeout before that could be known."""
    server, is_known = mcp(), threading.Event()
    waiting = engines.start_chat(
        lambda _: ANSWER if is_known.is_set() else call("hang"), context=10**6
    )
    manager = serve(cluster, box=server)
    settings = {"tools": ["box"], "tool_timeout": 0.1}
    earlier = Job(manager, sums(1), [waiting], max_turns=1000, **settings)
    eventually(lambda: len(server.calls) > 1)
    reply = "".join(call("hang", a=number) for number in range(8))
    [sample] = Job(manager, [scripts.row(reply)], [engine], **settings).samples()
    is_known.set()
    for each in (sample, *earlier.samples()):
        assert "8 different calls have passed their deadline" in outage(each)


def test_calls_beyond_a_servers_limit_wait(mcp, cluster, scripts, engine):
    server = mcp()
    manager = serve(cluster, "--tool-concurrency=3", box=server)
    job = Job(manager, [scripts.row(call("hang"))], [engine], tools=["box"], n=9, tool_timeout="1h")
    eventually(lambda: manager.metric("tool_calls_total") == 9 and len(server.calls) >= 3)
    assert (manager.metric("tool_episodes"), len(server.calls)) == (9, 3)
    server.released.set()
    assert [results(sample) for sample in job.samples()] == [["at last"]] * 9


def test_servers_that_are_down_frozen_or_late(mcp, cluster, scripts, engine):
    """In one test, as each of them takes seconds to be sure of."""
    port = free_ports()
    urls = {"down": f"http://127.0.0.1:{port}", "late": f"http://127.0.0.1:{port + 1}"}
    manager = serve(cluster, "--tool-concurrency=2", frozen=mcp(), **urls)
    freeze = [scripts.row(call("fault", kind="freeze"))]
    frozen = Job(manager, freeze, [engine], tools=["frozen"], n=20, tool_timeout=0.2)
    down, late = (Job(manager, [scripts.row(TWO)], [engine], tools=[name]) for name in urls)
    mcp(port=port + 1)
    assert [results(sample) for sample in late.samples()] == [["2"]]
    assert "the tool server down failed at initialize" in outage(down.samples()[0])
    assert ["no answer in 5 s" in outage(sample) for sample in frozen.samples()] == [True] * 20
    assert manager.metric("tool_outages_total") == 21


def test_a_limit_ends_the_episode_and_it_is_scored(mcp, scripts, play):
    [sample] = play(mcp(), [scripts.row(TWO, TWO, TWO)], "--max-turns=2")
    assert (sample["turns"], sample["limit"], sample["reward"]) == (2, "max_turns", 0)


def test_python_goes_beside_a_server(mcp, scripts, play):
    replies = call("python", code="x = 40") + TWO, call("python", code="print(x + 2)")
    rows = [scripts.row(*replies), scripts.row(call("python", source="1"))]
    good, bad = play(mcp(), rows, "--tools=python", "--allow-code")
    assert [result.strip() for result in results(good)] == ["", "2", "42"]
    assert results(bad) == ['Error: python takes one argument, the string "code"']


def test_a_rows_tools_choose_among_the_jobs(mcp, scripts, play):
    other = {"type": "function", "function": {"name": "search"}}
    rows = [scripts.row(TWO + call("count"), tools=[ADD]), scripts.row(tools=[ADD, other])]
    chosen, unknown = play(mcp(), rows, status=1)
    assert results(chosen) == ["2", 'Error: there is no tool "count". The tools are: add']
    assert chosen["agent_tools"] == [ADD]
    assert 'the row offers the tool "search"' in outage(unknown)


def test_a_key_is_sent_and_never_shown(mcp, scripts, play, rollout):
    server, rows = mcp(key="secret-1"), [scripts.row(TWO)]
    [sample] = play(server, rows, status=1, environment={"ROLLYARD_TOOL_KEY": "box=secret-2"})
    assert "HTTP 401, so it needs the right --tool-key" in outage(sample)
    assert "secret" not in rollout.messages + outage(sample)
    key = {"ROLLYARD_TOOL_KEY": "box=secret-1"}
    [sample] = play(server, rows, "--retry-errors", environment=key)
    assert results(sample) == ["2"]
    files = [path for path in rollout.output.rglob("*") if path.is_file()]
    assert [path for path in files if b"secret" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--tools=a", 'names "a", but there is only python'),
        ("--tools=a,a --tool-server=a=http://127.0.0.1:1", 'names "a" twice'),
        ("--tools=a --tool-server=http://127.0.0.1:1", "--tool-server takes NAME=URL"),
        ("--tools=a --tool-server=a=127.0.0.1:1", "needs a URL like http://HOST:PORT/mcp for a"),
        ("--tools=a --tool-server=python=http://127.0.0.1:1", "which is built in"),
        ("--tools=a --tool-key=secret==", "its item 1 names no --tool-server"),
        ("--tool-server=a=http://127.0.0.1:1", "--tool-server needs --tools"),
        ("--tools=a --tool-server=a=http://127.0.0.1:1 --url=127.0.0.1:1", "to the manager"),
        ("--tools=python", "--allow-code"),
    ],
)
def test_bad_flags_are_refused(rollout, flags, message):
    rollout.run(sums(1), ["http://127.0.0.1:1"], *flags.split(), status=2)
    assert message in rollout.messages
    assert "secret" not in rollout.messages


def test_a_job_may_name_only_the_operators_servers(mcp, cluster, scripts, engine, rollout):
    servers = {"a": mcp(), "b": mcp(tools=("sum",)), "c": mcp(tools=("sum", "add"))}
    manager = serve(cluster, **servers, d=mcp(tools=()), e=mcp(tools=("a b",)))
    for tools, message in [
        ([servers["a"].url], "but there are only python, a, b, c, d, e"),
        (["a", "c"], 'a and c both have a tool called "add"'),
        (["d"], "the tool server d has no tools"),
        (["e"], 'lists "a b", but a tool\'s name must be'),
    ]:
        reply = manager.request("POST", "/v1/rollouts", {"prompts": sums(1), "tools": tools})
        assert reply.status == 400
        assert message in reply.message
    rows = [scripts.row(TWO + call("sum", a=2, b=3))]
    [sample] = rollout.run(rows, [engine], "--tools=a,b", "--url", manager.url)
    assert results(sample) == ["2", "5"]
    assert [len(server.calls) for server in servers.values()] == [1, 1, 0]


def test_over_sampled_episodes_keep_their_tools_state_between_steps(mcp, cluster, scripts, engine):
    server = mcp()
    rows = [scripts.row(*[call("count")] * (1 + number % 3 * 2)) for number in range(30)]
    job = Job(serve(cluster, box=server), rows, [engine], tools=["box"], groups=2, over_sample=6)
    for step in range(3):
        samples = [sample for group in job.step(step) for sample in group["samples"]]
        assert [sample["attempt"] for sample in samples] == [0, 0]
        assert all(results(sample) == list("12345")[: sample["turns"] - 1] for sample in samples)
        job.await_end()
    assert job.request("DELETE").status == 200
    eventually(lambda: not server.sessions and not job.manager.metric("tool_episodes"))


def test_a_cancelled_job_lets_go_of_its_tools_and_can_be_resumed(mcp, cluster, scripts, engine):
    server = mcp()
    manager = serve(cluster, box=server)
    job = Job(manager, [scripts.row(call("hang"))], [engine], tools=["box"], n=3, tool_timeout="1h")
    eventually(lambda: len(server.calls) == 3)
    assert job.request("POST", "/cancel").status == 200
    eventually(lambda: not server.sessions and not manager.metric("tool_episodes"))
    server.released.set()
    assert job.request("POST", "/resume").status == 200
    assert [results(sample) for sample in job.samples()] == [["at last"]] * 3


def test_episodes_begin_anew_after_the_managers_death(mcp, cluster, scripts, engine, tmp_path):
    server, data = mcp(), f"--data={tmp_path / 'data'}"
    rows = [scripts.row(call("count"), call("hang"), call("count"))]
    job = Job(serve(cluster, data, box=server), rows, [engine], tools=["box"], tool_timeout="1h")
    eventually(lambda: len(server.calls) == 2)
    job.manager.kill()
    server.released.set()

    job.manager = serve(cluster, data)
    assert '`tools` names "box"' in job.await_end("failed")["problem"]
    job.manager.stop()

    job.manager = serve(cluster, data, box=server)
    assert job.request("POST", "/resume").status == 200
    assert [results(sample) for sample in job.samples()] == [["1", "at last", "2"]]
