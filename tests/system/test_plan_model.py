"""Models' sizes, and the tensor-parallel size that holds them."""

import json
import shlex

import pytest

from tests.support.plans import MODELS, config_of, emit, layout, plan, refusal

GIB = 1 << 30
ENGINES = "--nodes 4 --gpus-per-node 8 --mode generate --model -"


@pytest.mark.parametrize("name", MODELS)
def test_parameter_counts_are_the_published_ones(name):
    made = plan(ENGINES, stdin=config_of(name))
    assert made["model"]["parameters"] == MODELS[name]["parameters"]
    assert "is unknown, so its size" not in str(made["warnings"])


@pytest.mark.parametrize(
    ("name", "tp", "kv_bytes"),
    [
        ("Meta-Llama-3-8B", 1, 131072),
        ("Meta-Llama-3-8B", 8, 16384),
        ("Meta-Llama-3-8B", 16, 16384),  # Its eight key-value heads are copied.
        ("Llama-2-7b", 1, 524288),
        ("DeepSeek-V3", 1, 61 * 576 * 2),
        ("DeepSeek-V3", 16, 61 * 576 * 2),
    ],
)
def test_kv_cache(name, tp, kv_bytes):
    model = plan(ENGINES, f"--tp={tp}", stdin=config_of(name))["model"]
    assert model["kv_bytes_per_token_per_gpu"] == kv_bytes


def test_a_config_as_python_writes_it():
    config = config_of("Meta-Llama-3-8B", time_step_limit=[0.0, float("inf")])
    assert "Infinity" in config
    assert plan(ENGINES, stdin=config)["model"]["parameters"] == 8030261248


def test_a_number_in_quotes():
    assert "without quotes" in refusal(
        ENGINES, stdin=config_of("Meta-Llama-3-8B", hidden_size="4096"), status=2
    )


def test_weights_and_room_for_tokens():
    model = plan(ENGINES, "--tp=2", "--gpu-memory=80GiB", stdin=config_of("Meta-Llama-3-8B"))[
        "model"
    ]
    norms = 65 * 4096
    assert model["weight_bytes_per_gpu"] == 8030261248 + norms
    assert model["kv_tokens"] == (69 * GIB - model["weight_bytes_per_gpu"]) // 65536


FP8 = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}}
AWQ = {"quantization_config": {"quant_method": "awq", "bits": 4}}


@pytest.mark.parametrize(
    ("name", "changes", "flags", "tp"),
    [
        ("Meta-Llama-3-8B", {}, "--gpu-memory 24GiB", 1),
        ("Meta-Llama-3-8B", {}, "--gpu-memory 16GiB", 2),
        ("Meta-Llama-3-70B", {}, "--gpu-memory 80GiB", 2),
        ("Meta-Llama-3-70B", {}, "--gpu-memory 80GiB --sequences 64", 8),
        ("Meta-Llama-3-70B", {}, "--gpu-memory 80GiB --mode colocate", 4),
        ("Meta-Llama-3-70B", AWQ, "--gpu-memory 80GiB", 1),
        ("Qwen2.5-7B", {}, "--gpu-memory 8GiB", 4),
        ("Qwen3-30B-A3B", {}, "--gpu-memory 40GiB", 2),
        ("Qwen3-235B-A22B", {}, "--gpu-memory 80GiB", 8),
        ("DeepSeek-V3", {}, "--gpu-memory 80GiB", 32),
        ("DeepSeek-V3", FP8, "--gpu-memory 80GiB", 16),
        ("DeepSeek-V3", FP8, "--gpu-memory 141GiB", 8),
    ],
)
def test_the_smallest_tp_that_fits_is_chosen(name, changes, flags, tp):
    config = config_of(name, **changes)
    assert plan(f"{ENGINES} {flags}", stdin=config)["tp"] == tp
    if tp > 1:
        assert "an engine needs" in refusal(f"{ENGINES} {flags} --tp {tp // 2}", stdin=config)


@pytest.mark.parametrize(
    ("name", "changes", "tp", "words"),
    [
        ("Qwen2.5-7B", {}, 8, "28 attention heads are not divisible by --tp 8"),
        ("Qwen2.5-7B", {}, 7, "4 key-value heads neither divide --tp 7"),
        ("Meta-Llama-3-8B", {"intermediate_size": 14338}, 4, "MLP width of 14338"),
        ("Qwen3-235B-A22B", FP8, 8, "1536 to 192, which is not a multiple of its quantisation"),
    ],
)
def test_a_tp_that_does_not_divide_the_model(name, changes, tp, words):
    assert words in refusal(ENGINES, f"--tp={tp}", stdin=config_of(name, **changes))


