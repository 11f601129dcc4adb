"""OpenRLHF's reward function. OpenRLHF loads it by its path, which running this module prints."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rollyard._reward import Grader


def _number(extra: Any) -> float:
    """OpenRLHF logs the mean of each, so anything else counts as 0."""
    return float(extra) if isinstance(extra, int | float) else 0.0


def reward_func(
    queries: Sequence[str], prompts: Sequence[str], labels: Sequence[Any], **_: Any
) -> dict[str, Any]:
    """A query is a prompt and its response. One query gets numbers, and several get lists."""
    try:
        grader = Grader.configured()
        grader.options["strip_prompt"] = True
        results = grader.score(queries, labels, prompts=prompts)
    except Exception as error:
        logging.getLogger("rollyard").error("OpenRLHF gets no reward: %s", error)
        raise

    def per_query(values: list[Any]) -> Any:
        return values[0] if len(values) == 1 else values

    rewards = per_query([result.reward for result in results])
    extras = [grader.chosen_extras(result) for result in results]
    logs = {key: per_query([_number(row[key]) for row in extras]) for key in grader.extras}
    return {"rewards": rewards, "scores": rewards, "extra_logs": logs}


if __name__ == "__main__":
    print(Path(__file__).absolute())
elif not __package__:
    # Loaded by path. OpenRLHF catches what reward_func raises, so a bad setting must fail now.
    dataclasses.replace(Grader.configured(), on_error="none").score([""], ["0"])
