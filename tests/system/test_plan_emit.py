"""What --emit prints. tests/external/launchers gives the same to the real packages."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.cluster import eventually
from tests.support.plans import attempt, emit, refusal

AWKWARD = '/models/it\'s a "$HOME" `id` ; é'
THREE = "--hosts 10.0.0.1,10.0.0.2,10.0.0.3 --gpus-per-node 4"


def commands_of(script, program, tmp_path, **variables):
    """Runs the script, with a program of that name that only records how it was called."""
    recorder = tmp_path / program
    recorder.write_text(
        f'#!/bin/sh\nprintf "%s\\n" "$CUDA_VISIBLE_DEVICES" "$@" > {tmp_path}/call-$$\n'
    )
    recorder.chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.defpath}"} | variables
    subprocess.run(
        ["sh", "-s", "--", "an extra"], input=script.encode(), env=environment, check=True
    )
    return sorted(path.read_text().splitlines() for path in tmp_path.glob("call-*"))


def test_vllm_commands_reach_the_program_word_for_word(tmp_path):
    script = emit(
        "vllm", f"{THREE} --tp 8 --context 4096 --only-node 10.0.0.3 --model-path", AWKWARD
    )
    flags = "--tensor-parallel-size 8 --gpu-memory-utilization 0.9 --max-model-len 4096 --nnodes 2"
    flags += " --node-rank 1 --master-addr 10.0.0.2 --master-port 29500 --headless"
    assert commands_of(script, "vllm", tmp_path) == [
        ["0,1,2,3", "serve", AWKWARD, *flags.split(), "an extra"]
    ]


def test_sglang_commands_take_their_models_from_the_environment(tmp_path):
    script = emit("sglang", "--visible-devices 7,5,3 --judge-gpus 1")
    judge, engine = commands_of(script, "python3", tmp_path, MODEL="a b", JUDGE_MODEL="j")
    assert shlex.join(engine) == (
        "5 -m sglang.launch_server --model-path 'a b' --tp-size 1 --host 127.0.0.1 --port 29502"
        " --nccl-port 29503 'an extra'"
    )
    assert judge[:5] == ["3", "-m", "sglang.launch_server", "--model-path", "j"]


def test_an_engine_script_tells_of_failure_and_stops_its_engines(tmp_path):
    (tmp_path / "vllm").write_text('#!/bin/sh\necho $$\n[ "$2" = good ] && exec sleep 600\n')
    (tmp_path / "vllm").chmod(0o755)
    command = ["sh", "-c", emit("vllm", "--gpus-per-node 2 --mode generate")]
    path = {"PATH": f"{tmp_path}:{os.defpath}"}
    for model in ({}, {"MODEL": "bad"}):
        assert subprocess.run(command, env=path | model, capture_output=True).returncode == 1
    with subprocess.Popen(command, env=path | {"MODEL": "good"}, stdout=subprocess.PIPE) as script:
        engines = [int(script.stdout.readline()) for _ in range(2)]
        eventually(lambda: ") S " in Path(f"/proc/{script.pid}/stat").read_text())  # It waits.
        script.terminate()
    assert not any(Path(f"/proc/{pid}").exists() for pid in engines)


def test_an_ipv6_address_is_bracketed_before_a_port():
    assert "'[fd00::1]:29500'" in emit(
        "sglang", "--hosts fd00::1,fd00::2 --gpus-per-node 1 --tp 2 --mode generate"
    )


def test_sglang_keeps_its_own_memory_fraction_unless_one_is_stated():
    assert "--mem-fraction" not in emit("sglang", THREE)
    assert "--mem-fraction-static 0.9 " in emit("sglang", THREE, "--memory-utilization=0.9")


def test_torchrun_has_a_command_for_each_trainer_node(tmp_path):
    script = emit("torchrun", f"{THREE} --split gpus --engines 6")
    assert [" ".join(words) for words in commands_of(script, "torchrun", tmp_path)] == [
        f"{devices} --nnodes 2 --nproc-per-node {count} --node-rank {rank} --master-addr 10.0.0.1"
        " --master-port 29500 an extra"
        for devices, count, rank in (("0,1", 2, 1), ("0,1,2,3", 4, 0))
    ]


@pytest.mark.parametrize("form", ["torchrun", "vllm", "sglang"])
def test_a_script_for_several_nodes_comes_with_a_warning(form):
    several = f"{THREE} --mode colocate --emit {form}"
    assert b"one for each, with --only-node such as 10.0.0.1" in attempt(several).stderr
    for flags in f"{several} --only-node 10.0.0.2", f"--gpus-per-node 4 --emit {form}":
        process = attempt(flags)
        assert (process.returncode, process.stderr) == (0, b"")


def overrides(flags, *more):
    return dict(word.split("=", 1) for word in shlex.split(emit("verl", flags, *more)))


def test_verl():
    separate = overrides(f"{THREE} --tp 2 --ratio 0.25 --model-path", AWKWARD)
    assert json.loads(separate["actor_rollout_ref.model.path"]) == AWKWARD
    assert [
        separate[f"{pool}.{key}"]
        for pool in ("trainer", "rollout")
        for key in ("nnodes", "n_gpus_per_node")
    ] == ["2", "4", "1", "4"]
    colocated = overrides(f"{THREE} --tp 2 --mode colocate --engine-type sglang")
    assert colocated["trainer.nnodes"] == "3"
    assert colocated["actor_rollout_ref.rollout.name"] == "sglang"
    assert "rollout.nnodes" not in colocated


@pytest.mark.parametrize(
    ("mode", "ending"),
    [
        ("both", "--n-samples-per-prompt 8"),
        ("colocate", "--colocate --sglang-mem-fraction-static 0.6"),
        ("train", "--debug-train-only"),
        ("generate", "--debug-rollout-only"),
    ],
)
def test_slime(mode, ending):
    line = emit("slime", f"{THREE} --tp 2 --mode {mode}")
    assert "--num-gpus-per-node 4 --rollout-batch-size 96 --n-samples-per-prompt 8" in line
    assert line.endswith(f"{ending}\n")


def test_slimes_optimiser_steps_are_left_to_the_script():
    process = attempt(f"{THREE} --emit slime")
    assert b"--global-batch-size" not in process.stdout
    assert b"--num-steps-per-rollout" not in process.stdout
    assert b"--num-steps-per-rollout or --global-batch-size: 1 or 768" in process.stderr


def test_trinity():
    config = yaml.safe_load(
        emit("trinity", f"{THREE} --tp 8 --engine-type sglang --model-path", AWKWARD)
    )
    assert config["cluster"] == {"node_num": 3, "gpu_per_node": 4}
    assert config["model"] == {"model_path": AWKWARD}
    assert config["explorer"]["rollout_model"] == {
        "engine_type": "sglang",
        "engine_num": 1,
        "tensor_parallel_size": 8,
        "nnodes": 2,
        "gpu_memory_utilization": 0.9,
    }


def test_ray_has_a_bundle_for_each_node_in_use():
    group = json.loads(emit("ray", f"{THREE} --mode generate --tp 2 --engines 1 --judge-gpus 1"))
    assert group["bundles"] == [
        {"GPU": 2, "CPU": 1, "node:10.0.0.1": 0.001},
        {"GPU": 1, "CPU": 1, "node:10.0.0.3": 0.001},
    ]
    assert group["workers"][1] == {"role": "judge", "rank": 0, "bundle": 1, "num_gpus": 1}


def test_compose():
    services = yaml.safe_load(emit("compose", f"{THREE} --tp 2 --model-path", AWKWARD))["services"]
    assert list(services) == ["trainer-0", "trainer-1", "engine-0", "engine-1"]
    last = list(services.values())[-1]
    assert last["profiles"] == ["node2"]
    assert last["deploy"]["resources"]["reservations"]["devices"][0]["device_ids"] == ["2", "3"]
    assert shlex.split(last["entrypoint"])[2] == AWKWARD.replace("$", "$$")


def test_a_large_picture_shows_the_ends_of_each_run_of_nodes():
    lines = emit("table", "--nodes 1024 --gpus-per-node 8 --tp 16").splitlines()
    assert [line.split()[0] for line in lines[4:10]] == [
        "node0",
        "...",
        "node95",
        "node96",
        "...",
        "node1023",
    ]
    assert lines[5] == "... 94 more like these"


@pytest.mark.parametrize(
    ("form", "flags", "words"),
    [
        ("verl", "--split gpus --engines 6", "4 on one and 2 on another"),
        ("verl", "--gpus-per-worker 2", "--gpus-per-worker must be 1"),
        ("verl", "--mode colocate --engines 1", "on all 12 trainer GPUs"),
        ("slime", "--split even", "fills one node with trainers before the next"),
        ("slime", "--engine-type vllm", "runs only SGLang"),
        ("slime", "--mode generate --tp 3", "would straddle two"),
        ("trinity", "--mode colocate", "only on exactly one GPU"),
        ("trinity", "--mode train --judge-gpus 4", "would give its trainers the 4 GPUs"),
        ("torchrun", "--mode generate", "no trainers"),
        ("vllm", "--mode train", "no engines"),
        ("torchrun", "--only-node 2", "10.0.0.3 has no trainers; the first are on 10.0.0.1"),
        ("sglang", "--only-node 0", "10.0.0.1 has no engines; the first are on 10.0.0.3"),
        ("compose", "--mode generate --engines 1 --only-node 1", "starts nothing on"),
        ("compose", "--engine-type other", "can start vllm or sglang"),
    ],
)
def test_what_a_launcher_cannot_express_is_refused(form, flags, words):
    assert words in refusal(f"{THREE} {flags} --emit {form}")


@pytest.mark.parametrize("path", ["", "-x", "a\nb", "${oc.env:HOME}"])
def test_a_model_path_that_could_not_stay_text_is_refused(path):
    assert "--model-path must" in refusal(THREE, f"--model-path={path}", status=2)
