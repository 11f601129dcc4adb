"""A simulated judge: an OpenAI-compatible server on loopback, whose replies a test chooses."""

import contextlib
import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Answer:
    body: Any
    status: int = 200  # 0 closes the connection instead.
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    path: str
    key: str | None
    port: int
    body: dict[str, Any]

    @property
    def text(self) -> str:
        return str(self.body["messages"][0]["content"])

    @property
    def member(self) -> str:
        return str(re.findall(r'sentences. Its member "(\w+)"', self.text)[-1])

    def quoted(self, tag: str = "response") -> list[str]:
        return re.findall(f"<{tag}>\n(.*?)\n</{tag}>", self.text, re.DOTALL)

    def verdict(self, value: object) -> Answer:
        return says(json.dumps({"reason": "I looked.", self.member: value}))


def says(words: str | None, ending: str = "stop", **usage: int) -> Answer:
    choice = {"message": {"role": "assistant", "content": words}, "finish_reason": ending}
    return Answer({"choices": [choice], "usage": usage})


def refuses(status: int, message: str, headers: dict[str, str] | None = None) -> Answer:
    return Answer({"error": {"message": message}}, status, headers or {})


def finds_the_gold(call: Call) -> Answer:
    is_there = any(gold.lower() in call.quoted()[0].lower() for gold in call.quoted("gold"))
    return call.verdict("correct" if is_there else "incorrect")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Judge"

    def do_GET(self) -> None:
        self.server.lookups.append(self.path)
        self.send(Answer({"data": [{"id": name} for name in self.server.models]}))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, self.headers["Authorization"], self.client_address[1], body)
        self.server.calls.append(call)
        self.send(self.server.answer(call))

    def send(self, answer: Answer) -> None:
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.close_connection = True
        if answer.status:
            self.send_response(answer.status)
            for name, value in (answer.headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
            self.close_connection = False

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Judge(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models = ["sim"]
        self.answer: Callable[[Call], Answer] = finds_the_gold
        self.calls: list[Call] = []
        self.lookups: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
