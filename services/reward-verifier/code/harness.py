"""The two entry points of sandbox.h. An argument's first byte says what the rest is."""

from __future__ import annotations

from harness_script import run_script


def run_program(argument: bytes, report: int, link: int | None) -> int:
    return run_script(argument[1:])


def run_examiner(argument: bytes, report: int, link: int) -> int:
    return run_script(argument[1:])
