"""Tiny networks whose arithmetic is exact, so that any runtime gives the same bits."""

import os
import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.support.cluster import ROOT

CONNECT_FOUR = (6, 6, 7), 7


def require_onnx_runtime():
    if "#include" in (ROOT / "build/generated/onnxruntime_found.h").read_text():
        return
    is_declined = os.environ.get("ONNXRUNTIME_PREFIX") == "none"
    if os.environ.get("CI") and shutil.which("micromamba") and not is_declined:
        pytest.fail("CI must run with ONNX Runtime; see why `make onnxruntime` fails")
    pytest.skip("this build has no ONNX Runtime; see `make onnxruntime`")


class Linear:
    """Both heads are linear in the planes, with weights that are small multiples of 2^-k."""

    def __init__(self, shape, labels, seed=0):
        random = np.random.default_rng(seed)
        self.shape = list(shape)
        size = np.prod(shape)
        self.value = (random.integers(-1, 2, (size, 1)) / 256).astype(np.float32)
        self.policy = (random.integers(-4, 5, (size, labels)) / 16).astype(np.float32)

    def __call__(self, planes):
        flat = planes.reshape(len(planes), -1)
        return flat @ self.value, flat @ self.policy

    def model(self, batch="n", names=("data", "value_out", "policy_out"), kind=TensorProto.FLOAT):
        data, value, policy = names
        nodes = [
            helper.make_node("Cast", [data], ["floats"], to=TensorProto.FLOAT),
            helper.make_node("Flatten", ["floats"], ["flat"]),
            helper.make_node("MatMul", ["flat", "value"], [value]),
            helper.make_node("MatMul", ["flat", "policy"], [policy]),
        ]
        graph = helper.make_graph(
            nodes,
            "linear",
            [helper.make_tensor_value_info(data, kind, [batch, *self.shape])],
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
                for name in (policy, "flat", value)
            ],
            [
                numpy_helper.from_array(self.value, "value"),
                numpy_helper.from_array(self.policy, "policy"),
            ],
        )
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])

    def softmaxed_model(self):
        model = self.model()
        model.graph.node[3].output[0] = "logits"
        model.graph.node.append(helper.make_node("Softmax", ["logits"], ["policy_out"]))
        return model
