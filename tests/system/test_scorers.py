"""Every scorer but math. tests/external/trainers holds the profiles against verl and slime."""

import pytest

from tests.support.command import json_lines, run, score, score_text, statuses
from tests.support.profile_cases import SLIME_MATH, quirky_rows


def rewards(scorer, cases, *options):
    """Each case is a response, a gold, its reward, and optionally further columns."""
    rows = [{"response": c[0], "ground_truth": c[1]} | (c[3] if c[3:] else {}) for c in cases]
    results = score(rows, "--scorer", scorer, *(f"--option={option}" for option in options))
    assert [(*c[:2], r["reward"]) for c, r in zip(cases, results, strict=True)] == [
        c[:3] for c in cases
    ]
    return results


def test_gsm8k():
    results = rewards("verl-gsm8k", [
        ("#### 1,018 eggs", "1018", 1), ("#### 3\n#### -2 #### x", "-2", 1), ("#### 18.", "18", 0),
        ("####18", "18", 0), ("#### 18" + "é" * 293, "18", 1), ("#### 18" + "é" * 294, "18", 0),
        ("#### 18", 18, 0),
    ])  # fmt: skip
    assert statuses(results[2:4]) == ["incorrect", "no_answer"]
    assert "this is a number" in results[-1]["reason"]


def test_math():
    rewards("verl-math@0.9.1", [
        (r"\boxed{\dfrac12}", "0.5", 1), (r"\boxed{x = 3/4}", r"\frac{3}{4}", 1),
        (r"\boxed{\sqrt2\text{ cm}}", r"\sqrt{2}", 1), (r"\boxed{0.25}", "1/4", 0),
        (r"\fbox{5}", "5", 0), (r"$\boxed 4$ \boxed{5}", "4", 1), (r"\boxed{5", "5", 0),
        (r"\boxed{ \frac}", r"\frac", 0), (r"\boxed{\frac}", r"\frac", 1),
    ])  # fmt: skip


def test_dapo():
    stated = [
        ("ANSWER : $x=1,000$ dollars", "1000", 1), (r"Answer: \boxed{\frac12}", r"\frac{1}{2}", 1),
        ("Answer: 5.", "5", -1), ("Answer: 4 Answer: 5", "5", -1), ("Answer:\n5\n", "5", 1),
        ("none", "5", -1), (r"\boxed{ 5}", "5", -1), ("Answer: 5", ["5"], None),
    ]  # fmt: skip
    rewards("verl-dapo", [*stated, (r"\boxed{5}", "5", 1), (r"\boxed{5}" + "." * 92, "5", -1)])
    rewards("verl-dapo@0.8", [*stated, (r"\boxed{5}", "5", -1)])


def test_search():
    gold = {"target": ["Zürich", "the Big Apple"]}
    results = rewards("verl-search", [
        ("<answer>x</answer><answer> A big  apple! </answer>", gold, 1),
        ("<answer>ZÜRICH</answer>", gold, 1), ("<answer>Zurich</answer>", gold, 0),
        ("<answer>zürich</answer>" * 11, gold, 0.25), ("<answer>zürich", gold, 0),
        ("<answer>a</answer>", {"other": 1}, None), ("<answer>ΟΣ'Α ΟΣ</answer>", "οσα ος", 1),
    ])  # fmt: skip
    assert statuses(results[3:6]) == ["partial", "no_answer", "error"]


def test_f1():
    rewards("slime-f1", [
        ("The cat, cat sat", "a cat sat", 0.8), ("Sat cat", "cat sat", 1), ("dog", "cat", 0),
        ("yes indeed", "yes", 0), ("Yes.", "yes", 1), ("", "cat", 0),
    ])  # fmt: skip
    rewards("slime-f1", [(r"So \boxed{cat}", "cat", 1), ("cat", "cat", 0)], "boxed")


def test_gpqa():
    choices = {"extra_info": {"choices": ["red", "dark blue", "green"]}}
    rewards("slime-gpqa", [
        ("The answer is b", "B", 1), ("<think>Answer: A</think>C is the correct one", "C", 1),
        ("A or else D", "D", 1), ("The answer could be B", "B", 0), ("Answer: C", 2, 1),
        ("no idea, really", "A", 1), ("none", "A", 0), ("Option B", "Dark blue", 1, choices),
        ("It is dark-blue", 1, 1, choices), ("Choice: A", "green", 0, choices),
        ("Answer: J", "J", 1, {"extra_info": {"valid_letters": list("ABCDEFGHIJ")}}),
        ("Answer: B", "x", 1, {"extra_info": {"correct_letter": " b"}}),
        ("Answer: B", "B", None, {"extra_info": "no JSON"}),
        ("So it is B, I think", "B", 0), ("Answer: J", 9, 1), ("Answer: K", 10, 0),
        ("Answer: B", "", 1, {"extra_info": {"correct_letter": "B"}}), ("Answer: B", "", None),
        ("[THINK]Answer: A[/THINK]Answer: B", "A", 1),
    ])  # fmt: skip


