"""A manager stores no engine's key, so after a restart a run has to give it again."""

import contextlib
import threading
from collections.abc import Sequence
from typing import Any

from rollyard._client import Client
from rollyard._errors import ServiceError

CHECK_SECONDS = 2.0


class KeyKeeper:
    """It has a thread, as the engines work ahead while the trainer's own makes no call."""

    def __init__(self, client: Client, engines: Sequence[str], **description: Any) -> None:
        self._client = client
        self._engines = set(engines)
        self._description = description
        self._stopped = threading.Event()
        threading.Thread(target=self._keep, name="rollyard-engine-keys", daemon=True).start()

    def restore(self) -> None:
        with contextlib.suppress(ServiceError):  # The run's own calls report an outage.
            known = {each["url"] for each in self._client.engines()["engines"] if each["has_key"]}
            for engine in self._engines - known:
                self._client.add_engine(engine, **self._description)

    def close(self) -> None:
        self._stopped.set()

    def _keep(self) -> None:
        while not self._stopped.wait(CHECK_SECONDS):
            self.restore()
