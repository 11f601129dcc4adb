"""rollyard.math_verify against Math-Verify, also in its place inside TRL and verl."""

import dataclasses
import gzip
import inspect
import itertools
import json
import os
import runpy
import sys
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path

import math_verify as theirs
import pytest
from rollyard import math_verify as ours

DATA = Path(os.environ.get("ROLLYARD_TEST_DATA", "../shared/data"))

PAIRS = [
    (r"$\frac{1}{2}$", r"So it is $\boxed{0.5}$."),
    (r"$\frac{1}{2}$", r"So it is $\boxed{0.6}$."),
    (r"$\frac{1}{3}$", r"$\boxed{0.333333}$"),
    (r"$\frac{1}{3}$", r"$\boxed{0.333}$"),
    (r"$\{1,3\} \cup \{2,4\}$", r"\boxed{\{1,2,3,4\}}"),
    (r"$(x+1)^2$", r"The final answer is $x^2+2x+1$."),
    (r"$2\sqrt{2}$", r"We get $\sqrt{8}$"),
    (r"$(1, 2)$", r"\boxed{(2, 1)}"),
    (r"$1000$", "The answer is 1,000."),
    (r"$18$", "She makes 9 * 2 = 18 dollars."),
    (r"$18$", "I cannot tell."),
    (r"$5$", r"\boxed{x = 5}"),
]

CONFIGS = {
    "both": lambda m: [m.LatexExtractionConfig(), m.ExprExtractionConfig()],
    "latex": lambda m: [m.LatexExtractionConfig()],
    "anchored": lambda m: [m.LatexExtractionConfig(False), m.ExprExtractionConfig(False)],
    "box first": lambda m: [m.LatexExtractionConfig(boxed_match_priority=0)],
}


@pytest.fixture(scope="module")
def generations():
    if not DATA.is_dir():
        pytest.skip(f"the real data is not in {DATA}; set ROLLYARD_TEST_DATA")
    with gzip.open(DATA / "generations.jsonl.gz") as lines:
        return [json.loads(line) for line in itertools.islice(lines, 1000)]


def released(package, path):
    """A file of the installed package, so as not to import the whole trainer."""
    return Path(distribution(package).locate_file(f"{package}/{path}"))


@pytest.fixture
def trl_grade(monkeypatch):
    from trl.rewards import accuracy_rewards

    def grade(module, gold, response):
        for name in ("parse", "verify", "LatexExtractionConfig"):
            monkeypatch.setattr(accuracy_rewards, name, getattr(module, name))
        return accuracy_rewards._grade(gold, response)[0]

    return grade


@pytest.fixture
def verl_grade(monkeypatch):
    names = runpy.run_path(released("verl", "utils/reward_score/math_verify.py"))

    def grade(module, gold, response):
        with monkeypatch.context() as patch:
            for part in ("grader", "parser") if module is ours else ():
                patch.setitem(sys.modules, f"math_verify.{part}", ours)
            return names["_verify_in_subprocess"](gold, response)

    return grade


@pytest.mark.parametrize("name", theirs.__all__)
def test_the_signatures_are_theirs(name):
    def shape(module):
        thing = getattr(module, name)
        if dataclasses.is_dataclass(thing):
            return list(dataclasses.asdict(thing()).items())
        return [
            (key, len(each.default) if isinstance(each.default, list | tuple) else each.default)
            for key, each in inspect.signature(thing).parameters.items()
        ]

    assert shape(ours) == shape(theirs)


@pytest.mark.parametrize("configs", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize("places", [3, 6])
def test_common_uses_give_their_verdicts(configs, places):
    def outcome(m, gold, response):
        answer = m.parse(response, configs(m))
        return response, len(answer), m.verify(m.parse(gold), answer, places)

    assert [outcome(ours, *pair) for pair in PAIRS] == [outcome(theirs, *pair) for pair in PAIRS]


@pytest.mark.parametrize(
    "text", ["B", "The answer is C.", "Answer: **D**", "A is wrong, and so is B. So C", "None"]
)
def test_strings_are_found_alike(text):
    found = [m.parse(text, [m.StringExtractionConfig()]) for m in (ours, theirs)]
    assert found[0] == found[1]


def test_the_metric_scores_alike():
    scores = [
        m.math_metric(aggregation_function=sum)(["12"], ["12", "3*4", "13"])[0]
        for m in (ours, theirs)
    ]
    assert scores == [2, 2]


def test_it_stands_in_within_trl_and_verl(trl_grade, verl_grade):
    for gold, response in [*PAIRS, ("no formula", r"\boxed{1}")]:
        assert trl_grade(ours, gold, response) == trl_grade(theirs, gold, response), response
        boxed = "\\boxed{" + gold.strip("$") + "}"
        assert verl_grade(ours, boxed, response) == verl_grade(theirs, boxed, response), response


def check_agreement(name, mine, others, capsys):
    """It prints the figures of docs/math-verify.md, which also says why we accept more."""
    counts = Counter(zip(map(bool, mine), map(bool, others), strict=True))
    only_ours, only_theirs = counts[True, False], counts[False, True]
    with capsys.disabled():
        print(f"\n{name}: of {len(mine)}, only we accept {only_ours}, only they {only_theirs}")
    assert only_ours <= 45
    assert only_theirs <= 5


def boxed_pairs(rows):
    return [("\\boxed{" + row["ground_truth"] + "}", row["response"]) for row in rows]


def test_agreement_with_the_recorded_verdicts(generations, verl_grade, capsys):
    pairs = boxed_pairs(generations)
    mine = [ours.verify(*map(ours.parse, pair)) for pair in pairs]
    check_agreement("parse and verify", mine, [row["math_verify"] for row in generations], capsys)
    assert [verl_grade(ours, *pair) for pair in pairs] == mine


def test_agreement_within_trl(generations, trl_grade, capsys):
    rewards = [[trl_grade(m, *pair) for pair in boxed_pairs(generations)] for m in (ours, theirs)]
    check_agreement("TRL's accuracy_reward", *rewards, capsys)
