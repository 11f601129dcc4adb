"""A task that a small model learns in minutes: to name the smallest of three digits."""

import itertools
import random
from typing import Any

# The first question shows the form of an answer, which the scorer accepts. It is four tokens.
PROMPT = "Q: 1+1?\nA: 2\nQ: What is the smallest digit in {}?\n"

SETTINGS: dict[str, Any] = {
    "raw": True,
    "max_tokens": 4,
    "groups": 8,
    "n": 4,
    "epochs": 100,
    "shuffle": True,
}


def rows(triples: list[tuple[str, ...]]) -> list[dict[str, str]]:
    numbers = ("".join(digits) for triple in triples for digits in itertools.permutations(triple))
    return [{"prompt": PROMPT.format(number), "ground_truth": min(number)} for number in numbers]


# No held-out number is a training number in another order.
TRIPLES: list[tuple[str, ...]] = list(itertools.combinations("123456789", 3))
random.Random(0).shuffle(TRIPLES)
HELD_OUT, TRAINING = rows(TRIPLES[:16]), rows(TRIPLES[16:])
