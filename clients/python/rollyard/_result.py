"""What a scorer says of one row."""

from dataclasses import dataclass
from typing import Any


# native.c makes these without calling __init__, and sets each field by its name.
@dataclass(frozen=True, slots=True)
class Result:
    reward: float | None
    """None for an error, unless the option on_error is "lowest"."""
    status: str
    """correct, incorrect, partial, no_answer, undecided or error."""
    extracted: str | None
    reason: str
    parts: dict[str, Any] | None = None
    """From a scorer that combines others."""
    extras: dict[str, Any] | None = None
    """Whatever else the scorer tells, such as the other keys of a reward function's dict."""
