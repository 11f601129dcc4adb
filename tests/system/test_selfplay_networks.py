"""Models in ONNX Runtime, and the built-in ones, through `rollyard selfplay`."""

import os
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.cluster import ENVIRONMENT, ROLLYARD, ROOT
from tests.support.command import run
from tests.support.onnx_models import CONNECT_FOUR, Linear, require_onnx_runtime
from tests.support.plans import stand_in
from tests.support.selfplay import SelfPlay, exported_bytes

NETWORK = Linear(*CONNECT_FOUR)


@pytest.fixture
def runtime():
    require_onnx_runtime()


def play(output, model, *flags):
    SelfPlay(output, models=[model]).run("--games=4", "--seed=1", *flags)
    return exported_bytes(output)


def refusal(tmp_path, model, *flags, **settings):
    job = SelfPlay(tmp_path / "refused", models=[model])
    messages = job.run("--games=1", *flags, status=1, **settings).messages
    assert not (job.output / "data.zarr").exists()
    return messages


def saved(tmp_path, model):
    path = tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def move_out(tensor, location):
    weights = tensor.raw_data
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=str(location))
    return weights


def flat_values():
    model = NETWORK.model()
    model.graph.node[2].output[0] = "column"
    model.graph.initializer.append(helper.make_tensor("any", TensorProto.INT64, [1], [-1]))
    model.graph.node.append(helper.make_node("Reshape", ["column", "any"], ["value_out"]))
    return model


def test_the_form_of_a_model_does_not_change_its_games(runtime, tmp_path):
    expected = play(tmp_path / "plain", saved(tmp_path, NETWORK.model()), "--threads=1")
    forms = {"one": NETWORK.model(batch=1), "five": NETWORK.model(batch=5), "flat": flat_values()}
    forms["large"] = NETWORK.model(batch=100)
    forms["apart"] = NETWORK.model()
    (tmp_path / "weights").write_bytes(move_out(forms["apart"].graph.initializer[1], "weights"))
    for name, model in forms.items():
        flags = "--threads=3", "--flush=0ms"
        assert play(tmp_path / name, saved(tmp_path, model), *flags) == expected, name
    other = Linear(*CONNECT_FOUR, seed=1)
    assert play(tmp_path / "other", saved(tmp_path, other.model())) != expected


def traced_with_one_position():
    model = NETWORK.model()
    model.graph.initializer.append(helper.make_tensor("row", TensorProto.INT64, [2], [1, 252]))
    model.graph.node[1].CopyFrom(helper.make_node("Reshape", ["floats", "row"], ["flat"]))
    return model


def from_the_future():
    model = NETWORK.model()
    model.ir_version = 99
    return model


WRONG = {
    "its input data is float32 [n, 5, 6, 7], but connect4 needs float32 [n, 6, 6, 7]": Linear(
        (5, 6, 7), 7
    ).model(),
    "its input data is float32 [n, 252], but": Linear((252,), 7).model(),
    "its input data is float16 [n, 6, 6, 7], but": NETWORK.model(kind=TensorProto.FLOAT16),
    "policy_out is float32 [3, 8], but connect4 needs float32 [3, 7]": Linear((6, 6, 7), 8).model(),
    "value_out is float32 [3, 7], but connect4 needs float32 [3, 1]": NETWORK.model(
        names=("data", "policy_out", "value_out")
    ),
    'one input, named "data", but has "x"': NETWORK.model(names=("x", "value_out", "policy_out")),
    'but has "p", "flat", "value_out"': NETWORK.model(names=("data", "value_out", "p")),
    "its batch is fixed at 100000": NETWORK.model(batch=100_000),
    "cannot be reshaped": traced_with_one_position(),
    "failed: Unsupported model IR version: 99": from_the_future(),
}


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_model_is_told_what_it_has_and_needs(runtime, tmp_path, words):
    path = saved(tmp_path, WRONG[words])
    (message,) = refusal(tmp_path, path).splitlines()
    assert words in message
    assert str(path) in message


def test_only_a_softmax_draws_a_warning_and_only_one(runtime, tmp_path):
    (tmp_path / "soft.onnx").write_bytes(NETWORK.softmaxed_model().SerializeToString())
    models = [saved(tmp_path, NETWORK.model()), tmp_path / "soft.onnx", "uniform"]
    job = SelfPlay(tmp_path / "out", models=models).run("--games=8", "--seed=1", "--threads=3")
    (warning,) = [line for line in job.messages.splitlines() if "warning: " in line]
    assert "soft.onnx: policy_out is non-negative and sums to 1" in warning


@pytest.mark.parametrize("head", ["value", "policy"])
def test_nan_stops_the_job_and_names_the_model(runtime, tmp_path, head):
    network = Linear(*CONNECT_FOUR)
    getattr(network, head)[0] = np.nan
    message = refusal(tmp_path, saved(tmp_path, network.model()))
    assert "nan" in message.lower().replace(str(tmp_path).lower(), "")
    assert "model.onnx" in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"PK\3\4 a checkpoint", "PyTorch file (.pt) or other checkpoint must first be exported"),
        (NETWORK.model().SerializeToString()[:3000], "cut short"),
        (None, "No such file"),
    ],
    ids=["empty", "zip", "cut", "absent"],
)
def test_what_is_no_model_is_refused(tmp_path, content, words):
    if content is not None:
        (tmp_path / "model.onnx").write_bytes(content)
    assert words in refusal(tmp_path, tmp_path / "model.onnx")


