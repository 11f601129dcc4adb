"""Times Math-Verify on pairs that are already in memory, in processes that have already started."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from math_verify import parse, verify

from tests.bench.timing import RUNS


@dataclass(frozen=True)
class PeerRun:
    seconds: float
    slowest_row_seconds: float


def _grade(pair: tuple[str, str]) -> float:
    gold, response = pair
    start = time.process_time()
    verify(parse("\\boxed{" + gold + "}"), parse(response))
    return time.process_time() - start


def _seconds_paused_for(interlude: Callable[[], None]) -> float:
    workers = [child.pid for child in multiprocessing.active_children() if child.pid]
    start = time.perf_counter()
    try:
        for worker in workers:
            os.kill(worker, signal.SIGSTOP)
        interlude()
    finally:
        for worker in workers:
            os.kill(worker, signal.SIGCONT)
    return time.perf_counter() - start


def run_peer(
    pairs: list[tuple[str, str]], processes: int, interlude: Callable[[], None]
) -> PeerRun:
    """Pauses RUNS times for `interlude`, so that what it times meets the same noise as the peer."""
    logging.disable(logging.CRITICAL)
    # Its parser is built on first use. Each run forks from here, so none inherits another's caches.
    _grade(("\\frac{1}{2}", "$\\boxed{0.5}$"))
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        start = time.perf_counter()
        paused = slowest = 0.0
        for done, row_seconds in enumerate(pool.imap(_grade, pairs, chunksize=64)):
            slowest = max(slowest, row_seconds)
            if done * RUNS % len(pairs) < RUNS:
                paused += _seconds_paused_for(interlude)
        return PeerRun(time.perf_counter() - start - paused, slowest)
