"""The client for asyncio. It runs the blocking one in threads, so it belongs to no event loop."""

import asyncio
import contextvars
import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

from rollyard._client import Client, Json
from rollyard._http import Abort, current_abort
from rollyard._launcher import agents_loop

Parameters = ParamSpec("Parameters")
T = TypeVar("T")

# Threads are started only as needed. Further calls wait their turn.
MOST_THREADS = 64


@functools.cache
def _threads_of(process: int) -> ThreadPoolExecutor:
    """A forked child has none of its parent's threads."""
    return ThreadPoolExecutor(MOST_THREADS, "rollyard-client")


async def _run(threads: ThreadPoolExecutor, abort: Abort, work: Callable[[], T]) -> T:
    context = contextvars.copy_context()
    context.run(current_abort.set, abort)
    context.run(agents_loop.set, asyncio.get_running_loop())
    try:
        return await asyncio.wrap_future(threads.submit(context.run, work))
    except asyncio.CancelledError:
        abort.set()
        raise


def _awaitable(
    method: Callable[Concatenate[Client, Parameters], T], *, may_last: bool = False
) -> Callable[Concatenate["AsyncClient", Parameters], Coroutine[Any, Any, T]]:
    """A call that may last gets its own thread, or many could hold up the call that ends them."""

    @functools.wraps(method)
    async def call(self: Any, /, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> T:
        threads = ThreadPoolExecutor(1) if may_last else _threads_of(os.getpid())
        try:
            return await _run(
                threads, Abort(), lambda: method(self._client, *arguments, **keywords)
            )
        finally:
            if may_last:
                threads.shutdown(wait=False)

    return call


class AsyncClient:
    """Client's methods, to be awaited. Cancelling a call closes its connection."""

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: float = 600,
        patience: float = 60,
    ) -> None:
        self._client = Client(url, token=token, timeout=timeout, patience=patience)

    @property
    def url(self) -> str:
        return self._client.url

    def __repr__(self) -> str:
        return f"AsyncClient({self.url!r})"

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Closes the idle connections. The client can still be used."""
        self._client.close()

    health = _awaitable(Client.health)
    ready = _awaitable(Client.ready)
    score = _awaitable(Client.score)
    submit = _awaitable(Client.submit)
    append = _awaitable(Client.append)
    rollout = _awaitable(Client.rollout, may_last=True)
    run_agents = _awaitable(Client.run_agents, may_last=True)
    lease = _awaitable(Client.lease, may_last=True)
    renew = _awaitable(Client.renew)
    finish = _awaitable(Client.finish, may_last=True)
    jobs = _awaitable(Client.jobs)
    status = _awaitable(Client.status)
    wait = _awaitable(Client.wait, may_last=True)
    steps = _awaitable(Client.steps)
    samples = _awaitable(Client.samples)
    summary = _awaitable(Client.summary)
    cancel = _awaitable(Client.cancel)
    resume = _awaitable(Client.resume)
    delete = _awaitable(Client.delete)
    engines = _awaitable(Client.engines)
    add_engine = _awaitable(Client.add_engine)
    remove_engine = _awaitable(Client.remove_engine)
    pause_engines = _awaitable(Client.pause_engines)
    resume_engines = _awaitable(Client.resume_engines)
    update_weights = _awaitable(Client.update_weights)
    sleep_engines = _awaitable(Client.sleep_engines)
    wake_engines = _awaitable(Client.wake_engines)

    async def groups(
        self, job: str, *, step: int | None = None, start: int = 0
    ) -> AsyncGenerator[Json, None]:
        """As Client.groups, for `async for`."""
        groups = self._client.groups(job, step=step, start=start)
        thread, abort = ThreadPoolExecutor(1), Abort()
        try:
            while group := await _run(thread, abort, lambda: next(groups, None)):
                yield group
        finally:
            # The stream is closed when its thread has let go of it.
            abort.set()
            thread.shutdown(wait=False)
