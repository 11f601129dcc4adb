"""deploy/upgrade. The new release is the same programs in another image."""

import uuid

import pytest

from tests.external.deploy.load import steady_load
from tests.external.deploy.stack import output
from tests.support.cluster import eventually


@pytest.fixture
def release(image):
    """Makes an image with this Dockerfile instruction. Ask for it before the stack that uses it."""
    made = []

    def make(instruction):
        made.append(f"rollyard-test-{uuid.uuid4().hex}")
        output("docker", "build", f"--tag={made[-1]}", "-", input=f"FROM {image}\n{instruction}")
        return made[-1]

    yield make
    output("docker", "rmi", *made)


def images(stack, *services):
    return [container["Config"]["Image"] for container in stack.inspect(*services)]


def test_all_is_replaced_and_the_verifiers_keep_their_number(release, stack):
    stack.scale(2)
    eventually(lambda: len(stack.verifiers()) == 2)
    newer = stack.environment["ROLLYARD_IMAGE"] = release("LABEL release=next")
    upgrade = stack.run_script("upgrade")
    assert upgrade.returncode == 0, upgrade.stderr
    assert f" to {newer}, as ROLLYARD_IMAGE" in upgrade.stdout
    assert images(stack) == [newer] * 5
    assert stack.manager.health()["status"] == "ok"
    eventually(lambda: stack.manager.metric("verifiers") == 2)


@pytest.mark.parametrize("broken", ["scheduler", "reward-verifier"])
def test_it_stops_at_a_broken_service_and_scoring_goes_on(release, stack, image, broken):
    stack.scale(1)
    eventually(stack.verifiers)
    crashing = release(
        f"USER 0\nRUN ln -sf /bin/false /usr/local/bin/rollyard-{broken}\nUSER 10001"
    )
    stack.environment |= {"ROLLYARD_IMAGE": crashing, "PATIENCE": "8s"}
    with steady_load(stack.manager, callers=1):
        upgrade = stack.run_script("upgrade")
    assert upgrade.returncode == 1
    assert f"new {broken.removeprefix('reward-')}" in upgrade.stderr
    assert images(stack, "reward-verifier", "rollout-manager") == [image] * 2
