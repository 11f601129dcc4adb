"""rollyard diff: the kinds of disagreement, the report, and the file of disagreements."""

import gzip
import json

import pytest

from tests.support.command import boxed, json_lines, numbered_rows, read_json_lines, run

RIGHT = boxed("2", "2")
WRONG = boxed("2", "3")


def said(gold, response):
    return {"ground_truth": gold, "response": response}


def diff(rows, *flags):
    text = rows if isinstance(rows, str | bytes) else json_lines(rows)
    return run("diff", "-", *flags, stdin=text)


def changes(rows, *flags):
    return read_json_lines(diff(rows, "-o", "-", *flags).stdout)


def kinds(rows, *flags):
    return [change["kind"] for change in changes(rows, *flags)]


@pytest.mark.parametrize(
    ("row", "refusing", "accepting", "cause"),
    [
        (said("2", "So we get 2"), "math", "math-lenient", "no_answer"),
        (boxed("\\frac{1}{4}", "0.25"), "verl-math", "math", "same_answer"),
        (said("2", "Is it \\boxed{3}? \\boxed{2}"), "math", "verl-math", "other_answer"),
        # verl-gsm8k drops the comma from what it extracts.
        (said("1000.0", "#### 1,000"), "verl-gsm8k", "math", "same_answer"),
        (said("21", "#### 21\nSo \\boxed{9^{9^{9^9}}}"), "math", "verl-gsm8k", "undecided"),
    ],
)
def test_a_kind_gives_the_direction_and_the_cause(row, refusing, accepting, cause):
    assert kinds([row], "--against", refusing, "--scorer", accepting) == [f"gained_{cause}"]
    assert kinds([row], "--against", accepting, "--scorer", refusing) == [f"lost_{cause}"]


def test_another_scale_is_not_a_change_of_verdict():
    rows = [said("2", "Answer: 2"), said("2", "Answer: 3")]
    [change] = changes(rows, "--against", "verl-dapo")
    assert (change["id"], change["kind"]) == (1, "other_value")
    assert (change["old"]["reward"], change["new"]["reward"]) == (-1, 0)


def test_partial_credit_comes_with_its_parts():
    flags = ["--against", "math", "--scorer", "weighted", "--option", "parts=math:0.9,format:0.1"]
    [change] = changes([RIGHT], *flags)
    assert change["kind"] == "partial_credit"
    assert list(change["new"]["parts"]) == ["math", "format"]


def test_each_side_has_its_own_options():
    rows = [said("2", "The answer is 2.")]
    assert kinds(rows, "--against", "math", "--option", "require_box") == ["lost_no_answer"]
    assert kinds(rows, "--against", "math", "--against-option", "require_box") == [
        "gained_no_answer"
    ]


def test_a_rows_own_scorer_holds_only_on_the_new_side():
    process = diff([said("2", "So we get 2") | {"scorer": "math-lenient"}], "--against", "math")
    assert b"\n1 gained_no_answer" in process.stdout
    assert b"a row's own scorer replaced math in 1 of them" in process.stdout


def test_errors_name_their_side_and_stay_out_of_the_means():
    rows = [RIGHT | {"data_source": "mine"}, WRONG | {"data_source": "lighteval/MATH"}]
    text = json_lines(rows) + "{broken\n"
    assert kinds(text, "--against", "verl") == ["error_old", "error_both"]
    assert kinds(text, "--against", "math", "--scorer", "verl") == ["error_new", "error_both"]
    process = diff(text, "--against", "verl", "--against-option", "on_error=lowest")
    assert process.returncode == 1
    assert b"new mean reward    0.0000" in process.stdout
    assert b"  line 3: invalid JSON" in process.stdout


@pytest.mark.parametrize("command", [["score"], ["diff", "--against", "verl-math"]])
def test_the_columns_that_scorers_read_can_be_named(command):
    row = said("Paris", "Q: \\boxed{A}? The answer is B") | {
        "meta": {"set": "quiz", "more": {"choices": ["Rome", "Paris"]}},
        "asked": "Q: \\boxed{A}? ",
    }
    flags = ["--scorer", "verl", "--option", "routes=quiz=slime-gpqa", "--option", "strip_prompt"]
    flags += ["--data-source-column", "meta.set", "--prompt-column", "asked"]
    flags += ["--extra-info-column", "meta.more"]

    def result(row):
        process = run(*command, "-", "-o", "-", *flags, stdin=json_lines([row]))
        assert process.returncode == 0, process.stderr
        return b'"reward": 1.0, "status": "correct"' in process.stdout

    assert result(row)
    row["meta"]["more"]["choices"].reverse()
    assert not result(row)


def test_a_column_may_hold_numbers_booleans_or_either_as_text():
    ones = [1, 1.0, True, "1", " 1.0 ", "TRUE", "1,0", "+1e0", 0.99999994]
    zeros = [0, -0.0, False, "0", "False", "0,000"]
    rows = [RIGHT | {"was": one} for one in ones] + [WRONG | {"was": zero} for zero in zeros]
    process = diff(rows, "--against-column", "was")
    assert process.returncode == 0
    assert process.stdout.decode().splitlines() == [
        "Compared 15 rows: the column was (old) and math (new)",
        "  same reward            15  100.0%",
        "  another reward          0    0.0%",
        "  old mean reward    0.6000",
        "  new mean reward    0.6000",
    ]


