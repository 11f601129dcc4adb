"""The chat templates in TRL's wheel, and what a model of each family would write."""

import os
import re
import zipfile
from pathlib import Path

from tests.fakes.template import Template, TemplateError
from tests.support.episodes import user

WHEEL = Path(os.environ["TRL_WHEEL"])

# By the longest start of a template's name: its stop tokens, and its tokeniser's BOS and EOS.
CHATML = (["<|im_end|>"], "", "<|im_end|>")
FAMILIES = {
    "cohere": (["<|END_OF_TURN_TOKEN|>"], "<BOS_TOKEN>", "<|END_OF_TURN_TOKEN|>"),
    "deepseek": (["<｜end▁of▁sentence｜>"], "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"),
    "gemma": (["<end_of_turn>"], "<bos>", "<eos>"),
    "gemma4": (["<turn|>", "<|tool_response>"], "<bos>", "<eos>"),
    "glm": (["<|user|>", "<|observation|>"], "", "<|endoftext|>"),
    "gptoss": (["<|return|>", "<|call|>"], "", "<|return|>"),
    "inkling": (["<|content_model_end_sampling|>"], "", ""),
    "laguna": (["</assistant>"], "", ""),
    "lfm": (["<|im_end|>"], "<|startoftext|>", "<|im_end|>"),
    "llama3": (["<|eot_id|>", "<|eom_id|>"], "<|begin_of_text|>", "<|eot_id|>"),
    "minicpm": CHATML,
    "mistral": (["</s>"], "<s>", "</s>"),
    "muse": (["<|eot|>"], "<|begin_of_text|>", "<|eot|>"),
    "nemotron": CHATML,
    "olmo3": (["<|im_end|>", "<|endoftext|>"], "", "<|endoftext|>"),
    "phi3": (["<|end|>"], "", "<|endoftext|>"),
    "phi4": CHATML,
    "phi4_mini": (["<|end|>"], "", "<|endoftext|>"),
    "qwen": CHATML,
    "smollm": CHATML,
    "smolvlm": (["<end_of_utterance>"], "", "<end_of_utterance>"),
    "tinyllama": (["</s>"], "", "</s>"),
}

# The first has a header in its history that its prompt lacks, so no reply fits both. The others
# take a message's content only as a list of parts, which the simulated engine does not make.
LEFT_OUT = {"diffusion_gemma", "idefics2", "idefics3", "llava_next", "smolvlm"}

SPECIAL = re.compile(
    r"<\|\w+\|?>|<\w+\|>|<\|\"\|>|<｜[\w▁]+｜>|\[/?(?:THINK|[A-Z]+_[A-Z_]+|INST|ARGS)]"
    r"|</?(?:think|tool_call|tool_response|arg_key|arg_value|start_of_turn|assistant)>"
)
ROLES = [f"<|{role}|>" for role in ("system", "user", "assistant", "tool")]
THOUGHT = "Let me think."
THINKING = r"\s*(?:<think>\s*)?(?:</think>\s*)?(?:<\|channel>thought\n<channel\|>)?"


def load_templates():
    """Those that models ship. The others are TRL's own variants, for training."""
    templates = {}
    with zipfile.ZipFile(WHEEL) as wheel:
        for path in sorted(wheel.namelist()):
            name = Path(path).stem
            if path.endswith(".jinja") and "training" not in name and name not in LEFT_OUT:
                source = wheel.read(path).decode()
                stops, bos, eos = FAMILIES[max(filter(name.startswith, FAMILIES), key=len)]
                specials = sorted({*SPECIAL.findall(source), *ROLES})
                has_bos = bos in Template(source, [], [], bos, eos).render([user("Hi.")])
                templates[name] = Template(source, specials, stops, bos * has_bos, eos)
    return templates


def renders(template, messages, tools=None):
    """The text, or none if the template refuses."""
    try:
        return template.render(messages, tools)
    except TemplateError:
        return ""


def through_stop(template, text):
    found = re.search("|".join(map(re.escape, template.stops)), text)
    return text[: found.end()]


def reply_for(template, history, tools, reply, thinks):
    """What the template has for the reply, from the prompt's end through the first stop token."""
    header = template.render(history, tools).rpartition(history[-1]["content"])[2]
    is_open = header.rstrip().endswith("<think>")
    if is_open or (thinks and not header.rstrip().endswith(("</think>", "<channel|>"))):
        reply = reply | {"reasoning_content": THOUGHT}

    # GLM has no end of a turn: its model stops on the header of the message that should follow.
    next_header = template.stops[-1 if reply.get("tool_calls") else 0]
    whole = template.render([*history, reply], tools, add_generation_prompt=False) + next_header
    rest = whole.rpartition(history[-1]["content"])[2]
    if rest.startswith(header):
        return through_stop(template, rest.removeprefix(header))

    # The prompt opens or closes the thinking in a way that the history does not show.
    bare = re.sub(THINKING + "$", "", header, count=1)
    assert rest.startswith(bare), (header, rest)
    body = re.sub("^" + THINKING, "", rest.removeprefix(bare))
    if is_open and "</think>" not in body:
        body = f"{THOUGHT}\n</think>\n\n{body}"
    return through_stop(template, body)
