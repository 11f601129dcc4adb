"""verl's custom reward function. It does not need verl."""

import functools
import importlib.metadata
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from rollyard._reward import Grader, accuracy, prediction
from rollyard._rows import Rewards, option_strings

__all__ = ["compute_score"]

FIRST_WITH_BOX_FALLBACK = (0, 9, 1)

# Where our agent loop leaves an episode's last reply. verl's own text has the tools' output too.
RESPONSE_KEY = "rollyard_response"


@functools.cache
def _installed_version() -> str | None:
    try:
        return importlib.metadata.version("verl")
    except importlib.metadata.PackageNotFoundError:
        return None


def _default_scorer() -> str:
    """The profile of the verl that is running, which may be a checkout."""
    version = getattr(sys.modules.get("verl"), "__version__", None) or _installed_version()
    numbers = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", version or "")
    is_old = numbers and tuple(map(int, numbers.groups("0"))) < FIRST_WITH_BOX_FALLBACK
    return "verl@0.8" if is_old else "verl"


def _part_names(options: Mapping[str, Any]) -> list[str]:
    """From the settings, since an error has no parts and verl needs the same keys in every row."""
    lists = [text[len("parts=") :] for text in option_strings(options) if text.startswith("parts=")]
    return [part.partition(":")[0] for text in lists for part in re.findall(r"[^,+\s]+", text)]


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    *,
    prompt: Any = None,
    scorer: str | None = None,
    options: Mapping[str, Any] | None = None,
    on_error: str | None = None,
    url: str | None = None,
    allow_code: bool | None = None,
    rewards: Rewards = None,
    extras: Sequence[str] | str | None = None,
    reward_router_address: object = None,
    reward_model_tokenizer: object = None,
) -> dict[str, Any]:
    """verl's own managers give no `prompt`; rollyard.verl.manager does.

    The last two arguments are verl's, for a reward model, and are not used.
    """
    settings = scorer, options, on_error, url, allow_code, rewards, extras
    grader = Grader.configured(*settings, default_scorer=_default_scorer())
    (result,) = grader.score(
        [extra_info.get(RESPONSE_KEY, solution_str) if extra_info else solution_str],
        [ground_truth],
        data_sources=[data_source],
        prompts=[prompt],
        extra_infos=[extra_info],
    )
    parts = result.parts or {}
    return (
        grader.chosen_extras(result)
        | {
            "score": result.reward,
            "acc": accuracy(result),
            "pred": prediction(result),
            "status": result.status,
        }
        | {f"part_{name}": parts.get(name) for name in _part_names(grader.options)}
    )
