"""The built-in loop on servers of the real `mcp` package. The model is simulated."""

import contextlib
import socket
import subprocess
from pathlib import Path

import pytest

from tests.fakes.chat_model import call
from tests.support.cluster import ROOT, eventually, free_ports
from tests.support.episodes import check_episode
from tests.support.tool_scripts import Scripts, outage, results

WITH_SESSIONS = ["1", "1 json", "2", "2 json"]
ALL = [*WITH_SESSIONS, "1 stateless", "2 stateless", "2 new-only", "2 new-only json"]


def is_listening(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Server:
    def __init__(self, kind, log):
        release, *modes = kind.split()
        port = free_ports()
        command = [ROOT / f"build/mcp-{release}/bin/python", Path(__file__).with_name("server.py")]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, str(port), *modes], stdout=output, stderr=output
            )
        self.log = log
        self.flags = ["--tools=real", f"--tool-server=real=http://127.0.0.1:{port}/mcp"]
        eventually(lambda: is_listening(port) or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def server(request, tmp_path):
    started = Server(request.param, tmp_path / "server.log")
    yield started
    started.kill()


@pytest.mark.parametrize("server", ALL, indirect=True)
def test_results_errors_and_a_tool_that_hangs(server, engines, rollout):
    told = {
        call("add", a=1, b=1): "2",
        call("add", a="one"): "Error executing tool add",
        call("divide", a=1, b=0): "Error executing tool divide",
        call("greet", name="Ann"): "Hello, Ann!",
        call("greet", name=" Zoë\n"): "Hello,  Zoë\n!",
        call("greet", name=""): "Hello, !",
        call("draw"): "[not text, so not shown: image, image/png]",
        call("hang", briefly=True): "",
        call("hang"): "Error: the call timed out after 3 s",
    }
    scripts = Scripts()
    engine = engines.start_chat(scripts)
    rows = [scripts.row(reply, call("add", a=2, b=3)) for reply in told]
    samples = rollout.run(rows, [engine], *server.flags, "--tool-timeout=3s")
    for sample, start in zip(samples, told.values(), strict=True):
        first, second = results(sample)
        assert (first[: len(start)], second) == (start, "5")
        check_episode(sample, engine)
    assert samples[0]["agent_tools"][0]["function"]["description"] == "Adds two numbers."


@pytest.mark.parametrize("server", WITH_SESSIONS, indirect=True)
def test_each_episode_has_a_session_that_is_deleted(server, engines, rollout):
    scripts = Scripts()
    rows = [scripts.row(call("count"), call("count"))]
    samples = rollout.run(rows, [engines.start_chat(scripts)], *server.flags, "-n=20")
    assert [results(sample) for sample in samples] == [["1", "2"]] * 20
    # The tools were listed in two more: at the submission, and at the start.
    eventually(lambda: server.log.read_text().count('"DELETE /mcp HTTP/1.1" 200') == 22)


@pytest.mark.parametrize(("server", "status"), [("1", 0), ("2", 1)], indirect=["server"])
def test_a_request_of_the_servers_is_declined_at_once(server, status, engines, rollout):
    """The older release makes that the tool's error, and the newer one passes it on."""
    scripts = Scripts()
    rows = [scripts.row(call("ask"))]
    flags = [*server.flags, "--tool-timeout=1h"]
    [sample] = rollout.run(rows, [engines.start_chat(scripts)], *flags, status=status)
    assert "Rollyard answers only pings" in (outage(sample) if status else results(sample)[0])


@pytest.mark.parametrize("server", ["1", "2 new-only"], indirect=True)
def test_a_server_that_dies_makes_errors(server, engines, rollout):
    scripts = Scripts()
    engine = engines.start_chat(scripts)
    rows = [scripts.row(call("add", a=1, b=1), call("hang"))]
    process = rollout.start(rows, [engine], *server.flags, "--tool-timeout=1h")
    eventually(lambda: len(engine.prompts()) == 2)
    server.kill()
    rollout.finish(process, status=1)
    assert "the tool server real failed at tools/call" in outage(rollout.rows()[0])
