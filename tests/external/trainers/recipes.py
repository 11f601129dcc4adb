"""The recipes of docs/trainers.md, so that what is tested is what users copy."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.cluster import ROOT

VARIABLES = [
    f"ROLLYARD_{name}"
    for name in ("URL", "TOKEN", "SCORER", "OPTIONS", "ON_ERROR", "ALLOW_CODE", "REWARDS", "EXTRAS")
]


def recipes(trainer, name="trainers"):
    """The code blocks under its heading."""
    page = (ROOT / f"docs/{name}.md").read_text()
    section = page.split(f"\n## {trainer}\n")[1].split("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def episode_recipes(trainer):
    return recipes(trainer, "agents-trainers")


def added_words(recipe):
    """What a shell makes of the words that follow a command's `...`."""
    script = f'PATH="{Path(sys.executable).parent}:$PATH"; printf "%s\\n" {recipe.split("...")[1]}'
    shell = subprocess.run(["sh", "-c", script], stdout=subprocess.PIPE, text=True, check=True)
    return shell.stdout.splitlines()


def added_flags(recipe):
    words = added_words(recipe)
    return dict(zip(words[::2], words[1::2], strict=True))
