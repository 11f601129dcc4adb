import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.cluster import ENVIRONMENT, ROOT

# Nothing of the checkout, or of the make that runs these tests, may reach an installed package.
CLEAN = {
    name: value
    for name, value in ENVIRONMENT.items()
    if not name.startswith(("PYTHON", "LD_", "MAKE", "MFLAGS", "FLINT_"))
}


@dataclass(frozen=True)
class Venv:
    path: Path

    def run(self, program, *arguments, stdin=None, environment=None):
        return subprocess.run(
            [self.path / "bin" / program, *arguments],
            input=stdin,
            cwd=self.path,
            env=CLEAN | (environment or {}),
            capture_output=True,
            text=True,
        )

    def output(self, program, *arguments, **settings):
        process = self.run(program, *arguments, **settings)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout


def new_venv(path):
    subprocess.run([os.environ.get("WHEEL_PYTHON", sys.executable), "-m", "venv", path], check=True)
    return Venv(path)


@pytest.fixture(scope="session")
def wheel():
    (path,) = (ROOT / "dist").glob("rollyard-*.whl")
    return path


@pytest.fixture(scope="session")
def from_wheel(wheel, tmp_path_factory):
    venv = new_venv(tmp_path_factory.mktemp("wheel"))
    venv.output("pip", "install", "--no-index", wheel)
    return venv


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    """Of the last commit."""
    venv = new_venv(tmp_path_factory.mktemp("git"))
    venv.output("pip", "install", f"git+{ROOT.resolve().as_uri()}")
    return venv


@pytest.fixture
def empty(tmp_path):
    return new_venv(tmp_path / "venv")


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)
