"""The rules, planes and move labels that self-play uses. docs/games.md describes them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, SupportsIndex

from rollyard import _native

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["NAMES", "Game", "Move", "Outcome", "Position"]

NAMES = tuple(_native.game_names())

# Its text (UCI, SAN, or a column's number from 1), or its index in the policy.
Move = str | SupportsIndex


@dataclass(frozen=True)
class Outcome:
    value: int
    """For the player who would move: -1, 0 or 1."""

    result: int
    """The same for the first player."""

    reason: str


class Game:
    """A game's network takes planes of `shape`, and gives a logit for each of `labels`."""

    def __init__(self, name: str) -> None:
        start = _native.Position(name, None)
        self.name, self.shape = start.describe_game()
        self.labels = tuple(start.labels())
        self.policy_size = len(self.labels)

    def position(self, fen: str | None = None, moves: str | Iterable[Move] = ()) -> Position:
        """The start, or `fen`, after `moves`. In a single text, spaces part the moves."""
        state = _native.Position(self.name, fen)
        for number, move in enumerate(moves.split() if isinstance(moves, str) else moves, 1):
            try:
                state = state.play(move)
            except ValueError as error:
                raise ValueError(f"move {number}: {error}") from None
        return Position(self, fen, state)

    def __reduce__(self) -> tuple[object, ...]:
        return Game, (self.name,)

    def __repr__(self) -> str:
        return f"Game({self.name!r})"


class Position:
    """Made by Game.position(), and never changed. A move that is not legal is a ValueError."""

    __slots__ = ("_fen", "_state", "game")

    def __init__(self, game: Game, fen: str | None, state: _native.Position) -> None:
        self.game = game
        self._fen = fen
        self._state = state

    @property
    def ply(self) -> int:
        """The first player moves at even ones."""
        return self._state.ply()

    @property
    def key(self) -> int:
        """A 64-bit hash of all that is in the planes."""
        return self._state.key()

    def planes(self) -> NDArray[np.float32]:
        """The network's input, as a new array. Only this needs NumPy."""
        import numpy as np

        return np.frombuffer(self._state.planes(), np.float32).reshape(self.game.shape)

    def legal_moves(self) -> dict[str, int]:
        """Each move's text, with its index in the policy. It is empty when the game is over."""
        return dict(self._state.legal_moves())

    def play(self, move: Move) -> Position:
        return Position(self.game, self._fen, self._state.play(move))

    def index(self, move: Move) -> int:
        return self._state.name_move(move)[0]

    def text(self, move: Move) -> str:
        """UCI, or a column's number."""
        return self._state.name_move(move)[1]

    def san(self, move: Move) -> str:
        """In a game without SAN, the same as text()."""
        return self._state.name_move(move)[2]

    def phase(self, count: int = 3, rule: Literal["material", "move-count"] = "material") -> int:
        """Which of `count` networks would get this position, from 0."""
        if rule not in ("material", "move-count"):
            raise ValueError(f"the phase rule must be material or move-count, not {rule!r}")
        return self._state.phase(count, rule == "move-count")

    def outcome(self) -> Outcome | None:
        """None while the game goes on."""
        if (ending := self._state.ending()) is None:
            return None
        value, reason = ending
        return Outcome(value, -value if self.ply % 2 else value, reason)

    def __reduce__(self) -> tuple[object, ...]:
        return Game.position, (self.game, self._fen, self._state.history())

    def __repr__(self) -> str:
        return f"<{self.game.name} position at ply {self.ply}>"
