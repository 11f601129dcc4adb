"""`rollyard selfplay` and `rollyard arena` in their own process: usage, resuming, and Elo."""

import json
import math
import signal

import numpy as np
import onnx
import pytest

from tests.support.cluster import eventually
from tests.support.command import run
from tests.support.onnx_models import CONNECT_FOUR, Linear, require_onnx_runtime
from tests.support.selfplay import SelfPlay, exported_bytes, read_pgn

JOB = ["--game=connect4", "--model=uniform", "--games=2"]
SIMULATED = "simulated:0ms+0us"


@pytest.fixture
def job(tmp_path):
    return SelfPlay(tmp_path / "out")


def arena(*flags, model=SIMULATED, game="connect4", **settings):
    players = [f"--game={game}", f"--model={model}", "--rival=uniform", "--simulations=4"]
    process = run("arena", *players, *flags, **settings)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout) if "--json" in flags else process.stdout.decode()


def file_times(directory):
    paths = [*directory.glob("data.zarr/**/*"), *directory.glob("s*/*"), directory / "summary.json"]
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.mark.parametrize(
    ("command", "flags", "words"),
    [
        ("selfplay", JOB[1:], "--game is missing"),
        ("selfplay", [*JOB, "--game=go"], "crazyhouse"),
        ("selfplay", JOB[::2], "--model is missing"),
        ("selfplay", JOB[:2], "either --games or --chunks"),
        ("selfplay", [*JOB, "--chunks=1"], "either --games or --chunks"),
        ("selfplay", [*JOB, "--games=1.5"], "--games must be a whole number from 1"),
        ("selfplay", [*JOB, "--noise=nan"], "--noise must be a number from 0 to 1"),
        ("selfplay", [*JOB, "--cache=much"], "--cache must be a size"),
        ("selfplay", [*JOB, "--flush=1h"], "--flush must be a time"),
        ("selfplay", [*JOB, "--phase-rule=mood"], "material or move-count"),
        ("selfplay", [*JOB, "--parallel-games=4096"], "at most 16384, not 32768"),
        ("selfplay", [*JOB, *["--model=uniform"] * 8], "--model must be a list of up to 8"),
        ("selfplay", [*JOB, "--gpu=first"], "index or UUID"),
        ("selfplay", [*JOB, "--gpu=0", "--url=127.0.0.1:1"], "--gpu cannot go with --url"),
        ("selfplay", [*JOB, "--rival=uniform"], "rollyard arena"),
        ("selfplay", [*JOB, "--model=simulated:2"], "as in simulated:2ms+10us"),
        ("arena", [*JOB, "--rival=simulated:2"], "as in simulated:2ms+10us"),
        ("selfplay", [*JOB, "stray"], 'got "stray"'),
        ("selfplay", ["--describe"], "needs --game"),
        ("arena", JOB, "needs --rival"),
        ("arena", [*JOB, "--rival=uniform", "--games=3"], "must be even"),
        ("arena", [*JOB[:2], "--rival=uniform", "--chunks=1"], "not --chunks"),
    ],
)
def test_bad_usage_is_explained_and_creates_nothing(tmp_path, command, flags, words):
    process = run(command, *flags, "-o", tmp_path / "out")
    assert process.returncode == 2
    assert words in process.stderr.decode()
    assert not list(tmp_path.iterdir())


def test_self_play_needs_a_directory():
    assert b"needs -o DIR" in run("selfplay", *JOB).stderr


@pytest.mark.parametrize(
    ("flag", "words"),
    [("--model=absent.onnx", "absent.onnx"), ("--cache=1TiB", "of memory, but may have")],
)
def test_what_cannot_run_creates_nothing(job, flag, words):
    assert words in job.run("--games=1", flag, status=1).messages
    assert not job.output.exists()


def test_results_that_belong_to_no_job_are_left_alone(job):
    (job.output / "data.zarr").mkdir(parents=True)
    assert "belongs to no job" in job.run("--games=1", status=1).messages
    assert [path.name for path in job.output.iterdir()] == ["data.zarr"]


def test_describe_gives_a_networks_shapes():
    shapes = json.loads(run("selfplay", "--game", "Connect-Four", "--describe").stdout)
    assert shapes == {"input": list(CONNECT_FOUR[0]), "policy": CONNECT_FOUR[1]}


