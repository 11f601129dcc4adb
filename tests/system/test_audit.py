"""rollyard audit: which golds are listed, and that the math scorer bears the findings out."""

import pytest

from tests.support.command import boxed, json_lines, read_json_lines, run, score, statuses

GOLDS = {
    "fine": [
        0,
        "\\frac{1}{2}",
        "-x",
        "5 apples",
        "two thirds",
        "no solution",
        "C",
        "(B) Paris",
        "ABD",
        "A, C",
        "Ann has 12 + 9 = <<12+9=21>>21 roses.\n#### 21",
        "Three of six faces are even; so it is $\\boxed{\\frac12}$!",
        ["one in two", "1/2"],
    ],
    "empty": [None, float("nan"), "", " \n", "nan", "$$", "\\text{ }", [], [None], ["5", ""]],
    "placeholder": ["N/A", " none ", "null", "Unknown", "?", "-", "\\text{N/A}", "#REF!", [5, "?"]],
    "text": ["Paris", "\\text{east}", "red, blue", "5 + \\what", "\\frac{1}{", ["Rome", "Roma"]],
    "too_large": ["1" * 33000, "(" * 100 + "1" + ")" * 100, list(range(257))],
    "unreadable": [{"target": ["Paris"]}],
}


def audit(text, *flags):
    process = run("audit", "-", *flags, stdin=text)
    return process, read_json_lines(process.stdout)


def rows_of(golds):
    return json_lines({"prompt": "?", "ground_truth": gold} for gold in golds)


@pytest.mark.parametrize("kind", GOLDS)
def test_kinds(kind):
    golds = GOLDS[kind]
    process, findings = audit(rows_of(golds))
    expected = [] if kind == "fine" else [(n, kind) for n in range(len(golds))]
    assert [(finding["id"], finding["kind"]) for finding in findings] == expected
    assert process.returncode == (kind == "unreadable")
    assert process.stderr.decode().splitlines()[1].split()[:2] == [kind, str(len(golds))]


def test_the_limits_and_the_worked_solutions_are_the_scorers():
    pairs = [
        ("1" * 32769, "1"),
        (list(range(257)), "1"),
        (list(range(256)), "1"),
        ("$$", "1"),
        (GOLDS["fine"][10], "42/2"),
        (GOLDS["fine"][11], "0.5"),
        ("ABD", "D, A, B"),
    ]
    _, findings = audit(rows_of(gold for gold, _ in pairs))
    listed = {finding["id"] for finding in findings}
    assert statuses(score([boxed(*pair) for pair in pairs])) == [
        "error" if n in listed else "correct" for n in range(len(pairs))
    ]


def test_a_finding_says_where_and_why():
    rows = [
        {"id": "a", "reward_model": {"ground_truth": "4"}},
        {"id": "b", "reward_model": {"ground_truth": ["4", " "]}},
        {"id": 7, "reward_model": {"ground_truth": "5 + \\what"}},
    ]
    assert audit("\n" + json_lines(rows))[1] == [
        {
            "id": "b",
            "line": 3,
            "kind": "empty",
            "ground_truth": ["4", " "],
            "reason": "answer 2 of 2: it is blank",
        },
        {
            "id": 7,
            "line": 4,
            "kind": "text",
            "ground_truth": "5 + \\what",
            "reason": 'it does not parse: expected a value at "\\what"',
        },
    ]


def test_a_broken_row_is_unreadable_and_does_not_stop_the_rest():
    text = (
        '{"answer": 1}\n{"answer": null, oops\n{"other": 1}\n{"answer": "\\pi"}\n{"answer": ""}\n'
    )
    process, findings = audit(text)
    assert process.returncode == 1
    assert [finding["kind"] for finding in findings] == ["unreadable"] * 3 + ["empty"]
    assert "--gold-column" in findings[1]["reason"]


def test_only_the_gold_column_matters():
    row = {"response": None, "completion": "a", "output": "b", "answer": "4"}
    process, findings = audit(json_lines([row]))
    assert (process.returncode, findings) == (0, [])


def test_a_spreadsheet_with_named_columns():
    text = "No,Problem,Final\r\n1,1+1?,2\r\n2,2+2?,\r\n3,3+3?,#N/A\r\n4,4+4?,['8']\r\n"
    _, findings = audit(text, "--gold-column", "final", "--id-column", "no")
    assert [(finding["id"], finding["line"], finding["kind"]) for finding in findings] == [
        ("2", 3, "empty"),
        ("3", 4, "placeholder"),
        ("4", 5, "text"),
    ]
    assert "a Python list" in findings[2]["reason"]


def test_misuse_help_and_a_missing_file(tmp_path):
    assert run("audit").returncode == 2
    assert run("audit", "-", "--scorer", "math").returncode == 2
    assert b"--gold-column NAME" in run("audit", "--help").stdout
    process = run("audit", tmp_path / "absent.jsonl")
    assert process.returncode == 1
    assert b"absent.jsonl" in process.stderr
