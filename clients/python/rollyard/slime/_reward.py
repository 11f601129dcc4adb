"""For --custom-rm-path."""

import asyncio
import dataclasses
from typing import Any

from rollyard._environment import variable
from rollyard._reward import SETTINGS, Grader, accuracy, prediction

PROFILES = {rule: f"slime-{rule}" for rule in ("math", "deepscaler", "dapo", "f1", "gpqa")}


def check_keys(args: Any) -> None:
    known = [f"rollyard_{name}" for name in (*SETTINGS, "episodes")]
    for key in vars(args):
        if key.startswith("rollyard_") and key not in known:
            raise ValueError(f"{key} is unknown; there are {', '.join(known)}")


def _grader(args: Any, metadata: dict[str, Any]) -> Grader:
    check_keys(args)
    given: dict[str, Any] = {name: getattr(args, f"rollyard_{name}", None) for name in SETTINGS}
    grader = Grader.configured(**given)
    rm_type = (metadata.get("rm_type") or getattr(args, "rm_type", None) or "").strip()
    if given["scorer"] or variable("SCORER") or not rm_type:
        return grader
    rule = rm_type.removeprefix("boxed_")
    if rule not in PROFILES:
        raise ValueError(
            f"No scorer gives exactly the rewards of slime's rm type {rm_type!r}. To change them "
            "knowingly, name a scorer in ROLLYARD_SCORER or rollyard_scorer, such as math; "
            "`rollyard diff` shows what would change."
        )
    boxed = {"boxed": True} if rule != rm_type else {}
    return dataclasses.replace(grader, scorer=PROFILES[rule], options=grader.options | boxed)


async def _reward_of(args: Any, sample: Any) -> Any:
    metadata = sample.metadata if isinstance(sample.metadata, dict) else {}
    grader = _grader(args, metadata)
    # slime's gpqa needs no label where the metadata has the answer.
    is_optional = sample.label is None and grader.scorer.startswith(PROFILES["gpqa"])
    (result,) = await asyncio.to_thread(
        grader.score,
        [sample.response],
        ["" if is_optional else sample.label],
        data_sources=[metadata.get("data_source")],
        prompts=[getattr(sample, "prompt", None)],
        extra_infos=[metadata],
    )
    key = getattr(args, "reward_key", None)
    if not key:
        return result.reward
    named = {key: result.reward, getattr(args, "eval_reward_key", None) or key: result.reward}
    ours = {"score": result.reward, "acc": accuracy(result), "pred": prediction(result)}
    return (result.extras or {}) | grader.chosen_extras(result) | named | ours


async def reward(args: Any, sample_or_samples: Any, **_: Any) -> Any:
    """A number, or under --reward-key a dict. For a list of samples, a list of these."""
    if isinstance(sample_or_samples, list):
        return await asyncio.gather(*(_reward_of(args, sample) for sample in sample_or_samples))
    return await _reward_of(args, sample_or_samples)
