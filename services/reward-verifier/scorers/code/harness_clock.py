"""The CPU time of a program's own code, without the harness's work in the same process."""

from __future__ import annotations

from time import process_time


class Stopwatch:
    def __init__(self, limit: float) -> None:
        self.left = limit
        self.started: float | None = None

    def switch(self, runs: bool) -> bool:
        """Returns whether it ran before."""
        now, ran = process_time(), self.started is not None
        if self.started is not None:
            self.left -= now - self.started
        self.started = now if runs else None
        return ran

    def __enter__(self) -> None:
        self.switch(True)

    def __exit__(self, *_: object) -> None:
        self.switch(False)

    def has_run_out(self) -> bool:
        return self.left < 0
