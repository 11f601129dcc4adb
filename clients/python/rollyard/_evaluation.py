"""A run's evaluation sets. Each is an ordinary job, made while the weights stand still."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rollyard._agents import EPISODE_SETTINGS, KINDS, LAUNCH_KEYWORDS, has_episodes, split_launch
from rollyard._client import Client, Json, launching, versions_in
from rollyard._errors import RollyardError
from rollyard._http import logger
from rollyard._jobs import Prompts, job_settings, prompt_rows, rows_of

STEP_SETTINGS = (
    *("groups", "steps", "first_step", "keep_steps", "over_sample", "partial", "drop_equal"),
    *("max_staleness", "epochs", "shuffle", "mix", "retire_after"),
)
NOT_INHERITED = (
    *STEP_SETTINGS,
    *("n", "overlong_buffer", "overlong_penalty", "logprobs", "require_gold"),
)


class Evaluation:
    """Held-out prompts, sampled before a run's first step, after its last, and every so many.

    The settings are a job's. It has the run's by default, but for `n` and those of training.
    An `agent`, `tools` or an `environment` replaces the run's, and agent=False means single turns.
    """

    def __init__(self, prompts: Prompts, *, every: int | None = None, **settings: Any) -> None:
        if every is not None and (not isinstance(every, int) or every < 1):
            raise ValueError(f"every must be a whole number from 1, not {every!r}")
        for key in settings:
            if key in (*STEP_SETTINGS, "engines", "id"):
                raise ValueError(
                    f"an evaluation takes no {key}: it runs whole, on the run's engines"
                )
        self.prompts = prompts
        self.every = every
        self.settings = settings


@dataclass(frozen=True)
class EvaluationResult:
    version: int
    """Of the weights that made every sample."""
    accuracy: float
    """The share of a prompt's samples that are correct, averaged over the prompts."""
    pass_at_k: dict[int, float]
    """For 1, 2, 4 and so on, and for n."""
    errors: int
    """The samples that could not be made or scored. They count in neither figure."""
    job: str
    """It has the samples, until this set is next evaluated."""
    summary: Json = field(repr=False)


class EvaluationJob:
    """One id serves every evaluation of a set, so that none pile up on the manager."""

    def __init__(self, job: str, evaluation: Evaluation, inherited: Mapping[str, Any]) -> None:
        settings = {key: value for key, value in inherited.items() if key not in NOT_INHERITED}
        if "scorer" in evaluation.settings:
            settings.pop("options", None)
        if any(key in evaluation.settings for key in KINDS):
            own = LAUNCH_KEYWORDS + (() if has_episodes(evaluation.settings) else EPISODE_SETTINGS)
            settings = {key: value for key, value in settings.items() if key not in own}
        settings = {"logprobs": False} | settings | evaluation.settings
        # The salt keeps an environment from posing the problems that were trained on.
        self._launch, settings = split_launch(settings, salt="evaluation")
        settings = job_settings(settings)
        rows, self._settings = rows_of(evaluation.prompts, settings)
        self._rows = prompt_rows(rows)
        self._job = job
        self._every = evaluation.every

    def is_due(self, version: int) -> bool:
        return self._every is not None and version % self._every == 0

    def run(self, client: Client, version: int) -> EvaluationResult:
        # Whatever is there may be from weights that a rollback has abandoned.
        client.delete(self._job)
        client.submit(self._rows, id=self._job, **self._settings)
        with (
            launching(client, self._job, self._launch),
            contextlib.closing(client.groups(self._job)) as groups,
        ):
            for group in groups:
                if others := versions_in(group) - {version}:
                    raise RollyardError(
                        f"job {self._job} is to evaluate version {version}, but the engines went "
                        f"to version {max(others)}; does another trainer use them?"
                    )
        summary = client.summary(self._job)
        passes = {int(k): share for k, share in summary["pass_at"].items()}
        errors, cause = summary["statuses"]["error"], summary["first_error"]
        if not passes:
            raise RollyardError(f"job {self._job}: every sample is an error: {cause}")
        if errors:
            logger.warning("job %s: %d samples are errors: %s", self._job, errors, cause)
        return EvaluationResult(version, passes[1], passes, errors, self._job, summary)
