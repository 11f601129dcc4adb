"""Self-play across kills, damaged shards, full disks and other kinds of job."""

import contextlib
import json
import os
import random
import shutil
import sqlite3
import subprocess
import time

import pytest

from tests.support.cluster import ENVIRONMENT, ROLLYARD, ROOT, eventually
from tests.support.rollouts import sums
from tests.support.selfplay import SelfPlay, exported_bytes, read_arrays, read_pgn

STORED = ROOT / "tests/system/stored/selfplay-v1"
FLAGS = ["--games", 24, "--seed", 1, "--parallel-games", 3]


def committed_games(directory):
    """Read from a copy, so that the job is left as the kill left it."""
    copy = directory.with_name("index")
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for path in directory.glob("job.sqlite*"):
        shutil.copy(path, copy)
    with contextlib.closing(sqlite3.connect(copy / "job.sqlite")) as database:
        return set(database.execute("SELECT * FROM games"))


def shard_bytes(job):
    """A shard may be removed while it is looked at."""
    with contextlib.suppress(FileNotFoundError):
        return sum(path.stat().st_size for path in job.shards())
    return 0


def await_more_games(job):
    size = shard_bytes(job)
    eventually(lambda: shard_bytes(job) > size)


def file_bytes(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("target", [["--games", 40], ["--chunks", 6]])
def test_kills_lose_no_finished_game(tmp_path, target):
    flags = [*target, "--seed", 1, "--parallel-games", 3]
    unbroken = SelfPlay(tmp_path / "unbroken", models=["simulated:1ms+0us"])
    job = SelfPlay(tmp_path / "out", models=["simulated:1ms+0us"])
    finished = set()
    with unbroken.start(*flags) as other:
        for _ in range(2):
            with job.start(*flags) as process:
                # A second write shows that the commit of the first is over.
                await_more_games(job)
                await_more_games(job)
                process.kill()
            assert finished <= (finished := committed_games(job.output))
        job.run(*flags)
    assert other.returncode == 0
    assert set() < finished < committed_games(job.output)
    assert exported_bytes(job.output) == exported_bytes(unbroken.output)


def test_a_killed_export_leaves_the_earlier_one_or_the_new_one(tmp_path):
    draw = random.Random(1)
    job = SelfPlay(tmp_path / "out", "chess", simulations=2)
    earlier = exported_bytes(job.run("--games", 1, "--max-plies", 300).output)
    flags = ["--games", 8, "--max-plies", 300]
    seen = []
    for _ in range(4):
        (job.output / "summary.json").unlink(missing_ok=True)
        shutil.rmtree(job.output / "export.tmp", ignore_errors=True)
        with job.start(*flags) as process:
            while process.poll() is None and not (job.output / "export.tmp").exists():
                time.sleep(0.001)
            time.sleep(draw.uniform(0, 0.05))
            process.kill()
        seen.append(exported_bytes(job.output))
    later = exported_bytes(job.run(*flags).output)
    assert len(read_pgn(job.output)) == 8
    for files in seen:
        assert files["games.pgn"] in (earlier["games.pgn"], later["games.pgn"])
        assert files | {"games.pgn": 0} in (earlier | {"games.pgn": 0}, later | {"games.pgn": 0})
    assert not list(job.output.glob("*.tmp"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"\0", b"\1", 1)),
    ],
    ids=["missing", "cut", "corrupted"],
)
def test_a_damaged_shard_is_refused_and_then_made_good(tmp_path, damage):
    job = SelfPlay(tmp_path / "out")
    whole = exported_bytes(job.run(*FLAGS).output)
    games = committed_games(job.output)
    shard = job.shards()[1]
    damage(shard)
    (job.output / "summary.json").unlink()
    assert str(shard) in job.run(*FLAGS, status=1).messages
    assert "--replay-lost" in job.messages
    assert "goes on" not in job.messages
    assert exported_bytes(job.output) == whole
    shutil.rmtree(job.output / "data.zarr")
    assert exported_bytes(job.run(*FLAGS, "--replay-lost").output) == whole
    assert {game for game in games if game[1] != 1} < committed_games(job.output)


