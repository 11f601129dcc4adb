"""Each real chat template in TRL renders calls, which are then read as a model's own text."""

import contextlib
import fnmatch
import importlib.metadata
import json
import os
import re
from pathlib import Path

import jinja2
import pytest

from tests.external.chat.support import answer, drive
from tests.fakes.template import TemplateError, compiled

FOLDER = Path(importlib.metadata.distribution("trl").locate_file("trl/chat_templates"))
NAMES = sorted(path.stem for path in FOLDER.glob("*.jinja") if "training" not in path.stem)

# The first pattern that matches counts. "" is a format that is not read.
FORMATS = {
    "qwen-xml": "qwen3_[568]* qwen3_coder* nemotron_3* lfm3* minicpmv4_7",
    "hermes": "qwen2_5 qwen2_5_base qwen2_5_v2 qwen3*",
    "glm": "glm* laguna*",
    "llama": "llama3_1 llama3_2",
    "mistral": "mistral_7b* mistral_nemo mistral_large* mistral_medium*",
    "deepseek": "deepseekv3 deepseekv3_v[2456]",
    "harmony": "gptoss",
    "gemma": "*gemma4* diffusion_gemma",
    "lfm": "lfm2_2_5* lfm2_v2",
    "olmo": "olmo3_instruct*",
    "": "deepseekv4* inkling minicpm5 muse*",
}

# What ends a turn in these templates. An engine's reply comes without it.
BAR = "\N{FULLWIDTH VERTICAL LINE}"
STOPS = ["<|im_end|>", "<|observation|>", "<|eot_id|>", "</s>", "<|call|>", "</assistant>"]
STOPS += [f"<{BAR}end▁of▁sentence{BAR}>", "<|tool_response>", "<turn|>"]

TYPES = {"code": "string", "digits": "string", "count": "integer", "ratio": "number"}
TYPES |= {"flag": "boolean", "items": "array", "table": "object"}
PROPERTIES = {key: {"type": kind, "description": "d"} for key, kind in TYPES.items()}
SCHEMA = {"type": "object", "properties": PROPERTIES, "required": []}
TOOLS = [
    {"type": "function", "function": {"name": "run_it", "description": "d", "parameters": SCHEMA}}
]
QUESTION = {"role": "user", "content": "Go."}

ARGUMENTS = [
    {"code": "if a < b:\n    print(é, [1])", "digits": "007", "count": -3, "flag": False},
    {"digits": "12", "ratio": 0.5, "items": [1, "b"], "table": {"k": [2]}},
]


def render(name, messages, **options):
    template = compiled((FOLDER / f"{name}.jinja").read_text())
    return template.render(
        messages=messages, tools=TOOLS, bos_token="", eos_token="</s>", **options
    )


def with_calls(name, arguments):
    """None if the template drops the calls or refuses them. Some take only text as arguments."""
    for form in (dict, json.dumps):
        calls = [
            {"id": f"abcdefgh{i}", "type": "function", "function": function}
            for i, each in enumerate(arguments)
            for function in [{"name": "run_it", "arguments": form(each)}]
        ]
        messages = [
            QUESTION,
            {"role": "assistant", "content": "", "tool_calls": calls},
            {"role": "tool", "name": "run_it", "tool_call_id": "abcdefgh0", "content": "Result."},
        ]
        with contextlib.suppress(TemplateError, jinja2.UndefinedError, TypeError):
            rendering = render(name, messages)
            return rendering if "run_it" in rendering.rpartition("Go.")[2] else None
    return None


def expected_format(name):
    for call_format, patterns in FORMATS.items():
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns.split()):
            return call_format
    return None


def read_calls(name, call_format, rendering):
    """Cuts out what a model would have written, and reads it."""
    prompt = render(name, [QUESTION], add_generation_prompt=True).rpartition("Go.")[2]
    turn = rendering.rpartition("Go.")[2]
    shared = os.path.commonprefix([prompt, turn])
    shared = re.sub(r"<[^<>]*$", "", shared)  # Not half of a token.
    text = turn.removeprefix(shared)
    text = text[: min(text.index(stop) for stop in STOPS if stop in text)]
    body = json.dumps({"messages": [QUESTION], "tools": TOOLS})
    reply = answer("openai", body, text, call_format, shared)[0][-1]["message"]
    assert reply["content"] in ("", "</think>"), text  # A history's way to say "no thinking".
    assert {call["function"]["name"] for call in reply["tool_calls"]} == {"run_it"}
    return [json.loads(call["function"]["arguments"]) for call in reply["tool_calls"]]


@pytest.mark.parametrize("name", NAMES)
def test_calls_come_back_as_they_were_rendered(name):
    call_format = expected_format(name)
    probe = with_calls(name, [{"count": 1}])
    if call_format is None:
        assert probe is None, "it renders calls, and has no row in FORMATS"
        return
    assert drive("format", "run_it", stdin=probe) == call_format
    if not call_format:
        return
    has_parallel_calls = call_format not in ("llama", "harmony")
    for arguments in [[{}], ARGUMENTS[:1], ARGUMENTS[1:], *[ARGUMENTS] * has_parallel_calls]:
        assert read_calls(name, call_format, with_calls(name, arguments)) == arguments
