"""deploy/backup and deploy/restore."""

from tests.support.cluster import ROOT, eventually
from tests.support.onnx_models import CONNECT_FOUR, Linear
from tests.support.rollouts import sums
from tests.support.selfplay import SelfPlay, exported_bytes, unpack

GAMES = {"game": "connect4", "model": "simulated:4ms+0us", "simulations": 8, "seed": 1}
PLAN = {"gpus_per_node": 4, "batch_size": 96, "repeat_times": 8}
INVENTORY = f"""
services:
  placement:
    environment: {{ROLLYARD_INVENTORY: /cluster.yaml}}
    volumes: ["{ROOT}/examples/cluster.yaml:/cluster.yaml:ro"]
"""


def test_every_volume_is_restored_from_a_backup_taken_in_mid_job(stack, tmp_path):
    def ask(method, path, body=None):
        reply = eventually(
            lambda: (now := stack.manager.request(method, path, body)).status != 503 and now
        )
        assert reply.status == 200, reply.body
        return reply

    def kept_state():
        paths = ["/v1/reservations/kept", "/v1/engines", "/v1/networks", "/v1/rollouts/waiting"]
        reservation, pool, networks, rollout = (ask("GET", path).json for path in paths)
        overrides = ask("GET", "/v1/quotas").json["overrides"]
        return overrides, reservation["plan"], pool["weight_version"], networks, rollout["state"]

    (tmp_path / "inventory.yml").write_text(INVENTORY)
    stack.environment["COMPOSE_FILE"] = f"docker-compose.yml:{tmp_path}/inventory.yml"
    stack.scale(1)
    eventually(stack.verifiers)
    ask("PUT", "/v1/quotas/reward-verifier", {"cpus": 0.25})
    ask("POST", "/v1/reservations", {"name": "kept", "plan": PLAN})
    ask("POST", "/v1/engines/resume", {"weight_version": 7})
    ask("POST", "/v1/engines", {"url": "http://127.0.0.1:9"})
    ask("PUT", "/v1/networks/kept", Linear(*CONNECT_FOUR).model().SerializeToString())
    ask("POST", "/v1/rollouts", {"id": "waiting", "prompts": sums(3)})
    before = kept_state()
    ask("POST", "/v1/selfplay", GAMES | {"id": "busy", "games": 24, "parallel_games": 1})
    eventually(lambda: ask("GET", "/v1/selfplay/busy").json["games"])

    folder = tmp_path / "back up"
    assert stack.run_script("backup", folder).returncode == 0
    assert "is not empty" in stack.run_script("restore", folder).stderr
    stack.compose("down", "--volumes")
    assert "has no scheduler" in stack.run_script("backup", folder).stderr  # It spoils nothing.
    restore = stack.run_script("restore", folder)
    assert restore.returncode == 0, restore.stderr
    stack.scale(1)

    eventually(stack.verifiers)
    assert kept_state() == before
    eventually(lambda: ask("GET", "/v1/selfplay/busy?wait=10").json["state"] == "done")
    files = unpack(ask("GET", "/v1/selfplay/busy/package").body)
    del files["summary.json"]
    local = SelfPlay(tmp_path / "games", models=[GAMES["model"]]).run("--games=24", "--seed=1")
    assert files == exported_bytes(local.output)
