"""Weight sync for TRL: the model is saved at each step, and a manager has the engines load it."""

import contextlib
import re
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from rollyard._agents import has_episodes
from rollyard._client import ENGINE_SETTINGS, LONGEST_LOAD, Client
from rollyard._environment import variable
from rollyard._errors import RollyardError, ServiceError
from rollyard._jobs import StrPath
from rollyard._private_manager import PrivateManager

T = TypeVar("T")

PATIENCE = 600.0  # As long as a job on a manager waits for an engine.
SAVED_NAME = re.compile(r"[0-9a-f]{8}-step-\d+")


def has_adapter(trainer: Any) -> bool:
    return bool(getattr(trainer.model, "peft_config", None))


def on_main_process(trainer: Any, work: Callable[[], T]) -> T:
    """Every rank gets its result, or raises, so that none is left waiting for the others."""
    if trainer.accelerator.num_processes == 1:
        return work()
    from accelerate.utils import broadcast_object_list

    if trainer.accelerator.is_main_process:
        try:
            result = work()
        except Exception as error:
            broadcast_object_list([None, str(error)])
            raise
        broadcast_object_list([result, None])
        return result
    result, problem = broadcast_object_list([None, None])
    if problem is not None:
        raise RollyardError(f"the main process failed: {problem}")
    return result


def for_every_rank(trainer: Any, items: list[Any], work: Callable[[list[Any]], list[T]]) -> list[T]:
    """The main process works on every rank's items, and each gets the results for its own."""
    if trainer.accelerator.num_processes == 1:
        return work(items)
    from accelerate.utils import gather_object

    shares = gather_object([items])
    results = on_main_process(trainer, lambda: work([item for share in shares for item in share]))
    start = sum(map(len, shares[: trainer.accelerator.process_index]))
    return results[start : start + len(items)]


class WeightSync:
    """Only the main process talks to the manager, since a private one listens on its loopback."""

    def __init__(
        self,
        engines: Sequence[str],
        url: str | None,
        directory: StrPath | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.url = url
        """The manager's, from the first update on."""
        self._engines = list(engines)
        self._directory = directory
        self._settings = dict(settings)
        self.client: Client | None = None

    def __call__(self, trainer: Any) -> None:
        # With sharded weights every rank takes part in this, and only the main one gets them.
        state = trainer.accelerator.get_state_dict(trainer.model_wrapped)
        on_main_process(trainer, lambda: self._update(trainer, state))

    def _update(self, trainer: Any, state: Mapping[str, Any]) -> None:
        client = self.client = self.client or self._connect()
        self._add_engines(client)
        step = trainer.state.global_step
        parent = Path(self._directory or Path(trainer.args.output_dir, "engine-weights"))
        # An engine may cache by path, and a resumed run comes to the same step with other weights.
        saved = parent / f"{uuid.uuid4().hex[:8]}-step-{step}"
        model = trainer.accelerator.unwrap_model(trainer.model, keep_torch_compile=False)
        if has_adapter(trainer):
            source = {"lora": _save_adapter(model, state, saved)}
        else:
            model.save_pretrained(saved, state_dict=state)
            source = {"path": saved}
        try:
            client.update_weights(step, engines=self._engines, job=None, **source)
        except ServiceError as error:
            raise ServiceError(
                f"the engines did not load the weights of step {step}, so training would be "
                f"off-policy: {error}. For engines that cannot load {saved}, pass sync_weights",
                status=error.status,
            ) from error
        for old in parent.iterdir():
            if old != saved and SAVED_NAME.fullmatch(old.name):
                shutil.rmtree(old)

    def _connect(self) -> Client:
        self.url = variable("URL") if self.url is None else self.url
        token = None
        if not self.url:
            resources = contextlib.ExitStack()
            weakref.finalize(self, resources.close)
            state = resources.enter_context(tempfile.TemporaryDirectory(prefix="rollyard-"))
            manager = PrivateManager(Path(state), has_agents=has_episodes(self._settings))
            self.url, token = resources.enter_context(manager).url, manager.token
        return Client(self.url, token=token, timeout=LONGEST_LOAD, patience=PATIENCE)

    def _add_engines(self, client: Client) -> None:
        """At every step, since a manager that restarts forgets those that have a key."""
        known = {engine["url"] for engine in client.engines()["engines"]}
        description = {key: self._settings.get(key) for key in ENGINE_SETTINGS}
        api_key = self._settings.get("api_key") or variable("ENGINE_KEY") or None
        for engine in self._engines:
            if api_key or engine not in known:
                client.add_engine(engine, api_key=api_key, **description)


def _save_adapter(model: Any, state: Mapping[str, Any], directory: Path) -> Path:
    """TRL may keep a second adapter, as the reference. PEFT puts most in a subdirectory."""
    name = model.active_adapter
    model.save_pretrained(directory, state_dict=state, selected_adapters=[name])
    return directory if name == "default" else directory / str(name)
