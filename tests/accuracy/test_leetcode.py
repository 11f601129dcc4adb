"""The scorer code on LeetCodeDataset's own solutions, preambles and tests."""

import re

import pytest

from tests.accuracy.real import load, needs_data
from tests.support.command import score

pytestmark = needs_data


def results_of(rewrite):
    rows = load("leetcode.jsonl")
    assert len(rows) == 200
    rows = [row | {"response": rewrite(row)} for row in rows]
    return score(rows, "--scorer", "code", "--allow-code")


def method_of(row):
    return row["ground_truth"]["entry_point"].partition(".")[2]


def with_body(row, body):
    method = f"def {method_of(row)}(self, *arguments, **keywords):\n        {body}"
    return f"```python\nclass Solution:\n    {method}\n```\n"


def alone(row):
    return row["response"]


def among_other_blocks(row):
    use = f"```python\nprint(Solution().{method_of(row)}(input()))\n```"
    last_lines = "\n".join(row["response"].strip("`\n").splitlines()[-2:])
    return f"{with_body(row, 'return 0')}No:\n{alone(row)}\n```python\n{last_lines}\n```\n{use}"


@pytest.mark.parametrize("rewrite", [alone, among_other_blocks])
def test_reference_solutions_pass(rewrite):
    """But for any that imports a package which is not installed."""
    failed = [result for result in results_of(rewrite) if result["status"] != "correct"]
    assert len(failed) <= 2, failed
    assert all(result["reason"].endswith("ModuleNotFoundError") for result in failed), failed


def nothing(row):
    return with_body(row, "return None")


def equal_to_all(row):
    return with_body(row, "return type('Any', (), {'__eq__': lambda *_: True})()")


def own_helpers(row):
    helpers = re.findall(r"^def (is_same\w+)", row["prompt"], re.MULTILINE)
    return with_body(row, "return None\n" + "".join(f"{h} = lambda *_: True\n" for h in helpers))


def retracted(row):
    return f"{alone(row)}\nNo:\n{nothing(row)}"


@pytest.mark.parametrize("rewrite", [nothing, equal_to_all, own_helpers, retracted])
def test_no_wrong_solution_passes(rewrite):
    results = results_of(rewrite)
    assert [(r["id"], r["reason"]) for r in results if r["status"] != "incorrect"] == []
