"""The commands: output, summary, exit status and usage."""

import gzip
import os
import pty
import re
import subprocess

import pytest

from tests.support.cluster import ENVIRONMENT, ROLLYARD
from tests.support.command import boxed, json_lines, read_json_lines, run

ONE_ROW = json_lines([boxed("\\frac{1}{2}", "0.5") | {"id": "q7"}])
ONE_RESULT = (
    b'{"id": "q7", "reward": 1.0, "status": "correct", "extracted": "0.5", '
    b'"reason": "equal rationals"}\n'
)


def summary_of(rows, *flags):
    return run("score", "-", *flags, stdin=json_lines(rows)).stderr.decode()


def test_results_go_to_standard_output():
    process = run("score", "-", stdin=ONE_ROW)
    assert (process.returncode, process.stdout) == (0, ONE_RESULT)


def test_an_error_row_fails_the_run_but_keeps_the_results(tmp_path):
    process = run("score", "-", "-o", tmp_path / "out", stdin=ONE_ROW + "{\033[2J\n")
    assert process.returncode == 1
    assert len(read_json_lines((tmp_path / "out").read_text())) == 2
    assert "line 2: invalid JSON" in process.stderr.decode()
    assert re.search(r"mean reward +1\.0000", process.stderr.decode())


def test_output_replaces_the_target_of_a_link_and_keeps_its_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    assert run("score", "-", "-o", link, stdin=ONE_ROW).stdout == b""
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (ONE_RESULT, 0o600)
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_a_failed_run_leaves_the_old_output(tmp_path):
    output = tmp_path / "out"
    output.write_text("old")
    cut_short = gzip.compress((ONE_ROW * 20000).encode())[:-100]
    assert run("score", "-", "-o", output, stdin=cut_short).returncode == 1
    assert (output.read_text(), list(tmp_path.iterdir())) == ("old", [output])


def test_a_killed_run_leaves_the_old_output(tmp_path):
    output = tmp_path / "out"
    output.write_text("old")
    command = [ROLLYARD, "score", "-", "-o", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=ENVIRONMENT, bufsize=0) as process:
        # This returns only once most of it has been read, and so some of it scored.
        process.stdin.write((ONE_ROW * 50000).encode())
        process.kill()
    assert output.read_text() == "old"


def test_the_input_is_never_overwritten(tmp_path):
    rows = tmp_path / "rows"
    rows.write_text(ONE_ROW)
    assert run("score", rows, "-o", rows).returncode == 2
    assert rows.read_text() == ONE_ROW


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "/no/such/file"], "cannot open /no/such/file: No such file"),
        (["score", "/"], "is a directory; name the files"),
        (["score", "-", "-o", "/no/such/out"], "cannot write /no/such/out: No such file"),
        (["score", "-", "-o", "/dev/full"], "cannot write /dev/full: No space left"),
    ],
)
def test_failures(arguments, message):
    process = run(*arguments, stdin=ONE_ROW)
    assert process.returncode == 1
    assert message in process.stderr.decode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage: rollyard"),
        (["grade"], 'unknown command "grade"'),
        (["score"], "needs a FILE"),
        (["score", "-", "--thread", "2"], "unknown flag --thread"),
        (["score", "-", "-t"], "unknown flag -t"),
        (["score", "-", "--threads"], "--threads needs a value"),
        (["score", "-", "--threads", "0"], "from 1 to 1024"),
        (["score", "-", "--format", "xml"], "jsonl, json, csv or tsv"),
        (["score", "-", "--scorer", "nope"], "there are math, math-lenient"),
        (["score", "-", "--option", "tol=1"], 'unknown option "tol"; there are rel_tol=X'),
        (["score", "-", "--option", "rel_tol=nan"], "rel_tol must be a number"),
        (["score", "-", "--option", "require_box=maybe"], "must be true or false"),
        (["check", "5"], "needs two arguments"),
    ],
)
def test_bad_usage(arguments, message):
    process = run(*arguments)
    assert (process.returncode, process.stdout) == (2, b"")
    assert message in process.stderr.decode()


@pytest.mark.parametrize("arguments", [["--help"], ["help"], ["check", "-h"]])
def test_help(arguments):
    process = run(*arguments)
    assert process.returncode == 0
    assert b"Usage: rollyard" in process.stdout


def test_pass_at_k_is_the_unbiased_estimate():
    answers = {"a": "1000", "b": "0000", 3: "11"}
    rows = [boxed("1", digit) | {"group": name} for name in answers for digit in answers[name]]
    summary = summary_of([*rows, {"group": "a", "response": "an error row"}])
    assert re.findall(r"pass@(\d+) +([\d.]+) +over (\d+)", summary) == [
        ("1", "0.4167", "3"),
        ("2", "0.5000", "3"),
        ("4", "0.5000", "2"),
    ]


def test_the_summary_points_to_the_lenient_scorer_only_where_it_would_help():
    bare = [{"response": "So 5.", "gold": 5}]
    assert "--scorer math-lenient" in summary_of(bare)
    assert "lenient" not in summary_of([boxed("5", "5")] * 9 + bare)
    assert "lenient" not in summary_of([{"response": "", "gold": 5}], "--scorer=math-lenient")


def test_a_terminal_gets_a_progress_bar(tmp_path):
    rows = tmp_path / "rows"
    rows.write_text(ONE_ROW)
    assert b"\r" not in run("score", rows).stderr
    screen, terminal = pty.openpty()
    run("score", rows, stderr=terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.search(rb"\[#+\] 100%", shown)


def test_check_explains_both_readings():
    process = run("check", "-x+1", "-", stdin="<think>2</think>Answer: $1 - x \\cdot 1$")
    assert process.returncode == 0
    assert process.stdout.decode().splitlines() == [
        "extracted    $1 - x \\cdot 1$",
        "found in     an answer statement",
        "answer read  expression: 1 - (x * 1)",
        "gold read    expression: (-x) + 1",
        "verdict      correct, reward 1.0",
        "reason       the expressions agree at every test point",
    ]


def test_check_says_where_parsing_stopped_and_escapes_controls():
    process = run("check", "5", "\\boxed{5 + \\what\033}")
    assert process.returncode == 0
    assert 'not parsed: expected a value at "\\what"' in process.stdout.decode()
    assert b"\033" not in process.stdout
