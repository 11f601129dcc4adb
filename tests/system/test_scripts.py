"""The scripts behind `make up`, `backup`, `restore` and `upgrade`, without Docker."""

import re

import pytest

from tests.support.cluster import ROOT
from tests.support.command import run


@pytest.mark.parametrize(
    ("before", "kept"),
    [
        (None, ""),
        ("A=1\n", "A=1\n"),
        ("# ROLLYARD_TOKEN=", "# ROLLYARD_TOKEN=\n"),
        ('ROLLYARD_TOKEN=""\n', 'ROLLYARD_TOKEN=""\n'),
    ],
)
def test_a_token_is_added_once_and_kept_private(before, kept, tmp_path):
    file = tmp_path / ".env"
    if before:
        file.write_text(before)
    for said in b"Wrote a new token to .env\n", b"":
        assert run(".env", program=ROOT / "scripts/ensure-token", cwd=tmp_path).stdout == said
        assert re.fullmatch(kept + "ROLLYARD_TOKEN=[0-9a-f]{48}\n", file.read_text())
        assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_compose_would_misread_is_left_alone(encoding, tmp_path):
    (tmp_path / ".env").write_text("ROLLYARD_TOKEN=mine\n", encoding)
    process = run(".env", program=ROOT / "scripts/ensure-token", cwd=tmp_path)
    assert process.returncode == 1
    assert b"byte order mark" in process.stderr
    assert (tmp_path / ".env").read_text(encoding) == "ROLLYARD_TOKEN=mine\n"


@pytest.mark.parametrize(("image", "builds"), [("", True), ("mine:v2", False)])
def test_make_up_does_not_build_over_a_named_image(image, builds):
    recipe = run("--dry-run", "up", f"ROLLYARD_IMAGE={image}", "--directory", ROOT, program="make")
    if not image and "ROLLYARD_IMAGE" in "".join(file.read_text() for file in ROOT.glob(".env")):
        pytest.skip("this checkout's .env names an image")
    assert (b"--build" in recipe.stdout) == builds


@pytest.mark.parametrize("script", ["backup", "restore", "upgrade"])
def test_a_script_asked_for_help_does_nothing_else(script, tmp_path):
    process = run(
        "--help", program=ROOT / "deploy" / script, cwd=tmp_path, environment={"COMPOSE": "false"}
    )
    assert process.returncode == 2
    assert f"make {script}" in process.stderr.decode()
    assert list(tmp_path.iterdir()) == []
