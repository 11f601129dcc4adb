"""Rewards, rollouts and GPU plans for reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rollyard import games
    from rollyard._batch import Batch, to_batch
    from rollyard._episode import Ending, Episode
    from rollyard._errors import PlanError, RollyardError, ScoringError, ServiceError, ToolOutage
    from rollyard._evaluation import Evaluation, EvaluationResult
    from rollyard._openenv import OpenEnv
    from rollyard._planning import plan
    from rollyard._result import Result
    from rollyard._run import Run, Step
    from rollyard._scoring import score, verify
    from rollyard._selfplay import arena, selfplay
    from rollyard.client import AsyncClient, Client, rollout

    __version__: str

__all__ = [
    "AsyncClient",
    "Batch",
    "Client",
    "Ending",
    "Episode",
    "Evaluation",
    "EvaluationResult",
    "OpenEnv",
    "PlanError",
    "Result",
    "RollyardError",
    "Run",
    "ScoringError",
    "ServiceError",
    "Step",
    "ToolOutage",
    "arena",
    "games",
    "plan",
    "rollout",
    "score",
    "selfplay",
    "to_batch",
    "verify",
]

# Each is imported on first use, so that the command does not wait for asyncio or the library.
_MODULES = {
    "_batch": ("Batch", "to_batch"),
    "_episode": ("Ending", "Episode"),
    "_errors": ("PlanError", "RollyardError", "ScoringError", "ServiceError", "ToolOutage"),
    "_evaluation": ("Evaluation", "EvaluationResult"),
    "_openenv": ("OpenEnv",),
    "_planning": ("plan",),
    "_result": ("Result",),
    "_run": ("Run", "Step"),
    "_scoring": ("score", "verify"),
    "_selfplay": ("arena", "selfplay"),
    "client": ("AsyncClient", "Client", "rollout"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "__version__":
            return import_module("rollyard._native").version
        if name == "games":
            return import_module("rollyard.games")
        if name not in _HOMES:
            raise AttributeError(f"module 'rollyard' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"rollyard.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return sorted({*globals(), *__all__})
