"""The image, and the real docker-compose.yml on the Docker engine."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
import uuid

import pytest

from tests.support.cluster import ENVIRONMENT, ROOT, Endpoint, free_ports

BASE = "rollyard-test-base:trixie"
IMAGE = "rollyard-test"


def output(*command, **settings):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, timeout=1200, **settings
    ).stdout


def works(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def compose_commands():
    """Each flavour of Compose that is installed. COMPOSE may name one more."""
    known = [["docker", "compose"], ["docker-compose"], shlex.split(os.environ.get("COMPOSE", ""))]
    found = {
        " ".join(command): command for command in known if command and works(*command, "version")
    }
    return list(found.values()) or [
        pytest.param(None, marks=pytest.mark.skip("Compose is not installed"))
    ]


def build_image():
    """Gives its name. ROLLYARD_TEST_IMAGE may name one that is built already."""
    if not works("docker", "info"):
        pytest.skip("there is no Docker engine to talk to")
    if built := os.environ.get("ROLLYARD_TEST_IMAGE"):
        return built
    if not works("docker", "image", "inspect", BASE):
        if os.geteuid() != 0:
            pytest.skip(f"making the image {BASE} with debootstrap needs root")
        with tempfile.TemporaryDirectory() as scratch:
            output("debootstrap", "--variant=minbase", "trixie", f"{scratch}/root")
            output("tar", "-C", f"{scratch}/root", "-cf", f"{scratch}/root.tar", ".")
            output("docker", "import", f"{scratch}/root.tar", BASE)
    output(
        "docker",
        "build",
        "--network=host",
        f"--build-arg=BASE_IMAGE={BASE}",
        f"--build-arg=CFLAGS={os.environ.get('IMAGE_CFLAGS', '-O2')}",
        "--file=deploy/Dockerfile",
        f"--tag={IMAGE}",
        ROOT,
        cwd=ROOT,
    )
    return IMAGE


class Stack:
    def __init__(self, command, image):
        port, token = free_ports(), uuid.uuid4().hex
        self.manager = Endpoint(f"http://127.0.0.1:{port}", token)
        self.project = f"rollyard-test-{port}"
        self.command = [*command, f"--project-name={self.project}"]
        self.environment = ENVIRONMENT | {
            "ROLLYARD_IMAGE": image,
            "ROLLYARD_PORT": str(port),
            "ROLLYARD_TOKEN": token,
        }

    def compose(self, *arguments):
        return output(*self.command, *arguments, cwd=ROOT, env=self.environment)

    def add_tls(self, authority):
        files = self.environment.get("COMPOSE_FILE", "docker-compose.yml")
        self.environment |= {
            "COMPOSE_FILE": f"{files}:deploy/compose.tls.yml",
            "TLS_FOLDER": str(authority.folder),
            "TLS_GROUP": str((authority.folder / "service.key").stat().st_gid),
        }
        url = self.manager.url.replace("http:", "https:")
        self.manager = Endpoint(url, self.manager.token, authority.client)

    def run_script(self, name, *arguments):
        return subprocess.run(
            [ROOT / "deploy" / name, *arguments],
            cwd=ROOT,
            env=self.environment | {"COMPOSE": " ".join(self.command)},
            capture_output=True,
            text=True,
            timeout=600,
        )

    def scale(self, verifiers):
        self.compose(
            "up", "--detach", "--no-build", "--no-recreate", f"--scale=reward-verifier={verifiers}"
        )

    def inspect(self, *services):
        return json.loads(output("docker", "inspect", *self.compose("ps", "-q", *services).split()))

    def verifiers(self):
        try:
            members = self.manager.members().values()
        except OSError:
            return []
        return [
            member
            for member in members
            if (member["kind"], member["state"]) == ("reward-verifier", "up")
        ]
