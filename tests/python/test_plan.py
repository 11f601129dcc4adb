"""rollyard.plan, against `rollyard plan --json`."""

import json

import pytest
import rollyard

from tests.support.command import run

MODEL = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
}
INVENTORY = {"nodes": [{"name": "a", "address": "10.0.0.1", "gpus": 4}]}
STEP = {"batch_size": 96, "repeat_times": 8}


def from_command(**keys):
    flags = (f"--{key.replace('_', '-')}={value}" for key, value in keys.items())
    process = run("plan", "--json", *flags)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_a_plan_is_the_commands():
    keys = STEP | {"gpus_per_node": 8, "tp": 2, "ratio": 0.5, "emit": "verl"}
    assert rollyard.plan(hosts=["a", "b"], **keys) == from_command(hosts="a,b", **keys)


def test_a_model_is_a_directory_a_file_or_a_mapping(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(MODEL))
    keys = {"gpus_per_node": 8, "gpu_memory": "16GiB", "mode": "generate", "emit": "vllm"}
    expected = from_command(model=tmp_path, **keys)
    assert expected["tp"] > 1
    assert rollyard.plan(model=tmp_path, **keys) == expected
    assert rollyard.plan(model=str(tmp_path / "config.json"), **keys) == expected
    assert rollyard.plan(model=MODEL, model_path=tmp_path, **keys) == expected


def test_an_inventory_is_a_file_or_a_mapping(tmp_path):
    path = tmp_path / "inventory.yaml"
    path.write_text(json.dumps(INVENTORY))
    expected = from_command(inventory=path, **STEP)
    assert rollyard.plan(inventory=path, **STEP) == expected
    assert rollyard.plan(inventory=INVENTORY, **STEP) == expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gpus_per_node": 1, **STEP}, "GPU"),
        ({"gpus_per_nod": 8}, "gpus_per_nod"),
        ({"gpus_per_node": "many"}, "gpus_per_node"),
        ({"model": "/no/such/model"}, "cannot read the model at /no/such/model"),
    ],
)
def test_a_refusal_says_why(keys, message):
    with pytest.raises(rollyard.PlanError, match=message):
        rollyard.plan(**keys)
