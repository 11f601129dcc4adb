"""Builds the image, and runs the real docker-compose.yml on the Docker engine."""

import json
import os
import signal
from urllib.parse import urlencode

import pytest
import yaml

from tests.external.deploy.load import steady_load
from tests.external.deploy.stack import Stack, compose_commands, output
from tests.support.cluster import Endpoint, eventually
from tests.support.command import json_lines, read_json_lines
from tests.support.containment import LIMITS, check_containment, program_row
from tests.support.onnx_models import CONNECT_FOUR, Linear
from tests.support.plans import emit
from tests.support.selfplay import SelfPlay


@pytest.mark.parametrize("command", compose_commands(), ids=lambda words: "-".join(words or []))
def test_compose_reads_an_emitted_plan(command, tmp_path):
    path = "/models/it's $HOME"
    flags = "--hosts a,b --gpus-per-node 4 --tp 2 --judge-gpus 2 --only-node b --model-path"
    for name, more in (("engines", []), ("trainers", ["--only-node=a"])):
        (tmp_path / f"{name}.yml").write_text(emit("compose", flags, path, *more))
    variables = {"TRAINER_IMAGE": "t", "TRAINER_ARGUMENTS": "train.py", "JUDGE_MODEL": "j"}
    files = ["-p", "plan", "-f", tmp_path / "engines.yml", "-f", tmp_path / "trainers.yml"]
    services = yaml.safe_load(output(*command, *files, "config", env=os.environ | variables))[
        "services"
    ]
    assert set(services) == {"trainer-0", "engine-0", "judge-0", "judge-1"}
    engine = services["engine-0"]
    assert engine["deploy"]["resources"]["reservations"]["devices"][0]["device_ids"] == ["0", "1"]
    assert engine["volumes"][0]["target"] == path.replace("$", "$$")
    assert "train.py" in str(services["trainer-0"]["entrypoint"])


def test_the_image_has_no_compiler_runs_unprivileged_and_insists_on_a_token(image):
    tools = "for tool in cc gcc clang make protoc; do command -v $tool; done"
    script = f"id -u; {tools}; rollyard serve 2>&1; echo $?"
    uid, refusal, status = output(
        "docker", "run", "--rm", "--network=none", image, "sh", "-c", script
    ).splitlines()
    assert (uid, status) == ("10001", "2")
    assert "ROLLYARD_TOKEN" in refusal


def test_the_stack_scales_under_load_and_survives_killed_containers(stack):
    stack.scale(2)
    eventually(lambda: len(stack.verifiers()) == 2)
    assert Endpoint(stack.manager.url).request("POST", "/v1/score", b"{}").status == 401
    assert stack.manager.request("PUT", "/v1/quotas/reward-verifier", {"cpus": 0.2}).status == 200

    with steady_load(stack.manager):
        stack.scale(4)
        eventually(lambda: sum(member["items_done"] > 0 for member in stack.verifiers()) == 4)
        health = stack.manager.health()
        [node] = health["nodes"]
        assert sum(member["quota"]["cpus"] for member in health["services"]) <= node["cpus"] + 1e-9

        # `docker kill` counts as a stop, which the restart policy respects; a crash does not.
        stopped, crashed, *_ = stack.inspect("reward-verifier")
        output("docker", "kill", stopped["Id"])
        for container in (crashed, *stack.inspect("scheduler")):
            os.kill(container["State"]["Pid"], signal.SIGKILL)
        eventually(lambda: sum(container["RestartCount"] for container in stack.inspect()) == 2)
        eventually(lambda: stack.manager.request("GET", "/v1/quotas").status == 200)
        eventually(lambda: [member["quota"]["cpus"] for member in stack.verifiers()] == [0.2] * 3)
        stack.scale(2)

    eventually(
        lambda: all(
            container["State"]["Health"]["Status"] == "healthy" for container in stack.inspect()
        )
    )
    containers = stack.inspect()
    published = [
        binding["HostIp"]
        for container in containers
        for bindings in container["NetworkSettings"]["Ports"].values()
        for binding in bindings or []
    ]
    assert published == ["127.0.0.1"]
    stack.compose("stop")
    ended = json.loads(output("docker", "inspect", *(container["Id"] for container in containers)))
    assert {container["State"]["ExitCode"] for container in ended} == {0}


def test_the_manager_plays_an_uploaded_network(stack, tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(Linear(*CONNECT_FOUR).model().SerializeToString())
    stack.scale(1)
    eventually(stack.verifiers)
    job = SelfPlay(tmp_path / "games", models=[model])
    token = {"ROLLYARD_TOKEN": stack.manager.token}
    summary = job.run("--games=4", "--url", stack.manager.url, environment=token).summary()
    assert summary["games"] == 4
    assert "Schema error" not in stack.compose("logs", "rollout-manager")


def test_programs_are_contained_and_a_mounted_function_scores(image, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "reward.py").write_text(
        "def compute_score(data_source, solution_str, ground_truth, extra_info=None):\n"
        "    return 0.25\n"
    )
    commands = [command for command in compose_commands() if isinstance(command, list)]
    if not commands:
        pytest.skip("Compose is not installed")
    stack = Stack(commands[0], image)
    stack.environment |= {
        "COMPOSE_FILE": "docker-compose.yml:deploy/compose.rewards.yml",
        "REWARDS_FOLDER": str(tmp_path),
        "ROLLYARD_REWARDS": "mine=reward.py:compute_score",
        "ROLLYARD_ALLOW_CODE": "true",
    }

    def score(rows, scorer="code"):
        options = [f"{name}={value}" for name, value in LIMITS.items() if scorer == "code"]
        query = urlencode({"scorer": scorer, "option": options}, doseq=True)
        reply = stack.manager.stream(json_lines(rows).encode(), f"?{query}")
        assert reply.status == 200, reply.body
        return read_json_lines(reply.body)

    try:
        stack.scale(1)
        eventually(stack.verifiers)
        [verifier] = stack.inspect("reward-verifier")
        python = ["docker", "exec", "--interactive", verifier["Id"], "python3"]
        check_containment(score, *python)
        assert output(*python, "-c", "import glob; print(glob.glob('/tmp/*/*'))") == "[]\n"
        assert score([program_row("")], scorer="mine")[0]["reward"] == 0.25
    finally:
        print(stack.compose("logs", "--tail=40"))
        stack.compose("down", "--volumes")
