"""A server that gives every POST the same reply, for replies that no real one should give."""

import contextlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODELS = {"data": [{"id": "canned"}]}
PROMPT_IDS = {"tokens": [1], "prompt": "x", "text": "x", "content": "x"}


@contextlib.contextmanager
def canned_server(reply: object) -> Iterator[str]:
    """Yields its URL. As an engine it also lists a model, and tokenises."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, value: object) -> None:
            body = (value if isinstance(value, str) else json.dumps(value)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self) -> None:
            self.answer(MODELS)

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(PROMPT_IDS if self.path.endswith(("tokenize", "template")) else reply)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
