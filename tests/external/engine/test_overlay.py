"""deploy/compose.engine.yml, with the real engine in a container."""

import pytest

from tests.external.deploy.stack import BASE, Stack, build_image, compose_commands, output
from tests.external.engine.conftest import MODEL, SERVER
from tests.external.engine.test_llama_cpp import EASY
from tests.support.cluster import eventually

ENGINE_IMAGE = "rollyard-test-engine"


@pytest.mark.parametrize("command", compose_commands()[:1])
def test_a_rollout_through_the_compose_cluster(command, rollout):
    image = build_image()
    prefix = SERVER.parent.parent
    if not (prefix / "conda-meta").exists():
        pytest.skip("the engine's image is made from a conda environment, and there is none")
    recipe = f'FROM {BASE}\nCOPY . {prefix}\nENTRYPOINT ["{SERVER}"]\n'
    output("docker", "build", f"--tag={ENGINE_IMAGE}", "--file=-", prefix, input=recipe)
    stack = Stack([*command, "-f", "docker-compose.yml", "-f", "deploy/compose.engine.yml"], image)
    stack.environment |= {"ENGINE_IMAGE": ENGINE_IMAGE, "ENGINE_MODEL": str(MODEL)}
    try:
        stack.scale(1)
        eventually(stack.verifiers)
        flags = ["--url", stack.manager.url, "-n", 2, "--max-tokens", 16]
        rows = rollout.run(EASY, [], *flags, environment={"ROLLYARD_TOKEN": stack.manager.token})
        assert [row["engine"] for row in rows if row["token_ids"]] == ["http://engine:8080"] * 8
    finally:
        print(stack.compose("logs", "--tail=20"))
        stack.compose("down", "--volumes")
