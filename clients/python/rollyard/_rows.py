"""Python values as the rows and options that the library and the services read."""

import json
import numbers
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

Options = Mapping[str, Any] | Iterable[str] | None
Rewards = Mapping[str, str] | str | None

# What stands between a key and its value, in an option that is itself a mapping.
_PAIRINGS = {"parts": ":"}


def _plain(value: Any) -> Any:
    """For what json does not know: numpy and torch values, and other containers."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, Decimal | Fraction):
        return str(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} has no JSON form")


def _plain_or_text(value: Any) -> Any:
    try:
        return _plain(value)
    except TypeError:
        return str(value)


to_json = json.JSONEncoder(default=_plain, separators=(",", ":")).encode

# Trainers put anything beside a row, such as images and dates, and no scorer reads those.
_side_json = json.JSONEncoder(default=_plain_or_text, separators=(",", ":"), skipkeys=True).encode

# For a model to read.
to_readable_json = json.JSONEncoder(default=_plain_or_text, ensure_ascii=False).encode


def row_json(
    response: Any,
    gold: Any,
    data_source: Any = None,
    prompt: Any = None,
    extra_info: Any = None,
    options: Options = None,
) -> str:
    """One line of ASCII."""
    text = f'{{"response":{to_json(response)},"ground_truth":{to_json(gold)}'
    for key, value in ("data_source", data_source), ("prompt", prompt), ("extra_info", extra_info):
        if value is not None:
            text += f',"{key}":{_side_json(value)}'
    if options is not None:
        pairs = (option.partition("=") for option in option_strings(options))
        text += f',"options":{to_json({key: value if has else True for key, has, value in pairs})}'
    return text + "}"


def column(name: str, values: Iterable[Any]) -> tuple[Any, ...]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must have an item for each row, not be a {type(values).__name__}")
    return tuple(values)


def rows_json(
    responses: Iterable[Any],
    golds: Iterable[Any],
    data_sources: Iterable[Any] | None = None,
    prompts: Iterable[Any] | None = None,
    extra_infos: Iterable[Any] | None = None,
    row_options: Iterable[Options] | None = None,
) -> list[str]:
    columns = [column("responses", responses), column("golds", golds)]
    count = len(columns[0])
    optional = {
        "data_sources": data_sources,
        "prompts": prompts,
        "extra_infos": extra_infos,
        "row_options": row_options,
    }
    for name, values in optional.items():
        columns.append((None,) * count if values is None else column(name, values))
    for name, items in zip(["golds", *optional], columns[1:], strict=True):
        if len(items) != count:
            raise ValueError(f"there are {count} responses but {len(items)} {name}")
    rows = []
    for index, fields in enumerate(zip(*columns, strict=True)):
        try:
            rows.append(row_json(*fields))
        except TypeError as error:
            raise TypeError(f"row {index}: {error}") from None
    return rows


def _option_text(key: str, value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | numbers.Number):
        return str(value)
    if isinstance(value, Mapping) and any(isinstance(item, Mapping) for item in value.values()):
        return to_json(value)  # Routes or parts, with options of their own.
    if isinstance(value, Mapping):
        return ",".join(f"{name}{_PAIRINGS.get(key, '=')}{item}" for name, item in value.items())
    if hasattr(value, "tolist"):
        return _option_text(key, value.tolist())
    if isinstance(value, Iterable):
        return ",".join(_option_text(key, item) for item in value)
    raise TypeError(f"the option {key} cannot be a {type(value).__name__}")


def rewards_text(rewards: Rewards) -> str | None:
    """As --rewards takes them."""
    if isinstance(rewards, Mapping) and not any(map(callable, rewards.values())):
        return _option_text("rewards", rewards)
    if rewards is None or isinstance(rewards, str):
        return rewards
    raise TypeError(f'rewards must be like {{"mine": "file.py:function"}}, not {rewards!r}')


def option_strings(options: Options) -> tuple[str, ...]:
    """Each as KEY=VALUE, from a mapping or from such strings. A value of None is left out."""
    if options is None:
        return ()
    if isinstance(options, Mapping):
        return tuple(
            f"{key}={_option_text(key, value)}"
            for key, value in options.items()
            if value is not None
        )
    return (options,) if isinstance(options, str) else tuple(options)
