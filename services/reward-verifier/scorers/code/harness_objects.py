"""Instances of the classes that both processes have, such as a list's nodes. Each side holds a
copy, and every message brings the other's copies up to date.

A message names an object by its number, and its attributes go beside the message, one object after
another, so a long chain needs no recursion."""

from __future__ import annotations

import copyreg
import enum
import weakref
from collections.abc import Callable
from typing import Any

from harness_values import MUTABLE_TAGS, Exchange, References, contents, refill

# Objects that a message does not mention are searched for changes too, but only this many times in
# all, or many calls on a large structure would take quadratic time.
MOST_SEARCHES = 200_000

# How an attribute has fared since both sides last agreed on it.
SAME, CHANGED_IN_PLACE, ASSIGNED = range(3)

State = dict[str, tuple[int, Any]]  # Each attribute's id and form.


def attributes_of(value: Any) -> dict[str, Any]:
    slots = copyreg._slotnames(type(value))  # type: ignore[attr-defined]
    found = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return found | getattr(value, "__dict__", {})


def is_record(kind: type) -> bool:
    """All that its instances hold is in their attributes."""
    return kind.__new__ is object.__new__  # type: ignore[comparison-overlap]


def is_method(kind: type, name: str) -> bool:
    """The other side does not get to replace one."""
    return name[:2] == "__" or hasattr(getattr(kind, name, None), "__code__")


def update(target: Any, name: str, value: Any, is_in_place: bool) -> None:
    if is_method(type(target), name):
        return
    old: Any = attributes_of(target).get(name) if is_in_place else None
    if type(old) in MUTABLE_TAGS and MUTABLE_TAGS[type(old)] == MUTABLE_TAGS.get(type(value)):
        refill(old, contents(value))
    elif name in copyreg._slotnames(type(target)):  # type: ignore[attr-defined]
        object.__setattr__(target, name, value)
    else:
        vars(target)[name] = value


def fate(before: tuple[int, Any] | None, now: tuple[int, Any]) -> int:
    if not before or before[0] != now[0]:
        return ASSIGNED
    return SAME if before == now else CHANGED_IN_PLACE


class Objects:
    def __init__(self, references: References, is_examiner: bool) -> None:
        self.references = references
        self.is_examiner = is_examiner
        self.find_class: Callable[[str], Any] = lambda _: None
        self.names: set[str] = set()
        self.portable: set[str] = set()
        self.last_number = int(is_examiner)  # The two sides count in twos.
        self.copies: dict[int, Callable[[], Any]] = {}
        self.numbers: dict[int, int] = {}
        self.agreed: dict[int, State] = {}  # As last sent or read.
        self.mentioned: dict[int, Any] = {}  # By the message that is being written.
        self.unwritten: list[int] = []
        self.arrived: list[Any] = []  # Kept alive until their changes have been sent.
        self.searches = 0

    def name_of(self, kind: type) -> str | None:
        name = kind.__name__
        return name if name in self.names and self.find_class(name) is kind else None

    def class_called(self, name: str) -> Any:
        if name not in self.names:
            raise LookupError(name)
        return self.find_class(name)

    def add(self, number: int, value: Any) -> None:
        key = id(value)

        def forget(_: object) -> None:
            del self.copies[number], self.numbers[key]
            self.agreed.pop(number, None)

        self.numbers[key] = number
        can_be_weak = hasattr(type(value), "__weakref__")
        self.copies[number] = weakref.ref(value, forget) if can_be_weak else lambda: value

    def may_leave(self, value: Any, name: str) -> bool:
        """A test's object keeps its private attributes, and its ties to the test, to itself."""
        return not self.is_examiner or (
            name in self.portable and not any(key[:1] == "_" for key in attributes_of(value))
        )

    def refer_to(self, value: Any) -> list[Any] | None:
        """None if it must stay where it is."""
        if not (name := self.name_of(type(value))):
            return None
        if isinstance(value, enum.Enum):
            return ["member", name, Exchange(self.references).write(value.value)]
        if isinstance(value, tuple):
            return ["row", name, *Exchange(self.references).write_all(value)]
        if id(value) not in self.numbers:
            if not is_record(type(value)) or not self.may_leave(value, name):
                return None
            self.last_number += 2
            self.add(self.last_number, value)
        number = self.numbers[id(value)]
        self.mention(number, value)
        return ["object", number]

    def mention(self, number: int, value: Any) -> None:
        if number not in self.mentioned:
            self.mentioned[number] = value
            self.unwritten.append(number)

    def resolve(self, tag: str, parts: list[Any]) -> Any:
        if tag == "object":
            return self.copies[parts[0]]()
        kind, values = self.class_called(parts[0]), Exchange(self.references).read_all(parts[1:])
        if tag == "row":
            return tuple.__new__(kind, values)
        if not issubclass(kind, enum.Enum):
            raise TypeError
        return kind(*values)

    def state_of(self, value: Any) -> State:
        return {
            name: (id(each), Exchange(self.references).write(each))
            for name, each in attributes_of(value).items()
        }

    def unmentioned_states_of(self, values: list[Any]) -> list[State]:
        kept = self.mentioned, self.unwritten
        self.mentioned, self.unwritten = {}, []
        states = [self.state_of(value) for value in values]
        self.mentioned, self.unwritten = kept
        return states

    def write_mentioned(self, states: list[Any]) -> None:
        """Each in full, as the other side may have dropped its copy."""
        while self.unwritten:
            number = self.unwritten.pop()
            value, before = self.mentioned[number], self.agreed.get(number, {})
            self.agreed[number] = now = self.state_of(value)
            attributes = {name: [fate(before.get(name), now[name]), now[name][1]] for name in now}
            states.append([number, type(value).__name__, attributes])

    def write_states(self) -> list[Any]:
        """Of what the message has mentioned, and of what else has changed."""
        states: list[Any] = []
        self.write_mentioned(states)
        if self.searches < MOST_SEARCHES:
            others = {
                n: copy() for n, copy in self.copies.copy().items() if n not in self.mentioned
            }
            others = {number: value for number, value in others.items() if value is not None}
            self.searches += len(others)
            for number, state in zip(others, self.unmentioned_states_of([*others.values()])):
                if state != self.agreed.get(number):
                    self.mention(number, others[number])
            self.write_mentioned(states)
        self.mentioned, self.arrived = {}, []
        return states

    def read_states(self, states: list[Any]) -> None:
        values = []
        for number, name, _ in states:
            value = self.copies[number]() if number in self.copies else None
            if value is None:
                value = object.__new__(self.class_called(name))
                self.add(number, value)
            values.append(value)
        self.arrived += values

        # Parts before wholes, as a part may be hashed by its attributes.
        for value, (number, _, attributes) in zip(values[::-1], states[::-1]):
            for name, (how, form) in attributes.items():
                if how != SAME or number not in self.agreed:
                    part = Exchange(self.references).read(form)
                    update(value, name, part, how == CHANGED_IN_PLACE)
            for name in getattr(value, "__dict__", {}).keys() - attributes.keys():
                del vars(value)[name]
        for (number, _, _), state in zip(states, self.unmentioned_states_of(values)):
            self.agreed[number] = state
