"""A proxy in front of an engine. It records which ids went in, and which were sampled."""

import contextlib
import http.server
import json
import threading
from typing import NamedTuple

from tests.support.cluster import Endpoint


class Generation(NamedTuple):
    prompt: list[int]
    tokens: list[int]
    logprobs: list[float | None]


def of_sglang(request, reply):
    logprobs = [entry[0] for entry in reply["meta_info"]["output_token_logprobs"]]
    return Generation(request["input_ids"], reply["output_ids"], logprobs)


def of_llama_cpp(request, reply):
    """It has no logprob for a token that ends inside a character or belongs to a stop text."""
    entries = list(reply.get("completion_probabilities", ()))
    logprobs = [
        entries.pop(0)["logprob"] if entries and entries[0]["id"] == token else None
        for token in reply["tokens"]
    ]
    return Generation(request["prompt"], reply["tokens"], logprobs)


READERS = {"/generate": of_sglang, "/completion": of_llama_cpp}


class Handler(http.server.BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {"Content-Type": "application/json"}
        reply = self.server.engine.request(self.command, self.path, body or None, headers)
        if self.path in READERS and reply.status == 200:
            self.server.generations.append(READERS[self.path](json.loads(body), reply.json))
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.headers.get("Content-Type", "text/plain"))
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = forward

    def log_message(self, *arguments):
        pass


class Recorder(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, engine: Endpoint):
        super().__init__(("127.0.0.1", 0), Handler)
        self.engine = engine
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.generations = []


@contextlib.contextmanager
def recording(engine):
    with Recorder(engine) as recorder:
        threading.Thread(target=recorder.serve_forever, args=[0.01]).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()
