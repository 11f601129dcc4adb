"""Starts simulated engines, and steers them."""

import asyncio
import functools
import json
import subprocess
import sys
import threading
from typing import Any

from tests.fakes import server
from tests.fakes.chat_model import ChatModel, Policy, call_then_answer
from tests.fakes.template import CHATML, Template
from tests.support.cluster import ROOT, ChildServer, Endpoint


class Steered(Endpoint):
    def set(self, **changes: Any) -> Any:
        return self.request("POST", "/control", changes).json

    def seen(self) -> Any:
        return self.set()


class SimulatedEngine(Steered, ChildServer):
    def __init__(self, url: str, process: "subprocess.Popen[str]") -> None:
        super().__init__(url)
        self.process = process
        self.port = int(url.rsplit(":", 1)[1])


class ChatEngine(Steered):
    """It runs on a thread of the test's process, so that its policy can be any function."""

    def __init__(self, model: ChatModel, number: int, settings: server.Settings) -> None:
        self.model = model
        self.state = server.Engine(settings, model, number)
        self.failures: list[dict[str, Any]] = []
        self.loop = asyncio.new_event_loop()
        self.loop.set_exception_handler(lambda _, context: self.failures.append(context))
        accept = functools.partial(server.Connection, self.state)
        self.listener = self.loop.run_until_complete(
            self.loop.create_server(accept, settings.host, settings.port, backlog=4096)
        )
        super().__init__(f"http://127.0.0.1:{self.listener.sockets[0].getsockname()[1]}")
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def prompts(self) -> list[str]:
        """The text that the model was given for each reply that it began."""
        begun = (entry for entry in self.model.log if not entry.is_continuation)
        return [self.model.tokenizer.decode(entry.prompt) for entry in begun]

    def close(self) -> None:
        """Raises what the policy has raised."""
        if self.loop.is_closed():
            return
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.listener.close()
        for connection in self.state.connections:
            connection.transport.abort()
        self.loop.run_until_complete(asyncio.sleep(0))
        self.loop.close()
        for failure in self.failures:
            raise failure.get("exception") or AssertionError(failure["message"])


class Engines:
    """The settings are those of tests.fakes.server."""

    def __init__(self) -> None:
        self.processes: list[subprocess.Popen[str]] = []
        self.chats: list[ChatEngine] = []

    def start_several(self, count: int, **settings: Any) -> list[SimulatedEngine]:
        """They share one process."""
        command = [sys.executable, "-m", "tests.fakes.server"]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT, text=True
        )
        self.processes.append(process)
        assert process.stdin
        assert process.stdout
        print(json.dumps(settings | {"engines": count}), file=process.stdin, flush=True)
        return [SimulatedEngine(url, process) for url in process.stdout.readline().split()]

    def start(self, **settings: Any) -> SimulatedEngine:
        return self.start_several(1, **settings)[0]

    def start_chats(
        self,
        count: int,
        policy: Policy = call_then_answer,
        template: Template = CHATML,
        **settings: Any,
    ) -> list[ChatEngine]:
        """Engines for episodes. They share one model, and so one log."""
        model = ChatModel(policy, template)
        started = [ChatEngine(model, at, server.Settings(**settings)) for at in range(count)]
        self.chats += started
        return started

    def start_chat(
        self, policy: Policy = call_then_answer, template: Template = CHATML, **settings: Any
    ) -> ChatEngine:
        return self.start_chats(1, policy, template, **settings)[0]

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            with process:
                pass
        for engine in self.chats:
            engine.close()
