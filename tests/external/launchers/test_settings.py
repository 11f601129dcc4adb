"""What --emit prints, read by each package's own parser and checks. No model is started."""

import argparse
import shlex
from pathlib import Path

import pytest

from tests.support.plans import config_of, emit, plan, workers

AWKWARD = '/models/it\'s a "model", $HOME'
CLUSTER = "--hosts 10.0.0.1,10.0.0.2,10.0.0.3 --gpus-per-node 4"
ENGINES = ["--tp 2 --context 4096 --judge-gpus 2", "--tp 8", "--tp 4 --mode colocate"]


def server_commands(form, flags):
    """Each server's worker, and the words of its command after the two variables."""
    script = emit(form, f"{CLUSTER} {flags} --model-path", AWKWARD).replace(' "$@"', "")
    commands = [shlex.split(line)[2:-1] for line in script.splitlines() if line.startswith("CUDA")]
    made = plan(f"{CLUSTER} {flags}")
    servers = [worker for worker in made["workers"] if "server" in worker]
    return made, list(zip(servers, commands, strict=True))


@pytest.mark.parametrize("flags", ENGINES)
def test_vllm(flags):
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FlexibleArgumentParser()
    ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))
    made, commands = server_commands("vllm", flags)
    for worker, words in commands:
        read = parser.parse_args(words[1:])
        ServeSubcommand().validate(read)
        assert read.tensor_parallel_size == read.nnodes * len(worker["gpus"])
        assert (read.node_rank, read.headless) == (worker["node_rank"], worker["node_rank"] > 0)
        assert read.headless or read.port == worker["server"]["port"]
        assert read.nnodes == 1 or read.master_addr == worker["master_addr"]
        if worker["role"] == "engine":
            assert (read.model_tag, read.gpu_memory_utilization) == (
                AWKWARD,
                made["memory_utilization"],
            )


@pytest.mark.parametrize("flags", ENGINES)
def test_sglang(flags):
    from sglang.srt.server_args import ServerArgs

    parser = argparse.ArgumentParser(allow_abbrev=False)
    ServerArgs.add_cli_args(parser)
    for worker, words in server_commands("sglang", flags)[1]:
        read = parser.parse_args(words[3:])
        assert read.tp_size == read.nnodes * len(worker["gpus"])
        assert (read.node_rank, read.port) == (worker["node_rank"], worker["server"]["port"])
        assert read.nnodes == 1 or read.dist_init_addr == "10.0.0.2:29500"
        assert worker["role"] == "judge" or read.model_path == AWKWARD


@pytest.mark.parametrize(
    "flags",
    [*ENGINES, "--split even --ratio 0.3", "--tp 2 --engines 5", "--mode train", "--mode generate"],
)
def test_verl(flags, monkeypatch):
    import verl
    from hydra import compose, initialize_config_dir
    from verl.utils.config import validate_config

    root = Path(verl.__file__).parent
    monkeypatch.chdir(root.parent)  # The one-step-off trainer finds its defaults from there.
    made = plan(f"{CLUSTER} {flags}")
    is_separate = made["mode"] == "both"
    folder = "experimental/one_step_off_policy/config" if is_separate else "trainer/config"
    overrides = shlex.split(emit("verl", f"{CLUSTER} {flags} --model-path", AWKWARD))
    with initialize_config_dir(str(root / folder), version_base=None):
        config = compose("one_step_off_ppo_trainer" if is_separate else "ppo_trainer", overrides)

    assert config.actor_rollout_ref.model.path == AWKWARD
    engine_gpus = made["engines"] * made["tp"]
    assert config.trainer.nnodes * config.trainer.n_gpus_per_node == (
        made["trainer_gpus"] or engine_gpus
    )
    assert not is_separate or config.rollout.nnodes * config.rollout.n_gpus_per_node == engine_gpus
    if made["engines"] and made["trainer_gpus"]:
        validate_config(config, use_reference_policy=True, use_critic=False)


@pytest.mark.parametrize(
    "flags",
    [
        f"{CLUSTER} --tp 2 --judge-gpus 4 --judge-tp 2 --model -",
        f"{CLUSTER} --tp 8 --engine-type sglang",
        f"{CLUSTER} --tp 2 --engines 5",
        f"{CLUSTER} --mode train",
        f"{CLUSTER} --mode generate",
        "--gpus-per-node 1 --mode colocate",
    ],
)
def test_trinity_works_out_the_same_split(flags, tmp_path):
    from trinity.common.config import load_config
    from trinity.common.config_validator import RayClusterConfigValidator

    model = config_of("Qwen3-8B")
    (tmp_path / "plan.yaml").write_text(
        emit("trinity", flags, "--model-path", AWKWARD, stdin=model)
    )
    config = load_config(tmp_path / "plan.yaml")
    RayClusterConfigValidator().validate(config)

    made = plan(flags, stdin=model)
    assert config.model.model_path == AWKWARD
    assert config.cluster.trainer_gpu_num == made["trainer_gpus"]
    assert config.cluster.trainer_node_num == len(
        {worker["node"] for worker in workers(made, "trainer")}
    )
    assert config.cluster.rollout_gpu_num == made["engines"] * made["tp"]
    assert config.cluster.auxiliary_model_gpu_num == made["judge_gpus"]
