"""The event loop on which a user's async code runs, and a clock that stops while it is blocked.

One tool that blocks the loop holds up the calls of every other episode. By the wall clock they
would pass their deadlines, and the model would be punished for that.
"""

import asyncio
import contextvars
import sys
import threading
import time
import traceback
from collections.abc import Awaitable
from typing import TypeVar

from rollyard._http import logger
from rollyard._threads import spawn

T = TypeVar("T")

TICK_SECONDS = 0.05
BLOCKED_TICKS = 10
SHOWN_FRAMES = 4


class UserLoop:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._seconds = 0.0
        self._thread = 0
        self._is_asked = False

    async def keep_time(self) -> None:
        """On another loop. A tick counts, less the time that the user's loop takes to answer it."""
        missed, has_warned = 0, False
        while True:
            missed = missed + 1 if self._is_asked else 0
            if not missed:
                self._is_asked = True
                self.loop.call_soon_threadsafe(self._answer, time.monotonic())
            elif missed == BLOCKED_TICKS and not has_warned:
                has_warned = True
                self._warn()
            await asyncio.sleep(TICK_SECONDS)

    def _answer(self, asked: float) -> None:
        self._seconds += max(0, TICK_SECONDS - (time.monotonic() - asked))
        self._thread = threading.get_ident()
        self._is_asked = False

    def _warn(self) -> None:
        frame = sys._current_frames().get(self._thread)
        stack = "".join(traceback.format_stack(frame, SHOWN_FRAMES)) if frame else ""
        logger.warning(
            "the event loop of the async agents and tools is being blocked, which holds up all of "
            "them; await what takes time, or make the function sync (this is not shown again)%s",
            f"\n{stack}".rstrip(),
        )

    async def within(self, seconds: float, work: Awaitable[T]) -> T | None:
        """As asyncio.wait_for by this clock, but None if the time passes."""
        deadline = self._seconds + seconds + TICK_SECONDS  # The next tick has begun already.
        task: asyncio.Task[T] = spawn(work)
        try:
            while not task.done() and (left := deadline - self._seconds) > 0:
                await asyncio.wait([task], timeout=max(left, TICK_SECONDS))
            return task.result() if task.done() else None
        finally:
            task.cancel()


# That of the launcher which runs this episode.
user_loop: contextvars.ContextVar[UserLoop] = contextvars.ContextVar("rollyard_user_loop")
