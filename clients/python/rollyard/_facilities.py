"""This process's sandbox and reward workers. Nothing is started until a row needs it."""

import atexit
import os
import sys

from rollyard._environment import variable
from rollyard._native import Facilities

_VARIABLES = tuple(f"ROLLYARD_{start}" for start in ("ALLOW_CODE", "CODE_", "PYTHON", "REWARD"))

_made: dict[tuple[object, ...], Facilities] = {}


def facilities(allow_code: bool | None, rewards: str | None) -> Facilities | None:
    """Callers with the same settings share them. None if nothing is asked for."""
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
