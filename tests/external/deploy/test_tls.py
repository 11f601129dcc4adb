"""deploy/compose.tls.yml, with what scripts/test-certificates makes."""

import pytest

from tests.external.deploy.load import steady_load
from tests.external.deploy.stack import output
from tests.external.deploy.test_autoscaling import SOCKET
from tests.support.certificates import Authority
from tests.support.cluster import Endpoint, eventually
from tests.support.command import local_results, numbered_rows


def test_the_stack_is_healthy_and_closed_under_tls(stack, tmp_path):
    authority = Authority(tmp_path)
    stack.add_tls(authority)
    stack.environment["ROLLYARD_TLS_VERIFY_CLIENTS"] = "true"
    stack.environment["ROLLYARD_ALLOW_CODE"] = "true"
    url, token = stack.manager.url, stack.manager.token
    stack.scale(2)
    eventually(lambda: len(stack.verifiers()) == 2)
    eventually(
        lambda: all(box["State"]["Health"]["Status"] == "healthy" for box in stack.inspect())
    )
    rows = numbered_rows(2000)
    assert stack.manager.stream(rows).body == local_results(rows)
    assert stack.manager.request("GET", "/v1/reservations").status == 200
    assert Endpoint(url, token, authority.trust).stream(rows).status == 403

    program = "```python\nprint(open('/tls/service.key').read())\n```"
    item = {"response": program, "ground_truth": {"inputs": [""], "outputs": [""]}}
    reading = stack.manager.request("POST", "/v1/score", {"scorer": "code", "items": [item]})
    assert "PermissionError" in reading.json["results"][0]["reason"]

    verifier = stack.inspect("reward-verifier")[0]["Id"]
    listing = output("docker", "exec", verifier, "sh", "-c", "id -u; ls /tls")
    assert listing.split() == ["10001", "ca.crt", "service.crt", "service.key"]
    plain = ["--env=ROLLYARD_TLS_CERT=", "--env=ROLLYARD_TLS_KEY=", "--env=ROLLYARD_TLS_CA="]
    intruder = ["rollyard-reward-verifier", "--http=:0", "--id=intruder"]
    output(
        "docker",
        "exec",
        "--detach",
        *plain,
        "--env=ROLLYARD_TLS_VERIFY_CLIENTS=",
        verifier,
        *intruder,
    )
    eventually(lambda: "does not use TLS" in stack.compose("logs", "scheduler"))
    assert "intruder" not in stack.manager.members()

    authority.renew(days=2)
    with steady_load(stack.manager):
        stack.compose("restart", "scheduler", "placement")
        eventually(lambda: len(stack.verifiers()) == 2)
    stack.compose("restart")
    eventually(lambda: len(stack.verifiers()) == 2)
    assert stack.manager.metric("tls_certificate_seconds_left") < 2 * 86400


def test_the_replicas_that_the_scheduler_makes_have_the_certificate(stack, authority):
    if not SOCKET.is_socket():
        pytest.skip(f"Docker's socket is not {SOCKET}")
    stack.environment |= {
        "COMPOSE_FILE": "docker-compose.yml:deploy/compose.docker.yml",
        "DOCKER_GID": str(SOCKET.stat().st_gid),
        "ROLLYARD_MIN_VERIFIERS": "3",
    }
    stack.add_tls(authority)
    stack.scale(1)
    eventually(lambda: len(stack.verifiers()) == 3)
    eventually(lambda: stack.manager.metric("verifiers") == 3)
