"""An episode as its agent sees it, and what an agent may give back."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]

# The codes with which the gateway refuses a turn of an episode that has run into a limit.
LIMIT_CODES = ("max_turns_exceeded", "max_tokens_exceeded", "context_length_exceeded")

OUTCOME_TYPES = {"response": str, "reward": float, "error": str, "retry": bool}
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


Agent = Callable[[Episode], Any]


def episode_path(episode: str) -> str:
    return f"/v1/episodes/{quote(episode, safe='')}"


def finish_path(episode: str) -> str:
    return f"{episode_path(episode)}/finish"


def _plain(value: Any) -> Any:
    """NumPy's and PyTorch's scalars are Python's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def outcome_of(result: Any) -> Json:
    """What an agent returned, as the body of a finish. Raises ValueError."""
    result = _plain(result)
    if result is None:
        return {}
    if isinstance(result, str):
        result = {"response": result}
    elif isinstance(result, numbers.Real):
        result = {"reward": result}
    elif not isinstance(result, Mapping):
        raise ValueError(
            "an agent must return None, a response, a reward or a dict, and not a value of type "
            + type(result).__name__
        )
    outcome = {key: _plain(value) for key, value in result.items()}
    for key, value in outcome.items():
        if key not in OUTCOME_TYPES:
            raise ValueError(f"an agent's dict may have {', '.join(OUTCOME_TYPES)}, not {key!r}")
        if key == "reward":
            if not isinstance(value, numbers.Real) or not math.isfinite(value):
                raise ValueError(f"a reward must be a finite number, not {value!r:.100}")
            outcome[key] = float(value)
        elif not isinstance(value, kind := OUTCOME_TYPES[key]):
            raise ValueError(f"{key} must be a {kind.__name__}, not {value!r:.100}")
        elif isinstance(value, str):
            outcome[key] = well_formed(value[:LONGEST_ERROR] if key == "error" else value)
    return outcome


def well_formed(text: str) -> str:
    """Without the lone surrogates that Python allows, and JSON parsers refuse."""
    return text.encode(errors="replace").decode()


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")
