"""The overlays for a second host, and for GPUs."""

import pytest
import yaml

from tests.external.deploy.load import steady_load
from tests.external.deploy.networks import bridge, connections
from tests.external.deploy.stack import Stack, compose_commands
from tests.support.cluster import eventually

each_compose = pytest.mark.parametrize(
    "command", compose_commands(), ids=lambda words: "-".join(words or [])
)


def with_overlay(command, image, overlay, **variables):
    stack = Stack(command, image)
    stack.environment |= {"COMPOSE_FILE": f"docker-compose.yml:deploy/compose.{overlay}.yml"}
    stack.environment |= variables
    return stack


@each_compose
@pytest.mark.parametrize("wire", ["clear", "tls"])
def test_a_second_host_scores_through_the_published_ports(command, image, wire, authority):
    """Each host is a project with its own network. A third bridge gives the first its address."""
    with bridge() as (_, subnet):
        address = f"{subnet}.1"
        head = with_overlay(command, image, "head", HEAD_ADDRESS=address, NODE_NAME="first")
        worker = with_overlay(command, image, "worker", HEAD_ADDRESS=address, NODE_NAME="second")
        worker.environment["ROLLYARD_TOKEN"] = head.manager.token
        if wire == "tls":
            head.add_tls(authority)
            worker.add_tls(authority)

        def done():
            return {member["node"]: member["items_done"] for member in head.verifiers()}

        try:
            worker.compose("up", "--detach", "--no-build")
            head.scale(1)
            eventually(lambda: len(done()) == 2)
            with steady_load(head.manager):
                eventually(lambda: done().get("first") and done().get("second"))
            assert [node["name"] for node in head.manager.health()["nodes"]] == ["first", "second"]
            [verifier] = worker.inspect()
            reached = {connection[1:] for connection in connections(verifier["Id"])}
            assert reached == {(address, port) for port in (7000, 7001, 7020)}

            head.compose("down")
            head.scale(0)
            eventually(lambda: list(done()) == ["second"])
            with steady_load(head.manager):
                eventually(lambda: head.manager.metric("verifiers") == 1)
        finally:
            for stack in (worker, head):
                print(stack.compose("logs", "--tail=40"))
                stack.compose("down", "--volumes")


@each_compose
def test_the_gpu_overlay_gives_the_manager_one_device_and_placement_a_view_of_all(command):
    stack = with_overlay(command, "rollyard", "gpu", MANAGER_GPU="3")
    services = yaml.safe_load(stack.compose("config"))["services"]
    devices = {
        name: service["deploy"]["resources"]["reservations"]["devices"][0]
        for name, service in services.items()
        if "deploy" in service
    }
    assert set(devices) == {"placement", "rollout-manager"}
    assert devices["rollout-manager"]["device_ids"] == ["3"]
    assert devices["placement"]["count"] in ("all", -1)
    assert "compute" not in devices["placement"]["capabilities"]
    environment = services["rollout-manager"]["environment"]
    assert str(environment["ROLLYARD_NUM_GPUS"]) == "1"
    assert environment["ROLLYARD_TOKEN"]
