"""Event loops and calls in daemon threads, so that code that hangs never holds up an exit."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from rollyard._errors import RollyardError

T = TypeVar("T")

# A thread cannot be stopped, so one that hangs is left behind. Past so many, calls are refused.
MOST_THREADS = 16384

_loops: dict[str, asyncio.AbstractEventLoop] = {}
_loops_lock = threading.Lock()

# A loop holds its tasks only weakly.
_tasks: set["asyncio.Task[Any]"] = set()


def _forget_loops() -> None:
    global _loops_lock
    _loops.clear()
    _loops_lock = threading.Lock()


os.register_at_fork(after_in_child=_forget_loops)


def background_loop(name: str) -> asyncio.AbstractEventLoop:
    """It lasts as long as the process, since a user's clients stay bound to their first loop."""
    with _loops_lock:
        if name not in _loops:
            loop = _loops[name] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=f"rollyard-{name}", daemon=True).start()
        return _loops[name]


def spawn(coroutine: Any) -> "asyncio.Task[Any]":
    task: asyncio.Task[Any] = asyncio.ensure_future(coroutine)
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


def is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


class Raised:
    """An exception as a value. In a task, SystemExit would stop the loop of every other agent."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def in_thread(call: Callable[[], Any]) -> "asyncio.Future[Any]":
    """Its result, or Raised. Cancelling the future leaves the thread to itself."""
    if threading.active_count() >= MOST_THREADS:
        raise RollyardError(f"this process has {MOST_THREADS} threads; do agents or tools hang?")
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()

    def work() -> None:
        try:
            result = call()
        except BaseException as error:
            result = Raised(error)
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            future.set_result(result)

    run = contextvars.copy_context().run
    threading.Thread(target=run, args=(work,), name="rollyard-call", daemon=True).start()
    return asyncio.wrap_future(future)


async def result_in_thread(function: Callable[..., T], *arguments: Any) -> T:
    if isinstance(result := await in_thread(lambda: function(*arguments)), Raised):
        raise result.error
    return cast(T, result)


async def awaited(call: Callable[[], Any]) -> Any:
    """The result of what `call` gives to be awaited, or Raised."""
    try:
        return await call()
    except (asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as error:
        return Raised(error)


async def call_on(loop: asyncio.AbstractEventLoop, function: Any, call: Callable[[], Any]) -> Any:
    """Makes `call` of `function` on `loop`, or in a thread if it is not async. Result, or Raised.

    Cancelling this returns at once, whatever the function does about its own cancellation.
    """
    if not is_async(function):
        result = await in_thread(call)
        if not inspect.isawaitable(result):  # A lambda around an async function gives one.
            return result

        def call() -> Any:
            return result

    future = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(awaited(call), loop))
    try:
        await asyncio.wait([future])
    finally:
        future.cancel()
    return Raised(asyncio.CancelledError()) if future.cancelled() else future.result()
