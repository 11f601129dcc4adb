"""Prompts as the pieces that a manager takes, one request each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rollyard._errors import ServiceError
from rollyard._jobs import Rows, checked_rows
from rollyard._prompt_files import with_columns
from rollyard._rows import to_json

# A repeated submission is compared with the job's first request, so a new size breaks repeats.
PIECE_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Piece:
    offset: int
    """The number of prompts before these."""
    rows: list[bytes]
    is_last: bool = False

    @property
    def end(self) -> int:
        return self.offset + len(self.rows)

    def body(self, members: dict[str, Any]) -> bytes:
        rest = to_json(members).encode().removeprefix(b"{")
        return b'{"prompts":[%b],%b' % (b",".join(self.rows), rest)

    def send(self, post: Callable[["Piece"], None]) -> None:
        """In halves, if the manager takes only smaller requests."""
        try:
            post(self)
        except ValueError as error:
            raise ValueError(with_columns(str(error))) from None
        except ServiceError as error:
            if error.status != 413 or len(self.rows) < 2:
                raise
            half = len(self.rows) // 2
            Piece(self.offset, self.rows[:half]).send(post)
            Piece(self.offset + half, self.rows[half:], self.is_last).send(post)


def pieces(prompts: Rows, offset: int = 0) -> Iterator[Piece]:
    """Where each ends depends only on the rows."""
    piece, size = Piece(offset, []), 0
    for row in checked_rows(prompts):
        text = to_json(row).encode()
        if piece.rows and size + len(text) > PIECE_BYTES:
            yield piece
            piece, size = Piece(piece.end, []), 0
        piece.rows.append(text)
        size += len(text)
    yield Piece(piece.offset, piece.rows, is_last=True)
