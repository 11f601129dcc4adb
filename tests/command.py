"""Runs the built command, as a user would."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
ROLLYARD = ROOT / os.environ.get("ROLLYARD", "bin/rollyard")

# The sanitizers' usual exit status, 1, is also the status for an error row.
ENVIRONMENT = os.environ | {
    f"{sanitizer}_OPTIONS": "exitcode=66" for sanitizer in ("ASAN", "UBSAN", "TSAN")
}


def run(*arguments, stdin=b"", environment=None, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    process = subprocess.run(
        [ROLLYARD, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        env=ENVIRONMENT | (environment or {}),
        timeout=300,
        **settings,
    )
    assert process.returncode in (0, 1, 2), process.stderr
    return process


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def read_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def score_text(text, *flags):
    return read_json_lines(run("score", "-", *flags, stdin=text).stdout.decode())


def score(rows, *flags):
    results = score_text(json_lines(rows), *flags)
    assert len(results) == len(rows)
    return results


def statuses(results):
    return [result["status"] for result in results]


def boxed(gold, answer):
    return {"ground_truth": gold, "response": "\\boxed{" + answer + "}"}


def mislabelled(rows, *flags):
    """The rows whose verdict is not their label."""
    results = score(rows, *flags)
    return [
        row | result
        for row, result in zip(rows, results, strict=True)
        if (result["status"] == "correct") != row["label"]
    ]
