"""A rollout job's prompts and settings, in the form that the manager and the command share."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from rollyard._rows import option_strings, to_json

Rows = Iterable[Mapping[str, Any]]


def prompt_rows(prompts: Rows) -> list[Mapping[str, Any]]:
    rows = list(prompts)
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise TypeError(
                f"prompts[{number}] is of type {type(row).__name__}; it must be a row such as "
                '{"prompt": ..., "ground_truth": ...}'
            )
    if not rows:
        raise ValueError("there are no prompts")
    return rows


def job_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Plain JSON values. None stands for the default."""
    settings = {key: value for key, value in given.items() if value is not None}
    for key in ("engines", "stop"):
        texts = settings.pop(key, ())
        if texts := [texts] if isinstance(texts, str) else list(texts):
            settings[key] = texts
    if "options" in settings:
        pairs = (option.partition("=") for option in option_strings(settings["options"]))
        settings["options"] = {key: value if equals else "true" for key, equals, value in pairs}
    return dict(json.loads(to_json(settings)))
