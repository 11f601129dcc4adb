"""A model that makes the calls which its prompt's script has, and then answers rightly."""

import re

ANSWER = "So \\boxed{2}."


class Scripts:
    """It is a simulated engine's policy."""

    def __init__(self):
        self.scripts = []

    def row(self, *replies, **members):
        self.scripts.append([*replies, ANSWER])
        return {"prompt": f"Script {len(self.scripts) - 1}.", "ground_truth": "2"} | members

    def __call__(self, prompt):
        script = self.scripts[int(re.search(r"Script (\d+)\.", prompt)[1])]
        return script[prompt.count("<|im_start|>assistant") - 1]


def results(sample):
    """Of an episode that was scored as right."""
    assert (sample["status"], sample["reward"]) == ("correct", 1), sample.get("reason")
    return [message["content"] for message in sample["messages"] if message["role"] == "tool"]


def outage(sample):
    assert (sample["status"], sample["reward"]) == ("error", None)
    return sample["reason"]
