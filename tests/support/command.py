"""Runs the built command, as a user would."""

import functools
import json
import subprocess

from tests.support.cluster import ENVIRONMENT, ROLLYARD


def run(*arguments, stdin=b"", environment=None, program=ROLLYARD, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    process = subprocess.run(
        [program, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        env=ENVIRONMENT | (environment or {}),
        timeout=300,
        **settings,
    )
    assert process.returncode in (0, 1, 2), process.stderr
    return process


def run_service(kind, *flags):
    return run(*flags, program=f"{ROLLYARD}-{kind}")


@functools.cache
def local_results(text, *flags):
    return run("score", "-", *flags, stdin=text).stdout


def numbered_rows(count):
    """Each has a result of its own, so a row that is lost, doubled or moved shows."""
    rows = (boxed(f"\\sqrt{{{n * n}}}", str(n + n % 2)) | {"id": f"r{n}"} for n in range(count))
    return json_lines(rows).encode()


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
