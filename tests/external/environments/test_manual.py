"""The Python of docs/agents-python.md, with the real OpenAI client, which openenv brings."""

import re

from tests.support.cluster import ROOT


def test_the_examples_run(engines):
    page = (ROOT / "docs/agents-python.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    names = {}
    exec(code.replace("http://chat:8000", engines.start_chat().url), names)
    assert [(each["reward"], each["turns"]) for each in names["samples"]] == [(1, 1)] * 4