@pytest.mark.parametrize("place", ["initializer", "constant", "branch", "function"])
@pytest.mark.parametrize("location", ["../weights", "link", "absolute"])
def test_weights_outside_the_models_folder_are_refused(tmp_path, location, place):
    folder = tmp_path / "models"
    folder.mkdir()
    (folder / "link").symlink_to("../weights")
    model = NETWORK.model()
    tensor = onnx.numpy_helper.from_array(NETWORK.value, "far")
    name = tmp_path / "weights" if location == "absolute" else location
    (tmp_path / "weights").write_bytes(move_out(tensor, name))
    constant = helper.make_node("Constant", [], ["far"], value=tensor)
    if place == "initializer":
        model.graph.initializer.append(tensor)
    elif place == "constant":
        model.graph.node.append(constant)
    elif place == "branch":
        branch = helper.make_graph([constant], "branch", [], [])
        model.graph.node.append(helper.make_node("If", [], [], then_branch=branch))
    else:
        model.functions.append(helper.make_function("ours", "f", [], ["far"], [constant], []))
    assert "outside its folder" in refusal(tmp_path, saved(folder, model))


@pytest.mark.parametrize(
    ("library", "words"),
    [
        ("/no/such/libonnxruntime.so", "ROLLYARD_ONNXRUNTIME must name"),
        ("libm.so.6", "is not ONNX"),
    ],
)
def test_a_library_that_was_named_has_no_substitute(runtime, tmp_path, library, words):
    variables = {"ROLLYARD_ONNXRUNTIME": library}
    message = refusal(tmp_path, saved(tmp_path, NETWORK.model()), environment=variables)
    assert library in message
    assert words in message


def test_a_program_that_lacks_the_library_says_how_to_get_it(tmp_path):
    program = shutil.copy(f"{ROLLYARD}-cluster", tmp_path)
    job = SelfPlay(tmp_path / "out", models=[saved(tmp_path, NETWORK.model())])
    process = run(*job.arguments(["--games=1"]), program=program)
    if process.returncode == 0:
        pytest.skip("this ONNX Runtime is found from anywhere")
    assert re.search("`pip install onnxruntime`|`make onnxruntime`", process.stderr.decode())


@pytest.mark.parametrize(
    ("gpu", "visible", "cuda", "words"),
    [
        ("0", None, "201", "GPU 0 (CUDA's device 1), as this ONNX Runtime has no CUDA provider"),
        ("GPU-01ab", None, "201", "(CUDA's device 2)"),
        ("1", "2,1", "21", "(CUDA's device 1)"),
        ("0", "2,1", "21", "there is no GPU 0; the driver and CUDA_VISIBLE_DEVICES show 2, 1"),
        ("GPU-0", None, "012", "more than one GPU"),
        ("1", "1", "2", "CUDA_DEVICE_ORDER=PCI_BUS_ID"),
    ],
)
def test_a_gpu_is_found_in_cudas_order_and_the_cpu_never_stands_in(
    runtime, tmp_path, gpu, visible, cuda, words
):
    variables = stand_in("012", STAND_IN_CUDA=cuda)
    variables |= {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    path = saved(tmp_path, NETWORK.model())
    assert words in refusal(tmp_path, path, f"--gpu={gpu}", environment=variables)


def test_the_simulated_games_depend_on_the_planes_but_not_on_the_times(tmp_path):
    games = play(tmp_path / "free", "simulated:0+0")
    assert games == play(tmp_path / "timed", "simulated:0.1ms+1us")
    assert games != play(tmp_path / "uniform", "uniform")
    assert not SelfPlay(tmp_path / "free").summary()["endings"].get("resignation")


@pytest.mark.parametrize(
    ("model", "status"),
    [("simulated:2ms", 2), ("simulated:1h+0", 2), ("simulated:-1+0", 2), ("piped:1:0", 1)],
)
def test_a_malformed_name_is_refused(tmp_path, model, status):
    job = SelfPlay(tmp_path / "out", models=[model]).run("--games=1", status=status)
    assert f"the model {model} " in job.messages


def test_a_fetch_that_fails_lets_the_build_go_on_and_is_not_repeated(tmp_path):
    script = ROOT / "scripts/onnxruntime"
    (tmp_path / "micromamba").write_text("#!/bin/sh\necho >>calls; exit 1\n")
    (tmp_path / "micromamba").chmod(0o755)
    variables = ENVIRONMENT | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ONNXRUNTIME_PREFIX": ""}

    def status(*arguments, **more):
        return subprocess.run([script, *arguments], cwd=tmp_path, env=variables | more).returncode

    assert status("header", "found.h") == 0
    if "#include" in (tmp_path / "found.h").read_text():
        pytest.skip("the system has ONNX Runtime, so nothing is fetched")
    assert status("try", ONNXRUNTIME_PREFIX="none") == 0
    assert not (tmp_path / "calls").exists()
    assert [status("try"), status("try"), status("fetch")] == [0, 0, 1]
    assert (tmp_path / "calls").read_text() == "\n\n"
