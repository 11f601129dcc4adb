"""Docker networks with known addresses, and the connections that containers make."""

import contextlib
import json
import random
import socket
import struct
import subprocess
import uuid
from pathlib import Path

from tests.external.deploy.stack import output

LISTENING = "0A"


@contextlib.contextmanager
def bridge():
    """Gives its name, and the first three numbers of its addresses. This host is number 1."""
    name = f"rollyard-test-{uuid.uuid4().hex[:8]}"
    # These are set aside for benchmarks, so no real network uses them. Another test may.
    for number in random.SystemRandom().sample(range(256), 8):
        create = ["docker", "network", "create", f"--subnet=198.19.{number}.0/24", name]
        if (made := subprocess.run(create, stdout=subprocess.DEVNULL)).returncode == 0:
            break
    made.check_returncode()
    try:
        yield name, f"198.19.{number}"
    finally:
        output("docker", "network", "rm", name)


def state_of(container):
    return json.loads(output("docker", "inspect", container))[0]["State"]


def connections(container):
    """(client, server, port) of its TCP sockets, in any state: a closed one stays for a minute."""

    def end(text):
        address, port = (int(part, 16) for part in text.split(":"))
        return socket.inet_ntoa(struct.pack("=I", address)), port

    table = Path(f"/proc/{state_of(container)['Pid']}/net/tcp").read_text().splitlines()[1:]
    sockets = [(end(row[1]), end(row[2]), row[3]) for row in map(str.split, table)]
    served = {local[1] for local, _, state in sockets if state == LISTENING}
    return {
        (remote[0], *local) if local[1] in served else (local[0], *remote)
        for local, remote, state in sockets
        if state != LISTENING and not remote[0].startswith("127.")
    }