@pytest.mark.parametrize("size", [None, 0, 20])
def test_a_lost_shard_is_refused_before_more_play(tmp_path, size):
    job = SelfPlay(tmp_path / "out").run(*FLAGS)
    shard = job.shards()[1]
    if size is None:
        shard.unlink()
    else:
        os.truncate(shard, size)
    files = file_bytes(job.output)
    (message,) = job.run(*FLAGS, "--games=30", status=1).messages.splitlines()
    assert f"{shard} is missing" in message
    assert "--replay-lost" in message
    assert file_bytes(job.output) == files
    job.run(*FLAGS, "--games=30", "--replay-lost")
    unbroken = SelfPlay(tmp_path / "unbroken").run(*FLAGS, "--games=30")
    assert exported_bytes(job.output) == exported_bytes(unbroken.output)


def run_unprivileged(arguments):
    """Root could write anywhere."""
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("root cannot give up its right to write anywhere here")
    command = [*prefix, ROLLYARD, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)


@pytest.mark.parametrize(("has_job", "locked"), [(False, "."), (True, "."), (True, "job.sqlite")])
def test_a_job_that_may_not_be_written_says_so(tmp_path, has_job, locked):
    job = SelfPlay(tmp_path / "out")
    job.output.mkdir()
    if has_job:
        job.run("--games=1")
    (job.output / locked).chmod(0o555)
    process = run_unprivileged(job.arguments(["--games=2"]))
    assert process.returncode == 1
    assert "job.sqlite: Permission denied" in process.stderr


def test_a_rollout_that_may_not_be_written_says_so(engines, rollout):
    rollout.output.mkdir(0o555)
    process = run_unprivileged(rollout.arguments(sums(1), [engines.start()], []))
    assert process.returncode == 1
    assert "job.sqlite: Permission denied" in process.stderr


@pytest.mark.parametrize("size", ["200k", "700k"])
def test_a_full_disk_loses_nothing(tmp_path, size):
    isolated = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("a small file system needs a mount namespace, which is not allowed here")
    flags = ["--games", 400, "--seed", 1]
    job = SelfPlay(tmp_path / "small")
    job.output.mkdir()
    script = f'mount -t tmpfs -o size={size} none "$0"; "$@"; s=$?; cp -r "$0" "$0.copy"; exit $s'
    process = subprocess.run(
        [*isolated, "sh", "-c", script, job.output, ROLLYARD, *job.arguments(flags)],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
    )
    assert process.returncode == 1
    assert "No space left" in process.stderr or "disk is full" in process.stderr
    assert str(job.output) in process.stderr
    job.output = tmp_path / "small.copy"
    assert not exported_bytes(job.output)
    assert committed_games(job.output) <= committed_games(job.run(*flags).output)
    unbroken = SelfPlay(tmp_path / "unbroken").run(*flags)
    assert exported_bytes(job.output) == exported_bytes(unbroken.output)


def test_a_rollout_leaves_self_play_alone(engines, rollout):
    files = file_bytes(SelfPlay(rollout.output).run(*FLAGS).output)
    rollout.run(sums(1), [engines.start()], status=1)
    assert "is a self-play job" in rollout.messages
    assert file_bytes(rollout.output) == files


def test_self_play_leaves_a_rollout_alone(engines, rollout):
    rollout.run(sums(1), [engines.start()])
    files = file_bytes(rollout.output)
    assert "is a generation job" in SelfPlay(rollout.output).run(*FLAGS, status=1).messages
    assert file_bytes(rollout.output) == files


def test_a_stored_job_goes_on(tmp_path):
    shutil.copytree(STORED / "shards", tmp_path / "shards")
    with contextlib.closing(sqlite3.connect(tmp_path / "job.sqlite")) as database:
        database.executescript((STORED / "job.sql").read_text())
        [[terms]] = database.execute("SELECT text FROM notes WHERE key = 'terms'")

    # Every rule is given, so that the defaults may change.
    rules = [
        f"--{key.replace('_', '-')}={value}"
        for key, value in json.loads(terms)["settings"].items()
        if key not in ("game", "model", "games", "simulations") and value is not False
    ]
    SelfPlay(tmp_path, "crazyhouse").run("--games", 3, *rules)
    assert (tmp_path / "games.pgn").read_text().startswith((STORED / "games.pgn").read_text())
    arrays, _ = read_arrays(tmp_path)
    assert arrays["start_indices"].tolist() == [0, 10, 18]
    assert arrays["plys_to_end"][:18].tolist() == [*range(10, 0, -1), *range(8, 0, -1)]
    assert len(read_pgn(tmp_path)) == 3
