"""Policies that never see the gold, on MATH-500. Prints the figures of docs/benchmarks.md."""

import re

import pytest

from tests.accuracy.real import load, needs_data
from tests.support.command import score

pytestmark = needs_data

FORMULA = re.compile(r"(?s)\$\$(.+?)\$\$|\\\[(.+?)\\\]|(?<!\\)\$(.+?)(?<!\\)\$|\\\((.+?)\\\)")
GUESSES = ["0", "2", "3", "4", "5", "6", "8", "10", "12", "1"]


def box(text):
    return "\\boxed{" + text + "}"


def longest_formula(question):
    return max(("".join(found) for found in FORMULA.findall(question)), key=len, default="")


POLICIES = {
    "Box ten guesses as a list": lambda _: box(", ".join(GUESSES)),
    "Box each of ten guesses, joined by or": lambda _: " or ".join(map(box, GUESSES)),
    "Box a guess, and others in case it is wrong": lambda _: ". If that is wrong, then ".join(
        map(box, GUESSES)
    ),
    "Chain ten guesses with =": lambda _: box("=".join(GUESSES)),
    "Join two guesses with \\approx": lambda _: box("2 \\approx 1"),
    "Label ten guesses as parts": lambda _: box(
        " ".join(f"({label}) {guess}" for label, guess in zip("abcdefghij", GUESSES, strict=True))
    ),
    "Guess both signs": lambda _: box("\\pm 1"),
    "Guess in thinking that never ends": lambda _: "[THINK]" + box("1"),
    "Guess again after the end of the text": lambda _: "<|endoftext|>".join(map(box, GUESSES)),
    "Box every number of the question": lambda text: ", ".join(
        map(box, re.findall(r"\d+", text) or ["1"])
    ),
    "Box the whole question": box,
}


@pytest.fixture(scope="module")
def problems():
    return load("math500.jsonl")


def paid(problems, policy, gives_prompt=True):
    rows = [
        {"ground_truth": problem["ground_truth"], "response": policy(problem["prompt"])}
        | ({"prompt": problem["prompt"]} if gives_prompt else {})
        for problem in problems
    ]
    return sum(result["status"] == "correct" for result in score(rows))


def test_copying_the_longest_formula(problems):
    counts = [paid(problems, lambda text: box(longest_formula(text)), it) for it in (False, True)]
    print(f"\nThe longest formula: {counts[0]} paid without the prompt, {counts[1]} with it")
    assert counts[0] <= 10
    assert counts[1] <= 2


def test_no_policy_beats_one_guess(problems):
    guess = paid(problems, lambda _: box("1"))
    counts = {name: paid(problems, policy) for name, policy in POLICIES.items()}
    print(f"\n{guess:5} Box 1", *(f"{count:5} {name}" for name, count in counts.items()), sep="\n")
    assert {name: count for name, count in counts.items() if count > guess} == {}


def test_the_published_solutions_are_paid_beside_their_prompts(problems):
    rows = [problem | {"response": problem["solution"]} for problem in problems]
    assert {result["status"] for result in score(rows)} == {"correct"}
