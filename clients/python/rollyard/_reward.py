"""What the trainers' adapters share: where to score, by what, and what an error becomes."""

import asyncio
import functools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rollyard._errors import ScoringError
from rollyard._result import Result
from rollyard.client import Client

ERROR_POLICIES = ("raise", "none", "lowest")


def variable(name: str) -> str | None:
    """ROLLYARD_name. An empty one counts as unset."""
    return os.environ.get(f"ROLLYARD_{name}") or None


def _options_of_environment() -> dict[str, Any]:
    text = variable("OPTIONS") or "{}"
    try:
        options = json.loads(text)
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise ValueError(f'ROLLYARD_OPTIONS must be a JSON object, such as {{"round": 6}}: {text}')
    return options


@functools.cache
def _client(url: str, token: str | None) -> Client:
    return Client(url, token=token)


@dataclass(frozen=True)
class Grader:
    """It holds only settings, so that trainers can pickle it."""

    scorer: str
    options: dict[str, Any]
    on_error: str
    url: str | None

    @classmethod
    def configured(
        cls,
        scorer: str | None = None,
        options: Mapping[str, Any] | None = None,
        on_error: str | None = None,
        url: str | None = None,
        *,
        default_scorer: str = "math",
    ) -> "Grader":
        """What is not given comes from the environment."""
        on_error = on_error or variable("ON_ERROR") or "raise"
        if on_error not in ERROR_POLICIES:
            raise ValueError(f"on_error must be raise, none or lowest, not {on_error!r}")
        if options is not None and not isinstance(options, Mapping):
            raise ValueError(f'options must be a mapping, such as {{"round": 6}}, not {options!r}')
        chosen = _options_of_environment() if options is None else dict(options)
        if on_error == "lowest":
            chosen["on_error"] = "lowest"
        scorer = scorer or variable("SCORER") or default_scorer
        return cls(scorer, chosen, on_error, variable("URL") if url is None else url)

    def score(self, responses: Sequence[Any], golds: Sequence[Any], **columns: Any) -> list[Result]:
        """As rollyard.score. A reward is None only under on_error=none."""
        if self.url:
            score = _client(self.url, variable("TOKEN")).score
        else:
            from rollyard._scoring import score  # A remote user needs no native library.

        results = score(responses, golds, scorer=self.scorer, options=self.options, **columns)
        for gold, result in zip(golds, results, strict=True):
            if result.reward is None and self.on_error != "none":
                hint = "; see on_error" if self.on_error == "raise" else ""
                raise ScoringError(
                    f"{self.scorer} could not score a sample whose gold is {gold!r:.200}: "
                    f"{result.reason}{hint}"
                )
        return results

    async def score_async(
        self, responses: Sequence[Any], golds: Sequence[Any], **columns: Any
    ) -> list[Result]:
        return await asyncio.to_thread(self.score, responses, golds, **columns)


def accuracy(result: Result) -> float | None:
    """What verl and slime log as acc: the score, except that DAPO's -1 is 0.

    Of a weighted sum it is the first part's, so that credit for the format is no accuracy.
    """
    reward = next(iter(result.parts.values())) if result.parts else result.reward
    return None if reward is None else max(reward, 0.0)


def prediction(result: Result) -> str:
    return "[INVALID]" if result.extracted is None else result.extracted