def test_gpus_that_cannot_hold_it_run_no_engine(tmp_path):
    inventory = tmp_path / "cluster.yaml"
    inventory.write_text(
        "[{gpus: 2, gpu_name: A100, gpu_memory: 80GiB}, {gpus: 2, gpu_name: T4, gpu_memory: 16GiB}]"
    )
    flags = f"--inventory {inventory} --model - --mode generate"
    assert layout(plan(flags, stdin=config_of("Meta-Llama-3-8B")), "engine") == ["0:0,1", "1:0,1"]
    made = plan(flags, stdin=config_of("Qwen3-30B-A3B"))
    assert layout(made, "engine") == ["0:0", "0:1"]
    assert "the T4 GPUs cannot hold an engine at `tp` 1" in made["warnings"]


@pytest.mark.parametrize(
    ("flags", "changes", "words"),
    [
        ("", {}, "GPU memory is unknown"),
        ("--gpu-memory 40GiB --mode colocate", {}, "full training with Adam needs 59.8 GiB"),
        ("--gpu-memory 24GiB", {}, "holds 3 full-length sequences"),
        ("--context 9000", {}, "above the model's 8192 positions"),
        ("", {"model_type": "new"}, 'type "new" is unknown'),
    ],
)
def test_warnings(flags, changes, words):
    made = plan(
        f"--gpus-per-node 2 --model - {flags}", stdin=config_of("Meta-Llama-3-8B", **changes)
    )
    assert any(words in warning for warning in made["warnings"])


@pytest.mark.parametrize("key", ["text_config", "llm_config"])
def test_a_nested_text_model_may_leave_out_its_usual_values(key):
    made = plan(ENGINES, stdin=json.dumps({key: {"model_type": "llama"}}))
    assert made["model"]["parameters"] == MODELS["Llama-2-7b"]["parameters"]


def test_a_refusal_says_why_no_larger_tp_will_do():
    flags = "--gpus-per-node 8 --gpu-memory 48GiB --mode generate --model -"
    assert "; and --tp 8 cuts" in refusal(flags, stdin=config_of("Qwen3-235B-A22B", **FP8))
    assert "; and 8 GPUs allow no larger" in refusal(flags, stdin=config_of("Qwen3-235B-A22B"))


def test_a_directory_is_also_what_launchers_load(tmp_path):
    nested = {"model_type": "wrapper", "text_config": MODELS["Qwen3-8B"]["config"]}
    (tmp_path / "config.json").write_text(json.dumps(nested, indent=2), "utf-16", newline="\r\n")
    for given in (tmp_path, tmp_path / "config.json"):
        made = plan("--gpus-per-node 2 --model", given)
        assert made["model"]["parameters"] == MODELS["Qwen3-8B"]["parameters"]
        assert (made["model_path"], made["context"]) == (str(tmp_path), 32768)
    assert "org/name" in shlex.split(
        emit("vllm", f"--gpus-per-node 2 --model {tmp_path} --model-path org/name")
    )
    assert "there is no org/name" in refusal("--gpus-per-node 2 --model org/name")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "invalid JSON at line 1"),
        ('{\n"hidden_size": }', "invalid JSON at line 2"),
        ("[]", "hidden_size is missing"),
        (config_of("Qwen3-8B", total_experts=64), "total_experts tells of experts"),
        (config_of("gpt2", n_head=0), "num_attention_heads must not be 0"),
        (config_of("Qwen3-8B", vocab_size=-1), "vocab_size must be a whole number"),
        (config_of("Qwen3-8B", hidden_size="4096"), "hidden_size must be a whole number"),
        (config_of("Qwen3-8B", num_hidden_layers=1 << 20), "4096 layers"),
        (
            config_of("Qwen3-8B", hidden_size=1 << 24, intermediate_size=1 << 24),
            "the limit is 1e+15",
        ),
    ],
)
def test_a_bad_config_is_named(text, words):
    message = refusal(ENGINES, stdin=text, status=2)
    assert message.startswith("--model: ")
    assert words in message