def test_the_summary_adds_up(job):
    printed = run(*job.arguments(["--games=5", "--jitter=0", "--json"])).stdout
    summary = job.summary()
    assert json.loads(printed) == summary
    assert sum(summary["results"].values()) == sum(summary["endings"].values()) == 5
    assert summary["samples"] == summary["plies"] == summary["moves"]
    assert 0 < summary["simulations"] <= 8 * summary["moves"]
    assert 0 < summary["play_seconds"] < summary["seconds"]
    assert summary["batch_fill"] == pytest.approx(summary["positions"] / summary["batches"] / 64)
    rate = summary["positions"] / summary["play_seconds"]
    assert summary["positions_per_second"] == pytest.approx(rate)
    assert summary["settings"]["no_tree_reuse"] is False


def test_each_job_draws_a_seed_and_keeps_it_as_it_grows(job, tmp_path):
    seed = job.run("--games=3").summary()["settings"]["seed"]
    other = SelfPlay(tmp_path / "other").run("--games=3")
    assert other.summary()["settings"]["seed"] != seed
    job.run("--games=9", "--threads=1", "--parallel-games=3", "--cache=0", "--flush=0")
    at_once = SelfPlay(tmp_path / "at-once").run("--games=9", "--seed", seed)
    assert exported_bytes(job.output) == exported_bytes(at_once.output)
    assert job.summary()["moves"] == at_once.summary()["moves"]


def test_chunks_grow_to_the_same_games(job, tmp_path):
    flags = ["--seed=2", "--parallel-games=5"]
    job.run("--chunks=1", *flags).run("--chunks=3", *flags)
    at_once = SelfPlay(tmp_path / "at-once").run("--chunks=3", *flags)
    assert exported_bytes(job.output) == exported_bytes(at_once.output)


def test_a_finished_job_does_no_work_unless_a_result_is_gone(job):
    before, exported = file_times(job.run("--games=3").output), exported_bytes(job.output)
    assert file_times(job.run("--games=3", "--threads=1").output) == before
    moves = job.summary()["moves"]
    (job.output / "data.zarr").rename(job.output.with_name("taken"))
    assert exported_bytes(job.run("--games=3").output) == exported
    assert job.summary()["moves"] == moves


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("--games=4", "--games=4 --game=chess", '--game was "connect4", and is now "chess"'),
        ("--games=4", "--games=4 --no-tree-reuse", "--no-tree-reuse was false"),
        ("--games=4 --seed=1", "--games=4 --seed=2", "--seed was 1, and is now 2"),
        ("--games=4", "--games=4 --model=uniform", "--model named 1 networks, and now names 2"),
        ("--games=4", "--games=3", "must be at least 4"),
        ("--games=4", "--chunks=1", "was given --games"),
        ("--chunks=2", "--chunks=1", "--chunks was 2"),
        ("--chunks=1", "--chunks=1 --parallel-games=4", "--parallel-games was 8"),
    ],
)
def test_another_job_is_refused_by_name(job, first, second, words):
    before = file_times(job.run(*first.split()).output)
    assert words in job.run(*second.split(), status=1).messages
    assert file_times(job.output) == before


def test_other_spellings_are_the_same_job(job):
    alpha = job.run("--games=1").summary()["settings"]["noise_alpha"]
    job.run("--games=2", "--game=Connect_Four", f"--noise-alpha={alpha}", "--c-puct=2.50")


def test_a_model_is_known_by_its_weights_and_not_its_path(tmp_path):
    require_onnx_runtime()
    for name, seed in [("first", 0), ("moved", 0), ("other", 1)]:
        (tmp_path / name).mkdir()
        model = Linear(*CONNECT_FOUR, seed).model()
        onnx.save(
            model,
            tmp_path / name / "net.onnx",
            save_as_external_data=True,
            location="net.data",
            size_threshold=0,
        )

    def job(name):
        return SelfPlay(tmp_path / "out", models=[tmp_path / name / "net.onnx"])

    assert (tmp_path / "first/net.onnx").read_bytes() == (tmp_path / "other/net.onnx").read_bytes()
    job("first").run("--games=1")
    assert job("moved").run("--games=2").summary()["games"] == 2
    assert "is not the network that was at" in job("other").run("--games=3", status=1).messages
    (tmp_path / "other/net.data").replace(tmp_path / "moved/net.data")
    assert "has changed since the job began. " in job("moved").run("--games=3", status=1).messages


