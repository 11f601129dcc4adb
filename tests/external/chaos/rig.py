"""A compose stack with a Python reward, programs, an inventory and a simulated engine."""

import ipaddress
import json
import shutil
import time
import uuid
from collections import Counter

import pytest

from tests.external.deploy.stack import Stack, output
from tests.support.cluster import ROOT

VERIFIERS = 2
SERVICES = ["scheduler", "placement", "rollout-manager", "reward-verifier"]
ENGINE_URL = "http://engine:8000"
ENGINE = {"host": "0.0.0.0", "port": 8000, "slots": 8, "token_seconds": 0.005}
REWARD = """\
import time

def compute_score(data_source, solution_str, ground_truth, extra_info=None):
    time.sleep(0.02)
    return sum(solution_str.encode()) / 4096
"""


def free_subnet():
    name = f"rollyard-test-{uuid.uuid4().hex}"
    output("docker", "network", "create", name)
    [network] = json.loads(output("docker", "network", "inspect", name))
    output("docker", "network", "rm", name)
    return ipaddress.ip_network(network["IPAM"]["Config"][0]["Subnet"])


def fill(folder):
    shutil.copytree(ROOT / "tests/fakes", folder / "tests/fakes")
    shutil.copy(ROOT / "examples/cluster.yaml", folder)
    (folder / "reward.py").write_text(REWARD)
    (folder / "engine.json").write_text(json.dumps(ENGINE | {"keeps_bodies": False}) + "\n")
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)


class Rig(Stack):
    def __init__(self, command, image, scratch):
        super().__init__(command, image)
        self.scratch = scratch
        self.folder = scratch / "given"
        self.subnet = free_subnet()
        self.violations = Counter()
        fill(self.folder)
        files = [
            "docker-compose.yml",
            "deploy/compose.rewards.yml",
            "tests/external/chaos/compose.yml",
        ]
        self.environment |= {
            "COMPOSE_FILE": ":".join(files),
            "SUBNET": str(self.subnet),
            "REWARDS_FOLDER": str(self.folder),
            "ROLLYARD_REWARDS": "mine=reward.py:compute_score",
            "ROLLYARD_REWARD_WORKERS": "2",
            "ROLLYARD_ALLOW_CODE": "true",
            "ROLLYARD_CODE_WORKERS": "1",
        }

    def say(self, text):
        """With the clock of the services' logs."""
        line = f"{time.strftime('%H:%M:%S', time.gmtime())} {text}"
        print(line, flush=True)
        with (self.scratch / "events.log").open("a") as events:
            print(line, file=events)

    def record_violation(self, text):
        if text not in self.violations:
            self.say(f"VIOLATION: {text}")
        self.violations[text] += 1

    def check_no_violations(self):
        if self.violations:
            pytest.fail("\n".join(f"{n} x {text}" for text, n in self.violations.items()), False)

    def keep_logs(self):
        kept = ROOT / "build/chaos" / time.strftime("%Y%m%d-%H%M%S")
        kept.mkdir(parents=True, exist_ok=True)
        self.say(f"The logs are in {kept}")
        (kept / "services.log").write_text(self.compose("logs", "--no-color"))
        shutil.copy(self.scratch / "events.log", kept)
