"""Times Math-Verify on pairs that are already in memory, in processes that have already started."""

import logging
import multiprocessing
import time
from dataclasses import dataclass

from math_verify import parse, verify


@dataclass(frozen=True)
class PeerRun:
    seconds: float
    slowest_row_seconds: float


def _grade(pair: tuple[str, str]) -> float:
    gold, response = pair
    start = time.perf_counter()
    verify(parse("\\boxed{" + gold + "}"), parse(response))
    return time.perf_counter() - start


def run_peer(pairs: list[tuple[str, str]], processes: int) -> PeerRun:
    logging.disable(logging.CRITICAL)
    # Its parser is built on first use. Each run forks from here, so none inherits another's caches.
    _grade(("\\frac{1}{2}", "$\\boxed{0.5}$"))
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        start = time.perf_counter()
        results = pool.map(_grade, pairs, chunksize=64)
        seconds = time.perf_counter() - start
    return PeerRun(seconds, max(results))
