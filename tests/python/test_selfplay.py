"""rollyard.selfplay and rollyard.arena, with Python functions as the networks."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import rollyard
from rollyard._command import environment

from tests.support.cluster import eventually
from tests.support.onnx_models import CONNECT_FOUR, Linear, require_onnx_runtime
from tests.support.selfplay import exported_bytes

NETWORK = Linear(*CONNECT_FOUR)
SMALL = {"games": 6, "simulations": 8, "seed": 1, "parallel_games": 2}


def play(output, evaluator=NETWORK, **settings):
    return rollyard.selfplay("connect4", output, evaluator=evaluator, **SMALL | settings)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    directory = tmp_path_factory.mktemp("expected")
    play(directory)
    return exported_bytes(directory)


@pytest.fixture
def model_file(tmp_path):
    require_onnx_runtime()
    path = tmp_path / "model.onnx"
    path.write_bytes(NETWORK.model().SerializeToString())
    return path


def test_batches_are_views_of_shared_memory_and_come_on_the_calling_thread(tmp_path):
    batches = []

    def evaluator(planes):
        assert threading.current_thread() is threading.main_thread()
        batches.append(planes)
        return NETWORK(planes)

    summary = play(tmp_path, evaluator)
    assert summary["games"] == 6
    assert summary["positions"] == sum(map(len, batches))
    assert {(batch.shape[1:], batch.dtype.name) for batch in batches} == {((6, 6, 7), "float32")}
    assert all(np.shares_memory(batch, batches[0]) for batch in batches)
    assert set(np.unique(batches[0])) <= {0, 1}  # It can still be read.


def test_a_function_and_the_same_network_in_onnx_play_the_same_games(
    tmp_path, model_file, expected
):
    rollyard.selfplay("connect4", tmp_path / "out", model=model_file, **SMALL)
    assert exported_bytes(tmp_path / "out") == expected


class Tensor:
    """Like PyTorch's, on a GPU and with a gradient: NumPy cannot read it."""

    def __init__(self, array):
        self.array = array

    def detach(self):
        return self

    def float(self):
        return self

    def cpu(self):
        return self.array


@pytest.mark.parametrize(
    "convert",
    [
        lambda values, logits: [values[:, 0].tolist(), np.asfortranarray(logits, dtype=float)],
        lambda values, logits: (Tensor(values), Tensor(logits), "more"),
    ],
    ids=["lists", "tensors"],
)
def test_any_kind_of_array_will_do(tmp_path, expected, convert):
    play(tmp_path, lambda planes: convert(*NETWORK(planes)))
    assert exported_bytes(tmp_path) == expected


def test_each_phase_has_its_own_function(tmp_path):
    stones = [], []

    def phase(index):
        def evaluator(planes):
            stones[index].extend(planes[:, :2].sum(axis=(1, 2, 3)))
            return NETWORK(planes)

        return evaluator

    play(tmp_path, [phase(0), phase(1)], games=16)
    assert max(stones[0]) < min(stones[1])


def test_an_arena_mixes_files_and_functions(model_file):
    mixed = rollyard.arena("connect4", NETWORK, model_file, **SMALL)
    assert mixed["games"] == mixed["wins"] + mixed["draws"] + mixed["losses"] == 6
    both = rollyard.arena("connect4", NETWORK, NETWORK, **SMALL)
    assert [mixed[key] for key in ("wins", "draws")] == [both[key] for key in ("wins", "draws")]


@pytest.mark.parametrize(
    ("spoil", "kind", "words"),
    [
        (lambda v, p: (p, v), ValueError, r"logits of shape \(\d+, 7\), not \(\d+, 7\) and"),
        (lambda v, p: (v, p[0]), ValueError, r"and \(7,\)"),
        (lambda v, p: p, TypeError, r"\(values, logits\), but returned this ndarray"),
        (lambda v, p: ("one", p), TypeError, "values are not an array"),
        (lambda v, p: (v * np.nan, p), rollyard.RollyardError, "(?i)evaluator 0.*nan"),
        (lambda v, p: (v, p * np.nan), rollyard.RollyardError, "(?i)evaluator 0.*nan"),
    ],
)
def test_wrong_results_are_explained(tmp_path, spoil, kind, words):
    with pytest.raises(kind, match=words):
        play(tmp_path, lambda planes: spoil(*NETWORK(planes)))


