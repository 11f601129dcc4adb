"""Runs a source in this process as `python main.py` would in a new one."""

from __future__ import annotations

import atexit
import builtins
import contextlib
import gc
import linecache
import os
import sys
import traceback
import types

FILE_NAME = "main.py"


def new_module(name: str) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(__file__=FILE_NAME, __builtins__=builtins)
    sys.argv = [FILE_NAME]
    return module


def print_traceback(error: BaseException, source: bytes) -> None:
    lines = [line.decode(errors="replace") + "\n" for line in source.splitlines()]
    linecache.cache[FILE_NAME] = (len(source), None, lines, FILE_NAME)
    frames = error.__traceback__
    with contextlib.suppress(Exception):
        traceback.print_exception(type(error), error, frames.tb_next if frames else None)


def exit_code_of(request: SystemExit) -> int:
    if request.code is None or isinstance(request.code, int):
        return (request.code or 0) & 0xFF
    with contextlib.suppress(Exception):
        print(request.code, file=sys.stderr)
    return 1


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]


def shut_down(module: types.ModuleType) -> None:
    """What the interpreter does at its end, which a fork that calls _exit would skip."""
    with contextlib.suppress(Exception):
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
    flush_streams()

    # A file that the program left open is flushed when it is freed.
    vars(module).clear()
    gc.collect(0)
    flush_streams()


def run_as_main(
    program: bytes | types.CodeType, module: types.ModuleType
) -> tuple[int, BaseException | None]:
    """The exit code, and the exception that ended the program, if any but SystemExit did. Only a
    source gets a traceback."""
    code, failure = 0, None
    try:
        if isinstance(program, bytes):
            exec(compile(program, FILE_NAME, "exec", dont_inherit=True), vars(module))
        else:
            exec(program, vars(module))
    except SystemExit as request:
        code = exit_code_of(request)
    except BaseException as error:
        code, failure = 1, error
        if isinstance(program, bytes):
            print_traceback(error, program)
    shut_down(module)
    return code, failure


def run_script(source: bytes) -> int:
    sys.path.insert(0, os.getcwd())  # noqa: PTH109 - pathlib is not loaded.
    return run_as_main(source, new_module("__main__"))[0]
