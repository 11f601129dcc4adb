"""Includes flow one way between the folders of the source, and a type's name means one thing."""

import re
from collections import Counter

import pytest

from tests.support.cluster import ROOT

SERVICES = sorted(folder.name for folder in ROOT.glob("services/*"))
SCORERS = ["reward-verifier/scorers"]
KINDS_OF_JOB = [f"rollout-manager/{folder}" for folder in ("rollouts", "selfplay", "api")]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("common", SERVICES),
        *[(f"services/{own}", [other for other in SERVICES if other != own]) for own in SERVICES],
        ("services/reward-verifier/core", SCORERS),
        ("services/reward-verifier/sandbox", SCORERS),
        ("services/reward-verifier/workers", SCORERS),
        ("services/rollout-manager/inference", [*KINDS_OF_JOB, "rollout-manager/jobs"]),
        ("services/rollout-manager/jobs", [*KINDS_OF_JOB, "rollout-manager/inference"]),
    ],
)
def test_a_folder_includes_nothing_that_builds_on_it(folder, forbidden):
    include = re.compile(rf'#include "(services/)?({"|".join(forbidden)})/')
    sources = list((ROOT / folder).rglob("*.[ch]"))
    assert sources
    assert [path for path in sources if include.search(path.read_text())] == []


def test_no_type_tag_is_defined_twice():
    tags = Counter(
        tag
        for folder in ("common", "services", "clients")
        for path in (ROOT / folder).rglob("*.[ch]")
        for tag in re.findall(r"\b(?:struct|enum|union) (ry_\w+) \{", path.read_text())
    )
    assert len(tags) > 100
    assert [tag for tag, count in tags.items() if count > 1] == []
