"""rollyard.Run: the rollout side of a training loop.

Step K is trained on by the weights of version K, and gives those of version K + 1. `_number` is
the version that the trainer's weights have, or will have when it next hands them over, and
`_is_synced` says whether the engines have been given that version. Nothing is asked for, read or
evaluated until they have. All other state is the manager's, so a script that is run again goes on.
"""

import contextlib
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rollyard._agents import LAUNCH_KEYWORDS, has_episodes, split_launch
from rollyard._client import (
    ENGINE_SETTINGS,
    LONGEST_LOAD,
    LONGEST_POLL,
    Client,
    Json,
    describe_engines,
    start_launcher,
    versions_in,
)
from rollyard._engine_keys import KeyKeeper
from rollyard._environment import variable
from rollyard._errors import RollyardError, ServiceError
from rollyard._evaluation import Evaluation, EvaluationJob, EvaluationResult
from rollyard._http import logger
from rollyard._jobs import Prompts, StrPath, job_settings, rows_of
from rollyard._launcher import Launcher
from rollyard._private_manager import PrivateManager

Results = dict[str, EvaluationResult]

POLL_SECONDS = 0.05


def _is_being_checked(engine: Json) -> bool:
    is_there = engine["state"] != "down"
    return engine["state"] == "new" or (is_there and engine["weights"] in ("checking", "loading"))


@dataclass(frozen=True)
class Step:
    number: int
    """From 0. It is also the version of the weights that train on this step."""
    groups: list[Json] = field(repr=False)
    summary: Json = field(repr=False)
    evaluations: Results
    """Those that were due, by name. They are of the weights before this step's training."""


class Run:
    """`for step in run:` train on step.groups, and then call run.update_weights.

    The job `id` is on the manager at `url` or ROLLYARD_URL, or on a private one that keeps its
    state in `directory`. The same arguments find the same job, and `first_step` may be any step
    that it has reached. Without `steps` the loop lasts until the epochs are used up. A manager may
    be away for `manager_patience` seconds. The other keywords are a job's settings, and `agent`,
    `tools` or `environment` as for rollout. Those run in the background while the loop lasts.
    """

    def __init__(
        self,
        prompts: Prompts,
        *,
        id: str,
        engines: str | Sequence[str],
        groups: int,
        steps: int | None = None,
        first_step: int = 0,
        evaluations: Mapping[str, Evaluation] | None = None,
        url: str | None = None,
        token: str | None = None,
        directory: StrPath | None = None,
        api_key: str | None = None,
        manager_patience: float = 1800,
        **settings: Any,
    ) -> None:
        if not id:
            raise ValueError("a run needs an id, by which it is found again after a crash")
        if steps is not None and steps < first_step:
            raise ValueError(f"steps counts from step 0, so it must be at least {first_step}")
        if url and directory is not None:
            raise ValueError("give a manager's url or a directory for a private one, not both")
        for_agents = {key: settings[key] for key in LAUNCH_KEYWORDS if key in settings}
        self._launch, settings = split_launch(settings)
        settings = job_settings(settings | {"engines": engines, "groups": groups})
        if "n" not in settings:
            logger.warning("run %s: n is 1 by default, so every advantage will be 0", id)
        api_key = api_key or variable("ENGINE_KEY")
        self.id = id
        self.evaluations: dict[int, Results] = {}
        """By version and name, of this process."""
        self._first = self._asked = self._number = first_step
        self._end = steps
        self._patience = manager_patience
        self._ahead: int = settings.get("max_staleness", 0)
        self._is_synced = self._is_asleep = self._has_begun = False
        self._keys: KeyKeeper | None = None
        self._launcher: Launcher | None = None

        with contextlib.ExitStack() as resources:
            manager = None
            if directory is not None:
                jobs = [settings, *(each.settings for each in (evaluations or {}).values())]
                manager = PrivateManager(Path(directory), has_agents=any(map(has_episodes, jobs)))
                url, token = resources.enter_context(manager).url, manager.token or token
            # Neither a wrong URL nor a private manager that does not answer is worth a long wait.
            short_patience = min(manager_patience, 60)
            patience = manager_patience if directory is None else short_patience
            with Client(url, token=token, patience=short_patience) as impatient:
                impatient.engines()
            self.client = resources.enter_context(
                Client(url, token=token, timeout=LONGEST_LOAD, patience=patience)
            )
            if manager:
                manager.watch_for(self.client)
            description = {key: settings.get(key) for key in ENGINE_SETTINGS}
            settings = describe_engines(self.client, settings, api_key)
            inherited = {key: settings[key] for key in settings if key != "agent"} | for_agents
            self._evaluation_jobs = {
                name: EvaluationJob(f"{id}.eval.{name}", evaluation, inherited)
                for name, evaluation in (evaluations or {}).items()
            }
            rows, settings = rows_of(prompts, settings)
            is_repeat = manager and any(job["id"] == id for job in self.client.jobs())
            self.client.submit(rows, id=id, first_step=first_step, steps=first_step, **settings)
            if is_repeat and self._launch:
                # Its agents ended with the last process. This drops their episodes at no cost in
                # attempts, and with no wait for their leases. The loop resumes the job.
                self.client.cancel(id)
            self._settings: Json = self.client.status(id)["settings"]
            if api_key and directory is None:
                quiet = Client(url, token=token, patience=0)
                urls = self._settings.get("engines", [])
                self._keys = KeyKeeper(quiet, urls, api_key=api_key, **description)
                resources.callback(self._keys.close)
            self._resources = resources.pop_all()

    def __repr__(self) -> str:
        return f"Run(id={self.id!r}, url={self.client.url!r})"

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the agents and the private manager, if there are any. The job is kept."""
        self._resources.close()

    def update_weights(self, *, path: StrPath | None = None, lora: StrPath | None = None) -> None:
        """Has the engines load a model or an adapter, from a directory that they can read.

        In step K that is version K + 1. Before the loop it is version `first_step`, and `path` may
        be given with `lora`, as the model that the run's adapters are for.
        """
        if (path is None and lora is None) or (path and lora and self._number > self._first):
            raise ValueError("give either path or lora; only the update before the loop takes both")
        self._prepare_update()
        for key, directory in (("path", path), ("lora", lora)):
            if directory is not None:
                self._call_engines(self.client.update_weights, self._number, **{key: directory})
        self._is_synced, self._is_asleep = True, False

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """In place of update_weights, around the trainer's own transfer of weights.

        If that raises, nobody knows what the engines hold, so they stay paused.
        """
        self._prepare_update()
        self._call_engines(self.client.pause_engines)
        yield
        self._state_version()
        self._is_synced = True

    def sleep(self) -> None:
        """Has the engines give their GPUs' memory to the trainer."""
        self._is_asleep = True
        self._call_engines(self.client.sleep_engines)

    def wake(self) -> None:
        """Has them take it back. update_weights does that too."""
        self._call_engines(self.client.wake_engines)
        self._is_asleep = False

    def __iter__(self) -> Iterator[Step]:
        if not self._has_begun:
            self._check_engines_hold_first_step()
            if self._is_stopped():
                self.client.resume(self.id)
            self._state_version()
            # A new manager first looks at the engines when it is told a version.
            self._check_engines_hold_first_step()
            self._has_begun = self._is_synced = True
        self._start_agents()
        while True:
            self._check_synced()
            has_step = self._ask()
            evaluations = self._evaluate(is_all=self._number == self._first)
            step = self._read(evaluations) if has_step else None
            if not step:
                break
            self._number += 1
            self._is_synced = False
            yield step
            del step  # Or two steps' samples would be held at once.
        self._finish()

    def _start_agents(self) -> None:
        if self._launch and not self._launcher:
            self._launcher = start_launcher(self.client, self.id, self._launch)
            self._resources.enter_context(self._launcher)
            # Or a forgotten run's agent would take episodes from a later run of the same job.
            weakref.finalize(self, self._launcher.close_soon)

    def _call_engines(self, call: Callable[..., Json], *arguments: Any, **keywords: Any) -> None:
        deadline = time.monotonic() + self._patience

        def patient_call() -> Json:
            """503 says that no engine answers, as while one restarts."""
            while True:
                try:
                    return call(*arguments, job=self.id, **keywords)
                except ServiceError as error:
                    if error.status != 503 or time.monotonic() > deadline:
                        raise

        try:
            reply = patient_call()
        except ServiceError as error:
            if error.status != 422 or not self._keys:
                raise
            reply = {}
        if self._keys and not reply.get("engines"):  # The manager may have just restarted.
            self._keys.restore()
            reply = patient_call()
        for engine in reply.get("failed", ()):
            logger.warning("run %s: %s: %s", self.id, engine["url"], engine["problem"])

    def _prepare_update(self) -> None:
        if self._is_synced:
            raise RollyardError(
                f"the engines already have version {self._number}; update the weights once in each "
                "step, and at most once before the loop"
            )
        if not self._has_begun and self._is_stopped():
            # The job must be live to be rolled back, yet make nothing with the weights there now.
            self._call_engines(self.client.pause_engines)
            self.client.resume(self.id)
        self._has_begun = True

    def _is_stopped(self, wait: float = 0) -> bool:
        return self.client.status(self.id, wait=wait)["state"] in ("failed", "cancelled")

    def _state_version(self) -> None:
        self._call_engines(self.client.resume_engines, self._number)

    def _engine_states(self) -> list[Json]:
        """Of the job's engines. A model that some of them list leaves out the others."""
        urls, model = self._settings.get("engines"), self._settings.get("model")
        named = [
            each for each in self.client.engines()["engines"] if not urls or each["url"] in urls
        ]
        return [each for each in named if model and each["model"] == model] or named

    def _check_engines_hold_first_step(self) -> None:
        """Stating the version vouches for every engine, so the manager's word must come first."""
        while any(map(_is_being_checked, engines := self._engine_states())):
            time.sleep(POLL_SECONDS)
        for engine in engines:
            if engine["weight_version"] != self._first:
                state = f"has the weights of version {engine['weight_version']}"
            elif engine["paused"]:
                state = "was left paused, perhaps in the middle of an update"
            elif engine["weights"] == "asleep":
                state = "was left asleep"
            elif engine["weights"] == "missing" and engine["state"] != "down":
                state = f"lacks its weights ({engine['weights_problem']})"
            else:
                continue
            raise RollyardError(
                f"the run begins at step {self._first}, but {engine['url']} {state}; before the "
                "loop, give it that step's weights with run.update_weights() or run.paused()"
            )

    def _check_synced(self) -> None:
        if not self._is_synced:
            raise RollyardError(
                f"the engines were not given version {self._number}, so training would be "
                "off-policy; end each step with run.update_weights() or run.paused()"
            )
        if self._is_asleep:
            raise RollyardError("the engines are asleep; call run.wake() before the next step")
        self._check_engines_are_own()

    def _check_engines_are_own(self) -> None:
        for engine in self._engine_states():
            if engine["job"] not in (None, self.id):
                raise RollyardError(
                    f"{engine['url']} has the weights of the job {engine['job']}; runs that train "
                    "at the same time need engines of their own"
                )
            if engine["weight_version"] != self._number:
                raise RollyardError(
                    f"{engine['url']} has version {engine['weight_version']} and not this run's "
                    f"{self._number}; does another trainer use it?"
                )

    def _ask(self) -> bool:
        """Asks for this step, and those that may be made ahead. Is there such a step?"""
        wanted = self._number + 1 + self._ahead
        while self._asked < (wanted if self._end is None else min(wanted, self._end)):
            try:
                self.client.steps(self.id, self._asked + 1)
            except ServiceError as error:
                if error.status != 422:
                    raise
                if self._asked == self._number:
                    self._end_if_out_of_prompts(error)
                break
            self._asked += 1
        return self._asked > self._number

    def _read(self, evaluations: Results) -> Step | None:
        try:
            with self._launcher.watching() if self._launcher else contextlib.nullcontext():
                groups = list(self.client.groups(self.id, step=self._number))
        except ServiceError as error:
            # The stream learns that the job fails a moment before its status does.
            if error.status != 422 or not self._is_stopped(wait=LONGEST_POLL):
                raise
            self._end_if_out_of_prompts(error)
            return None
        newest = max((version for group in groups for version in versions_in(group)), default=0)
        if newest > self._number:
            raise RollyardError(
                f"step {self._number} has tokens of version {newest}, which this run has not "
                "reached; does another trainer use the engines?"
            )
        summary = self.client.summary(self.id, step=self._number)
        if failed := summary["dropped_groups"]["failed"]:
            message = "run %s: step %d replaced %d groups that had only errors, such as: %s"
            cause = summary.get("first_dropped_error")
            logger.warning(message, self.id, self._number, failed, cause)
        return Step(self._number, groups, summary, evaluations)

    def _end_if_out_of_prompts(self, error: ServiceError) -> None:
        """Raises if this step cannot be had for any other cause."""
        status = self.client.status(self.id)
        if status["state"] in ("failed", "cancelled") and not status["ran_out"]:
            problem = status["problem"] or "the job was cancelled"
            raise ServiceError(f"job {self.id}: {problem}", status=422) from None
        if self._number == 0 or (status["ran_out"] and self._has_lost_whole_step()):
            raise error
        is_expected = self._end is None and not status["groups"]["failed"]
        log = logger.info if is_expected else logger.warning
        log("run %s ends after %d steps: %s", self.id, self._number, status["problem"] or error)

    def _has_lost_whole_step(self) -> bool:
        """Then it is failures that have used the prompts up, and the training is not over."""
        summary = self.client.summary(self.id, step=self._number)
        return bool(summary["dropped_groups"]["failed"] >= self._settings["groups"])

    def _run_evaluation(self, job: EvaluationJob) -> EvaluationResult:
        try:
            return job.run(self.client, self._number)
        except ServiceError as error:
            if error.status != 422 or not self._keys:
                raise
        self._keys.restore()  # The manager may have just restarted.
        return job.run(self.client, self._number)

    def _evaluate(self, is_all: bool) -> Results:
        for name, job in self._evaluation_jobs.items():
            is_made = name in self.evaluations.get(self._number, ())
            if not is_made and (is_all or job.is_due(self._number)):
                result = self._run_evaluation(job)
                self._check_engines_are_own()
                self.evaluations.setdefault(self._number, {})[name] = result
        return dict(self.evaluations.get(self._number, {}))

    def _finish(self) -> None:
        self._evaluate(is_all=True)
        # This tells the manager that the job has no more claim on its engines.
        self.client.cancel(self.id)
        if self._launcher:
            self._launcher.close()
