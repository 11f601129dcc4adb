"""What `make install` gives a C program."""

import re
import subprocess

import pytest
import rollyard

from tests.support.cluster import ENVIRONMENT, ROOT

MANUAL = (ROOT / "docs/c-library.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    environment = ENVIRONMENT | {"ROLLYARD_NO_INSTALL": "1"}
    subprocess.run(["make", "install", f"PREFIX={path}"], cwd=ROOT, env=environment, check=True)
    return path


def shell(prefix, script, directory=None):
    paths = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}
    return subprocess.check_output(
        ["sh", "-ec", script], cwd=directory or prefix, env=ENVIRONMENT | paths, text=True
    )


def test_the_manuals_example_builds_and_prints_what_it_shows(prefix, tmp_path):
    (tmp_path / "example.c").write_text(block("c"))
    assert shell(prefix, block("sh"), tmp_path) == block("text")
    assert re.search(r"NEEDED +librollyard\.so\.0", shell(prefix, "objdump -p example", tmp_path))
    assert shell(prefix, "pkg-config --modversion rollyard").strip() == rollyard.__version__


def test_exactly_the_headers_functions_are_exported(prefix):
    header = (prefix / "include/rollyard.h").read_text()
    exported = shell(prefix, "nm -D --defined-only --format=just-symbols lib/librollyard.so")
    assert set(exported.split()) == set(re.findall(r"(rollyard_\w+)\(", header))
