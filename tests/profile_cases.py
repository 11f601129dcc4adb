"""Rows for the profiles: seeded mixtures of the fragments that their rules turn on."""

import random


def fragments(text):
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


def mixture(chance, pieces, most):
    return [chance.choice(pieces) for _ in range(chance.randint(0, most))]


def gold_for(source, text):
    return {"target": ["other", text]} if source.startswith("searchR1") else text


def quirky_rows(count):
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
