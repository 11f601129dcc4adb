"""Python values as JSON, to cross between a test and a program. Reading runs nothing of the
sender's. A scalar stands for itself, and all else is a list that starts with a tag."""

from __future__ import annotations

import datetime
import operator
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any, Protocol

SCALARS = frozenset({type(None), bool, int, float, str})
MUTABLE = {
    kind.__name__: kind for kind in (list, set, deque, bytearray, dict, Counter, OrderedDict)
}
MUTABLE_TAGS = {kind: tag for tag, kind in MUTABLE.items()} | {defaultdict: "dict"}


def fields(*names: str) -> Callable[[Any], Iterable[Any]]:
    return operator.attrgetter(*names)


CLOCK = ("hour", "minute", "second", "microsecond")

# For each type, its parts and how they make it again.
IMMUTABLE: dict[type, tuple[Callable[[Any], Iterable[Any]], Callable[..., Any]]] = {
    tuple: (iter, lambda *items: items),
    frozenset: (iter, lambda *items: frozenset(items)),
    bytes: (lambda value: [value.hex()], bytes.fromhex),
    complex: (fields("real", "imag"), complex),
    range: (fields("start", "stop", "step"), range),
    slice: (fields("start", "stop", "step"), slice),
    Fraction: (fields("numerator", "denominator"), Fraction),
    Decimal: (lambda value: [str(value)], Decimal),
    datetime.date: (fields("year", "month", "day"), datetime.date),
    datetime.time: (fields(*CLOCK, "tzinfo"), datetime.time),
    datetime.datetime: (fields("year", "month", "day", *CLOCK, "tzinfo"), datetime.datetime),
    datetime.timedelta: (fields("days", "seconds", "microseconds"), datetime.timedelta),
    datetime.timezone: (lambda value: [value.utcoffset(None)], datetime.timezone),
}
MAKERS = {kind.__name__: make for kind, (_, make) in IMMUTABLE.items()}
SET_VIEWS: tuple[Any, ...] = (type({}.keys()), type({}.items()))


class References(Protocol):
    """How anything crosses that is not plain data."""

    def refer_to(self, value: Any) -> list[Any]: ...

    def resolve(self, tag: str, parts: list[Any]) -> Any: ...


def plain_form(value: Any) -> Any:
    """The plain data that an object stands for, such as a named tuple's tuple; or the object."""
    for base in type(value).__mro__:
        if base in (int, float, tuple, frozenset, bytes, list, set, dict, deque):
            return base(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, SET_VIEWS):
        return set(value)
    return value.tolist() if type(value).__module__ == "numpy" else value


def contents(container: Any) -> list[Any]:
    return list(
        chain.from_iterable(container.items()) if isinstance(container, dict) else container
    )


def refill(container: Any, items: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for at in range(0, len(items), 2):
            container[items[at]] = items[at + 1]
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)


class Exchange:
    """One request and its reply. Both sides number its mutable containers alike, which keeps
    aliases and cycles, and lets the reply say how the arguments changed."""

    def __init__(self, references: References) -> None:
        self.references = references
        self.containers: list[Any] = []
        self.numbers: dict[int, int] = {}

    def add(self, container: Any) -> None:
        self.numbers[id(container)] = len(self.containers)
        self.containers.append(container)

    def write_all(self, values: Iterable[Any]) -> list[Any]:
        return [value if type(value) in SCALARS else self.write(value) for value in values]

    def write(self, value: Any) -> Any:
        kind = type(value)
        if kind in SCALARS:
            return value
        if id(value) in self.numbers:
            return ["again", self.numbers[id(value)]]
        if kind in MUTABLE_TAGS:
            self.add(value)
            return [MUTABLE_TAGS[kind], *self.write_all(contents(value))]
        if kind in IMMUTABLE:
            return [kind.__name__, *self.write_all(IMMUTABLE[kind][0](value))]
        if kind.__module__ == "numpy" and getattr(value, "shape", None) == ():
            return self.write(value.item())
        return self.references.refer_to(value)

    def read_all(self, forms: list[Any]) -> list[Any]:
        return [form if type(form) in SCALARS else self.read(form) for form in forms]

    def read(self, form: Any) -> Any:
        if type(form) in SCALARS:
            return form
        tag, parts = form[0], form[1:]
        if tag in MUTABLE:
            container: Any = MUTABLE[tag]()
            self.add(container)
            refill(container, self.read_all(parts))
            return container
        if tag in MAKERS:
            return MAKERS[tag](*self.read_all(parts))
        if tag == "again":
            return self.containers[parts[0]]
        return self.references.resolve(tag, parts)

    def snapshot(self) -> list[list[Any]]:
        return [contents(container) for container in self.containers]

    def write_changes(self, snapshot: list[list[Any]]) -> list[Any]:
        changes = []
        for number, before in enumerate(snapshot):
            now = contents(self.containers[number])
            if len(now) != len(before) or any(map(operator.is_not, now, before)):
                changes.append([number, self.write_all(now)])
        return changes

    def read_changes(self, changes: list[Any]) -> None:
        for number, forms in changes:
            refill(self.containers[number], self.read_all(forms))