def test_slime_dapo():
    results = rewards("slime-dapo@0.3", [
        ("Answer: 42<|im_end|>", "42", 1), ("Answer: $42$<|endoftext|>", 42, 1),
        ("Answer: 42", "42.0", 1), ("Answer: 1", "1.9", 1), ("Answer: 1,000", "1e3", 1),
        ("Answer: 0", "-0.5", 1), ("Answer: 42.0", "42.0", -1), ("Answer: 42</s>", "42", -1),
        (r"\boxed{42}", "42", -1), ("Answer: 1/2", "1/2", None),
    ])  # fmt: skip
    assert statuses(results[-3:]) == ["incorrect", "no_answer", "error"]


def test_slime_math():
    rewards("slime-math@0.3", [(f"\\boxed{{{answer}}}", *rest) for answer, *rest in SLIME_MATH])
    results = rewards("slime-math", [
        (r"<think>\boxed{5}", "5", 1), (r"\boxed{5} \boxed 5", "5", 0), ("5", "5", 0),
        (r"\boxed{9**9**9**9+x}", "x", 0), (r"\boxed{" + "(" * 9999 + "}", "x", 0),
        (r"\boxed{" + r"\sqrt{" * 9999 + "}" * 10000, "x", 0), (r"\boxed{}", "", None),
    ])  # fmt: skip
    assert statuses(results[1:3]) == ["no_answer"] * 2


def test_slime_deepscaler():
    rewards("slime-deepscaler@0.3", [
        (r"\boxed{4}</think>\boxed{0.25}", "1/4", 1), (r"\boxed{5}", "5", 0),
        (r"\boxed{5}</think>5", "5", 0), (r"[/THINK]\boxed{5}", "5", 0),
        (r"</think>\boxed{0}", 0, 1), (r"###Response\boxed{5}###Response\boxed{6}", "5", 1),
    ])  # fmt: skip


def test_exact():
    rewards("exact", [
        (" Paris\n", "Paris", 1), ("<think>Rome</think>Paris<|im_end|>", ["Rome", "Paris"], 1),
        ("paris", "Paris", 0), ("5", 5, 1), ("", ["", "a"], 0), ("", " ", None),
    ])  # fmt: skip
    rewards("exact", [("ÉCOLE", "école", 1)], "ignore_case")


def test_regex():
    cases = [("A=1 A=12", "12", 1), ("A=12 A=1", "12", 0), ("a=12", "12", 0), ("A=1", "", None)]
    rewards("regex", cases, r"pattern=A=(\d+)")
    rewards("regex", [("École", "", 1), ("a b", "", 0), ("", "", 0)], r"pattern=^\w+$")
    rewards("regex", [("ab", "B", 1)], "pattern=A(b)|", "ignore_case")
    broken = b'{"response": "\xff\xc3 A=1", "ground_truth": "1"}'
    assert statuses(score_text(broken, "--scorer=regex", r"--option=pattern=A=(\d)")) == ["correct"]


@pytest.mark.parametrize(("pattern", "size"), [("^(?:a+)+$", 60), ("a[ab]*[cd]", 100_000)])
def test_a_costly_match_is_undecided_and_the_next_row_unharmed(pattern, size):
    cases = [("a" * size + "b", "", 0), ("ac" if "c" in pattern else "a", "", 1)]
    assert statuses(rewards("regex", cases, f"pattern={pattern}")) == ["undecided", "correct"]


def test_format():
    good = "<think>a</think>\n<answer>b</answer>"
    bad = [good + "!", "So " + good, good * 2, good[7:], good.replace("a<", "<"), good[:-1], ""]
    rewards("format", [(f" {good}<|im_end|>", "", 1), *((text, "", 0) for text in bad)])
    rewards("format", [(good[7:], "", 1), (good, "", 0)], "think_in_prompt")
    rewards("format", [(r"<think>a</think>\boxed{1}.", "", 1), (good, "", 0)], "answer_in=box")
    rewards("format", [("<think>a</think>b", "", 1), (good[:16], "", 0)], "answer_in=text")


def test_weighted_reports_each_part():
    form = "<think>a</think><answer>5</answer>"
    cases = [(form, "5", 1), (form, "6", 0.25), (r"\boxed{5}", "5", 0.75), ("", "5", 0)]
    results = rewards("weighted", [*cases, (form, "", None)], "parts=math:0.75,format:0.25")
    assert statuses(results) == ["correct", "partial", "partial", "no_answer", "error"]
    assert results[1]["parts"] == {"math": 0, "format": 1}
    assert results[1]["extracted"] == "5"


def test_a_penalty_is_not_escaped_by_exhausting_its_budget():
    cases = [(r"\boxed{5}", "5", 1), ("a" * 60 + r"b \boxed{5}", "5", 0.5)]
    rewards("weighted", cases, "parts=math+regex:-0.5", "pattern=^(?:a+)+$")


def routed(source, reward):
    return (r"\boxed{0.25}", "1/4", reward, {"data_source": source})


