"""Parameter counts against the models that Transformers builds, and the stand-in for NVML against
NVIDIA's own binding."""

import json
import re
import subprocess
import sys

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.support.cluster import ENVIRONMENT, ROOT
from tests.support.plans import MODELS, plan, stand_in

SOURCE = (ROOT / "services/placement/planning/model_config.c").read_text()
FAMILIES = set(re.findall(r'^    \{"(\w+)", ', SOURCE, re.MULTILINE))
FAMILIES.remove("kimi_k2")  # DeepSeek-V3 under another name, which Transformers does not have.


def counts(config):
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    made = plan("--gpus-per-node 2 --model -", stdin=config.to_json_string())
    return made["model"]["parameters"], sum(weight.numel() for weight in model.parameters())


@pytest.mark.parametrize("name", MODELS)
def test_published_models(name):
    assert (
        counts(AutoConfig.for_model(**MODELS[name]["config"])) == (MODELS[name]["parameters"],) * 2
    )


@pytest.mark.parametrize("family", sorted(FAMILIES))
def test_each_familys_default_model(family):
    ours, theirs = counts(AutoConfig.for_model(family))
    assert ours == theirs


@pytest.mark.parametrize(
    "stated",
    [
        {"model_type": "llama"},
        {"model_type": "mistral"},
        {
            "model_type": "gemma3_text",
            "hidden_size": 2560,
            "intermediate_size": 10240,
            "num_hidden_layers": 34,
        },
    ],
)
def test_the_usual_values_of_a_nested_model(stated):
    made = plan("--gpus-per-node 2 --model -", stdin=json.dumps({"text_config": stated}))
    assert made["model"]["parameters"] == counts(AutoConfig.for_model(**stated))[1]


PROBE = """
import json, pynvml as n
n.nvmlInit()
a, b, c = map(n.nvmlDeviceGetHandleByIndex, (0, 1, 3))
print(json.dumps([
    n.nvmlDeviceGetUUID(a), n.nvmlDeviceGetMemoryInfo(a).total,
    n.nvmlDeviceGetPciInfo_v3(b).bus, n.nvmlDeviceGetNvLinkRemotePciInfo(a, 0).busId,
    n.nvmlDeviceGetNvLinkState(a, 0),
    n.nvmlDeviceGetNvLinkRemoteDeviceType(a, 0) == n.NVML_NVLINK_DEVICE_TYPE_GPU,
    n.nvmlDeviceGetTopologyCommonAncestor(a, b) == n.NVML_TOPOLOGY_SINGLE,
    n.nvmlDeviceGetTopologyCommonAncestor(a, c) == n.NVML_TOPOLOGY_NODE,
    n.nvmlDeviceGetMigMode(c)[0] == n.NVML_DEVICE_MIG_ENABLE, n.nvmlDeviceGetMaxMigDeviceCount(c),
    n.nvmlDeviceGetUUID(n.nvmlDeviceGetMigDeviceHandleByIndex(c, 2)),
]))
"""


def test_the_stand_in_has_nvmls_names_and_layouts():
    environment = ENVIRONMENT | stand_in("abcD", "bridges")
    seen = json.loads(subprocess.check_output([sys.executable, "-c", PROBE], env=environment))
    assert seen == ["GPU-a", 80 << 30, 0x11, "00000000:12:00.0", 1, *[True] * 4, 7, "MIG-D2"]
