"""Scoring in this process. The GIL is released meanwhile, so threads score side by side."""

import atexit
import os
import sys
import threading
from collections.abc import Iterable
from typing import Any

from rollyard._environment import variable
from rollyard._errors import ScoringError
from rollyard._native import Facilities, Scorer
from rollyard._result import Result
from rollyard._rows import Options, Rewards, column, option_strings, rewards_text, rows_json

_KEPT_SCORERS = 16
_VARIABLES = tuple(f"ROLLYARD_{start}" for start in ("ALLOW_CODE", "CODE_", "PYTHON", "REWARD"))

_made: dict[tuple[object, ...], Facilities] = {}


class _Shelf(threading.local):
    """A thread's idle scorers, the least recently used first. They remember parsed golds."""

    def __init__(self) -> None:
        self.scorers: dict[tuple[object, ...], Scorer] = {}


_shelf = _Shelf()


def _facilities(allow_code: bool | None, rewards: str | None) -> Facilities | None:
    """Callers with the same settings share them. None if nothing is asked for.

    Their sandbox and reward workers are not started until a row needs them.
    """
    variables = {
        name: value for name, value in os.environ.items() if value and name.startswith(_VARIABLES)
    }
    code = "true" if allow_code else None
    if allow_code is None:
        code = variable("ALLOW_CODE")
    if rewards is None:
        rewards = variable("REWARDS")
    if not code and not rewards:
        return None
    python = variable("PYTHON") or sys.executable or ""
    settings = f"allow_code={code or ''}", f"rewards={rewards or ''}", f"python={python}"
    key = *settings, *sorted(variables.items())
    return _made.get(key) or _made.setdefault(key, Facilities(settings))


@atexit.register
def _stop() -> None:
    for made in list(_made.values()):
        made.stop()


def _open(
    name: str, options: tuple[str, ...], allow_code: bool | None, rewards: str | None
) -> Scorer:
    if allow_code not in (None, True, False):  # The text "false" must not turn it on.
        raise TypeError(f"allow_code must be True or False, not {allow_code!r}")
    shared = _facilities(allow_code, rewards)
    return Scorer(name, options, shared) if shared else Scorer(name, options)


def _score(
    name: str,
    options: Options,
    allow_code: bool | None,
    rewards: Rewards,
    responses: tuple[Any, ...],
    golds: tuple[Any, ...],
    others: tuple[Iterable[Any] | None, ...] = (),
) -> list[Result]:
    key = (
        name,
        option_strings(options),
        allow_code,
        None if rewards is None else rewards_text(rewards),
    )
    scorers = _shelf.scorers
    # Off the shelf while in use, since a signal handler or a finalizer may score too.
    scorer = scorers.pop(key, None) or _open(*key)
    try:
        results = None if others else scorer.score_pairs(responses, golds)
        if results is None:
            results = scorer.score_json(tuple(rows_json(responses, golds, *others)))
        return results
    finally:
        scorers[key] = scorer
        if len(scorers) > _KEPT_SCORERS:
            del scorers[next(iter(scorers))]


def score(
    responses: Iterable[Any],
    golds: Iterable[Any],
    *,
    scorer: str = "math",
    options: Options = None,
    data_sources: Iterable[Any] | None = None,
    prompts: Iterable[Any] | None = None,
    extra_infos: Iterable[Any] | None = None,
    row_options: Iterable[Options] | None = None,
    allow_code: bool | None = None,
    rewards: Rewards = None,
) -> list[Result]:
    """A result for each response, in order. A row that cannot be scored has the status "error".

    A response is text or chat messages. A gold is text, a number, or a list of acceptable answers.
    `row_options` has each row's own options, or None, which are laid over `options`.
    `allow_code` lets responses' programs run, in a sandbox. `rewards` maps scorers' names to
    "file.py:function". They default to ROLLYARD_ALLOW_CODE and ROLLYARD_REWARDS.
    """
    is_plain = (
        data_sources is None and prompts is None and extra_infos is None and row_options is None
    )
    others = () if is_plain else (data_sources, prompts, extra_infos, row_options)
    responses, golds = column("responses", responses), column("golds", golds)
    return _score(scorer, options, allow_code, rewards, responses, golds, others)


def verify(
    gold: Any,
    response: Any,
    *,
    scorer: str = "math",
    options: Options = None,
    allow_code: bool | None = None,
    rewards: Rewards = None,
) -> bool:
    """Whether the response is correct. Raises ScoringError if the row cannot be scored."""
    (result,) = _score(scorer, options, allow_code, rewards, (response,), (gold,))
    if result.status == "error":
        raise ScoringError(result.reason)
    return result.status == "correct"
