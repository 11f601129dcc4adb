"""As much of a Docker engine as the scheduler uses, on a Unix socket. Nothing runs in it."""

import hashlib
import json
import re
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit


def description(kind: str, number: int = 1, project: str = "ours", host: str = "") -> Any:
    name = f"{project}-{kind}-{number}"
    identity = hashlib.sha256(name.encode()).hexdigest()
    compose = {"project": project, "service": kind, "container-number": str(number)}
    labels = {f"com.docker.compose.{key}": value for key, value in compose.items()}
    endpoint = {"Aliases": [kind, name, identity[:12]], "IPAddress": "192.0.2.2"}
    return {
        "Id": identity,
        "Name": f"/{name}",
        "Image": "sha256:0",
        "State": {"Status": "running"},
        "Config": {"Hostname": host or identity[:12], "Labels": labels | {"rollyard.kind": kind}},
        "HostConfig": {"NetworkMode": "front", "ReadonlyRootfs": True},
        "NetworkSettings": {"Networks": {"back": endpoint, "front": endpoint}},
    }


class Docker:
    def __init__(self, path: Path, versions: tuple[int, int] = (12, 41)) -> None:
        self.path = path
        self.versions = versions
        self.containers: dict[str, Any] = {}
        self.changes: list[tuple[str, str, Any]] = []  # The verb, the container's name, the body.
        self.refusals: dict[str, str] = {}  # By verb.
        self.memory_use = 2**20
        self.lists = 0
        self.is_awake = threading.Event()
        self.is_awake.set()
        self.server: socketserver.ThreadingUnixStreamServer | None = None

    def add(self, container: Any) -> Any:
        self.containers[container["Id"]] = container
        return container

    def start(self) -> None:
        docker = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self) -> None:
                docker.is_awake.wait()
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
                status, reply = docker.answer(self.command, self.path, body)
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            do_GET = do_POST = do_DELETE = respond  # noqa: N815

        self.path.unlink(missing_ok=True)
        self.server = socketserver.ThreadingUnixStreamServer(str(self.path), Handler)
        threading.Thread(target=self.server.serve_forever, args=[0.02]).start()

    def stop(self) -> None:
        self.is_awake.set()
        if self.server:
            self.server.shutdown()
            self.server.server_close()

    def answer(self, method: str, target: str, body: Any) -> tuple[int, Any]:
        url = urlsplit(target)
        oldest, newest = self.versions
        if url.path == "/version":
            return 200, {"MinAPIVersion": f"1.{oldest}", "ApiVersion": f"1.{newest}"}
        parts = re.fullmatch(r"/v1\.(\d+)/(?:containers|networks)/([^/]+)/?(.*)", url.path)
        if not parts or not oldest <= int(parts[1]) <= newest:
            return 400, {"message": "that version is not served"}
        name, verb = parts[2], "remove" if method == "DELETE" else parts[3] or parts[2]
        if verb in self.refusals:
            return 500, {"message": self.refusals[verb]}
        if name == "json":
            self.lists += 1  # It ignores the filter, which the scheduler must not rely on.
            return 200, [
                {"Id": c["Id"], "State": c["State"]["Status"], "Labels": c["Config"]["Labels"]}
                for c in list(self.containers.values())
            ]
        if name == "create":
            return self.create(parse_qs(url.query)["name"][0], body)
        name = body.get("Container", name)
        found = [c for c in list(self.containers.values()) if name in (c["Id"], c["Name"][1:])]
        return self.act(verb, found[0], body) if found else (404, {"message": "No such container"})

    def create(self, name: str, body: Any) -> tuple[int, Any]:
        project, *_, number = name.split("-")
        container = description("reward-verifier", int(number), project)
        container["Config"]["Labels"] = body["Labels"]
        container["State"]["Status"] = "created"
        self.changes.append(("create", name, body))
        return 201, {"Id": self.add(container)["Id"]}

    def act(self, verb: str, container: Any, body: Any) -> tuple[int, Any]:
        if verb == "json":
            return 200, container
        if verb == "stats":
            return 200, {"memory_stats": {"usage": self.memory_use}}
        if verb == "update":
            container["HostConfig"] = container["HostConfig"] | body
        elif verb == "remove":
            del self.containers[container["Id"]]
        elif verb == "start":
            container["State"]["Status"] = "running"
        self.changes.append((verb, container["Name"][1:], body))
        return 200, {}
