"""Reads the tables of cases in tests/system/cases, for the tests and as seeds for fuzzing."""

from dataclasses import dataclass, field
from pathlib import Path

CASES = Path(__file__).parents[1] / "system" / "cases"


@dataclass
class Section:
    name: str
    status: str
    flags: list[str]
    rows: list[dict[str, str]] = field(default_factory=list)


def read_sections() -> list[Section]:
    sections: list[Section] = []
    for table, form in (("answers", "\\boxed{%s}"), ("responses", "%s"), ("commitments", "%s")):
        for line in (CASES / f"{table}.txt").read_text(encoding="utf-8").splitlines():
            if not line or line.startswith("# "):
                continue
            if " <=> " in line:
                gold, response = line.replace("⏎", "\n").split(" <=> ")
                sections[-1].rows.append({"ground_truth": gold, "response": form % response})
            else:
                status, *flags = line.strip("[]").split()
                sections.append(Section(f"{table} {line}", status, flags))
    return sections
