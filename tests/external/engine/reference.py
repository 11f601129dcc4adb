"""Logprobs from torch.nn.utils.rnn import pad_sequence
from transformers: a second opinion on which weights made a token."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, logging

# Two programs in float32 agree far better than this.
TOLERANCE = 1e-3

Pair = tuple[Sequence[int], Sequence[int]]

logging.disable_progress_bar()


class Reference:
    def __init__(self, directory: Path) -> None:
        self.model = AutoModelForCausalLM.from_pretrained(directory, dtype=torch.float32)
        self.known: dict[tuple[tuple[int, ...], tuple[int, ...]], list[float]] = {}

    def compute(self, pairs: Iterable[Pair]) -> None:
        """Many prompts and responses in one pass, which is far quicker than one by one."""
        new = list(
            {(tuple(prompt), tuple(response)) for prompt, response in pairs} - self.known.keys()
        )
        if not new:
            return
        ids = pad_sequence([torch.tensor(prompt + response[:-1]) for prompt, response in new], True)
        with torch.no_grad():
            states = self.model.model(ids).last_hidden_state
            for (prompt, response), row in zip(new, states, strict=True):
                logits = self.model.lm_head(row[len(prompt) - 1 :][: len(response)])
                chosen = logits.log_softmax(-1)[range(len(response)), list(response)]
                self.known[prompt, response] = chosen.tolist()

    def logprobs(self, prompt: Sequence[int], response: Sequence[int]) -> list[float]:
        """Of each token of the response, at temperature 1."""
        self.compute([(prompt, response)])
        return self.known[tuple(prompt), tuple(response)]


def gap(references: Mapping[int, Reference], prompt: Sequence[int], sample: Any) -> float:
    """The most by which a token's logprob differs from that under the version of its label."""
    tokens, starts = sample["token_ids"], sample["version_starts"]
    expected: list[float] = []
    for version, end in zip(sample["weight_versions"], [*starts[1:], len(tokens)], strict=True):
        expected += references[version].logprobs(prompt, tokens)[len(expected) : end]
    return float(max(abs(a - b) for a, b in zip(expected, sample["logprobs"], strict=True)))
