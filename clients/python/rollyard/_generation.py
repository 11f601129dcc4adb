"""Token-exact generation for trainers that compute their rewards themselves."""

import zlib
from collections.abc import Sequence
from typing import Any

import rollyard
from rollyard._errors import RollyardError


def seed_of(*parts: int) -> int:
    return zlib.crc32(repr(parts).encode()) >> 1


def generate(
    prompts: Sequence[Sequence[int]], engines: Sequence[str], url: str | None, **settings: Any
) -> list[dict[str, Any]]:
    """One sample row for each prompt, in order."""
    # A job needs a scorer and a gold. This scorer ignores the gold, and its reward is not used.
    rows = [{"prompt": list(ids), "ground_truth": "unused"} for ids in prompts]
    samples = rollyard.rollout(
        rows, engines=list(engines), url=url, scorer="format", n=1, **settings
    )
    samples.sort(key=lambda sample: sample["group"])
    for sample in samples:
        if sample["status"] == "error":
            raise RollyardError(f"prompt {sample['group']} got no response: {sample['reason']}")
    return samples
