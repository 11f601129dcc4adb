"""A simulated MCP server, on a thread of the test's process. tests/external/mcp has real ones."""

import contextlib
import itertools
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
SESSIONLESS = "2026-07-28"
TOOLS = ("add", "count", "echo", "fail", "hang", "fault")


def text(value: object) -> Json:
    return {"content": [{"type": "text", "text": str(value)}]}


class McpServer(ThreadingHTTPServer):
    """It lists its tools two to a page.

    add(a, b) gives the sum, count() how often this session has called it, echo(result) that result
    as it is, and fail(code) a JSON-RPC error. hang() waits for `released`. fault(kind) breaks the
    protocol in that way; "freeze" leaves all later requests unanswered too.
    """

    request_queue_size = 1024

    def __init__(
        self,
        revision: str = "2025-06-18",
        streams: bool = False,
        tools: tuple[str, ...] = TOOLS,
        key: str = "",
        port: int = 0,
    ) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.revision, self.streams, self.tools, self.key = revision, streams, tools, key
        self.numbers = itertools.count()
        self.sessions: dict[str, int] = {}
        self.methods: list[str] = []
        self.calls: list[Json] = []
        self.refusals: Counter[str] = Counter()
        self.released = threading.Event()
        self.is_frozen = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: McpServer

    def send(self, status: int, body: str = "", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body.encode())), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def answer(self, outcome: Json, status: int = 200, session: str = "") -> None:
        body = json.dumps({"jsonrpc": "2.0", "id": self.message.get("id")} | outcome)
        headers = {"Content-Type": "application/json"} | (
            {"mcp-session-id": session} if session else {}
        )
        if self.server.streams and status == 200:
            note = json.dumps({"jsonrpc": "2.0", "method": "notifications/message"})
            body = f": hello\r\n\r\ndata: {note}\r\n\r\nevent: message\r\ndata: {body}\r\n\r\n"
            headers["Content-Type"] = "text/event-stream"
        self.send(status, body, headers)

    def refuse(self, status: int, code: int, message: str) -> None:
        self.answer({"error": {"code": code, "message": message}}, status)

    def do_DELETE(self) -> None:
        self.send(200 if self.server.sessions.pop(self.headers["Mcp-Session-Id"], -1) >= 0 else 404)

    def do_POST(self) -> None:
        server = self.server
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.session = self.headers["Mcp-Session-Id"]
        method, params = self.message["method"], self.message["params"]
        server.methods.append(method)
        if server.is_frozen:
            server.released.wait()
        elif self.headers["Authorization"] != (f"Bearer {server.key}" if server.key else None):
            self.send(401, f"unknown key in {self.headers['Authorization']}")
        elif method == "initialize" and server.revision != SESSIONLESS:
            session = f"s{next(server.numbers)}"
            server.sessions[session] = 0
            self.answer({"result": {"protocolVersion": server.revision}}, session=session)
        elif not self.has_right_headers(method, params):
            self.refuse(400, -32020, "wrong headers")
        elif server.revision != SESSIONLESS and self.session not in server.sessions:
            self.refuse(404, -32600, "Session not found")
        elif method == "tools/list":
            self.list_tools(int(params.get("cursor", 0)))
        elif method == "tools/call":
            server.calls.append(params)
            self.call(params["name"], **params["arguments"])
        else:
            self.send(202)

    def has_right_headers(self, method: str, params: Json) -> bool:
        if self.server.revision != SESSIONLESS:
            return bool(self.headers["MCP-Protocol-Version"] == self.server.revision)
        stated = params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion")
        found = [self.headers[f"Mcp-{name}"] for name in ("Protocol-Version", "Method", "Name")]
        return [stated, *found] == [SESSIONLESS, SESSIONLESS, method, params.get("name")]

    def list_tools(self, start: int) -> None:
        schema = {"type": "object", "properties": dict.fromkeys("ab", {"type": "integer"})}
        names = self.server.tools[start : start + 2]
        page: Json = {"tools": [{"name": name, "inputSchema": schema} for name in names]}
        if start + 2 < len(self.server.tools):
            page["nextCursor"] = str(start + 2)
        self.answer({"result": page})

    def call(self, name: str, /, **arguments: Any) -> None:
        if name == "count":
            self.server.sessions[self.session] += 1
            self.answer({"result": text(self.server.sessions[self.session])})
        elif name == "echo":
            self.answer({"result": arguments["result"]})
        elif name == "fail":
            self.refuse(200, arguments["code"], "it has failed")
        elif name == "hang":
            if not arguments.get("briefly"):
                self.server.released.wait()
            self.answer({"result": text("at last")})
        elif name == "fault":
            self.break_protocol(arguments["kind"])
        else:
            self.answer({"result": text(arguments["a"] + arguments["b"])})

    def break_protocol(self, kind: str) -> None:
        self.server.refusals[kind] += 1
        if kind == "429" and self.server.refusals[kind] > 1:
            self.answer({"result": text("now")})
        elif kind.isdigit():
            self.send(int(kind), "not now")
        elif kind == "garbage":
            self.send(200, "<html>")
        elif kind == "wrong id":
            self.answer({"id": 999, "result": text("another's")})
        elif kind == "huge":
            self.answer({"result": text("x" * 2**25)})
        elif kind == "endless stream":
            event = json.dumps({"id": self.message["id"], "result": text("early")})
            self.send(200, f"data: {event}\n\n", {"Content-Length": "9999"})
            self.server.released.wait()
        elif kind == "forget":
            del self.server.sessions[self.session]
            self.answer({"result": text("forgotten")})
        elif kind == "freeze":
            self.server.is_frozen = True
            self.server.released.wait()
        else:
            self.close_connection = True

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass
