"""Tools, media and thinking, on their way to an engine and from there to a scorer."""

import json

import pytest

from tests.support.command import read_json_lines, score, statuses
from tests.support.rollouts import sums

EXACT = ["vllm", "sglang", "llama.cpp"]
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
CALLS = [{"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"é": 1}'}}] * 2
ECHO = """
def echo(solution_str, prompt, tool_calls):
    return {"score": 1, "got": [solution_str, prompt, tool_calls]}
"""


@pytest.fixture(params=["local", "cluster"])
def site(request, cluster, tmp_path):
    """The flags that run a job there, with the reward function `echo`."""
    (tmp_path / "echo.py").write_text(ECHO)
    rewards = f"--rewards={tmp_path}/echo.py:echo"
    if request.param == "local":
        return [rewards]
    return ["--url", cluster.start("serve", rewards, "--data", tmp_path / "data").url]


def with_parts(*parts):
    return {"prompt": [{"role": "user", "content": [{"type": "text", "text": "0+1"}, *parts]}]}


def test_tool_calls_are_kept_and_scored(engines, rollout, site, tmp_path):
    engine = engines.start(kind="chat", message={"role": "assistant", "tool_calls": CALLS})
    prompt = sums(1)[0] | {"tools": TOOLS}
    [row] = rollout.run([prompt], [engine], *site, "--scorer=echo", "--sft", tmp_path / "sft.jsonl")
    assert engine.seen()["requests"][0]["body"]["tools"] == TOOLS
    assert (row["response"], row["tool_calls"], row["tools"]) == ("", CALLS, TOOLS)
    assert row["extras"]["got"] == ["", prompt["prompt"], CALLS]
    [example] = read_json_lines((tmp_path / "sft.jsonl").read_text())
    assert (example["messages"][-1]["tool_calls"], example["tools"]) == (CALLS, TOOLS)


@pytest.mark.parametrize("kind", [*EXACT, "chat"])
def test_a_rows_tools_replace_the_jobs(engines, rollout, kind):
    engine = engines.start(kind=kind)
    given = [TOOLS, json.dumps(TOOLS), [], None]
    prompts = [row | {"tools": tools} for row, tools in zip(sums(4), given, strict=True)]
    rollout.run(prompts, [engine], "--extra", 'tools=[{"type": "job"}]')
    seen = engine.seen()
    bodies = seen["templated"] or [request["body"] for request in seen["requests"]]
    sent = {body["messages"][0]["content"]: body["tools"] for body in bodies}
    assert [sent[row["prompt"]] for row in prompts] == [TOOLS] * 2 + [[{"type": "job"}]] * 2


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        ("vllm", {"tools": "add"}, "tools must be a JSON list"),
        ("vllm", {"tools": TOOLS, "prompt": [48]}, "tools need a chat template"),
        ("completions", {"tools": TOOLS}, "tools need a chat template"),
        ("chat", {"images": [{"path": "a.png"}]}, "images cannot be sent"),
        ("chat", {"images": '["a.png"]'}, "images cannot be sent"),
        ("vllm", {"Image": "a.png"}, "Image cannot be sent"),
        ("vllm", {"audio_1": {"path": "a.wav"}}, "audio_1 cannot be sent"),
        ("vllm", with_parts({"type": "image_url", "image_url": {"url": "data:,"}}), "--kind chat"),
        ("sglang", with_parts({"type": "input_audio", "text": None}), "--kind chat"),
        ("llama.cpp", with_parts({"video": "a.mp4"}), "--kind chat"),
    ],
)
def test_what_an_engine_would_not_get_is_refused(engines, rollout, kind, fields, cause):
    engine = engines.start(kind=kind)
    sound = {"images": [], "videos": "[]", "image": "", "image_id": "a"}
    sound |= {} if kind == "completions" else with_parts()
    rows = rollout.run([sums(1)[0] | fields, sums(1)[0] | sound], [engine], status=1)
    assert [row["reward"] is None for row in rows] == [True, False]
    assert cause in rows[0]["reason"]
    assert len(engine.seen()["requests"]) == 1


def test_the_templates_own_fields_reach_it(engines, rollout):
    engine = engines.start()
    rollout.run(sums(1), [engine], "--extra", "reasoning_effort=low")
    assert engine.seen()["templated"][0]["reasoning_effort"] == "low"
    assert "reasoning_effort" not in engine.seen()["requests"][0]["body"]


def test_a_chat_engine_gets_images(engines, rollout):
    engine = engines.start(kind="vllm")
    prompt = sums(1)[0] | with_parts({"type": "image_url", "image_url": {"url": "data:,"}})
    rollout.run([prompt], [engine], "--kind=chat")
    assert engine.seen()["requests"][0]["body"]["messages"] == prompt["prompt"]


@pytest.mark.parametrize("kind", EXACT)
@pytest.mark.parametrize(
    ("ending", "status"),
    [("<think>\n", "no_answer"), ("[THINK]", "no_answer"), ("<think>\n\n</think>\n\n", "correct")],
)
def test_thinking_that_the_template_opens_must_close(engines, rollout, kind, ending, status):
    rows = rollout.run(sums(2, "[right]"), [engines.start(kind=kind, template_ending=ending)])
    assert statuses(rows) == statuses(score(rows)) == [status] * 2
    assert rows[0]["prompt_ending"].endswith(f"<|im_start|>{ending}")


def test_the_rendered_prompt_decides_whatever_the_prompts_form(engines, rollout, site):
    forms = [list(b"[right] 0+1 <think>"), list(b"[right] 0+1"), "[right] 0+1. Use <think>"]
    rows = rollout.run([sums(1)[0] | {"prompt": form} for form in forms], [engines.start()], *site)
    assert statuses(rows) == ["no_answer", "correct", "correct"]


def test_an_engine_that_cannot_show_a_prompts_ending_gets_one_warning(engines, rollout):
    rows = rollout.run(sums(3, "[right]"), [engines.start(answers={"/detokenize": (404, {})})])
    assert statuses(rows) == ["correct"] * 3
    assert rollout.messages.count("require_think_end") == 1


def test_a_failure_to_show_a_prompts_ending_gives_no_reward(engines, rollout):
    engine = engines.start(answers={"/detokenize": (500, {})}, template_ending="<think>")
    [row] = rollout.run(sums(1, "[right]"), [engine], "--retries=1", status=1)
    assert (row["status"], row["reward"]) == ("error", None)


@pytest.mark.parametrize(
    ("message", "flags", "status"),
    [
        ({"reasoning": "\\boxed{1}", "content": None}, [], "no_answer"),
        ({"reasoning": "\\boxed{1}", "content": "Who knows?"}, [], "no_answer"),
        ({"reasoning_content": "\\boxed{1}", "content": "\\boxed{2}"}, [], "incorrect"),
        (
            {"reasoning": "\\boxed{2}", "content": "\\boxed{1}"},
            ["--option=require_think_end=true"],
            "correct",
        ),
        ({"reasoning": "Hm.", "content": "<answer>1</answer>"}, ["--scorer=format"], "correct"),
    ],
)
def test_thinking_that_a_chat_engine_sets_apart_counts_as_thinking(
    engines, rollout, message, flags, status
):
    [row] = rollout.run(sums(1), [engines.start(kind="chat", message=message)], *flags)
    assert (row["status"], row["response"]) == (status, message["content"] or "")
