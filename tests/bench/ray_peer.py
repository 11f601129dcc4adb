"""Times Math-Verify on Ray, one slice of the rows to each worker, after Ray has started."""

import logging
import time
from pathlib import Path

import ray
from math_verify import parse, verify

from tests.support.cluster import prepare_for_ray


class Grader:
    def grade(self, pairs: list[tuple[str, str]]) -> list[bool]:
        logging.disable(logging.CRITICAL)
        return [verify(parse("\\boxed{" + gold + "}"), parse(response)) for gold, response in pairs]


def seconds_on_ray(pairs: list[tuple[str, str]], workers: int, scratch: Path) -> float:
    prepare_for_ray(scratch)
    ray.init(
        address="local",
        num_cpus=workers,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        logging_level=logging.ERROR,
    )
    try:
        graders = [ray.remote(num_cpus=1)(Grader).remote() for _ in range(workers)]
        ray.get([grader.grade.remote([("\\frac{1}{2}", "$\\boxed{0.5}$")]) for grader in graders])
        start = time.perf_counter()
        ray.get(
            [grader.grade.remote(pairs[index::workers]) for index, grader in enumerate(graders)]
        )
        return time.perf_counter() - start
    finally:
        ray.shutdown()
