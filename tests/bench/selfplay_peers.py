"""What self-play is measured against: ONNX Runtime alone, and OpenSpiel's search."""

import ctypes
import importlib.util
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ONNX_SECONDS = 1.5

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def file_of(module: str) -> Path:
    spec = importlib.util.find_spec(module)
    if not spec or not spec.origin:
        sys.exit(f"{module} is not installed. Run `make bench-selfplay`.")
    return Path(spec.origin)


def onnx_runtime_folder() -> Path:
    """Of the library that comes with Python's package, so that both sides run the same release."""
    return file_of("onnxruntime").parent / "capi"


def time_onnx_runtime(model: Path, batch: int, callers: int, threads_each: int) -> dict[str, float]:
    """Each caller evaluates one batch again and again, in a session that they share."""
    import numpy
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads_each
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    shape = (batch, *session.get_inputs()[0].shape[1:])
    inputs = {"data": numpy.random.default_rng(1).integers(0, 2, shape).astype("float32")}

    def rate(seconds: float) -> float:
        start = time.perf_counter()
        positions = 0
        while (elapsed := time.perf_counter() - start) < seconds:
            session.run(None, inputs)
            positions += batch
        return positions / elapsed

    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(rate, [ONNX_SECONDS / 10] * callers))
        return {"positions": sum(pool.map(rate, [ONNX_SECONDS] * callers))}


class OpenSpiel:
    """The wheel's own compiled MCTS and games, driven by open_spiel_peer.cc."""

    def __init__(self, scratch: Path, simulations: int) -> None:
        pyspiel = file_of("pyspiel")
        folders = ("", "open_spiel/abseil-cpp", "open_spiel/json/include")
        command = ["g++", "-std=c++20", "-O2", "-DNDEBUG", "-shared", "-fPIC"]
        command += [f"-I{pyspiel.parent / folder}" for folder in folders]
        command += [str(Path(__file__).with_name("open_spiel_peer.cc")), str(pyspiel)]
        subprocess.run([*command, "-o", scratch / "peer.so"], check=True)
        self.play = ctypes.CDLL(str(scratch / "peer.so")).play
        self.play.restype = ctypes.c_long
        self.simulations = simulations

    def time(self, game: str, games: int, most_plies: int) -> dict[str, float]:
        start = time.perf_counter()
        simulations = self.play(game.encode(), games, self.simulations, most_plies)
        return {"simulations": simulations / (time.perf_counter() - start)}