def test_a_softmax_is_logged_once_as_a_warning(tmp_path, caplog):
    def evaluator(planes):
        values, logits = NETWORK(planes)
        shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        return values, shares.astype(np.float16)

    play(tmp_path / "logits")
    play(tmp_path / "shares", evaluator)
    (warning,) = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert "remove the network's softmax" in warning


def test_another_job_is_refused_in_pythons_words(tmp_path):
    play(tmp_path)
    with pytest.raises(rollyard.RollyardError, match=r"`seed` was 1.*another `output`"):
        play(tmp_path, seed=2)


def test_wrong_arguments_are_refused(tmp_path):
    for settings, words in [
        ({"no_such_setting": 1}, "unknown keyword `no_such_setting`"),
        ({"parallel_games": 0}, "^`parallel_games` must be"),
        ({"phase_rule": "--a-b"}, 'not "--a-b"'),
        ({"model": "uniform"}, "either a model or an evaluator"),
        ({"simulations": [1]}, "simulations must be one value"),
        ({"simulations": False}, "simulations"),
    ]:
        with pytest.raises(ValueError, match=words):
            play(tmp_path, **settings)
    with pytest.raises(TypeError, match="a rival is a path or a function, not int"):
        rollyard.arena("connect4", "uniform", 3)


@pytest.mark.parametrize("kind", [ConnectionError, KeyboardInterrupt])
def test_the_functions_exception_comes_through_and_the_same_call_resumes(tmp_path, expected, kind):
    problem = kind("ours")
    starts = 0

    def evaluator(planes):
        nonlocal starts
        starts += not planes[0, :2].any()
        if starts == 4:
            raise problem
        return NETWORK(planes)

    def counter(planes):
        nonlocal starts
        starts += not planes[0, :2].any()
        return NETWORK(planes)

    one_by_one = {"parallel_games": 1, "cache": 0}
    files = len(list(Path("/proc/self/fd").iterdir()))
    with pytest.raises(kind) as raised:
        play(tmp_path, evaluator, **one_by_one)
    assert raised.value is problem
    starts = 0
    with Path(os.devnull).open(), Path(os.devnull).open():  # The sockets get other numbers.
        play(tmp_path, counter, **one_by_one)
    assert starts == 3
    assert exported_bytes(tmp_path) == expected
    assert len(list(Path("/proc/self/fd").iterdir())) <= files + 1  # The traceback has a mapping.


ENDLESS = """
import os, signal, sys, time, rollyard

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.

def evaluator(planes):
    if os.fork():
        print("called", flush=True)
    time.sleep(60)

network = evaluator if sys.argv[2] == "function" else "simulated"
rollyard.selfplay("connect4", sys.argv[1], model=network, games=1000000)
"""


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@pytest.mark.parametrize("network", ["function", "file"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_the_command_ends_with_python_even_if_that_has_forked(tmp_path, number, network):
    command = [sys.executable, "-c", ENDLESS, tmp_path, network]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as python:
        try:
            if network == "function":
                assert python.stdout.readline() == b"called\n"
            eventually((tmp_path / "job.sqlite").exists)
            child = Path(f"/proc/{python.pid}/task/{python.pid}/children").read_text().split()[0]
            assert "rollyard" in Path(f"/proc/{child}/comm").read_text()
            python.send_signal(number)
            assert python.wait(30) == -number
            eventually(lambda: has_ended(child), 30)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(python.pid, signal.SIGKILL)


def test_pips_onnx_runtime_is_found_unless_another_is_named(tmp_path, monkeypatch):
    folder = tmp_path / "onnxruntime/capi"
    folder.mkdir(parents=True)
    (folder / "libonnxruntime.so.1.99.0").touch()
    (folder.parent / "__init__.py").write_text("raise SystemExit('it need not be imported')")
    monkeypatch.syspath_prepend(tmp_path)
    assert environment()["ROLLYARD_ONNXRUNTIME"] == str(folder)
    monkeypatch.setenv("ROLLYARD_ONNXRUNTIME", "/ours")
    assert environment()["ROLLYARD_ONNXRUNTIME"] == "/ours"


def test_only_a_function_needs_numpy(tmp_path):
    script = (
        "import sys; sys.modules['numpy'] = None; import rollyard\n"
        "print(rollyard.arena('connect4', 'uniform', 'uniform', games=2, simulations=4)['games'])\n"
        "rollyard.arena('connect4', 'uniform', print)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "2\n"
    assert "pip install numpy" in process.stderr
