"""Sums gcov's counters after `make coverage`, and writes each source with its lines' counts."""

import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

PRODUCT = ("common/", "services/", "clients/")
MISSED = "#####"


def read_counts(objects: Path) -> dict[str, Counter[int]]:
    """How often each line of each source ran. A header's are summed over all that include it."""
    notes = sorted(map(str, objects.rglob("*.gcno")))
    reports = subprocess.check_output(["gcov", "--json-format", "--stdout", *notes])
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    for report in reports.splitlines():
        for source in json.loads(report)["files"]:
            name = str(Path(source["file"]))
            if name.startswith(PRODUCT):
                for line in source["lines"]:
                    counts[name][line["line_number"]] += line["count"]
    return counts


def annotate(source: str, counts: Counter[int], target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("w") as file:
        for number, text in enumerate(Path(source).read_text().split("\n")[:-1], 1):
            count = (counts[number] or MISSED) if number in counts else ""
            print(f"{count:>12} {number:5}  {text}", file=file)


def summary(name: str, files: Iterable[Counter[int]]) -> str:
    lines = [count for file in files for count in file.values()]
    missed = lines.count(0)
    return f"{1 - missed / len(lines):7.1%} {missed:6} of {len(lines):5} lines missed  {name}"


def folder_of(source: str) -> str:
    return "common" if source.startswith("common/") else "/".join(source.split("/")[:2])


def main(objects: Path) -> None:
    counts = dict(sorted(read_counts(objects).items()))
    report = objects / "report"
    shutil.rmtree(report, ignore_errors=True)
    folders = defaultdict(list)
    for source, lines in counts.items():
        annotate(source, lines, report / f"{source}.txt")
        folders[folder_of(source)].append(lines)
    by_file = (summary(source, [lines]) + "\n" for source, lines in counts.items())
    (report / "files.txt").write_text("".join(by_file))
    for folder, files in folders.items():
        print(summary(folder, files))
    print(summary("in all", counts.values()))
    print(f"Each file is in {report}/, with {MISSED} before the lines that never ran.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
