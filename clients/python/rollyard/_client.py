"""The client that blocks."""

import contextlib
import time
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from rollyard._agents import LAUNCH_KEYWORDS, split_launch
from rollyard._async_http import Endpoint
from rollyard._environment import variable
from rollyard._episode import Episode, finish_path, outcome_of
from rollyard._errors import ServiceError
from rollyard._http import Setback, Transport
from rollyard._jobs import Rows, StrPath, job_settings
from rollyard._launcher import Launch, Launcher
from rollyard._result import Result
from rollyard._rows import Options, option_strings, rows_json, to_json
from rollyard._submission import Piece, pieces

Json = dict[str, Any]
Engines = str | Sequence[str] | None

BATCH_BYTES = 4 * 1024 * 1024
BATCH_ROWS = 8192
LONGEST_POLL = 10.0
LONGEST_LOAD = 1860.0  # A minute more than the manager gives an engine to load weights.
STEADY_STREAM_SECONDS = 10.0
STREAM_STATUSES = {"internal": 500, "already_exists": 409}
ENGINE_SETTINGS = ("kind", "max_in_flight", "logprobs_kind")


def _batches(rows: Iterable[str]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for row in rows:
        text = row.encode()
        if batch and (size + len(text) > BATCH_BYTES or len(batch) == BATCH_ROWS):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += len(text)
    if batch:
        yield batch


def _result(line: Json) -> Result:
    reason = line["reason"]
    if "line" in line:  # The number is the row's place in a request, not the caller's.
        reason = reason.removeprefix(f"line {line['line']}: ")
    return Result(
        line["reward"],
        line["status"],
        line["extracted"],
        reason,
        line.get("parts"),
        line.get("extras"),
    )


def _job_path(job: str, rest: str = "") -> str:
    if not job:
        raise ValueError("a job's id must not be empty")
    return f"/v1/rollouts/{quote(job, safe='')}{rest}"


def _query(**parameters: Any) -> str:
    given = {key: value for key, value in parameters.items() if value is not None}
    return "?" + urlencode(given, quote_via=quote) if given else ""


def _scope(job: str | None, engines: Engines) -> Json:
    """An empty one is the manager's to refuse: it must not come to mean every engine."""
    return {"job": job, "engines": [engines] if isinstance(engines, str) else engines}


def _for_engines(path: StrPath | None) -> str | None:
    """An engine has another working directory, and may have files that this machine lacks."""
    if path is None:
        return None
    return str(Path(path).absolute()) if str(path) and Path(path).exists() else str(path)


def _awaits_prompts(status: Json) -> bool:
    return bool(status["state"] == "cancelled" and not status["samples"]["done"])


def _other_count(status: Json, given: str) -> ServiceError:
    return ServiceError(f"job {status['id']} has {status['prompts']} prompts, but {given}", 409)


def versions_in(group: Json) -> set[int]:
    return {each for sample in group["samples"] for each in sample.get("weight_versions") or ()}


class _Witness:
    """The group with the newest weights among those that a stream has given.

    A rollback that voids any of those groups voids this one. So a stream that broke is opened again
    here, and goes on only if this group is as it was.
    """

    def __init__(self, group: Json) -> None:
        self.sequence: int = group["sequence"]
        self.version = max(versions_in(group), default=-1)
        self.fingerprint = hash(
            tuple(
                (each["response"], *each.get("weight_versions", ()), *(each.get("logprobs") or ()))
                for each in group["samples"]
            )
        )

    def check(self, job: str, group: Json | None) -> None:
        if not group or vars(_Witness(group)) != vars(self):
            raise ServiceError(
                f"job {job}: groups that this stream gave were made again while it was broken, as "
                "after a rollback; read them again from the start",
                status=409,
            )


class Client:
    """A manager or a verifier, over REST. It may be shared by threads, forked and pickled.

    `url` and `token` default to ROLLYARD_URL and ROLLYARD_TOKEN, or ROLLYARD_TOKEN_FILE's text.
    A request has failed when the service has been silent for `timeout` seconds. Failures that may
    pass are tried again for `patience` seconds, and then raise ServiceError. What the service calls
    invalid is a ValueError.
    HTTPS goes by ROLLYARD_TLS_CA, ROLLYARD_TLS_CERT, ROLLYARD_TLS_KEY and ROLLYARD_TLS_NAME.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        timeout: float = 600,
        patience: float = 60,
    ) -> None:
        url = url or variable("URL")
        if not url:
            raise ValueError("give the service's URL, or set ROLLYARD_URL")
        self._transport = Transport(url, token, timeout, patience)

    @property
    def url(self) -> str:
        return self._transport.url

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections. The client can still be used."""
        self._transport.close()

    def _post(self, path: str, /, **body: Any) -> Json:
        given = {key: value for key, value in body.items() if value is not None}
        return self._transport.call("POST", path, to_json(given).encode())

    def health(self) -> Json:
        """Its "status" is "ok" or "degraded"."""
        return self._transport.call("GET", "/health")

    def ready(self) -> bool:
        """Whether work can be served now. It asks once."""
        try:
            self._transport.call_once("GET", "/ready")
        except Setback:
            return False
        return True

    def score(
        self,
        responses: Iterable[Any],
        golds: Iterable[Any],
        *,
        scorer: str = "math",
        options: Options = None,
        data_sources: Iterable[Any] | None = None,
        prompts: Iterable[Any] | None = None,
        extra_infos: Iterable[Any] | None = None,
        row_options: Iterable[Options] | None = None,
    ) -> list[Result]:
        """As rollyard.score."""
        rows = rows_json(responses, golds, data_sources, prompts, extra_infos, row_options)
        query = urlencode(
            {"scorer": scorer, "option": option_strings(options)}, True, quote_via=quote
        )
        path = f"/v1/score?{query}"
        return [result for batch in _batches(rows) for result in self._score_batch(path, batch)]

    def _score_batch(self, path: str, rows: list[bytes]) -> list[Result]:
        try:
            reply = self._transport.call("POST", path, b'{"items":[%b]}' % b",".join(rows))
        except ServiceError as error:
            if error.status != 413 or len(rows) < 2:
                raise
            half = len(rows) // 2
            return self._score_batch(path, rows[:half]) + self._score_batch(path, rows[half:])
        lines = reply.get("results", ())
        if len(lines) != len(rows):
            message = f"{self.url} gave {len(lines)} results for {len(rows)} rows"
            raise ServiceError(message, status=200)
        return [_result(line) for line in lines]

    def submit(self, /, prompts: Rows, *, id: str | None = None, **settings: Any) -> str:
        """Starts a rollout job, and gives its id. With the same id, a repeat finds the same job.

        The prompts are read once, and sent in pieces. A repeat sends what an interruption left out.
        """
        job = id or uuid.uuid4().hex
        launch, settings = split_launch(settings)
        if launch:
            raise ValueError(
                "submit returns at once, so it runs nothing in this process; submit with "
                "agent=True and then call run_agents, or use rollout"
            )
        settings = job_settings(settings)
        try:
            self._submit(prompts, job, settings)
        except Exception as error:
            # Nobody could complete a job whose id they were never told.
            if not id and not (isinstance(error, ServiceError) and error.status is None):
                with contextlib.suppress(Setback, ServiceError):
                    self._transport.call_once("DELETE", _job_path(job))
            raise
        return job

    def _submit(self, prompts: Rows, job: str, settings: Json) -> None:
        """While a job lacks some of its prompts it is cancelled, and has been asked for no step.

        So nobody takes it for done, and a shuffle covers them all.
        """
        first_step = settings.get("first_step", 0)
        held = {"has_more": True} | ({"steps": first_step} if "groups" in settings else {})
        status: Json = {}

        def post(piece: Piece) -> None:
            nonlocal status
            if piece.offset:
                if piece.end > status["prompts"] and not _awaits_prompts(status):
                    raise _other_count(status, "more were given; add those with append")
                status = self._append(job, piece, settings.get("columns"))
            else:
                members = {"id": job} | settings | ({} if piece.is_last else held)
                status = self._transport.call("POST", "/v1/rollouts", piece.body(members))
            if piece.is_last and piece.offset:
                self._release(status, piece.end, settings.get("steps", first_step + 1))

        for piece in pieces(prompts):
            piece.send(post)

    def _release(self, status: Json, prompts: int, steps: int) -> None:
        """After the last of several pieces."""
        if status["prompts"] != prompts:
            raise _other_count(status, f"only {prompts} were given")
        if _awaits_prompts(status):
            self.resume(status["id"])
        if status["settings"].get("groups") and steps > status["settings"]["steps"]:
            self.steps(status["id"], steps)

    def append(
        self,
        job: str,
        prompts: Rows,
        *,
        offset: int | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Json:
        """Gives the job more prompts, and returns its status.

        With `offset`, the number of prompts before these, a repeat is harmless.
        """
        status: Json = {}
        for piece in pieces(prompts, self.status(job)["prompts"] if offset is None else offset):
            piece.send(lambda part: status.update(self._append(job, part, columns)))
        return status

    def _append(self, job: str, piece: Piece, columns: Mapping[str, str] | None) -> Json:
        members = {"offset": piece.offset} | ({"columns": columns} if columns else {})
        return self._transport.call("POST", _job_path(job, "/prompts"), piece.body(members))

    def rollout(
        self,
        /,
        prompts: Rows | StrPath,
        *,
        engines: Engines = None,
        api_key: str | None = None,
        **settings: Any,
    ) -> list[Json]:
        """As rollyard.rollout, on this manager. By default it uses the whole pool."""
        from rollyard._rollout import on_manager, read_job

        return on_manager(self, read_job(prompts, settings | {"engines": engines}), api_key)

    def run_agents(self, /, job: str, **keywords: Any) -> Json:
        """Runs episodes of a job that has agent=True until it is done, and gives its status.

        It takes `agent`, `tools` or `environment`, and their limits, as rollout does. Several
        processes may serve one job.
        """
        seed = {"seed": self.status(job)["settings"].get("seed", 0)}
        launch, rest = split_launch(seed | keywords)
        rest.pop("require_gold", None)
        if not launch or "require_gold" in keywords or rest != seed | {"agent": True}:
            raise ValueError(
                "run_agents needs an agent, functions as tools, or an environment, and takes only "
                + ", ".join(LAUNCH_KEYWORDS)
            )
        with launching(self, job, launch):
            return self.wait(job)

    def lease(self, job: str, *, wait: float = 0, ttl: float | None = None) -> Episode | None:
        """An episode for you to run and finish, or None if none is due within `wait` seconds.

        With `ttl` it is lost, at the cost of one attempt, unless it is renewed that often.
        """
        path = _job_path(job, "/episodes" + _query(wait=wait or None, ttl=ttl))
        lease = self._transport.post_for_optional(path)
        return Episode.of_lease(lease, self.url) if lease else None

    def renew(self, job: str, episodes: Iterable[Episode | str]) -> list[str]:
        """Gives the ids of those that are over, whose agents should be stopped."""
        ids = [each.id if isinstance(each, Episode) else each for each in episodes]
        return list(self._post(_job_path(job, "/renew"), episodes=ids)["ended"])

    def finish(self, episode: Episode | str, result: Any = None) -> bool:
        """`result` is what an agent returns. False if the episode was over already."""
        path = finish_path(episode.id if isinstance(episode, Episode) else episode)
        try:
            self._post(path, **outcome_of(result))
        except ServiceError as error:
            if error.status != 410:
                raise
            return False
        return True

    def jobs(self) -> list[Json]:
        """The status of every job, oldest first."""
        return list(self._transport.call("GET", "/v1/rollouts")["rollouts"])

    def status(self, job: str, *, wait: float = 0) -> Json:
        """A running job is first given `wait` seconds, at most 10, to end."""
        return self._transport.call("GET", _job_path(job, f"?wait={wait:.3f}" if wait else ""))

    def wait(self, job: str) -> Json:
        """The job's status once it is done. If it fails or is cancelled, ServiceError."""
        seconds = min(LONGEST_POLL, self._transport.timeout / 2)
        while (status := self.status(job, wait=seconds))["state"] == "running":
            pass
        if status["state"] != "done":
            problem = status.get("problem") or "the job was cancelled"
            raise ServiceError(f"job {job}: {problem}", status=422)
        return status

    def steps(self, job: str, steps: int) -> Json:
        """Has the job run until it has so many steps in all."""
        return self._post(_job_path(job, "/steps"), steps=steps)

    def groups(
        self, job: str, *, step: int | None = None, start: int = 0
    ) -> Generator[Json, None, None]:
        """Each group once, as it finishes, from the sequence `start` to the job's or step's end.

        If the job fails or is cancelled, ServiceError follows the last group. Its status is 409 if
        a rollback has voided groups, which must then be read again from the start.
        """
        retries = self._transport.retries()
        witness: _Witness | None = None
        while True:
            opened, first = time.monotonic(), start
            sequence = witness.sequence if witness else start
            try:
                with contextlib.closing(self._groups_once(job, step, sequence)) as groups:
                    if witness:
                        witness.check(job, next(groups, None))
                    for group in groups:
                        if group["sequence"] < start:
                            continue
                        start, latest = group["sequence"] + 1, _Witness(group)
                        witness = (
                            witness if witness and witness.version > latest.version else latest
                        )
                        yield group
                return
            except Setback as setback:
                # A stream is silent while long samples are made, so silence is no failure if the
                # manager still answers. Nor does a break add to one of long ago.
                is_silent = isinstance(setback.__cause__, TimeoutError)
                if is_silent or time.monotonic() - opened > STEADY_STREAM_SECONDS:
                    self.status(job)
                    retries = self._transport.retries()
                    continue
                if start > first:
                    retries = self._transport.retries()
                retries.wait_out(setback)

    def _groups_once(self, job: str, step: int | None, start: int) -> Generator[Json, None, None]:
        path = _job_path(job, "/groups" + _query(step=step, **{"from": start}))
        with contextlib.closing(self._transport.lines_once(path)) as lines:
            for line in lines:
                if error := line.get("error"):
                    status = STREAM_STATUSES.get(error["code"], 422)
                    raise ServiceError(f"job {job}: {error['message']}", status=status)
                yield line

    def samples(
        self,
        job: str,
        *,
        step: int | None = None,
        status: str | None = None,
        prompt_id: str | int | None = None,
        data_source: str | None = None,
        limit: int | None = None,
    ) -> list[Json]:
        """Those of the groups delivered so far that fit the filters, by step, prompt and sample."""
        query = _query(
            step=step, status=status, prompt_id=prompt_id, data_source=data_source, limit=limit
        )
        path = _job_path(job, "/samples" + query)
        return self._transport.retry(lambda: list(self._transport.lines_once(path)))

    def summary(self, job: str, *, step: int | None = None) -> Json:
        """Verdicts, pass@k, lengths and the engines' shares, of the job or of one step."""
        return self._transport.call("GET", _job_path(job, "/summary" + _query(step=step)))

    def cancel(self, job: str) -> Json:
        """Stops the job, and keeps what it has."""
        return self._post(_job_path(job, "/cancel"))

    def resume(self, job: str, *, retry_errors: bool = False) -> Json:
        """Goes on with a job that failed or was cancelled."""
        return self._post(_job_path(job, "/resume"), retry_errors=retry_errors)

    def delete(self, job: str) -> None:
        """Stops the job, and removes all of it. It need not exist."""
        self._transport.call("DELETE", _job_path(job))

    def engines(self) -> Json:
        """The pool: its "engines", "paused" and "weight_version". The calls below give it too."""
        return self._transport.call("GET", "/v1/engines")

    def add_engine(
        self,
        url: str,
        *,
        kind: str | None = None,
        max_in_flight: int | None = None,
        logprobs_kind: str | None = None,
        api_key: str | None = None,
    ) -> Json:
        """Adds an engine, or describes it anew."""
        return self._post(
            "/v1/engines",
            url=url,
            kind=kind,
            max_in_flight=max_in_flight,
            logprobs_kind=logprobs_kind,
            api_key=api_key,
        )

    def remove_engine(self, url: str) -> Json:
        return self._transport.call("DELETE", f"/v1/engines?url={quote(url, safe='')}")

    # Each of these is about the engines of `job`, or `engines`, or else every engine.

    def pause_engines(
        self, *, mode: str = "abort", job: str | None = None, engines: Engines = None
    ) -> Json:
        """Returns when the engines hold no request. The mode "wait" lets requests finish."""
        return self._post("/v1/engines/pause", mode=mode, **_scope(job, engines))

    def resume_engines(
        self, weight_version: int | None = None, *, job: str | None = None, engines: Engines = None
    ) -> Json:
        """Ends a pause, and says which weights the engines now have."""
        scope = _scope(job, engines)
        return self._post("/v1/engines/resume", weight_version=weight_version, **scope)

    def update_weights(
        self,
        weight_version: int,
        *,
        path: StrPath | None = None,
        lora: StrPath | None = None,
        job: str | None = None,
        engines: Engines = None,
    ) -> Json:
        """Pauses the engines, has them load a model or an adapter from a directory, and resumes."""
        return self._post(
            "/v1/engines/weights",
            weight_version=weight_version,
            path=_for_engines(path),
            lora=_for_engines(lora),
            **_scope(job, engines),
        )

    def sleep_engines(self, *, job: str | None = None, engines: Engines = None) -> Json:
        """Has the engines give their GPUs' memory to a colocated trainer."""
        return self._post("/v1/engines/sleep", **_scope(job, engines))

    def wake_engines(self, *, job: str | None = None, engines: Engines = None) -> Json:
        """Has them take it back."""
        return self._post("/v1/engines/wake", **_scope(job, engines))


def start_launcher(client: Client, job: str, launch: Launch) -> Launcher:
    return Launcher(Endpoint(client.url, client._transport.token), _job_path(job), launch)


@contextlib.contextmanager
def launching(client: Client, job: str, launch: Launch | None) -> Iterator[None]:
    """Runs the job's episodes, if there is anything to launch, while the block waits for them."""
    if not launch:
        yield
        return
    with start_launcher(client, job, launch) as launcher, launcher.watching():
        yield


def impatient_copy(client: Client) -> Client:
    copy = Client(client.url, token=client._transport.token, timeout=30, patience=2)
    copy._transport.lasting_cause = client._transport.lasting_cause
    return copy


def describe_engines(client: Client, settings: Json, api_key: str | None) -> Json:
    """Gives the pool those settings that are about the engines, and returns the job's own."""
    described = {key: settings[key] for key in ENGINE_SETTINGS if key in settings}
    if described or api_key:
        for engine in settings.get("engines", ()):
            client.add_engine(engine, api_key=api_key or None, **described)
    return {key: value for key, value in settings.items() if key not in described}
