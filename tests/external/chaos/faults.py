"""What can be done to a container, and the seeded order in which it is done."""

import itertools
import random
from dataclasses import dataclass

from tests.external.deploy.stack import output

# Under the heartbeat timeout of 3 s; past that; and past the lease of 10 s too.
LENGTHS = {"short": (0.1, 1.5), "medium": (3.5, 7), "long": (11, 14)}
LENGTH_DECK = ["short"] * 7 + ["medium"] * 2 + ["long"]

# The steps that begin a fault, and those that end it.
KINDS = {
    "kill": (["kill"], ["start"]),
    "kill, new address": (["kill", "disconnect"], ["move", "start"]),
    "stop": (["stop"], ["start"]),
    "pause": (["pause"], ["unpause"]),
    "disconnect": (["disconnect"], ["connect"]),
    "disconnect, new address": (["disconnect"], ["move"]),
}


class Container:
    def __init__(self, description, spare_addresses):
        self.id = description["Id"]
        self.service = description["Config"]["Labels"]["com.docker.compose.service"]
        [self.network] = description["NetworkSettings"]["Networks"]
        self.spare_addresses = itertools.cycle(spare_addresses)

        # An address that Docker chose may go to another container while this one is away.
        for step in ("kill", "disconnect", "move", "start"):
            self.do(step)

    def do(self, step):
        if step == "move":
            self.address = str(next(self.spare_addresses))
        if step in ("move", "connect"):
            names = [f"--ip={self.address}", f"--alias={self.service}"]
            output("docker", "network", "connect", *names, self.network, self.id)
        elif step == "disconnect":
            output("docker", "network", "disconnect", self.network, self.id)
        else:
            output("docker", step, self.id)


@dataclass(frozen=True)
class Fault:
    container: Container
    kind: str

    def begin(self):
        for step in KINDS[self.kind][0]:
            self.container.do(step)

    def end(self):
        for step in KINDS[self.kind][1]:
            self.container.do(step)

    def __str__(self):
        return f"{self.container.service} {self.container.id[:4]}: {self.kind}"


def dealt(cards, draw):
    """Each comes once before any comes again, so a short run covers what it can."""
    while True:
        yield from draw.sample(cards, len(cards))


def schedule(containers, count, seed):
    """Rounds of faults that overlap, on up to three containers, each with its length in seconds."""
    draw = random.Random(seed)
    deck = dealt([Fault(container, kind) for container in containers for kind in KINDS], draw)
    lengths = dealt(LENGTH_DECK, draw)
    faults = list(itertools.islice(deck, count))
    while faults:
        size, together = draw.choice([1, 1, 2, 2, 3]), []
        while faults and len(together) < size:
            if any(fault.container is faults[0].container for fault in together):
                break
            together.append(faults.pop(0))
        yield together, draw.uniform(*LENGTHS[next(lengths)])
