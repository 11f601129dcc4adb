"""Chat templates, rendered as the engines render them: Jinja with the helpers of transformers."""

import datetime
import functools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from tests.fakes.dialects import Json

TODAY = datetime.date(2026, 7, 1)


class TemplateError(Exception):
    pass


def refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


@functools.cache
def compiled(source: str) -> Any:
    import jinja2.sandbox  # Most tests' engines have no template, and start sooner without it.

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = to_json
    environment.globals |= {"raise_exception": refuse, "strftime_now": TODAY.strftime}

    # These blocks only mark the assistant's text, for supervised training.
    source = re.sub(r"(\{%-?\s*)generation\b", r"\1if true", source)
    return environment.from_string(re.sub(r"(\{%-?\s*)endgeneration\b", r"\1endif", source))


def for_template(message: Json) -> Json:
    """Its content is one text, and its calls' arguments are objects."""
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(part["text"] for part in content)
    calls = [
        call | {"function": function | {"arguments": json.loads(function["arguments"])}}
        for call in message.get("tool_calls") or ()
        for function in [call["function"]]
    ]
    others = {key: value for key, value in message.items() if key != "tool_calls"}
    return others | {"content": content} | ({"tool_calls": calls} if calls else {})


@dataclass(frozen=True)
class Template:
    """With what a model's tokeniser and its generation settings say."""

    source: str
    specials: Sequence[str]
    stops: Sequence[str]  # The first is the usual one.
    bos: str = ""
    eos: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)

    def render(
        self,
        messages: Sequence[Json],
        tools: Sequence[Json] | None = None,
        add_generation_prompt: bool = True,
        **options: Any,
    ) -> str:
        template = compiled(self.source)
        try:
            return str(
                template.render(
                    {"bos_token": self.bos, "eos_token": self.eos, **self.options, **options},
                    messages=[for_template(message) for message in messages],
                    tools=tools or None,
                    add_generation_prompt=add_generation_prompt,
                )
            )
        except Exception as error:  # The engines answer 400 to whatever a template raises.
            raise TemplateError(str(error)) from error


SOURCE = (Path(__file__).parent / "templates" / "chatml.jinja").read_text()
STOPS = ["<|im_end|>", "<|endoftext|>"]
MARKS = [f"<{end}{name}>" for name in ("tool_call", "tool_response", "think") for end in ("", "/")]
CHATML = Template(SOURCE, ["<|im_start|>", *MARKS], STOPS, bos="<s>")
THINKING = Template(SOURCE, CHATML.specials, STOPS, bos="<s>", options={"thinks": True})
