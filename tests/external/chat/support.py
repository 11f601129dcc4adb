"""Runs driver.c, and serves its answers on loopback."""

import json
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

Json = dict[str, Any]


def drive(*words: str, stdin: str = "") -> str:
    command = [os.environ["CHAT_DRIVER"], *words]
    run = subprocess.run(command, input=stdin.encode(), stdout=subprocess.PIPE, check=True)
    return run.stdout.decode()


def answer(
    api: str, body: str, text: str, call_format: str = "hermes", prompt: str = ""
) -> tuple[list[Json], str]:
    """The request's messages and then the reply, as they were read; and the answer's body."""
    read, written = drive("answer", api, call_format, prompt, text, stdin=body).split("\n", 1)
    return json.loads(read), written


class Handler(BaseHTTPRequestHandler):
    server: "Gateway"

    def send(self, status: int, body: str) -> None:
        self.send_response(status)
        is_json = body.startswith("{")
        self.send_header("Content-Type", "application/json" if is_json else "text/event-stream")
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        self.send(200, drive("models", "the-model"))

    def do_POST(self) -> None:
        api = "openai" if "/chat/completions" in self.path else "anthropic"
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        text = self.server.script.pop(0)
        if isinstance(text, int):
            is_streamed = json.loads(body).get("stream")
            refusal = drive("refuse", api, str(text), "event" if is_streamed else "body")
            self.send(200 if is_streamed else text, refusal)
            return
        read, written = answer(api, body, text)
        self.server.turns.append(read)
        self.send(200 if read else 400, written)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class Gateway(HTTPServer):
    """Its model writes the texts of `script` in turn. A number there is a refusal's status."""

    def __init__(self, script: list[str | int]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.turns: list[list[Json]] = []
        self.url = f"http://127.0.0.1:{self.server_port}"


@contextmanager
def serving(*script: str | int) -> Iterator[Gateway]:
    with Gateway(list(script)) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.01]).start()
        try:
            yield gateway
        finally:
            gateway.shutdown()


ARGUMENTS = {"text": 'é "a"\n\\ 😀', "factor": 2.0}
CALLS = "".join(
    f"<tool_call>\n{json.dumps({'name': 'scale', 'arguments': arguments})}\n</tool_call>\n"
    for arguments in [ARGUMENTS, {"factor": 1, "text": ""}]
)
THINKING = "<think>\nTwo calls.\n</think>\n\n"


def scale(text: str, factor: float) -> str:
    """Repeats a text.

    Args:
        text: What to repeat.
        factor: How often.
    """
    return text * int(factor) + "."


def check_echo(gateway: Gateway) -> None:
    """The second request goes on from the first and its reply, with the results of both calls."""
    first, second = gateway.turns
    assert [each["hash"] for each in second[: len(first)]] == [each["hash"] for each in first]
    assert second[len(first) - 1]["reasoning_hash"] in (0, first[-1]["reasoning_hash"])
    results = [each["message"] for each in second[len(first) : -1]]
    assert [(each["role"], each["name"], each["content"]) for each in results] == [
        ("tool", "scale", scale(ARGUMENTS["text"], 2)),
        ("tool", "scale", "."),
    ]
