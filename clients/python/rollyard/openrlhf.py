"""OpenRLHF's reward function. OpenRLHF loads it by its path, which running this module prints."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rollyard._reward import Grader


def reward_func(
    queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any], **_: Any
) -> dict[str, Any]:
    """A query is a prompt and its response. One query gets numbers, and several get lists."""
    try:
        grader = Grader.configured()
        grader.options["strip_prompt"] = True
        rewards = [result.reward for result in grader.score(queries, labels, prompts=prompts)]
    except Exception as error:
        logging.getLogger("rollyard").error("OpenRLHF gets no reward: %s", error)
        raise
    value = rewards[0] if len(rewards) == 1 else rewards
    return {"rewards": value, "scores": value, "extra_logs": {}}


if __name__ == "__main__":
    print(Path(__file__).absolute())
elif not __package__:
    # Loaded by path. OpenRLHF catches what reward_func raises, so a bad setting must fail now.
    dataclasses.replace(Grader.configured(), on_error="none").score([""], ["0"])
