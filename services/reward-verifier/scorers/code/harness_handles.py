"""An object that lives in the other process, and what may be asked of it.

A comparison or a sum never shows plain data to such an object, as that data may be the expected
answer. It works on the plain form that the object gave beforehand, or not at all."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from harness_values import plain_form

Operation = Callable[..., Any]

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
)

# Special methods that are passed on as they are.
FORWARDED: dict[str, Operation] = {
    "getattr": getattr,
    "setattr": setattr,
    "getitem": operator.getitem,
    "setitem": operator.setitem,
    "delitem": operator.delitem,
    "len": len,
    "iter": iter,
    "next": next,
    "reversed": reversed,
    "bool": bool,
    "str": str,
    "repr": repr,
    "format": format,
    "int": int,
    "float": float,
    "index": operator.index,
    "round": round,
    "abs": abs,
    "neg": operator.neg,
    "enter": lambda target: target.__enter__(),
}


def hash_of(target: Any) -> int | None:
    return None if plain_form(target) is not target else hash(target)


OPERATIONS: dict[str, Operation] = {
    **FORWARDED,
    **{name: getattr(operator, f"__{name}__") for name in COMPARISONS + ARITHMETIC},
    "eq": lambda one, other: type(one) is type(other) and one == other,
    "call": lambda target, arguments, keywords: target(*arguments, **dict(keywords)),
    "exit": lambda target, kind, error: target.__exit__(kind, error, None),
    "hash": hash_of,
    "isinstance": isinstance,
    "plain": plain_form,
}


class Handle:
    __slots__ = ("_rollyard_ask", "_rollyard_base", "_rollyard_number")
    _rollyard_ask: Operation
    _rollyard_base: type
    _rollyard_number: int

    def __init__(self, ask: Operation, number: int, base: type) -> None:
        object.__setattr__(self, "_rollyard_ask", ask)
        object.__setattr__(self, "_rollyard_number", number)
        object.__setattr__(self, "_rollyard_base", base)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For isinstance, where the object's class derives from one that both processes have."""
        return self._rollyard_base

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._rollyard_ask("call", self, arguments, tuple(keywords.items()))

    def __exit__(self, kind: Any, error: Any, _: Any) -> None:
        """What it returns is dropped, or it could swallow a failed assertion."""
        hidden = kind is None or issubclass(kind, AssertionError)
        self._rollyard_ask("exit", self, *((None, None) if hidden else (kind, error)))

    def __hash__(self) -> int:
        number = self._rollyard_ask("hash", self)
        return hash(self._rollyard_ask("plain", self) if number is None else number)

    def __instancecheck__(self, other: Any) -> bool:
        return type(other) is Handle and self._rollyard_ask("isinstance", other, self) is True

    def __contains__(self, item: Any) -> bool:
        items: Iterator[Any] = self._rollyard_ask("iter", self)
        return any(item == each for each in items)


def forwarding(name: str) -> Operation:
    def method(self: Handle, *arguments: Any) -> Any:
        # Libraries probe for hooks such as __array_ufunc__, which would be shown both operands.
        if name == "getattr" and arguments[0][:2] == "__" and arguments[0] not in DESCRIPTIONS:
            raise AttributeError(arguments[0])
        return self._rollyard_ask(name, self, *arguments)

    return method


def binary(name: str, is_reflected: bool) -> Operation:
    operation = getattr(operator, f"__{name}__")

    def method(self: Handle, other: Any) -> Any:
        if type(other) is Handle:
            return self._rollyard_ask(name, self, other)
        value = self._rollyard_ask("plain", self)
        if type(value) is Handle:
            return NotImplemented
        return operation(other, value) if is_reflected else operation(value, other)

    return method


DESCRIPTIONS = ("__name__", "__doc__", "__dict__")

for _name in FORWARDED:
    setattr(Handle, f"__{_name}__", forwarding(_name))
for _name in COMPARISONS + ARITHMETIC:
    setattr(Handle, f"__{_name}__", binary(_name, False))
for _name in ARITHMETIC:
    setattr(Handle, f"__r{_name}__", binary(_name, True))
