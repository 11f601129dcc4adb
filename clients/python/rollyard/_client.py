"""The client that blocks."""

import contextlib
import time
import uuid
from collections.abc import Generator, Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlencode

from rollyard._environment import variable
from rollyard._errors import ServiceError
from rollyard._http import Retries, Setback, Transport
from rollyard._jobs import Rows, job_settings, prompt_rows
from rollyard._result import Result
from rollyard._rows import Options, option_strings, rows_json, to_json

Json = dict[str, Any]

BATCH_BYTES = 4 * 1024 * 1024
BATCH_ROWS = 8192
LONGEST_POLL = 10.0
STEADY_STREAM_SECONDS = 10.0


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

    def _post(self, path: str, **body: Any) -> Json:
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
        """Starts a rollout job, and gives its id. With the same id, a repeat finds the same job."""
        job = id or uuid.uuid4().hex
        self._post("/v1/rollouts", id=job, prompts=prompt_rows(prompts), **job_settings(settings))
        return job

    def jobs(self) -> list[Json]:
        """The status of every job, oldest first."""
        return list(self._transport.call("GET", "/v1/rollouts")["rollouts"])

    def status(self, job: str) -> Json:
        return self._transport.call("GET", _job_path(job))

    def wait(self, job: str) -> Json:
        """The job's status once it is done. If it fails or is cancelled, ServiceError."""
        path = _job_path(job, f"?wait={min(LONGEST_POLL, self._transport.timeout / 2):.3f}")
        while (status := self._transport.call("GET", path))["state"] == "running":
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

        If the job fails or is cancelled, ServiceError follows the last group.
        """
        path = _job_path(job, "/groups?" + ("" if step is None else f"step={step}&"))
        retries = Retries(self._transport.patience)
        while True:
            opened, first = time.monotonic(), start
            try:
                with contextlib.closing(self._transport.lines_once(f"{path}from={start}")) as lines:
                    for line in lines:
                        if "error" in line:
                            status = 500 if line["error"]["code"] == "internal" else 422
                            message = f"job {job}: {line['error']['message']}"
                            raise ServiceError(message, status=status)
                        start = line["sequence"] + 1
                        yield line
                return
            except Setback as setback:
                # A stream is silent while long samples are made, so silence is no failure if the
                # manager still answers. Nor does a break add to one of long ago.
                is_silent = isinstance(setback.__cause__, TimeoutError)
                if is_silent or time.monotonic() - opened > STEADY_STREAM_SECONDS:
                    self.status(job)
                    retries = Retries(self._transport.patience)
                    continue
                if start > first:
                    retries = Retries(self._transport.patience)
                retries.wait_out(setback)

    def samples(self, job: str) -> list[Json]:
        """Those of the groups delivered so far, by step, prompt and sample."""
        path = _job_path(job, "/samples")
        return self._transport.retry(lambda: list(self._transport.lines_once(path)))

    def summary(self, job: str) -> Json:
        """Verdicts, pass@k, lengths and the engines' shares."""
        return self._transport.call("GET", _job_path(job, "/summary"))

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

    def pause_engines(self, *, mode: str = "abort") -> Json:
        """Returns when the engines hold no request. The mode "wait" lets requests finish."""
        return self._post("/v1/engines/pause", mode=mode)

    def resume_engines(self, weight_version: int | None = None) -> Json:
        """Ends a pause, and says which weights the engines now have."""
        return self._post("/v1/engines/resume", weight_version=weight_version)
