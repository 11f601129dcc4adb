"""rollyard.selfplay and rollyard.arena: the commands, with networks that may be Python's."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rollyard._child import Child
from rollyard._rows import to_json

# From planes, a float32 array [n, C, H, W], to n values and logits [n, P].
Evaluator = Callable[[Any], Sequence[Any]]
Model = str | os.PathLike[str]
Player = Model | Evaluator | Sequence[Model | Evaluator]


def selfplay(
    game: str,
    output: str | os.PathLike[str],
    *,
    model: Player | None = None,
    evaluator: Player | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Plays a network against itself, writes training data to `output`, and gives the summary.

    The network is a `model` file or an `evaluator` function; a list has one for each phase.
    `settings` are the command's flags, such as `games=100`. After a failure or an interruption the
    finished games are kept, and the same call resumes.
    """
    player = evaluator if model is None else model
    if player is None or (model is not None and evaluator is not None):
        raise ValueError("give either a model or an evaluator")
    directory = Path(output).absolute()
    _run("selfplay", {"model": player}, settings | {"game": game, "output": directory})
    summary: dict[str, Any] = json.loads((directory / "summary.json").read_bytes())
    return summary


def arena(
    game: str,
    model: Player,
    rival: Player,
    *,
    output: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Plays two networks, each a file or a function, in pairs of games with the colours swapped.

    It gives the wins, draws, losses and Elo of `model`. With `output` the games are kept there, and
    the same call resumes.
    """
    settings |= {"game": game, "output": output, "json": True}
    result: dict[str, Any] = json.loads(_run("arena", {"model": model, "rival": rival}, settings))
    return result


def _run(command: str, players: Mapping[str, Player], settings: Mapping[str, Any]) -> bytes:
    with Child() as child:
        networks = [
            f"--{role}={child.connect(network) if callable(network) else os.fspath(network)}"
            for role, player in players.items()
            for network in _phases(role, player)
        ]
        return child.run([command, *networks, *_flags(settings)])


def _phases(role: str, player: Player) -> Sequence[Model | Evaluator]:
    networks = [player] if isinstance(player, str) or not isinstance(player, Sequence) else player
    for network in networks:
        if not (callable(network) or isinstance(network, str | os.PathLike)):
            raise TypeError(f"a {role} is a path or a function, not {type(network).__name__}")
    return networks


def _flags(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        flag = "--" + key.replace("_", "-")
        if isinstance(value, list | tuple | dict):
            raise ValueError(f"{key} must be one value")
        if value is True:
            yield flag
        elif isinstance(value, str | os.PathLike):
            yield f"{flag}={os.fspath(value)}"
        elif value is not None:
            yield f"{flag}={to_json(value)}"
