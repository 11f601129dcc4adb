"""The services' wire protocol, spoken without nng or protobuf-c, as a peer that may misbehave."""

import functools
import socket
import ssl
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from tests.support.cluster import ROOT

REQUESTER = 0x30
SUBSCRIBER = 0x21


@functools.cache
def _classes() -> dict[str, Any]:
    protos = sorted(path.relative_to(ROOT) for path in ROOT.glob("proto/*.proto"))
    with tempfile.TemporaryDirectory() as scratch:
        described = Path(scratch) / "set"
        subprocess.run(
            ["protoc", f"--descriptor_set_out={described}", *protos], cwd=ROOT, check=True
        )
        files = descriptor_pb2.FileDescriptorSet.FromString(described.read_bytes()).file
    return dict(message_factory.GetMessages(files))


def message(name: str, /, **fields: Any) -> Any:
    return _classes()[f"ry.{name}"](**fields)


def decode(name: str, data: bytes) -> Any:
    return type(message(name)).FromString(data)


class Peer:
    def __init__(self, port: int, role: int = REQUESTER, tls: ssl.SSLContext | None = None) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="rollyard")
        self.input = self.socket.makefile("rb")
        try:
            self.socket.sendall(b"\0SP\0" + struct.pack(">HH", role, 0))
            if self.input.read(8)[:4] != b"\0SP\0":
                raise ConnectionRefusedError("it did not greet us")
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def receive(self) -> bytes:
        header = self.input.read(8)
        if not header:
            raise ConnectionResetError
        return self.input.read(struct.unpack(">Q", header)[0])

    def exchange(self, body: bytes) -> Any:
        self.socket.sendall(struct.pack(">QI", len(body) + 4, 0x80000001) + body)
        return decode("Response", self.receive()[4:])

    def call(self, method: str, payload: Any, token: bytes = b"") -> Any:
        packed = payload if isinstance(payload, bytes) else payload.SerializeToString()
        request = message("Request", method=method, payload=packed, credential=token)
        return self.exchange(request.SerializeToString())
