"""Accuracy on real generations and golds. Each test prints the figures of docs/benchmarks.md."""

import random
import re
from collections import Counter

import pytest

from tests.accuracy.real import DATA, load, needs_data
from tests.support.command import boxed, mislabelled, run, score

TEXT_REASONS = {"the same text", "the same words"}

pytestmark = needs_data


@pytest.fixture(scope="module")
def generations():
    return load("generations.jsonl.gz")


@pytest.fixture(scope="module")
def golds():
    return [row["ground_truth"] for row in load("golds.jsonl")]


def test_hardverify():
    wrong = mislabelled(load("hardverify.jsonl"))
    print(f"\nHardVerify: {250 - len(wrong)} of 250")
    assert len(wrong) <= 34
    # Its two sets have the same five elements, so the label is mistaken.
    assert [row["ground_truth"] for row in wrong if not row["label"]] == [
        "$3,1,-1,1+\\sqrt{2}, 1-\\sqrt{2}$"
    ]


def test_golds_match_themselves(golds):
    results = score([boxed(gold, gold) for gold in golds])
    accepted = [result for result in results if result["status"] == "correct"]
    parsed = [result for result in accepted if result["reason"] not in TEXT_REASONS]
    print(f"\nGolds: {len(accepted)} of {len(golds)} accepted, {len(parsed)} by parsing")
    assert len(accepted) >= 0.999 * len(golds)
    assert len(parsed) >= 0.93 * len(golds)


def with_one_digit_changed(rng, gold):
    at = rng.choice([digit.start() for digit in re.finditer("[0-9]", gold)])
    return gold[:at] + str((int(gold[at]) + rng.randint(1, 9)) % 10) + gold[at + 1 :], at


def why_the_change_is_harmless(gold, at):
    if "\\approx" in gold[:at]:
        return "in the decimal after an exact value"
    if re.search(r"c_\{$", gold[:at]):
        return "in the name of a constant of integration"
    if "=" in gold[at:]:
        return "in the working before a chain's last side"
    if re.match(r"\d*\^\{0\}", gold[at:]):
        return "in a number raised to the power 0"
    if re.fullmatch(r".*\^\{5\}=a\^\{10\}\d", gold):
        return "an equation scaled by a constant"
    return None


def test_golds_with_a_changed_digit_are_refused(golds):
    rng = random.Random(5)
    changes = [
        (gold, *with_one_digit_changed(rng, gold)) for gold in golds if re.search("[0-9]", gold)
    ]
    results = score([boxed(gold, changed) for gold, changed, _ in changes])
    accepted = [change for change, result in zip(changes, results, strict=True) if result["reward"]]
    kinds = Counter(why_the_change_is_harmless(gold, at) for gold, _, at in accepted)
    print(f"\nChanged golds: {len(accepted)} of {len(changes)} accepted: {dict(kinds)}")
    assert [change for change in accepted if not why_the_change_is_harmless(*change[::2])] == []
    assert len(accepted) <= 30


def kind_of_disagreement(row, result):
    if result["status"] != "correct":
        return f"only Math-Verify accepts: {result['reason']}"
    if re.search(r"(?<!\\)pi", result["extracted"]):
        return "only Rollyard accepts: pi without a backslash"
    if re.search(r"\d:\d\d", result["extracted"]):
        return "only Rollyard accepts: a time of day"
    return f"only Rollyard accepts: {result['reason']}"


def test_boxed_generations_against_math_verify(generations):
    rows = [row for row in generations if re.search(r"\\boxed|\\fbox", row["response"])]
    kinds = Counter(
        kind_of_disagreement(row, result)
        for row, result in zip(rows, score(rows), strict=True)
        if bool(result["reward"]) != row["math_verify"]
    )
    print(f"\nBoxed generations: {kinds.total()} disagreements in {len(rows)} rows")
    print(*(f"{count:5} {kind}" for kind, count in sorted(kinds.items())), sep="\n")
    assert sum(count for kind, count in kinds.items() if "Math-Verify" in kind) <= 5


def test_lenient_accepts_what_math_verify_accepts(generations):
    strict = [bool(result["reward"]) for result in score(generations)]
    lenient = [bool(result["reward"]) for result in score(generations, "--scorer=math-lenient")]
    counts = Counter(zip((row["math_verify"] for row in generations), lenient, strict=True))
    theirs = counts[True, True] + counts[True, False]
    print(f"\nmath accepts {sum(strict)}, math-lenient {sum(lenient)}, Math-Verify {theirs}")
    print(f"Only Math-Verify: {counts[True, False]}; only math-lenient: {counts[False, True]}")
    assert counts[True, True] >= 0.99 * theirs
    assert all(
        is_lenient for is_strict, is_lenient in zip(strict, lenient, strict=True) if is_strict
    )


@pytest.mark.parametrize("scorer", ["math", "math-lenient"])
def test_output_is_identical_however_it_is_run(scorer):
    command = ["score", DATA / "generations.jsonl.gz", "--scorer", scorer, "--threads"]
    expected = run(*command, 1)
    assert (expected.returncode, expected.stdout.count(b"\n")) == (0, 16384)
    for threads in (2, 7, 64):
        assert run(*command, threads).stdout == expected.stdout
    assert run(*command, 2, environment={"ROLLYARD_SIMD": "off"}).stdout == expected.stdout
