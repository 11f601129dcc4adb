"""Lets the command write Parquet: the program writes JSON Lines, which pyarrow converts."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rollyard._command import BAD_USAGE, COMPLAINT, FAILED, environment

# The flags that name a file of JSON Lines.
FLAGS = {"score": ("-o", "--output"), "diff": ("-o", "--output"), "rollout": ("--sft",)}
GROUP_ROWS = 16384
KILLED = 128

# These stay JSON: as structs, each tool would get the parameters of all the others, as nulls.
SCHEMA_COLUMNS = ("tools",)


def run(program: str | Path, arguments: Sequence[str]) -> int | None:
    """Runs `program COMMAND ...`, and gives its exit status; or None if it writes no Parquet."""
    found = _find_output(arguments)
    if found is None:
        return None
    place, prefix = found
    name = arguments[place].removeprefix(prefix)
    target = Path(name).resolve()
    others = [*arguments[1:place], *arguments[place + 1 :]]
    if any(_is_same_file(target, each) for each in others):
        return _complain(f"{name} is the input file, which would be lost", BAD_USAGE)
    try:
        import pyarrow
    except ImportError:
        return _complain(f"to write {name}: pip install 'rollyard[parquet]'")
    try:
        # Beside the target, so that the finished file can be renamed into its place.
        with tempfile.TemporaryDirectory(prefix=".rollyard-", dir=target.parent) as folder:
            lines, draft = Path(folder, "lines.jsonl"), Path(folder, "draft")
            changed = [*arguments[:place], f"{prefix}{lines}", *arguments[place + 1 :]]
            status = _run_program(program, changed)
            if lines.exists():  # The program writes it whole or not at all.
                _convert(lines, draft)
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
            return status
    except (pyarrow.ArrowException, OSError) as error:
        return _complain(f"cannot write {name}: {getattr(error, 'strerror', 0) or error}")


def _complain(message: str, status: int = FAILED) -> int:
    print(COMPLAINT + message, file=sys.stderr)
    return status


def _is_same_file(target: Path, argument: str) -> bool:
    try:
        return target.samefile(argument)
    except OSError:  # Most arguments name no file.
        return False


def _find_output(arguments: Sequence[str]) -> tuple[int, str] | None:
    """The index of the argument with the file's name, and what stands before the name in it."""
    if not arguments or {"-h", "--help"} & set(arguments):
        return None
    found = None
    for place, argument in enumerate(arguments):
        flag, equals, _ = argument.partition("=")
        if flag in FLAGS.get(arguments[0], ()):
            found = (place, flag + equals) if equals else (place + 1, "")
    name = arguments[found[0]] if found and found[0] < len(arguments) else ""
    return found if name.lower().endswith(".parquet") else None


def _run_program(program: str | Path, arguments: Sequence[str]) -> int:
    """Ctrl-C reaches the program too, which then says how to go on."""
    process = subprocess.Popen([program, *arguments], env=environment())
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            status = process.wait()
            return status if status >= 0 else KILLED - status


def _groups(lines: Path) -> Iterator[list[dict[str, Any]]]:
    with lines.open("rb") as file:
        while group := [json.loads(line) for line in itertools.islice(file, GROUP_ROWS)]:
            yield group


def _column_types(lines: Path) -> dict[str, Any]:
    """None for a column whose values have no Parquet type in common, such as ids 7 and "a"."""
    import pyarrow

    types: dict[str, Any] = {}
    for group in _groups(lines):
        for key in dict.fromkeys(key for row in group for key in row):
            if types.setdefault(key, pyarrow.null()) is None:
                continue
            try:
                own = pyarrow.array([row.get(key) for row in group]).type
                both = [pyarrow.schema({key: kind}) for kind in (types[key], own)]
                types[key] = pyarrow.unify_schemas(both, promote_options="permissive")[0].type
            except (pyarrow.ArrowException, OverflowError):
                types[key] = None
    return {
        key: None if "struct<>" in str(kind) or key in SCHEMA_COLUMNS else kind
        for key, kind in types.items()
    }


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _convert(lines: Path, path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    types = _column_types(lines)
    texts = [key for key, kind in types.items() if kind is None]
    schema = pyarrow.schema(types | dict.fromkeys(texts, pyarrow.string()))
    with path.open("wb") as file:
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for group in _groups(lines):
                rows = [row | {key: _as_text(row.get(key)) for key in texts} for row in group]
                writer.write_table(pyarrow.Table.from_pylist(rows, schema))
        file.flush()
        os.fsync(file.fileno())
