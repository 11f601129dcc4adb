"""For reward_funcs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rollyard._reward import Grader
from rollyard._rows import Options, Rewards
from rollyard.trl._episodes import COLUMN

GOLD_COLUMNS = ("solution", "ground_truth", "answer", "reward_model")
TRAINER_KEYWORDS = ("completion_ids", "trainer_state", "log_extra", "log_metric", "environments")


def _response_of(completion: Any) -> Any:
    """Of a conversation, what the model said last. A tool's output must earn nothing."""
    if isinstance(completion, str):
        return completion
    said = [turn for turn in completion if turn.get("role", "assistant") == "assistant"]
    last = said[-1] if said else {}
    text = last.get("content") or ""
    if not isinstance(text, str):
        text = "".join(block["text"] for block in text if block.get("type") == "text")
    if calls := last.get("tool_calls"):
        return {"role": "assistant", "content": text, "tool_calls": calls}
    return text


def _last_reply(episode: Mapping[str, Any]) -> list[Any]:
    return [{"content": episode["response"], "tool_calls": episode["tool_calls"]}]


def _options_of(cell: Any) -> Options:
    """A list is a question's choices. A data set from CSV has either as text."""
    if isinstance(cell, str):
        text = cell.strip()
        if text.startswith("{"):
            return dict(json.loads(text))
        return None if text[:1] in ("", "[") else text
    return cell if isinstance(cell, Mapping) else None


class RewardFunction:
    def __init__(
        self, grader: Grader, gold_column: str | None, name: str, row_settings: bool = True
    ) -> None:
        self.grader = grader
        self.gold_column = gold_column
        self.row_settings = row_settings
        self.__name__ = name  # TRL logs it as rewards/NAME/mean.

    def _golds(self, columns: Mapping[str, Any], count: int) -> list[Any]:
        wanted = (self.gold_column,) if self.gold_column else GOLD_COLUMNS
        found = [name for name in wanted if name in columns]
        if self.grader.scorer == "format" and not self.gold_column:
            return ["unused"] * count
        if not found:
            present = ", ".join(name for name in columns if name not in TRAINER_KEYWORDS)
            raise ValueError(
                f"the data set has no column {' or '.join(wanted)}; "
                f"set gold_column to one of its own: {present or 'it has none'}"
            )
        if len(found) > 1:
            raise ValueError(f"the gold may be in {' or '.join(found)}; set gold_column to one")
        return [
            gold.get("ground_truth", gold) if isinstance(gold, Mapping) else gold
            for gold in columns[found[0]]
        ]

    def _row_options(self, columns: Mapping[str, Any]) -> list[Options] | None:
        if not self.row_settings:
            return None
        for named in columns.get("scorer", ()):
            if named and named != self.grader.scorer:
                raise ValueError(
                    f"a row names the scorer {named!r}, but this reward is {self.grader.scorer}; "
                    "choose scorers by data_source with routed, or pass row_settings=False"
                )
        return [_options_of(cell) for cell in columns["options"]] if "options" in columns else None

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **columns: Any
    ) -> list[float | None]:
        # TRL decodes an episode as one message, with the tools' output in it.
        episodes = columns.get(COLUMN)
        completions = list(map(_last_reply, episodes)) if episodes else completions
        results = self.grader.score(
            [_response_of(completion) for completion in completions],
            self._golds(columns, len(completions)),
            data_sources=columns.get("data_source"),
            prompts=prompts,
            extra_infos=columns.get("extra_info"),
            row_options=self._row_options(columns),
        )
        if self.grader.extras and (log_extra := columns.get("log_extra")):
            chosen = [self.grader.chosen_extras(result) for result in results]
            for key in self.grader.extras:
                log_extra(f"{self.__name__}/{key}", [extras[key] for extras in chosen])
        errors = [each["error"] for each in episodes] if episodes else [None] * len(results)
        return [None if error else each.reward for each, error in zip(results, errors, strict=True)]


def reward(
    scorer: str | None = None,
    gold_column: str | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    on_error: str | None = None,
    url: str | None = None,
    allow_code: bool | None = None,
    rewards: Rewards = None,
    extras: Sequence[str] | str | None = None,
    name: str | None = None,
    row_settings: bool = True,
) -> RewardFunction:
    """One of reward_funcs. The scorer is by default ROLLYARD_SCORER, or else math.

    With `row_settings=False`, the data set's columns `options` and `scorer` are not read.
    """
    grader = Grader.configured(scorer, options, on_error, url, allow_code, rewards, extras)
    return RewardFunction(grader, gold_column, name or f"rollyard_{grader.scorer}", row_settings)
