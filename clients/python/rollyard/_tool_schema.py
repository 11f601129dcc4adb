"""A function's description for the model, and the check of what the model then passes to it."""

import collections.abc
import enum
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from rollyard._episode import Episode, Json
from rollyard._rows import to_json

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
LISTS = (list, collections.abc.Sequence)
MAPPINGS = (dict, collections.abc.Mapping)

_SECTION = re.compile(r"^(?:(?:Args|Arguments|Returns|Yields|Raises):[ \t]*$|:\w+[^:\n]*:)", re.M)
_ARGS = re.compile(r"^(?:Args|Arguments):[ \t]*\n((?:[ \t]+.*\n?|\n)+)", re.M)
_ARG = re.compile(r"^(\w+)(?: \(.*?\))?:(.*(?:\n[ \t].*)*)", re.M)
_PARAM = re.compile(r"^:param (?:[^:\n]* )?(\w+):(.*(?:\n[ \t].*)*)", re.M)


@dataclass(frozen=True)
class _Type:
    schema: Json
    read: Callable[[Any], Any]
    """From JSON's value to Python's. Raises ValueError."""


def _scalar(kind: type) -> _Type:
    def read(value: Any) -> Any:
        if type(value) is kind:
            return value
        if kind is float and type(value) is int:
            return value
        if kind is int and type(value) is float and value.is_integer():
            return int(value)
        raise ValueError

    return _Type({"type": SCALARS[kind]}, read)


def _choice(pairs: list[tuple[Any, Any]]) -> _Type:
    """Each pair is what the model writes, and what the function gets."""

    def read(value: Any) -> Any:
        for written, meant in pairs:
            if type(value) is type(written) and value == written:
                return meant
        raise ValueError

    kinds = {_type_of(type(written)).schema["type"] for written, _ in pairs}
    named = {"type": kinds.pop()} if len(kinds) == 1 else {}
    return _Type(named | {"enum": [written for written, _ in pairs]}, read)


def _union(members: list[_Type]) -> _Type:
    def read(value: Any) -> Any:
        for member in members:
            try:
                return member.read(value)
            except ValueError:
                continue
        raise ValueError

    # Many chat templates show only `type`, so an optional parameter is described as its one type.
    schemas = [member.schema for member in members if member.schema != {"type": "null"}]
    if len(schemas) == 1:
        return _Type(schemas[0], read)
    if all(list(schema) == ["type"] for schema in schemas):
        return _Type({"type": [schema["type"] for schema in schemas]}, read)
    return _Type({"anyOf": schemas}, read)


def _list(item: _Type) -> _Type:
    def read(value: Any) -> Any:
        if not isinstance(value, list):
            raise ValueError
        return [item.read(each) for each in value]

    return _Type({"type": "array"} | ({"items": item.schema} if item.schema else {}), read)


def _mapping(item: _Type) -> _Type:
    def read(value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError
        return {key: item.read(each) for key, each in value.items()}

    values = {"additionalProperties": item.schema} if item.schema else {}
    return _Type({"type": "object"} | values, read)


def _type_of(hint: Any) -> _Type:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint is Any:
        return _Type({}, lambda value: value)
    if origin is Annotated:
        inner = _type_of(arguments[0])
        texts = [each for each in arguments[1:] if isinstance(each, str)]
        return _Type(inner.schema | ({"description": texts[0]} if texts else {}), inner.read)
    if origin is Literal:
        return _choice([(each, each) for each in arguments])
    if origin in (typing.Union, types.UnionType):
        return _union([_type_of(each) for each in arguments])
    if origin in LISTS:
        return _list(_type_of(arguments[0] if arguments else Any))
    if origin in MAPPINGS and arguments[:1] in ((), (str,)):
        return _mapping(_type_of(arguments[1] if arguments else Any))
    if isinstance(hint, enum.EnumMeta):
        return _choice([(each.value, each) for each in typing.cast(Any, hint)])
    if hint in SCALARS:
        return _scalar(hint)
    raise TypeError(f"{hint!r} has no JSON form")


def _documentation(function: Any) -> tuple[str, dict[str, str]]:
    """The text before the sections, and each parameter's, in Google's or Sphinx's style."""
    text = inspect.getdoc(function) or ""
    listed = _ARGS.search(text)
    found = _ARG.findall(inspect.cleandoc("\n" + listed[1])) if listed else _PARAM.findall(text)
    return _SECTION.split(text)[0].strip(), {name: " ".join(said.split()) for name, said in found}


class FunctionTool:
    """Raises TypeError for a function that cannot be described."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = inner = function
        bound: set[str] = set()
        while isinstance(inner, functools.partial):
            bound |= set(inner.keywords)
            inner = inner.func
        self.name: str = getattr(inner, "__name__", type(inner).__name__)
        if not NAME.fullmatch(self.name):
            raise TypeError(f"a tool is named after its function, and {self.name} will not do")
        description, notes = _documentation(inner)
        annotated = inner if inspect.isroutine(inner) else type(inner).__call__
        try:
            hints = typing.get_type_hints(annotated, include_extras=True)
        except NameError as error:
            raise TypeError(f"the tool {self.name}'s annotations: {error}") from None
        self._types: dict[str, _Type] = {}
        self._required: list[str] = []
        self._for_episode: list[str] = []
        for name, parameter in inspect.signature(function).parameters.items():
            if name not in bound:
                self._add_parameter(parameter, hints.get(name, Any))
        properties = {
            name: ({"description": notes[name]} if name in notes else {}) | kind.schema
            for name, kind in self._types.items()
        }
        parameters = {"type": "object", "properties": properties, "required": self._required}
        self.schema = tool_schema(self.name, description, parameters)

    def _add_parameter(self, parameter: inspect.Parameter, hint: Any) -> None:
        place = f"the tool {self.name}'s parameter {parameter.name}"
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{place} cannot be given by its name")
        if hint is Episode:
            self._for_episode.append(parameter.name)
            return
        try:
            self._types[parameter.name] = _type_of(hint)
        except TypeError as error:
            raise TypeError(f"{place}: {error}") from None
        if parameter.default is parameter.empty:
            self._required.append(parameter.name)

    def keywords(self, arguments: Mapping[str, Any], episode: Episode) -> Json:
        """Raises ValueError, with a message for the model."""
        keywords: Json = dict.fromkeys(self._for_episode, episode)
        for name, value in arguments.items():
            if name not in self._types:
                known = ", ".join(self._types) or "none"
                raise ValueError(f"{self.name} has no parameter {name}; it has {known}")
            try:
                keywords[name] = self._types[name].read(value)
            except ValueError:
                raise ValueError(f"{name} must fit {to_json(self._types[name].schema)}") from None
        if missing := [name for name in self._required if name not in arguments]:
            raise ValueError(f"{self.name} needs {', '.join(missing)}")
        return keywords


def tool_schema(name: str, description: str, parameters: Mapping[str, Any]) -> Json:
    described = {"name": name, "description": description, "parameters": dict(parameters)}
    return {"type": "function", "function": described}
