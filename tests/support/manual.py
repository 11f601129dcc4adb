"""The manual's pages, and the code in them."""

import re
import textwrap
from dataclasses import dataclass

from tests.support.cluster import ROOT

PAGES = [
    str(path.relative_to(ROOT))
    for pattern in ("README.md", "docs/**/*.md", "examples/**/*.md")
    for path in sorted(ROOT.glob(pattern))
]

FENCED = re.compile(r"^ *(```+|~~~+)([^`\n]*)\n(.*?)^ *\1$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page):
    text = (ROOT / page).read_text()
    return [
        Block(page, text.count("\n", 0, found.start()) + 1, found[2], textwrap.dedent(found[3]))
        for found in FENCED.finditer(text)
    ]


def prose_of(page):
    return FENCED.sub("", (ROOT / page).read_text())


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
