"""Clients for a manager or a verifier, and rollouts in one call."""

from rollyard._async_client import AsyncClient
from rollyard._client import Client
from rollyard._rollout import rollout

__all__ = ["AsyncClient", "Client", "rollout"]
