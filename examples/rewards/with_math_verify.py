"""Math-Verify as a reward function. It needs `pip install math-verify`."""

import logging

from math_verify import parse, verify

logging.getLogger("math_verify").setLevel(logging.CRITICAL)


def compute_score(solution_str, ground_truth):
    return verify(parse(f"\\boxed{{{ground_truth}}}"), parse(solution_str))
