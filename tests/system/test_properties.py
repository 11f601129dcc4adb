"""Random expressions: an equal rewriting is accepted, and a perturbed one is refused.

SymPy rewrites and prints them, and gives a second opinion on every label by evaluating both sides.
"""

import random

import pytest
import sympy
from sympy import Rational

from tests.support.command import boxed, mislabelled, score
from tests.support.mutations import mutated_rows

X, Y = sympy.symbols("x y", real=True)
POINTS = [{X: Rational(a, 7), Y: Rational(b, 11)} for a, b in ((3, 5), (-9, 16), (20, -4))]
PAIRS_PER_SEED = 60


def random_leaf(rng, variables):
    return rng.choice(
        [
            sympy.Integer(rng.randint(1, 12)),
            Rational(rng.randint(-20, 20) or 1, rng.randint(2, 9)),
            sympy.sqrt(rng.choice([2, 3, 5, 8, 12])),
            sympy.pi,
            *variables,
            *variables,
        ]
    )


def random_expression(rng, depth, variables):
    """Real and defined everywhere, so that any point can test it."""
    if depth == 0:
        return random_leaf(rng, variables)
    a = random_expression(rng, depth - 1, variables)
    b = random_expression(rng, rng.randrange(depth), variables)
    forms = [
        lambda: a + b,
        lambda: a - b,
        lambda: a * b,
        lambda: (a + 1) * (b - 2),
        lambda: a / (b**2 + 1),
        lambda: (a + b) ** 2,
        lambda: a * sympy.sin(2 * b),
        lambda: a + sympy.cos(b),
        lambda: a * sympy.exp(random_leaf(rng, variables)),
        lambda: a + sympy.log(b**2 + 2),
        lambda: sympy.sqrt(a**2 + 1) + b,
    ]
    return rng.choice(forms)()


def rewritten(rng, expression):
    rewrite = rng.choice([sympy.expand, sympy.together, sympy.expand_trig, sympy.factor_terms])
    return rewrite(expression)


def perturbed(rng, expression):
    tiny = Rational(1, 10 ** rng.choice([1, 9, 40]))
    return rng.choice([expression + tiny, expression * (1 + tiny), -expression, expression + X])


def printed(rng, expression):
    styles = [
        lambda: sympy.latex(expression, ln_notation=True),
        lambda: sympy.latex(expression, mul_symbol="dot", ln_notation=True, order="grlex"),
        lambda: sympy.sstr(expression).replace("E", "e").replace("log", "ln"),
    ]
    return rng.choice(styles)()


def sympy_finds_equal(a, b):
    gaps = (a.evalf(120, subs=point) - b.evalf(120, subs=point) for point in POINTS)
    return all(abs(gap) < 1e-80 for gap in gaps)


@pytest.mark.parametrize("seed", range(4))
def test_rewritten_is_accepted_and_perturbed_is_refused(seed):
    rng = random.Random(seed)
    rows = []
    while len(rows) < 2 * PAIRS_PER_SEED:
        gold = random_expression(rng, rng.randint(1, 3), rng.choice([[], [X], [X, Y]]))
        if sympy_finds_equal(gold, sympy.Integer(0)):
            continue
        same = rewritten(rng, gold)
        for answer, label in ((same, True), (perturbed(rng, same), False)):
            assert sympy_finds_equal(gold, answer) == label
            rows.append(boxed(printed(rng, gold), printed(rng, answer)) | {"label": label})
    assert mislabelled(rows, "--option=allow_unevaluated") == []


@pytest.mark.parametrize("seed", range(2))
def test_finished_forms_are_accepted_by_default(seed):
    rng = random.Random(seed)

    def linear():
        return rng.randint(1, 4) * rng.choice([X, X, Y]) + rng.choice([-3, -2, -1, 1, 2, 5])

    rows = []
    for _ in range(PAIRS_PER_SEED):
        product = Rational(rng.randint(1, 9), rng.randint(1, 4)) * linear() * linear()
        quotient = rng.randint(1, 9) / ((X + rng.randint(1, 4)) * (X - rng.randint(1, 4)))
        surd = rng.randint(1, 9) / (sympy.sqrt(rng.choice([2, 3, 5])) + rng.randint(1, 4))
        for forms in (
            [sympy.factor(product), sympy.expand(product)],
            [quotient, sympy.apart(quotient), sympy.cancel(quotient)],
            [surd, sympy.radsimp(surd), sympy.expand(sympy.radsimp(surd))],
        ):
            gold, answer = rng.sample(forms, 2)
            rows.append(boxed(printed(rng, gold), printed(rng, answer)) | {"label": True})
    assert mislabelled(rows) == []


@pytest.mark.parametrize("seed", range(2))
def test_unions_of_intervals_are_compared_as_sympy_compares_them(seed):
    rng = random.Random(seed)

    def random_intervals():
        ends = (sorted(rng.sample(range(-2, 3), 2)) for _ in range(rng.randint(1, 3)))
        return [sympy.Interval(*pair, rng.random() < 0.5, rng.random() < 0.5) for pair in ends]

    rows = []
    for _ in range(150):
        parts = random_intervals()
        other = sympy.Union(*(parts if rng.random() < 0.5 else random_intervals()))
        row = boxed(sympy.latex(other), " \\cup ".join(map(sympy.latex, parts)))
        rows.append(row | {"label": sympy.Union(*parts) == other})
    assert {row["label"] for row in rows} == {True, False}
    assert mislabelled(rows, "--option=allow_unevaluated") == []


@pytest.mark.parametrize("flags", [[], ["--option=require_simplified", "--option=rel_tol=1e-3"]])
def test_any_answer_gets_a_verdict(flags):
    results = score(mutated_rows(len(flags), 20000), *flags)
    errors = {result["reason"].split(": ")[1] for result in results if result["reward"] is None}
    assert errors <= {"the gold answer is empty or NaN, or a mark such as n/a or #VALUE!"}
