"""Variables and small files, read as the command reads them."""

import json
import os
from pathlib import Path


def variable(name: str) -> str | None:
    """ROLLYARD_name, without white space around it. An empty one counts as unset."""
    return os.environ.get(f"ROLLYARD_{name}", "").strip() or None


def read_text(path: Path) -> str:
    """UTF-8, with or without a BOM, or UTF-16."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data))
