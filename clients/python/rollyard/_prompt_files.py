"""Prompts from files, through the command's own reader."""

import json
import os
import subprocess
import tempfile
from collections.abc import Generator, Iterable, Mapping
from typing import Any

from rollyard._command import COMPLAINT, environment, program

StrPath = str | os.PathLike[str]

COLUMN_FLAGS = {
    "prompt": "--prompt-column",
    "ground_truth": "--gold-column",
    "id": "--id-column",
    "scorer": "--scorer-column",
    "options": "--options-column",
}


def with_columns(message: str) -> str:
    """The command's or a manager's message, with each column's flag as Python spells it."""
    for field, flag in COLUMN_FLAGS.items():
        message = message.replace(f"with {flag}", f'with columns={{"{field}": NAME}}')
    return message


def read_prompts(
    paths: StrPath | Iterable[StrPath],
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    for_episodes: bool = False,
) -> Generator[dict[str, Any], None, None]:
    """Yields the rows of files or directories of shards, as `rollyard prompts` prints them.

    With `for_episodes`, a row needs no gold.
    Raises ValueError on reaching a file that cannot be read.
    """
    command = [os.fspath(program()), "prompts", *(["--for-episodes"] if for_episodes else [])]
    for field, name in (columns or {}).items():
        if field not in COLUMN_FLAGS:
            raise ValueError(f"columns may name {', '.join(COLUMN_FLAGS)}, but not {field!r}")
        command += [COLUMN_FLAGS[field], name]
    if encoding is not None:
        command += ["--encoding", encoding]
    several = [paths] if isinstance(paths, str | os.PathLike) else paths
    return _rows([*command, "--", *(os.fspath(path) for path in several)])


def _rows(command: list[str]) -> Generator[dict[str, Any], None, None]:
    with (
        tempfile.TemporaryFile("w+", errors="replace") as complaints,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=complaints, env=environment()
        ) as process,
    ):
        assert process.stdout
        try:
            yield from (json.loads(line) for line in process.stdout if line.endswith(b"\n"))
            status = process.wait()
        finally:
            process.kill()
        if status:
            complaints.seek(0)
            said = with_columns(complaints.read().strip().removeprefix(COMPLAINT))
            raise ValueError(said or f"the process that reads the prompts ended with {status}")
