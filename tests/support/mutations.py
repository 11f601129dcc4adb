"""The answers of the case table, with extreme values and each other spliced into them."""

import random
import re

from tests.support.cases import read_sections

TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|\d+|.", re.DOTALL)
EXTREMES_TEXT = r"""
0 1 -1 0.0 \frac12 20000 99999999999999999999 \infty i e \pi x n (x-x) \sin\pi
10^{30} 10^{-30} 2^{70} 9^{9^9} 2^{2^{70}} 2^{-2^{70}} 3^{-2^{70}} 3^{-10^9}
7^{80000} 7^{-80000} (1+3^{-2^{70}}) (i/2^{2^{70}}) e^{10^{20}} \sin(10^{999})
"""
EXTREMES = EXTREMES_TEXT.split()


def _mutated(rng: random.Random, text: str, answers: list[str]) -> str:
    tokens: list[str] = TOKEN.findall(text)
    for _ in range(rng.choice([0, 1, 1, 2, 3])):
        values = [at for at, token in enumerate(tokens) if token.isdigit() or token in "xn"]
        dice = rng.random()
        if values and dice < 0.75:
            value = rng.choice(EXTREMES if dice < 0.5 else answers)
            tokens[rng.choice(values)] = rng.choice(["{%s}", "{(%s)}"]) % value
        else:
            at = rng.randint(0, len(tokens))
            stranger = rng.choice(TOKEN.findall(rng.choice(answers)))
            tokens[at : at + rng.randint(0, 1)] = [stranger] * rng.randint(0, 1)
    return "".join(tokens)


def mutated_rows(seed: int, count: int) -> list[dict[str, str]]:
    rng = random.Random(seed)
    pairs = [
        (row["ground_truth"], row["response"].removeprefix("\\boxed{")[:-1])
        for section in read_sections()
        if section.name.startswith("answers")
        for row in section.rows
    ]
    answers = [side for pair in pairs for side in pair]
    rows = []
    for gold, answer in rng.choices(pairs, k=count):
        # A gold against itself, a little changed, goes furthest into the comparison.
        gold = _mutated(rng, gold, answers)
        answer = _mutated(rng, rng.choice([answer, answer, gold]), answers)
        prompt = f"Is ${rng.choice(answers)}$ the same as {rng.choice([answer, gold])}?"
        rows.append({"ground_truth": gold, "response": f"\\boxed{{{answer}}}", "prompt": prompt})
    return rows
