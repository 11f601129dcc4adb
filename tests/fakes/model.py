"""A stand-in for a language model, whose every token a test can check.

A prompt's tokens are its bytes. A response's first token is its plan: its length, and whether it
will be right. The rest follows from that, so a response can be continued from any of its tokens.

A prompt holds a sum, such as "7+5", and may hold tags: [right], [wrong], [long] or [length=N].
"""

import functools
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

TURN, END = 256, 257
OPEN_BOX, CLOSE_BOX, END_OF_TEXT, FIRST_WORD = 300, 301, 302, 310
FIRST_ANSWER, FIRST_PLAN = 1000, 100_000
WORDS = [" so", " we", " add", " the", ' "two"', " é", " terms", "\n", " \\pi", " and", " then"]
SHORTEST, LONG = 5, 100_000


def encode_chat(messages: Sequence[dict[str, str]]) -> list[int]:
    turns = ([TURN, *f"{turn['role']}: {turn['content']}".encode(), END] for turn in messages)
    return [token for turn in turns for token in turn] + [TURN]


def decode(prompt: Sequence[int]) -> str:
    marks = {TURN: b"<|im_start|>", END: b"<|im_end|>"}
    pieces = (marks.get(token) or bytes([token % TURN]) for token in prompt)
    return b"".join(pieces).decode(errors="replace")


def text_of(token: int) -> str:
    if token >= FIRST_PLAN:
        return "Well,"
    if token >= FIRST_ANSWER:
        return str(token - FIRST_ANSWER)
    if token >= FIRST_WORD:
        return WORDS[token - FIRST_WORD]
    return {OPEN_BOX: " \\boxed{", CLOSE_BOX: "}", END_OF_TEXT: ""}[token]


def logprob_at(position: int, version: float) -> float:
    """With a float32's many digits, as engines write them."""
    return -(position % 7 + 1) * 0.0994718372821808 - version


@functools.cache
def filler(count: int) -> list[int]:
    return [FIRST_WORD + position % len(WORDS) for position in range(count)]


def response_of(plan: int, total: int) -> list[int]:
    length, is_right = divmod(plan - FIRST_PLAN, 2)
    answer = FIRST_ANSWER + total + (not is_right)
    words = list(filler(length - SHORTEST))
    if words and text_of(words[-1]) == " \\pi":  # The box would be a factor, and not the answer.
        words[-1] = FIRST_WORD
    return [plan, *words, OPEN_BOX, answer, CLOSE_BOX, END_OF_TEXT]


@dataclass(frozen=True)
class Continuation:
    prompt: str
    earlier: int
    tokens: list[int]
    is_cut: bool
    texts: list[str] | None = None  # The tokens', where they are not this model's.
    met_stop_text: bool = False


def generate(ids: Sequence[int], seed: int, most: int, lengths: Sequence[int]) -> Continuation:
    prompt = bytes(token for token in ids if token < TURN).decode()
    earlier = [token for token in ids if token >= OPEN_BOX]
    terms = re.search(r"(\d+)\+(\d+)", prompt)
    total = int(terms[1]) + int(terms[2]) if terms else 0
    draw = random.Random(seed)
    stated = re.search(r"\[length=(\d+)]", prompt)
    length = int(stated[1]) if stated else LONG if "[long]" in prompt else draw.choice(lengths)
    is_right = "[right]" in prompt or ("[wrong]" not in prompt and draw.random() < 0.5)
    plan = earlier[0] if earlier else FIRST_PLAN + 2 * max(length, SHORTEST) + is_right
    whole = response_of(plan, total)
    assert whole[:-1][: len(earlier)] == earlier, "a wrong continuation"
    end = len(earlier) + most
    return Continuation(prompt, len(earlier), whole[len(earlier) : end], end < len(whole))
