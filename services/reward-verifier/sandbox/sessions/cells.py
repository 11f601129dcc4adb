"""Runs one cell of code after another in one namespace, as a notebook does. session.c is the other
end: it sends a cell's size and source, and gets a letter for how the cell ended."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import io
import linecache
import mmap
import os
import signal
import struct
import sys
import traceback
import types

# As in session.c.
SIZE = struct.Struct("=Q")
FINISHED, OUT_OF_MEMORY, EXITED = b"F", b"M", b"X"

SHOWN_FRAMES = 8
SPARE_BYTES = 4 << 20
CELL_PREFIX = "<cell "


def spare_memory() -> contextlib.AbstractContextManager[object]:
    """Held during a cell, so that one which takes all memory can still be answered."""
    try:
        return mmap.mmap(-1, SPARE_BYTES, mmap.MAP_PRIVATE)
    except OSError:
        return contextlib.nullcontext()


class Streams:
    """The standard streams, which code often closes: exit() does, and so does open(0).read()."""

    def __init__(self) -> None:
        self.copies = [os.dup(number) for number in range(3)]
        for number in range(3):
            self.open(number)

    @staticmethod
    def open(number: int) -> None:
        """Output has no buffer, so that it keeps its order and outlasts a crash."""
        name = ("stdin", "stdout", "stderr")[number]
        file = io.FileIO(number, "w" if number else "r", closefd=False)
        stream = io.TextIOWrapper(file, "utf-8", "backslashreplace", "\n", write_through=True)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)

    def restore(self) -> None:
        for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
            try:
                os.fstat(number)
            except OSError:
                os.dup2(self.copies[number], number)
            with contextlib.suppress(Exception):
                stream.flush()
            try:
                is_closed = getattr(stream, "closed", stream is None)
            except ValueError:  # It was detached.
                is_closed = True
            if is_closed:
                self.open(number)

    def write(self, text: str) -> None:
        """To the model, wherever the code has sent sys.stderr."""
        data = text.encode(errors="backslashreplace")
        while data:
            data = data[os.write(self.copies[2], data) :]


class Notebook:
    def __init__(self) -> None:
        self.streams = Streams()
        self.folder = os.getcwd()  # noqa: PTH109 - pathlib is not loaded.
        self.cells = 0
        self.is_in_cell = False
        self.main = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(self.main)["__builtins__"] = builtins
        sys.argv = [""]
        sys.path.insert(0, self.folder)

    def interrupt(self, _number: int, _frame: object) -> None:
        if self.is_in_cell:
            raise KeyboardInterrupt

    def execute(self, source: str) -> None:
        self.cells += 1
        name = f"{CELL_PREFIX}{self.cells}>"
        lines = io.StringIO(source + "\n", newline=None).readlines()
        linecache.cache[name] = (len(source), None, lines, name)
        tree = ast.parse(source, name)
        last = tree.body[-1] if tree.body else None
        shown = None
        if isinstance(last, ast.Expr):
            tree.body.pop()
            shown = compile(ast.Expression(last.value), name, "eval", dont_inherit=True)
        exec(compile(tree, name, "exec", dont_inherit=True), vars(self.main))
        if shown:
            sys.displayhook(eval(shown, vars(self.main)))

    def describe(self, error: BaseException) -> str:
        """A traceback with only the frames of cells and of files that they wrote."""
        report = traceback.TracebackException.from_exception(error, lookup_lines=False)
        parts = [report]
        for part in parts:
            own = [at for at in part.stack if at.filename.startswith((CELL_PREFIX, self.folder))]
            part.stack[:] = own[:1] + own[1:][1 - SHOWN_FRAMES :]
            parts += filter(None, (part.__cause__, part.__context__))
            parts += getattr(part, "exceptions", None) or ()
        return "".join(report.format()).replace(self.folder + "/", "")

    def report(self, error: BaseException) -> bytes:
        try:
            if isinstance(error, SystemExit):
                self.streams.write("" if error.code is None else f"SystemExit: {error.code}\n")
            else:
                self.streams.write(self.describe(error))
        except Exception:
            self.streams.write(f"{type(error).__name__}\n")
        if isinstance(error, SystemExit):
            return EXITED
        return OUT_OF_MEMORY if isinstance(error, MemoryError) else FINISHED

    def run(self, source: str) -> bytes:
        importlib.invalidate_caches()
        signal.signal(signal.SIGINT, self.interrupt)
        try:
            try:
                with spare_memory():
                    self.is_in_cell = True
                    self.execute(source)
            finally:
                self.is_in_cell = False
                signal.alarm(0)  # It would go off between cells.
        except BaseException as error:
            return self.report(error)
        return FINISHED


def receive(link: int, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        more = os.read(link, size - len(data))
        if not more:
            raise EOFError
        data += more
    return bytes(data)


def run_program(_argument: bytes, report: int, link: int) -> int:
    os.close(report)
    notebook = Notebook()
    # Code can break whatever this loop needs. A traceback of the loop would tell the model nothing.
    with contextlib.suppress(BaseException):
        while True:
            source = receive(link, SIZE.unpack(receive(link, SIZE.size))[0])
            ending = notebook.run(source.decode(errors="replace"))
            notebook.streams.restore()
            os.write(link, ending)
    return 1
