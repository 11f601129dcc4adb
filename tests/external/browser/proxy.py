"""A reverse proxy that serves one of our services under a prefix, and may edit its JSON."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.cluster import Endpoint

PREFIX = "/team/rollyard"


class Handler(BaseHTTPRequestHandler):
    def forward(self):
        if not self.path.startswith(PREFIX):
            self.send_error(404)
            return
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.removeprefix(PREFIX) or "/"
        reply = self.server.service.request(self.command, path, sent or None, self.headers)
        body = reply.body
        if reply.headers.get_content_type() == "application/json":
            body = json.dumps(self.server.edit(reply.json)).encode()
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, str(len(body)) if name == "Content-Length" else value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = forward  # noqa: N815


class Proxy(ThreadingHTTPServer):
    def __init__(self, service, edit=lambda value: value):
        super().__init__(("127.0.0.1", 0), Handler)
        self.service = Endpoint(service.url)
        self.edit = edit
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
