"""A service as a container's process 1."""

from subprocess import STDOUT

from tests.external.deploy.stack import output
from tests.support.cluster import eventually


def test_a_container_reaps_orphans_and_ends_as_its_service_does(image):
    docker = ["docker", "run", "--detach", "--network=none", "--no-healthcheck"]
    container = output(*docker, image, "rollyard-reward-verifier", "--insecure").strip()
    try:
        eventually(lambda: "listening" in output("docker", "logs", container, stderr=STDOUT))
        orphan = "sh -c 'sleep 0.2 > /dev/null & echo $!'"
        script = f"pid=$({orphan}); while [ -e /proc/$pid ]; do sleep 0.1; done"
        output("docker", "exec", container, "timeout", "30", "sh", "-c", script)
        output("docker", "stop", "--time=60", container)
        assert output("docker", "wait", container) == "0\n"
    finally:
        output("docker", "rm", "--force", container)
