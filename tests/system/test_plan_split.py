"""How GPUs are divided between trainers and engines, and what a refusal says."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import ROOT
from tests.support.command import read_json_lines, run
from tests.support.plans import attempt, config_of, layout, plan, refusal, split_of, workers

VECTORS = read_json_lines((ROOT / "tests/system/cases/engine-split.jsonl").read_text())
INPUTS = ("nodes", "gpus_per_node", "tp", "batch_size", "repeat_times", "ratio")
RESULTS = ("engines", "nodes_per_engine", "trainer_gpus")


def outcome(is_ok, text):
    made = json.loads(text) if is_ok else dict.fromkeys(RESULTS, 0)
    return {"ok": is_ok} | {key: made[key] for key in RESULTS}


def test_trinitys_rule_by_command_and_by_rest(cluster):
    manager = cluster.start("serve")

    def check(row):
        flags = [f"--{key.replace('_', '-')}={row[key]}" for key in INPUTS]
        process = run("plan", "--json", *flags)
        reply = manager.request("POST", "/v1/plan", {key: row[key] for key in INPUTS})
        assert (process.returncode, reply.status) == ((0, 200) if row["ok"] else (1, 422)), row
        assert row | outcome(row["ok"], process.stdout) == row
        assert not row["ok"] or reply.body == process.stdout

    with ThreadPoolExecutor(2) as pool:
        assert len(list(pool.map(check, VECTORS))) == 400


@pytest.mark.parametrize(
    ("flags", "trainer_gpus", "engines"),
    [
        (
            "--gpus-per-node 8 --tp 3 --batch-size 30 --repeat-times 1",
            5,
            1,
        ),  # Rounding breaks the tie.
        ("--nodes 2 --gpus-per-node 8 --tp 2 --engines 6", 4, 6),
        ("--nodes 4 --gpus-per-node 8 --tp 16 --engines 1", 16, 1),
        ("--nodes 2 --gpus-per-node 8 --mode train --tp 5", 16, 0),
        ("--nodes 2 --gpus-per-node 8 --mode colocate --tp 4", 16, 4),
        ("--gpus-per-node 1 --mode colocate", 1, 1),
        ("--nodes 2 --gpus-per-node 8 --mode generate --tp 4", 0, 4),
        ("--nodes 2 --gpus-per-node 8 --mode explore --engines 3", 0, 3),
        ("--nodes 4 --gpus-per-node 8 --tp 4 --ratio 3", 8, 6),
        ("--nodes 4 --gpus-per-node 8 --tp 4 --ratio 1", 8, 6),
        ("--nodes 4 --gpus-per-node 8 --tp 4 --ratio 1 --ratio-by gpus", 16, 4),
        ("--nodes 4 --gpus-per-node 8 --tp 2 --generation-rate 1000 --training-rate 3000", 8, 12),
        ("--nodes 4 --gpus-per-node 8 --tp 2 --generation-rate 3000 --training-rate 1000", 24, 4),
        ("--nodes 2 --gpus-per-node 8 --ratio 0.3", 8, 8),
        ("--nodes 2 --gpus-per-node 8 --ratio 0.3 --split gpus", 12, 4),
        ("--nodes 2 --gpus-per-node 8 --tp 2 --judge-gpus 2", 8, 3),
    ],
)
def test_splits(flags, trainer_gpus, engines):
    assert split_of(plan(flags)) == (trainer_gpus, engines)


def test_nodes_are_cut_where_split_says():
    flags = "--nodes 2 --gpus-per-node 4 --tp 1 --ratio 0.3 --split"
    assert layout(plan(flags, "gpus"), "engine") == ["1:2", "1:3"]
    assert layout(plan(flags, "even"), "engine") == ["0:3", "1:3"]


def test_judges_get_the_last_gpus_and_colocated_engines_the_trainers():
    made = plan("--nodes 2 --gpus-per-node 4 --mode colocate --tp 2 --judge-gpus 2 --judge-tp 2")
    assert layout(made, "judge") == ["1:2,3"]
    assert layout(made, "engine") == ["0:0,1", "0:2,3", "1:0,1"]
    assert len(workers(made, "trainer")) == 6
    assert made["memory_utilization"] == 0.6


def test_runners_up_come_in_order():
    choice = plan("--gpus-per-node 8")["choice"]
    assert choice["score"] == 2 / 6
    assert [(other["trainer_gpus"], other["engines"]) for other in choice["runners_up"]] == [
        (4, 4),
        (3, 5),
        (2, 6),
    ]


REFUSALS = [
    (
        "--nodes 5 --gpus-per-node 8 --mode train",
        "batch 96×8 is not divisible by 40 trainer GPUs; 95 or 100 would be",
    ),
    (
        "--nodes 6 --gpus-per-node 8 --engines 8",
        "batch 96×8 is not divisible by 40 trainer GPUs; 95 or 100 would be",
    ),
    (
        "--nodes 3 --gpus-per-node 8 --batch-size 7 --repeat-times 1",
        "by 8 or 16 trainer GPUs; 8 would be",
    ),
    ("--nodes 9 --gpus-per-node 7", "by 7, 14, 21, ... or 56 trainer GPUs; 91 or 98 would be"),
    (
        "--gpus-per-node 5 --mode train --gpus-per-worker 0.5",
        "by 10 trainer workers; 95 or 100 would be",
    ),
    ("--gpus-per-node 1", "1 GPU on 1 node cannot hold an engine of --tp 1 beside a trainer"),
    (
        "--nodes 2 --gpus-per-node 8 --tp 16",
        "cannot hold an engine of --tp 16 beside a node of trainers",
    ),
    ("--nodes 2 --gpus-per-node 8 --tp 3", "a node's 8 GPUs are not divisible by --tp 3"),
    (
        "--nodes 4 --gpus-per-node 8 --tp 12",
        "--tp 12 spans nodes, so it must be a multiple of their 8 GPUs",
    ),
    (
        "--nodes 3 --gpus-per-node 8 --tp 4 --engines 3",
        "leave 12 trainer GPUs, which is more than one node of 8",
    ),
    ("--gpus-per-node 8 --tp 2 --engines 4", "there is room for 3 such engines beside a trainer"),
    ("--nodes 2 --gpus-per-node 8 --tp 5 --engines 2", "do not pack into the nodes of 8 GPUs"),
    (
        "--gpus-per-node 8 --engines 3 --gpus-per-worker 2",
        "leave 5 trainer GPUs, which is not divisible by --gpus-per-worker 2",
    ),
    (
        "--nodes 2 --gpus-per-node 6 --gpus-per-worker 4",
        "6 GPUs are not divisible by --gpus-per-worker 4",
    ),
    ("--nodes 3 --gpus-per-node 8 --tp 16 --mode colocate", "would leave some of the 24 GPUs idle"),
    (
        "--nodes 2 --gpus-per-node 8 --model - --gpu-memory 80GiB --tp 1",
        "needs 136.9 GiB on each GPU",
    ),
    (
        "--nodes 2 --gpus-per-node 6 --model - --tp 6",
        "64 attention heads are not divisible by --tp 6",
    ),
    (
        "--gpus-per-node 2 --model - --gpu-memory 77GiB --mode generate",
        "at --tp 2 an engine needs 70 GiB",
    ),
    (
        "--gpus-per-node 2 --model - --gpu-memory 77GiB --mode generate --tp 2",
        "--memory-utilization 0.9 of 77 GiB is 675.3 MiB short",
    ),
]


@pytest.mark.parametrize(("flags", "reason"), REFUSALS)
def test_a_refusal_names_the_constraint_and_each_offer_works(flags, reason):
    config = config_of("Meta-Llama-3-70B")
    message = refusal(flags, stdin=config)
    assert reason in message
    batches = re.search(r"; ([\d or]+) would be", message)
    offers = [("--batch-size", batches[1])] if batches else []
    offers += re.findall(r"(--[a-z-]+) ([\w ]+)", message.partition("would work:")[2])
    assert offers
    for flag, values in offers:
        for value in values.split(" or "):
            assert attempt(flags, flag, value, stdin=config).returncode == 0, (flag, value)


NUMBERS = ["nodes", "gpus-per-node", "batch-size", "repeat-times", "tp", "engines", "ratio"]
NUMBERS += ["gpus-per-worker", "judge-gpus", "judge-tp", "context", "sequences", "base-port"]
NUMBERS += ["generation-rate", "training-rate", "memory-utilization", "gpu-memory"]


@pytest.mark.parametrize("name", NUMBERS)
def test_zero_negative_huge_and_nan_get_clear_errors(name):
    zero = [] if name in ("ratio", "judge-gpus") else ["0"]
    for value in [*zero, "-1", "1e15", "9" * 30, "nan", "inf", "", "8x"]:
        message = refusal("--gpus-per-node 8", f"--{name}={value}", status=2)
        assert message.startswith(f"--{name} must be"), value


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--nodes 65536 --gpus-per-node 128", "more than the limit of 262144 GPUs"),
        ("--gpus-per-node 8 --tp 1.5", "--tp must be a whole number"),
        ("--gpus-per-node 8 --gpus-per-worker 1.5", "a whole number, or below 1"),
        ("--gpus-per-node 8 --mode fast", "both, train, colocate or generate"),
        ("--gpus-per-node 8 --emit deepspeed", "verl, slime, trinity, torchrun"),
        ("--gpus-per-node 8 --gpu-memory 80", "such as 80GiB"),
        ("--gpus-per-node 8 --training-rate 5", "needs both --generation-rate and"),
        ("--gpus-per-node 8 --training-rate 5 --generation-rate 5 --ratio 1", "split either by"),
        ("--gpus-per-node 8 --judge-gpus 3 --judge-tp 2", "not divisible by --judge-tp 2"),
        ("--gpus-per-node 8 --nodes 3 --hosts a,b", "--hosts lists 2"),
        ("--gpus-per-node 8 --hosts 'a,$(b)'", "entry 2 of --hosts"),
        ("--gpus-per-node 8 --only-node 1", "nor an index below 1"),
        ("--gpus-per-node 8 --lease 1h", "--lease goes with --reserve"),
        ("", "this machine has no GPU"),
    ],
)
def test_bad_usage(flags, words):
    assert words in refusal(flags, status=2, environment={"CUDA_VISIBLE_DEVICES": ""})


def test_training_needs_a_batch_and_generating_does_not():
    process = run("plan", "--gpus-per-node=8")
    assert (process.returncode, b"needs --batch-size" in process.stderr) == (2, True)
    assert run("plan", "--gpus-per-node=8", "--mode=generate").returncode == 0


def test_limits_that_depend_on_the_plan():
    assert "runs out of ports" in refusal("--gpus-per-node 8 --base-port 65534")
    crowded = "--nodes 400 --gpus-per-node 8 --mode train --batch-size 320000"
    assert "320000 trainer workers" in refusal(crowded, "--gpus-per-worker=0.01")
