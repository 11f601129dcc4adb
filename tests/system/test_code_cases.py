"""The scorer code on the labelled cases in cases/."""

import json
import random
import re
from pathlib import Path

from tests.support.command import mislabelled, read_json_lines, score

CASES = Path(__file__).parent / "cases"
CODE = ("--scorer", "code", "--allow-code")
SIGNS = str.maketrans({"⏎": "\n", "→": "    ", "⟦": "\n```python\n", "⟧": "\n```\n"})


def labelled_rows():
    """Each row's id is its line, and it comes with its status."""
    gold = prompt = None
    for number, line in enumerate((CASES / "code.txt").read_text().splitlines(), 1):
        word, _, rest = line.partition(" ")
        if word == "gold":
            gold = json.loads(rest)
        elif word == "prompt" or word.startswith("["):
            prompt = rest.translate(SIGNS) if word == "prompt" else ""
        elif word not in ("", "#"):
            response = rest.translate(SIGNS)
            yield {"id": number, "prompt": prompt, "response": response, "ground_truth": gold}, word


def test_each_case_gets_its_status():
    rows, statuses = zip(*labelled_rows(), strict=True)
    results = zip(score(rows, *CODE), statuses, strict=True)
    assert [result for result, status in results if result["status"] != status] == []


def test_any_mix_of_blocks_makes_a_program():
    """Whatever the blocks, the harness neither fails to choose among them nor gives an error."""
    blocks = re.findall("⟦.*?⟧", (CASES / "code.txt").read_text().split("[thinking")[0])
    golds = [{"inputs": [""], "outputs": ["x"]}, {"test": "assert add(1, 2) == total([3])"}]
    dice = random.Random(0)
    responses = ["".join(dice.choices(blocks, k=dice.choice([3, 8, 70]))) for _ in range(60)]
    rows = [{"response": r.translate(SIGNS), "ground_truth": dice.choice(golds)} for r in responses]
    results = score(rows, *CODE, "--option", "time_limit=100ms")
    assert [r for r in results if r["status"] == "error" or r["extracted"] is None] == []


def test_known_faults_stay_fixed():
    rows = read_json_lines((CASES / "code-faults.jsonl").read_text())
    assert len(rows) == 15
    assert mislabelled(rows, *CODE) == []
