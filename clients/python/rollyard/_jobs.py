"""A rollout job's prompts and settings, in the form that the manager and the command share."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rollyard._prompt_files import read_prompts
from rollyard._rows import option_strings, to_json

Rows = Iterable[Mapping[str, Any]]
StrPath = str | os.PathLike[str]
Prompts = Rows | StrPath | Iterable[StrPath]


def checked_rows(prompts: Rows) -> Iterator[Mapping[str, Any]]:
    if isinstance(prompts, str | os.PathLike):
        raise TypeError("prompts must be rows here; rollout and Run also read files")
    number = -1
    for number, row in enumerate(prompts):
        if not isinstance(row, Mapping):
            raise TypeError(
                f"prompts[{number}] is of type {type(row).__name__}; it must be a row such as "
                '{"prompt": ..., "ground_truth": ...}'
            )
        yield row
    if number < 0:
        raise ValueError("there are no prompts")


def prompt_rows(prompts: Rows) -> list[Mapping[str, Any]]:
    return list(checked_rows(prompts))


def rows_of(prompts: Any, settings: Mapping[str, Any]) -> tuple[Rows, dict[str, Any]]:
    """The rows of Prompts, and the settings to go with them: a file's reader applies `columns`."""
    rest = dict(settings)
    items = prompts if isinstance(prompts, list | tuple) and prompts else [prompts]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return prompts, rest
    may_lack_gold = "agent" in rest and not rest.get("require_gold")
    return read_prompts(items, columns=rest.pop("columns", None), for_episodes=may_lack_gold), rest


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
