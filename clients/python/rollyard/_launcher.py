"""Runs a job's episodes through an agent that is a Python function.

Leasing, renewing and finishing have an event loop that runs no code of the user's, so an agent that
blocks its own loop loses no lease. Each episode is a task there, which holds one of `concurrency`
slots until the manager has its outcome, or says that it is over. The launcher waits for the manager
without a limit; whoever reads the job's results decides when to give up, and closes it.
"""

import asyncio
import contextlib
import contextvars
import resource
import time
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from typing import Any

from rollyard._async_http import Endpoint, Reply
from rollyard._episode import (
    LIMIT_CODES,
    Agent,
    Ending,
    Episode,
    Json,
    describe,
    finish_path,
    outcome_of,
)
from rollyard._errors import RollyardError, ServiceError
from rollyard._failures import FailureLog, kind_of
from rollyard._http import Abort, Setback, current_abort
from rollyard._threads import Raised, background_loop, call_on, spawn
from rollyard._user_loop import UserLoop, user_loop

LEASE_SECONDS = 30.0
RENEW_SECONDS = 2.0
LEASE_WAIT = 10.0
IDLE_SECONDS = 0.1  # Between steps a job answers at once that nothing is due.
ROOM_SECONDS = 0.02
LONGEST_GOODBYE = 2.0
MOST_LEASE_CALLS = 32  # Each waits for a commit.
MOST_RENEWED = 4096  # In one request.
FILES_PER_EPISODE = 4

# Where async agents run. AsyncClient sets it to its caller's loop.
agents_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "rollyard_agents_loop", default=None
)


@dataclass(frozen=True)
class Launch:
    agent: Agent
    concurrency: int
    room: Callable[[], int] | None = None
    """How many episodes the agent can take on at the moment, if that may be fewer."""
    is_ours: bool = False
    """Such an agent has a loop that runs no code of the user's, so its requests are never late."""


