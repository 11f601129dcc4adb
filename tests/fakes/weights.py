"""The weights of a simulated vLLM or SGLang, and the routes that change them.

Weights are a number, which shows in every logprob. A directory holds the last number in its name,
unless the engine's `directories` say otherwise. An adapter's number is added to the weights'.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Protocol

from tests.fakes.dialects import Json

GARBAGE, STALE_PREFIX = 1_000_000, 0.5
OWN_DIRECTORY = "/models/own"

STEPS = {
    "vllm": {
        "/weight_info": "read",
        "/update_weight_version": "mark",
        "/pause": "pause",
        "/resume": "continue",
        "/collective_rpc": "load",
        "/reset_prefix_cache": "flush",
        "/sleep": "sleep",
        "/wake_up": "wake",
        "/v1/load_lora_adapter": "load_adapter",
        "/v1/unload_lora_adapter": "unload_adapter",
    },
    "sglang": {
        "/model_info": "read",
        "/update_weight_version": "mark",
        "/pause_generation": "pause",
        "/continue_generation": "continue",
        "/update_weights_from_disk": "load",
        "/flush_cache": "flush",
        "/release_memory_occupation": "sleep",
        "/resume_memory_occupation": "wake",
        "/load_lora_adapter": "load_adapter",
        "/unload_lora_adapter": "unload_adapter",
    },
}


class Host(Protocol):
    """The engine that has them."""

    def is_busy(self) -> bool: ...
    def abort_all(self) -> None: ...
    def read_directory(self, path: str) -> int | None: ...


def number_in(path: str) -> int:
    numbers = re.findall(r"\d+", path.rstrip("/").rsplit("/", 1)[-1])
    return int(numbers[-1]) if numbers else 0


@dataclass
class Weights:
    """All that a restart forgets."""

    kind: str
    number: int
    name: str  # What it lists as its model.
    path: str = OWN_DIRECTORY
    mark: str = "default"
    is_paused: bool = False
    released: set[str] = field(default_factory=set)
    adapters: dict[str, int] = field(default_factory=dict)
    cache: dict[Hashable, int] = field(default_factory=dict)

    def taint(self, prefix: Hashable) -> float:
        """What a request's logprobs show if other weights have computed its prefix."""
        return STALE_PREFIX * (self.cache.setdefault(prefix, self.number) != self.number)

    def refusal(self, message: str, key: str = "message") -> tuple[int, Any]:
        if self.kind == "sglang":
            return 400, {"success": False, key: message}
        return 500, {"error": {"message": message, "code": 500}}

    def take(self, step: str, query: str, body: Json, host: Host) -> tuple[int, Any]:
        answer: tuple[int, Any] | None = getattr(self, f"_{step}")(query, body, host)
        return answer or (200, {"success": True})

    def _read(self, *_: object) -> tuple[int, Any]:
        names = {"model_path": self.path, "served_model_name": self.name}
        return 200, {"weight_version": self.mark} | (names if self.kind == "sglang" else {})

    def _mark(self, _: str, body: Json, host: Host) -> tuple[int, Any] | None:
        if not isinstance(body["new_version"], str):
            return 400, {"message": "Input should be a valid string"}
        if self.kind == "sglang" and body.get("abort_all_requests", True):
            host.abort_all()
        self.mark = body["new_version"]
        return None

    def _pause(self, _: str, __: Json, host: Host) -> None:
        self.is_paused = True
        host.abort_all()

    def _continue(self, *_: object) -> None:
        self.is_paused = False

    def _load(self, _: str, body: Json, host: Host) -> tuple[int, Any] | None:
        path = body["model_path"] if self.kind == "sglang" else body["kwargs"]["weights_path"]
        number = host.read_directory(path)
        if number is None:
            return self.refusal(f"Cannot find any model weights with `{path}`")
        self.number = GARBAGE if "weights" in self.released else number
        if self.kind == "vllm":
            return None
        self.name = self.path = path
        self.mark = body.get("weight_version", self.mark)
        if body.get("flush_cache", True) and self._flush("", {}, host):
            return self.refusal("Weights were updated, but the cache was not flushed")
        return None

    def _flush(self, _: str, __: Json, host: Host) -> tuple[int, Any] | None:
        if host.is_busy():
            return (
                (200, {"success": False}) if self.kind == "vllm" else (400, "Flush cache failed.")
            )
        self.cache.clear()
        return None

    def _sleep(self, query: str, _: Json, host: Host) -> tuple[int, Any] | None:
        if self.kind == "sglang" and host.is_busy():
            return self.refusal("Memory was not released because requests are still running")
        host.abort_all()
        self.released = {"weights", "kv_cache"}
        self.cache.clear()
        if self.kind == "sglang" or query == "level=2":
            self.number = GARBAGE
        return None

    def _wake(self, query: str, body: Json, _: Host) -> None:
        self.released -= set(body.get("tags") or re.findall(r"tags=(\w+)", query) or self.released)

    def _load_adapter(self, _: str, body: Json, host: Host) -> tuple[int, Any] | None:
        name, number = body["lora_name"], host.read_directory(body["lora_path"])
        if name in self.adapters:
            return 400, {"success": False, "error_message": f"{name} is already loaded"}
        if number is None:
            return self.refusal(f"No adapter found for {body['lora_path']}", "error_message")
        self.adapters[name] = number
        return None

    def _unload_adapter(self, _: str, body: Json, __: Host) -> tuple[int, Any] | None:
        if self.adapters.pop(body["lora_name"], None) is None:
            return self.refusal(f"{body['lora_name']} does not exist", "error_message")
        return None
