"""Rows for the profiles: seeded mixtures of the fragments that their rules turn on."""

import random
from collections.abc import Iterator


def fragments(text: str) -> list[str]:
    return text.split("|")


MATH = fragments(
    "\\frac|\\dfrac|\\tfrac|frac|\\sqrt|sqrt|{|}|{|}|1|2|0|12|-|.|0.5|/|,|=|x| |  |\n|$|\\$|\\%|\\"
    "|\\\\|\\!|\\left|\\right|^\\circ|^{\\circ}|\\text{ |\\text{|\\textbf{|\\overline{|\\boxed{"
    '|\\mbox{|m|s|and|an |a |cm|km|square|{,}|"|\\;|\\ldots|é|²|٣|答|\xa0|\u2003|\x1c|\r|[INVALID]'
)
WORDS = fragments(
    "a|an|the|The|A|An| | | |\n|\xa0|\x1f|,|.|-|_|'|’|—|Paris|cat|yes|no|É|é|İ|ΟΔΟΣ|οδος|Σ|ß|½|1|答"
)
MARKS = fragments(
    "#### |####|Answer:|answer : |ANSWER:\n|anſwer:|\\boxed{|\\boxed |\\boxed|\\fbox{|}|$|\n| |18"
    "|<answer>|</answer>"
)
FORMS = {
    "openai/gsm8k": ["#### {}", "#### 7\n#### {} apples"],
    "lighteval/MATH": ["\\boxed{{{}}}", "$\\boxed {}$"],
    "math_dapo": ["Answer: {}", "answer:{}\n", "\\boxed{{{}}}"],
    "searchR1_nq": ["<answer>{}</answer>", "<answer>x</answer>" * 10 + "<answer> {} </answer>"],
}

# Each is an answer, a gold, and the reward of slime's own function. In order: the two clean-ups,
# what is never evaluated, what is, and the faults that follow from lost braces.
SLIME_MATH = [
    (r"\dfrac12", "0.5", 1), (r"\text{ B }", "b", 1), ("x=5", "5", 1), (r"5\text{ cm}^2", "5", 1),
    ("1,234,567.0", "1234567", 1), ("1,234,567,890", "1234567890", 0), ("5 inches", 5, 1),
    (r"90^ \circ", "90", 1), (r"\mathbf{B}", "B", 0), (r"\mathbf{5}", r"\boxed{5}", 1),
    (r"x \le 2", r"x\leq2", 1), (r"a \oplus b", r"a \otimes b", 0), ("0", "0", 1), ("0", 0, 0),
    (r"\begin{pmatrix} 1/2 \\ 3 \end{pmatrix}", r"\begin{bmatrix}\frac12\\3\end{bmatrix}", 1),
    (r"\frac{2}{4}", r"\frac{1}{2}", 0), ("2+3", "5", 0), ("a+b+c", "c+b+a", 0),
    ("x^{10}+1", "1+x^{10}", 0), ("2,1", "1,2", 0), ("[1,0.25)", "(1,1/4)", 0),
    ("(1,0.25)", "(1,1/4)", 1), (r"1\frac{1}{2}", "1.5", 1), (r"\sqrt{8}", r"2\sqrt2", 1),
    ("(x+1)^2", "x^2+2x+1", 1), ("(x+1)^2", "x^2+1", 0), (r"\frac{\pi}{4}", r"0.25\pi", 1),
    (r"\ln(6)", r"\ln(2)+\ln(3)", 1), ("(n+1)!", "(n+1)n!", 1), ("a_1+1", "1+a_1", 1),
    (r"\sqrt{x^2}", "x", 0), (r"\sqrt{x}\sqrt{y}", r"\sqrt{xy}", 0), ("i^2x", "-x", 0),
    (r"\frac{2}{\sqrt{p}}", r"\sqrt{\frac{4}{p}}", 0), ("0.1+0.2", "0.3", 0), ("0.333", "1/3", 0),
    ("0.1", "1/10", 1), ("0.2857142857142857", "2/7", 0), ("1/0+x", "x+1/0", 0),
    (r"\frac{1+x}{2}", r"1+\frac{x}{2}", 1), (r"\sqrt[3]{2}", r"\sqrt{2}", 1),
    (r"\frac{1}{2x}", r"\frac{x}{2}", 1), (r"\frac{x+1}{2}", r"\frac{1+x}{2}", 0),
]  # fmt: skip


def mixture(chance: random.Random, pieces: list[str], most: int) -> list[str]:
    return [chance.choice(pieces) for _ in range(chance.randint(0, most))]


def gold_for(source: str, text: str) -> object:
    return {"target": ["other", text]} if source.startswith("searchR1") else text


def is_refused_for_its_gold(gold: object, result: dict[str, object]) -> bool:
    """The originals grade against a blank gold, which is an error in the profiles."""
    return isinstance(gold, str) and not gold.strip() and result["status"] == "error"


def quirky_rows(count: int) -> Iterator[dict[str, object]]:
    """The answer is the gold with a few pieces changed, so that clean-up decides many rows."""
    chance = random.Random(1)
    for _ in range(count):
        source = chance.choice(list(FORMS))
        pieces = {"searchR1_nq": WORDS, "openai/gsm8k": list("-0123,.$ ")}.get(source, MATH)
        gold = mixture(chance, pieces, 7)
        answer = list(gold)
        for _ in range(chance.randint(0, 2)):
            at = chance.randint(0, len(answer))
            answer[at : at + chance.randint(0, 1)] = mixture(chance, pieces, 1)
        tail = "é" * chance.choice([0, 0, 0, chance.randint(80, 100), chance.randint(280, 300)])
        parts = [
            *mixture(chance, MARKS, 2),
            chance.choice(FORMS[source]).format("".join(answer)),
            *mixture(chance, MARKS, chance.choice([0, 0, 3])),
            tail and "\n" + tail,
        ]
        yield {
            "data_source": source,
            "response": "".join(parts),
            "ground_truth": gold_for(source, "".join(gold)),
        }
