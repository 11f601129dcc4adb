import os

import pytest


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """The package reads these, and a developer's own would send the tests' rows to a cluster."""
    for name in [name for name in os.environ if name.startswith(("ROLLYARD_", "CUDA_"))]:
        if name != "ROLLYARD_TEST_DATA":
            monkeypatch.delenv(name)
