"""SGLang's router, as far as it lists its engines."""

import contextlib
import http.server
import json
import threading
from collections.abc import Iterator, Sequence


class Router(http.server.HTTPServer):
    workers: Sequence[dict[str, str]] = ()


class Handler(http.server.BaseHTTPRequestHandler):
    server: Router

    def do_GET(self) -> None:
        self.send_response(200 if self.path == "/workers" else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"workers": self.server.workers}).encode())


@contextlib.contextmanager
def serving_router() -> Iterator[Router]:
    with Router(("127.0.0.1", 0), Handler) as router:
        threading.Thread(target=router.serve_forever, args=[0.01]).start()
        try:
            yield router
        finally:
            router.shutdown()