def _allow_files(wanted: int) -> None:
    """The usual soft limit of 1,024 is less than a connection for each episode."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < min(wanted, hard):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard), hard))


class Launcher:
    """It works from its creation until it is closed. `job_path` is /v1/rollouts/ID."""

    def __init__(self, manager: Endpoint, job_path: str, launch: Launch) -> None:
        _allow_files(1024 + FILES_PER_EPISODE * launch.concurrency)
        self._manager = manager
        self._job_path = job_path
        self._agent = launch.agent
        self._user_loop = UserLoop(agents_loop.get() or background_loop("agents"))
        self._agents_loop = background_loop("tools") if launch.is_ours else self._user_loop.loop
        self._loop = background_loop("leases")
        self._slots = asyncio.Semaphore(launch.concurrency)
        self._room = launch.room
        self._lease_calls = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._episodes: dict[str, asyncio.Task[None]] = {}
        self._log = FailureLog()
        self._failure: BaseException | None = None
        self._watcher: Abort | None = None
        self._is_closed = False
        # In an empty context, so that an agent's own clients do not inherit the caller's Abort.
        self._loop.call_soon_threadsafe(self._begin, context=contextvars.Context())

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the agents, and hands their episodes back."""
        if self._loop is background_loop("leases"):  # A forked child has no launcher to stop.
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()

    def close_soon(self) -> None:
        """For a finaliser, which may run on any thread, the launcher's own too."""
        self._loop.call_soon_threadsafe(lambda: spawn(self._stop()))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """If the launcher fails, a client's calls in this block raise that, and wait no longer."""
        self._watcher = current_abort.get() or Abort()
        token = current_abort.set(self._watcher)
        try:
            if not self._failure:
                yield
                return
        except RollyardError:
            if not self._failure:
                raise
        finally:
            current_abort.reset(token)
            self._watcher = None
        raise self._failure

    def _start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = spawn(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        return task

    def _on_done(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._failure:
            self._failure = error
            if watcher := self._watcher:
                watcher.set()
            spawn(self._stop())

    def _begin(self) -> None:
        user_loop.set(self._user_loop)
        self._start(self._user_loop.keep_time())
        self._start(self._keep_renewing())
        self._add_lease_call()

    async def _stop(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        unfinished = list(self._episodes)
        for task in self._tasks:
            task.cancel()
        if unfinished:
            calls = [spawn(self._hand_back(episode)) for episode in unfinished]
            await asyncio.wait(calls, timeout=LONGEST_GOODBYE)
            for call in calls:
                call.cancel()

    async def _hand_back(self, episode: str) -> None:
        """Or the next launcher would have to wait for the lease to run out."""
        outcome = {"error": "its launcher was stopped", "retry": True}
        with contextlib.suppress(Setback, ServiceError):
            await self._manager.post_once(finish_path(episode), outcome)

    def _refusal(self, reply: Reply) -> Exception:
        message = f"{self._manager.url} answered {reply.status}: {reply.message}"
        return ServiceError(message, status=reply.status)

    def _add_lease_call(self) -> None:
        self._lease_calls += 1
        self._start(self._keep_leasing())

    async def _keep_leasing(self) -> None:
        """These multiply while episodes are due, and all but one end when none is."""
        path = f"{self._job_path}/episodes?wait={LEASE_WAIT:g}&ttl={LEASE_SECONDS:g}"
        while not self._is_closed:
            if self._room and len(self._episodes) + self._lease_calls > self._room():
                if self._lease_calls > 1:
                    break
                await asyncio.sleep(ROOM_SECONDS)
                continue
            await self._slots.acquire()
            asked = time.monotonic()
            reply = await self._manager.post(path, {})
            if reply.status == 200 and not self._is_closed:
                self._add_episode(Episode.of_lease(reply.body, self._manager.url))
                if self._lease_calls < MOST_LEASE_CALLS:
                    self._add_lease_call()
                continue
            self._slots.release()
            if reply.status not in (200, 204):
                raise self._refusal(reply)
            if self._lease_calls > 1:
                break
            await asyncio.sleep(IDLE_SECONDS - (time.monotonic() - asked))
        self._lease_calls -= 1

    async def _keep_renewing(self) -> None:
        while not self._is_closed:
            await asyncio.sleep(RENEW_SECONDS)
            held = list(self._episodes)
            for start in range(0, len(held), MOST_RENEWED):
                body = {"episodes": held[start : start + MOST_RENEWED]}
                reply = await self._manager.post(f"{self._job_path}/renew", body)
                if reply.status != 200:
                    raise self._refusal(reply)
                for episode in reply.body["ended"]:
                    if task := self._episodes.get(episode):
                        task.cancel()

    def _add_episode(self, episode: Episode) -> None:
        def free_slot(_: object) -> None:
            del self._episodes[episode.id]
            self._slots.release()

        task = self._episodes[episode.id] = self._start(self._run(episode))
        task.add_done_callback(free_slot)

    async def _run(self, episode: Episode) -> None:
        result = await call_on(self._agents_loop, self._agent, lambda: self._agent(episode))
        if isinstance(result, Raised):
            # Not in the time that the manager may take to answer: a renewal could cancel that.
            self._show_exception(episode, result.error)
            result = Ending(error=f"the agent raised {describe(result.error)}", retry=True)
        try:
            await self._finish(episode, outcome_of(result))
        except ValueError as error:
            self._log.show("result", f"episode {episode.id} is an error: {error}")
            await self._finish(episode, outcome_of(Ending(error=f"the agent's result: {error}")))

    async def _finish(self, episode: Episode, outcome: Json) -> None:
        try:
            reply = await self._manager.post_once(finish_path(episode.id), outcome)
        except Setback:
            reply = await self._manager.post(f"{finish_path(episode.id)}?again=true", outcome)
        if reply.status in (400, 413):
            raise ValueError(reply.message)
        if reply.status not in (200, 404, 410):
            raise self._refusal(reply)

    def _show_exception(self, episode: Episode, error: BaseException) -> None:
        """An SDK raises at a limit, and when the episode is over. Neither is a fault."""
        status = getattr(error, "status_code", None) or getattr(error, "status", None)
        if status == 410 or any(code in describe(error) for code in LIMIT_CODES):
            return
        cost = "which costs one attempt unless the episode had run into a limit"
        self._log.show(kind_of(error), f"the agent raised in episode {episode.id}, {cost}", error)
