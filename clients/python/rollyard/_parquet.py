"""The program through which the command reads Parquet: common/rows/parquet.h has the protocol.

It runs as a script, with `responses` or `prompts`, and then any column of earlier rewards.
"""

import contextlib
import decimal
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

BATCH_ROWS = 256
BUFFER_SIZE = 1024 * 1024


def main() -> None:
    # The command decides what Ctrl-C means, and its end is this program's.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    wanted, *earlier = sys.argv[1:]
    with (
        contextlib.suppress(ConnectionError),
        open(sys.stdout.fileno(), "wb", BUFFER_SIZE, closefd=False) as out,
    ):
        _serve(sys.stdin.buffer, out, wanted == "responses", earlier)


def _serve(requests: BinaryIO, out: BinaryIO, reads_responses: bool, earlier: list[str]) -> None:
    added = 0  # The lines beyond one for each row, which must not move the later rows' numbers.
    while request := requests.readline():
        lines_before, size = map(int, request.split())
        path = Path(os.fsdecode(requests.read(size)))
        try:
            for lines in _read(path, reads_responses, earlier, lines_before - added):
                out.write(lines)
                added += lines.count(b"\n") - 1
            out.write(b"\n")
        except ValueError as error:
            out.write(f"!{' '.join(str(error).split())}\n".encode(errors="replace"))
        out.flush()


def _read(path: Path, reads_responses: bool, earlier: list[str], first: int) -> Iterator[bytes]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise ValueError("that needs pyarrow: pip install 'rollyard[parquet]'") from None
    try:
        with (
            path.open("rb") as source,
            pyarrow.parquet.ParquetFile(
                source, buffer_size=BUFFER_SIZE, page_checksum_verification=True
            ) as file,
        ):
            yield from _lines(file, reads_responses, earlier, first)
    except (pyarrow.ArrowException, OSError, OverflowError) as error:
        raise ValueError(error) from None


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


def _lines(file: Any, reads_responses: bool, earlier: Sequence[str], first: int) -> Iterator[bytes]:
    """The lines of each row. `first` is the first row's number among all the files' rows."""
    # A rollout must see that a prompt has media, to refuse it.
    media = () if reads_responses else ("image", "video", "audio")
    names = [
        f.name
        for f in file.schema_arrow
        if f.name.lower().startswith(media) or not _is_binary(f.type)
    ]
    if not names:
        raise ValueError("all of its columns are binary")
    binary = [f.name for f in file.schema_arrow if f.name in names and _is_binary(f.type)]
    encode = json.JSONEncoder(default=_plain).encode
    number = 0
    for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
        keys = batch.schema.names
        for values in zip(*map(_values, batch.columns), strict=True):
            row = dict(zip(keys, values, strict=True))
            row |= {key: "binary data" for key in binary if row[key]}
            rows = _samples(row, first + number, earlier) if reads_responses else [row]
            yield "".join(encode(each) + "\n" for each in rows).encode()
            number += 1
    if number != file.metadata.num_rows:
        raise ValueError(f"only {number} of its {file.metadata.num_rows} rows are there")


if __name__ == "__main__":
    main()
