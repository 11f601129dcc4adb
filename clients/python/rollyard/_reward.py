"""What the trainers' adapters share: where to score, by what, and what an error becomes."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rollyard._environment import variable
from rollyard._errors import ScoringError
from rollyard._result import Result
from rollyard._rows import Rewards, rewards_text
from rollyard.client import Client

ERROR_POLICIES = ("raise", "none", "lowest")

# The arguments of Grader.configured, for trainers that take them from a configuration.
SETTINGS = ("scorer", "options", "on_error", "url", "allow_code", "rewards", "extras")


def _options_of_environment() -> dict[str, Any]:
    text = variable("OPTIONS") or "{}"
    try:
        options = json.loads(text)
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise ValueError(f'ROLLYARD_OPTIONS must be a JSON object, such as {{"round": 6}}: {text}')
    return options


def _extra_keys(extras: Sequence[str] | str | None) -> tuple[str, ...]:
    if extras is None:
        extras = variable("EXTRAS") or ()
    return tuple(extras.replace(",", " ").split() if isinstance(extras, str) else extras)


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
    allow_code: bool | None = None
    rewards: str | None = None
    extras: tuple[str, ...] = ()

    @classmethod
    def configured(
        cls,
        scorer: str | None = None,
        options: Mapping[str, Any] | None = None,
        on_error: str | None = None,
        url: str | None = None,
        allow_code: bool | None = None,
        rewards: Rewards = None,
        extras: Sequence[str] | str | None = None,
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
        if options is None and chosen and scorer:
            # The variable serves all of a process's rewards, whichever scorers they name.
            chosen.setdefault("allow_unused_options", True)
        if on_error == "lowest":
            chosen["on_error"] = "lowest"
        scorer = scorer or variable("SCORER") or default_scorer
        url = variable("URL") if url is None else url
        return cls(
            scorer, chosen, on_error, url, allow_code, rewards_text(rewards), _extra_keys(extras)
        )

    def score(self, responses: Sequence[Any], golds: Sequence[Any], **columns: Any) -> list[Result]:
        """As rollyard.score. A reward is None only under on_error=none."""
        if self.url:
            score: Callable[..., list[Result]] = _client(self.url, variable("TOKEN")).score
        else:
            from rollyard import _scoring  # A remote user needs no native library.

            score = _scoring.score
            columns |= {"allow_code": self.allow_code, "rewards": self.rewards}
        results = score(responses, golds, scorer=self.scorer, options=self.options, **columns)
        for gold, result in zip(golds, results, strict=True):
            if result.reward is None and self.on_error != "none":
                hint = "; see on_error" if self.on_error == "raise" else ""
                raise ScoringError(
                    f"{self.scorer} could not score a sample whose gold is {gold!r:.200}: "
                    f"{result.reason}{hint}"
                )
        return results

    def chosen_extras(self, result: Result) -> dict[str, Any]:
        """The same keys for every row, as trainers need. Lists and dicts become JSON text."""
        values = {key: (result.extras or {}).get(key) for key in self.extras}
        return {
            key: json.dumps(value) if isinstance(value, list | dict) else value
            for key, value in values.items()
        }


def accuracy(result: Result) -> float | None:
    """What verl and slime log as acc: the score, except that DAPO's -1 is 0.

    Of a weighted sum it is the first part's, so that credit for the format is no accuracy.
    A reward function may give its own.
    """
    if result.extras and isinstance(own := result.extras.get("acc"), int | float):
        return float(own)
    reward = next(iter(result.parts.values())) if result.parts else result.reward
    return None if reward is None else max(reward, 0.0)


def prediction(result: Result) -> str:
    if result.extras and (own := result.extras.get("pred")) is not None:
        return str(own)
    return "[INVALID]" if result.extracted is None else result.extracted
