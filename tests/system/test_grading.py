"""The grading policy, case by case."""

import pytest

from tests.support.cases import CASES, read_sections
from tests.support.command import (
    boxed,
    json_lines,
    mislabelled,
    read_json_lines,
    run,
    score,
    statuses,
)
from tests.support.hard_rows import hard_rows

SECTIONS = read_sections()
ALL_ROWS = [row for section in SECTIONS for row in section.rows]


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.name)
def test_cases(section):
    results = score(section.rows, *section.flags)
    expected = ("incorrect", "no_answer") if section.status == "unpaid" else (section.status,)
    assert section.rows
    assert [
        row | result
        for row, result in zip(section.rows, results, strict=True)
        if result["status"] not in expected
    ] == []


@pytest.mark.parametrize(("name", "count"), [("tricky", 253), ("math-faults", 100)])
def test_labelled_cases(name, count):
    rows = read_json_lines((CASES / f"{name}.jsonl").read_text())
    assert len(rows) == count
    assert mislabelled(rows) == []


def test_work_left_undone_is_refused_by_default():
    (rows,) = [
        section.rows
        for section in SECTIONS
        if section.flags == ["--option", "allow_unevaluated"] and section.status == "correct"
    ]
    assert mislabelled([row | {"label": False} for row in rows]) == []
    assert (
        mislabelled([row | {"label": False} for row in rows], "--option=require_simplified") == []
    )
    assert set(statuses(score(rows, "--scorer", "math-lenient"))) == {"correct"}


def test_lenient_accepts_all_that_math_accepts():
    accepted = [
        row for row, result in zip(ALL_ROWS, score(ALL_ROWS), strict=True) if result["reward"]
    ]
    assert set(statuses(score(accepted, "--scorer", "math-lenient"))) == {"correct"}


def test_rewards_follow_the_status():
    rewards = {(result["status"], result["reward"]) for result in score(ALL_ROWS)}
    assert rewards == {
        ("correct", 1.0),
        ("incorrect", 0.0),
        ("no_answer", 0.0),
        ("undecided", 0.0),
        ("error", None),
    }


@pytest.mark.parametrize("scorer", ["math", "math-lenient"])
def test_rows_made_to_be_slow_are_refused_and_are_not_errors(scorer):
    results = score(hard_rows(), "--scorer", scorer, "--option", "require_simplified")
    assert set(statuses(results)) <= {"incorrect", "undecided", "no_answer"}


def test_commands_that_lost_their_backslash_to_an_escape():
    rows = [boxed("\frac{1}{2} \times 4", "2"), {"ground_truth": "2", "response": "\boxed{2}"}]
    assert statuses(score(rows)) == ["correct", "correct"]


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000"])
def test_other_spaces_are_spaces(space):
    responses = [
        "So the answer is 1 200. Or is it?",
        "Answer: 1200 eggs.",
        "The answer is not 1200.",
    ]
    rows = [{"response": text.replace(" ", space), "gold": 1200} for text in responses]
    assert statuses(score(rows)) == ["correct", "correct", "no_answer"]


def test_a_verdict_does_not_depend_on_the_rows_before_it():
    rows = ALL_ROWS + hard_rows()
    assert statuses(score(rows[::-1]))[::-1] == statuses(score(rows))


def test_more_golds_than_the_cache_holds():
    rows = [boxed(f"\\frac{{{n}}}{{7}}", f"{n + n % 2}/7") for n in range(20000)]
    assert statuses(score(rows * 2, "--threads", "1")) == ["correct", "incorrect"] * 20000


def test_output_is_identical_at_any_thread_count_and_without_simd():
    padded = [row | {"response": 'Let "x\\y" be.\n' * 60 + row["response"]} for row in ALL_ROWS]
    text = json_lines(padded * 4)
    expected = run("score", "-", "--threads", 1, stdin=text).stdout
    assert expected.count(b"\n") == 4 * len(padded)
    for threads in (2, 3, 16):
        assert run("score", "-", "--threads", threads, stdin=text).stdout == expected
    assert run("score", "-", stdin=text, environment={"ROLLYARD_SIMD": "off"}).stdout == expected
