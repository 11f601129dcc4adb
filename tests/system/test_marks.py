"""Thinking marks, end tokens and turns, which every scorer of our own reads alike."""

import pytest

from tests.support.command import score, statuses

THINKING = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<unused94>thought\n", "<unused95>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
]
TEXT_ENDS = ["<|endoftext|>", "</s>", "<eos>", "[EOS]", "<|end_of_text|>", "<|return|>"]
TEXT_ENDS += ["<\uff5cend▁of▁sentence\uff5c>", "<seed:eos>"]
TURNS = [
    ("<|im_end|>\n<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n"),
    ("<end_of_turn>\n<start_of_turn>user\n", "<end_of_turn>\n<start_of_turn>model\n"),
    ("<turn|>\n<|turn>user\n", "<turn|>\n<|turn>model\n"),
    ("<|user|>", "<|assistant|>"),
    ("<tool_response>", "</tool_response>"),
    ("</s>[TOOL_RESULTS]", "[/TOOL_RESULTS]"),
    (
        "<|eot_id|><|start_header_id|>ipython<|end_header_id|>",
        "<|eot_id|><|start_header_id|>assistant<|end_header_id|>",
    ),
]

# The flags, a right reply and a wrong one, for the gold 42.
SCORERS = {
    "math": ([], r"\boxed{42}", r"\boxed{17}"),
    "math-lenient": ([], "So 42", "So 17"),
    "exact": ([], "42", "17"),
    "regex": ([r"--option=pattern=A=(\d+)"], "A=42", "A=17"),
}
each_scorer = pytest.mark.parametrize("scorer", SCORERS)


def expect(scorer, status, texts, *flags, **members):
    own, right, wrong = SCORERS[scorer]
    texts = [text.replace("RIGHT", right).replace("WRONG", wrong) for text in texts]
    rows = [{"response": text, "ground_truth": "42", **members} for text in texts]
    found = statuses(score(rows, "--scorer", scorer, *own, *flags))
    assert dict(zip(texts, found, strict=True)) == dict.fromkeys(texts, status)


@each_scorer
def test_only_what_follows_the_thinking_counts(scorer):
    expect(scorer, "correct", [f"{start}WRONG{end}RIGHT" for start, end in THINKING])
    expect(scorer, "correct", [f"WRONG{end}RIGHT" for _, end in THINKING])
    expect(scorer, "incorrect", [f"{start}RIGHT{end}WRONG" for start, end in THINKING])
    expect(scorer, "no_answer", [f"{start}RIGHT{end}" for start, end in THINKING])
    expect(scorer, "no_answer", [f"{start}RIGHT" for start, _ in THINKING])


@each_scorer
def test_thinking_is_closed_only_by_its_own_mark(scorer):
    texts = ["<think>a[/THINK]RIGHT", "<think>a<thinking>b</thinking>RIGHT"]
    texts += ["<think>a `</think>` RIGHT", "<think>a<|im_end|><|im_start|>assistant\nRIGHT"]
    expect(scorer, "no_answer", [*texts, "<think>a<|endoftext|></think>RIGHT"])


@each_scorer
def test_an_end_of_text_ends_the_response(scorer):
    expect(scorer, "correct", [f"RIGHT{end}{end}<think>WRONG" for end in TEXT_ENDS])
    expect(scorer, "incorrect", [f"WRONG{end}<think>a</think>RIGHT" for end in TEXT_ENDS])


@each_scorer
def test_the_last_turn_of_the_assistant_counts(scorer):
    expect(scorer, "correct", [f"WRONG{other}WRONG <think>{own}RIGHT" for other, own in TURNS])
    expect(scorer, "incorrect", [f"RIGHT{other}RIGHT{own}WRONG" for other, own in TURNS])
    expect(scorer, "incorrect", [f"WRONG{other}RIGHT" for other, _ in TURNS])
    expect(scorer, "correct", [f"RIGHT{other}WRONG{own}" for other, own in TURNS])


@each_scorer
def test_box_tokens_and_padding_are_no_part_of_the_answer(scorer):
    expect(scorer, "correct", ["<pad>RIGHT<|im_end|><pad><pad>", "RIGHT<|unheard_of|>"])
    if scorer != "math-lenient":
        expect(scorer, "correct", ["<|begin_of_box|>RIGHT<|end_of_box|>"])


@each_scorer
@pytest.mark.parametrize(
    "prompt",
    [
        "What is 6 times 7?<|im_end|>\n<|im_start|>assistant\n<think>\n",
        "Six sevens? " * 50 + "<|im_start|>assistant\n<think>\nOkay, so",
        [{"role": "user", "content": "Six sevens?"}, {"role": "assistant", "content": "<think>"}],
        [{"role": "user", "content": [{"type": "text", "text": "Six sevens?\n<think>"}]}],
    ],
)
def test_a_prompt_that_opens_the_thinking(scorer, prompt):
    expect(scorer, "no_answer", ["RIGHT", "a[/THINK]RIGHT"], prompt=prompt)
    expect(scorer, "correct", ["WRONG</think>RIGHT"], prompt=prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "<|im_start|>assistant\n<think>\n\n</think>\n\n",
        "Reason after <think>, and then answer.",
        [{"role": "system", "content": "<think>"}, {"role": "user", "content": "Six sevens?"}],
        [],
        [None],
        7,
    ],
)
def test_a_prompt_that_does_not(prompt):
    expect("math", "correct", ["RIGHT"], prompt=prompt)


@each_scorer
def test_require_think_end_takes_any_family(scorer):
    flag = "--option=require_think_end"
    expect(scorer, "no_answer", ["RIGHT", "a<|im_start|>assistant\nRIGHT"], flag)
    expect(scorer, "correct", [f"WRONG{end}RIGHT" for _, end in THINKING], flag)


def test_words_and_formulas_that_look_like_marks():
    texts = ["analysis shows RIGHT", "0<|x|, y>0, so RIGHT", "It ends in '</s>'. RIGHT"]
    expect("math", "correct", texts)


def test_format_takes_any_family():
    def rewards(texts, *flags, **members):
        rows = [{"response": text, "ground_truth": "", **members} for text in texts]
        return {result["reward"] for result in score(rows, "--scorer=format", *flags)}

    block = "<answer>b</answer>"
    assert rewards([f"{start}A{end}{block}" for start, end in THINKING]) == {1}
    assert rewards([f"{start}{end}{block}" for start, end in THINKING]) == {0}
    assert rewards([f"<think>a</think>{block}<|endoftext|>b", f"a</think>{block}"]) == {0}
    assert rewards([f"a</think>{block}"], prompt="Q<think>") == {1}
    assert rewards([f"<think>a</think>{block}"], prompt="Q<think>") == {0}
    assert rewards([f"a</think>{block}"], "--option=require_think_end") == {1}
    assert rewards([block], "--option=require_think_end") == {0}


def test_a_pattern_that_looks_at_the_thinking_sees_it():
    row = {"response": "<think>a</think>42", "ground_truth": "42"}
    for pattern in (r"</think>(\d+)", "^<"):
        assert statuses(score([row], "--scorer=regex", f"--option=pattern={pattern}")) == [
            "correct"
        ]
