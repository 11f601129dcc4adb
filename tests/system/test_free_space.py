"""Health, metrics and logs while a data directory's small file system fills."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.cluster import ROLLYARD, eventually
from tests.support.command import run

ISOLATED = ["unshare", "--map-root-user", "--mount"]
MIB = 1024 * 1024


@pytest.fixture
def start(cluster, tmp_path):
    """Gives a service on a tmpfs of 16 MiB and 200 inodes, and that as seen from outside."""
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("a small file system needs a mount namespace, which is not allowed here")
    data = tmp_path / "data"
    data.mkdir()

    def start(kind):
        script = 'mount -t tmpfs -o size=16m,nr_inodes=200 none "$0" && exec "$@"'
        scheduler = f"tcp://127.0.0.1:{cluster.port}"
        program = [ROLLYARD, "serve"] if kind == "serve" else [f"{ROLLYARD}-{kind}", "--id=it"]
        listen = scheduler if kind == "scheduler" else "tcp://127.0.0.1:0"
        flags = ["--http=127.0.0.1:0", f"--listen={listen}", f"--scheduler={scheduler}"]
        command = [*ISOLATED, "sh", "-c", script, data, *program, *flags, "--data", data]
        service = cluster.launch(command)
        eventually(lambda: service.health()["status"] == "ok")
        return service, Path(f"/proc/{service.process.pid}/root{data}")

    return start


def await_reason(service, words):
    [reason] = eventually(lambda: [each for each in service.health()["reasons"] if words in each])
    assert service.health()["status"] == "degraded"
    return reason


def test_health_warns_before_the_disk_is_full_and_recovers(start, tmp_path):
    service, disk = start("serve")
    [figures] = [each["disk"] for each in service.health()["services"] if "disk" in each]
    assert (figures["directory"], figures["total_bytes"]) == (str(tmp_path / "data"), 16 * MIB)
    assert service.metric("disk_total_bytes") == 16 * MIB
    assert service.metric("disk_low") == 0

    (disk / "large").write_bytes(bytes(10 * MIB))
    reason = await_reason(service, f"{tmp_path / 'data'} is running out of space")
    assert "keep_steps" in reason
    assert "rollouts delete" in reason
    assert service.metric("disk_low") == 1
    assert MIB < service.metric("disk_free_bytes") < 8 * MIB

    with contextlib.suppress(OSError):
        (disk / "large").write_bytes(bytes(17 * MIB))
    reason = await_reason(service, "is full: 0 bytes of 16 MiB is free")
    shown = run("status", "--url", service.url).stdout.decode()
    assert reason in shown
    assert f"0 bytes of 16 MiB free in {tmp_path / 'data'}" in shown
    assert service.request("GET", "/ready").status == 200

    (disk / "large").unlink()
    eventually(lambda: service.health()["status"] == "ok")
    assert service.events("the disk is low")
    assert len(service.events("the disk takes no more")) == 1
    assert service.events("the disk has room again")


@pytest.mark.parametrize("kind", ["scheduler", "placement"])
def test_inodes_count_too(start, cluster, kind):
    if kind != "scheduler":
        cluster.start("scheduler")
    service, disk = start(kind)
    for number in range(os.statvfs(disk).f_favail):
        (disk / str(number)).touch()
    await_reason(service, "is full: 0 of 200 inodes are free")
    assert service.metric("disk_free_inodes") == 0
    assert service.members()["it"]["disk"]["low"]


def test_a_manager_shows_the_other_services_disks(start, cluster):
    manager, _ = cluster.start_scoring(1)
    _, disk = start("placement")
    (disk / "large").write_bytes(bytes(15 * MIB))
    assert await_reason(manager, "is running out of space").startswith("it: ")
    assert manager.members()["it"]["disk"]["low"]


def test_a_directory_that_vanishes_is_a_reason(cluster, tmp_path):
    service = cluster.start("scheduler", "--data", tmp_path / "data")
    (tmp_path / "data").rename(tmp_path / "moved")
    await_reason(service, "cannot be used: No such file")
