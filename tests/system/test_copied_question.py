"""An answer that only restates its question. The cases are model-labelled."""

import pytest

from tests.support.command import boxed, score, statuses

# Prompt, gold, answer. Each answer equals its gold, and is a finished form.
COPIED = [
    (r"Simplify $\sqrt{242}$.", r"11\sqrt2", r"\sqrt{242}"),
    (r"Express $\frac{3}{20}$ as a decimal.", "0.15", r"\dfrac{3}{20}"),
    ("Express 3/20 as a decimal.", "0.15", r"\frac{3}{20}"),
    (r"Write \(0.\overline{36}\) as a fraction.", r"\frac{4}{11}", r"0.\overline{36}"),
    ("Write 0.125 as a fraction.", r"\frac18", "0.125"),
    ("Reduce $6/14$.", r"\frac37", r"\frac{6}{14}"),
    ("Factor $ab+5b+2a+10$.", "(a+5)(b+2)", "10 + 2a + 5b + ba"),
    ("Factor ab + 5b + 2a + 10 completely.", "(a+5)(b+2)", "ab+5b+2a+10"),
    ("Expand\n\\[(x+1)(x-2).\\]", "x^2-x-2", r"(x-2)\cdot(1+x)"),
    ("Expand $f(x) = (x+1)^2$.", "x^2+2x+1", "f(x)=(1+x)^2"),
    (r"$\frac{1}{\sqrt2} = ?$", r"\frac{\sqrt2}{2}", r"1/\sqrt2"),
    (r"化简$\sqrt{50}$的结果是", r"5\sqrt2", r"\sqrt{50}"),
    ("Put $2x-y+1=0$ in slope-intercept form.", "y=2x+1", "0 = 1 - y + 2x"),
    (r"Write $x \ge 2$ as an interval.", r"[2,\infty)", r"x\geq 2"),
    (r"Convert $30^\circ$ to radians.", r"\frac{\pi}{6}", r"30^{\circ}"),
    ("What is 45% as a decimal?", "0.45", r"45\%"),
    ("Compute $2^{40}$.", "1099511627776", "2^{40}"),
    (r"Write $3.2\times10^{4}$ in full.", "32000", r"3.2 \cdot 10^4"),
    (r"Write $2\frac12$ as an improper fraction.", r"\frac52", r"2\frac{1}{2}"),
    (r"Simplify $\sqrt8$ cm.", r"2\sqrt2", r"x=\sqrt8 \text{ cm}"),
    ("Simplify\n\\begin{align*} \\tan x \\cos x \\end{align*}", r"\sin x", r"\cos x\tan x"),
    *(
        (r"Simplify $\sqrt{242}$.", r"11\sqrt2", disguised)
        for disguised in (r"\sqrt{242}+0", "242^{0.5}", r"\sqrt{242.0}", r"\{\sqrt{242}\}")
    ),
    *(
        ("Expand $(x+2)(x+3)$.", "x^2+5x+6", disguised)
        for disguised in ("(-x-2)(-x-3)", r"\frac{2(x+2)(x+3)}{2}", "(x+2)(x+3)=(x+2)(x+3)")
    ),
    ("Factor $x^2-9$.", "(x-3)(x+3)", "-(9-x^2)"),
    (r"Reduce $\frac{18}{24}$.", r"\frac34", "18:24"),
]

NOT_COPIED = [
    (r"Rationalize $\frac{1}{\sqrt2}$.", r"\frac{\sqrt2}{2}", r"\frac12\sqrt2"),
    (r"Simplify $\frac{3}{\sqrt{27}}$.", r"\frac{\sqrt3}{3}", r"\frac{1}{\sqrt3}"),
    (r"Expand $\frac12(x+1)^2$.", r"\frac{x^2}{2}+x+\frac12", "0.5x^2+x+0.5"),
    ("Factor $x^2+3x+2$.", "(x+1)(x+2)", "x^2+3x+2=(x+2)(x+1)"),
    ("Factor $2x^2-8$.", "2(x-2)(x+2)", "(2x-4)(x+2)"),
    (r"Which is larger, $\sqrt{53}$ or $7$?", r"\sqrt{53}", r"\sqrt{53}"),
    ("Which of $x+1$ and $x-1$ divides it?", "1+x", "x+1"),
    ("Ann has 5 pens and loses none. How many are left?", "5.0", "5"),
    ("It costs $2.50 or $3. Which is cheaper?", "2.5", r"\$2.50"),
    ("A bag is 50% red. What percentage is blue?", "50", r"50\%"),
    (r"A coin has $p=\frac12$. What is the chance of tails?", "0.5", r"\frac12"),
    (r"Simplify $\sqrt{242}$.", r"11\sqrt2", r"\sqrt{242}=11\sqrt2"),
    (r"Simplify $\sqrt{242}$.", r"11\sqrt2", r"\sqrt2\cdot 11"),
    (r"Subtract $2$ from $2+\sqrt8$.", r"2\sqrt2", r"\sqrt8"),
    ("Differentiate $x^3/3+x^2$.", "x(x+2)", "x^2+2x"),
    (r"Pick one: (A) $\sqrt8$ (B) $\sqrt{32}$", "B", r"(B) \sqrt{32}"),
]


def rows(cases, as_prompt=str):
    return [boxed(gold, answer) | {"prompt": as_prompt(prompt)} for prompt, gold, answer in cases]


def as_messages(text):
    return [{"role": "system", "content": "Box the answer."}, {"role": "user", "content": text}]


def as_parts(text):
    return [{"role": "user", "content": [{"type": "text", "text": text}]}]


@pytest.mark.parametrize("as_prompt", [str, as_messages, as_parts])
def test_a_copied_formula_is_refused(as_prompt):
    results = score(rows(COPIED, as_prompt))
    assert [
        case
        for case, result in zip(COPIED, results, strict=True)
        if (result["status"], result["reason"]) != ("incorrect", "the answer restates the question")
    ] == []


def test_the_same_answers_are_paid_for_another_question():
    assert set(statuses(score(rows(COPIED, lambda _: "Find $x+y$.")))) == {"correct"}


def test_an_answer_that_did_the_work_is_paid():
    assert statuses(score(rows(NOT_COPIED))) == ["correct"] * len(NOT_COPIED)


@pytest.mark.parametrize("flag", ["--option=allow_unevaluated", "--scorer=math-lenient"])
def test_copies_can_be_allowed(flag):
    assert set(statuses(score(rows(COPIED), flag))) == {"correct"}


def test_a_scale_word_after_the_box_may_be_the_questions_unit():
    row = {"response": r"It has \boxed{5} million.", "ground_truth": "5"}
    prompts = ["How many millions does it have?", "How many does it have?"]
    assert statuses(score([row | {"prompt": each} for each in prompts])) == ["correct", "incorrect"]
