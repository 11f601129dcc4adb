"""The real data sets, which are read in place."""

import gzip
import os
from pathlib import Path

import pytest

from tests.support.command import read_json_lines

DATA = Path(os.environ.get("ROLLYARD_TEST_DATA", "../shared/data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"the real data is not in {DATA}")


def load(name):
    content = (DATA / name).read_bytes()
    return read_json_lines(gzip.decompress(content) if name.endswith(".gz") else content)
