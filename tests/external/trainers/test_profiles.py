"""The profiles against verl's own functions."""

import gzip
import json
import os
from pathlib import Path

import pytest
from verl.utils.reward_score import default_compute_score, math_dapo

from tests.support.command import score
from tests.support.profile_cases import FORMS, gold_for, is_refused_for_its_gold, quirky_rows

GENERATIONS = Path(os.environ.get("ROLLYARD_TEST_DATA", "../shared/data")) / "generations.jsonl.gz"


@pytest.fixture(scope="module")
def generations():
    if not GENERATIONS.exists():
        pytest.skip(f"there is no {GENERATIONS}")
    with gzip.open(GENERATIONS, "rt") as lines:
        return [json.loads(line) for line in lines]


def disagreements(rows):
    found = []
    for row, result in zip(rows, score(rows, "--scorer", "verl"), strict=True):
        if is_refused_for_its_gold(row["ground_truth"], result):
            continue
        theirs = default_compute_score(row["data_source"], row["response"], row["ground_truth"])
        ours = result["reward"]
        if isinstance(theirs, dict):
            pred = "[INVALID]" if result["extracted"] is None else result["extracted"]
            ours = {"score": ours, "acc": result["status"] == "correct", "pred": pred}
        if ours != theirs:
            found.append((row, ours, theirs))
    return found


def as_source(source, response, gold):
    return {"data_source": source, "response": response, "ground_truth": gold_for(source, gold)}


@pytest.mark.parametrize("source", FORMS)
def test_every_generation_gets_verls_reward(generations, source):
    rows = [as_source(source, row["response"], row["ground_truth"]) for row in generations]
    assert disagreements(rows) == []


@pytest.mark.parametrize("source", FORMS)
def test_so_does_its_answer_in_the_form_that_the_rule_asks_for(generations, source):
    answers = [result["extracted"] or "" for result in score(generations, "--scorer=math-lenient")]
    rows = [
        as_source(source, f"{row['response']}\n{FORMS[source][0].format(answer)}", gold)
        for row, answer in zip(generations, answers, strict=True)
        for gold in [row["ground_truth"]]
    ]
    assert disagreements(rows) == []
    assert sum(result["reward"] == 1 for result in score(rows, "--scorer", "verl")) > 2000


def test_quirks_agree():
    assert disagreements(list(quirky_rows(200_000)))[:5] == []


def test_a_gold_that_is_no_text_never_matches_in_either():
    rows = [
        as_source(source, "#### 18 \\boxed{18}", gold)
        for source in ["openai/gsm8k", "lighteval/MATH"]
        for gold in [18, ["18"]]
    ]
    assert disagreements(rows) == []


def test_the_old_dapo_rule_is_the_new_one_without_its_second_step(generations):
    expected = [
        1 if math_dapo.is_correct_minerva(row["response"][-300:], row["ground_truth"])[0] else -1
        for row in generations
    ]
    assert [r["reward"] for r in score(generations, "--scorer", "verl-dapo@0.8")] == expected
