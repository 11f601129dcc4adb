"""Slow checks on loopback: seeded kills and freezes under load, and many verifiers."""

import random
import time

from tests.external.deploy.load import steady_load
from tests.support.cluster import eventually
from tests.support.command import numbered_rows, run


def test_no_row_is_lost_doubled_or_misgraded(cluster):
    choices = random.Random(1)
    manager, verifiers = cluster.start_scoring(4, "--lease=2s")
    scheduler = cluster.services[0]
    with steady_load(manager, callers=3):
        for _ in range(150):
            time.sleep(choices.random() / 5)
            index = choices.randrange(len(verifiers))
            fault = choices.choice(
                ["kill", "kill", "freeze", "thaw", "drain", "kill all", "scheduler"]
            )
            if fault == "scheduler":
                scheduler.kill()
                scheduler = cluster.start("scheduler")
            elif fault == "freeze":
                verifiers[index].freeze()
            elif fault == "thaw":
                verifiers[index].thaw()
            else:
                victims = range(len(verifiers)) if fault == "kill all" else [index]
                for victim in victims:
                    verifiers[victim].stop() if fault == "drain" else verifiers[victim].kill()
                for victim in victims:
                    verifiers[victim] = cluster.start("reward-verifier")
        for verifier in verifiers:
            verifier.thaw()
    figures = {
        name: manager.metric(f"{name}_total")
        for name in ("results", "lost_leases", "second_copies")
    }
    print(figures)
    assert min(figures.values()) > 0
    assert manager.metric("abandoned_rows_total") == 0


def test_the_command_gives_up_on_a_frozen_manager(cluster):
    served = cluster.start("serve")
    served.freeze()
    process = run("score", "-", "--url", served.url, stdin=numbered_rows(1))
    assert process.returncode == 1
    assert b"has stopped answering" in process.stderr


def test_sixty_four_verifiers_on_eight_nodes_all_work(cluster):
    manager, _ = cluster.start_scoring(0)
    verifiers = [cluster.start("reward-verifier", f"--node=n{number % 8}") for number in range(64)]
    with steady_load(manager):
        eventually(lambda: all(verifier.metric("scored_rows_total") for verifier in verifiers))
    assert manager.metric("lost_leases_total") == 0
    assert len(manager.members()) == 66
