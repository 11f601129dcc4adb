"""Plans in this process, as `rollyard plan --json` makes them."""

import json
import os
from pathlib import Path
from typing import Any

from rollyard import _native
from rollyard._environment import read_text
from rollyard._errors import PlanError
from rollyard._rows import to_json


def _read(key: str, path: Path) -> str:
    try:
        return read_text(path)
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise PlanError(f"cannot read the {key} at {path}: {reason}") from None


def plan(**keys: Any) -> dict[str, Any]:
    """Splits GPUs between trainers and engines. The keys and the reply are those of /v1/plan.

    `model` is a config.json, its directory, or its content as a mapping; `inventory` is a file or a
    mapping. Raises PlanError if a key is wrong or nothing fits.
    """
    if isinstance(keys.get("model"), str | os.PathLike):
        path = Path(keys["model"])
        path = path / "config.json" if path.is_dir() else path
        keys["model"] = _read("model", path)
        # The directory's real path, not the file's, which in a Hugging Face cache is a link.
        if keys.get("model_path") is None and path.name == "config.json":
            keys["model_path"] = path.parent.resolve()
    if isinstance(keys.get("inventory"), str | os.PathLike):
        keys["inventory"] = _read("inventory", Path(keys["inventory"]))
    if isinstance(keys.get("model_path"), os.PathLike):
        keys["model_path"] = os.fspath(keys["model_path"])
    try:
        reply: dict[str, Any] = json.loads(_native.plan(to_json(keys)))
    except ValueError as error:
        raise PlanError(str(error)) from None
    return reply
