"""Lets the command read Parquet, by streaming it through pyarrow into the standard input."""

import contextlib
import decimal
import json
import os
import subprocess
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rollyard._command import BAD_USAGE, COMPLAINT, FAILED, is_parquet

# Whether each reads responses. The others want a prompt's row once.
COMMANDS = {"score": True, "diff": True, "audit": False, "rollout": False}
OUTPUT_FLAGS = ("-o", "--output", "--sft")
BATCH_ROWS = 256
BUFFER_SIZE = 1024 * 1024
GZIP = 16 + zlib.MAX_WBITS
KILLED = 128


def run(program: str | Path, arguments: Sequence[str]) -> int | None:
    """Runs `program COMMAND ...`, and gives its exit status; or None if FILE is not Parquet."""
    if not arguments or arguments[0] not in COMMANDS or {"-h", "--help"} & set(arguments):
        return None
    place = _find_input(arguments)
    if place is None:
        return None
    path = arguments[place]
    for flag, output in _given(arguments, OUTPUT_FLAGS):
        if Path(output).exists() and Path(output).samefile(path):
            return complain(f"{flag} is the input file, which would be lost", BAD_USAGE)
    if any(_given(arguments, ["--encoding"])):
        return complain(f"--encoding is for text files, and {path} is Parquet", BAD_USAGE)
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        return complain(f"{path} is a Parquet file. To read it: pip install 'rollyard[parquet]'")
    try:
        with (
            Path(path).open("rb") as source,
            pyarrow.parquet.ParquetFile(
                source, buffer_size=BUFFER_SIZE, page_checksum_verification=True
            ) as file,
        ):
            command = [os.fspath(program), *arguments[:place], "-", *arguments[place + 1 :]]
            earlier = [column for _, column in _given(arguments, ["--against-column"])]
            return _feed(command, _lines(file, COMMANDS[arguments[0]], earlier))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        return complain(f"cannot read {path} as Parquet: {str(error).strip()}")


def complain(message: str, status: int = FAILED) -> int:
    print(COMPLAINT + message, file=sys.stderr)
    return status


def _find_input(arguments: Sequence[str]) -> int | None:
    for place in range(1, len(arguments)):
        if arguments[place - 1] not in OUTPUT_FLAGS and is_parquet(arguments[place]):
            return place
    return None


def _given(arguments: Sequence[str], flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each use of one of the flags, with its value."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=True):
        flag, equals, value = argument.partition("=")
        if flag in flags:
            yield flag, value if equals else following


def _feed(command: list[str], pieces: Iterable[bytes]) -> int:
    # The gzip frame compresses nothing. Its trailer tells the input's end from this process's
    # death, after which the program would otherwise commit half of the results.
    frame = zlib.compressobj(0, wbits=GZIP)
    process = subprocess.Popen(command, stdin=subprocess.PIPE)
    assert process.stdin
    try:
        with contextlib.suppress(BrokenPipeError):  # The program has said why it stopped.
            process.stdin.write(frame.flush(zlib.Z_SYNC_FLUSH))
            process.stdin.flush()
            for piece in pieces:
                process.stdin.write(frame.compress(piece))
            process.stdin.write(frame.flush())
            process.stdin.close()
    except BaseException as cause:
        process.terminate()
        if not isinstance(cause, KeyboardInterrupt):
            raise
    finally:
        with contextlib.suppress(BrokenPipeError):
            process.stdin.close()
        status = await_end(process)
    return status


def await_end(process: "subprocess.Popen[bytes]") -> int:
    """Ctrl-C reaches the program too, which then says how to go on."""
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            status = process.wait()
            return status if status >= 0 else KILLED - status


def _is_binary(kind: Any) -> bool:
    """Bytes, or lists of what holds any, such as images. A struct keeps its other fields."""
    if hasattr(kind, "value_type"):
        item = kind.value_type
        return _is_binary(item) or any(
            _is_binary(item.field(number).type) for number in range(item.num_fields)
        )
    return "binary" in str(kind).partition("<")[0]


def _with_floats_as(kind: Any, replacement: Any) -> Any:
    import pyarrow

    if pyarrow.types.is_struct(kind):
        fields = [field.with_type(_with_floats_as(field.type, replacement)) for field in kind]
        return pyarrow.struct(fields)
    if pyarrow.types.is_list(kind):
        item = kind.value_field
        return pyarrow.list_(item.with_type(_with_floats_as(item.type, replacement)))
    return replacement if pyarrow.types.is_float32(kind) else kind


def _values(column: Any) -> list[Any]:
    """A 32-bit gold of 0.1 goes by way of text, or it would become 0.10000000149."""
    import pyarrow

    as_text = _with_floats_as(column.type, pyarrow.string())
    if as_text != column.type:
        column = column.cast(as_text).cast(_with_floats_as(column.type, pyarrow.float64()))
    if pyarrow.types.is_map(column.type):
        return [None if pairs is None else dict(pairs) for pairs in column.to_pylist()]
    return list(column.to_pylist())


def _plain(value: object) -> str | None:
    if isinstance(value, bytes):
        return None
    return format(value, "f") if isinstance(value, decimal.Decimal) else str(value)


def _samples(row: dict[str, Any], number: int, earlier: Sequence[str]) -> Iterator[dict[str, Any]]:
    """verl writes all the responses to a prompt in one row. A list of messages is one response.

    The columns of `earlier` rewards may have an item for each response too.
    """
    texts = row.get("responses")
    if "response" in row or not isinstance(texts, list) or not any(type(t) is str for t in texts):
        yield row
        return
    rewards = [key for key in earlier if type(row.get(key)) is list and len(row[key]) == len(texts)]
    name = number if row.get("id") is None else row["id"]
    for sample, text in enumerate(texts):
        own = {key: row[key][sample] for key in rewards}
        yield {"group": number} | row | own | {"id": f"{name}/{sample}", "responses": text}


def _lines(file: Any, reads_responses: bool, earlier: Sequence[str] = ()) -> Iterator[bytes]:
    # A rollout must see that a prompt has media, to refuse it.
    media = () if reads_responses else ("image", "video", "audio")
    names = [
        f.name
        for f in file.schema_arrow
        if f.name.lower().startswith(media) or not _is_binary(f.type)
    ]
    if not names:
        raise ValueError("all of its columns are binary")
    encode = json.JSONEncoder(default=_plain).encode
    number = 0
    for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
        keys = batch.schema.names
        for values in zip(*map(_values, batch.columns), strict=True):
            row = dict(zip(keys, values, strict=True))
            rows = _samples(row, number, earlier) if reads_responses else [row]
            yield "".join(encode(each) + "\n" for each in rows).encode()
            number += 1
    if number != file.metadata.num_rows:
        raise ValueError(f"only {number} of its {file.metadata.num_rows} rows are there")