def test_a_job_without_games_takes_a_corrected_model(tmp_path):
    require_onnx_runtime()
    network = Linear(*CONNECT_FOUR)
    network.value[:] = np.nan
    onnx.save(network.model(), tmp_path / "nan.onnx")
    SelfPlay(tmp_path / "out", models=[tmp_path / "nan.onnx"]).run("--games=1", status=1)
    assert SelfPlay(tmp_path / "out").run("--games=1").summary()["games"] == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_games_and_a_lower_target_ends_the_job(tmp_path, ending):
    job = SelfPlay(tmp_path / "out", models=["simulated:1ms+0us"])
    process = job.start("--games=1000000", "--parallel-games=1")
    try:
        eventually(job.shards)
        process.send_signal(ending)
        messages = process.communicate(timeout=60)[1].decode()
    finally:
        process.kill()
    assert process.returncode == 1
    assert "finished games are kept, and the same command goes on" in messages
    assert not (job.output / "summary.json").exists()
    kept = int(messages.split("The ")[1].split()[0])
    summary = job.run("--games", kept).summary()
    assert summary["games"] == kept > 0
    assert summary["moves"] >= summary["plies"]


def test_a_match_is_scored_as_its_pgn_says(tmp_path):
    flags = ["--games=12", "--seed=3", "--json", "-o", tmp_path]
    result = arena(*flags, game="crazyhouse")
    games = read_pgn(tmp_path)
    assert [game.headers["White"] for game in games] == [SIMULATED, "uniform"] * 6
    whites = [{"1-0": 2, "1/2-1/2": 1, "0-1": 0}[game.headers["Result"]] for game in games]
    halves = [2 - points if number % 2 else points for number, points in enumerate(whites)]
    pairs = [first + second for first, second in zip(halves[::2], halves[1::2], strict=True)]
    assert [result[key] for key in ("losses", "draws", "wins")] == [*map(halves.count, range(3))]
    assert result["pairs"] == [*map(pairs.count, range(5))]
    assert result["score"] == pytest.approx(sum(halves) / 24)
    assert result["elo"] == pytest.approx(400 * math.log10(sum(halves) / (24 - sum(halves))))
    assert len({str(game.mainline_moves()) for game in games}) == 12
    assert result["distinct_pairs"] == 6
    assert result["settings"]["noise"] == 0
    assert not (tmp_path / "data.zarr").exists()
    assert arena(*flags, game="crazyhouse") == result
    assert "is a match" in SelfPlay(tmp_path).run("--games=12", status=1).messages


def test_repeated_pairs_count_once(tmp_path):
    match = ["arena", "--game=connect4", f"--model={SIMULATED}", "--rival=uniform", "--seed=1"]
    match += ["--simulations=4", "--jitter=0"]
    assert b"warning" not in run(*match).stderr
    match += ["--temperature=0", "-o", tmp_path]
    once = json.loads(run(*match, "--games=2", "--json").stdout)
    process = run(*match, "--games=100")
    often = json.loads((tmp_path / "summary.json").read_text())
    assert b"only 1 of the 50 pairs; raise --temperature" in process.stderr
    assert b"Distinct pairs of games: 1 of 50" in process.stdout
    assert b"neither is shown to be stronger" in process.stdout
    assert often["distinct_pairs"] == once["distinct_pairs"] == 1
    assert often["elo_low"] < -200 < 200 < often["elo_high"]


def test_equal_players_are_even_and_nothing_is_left_behind(tmp_path):
    report = arena("--seed=1", model="uniform", environment={"TMPDIR": str(tmp_path)}, cwd=tmp_path)
    assert "neither is shown to be stronger" in report
    assert not list(tmp_path.iterdir())


def test_a_stronger_network_is_found_to_be_so(tmp_path):
    """It stacks its discs in the middle, which a rival that cannot look ahead seldom stops."""
    require_onnx_runtime()
    network = Linear(*CONNECT_FOUR)
    network.value[:] = 0
    network.policy[:] = [0, 1, 2, 3, 2, 1, 0]
    onnx.save(network.model(), tmp_path / "middle.onnx")
    flags = ["--seed=1", "--simulations=7", "--temperature-plies=42", "--json"]
    result = arena(*flags, model=tmp_path / "middle.onnx")
    assert result["games"] == 100
    assert 0 < result["elo_low"] < result["elo"] < result["elo_high"]
