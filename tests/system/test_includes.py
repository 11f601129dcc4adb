"""Includes flow one way between the folders of the source."""

import re

import pytest

from tests.support.cluster import ROOT

SERVICES = sorted(folder.name for folder in ROOT.glob("services/*"))
SCORERS = ["reward-verifier/scorers"]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("common", SERVICES),
        *[(f"services/{own}", [other for other in SERVICES if other != own]) for own in SERVICES],
        ("services/reward-verifier/core", SCORERS),
        ("services/reward-verifier/sandbox", SCORERS),
        ("services/reward-verifier/workers", SCORERS),
    ],
)
def test_a_folder_includes_nothing_that_builds_on_it(folder, forbidden):
    include = re.compile(rf'#include "(services/)?({"|".join(forbidden)})/')
    sources = list((ROOT / folder).rglob("*.[ch]"))
    assert sources
    assert [path for path in sources if include.search(path.read_text())] == []
