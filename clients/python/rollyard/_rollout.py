"""rollyard.rollout: prompts in, scored samples out, with or without a manager."""

import contextvars
import json
import os
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rollyard._agents import has_episodes, split_launch
from rollyard._child import Child
from rollyard._client import Client, Json, describe_engines, impatient_copy, launching
from rollyard._environment import variable
from rollyard._errors import RollyardError
from rollyard._http import logger
from rollyard._jobs import Rows, StrPath, job_settings, prompt_rows, rows_of
from rollyard._launcher import Launch
from rollyard._private_manager import PrivateManager
from rollyard._rows import to_json

FLAG_NAMES = {"engines": "engine", "options": "option", "ground_truth": "gold"}
KEYWORDS = {flag: key for key, flag in FLAG_NAMES.items()} | {
    f"{of}_column": "columns" for of in ("prompt", "gold", "id", "scorer", "options")
}
LISTS = ("engines", "stop")
MAPPINGS = ("sampling", "extra", "options", "columns", "mix")

# The command's flags that are not a job's settings. A private manager takes them as variables.
MANAGER_KEYWORDS = (
    *("allow_code", "code_workers", "code_max_time", "code_max_memory", "python", "rewards"),
    *("reward_workers", "reward_timeout", "judge_url", "judge_model", "judge_key"),
    *("judge_template", "judge_concurrency", "judge_timeout"),
    *("max_sessions", "session_memory", "tool_server", "tool_key", "tool_concurrency"),
)
EMBEDDED_PATIENCE = "1m"  # For an engine, as the command's own.
PRIVATE_PATIENCE = 10.0


class Job(NamedTuple):
    rows: Rows
    settings: Json
    launch: Launch | None


def rollout(
    prompts: Rows | StrPath,
    *,
    engines: str | Sequence[str],
    url: str | None = None,
    api_key: str | None = None,
    **settings: Any,
) -> list[Json]:
    """Samples responses to the prompts and scores them. It gives a row for each sample.

    With `url` or ROLLYARD_URL the job runs on that manager, where `engines=[]` is the whole pool.
    Otherwise, or with `url=""`, it runs in a child process. Nothing of it is left either way.
    `api_key` is that of the engines. With `agent`, `tools` or `environment`, each sample is an
    episode of several turns.
    A sample that could not be made has the status "error"; a job that stops raises RollyardError.
    """
    return run_job(read_job(prompts, settings | {"engines": engines}), url, api_key)


def run_job(job: Job, url: str | None, api_key: str | None) -> list[Json]:
    url = variable("URL") if url is None else url
    if url:
        with Client(url) as client:
            return on_manager(client, job, api_key)
    if "engines" not in job.settings:
        raise ValueError("without a manager, engines must name an inference server")
    if has_episodes(job.settings):
        return _on_private_manager(job, api_key or variable("ENGINE_KEY"))
    return _embedded(job.rows, job.settings, api_key)


def read_job(prompts: Rows | StrPath, given: Json) -> Job:
    launch, settings = split_launch(given)
    settings = job_settings(settings)
    for key, value in settings.items():
        if key not in (*LISTS, "tools") and (
            isinstance(value, list) or isinstance(value, dict) != (key in MAPPINGS)
        ):
            raise ValueError(f"{key} must be {'a mapping' if key in MAPPINGS else 'one value'}")
    if "keep_steps" in settings:
        raise ValueError("rollout gives every step's samples, so it takes no keep_steps")
    if "id" in settings:
        raise ValueError("this job is not kept, so it takes no id; see Client.submit")
    if "agent" in settings and not launch:
        raise ValueError("nobody else can find this job, so agent must be a function")
    if isinstance(prompts, str | os.PathLike):
        prompts, settings = rows_of(prompts, settings)
    return Job(prompt_rows(prompts), settings, launch)


def on_manager(client: Client, job: Job, api_key: str | None) -> list[Json]:
    name = uuid.uuid4().hex
    settings = describe_engines(client, job.settings, api_key)
    try:
        client.submit(job.rows, id=name, **settings)
        with launching(client, name, job.launch):
            if "groups" in settings and "max_staleness" in settings:
                _read_steps(client, name)
            client.wait(name)
        return client.samples(name)
    finally:
        # In an empty context, as this must also be sent for a call that was cancelled.
        contextvars.Context().run(_discard, client, name)


def _on_private_manager(job: Job, api_key: str | None) -> list[Json]:
    """Agents need a gateway to call."""
    settings = {"patience": EMBEDDED_PATIENCE} | job.settings
    variables = {
        f"ROLLYARD_{key.upper()}": _flag_text(settings.pop(key))
        for key in job.settings
        if key in MANAGER_KEYWORDS
    }
    with (
        tempfile.TemporaryDirectory(prefix="rollyard-") as directory,
        PrivateManager(Path(directory), has_agents=True, variables=variables) as manager,
        Client(manager.url, token=manager.token, patience=PRIVATE_PATIENCE) as client,
    ):
        manager.watch_for(client, keeps_log=False)
        return on_manager(client, job._replace(settings=settings), api_key)


def _read_steps(client: Client, job: str) -> None:
    """The manager holds generation back until a trainer has read the earlier steps."""
    settings = client.status(job)["settings"]
    for step in range(settings.get("first_step", 0), settings["steps"]):
        for _group in client.groups(job, step=step):
            pass


def _discard(patient: Client, job: str) -> None:
    """A failure here must not hide the samples, or the error that came first."""
    try:
        with impatient_copy(patient) as client:
            client.delete(job)
    except RollyardError as error:
        logger.warning("job %s may be left on the manager: %s", job, error)


def _flags(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        flag = "--" + FLAG_NAMES.get(key, key).replace("_", "-")
        if key == "columns":
            yield from (f"--{FLAG_NAMES.get(of, of)}-column={name}" for of, name in value.items())
        elif key == "options":
            yield from (f"{flag}={name}={text}" for name, text in value.items())
        elif key in MAPPINGS:
            yield from (f"{flag}={name}={to_json(item)}" for name, item in value.items())
        elif key in LISTS:
            yield from (f"{flag}={item}" for item in value)
        else:
            yield f"{flag}={_flag_text(value)}"


def _flag_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def _embedded(rows: Rows, settings: Json, api_key: str | None) -> list[Json]:
    with tempfile.TemporaryDirectory(prefix="rollyard-") as directory:
        prompts, job = Path(directory, "prompts"), Path(directory, "job")
        prompts.write_bytes("".join(to_json(row) + "\n" for row in rows).encode())
        samples = job / "samples.jsonl"
        with Child(KEYWORDS) as child:
            arguments = ["rollout", str(prompts), *_flags(settings), f"--output={job}"]
            # Anyone may read a command line, so the key goes in a variable.
            variables = {"ROLLYARD_ENGINE_KEY": api_key} if api_key else {}
            child.run(arguments, results=samples, variables=variables)
        with samples.open("rb") as lines:
            return [json.loads(line) for line in lines]
