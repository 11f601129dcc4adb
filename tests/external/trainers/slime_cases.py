"""Seeded rows for slime's rules, each as (response, gold, metadata)."""

import random

from tests.support.profile_cases import MARKS, MATH, WORDS, fragments, mixture

PIECES = MATH + fragments(
    "(|)|[|]|+|*|^|y|e|3|5|000|\\pi|\\infty|\\cdot|\\times|\\,|\\le|\\leq|\\mathbf{|\\mathrm{|,\\!"
    "| or | million|inches|degree|\\circ|%|_|X"
)
NUMBERS = fragments("0|1|42|000|-|.|,|e|_| |5|$|\\$|x=|{,}|٣|\\text{|}| dollars")
ENDS = ["", "", "<|im_end|>", "<|endoftext|>", " <|im_end|>", "</s>", ".", "\n"]
THOUGHTS = ["", "</think>", "</think>", "</think>", "<think>\\boxed{1}</think>", "###Response"]
CHOICES = ["red", "dark blue", "green", "42"]
OPTIONS = fragments(
    "Answer|answer|option|choice|final| is |is|:| | | |the |correct|A|B|C|I|J|K|b|i|, |.|\n|(|)"
    "|</think>|red|Dark-blue|42|é|So it|\\boxed{|}"
)


def edited(chance, pieces, most):
    """A text, and that text with a few pieces changed."""
    first = mixture(chance, pieces, most) or [chance.choice(pieces)]
    second = list(first)
    for _ in range(chance.randint(0, 2)):
        at = chance.randint(0, len(second))
        second[at : at + chance.randint(0, 1)] = mixture(chance, pieces, 1)
    return "".join(first), "".join(second)


def math_fragments(chance):
    gold, answer = edited(chance, PIECES, 6)
    marks = mixture(chance, MARKS + THOUGHTS, chance.choice([0, 0, 0, 2]))
    response = "".join([chance.choice(THOUGHTS), f"\\boxed{{{answer}}}", *marks])
    return response, chance.choice([gold] * 8 + [f"\\boxed{{{gold}}}", chance.randint(0, 2)]), {}


def math_formulas(chance):
    """Two ways to write one value, or nearly one, so that SymPy decides many rows."""
    a, b, c = (chance.randint(1, 12) for _ in range(3))
    x = chance.choice(["x", "n", "\\pi", "\\theta", "a_1", "i", "\\sqrt{2}", "\\sqrt3", "y"])
    root, fraction = "\\sqrt{{{}}}".format, "\\frac{{{}}}{{{}}}".format
    ways = chance.choice([
        [fraction(a, b), f"{a}/{b}", fraction(a * c, b * c), str(a / b), f"{a / b:.3f}"],
        [f"{c}{fraction(a, b)}", f"{c} {a}/{b}", fraction(c * b + a, b), str(c + a / b)],
        [root(a * a * b), f"{a}{root(b)}", f"{root(b)} \\cdot {a}", fraction(a * b, root(b))],
        [f"{a}{x}+{a * b}", f"{a}({x}+{b})", f"{a * b} + {a} {x}", f"({b}+{x}) \\times {a}"],
        [f"({x}+{a})^2", f"{x}^2+{2 * a}{x}+{a * a}", f"({a}+{x})({x}+{a})", f"({x}+{a})^{{2}}"],
        [fraction(f"{a}{x}", b), f"{fraction(a, b)}{x}", f"{a / b}{x}", f"{x}/{b}*{a}"],
        [fraction(f"{a}+{x}", b), f"({a}+{x})/{b}", f"{a}+{fraction(x, b)}"],
        [f"{a / 10} \\times 10^{{-{b}}}", f"{a}e-{b + 1}", f"{a / 10 ** (b + 1):.{b + 1}f}"],
        [f"{a}^{{{b}}}", str(a**b), f"{a} \\cdot {a}^{{{b - 1}}}", f"{a}^{b}"],
        [f"({a}, {fraction(b, 4)})", f"({a}.0,{b / 4})", f"[{a},{b}/4)", f"{a}, {b / 4}"],
        [root(f"{x}^2"), x, f"{root(x)}^2", f"{root(x)}{root(x)}", fraction(f"{x}^2", x)],
        [root(f"{a}{x}"), f"{root(a)}{root(x)}", f"{root(x)}{root(a)}", f"\\sqrt[3]{{{a}{x}}}"],
        [f"\\ln({a * b})", f"\\ln({a})+\\ln({b})", f"\\ln {a * b}", f"\\log({a * b})"],
        [f"{a}!", f"{a} \\cdot {a - 1}!", f"({x}+1)!", f"({x}+1) \\cdot {x}!"],
        [f"{1000**c * a:,}", str(1000**c * a), f"{a} million", f"{a}\\text{{ cm}}^2", f"{a}\\%"],
        [f"\\begin{{pmatrix}}{a}{gap}\\\\{gap}{half}\\end{{pmatrix}}"
         for gap in ("", " ", "\n") for half in (f"{b}/2", fraction(b, 2))],
    ])  # fmt: skip
    return f"</think>\\boxed{{{chance.choice(ways)}}}", chance.choice(ways), {}


def dapo(chance):
    gold, answer = edited(chance, NUMBERS, 3)
    tail = "\n" + "é" * chance.choice([0, 0, 0, chance.randint(280, 300)])
    parts = [*mixture(chance, MARKS, 2), "Answer: ", answer, chance.choice(ENDS), tail]
    return "".join(parts), chance.choice([gold] * 8 + [42, 42.0, 1.5]), {}


def gpqa(chance):
    keys = {
        "choices": CHOICES,
        "valid_letters": list("ABCK"),
        "correct_letter": chance.choice("ABj"),
        "correct_answer": chance.choice(CHOICES),
    }
    metadata = {key: value for key, value in keys.items() if chance.random() < 0.25}
    gold = chance.choice([*"ABCIJKb", *CHOICES, 0, 1, 8, 9, 10])
    response = "".join(mixture(chance, OPTIONS, 8))
    return chance.choice([response, f"C or \\boxed{{{response}}}"]), gold, metadata


def f1(chance):
    gold, answer = edited(chance, WORDS, 7)
    return chance.choice([answer, f"So \\boxed{{{answer}}}"]), gold, {}


def seeded(make, count):
    chance = random.Random(1)
    return [make(chance) for _ in range(count)]
