"""rollyard.rollout: prompts in, scored samples out, with or without a manager."""

import json
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rollyard._child import Child
from rollyard._client import Client, Json, describe_engines
from rollyard._environment import variable
from rollyard._errors import RollyardError
from rollyard._http import logger
from rollyard._jobs import Rows, job_settings, prompt_rows
from rollyard._rows import to_json

FLAG_NAMES = {"engines": "engine", "options": "option", "ground_truth": "gold"}
KEYWORDS = {flag: key for key, flag in FLAG_NAMES.items()} | {
    f"{of}_column": "columns" for of in ("prompt", "gold", "id", "scorer", "options")
}
LISTS = ("engines", "stop")
MAPPINGS = ("sampling", "extra", "options", "columns", "mix")


def rollout(
    prompts: Rows,
    *,
    engines: str | Sequence[str],
    url: str | None = None,
    api_key: str | None = None,
    **settings: Any,
) -> list[Json]:
    """Samples responses to the prompts and scores them. It gives a row for each sample.

    With `url` or ROLLYARD_URL the job runs on that manager, where `engines=[]` is the whole pool.
    Otherwise, or with `url=""`, it runs in a child process. Nothing of it is left either way.
    `api_key` is that of the engines.
    A sample that could not be made has the status "error"; a job that stops raises RollyardError.
    """
    rows = prompt_rows(prompts)
    settings = job_settings(settings | {"engines": engines})
    for key, value in settings.items():
        if key not in LISTS and (
            isinstance(value, list) or isinstance(value, dict) != (key in MAPPINGS)
        ):
            raise ValueError(f"{key} must be {'a mapping' if key in MAPPINGS else 'one value'}")
    if "keep_steps" in settings:
        raise ValueError("rollout gives every step's samples, so it takes no keep_steps")
    if "id" in settings:
        raise ValueError("this job is not kept, so it takes no id; see Client.submit")
    url = variable("URL") if url is None else url
    return _on_manager(url, rows, settings, api_key) if url else _embedded(rows, settings, api_key)


def _on_manager(url: str, rows: Rows, settings: Json, api_key: str | None) -> list[Json]:
    job = uuid.uuid4().hex
    with Client(url) as client:
        settings = describe_engines(client, settings, api_key)
        try:
            client.submit(rows, id=job, **settings)
            if "groups" in settings and "max_staleness" in settings:
                _read_steps(client, job)
            client.wait(job)
            return client.samples(job)
        finally:
            _discard(url, job)


def _read_steps(client: Client, job: str) -> None:
    """The manager holds generation back until a trainer has read the earlier steps."""
    settings = client.status(job)["settings"]
    for step in range(settings.get("first_step", 0), settings["steps"]):
        for _group in client.groups(job, step=step):
            pass


def _discard(url: str, job: str) -> None:
    """A failure here must not hide the samples, or the error that came first."""
    try:
        with Client(url, timeout=30, patience=2) as client:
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
            yield f"{flag}={value if isinstance(value, str) else to_json(value)}"


def _embedded(rows: Rows, settings: Json, api_key: str | None) -> list[Json]:
    if "engines" not in settings:
        raise ValueError("without a manager, engines must name an inference server")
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
