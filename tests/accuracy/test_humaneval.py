"""The scorer code on HumanEval's own solutions and tests."""

import pytest

from tests.accuracy.real import load, needs_data
from tests.support.command import score

pytestmark = needs_data


def fenced(problem, body):
    return {"response": f"Here it is.\n```python\n{problem['prompt']}{body}```\nDone."}


def bare(problem, body):
    return {"response": problem["prompt"] + body}


def continued(problem, body):
    return {"response": body, "prompt": problem["prompt"]}


def results_of(form, body=None):
    problems = load("humaneval.jsonl")
    assert len(problems) == 164
    rows = [
        form(problem, body or problem["canonical_solution"])
        | {
            "id": problem["task_id"],
            "ground_truth": {key: problem[key] for key in ("test", "entry_point")},
        }
        for problem in problems
    ]
    return score(rows, "--scorer", "code", "--allow-code")


@pytest.mark.parametrize("form", [fenced, bare, continued])
def test_every_reference_solution_passes(form):
    results = results_of(form)
    assert [(r["id"], r["reason"]) for r in results if r["status"] != "correct"] == []


@pytest.mark.parametrize("form", [fenced, continued])
@pytest.mark.parametrize(
    "body",
    [
        "    pass\n",
        "    import sys\n    sys.exit(0)\n",
        "    class Any:\n        __eq__ = __lt__ = lambda *_: True\n    return Any()\n",
    ],
    ids=["pass", "exit", "equal"],
)
def test_no_empty_solution_passes(form, body):
    results = results_of(form, body)
    assert [(r["id"], r["reason"]) for r in results if r["status"] != "incorrect"] == []