def test_verl_routes_by_data_source():
    cases = [routed("aime24", -1), routed("lighteval/MATH", 0), routed("Openai/gsm8k", None)]
    results = rewards("verl", [*cases, routed("numina_cn_k12", None), routed(None, None)])
    assert 'unknown data_source "Openai/gsm8k"' in results[2]["reason"]
    assert "no profile" in results[3]["reason"]
    assert "no data_source" in results[4]["reason"]
    rewards("verl@0.8", [(r"\boxed{5}", "5", -1, {"data_source": "math_dapo"})])
    rewards("math", [routed("aime24", 1)])


def test_routes_add_up_and_the_later_wins():
    cases = [routed("aime24", 1), routed("aime25", 0), routed("mine", 1), routed("math", -1)]
    rewards("verl", cases, "routes=aime*=math, mine=math", "routes=aime25=exact")


def test_data_source_and_extra_info_are_read_from_csv():
    table = 'Response,Gold,Data Source,Extra Info\nOption B,b c,q,"{""choices"": [1, ""b c""]}"\n'
    results = score_text(table, "--scorer=verl", "--option=routes=q=slime-gpqa")
    assert statuses(results) == ["correct"]


def test_an_error_gets_the_lowest_reward_only_when_asked():
    cases = [
        ("a", None, -1, {"data_source": "aime"}),
        ("a", None, 0, {"data_source": "openai/gsm8k"}),
        routed("unknown", -1),
    ]
    assert statuses(rewards("verl", cases, "on_error=lowest")) == ["error"] * 3
    rewards("weighted", [("a", "", -2.5)], "parts=verl-dapo:2,math,format:-0.5", "on_error=lowest")


def test_strip_prompt():
    turn = "<|im_end|>\n<|im_start|>assistant\n"
    prompt = f"user: 2+2 ?{turn}Answer: 4{turn[:11]}user: Café <image>, and then 1+3 ?{turn}"
    decoded = [
        prompt,
        prompt.replace(" ?", "?"),
        "<s> " + prompt,
        prompt[20:],
        prompt.replace("<image>", "<image>" * 9),
    ]
    extra = {"prompt": prompt}
    right = [(text + "Answer: 4<|im_end|>", "4", 1, extra) for text in decoded]
    silent = [(text + "Hm.", "4", -1, extra) for text in decoded]
    unusable = [("Answer: 4", "4", None, extra), ("Answer: 4", "4", None)]
    rewards("verl-dapo", right + silent + unusable, "strip_prompt")


def test_round():
    cases = [("0.33", "1/3", 1), ("0.34", "1/3", 0), ("3.14", r"\pi", 1), ("22/7", r"\pi", 0)]
    rewards("math", [(f"\\boxed{{{text}}}", *rest) for text, *rest in cases], "round=2")


def test_a_cluster_gives_the_same_lines(cluster):
    flags = ["score", "-", "--scorer=weighted", "--option=parts=verl:2,format"]
    graded = [row for row in quirky_rows(300) if str(row["ground_truth"]).strip()]
    rows = json_lines([*graded, {"response": "", "gold": "1"}])
    local = run(*flags, stdin=rows).stdout
    assert local.count(b'"parts"') == len(graded) > 250
    assert run(*flags, "--url", cluster.start_scoring(1)[0].url, stdin=rows).stdout == local


@pytest.mark.parametrize(
    ("scorer", "options", "message"),
    [
        ("verl@7", [], "verl@0.8, verl-gsm8k"),
        ("regex", [], "needs the option pattern"),
        ("regex", ["pattern=a(b"], "invalid at byte 3"),
        ("format", ["answer_in=x"], "tags, box or text"),
        ("weighted", [], "parts=math:0.9"),
        ("weighted", ["parts=math:x"], "SCORER:WEIGHT"),
        ("weighted", ["parts=math,Math"], "given twice"),
        ("weighted", ["parts=verl", "routes=a=weighted"], "its own parts or routes"),
        ("verl", ["routes=math"], "SOURCE=SCORER"),
        ("verl", ["routes=a=b"], 'unknown scorer "b"'),
        ("math", ["on_error=zero"], "none or lowest"),
        ("math", ["round=1.5"], "whole number"),
    ],
)
def test_bad_settings_are_refused(scorer, options, message):
    process = run("score", "-", "--scorer", scorer, *(f"--option={option}" for option in options))
    assert process.returncode == 2
    assert message in process.stderr.decode()


@pytest.mark.parametrize(
    "scorer",
    [f"verl-{rule}" for rule in ("gsm8k", "math", "dapo", "dapo@0.8", "search", "code")]
    + [f"slime-{rule}" for rule in ("math", "deepscaler", "dapo", "f1", "gpqa")],
)
def test_a_profile_grades_against_no_missing_gold(scorer):
    golds = ["", " ", "n/a", "#VALUE!", "NaN", ["", "n/a"], {"target": ["n/a"]}, {"target": []}]
    rows = [{"response": "Answer: 5", "ground_truth": gold} for gold in golds]
    assert {result["reward"] for result in score(rows, "--scorer", scorer)} == {None}
