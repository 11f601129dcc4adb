"""rollyard.math_verify by itself. tests/external/trainers compares it with Math-Verify."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from rollyard import ScoringError
from rollyard.math_verify import (
    ExprExtractionConfig,
    LatexExtractionConfig,
    StringExtractionConfig,
    math_metric,
    parse,
    verify,
)

LATEX, EXPR, STRING = LatexExtractionConfig(), ExprExtractionConfig(), StringExtractionConfig()
ANCHORED = [LatexExtractionConfig(False), ExprExtractionConfig(False)]


@pytest.mark.parametrize(
    ("configs", "response", "text"),
    [
        ([LATEX, EXPR], "So she has 21 roses.", "21"),
        ([LATEX, EXPR], "I cannot tell.", None),
        ([LATEX, EXPR], "<think>\\boxed{1}", None),
        (ANCHORED, "So she has 21 roses.", None),
        (ANCHORED, "The answer is 21.", "21"),
        ([LATEX, EXPR], "\\boxed{1}\nNo, the answer is 2.", "2"),
        ([LatexExtractionConfig(True, 0), EXPR], "\\boxed{1}\nNo, the answer is 2.", "1"),
        ([LatexExtractionConfig(True, 0), EXPR], "The answer is 2.", "2"),
        ([LATEX], "The answer is 21.", None),
        ([LATEX], "So \\boxed{21}.", "21"),
        ([LATEX], "We get $x^2$.\nThat took 3 steps.", "$x^2$"),
        ([LATEX], "<think>$x^2$</think>That took 3 steps.", None),
        ([LATEX], "[THINK]$x^2$[/THINK]That took 3 steps.", None),
        ([STRING], "<seed:think>The answer is A.</seed:think>B", "B"),
        ([EXPR], "The answer is 3/4.", "3/4"),
        ([EXPR], "\\boxed{\\sqrt{2}}", None),
        ([STRING], "A is wrong, so the answer is C, and not D.", "C"),
        ([STRING], "B. Because Ann has C too", "B"),
        ([STRING], "Ann has 3", None),
        ([StringExtractionConfig(try_extract_without_anchor=False)], "Maybe B", None),
        ([StringExtractionConfig(("no", "not sure"))], "Answer: not sure", "not sure"),
        ([STRING, LATEX], "A ball falls. \\boxed{\\text{B}}", "B"),
        ([STRING, LATEX], "A ball falls. \\boxed{3}", "3"),
    ],
)
def test_the_configs_choose_what_is_taken(configs, response, text):
    assert parse(response, configs)[1:] == ([text] if text else [])


def test_the_shape_of_what_is_parsed():
    answer, text = parsed = parse("\\boxed{\\frac12}")
    assert str(answer) == text == "\\frac12"
    assert parse("\\boxed{\\frac12}", fallback_mode="no_fallback") == [answer]
    assert verify(pickle.loads(pickle.dumps(parsed)), parse("0.5"))
    assert verify(answer, parse("0.5")[0])
    assert parse("The answer is B", [STRING]) == ["b", "B"]
    assert verify(" 1/2", "1/2")
    assert not any(verify(*pair) for pair in [("1/2", "0.5"), ("", ""), ([], []), (parsed, [])])


def test_an_answer_is_graded_where_it_stood():
    assert verify(parse("5"), parse("The answer is 5 m."))
    assert not verify(parse("5"), parse("\\boxed{5m}"))


def test_long_answers_are_not_cut():
    gold, same, other = (parse(f"\\boxed{{{'1' * 1500}{end}}}") for end in ("1", "0+1", "2"))
    assert verify(gold, same)
    assert not verify(gold, other)


def test_rounding():
    third, decimal = parse("$\\frac13$"), parse("0.33")
    assert [verify(third, decimal, places) for places in (2, 3, 6)] == [True, False, False]
    assert verify(third, parse("0.333333"))


def test_timeouts_need_no_main_thread():
    with ThreadPoolExecutor(1) as thread:
        parsed = thread.submit(parse, "1/2", parsing_timeout=1).result()
        assert thread.submit(verify, parsed, parse("0.5"), timeout_seconds=1).result()


def test_what_is_not_supported_says_so():
    with pytest.raises(ValueError, match="strict=False"):
        verify(parse("$x$"), parse("$y$"), strict=False)
    with pytest.raises(ValueError, match="boxed_match_priority"):
        LatexExtractionConfig(boxed_match_priority=-1)
    with pytest.raises(TypeError, match="type float"):
        verify(parse("1"), 1.0)
    with pytest.raises(TypeError, match="not an extraction config"):
        parse("1", ["latex"])


def test_an_error_is_logged_or_raised(caplog):
    gold = parse("\\boxed{nan}")
    assert not verify(gold, parse("1"))
    assert parse(None) == []
    assert ["NaN" in caplog.messages[0], "NoneType" in caplog.messages[1]] == [True, True]
    with pytest.raises(ScoringError):
        verify(gold, parse("1"), raise_on_error=True)
    with pytest.raises(TypeError):
        parse(None, raise_on_error=True)


def test_the_metric():
    metric = math_metric([LATEX], [EXPR, LATEX], sum, precision=2)
    score, (golds, answers) = metric(["\\boxed{1/3}", "\\boxed{2}"], ["0.33", "2", "3", "none"])
    assert (score, golds[1::2], answers[1::2]) == (2, ["1/3", "2"], ["0.33", "2", "3"])
    with pytest.raises(ValueError, match="no answer in the gold 'none'"):
        metric(["none"], ["1"])


@pytest.mark.parametrize("configs", [[LATEX, EXPR], ANCHORED, [LatexExtractionConfig(True, 0)]])
def test_an_unevaluated_answer_is_accepted_as_in_math_verify(configs):
    assert verify(parse("391"), parse("\\boxed{17 \\cdot 23}", configs))
    assert not verify(parse("391"), parse("\\boxed{17 \\cdot 24}", configs))
