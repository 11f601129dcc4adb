"""An episode as its agent sees it, and what an agent may give back."""

import numbers
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, cast
from urllib.parse import quote

Json = dict[str, Any]

# The codes with which the gateway refuses a turn of an episode that has run into a limit.
LIMIT_CODES = ("max_turns_exceeded", "max_tokens_exceeded", "context_length_exceeded")

LONGEST_ERROR = 2000


@dataclass(frozen=True)
class Episode:
    """One attempt at one sample. It has nothing of the row's gold."""

    id: str
    base_url: str
    """For an OpenAI or an Anthropic client."""
    api_key: str = field(repr=False)
    """It opens nothing but this episode."""
    model: str | None = field(repr=False)
    prompt: Any = field(repr=False)
    messages: list[Json] = field(repr=False)
    """The prompt as a chat, with the job's system message."""
    tools: list[Json] | None = field(repr=False)
    """The row's own."""
    extra_info: Any = field(repr=False)
    data_source: str | None = field(repr=False)
    prompt_id: str | int
    group: int
    """The same for the episodes that are compared with each other."""
    sample: int
    attempt: int

    @classmethod
    def of_lease(cls, lease: Mapping[str, Any], manager: str) -> "Episode":
        """The manager does not know under which path a proxy serves it, and its client does."""
        values: Json = {each.name: lease.get(each.name) for each in fields(cls)}
        values["base_url"] = manager + episode_path(lease["id"])
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class Ending:
    """What an agent returns to give a reward or an error.

    A plain number or dict is not taken for that: frameworks return the model's answer as one, and
    the model would then choose its own reward.
    """

    reward: float | None = None
    response: str | None = None
    """What the scorer grades in place of the last reply, if there is no reward."""
    error: str | None = None
    retry: bool = False
    """With an error: it costs one attempt, and the episode starts again."""


Agent = Callable[[Episode], Any]


def episode_path(episode: str) -> str:
    return f"/v1/episodes/{quote(episode, safe='')}"


def finish_path(episode: str) -> str:
    return f"{episode_path(episode)}/finish"


def _plain(value: Any) -> Any:
    """NumPy's and PyTorch's scalars are Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def is_finite(value: Any) -> bool:
    """Unlike math.isfinite, it takes any value, and a whole number of any size."""
    return isinstance(value, numbers.Real) and abs(cast(float, value)) <= sys.float_info.max


def _text(write: Callable[[Any], str], value: Any) -> str:
    try:
        return write(value)
    except Exception:  # As for a whole number of thousands of digits.
        return "a value that cannot be written"


def outcome_of(result: Any) -> Json:
    """What an agent returned, as the body of a finish. Raises ValueError."""
    if result is None:
        return {}
    if isinstance(result, str):
        result = Ending(response=result)
    elif not isinstance(result, Ending):
        raise ValueError(
            "an agent must return None, a text to grade or a rollyard.Ending, such as "
            f"Ending(reward=1), and not a value of type {type(result).__name__}"
        )
    outcome = {key: _plain(value) for key, value in vars(result).items() if value is not None}
    for key, value in outcome.items():
        if key == "reward":
            if not is_finite(value):
                raise ValueError(f"a reward must be a finite number, not {_text(repr, value):.100}")
            outcome[key] = float(value)
        elif not isinstance(value, kind := bool if key == "retry" else str):
            raise ValueError(f"{key} must be a {kind.__name__}, not {_text(repr, value):.100}")
        elif isinstance(value, str):
            outcome[key] = well_formed(value[:LONGEST_ERROR] if key == "error" else value)
    return outcome


def well_formed(text: str) -> str:
    """Without the lone surrogates that Python allows, and JSON parsers refuse."""
    return text.encode(errors="replace").decode()


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {_text(str, error)}".removesuffix(": ")