def test_kinds_against_a_column():
    cases = [
        (RIGHT, 0, "gained"),
        (RIGHT, -1, "gained"),
        (WRONG, 1, "lost"),
        (said("2", "Hmm."), 1, "lost_no_answer"),
        (WRONG, -1, "other_value"),
        (RIGHT, 2, "other_value"),
        (WRONG, 0.1, "partial_credit"),
        (RIGHT, 0.9999, "partial_credit"),
    ]
    rows = [row | {"reward": {"score": was}} for row, was, _ in cases]
    assert kinds(rows, "--against-column", "reward.score") == [kind for _, _, kind in cases]


def test_junk_in_the_column_is_an_error_and_never_0():
    junk = [None, float("nan"), "", "nan", "inf", "1e999", "0x1", "good", "1,000", "-", [0], {}]
    rows = [WRONG | {"was": was} for was in junk]
    process = diff(rows, "--against-column", "was", "-o", "-")
    found = read_json_lines(process.stdout)
    assert process.returncode == 1
    assert [(c["kind"], c["old"]["reward"]) for c in found] == [("error_old", None)] * len(junk)
    assert 'the earlier reward is "good"' in found[junk.index("good")]["old"]["reason"]


def test_a_column_in_a_spreadsheet():
    text = "\ufeffResponse;Answer;Old Reward\r\n"
    text += "\\boxed{2};2;1\r\n\\boxed{2};2;0,5\r\n\\boxed{3};2;\r\n"
    found = changes(text, "--against-column", "old reward")
    assert [(c["line"], c["kind"], c["old"]["reward"]) for c in found] == [
        (3, "partial_credit", 0.5),
        (4, "error_old", None),
    ]


@pytest.mark.parametrize("text", [json_lines([RIGHT]), "response,ground_truth\n\\boxed{2},2\n"])
def test_a_missing_column_is_named(text):
    process = diff(text, "--against-column", "was")
    assert process.returncode == 1
    assert b'no column "was"' in process.stdout + process.stderr


def test_the_file_has_every_disagreement_with_the_results_of_score(tmp_path):
    text = numbered_rows(3000)
    out = tmp_path / "changes.jsonl"
    process = diff(text, "--against", "verl-math", "-o", out, "--examples", 2)
    found = read_json_lines(out.read_text())
    old, new = (
        read_json_lines(run("score", "-", "--scorer", scorer, stdin=text).stdout)
        for scorer in ("verl-math", "math")
    )
    assert process.returncode == 0
    assert [({"id": c["id"]} | c["old"], {"id": c["id"]} | c["new"]) for c in found] == [
        (a, b) for a, b in zip(old, new, strict=True) if a["reward"] != b["reward"]
    ]
    assert [c["line"] for c in found] == list(range(1, 3000, 2))
    assert found[1]["ground_truth"] == "\\sqrt{4}"
    assert b"\n1500 gained_same_answer" in process.stdout
    assert process.stdout.count(b"\n  line ") == 2


def test_one_change_in_many_rows_is_not_rounded_away():
    rows = [RIGHT | {"was": n > 0} for n in range(2500)]
    assert b"2499   99.9%" in diff(rows, "--against-column", "was").stdout


def test_examples_are_short_and_safe_on_a_terminal():
    rows = [boxed("\033[2J" + "9" * 500, "\033]0;x\n" + "é" * 500) | {"was": 1}]
    report = diff(rows, "--against-column", "was").stdout.decode()
    assert "\n1 lost" in report
    assert "\033" not in report
    assert max(map(len, report.splitlines())) < 100


def test_the_output_is_whole_or_absent_and_never_the_input(tmp_path):
    rows, out = tmp_path / "rows.jsonl", tmp_path / "out.jsonl"
    rows.write_text(json_lines([RIGHT]))
    assert run("diff", rows, "--against", "math", "-o", rows).returncode == 2
    assert json.loads(rows.read_text()) == RIGHT

    out.write_text("earlier")
    cut = gzip.compress(numbered_rows(3000))[:-100]
    process = diff(cut, "--against", "verl-math", "-o", out)
    assert (process.returncode, process.stdout) == (1, b"")
    assert out.read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == [out, rows]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "either --against SCORER or --against-column NAME"),
        (["--against", "math", "--against-column", "was"], "either --against"),
        (["--against-column", "was", "--against-option", "require_box"], "needs --against"),
        (["--against", "maths"], "the old side: "),
        (["--against", "math", "--option", "colour=red"], "the new side: "),
        (["--against", "math", "--examples", "-1"], "--examples must be a whole number"),
        (["--against", "math", "--examples", ""], "--examples must be a whole number"),
    ],
)
def test_misuse(flags, message):
    process = diff([RIGHT], *flags)
    assert (process.returncode, process.stdout) == (2, b"")
    assert message in process.stderr.decode()


def test_help():
    process = run("diff", "--help")
    assert process.returncode == 0
    assert b"--against-column NAME" in process.stdout
    assert b"--data-source-column NAME" in process.stdout
