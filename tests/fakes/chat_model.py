"""A stand-in for a chat model, for episodes. It logs what it held when it sampled each token.

What it writes is up to a policy: a function from the prompt's text to the reply's. The usual stop
token is added, unless the reply has one. The default policy calls the first tool, and then answers
the prompt's sum, wrongly if the prompt holds [wrong].
"""

import codecs
import json
import random
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tests.fakes.dialects import TEXT_KEYS, Ask, Json
from tests.fakes.model import Continuation
from tests.fakes.template import CHATML, Template
from tests.fakes.tokenizer import FIRST_SPECIAL, Tokenizer

Policy = Callable[[str], str]
ROUTES = ("/tokenize", "/apply-template", "/detokenize")


def call(name: str, /, **arguments: Any) -> str:
    """As the model writes one."""
    text = json.dumps({"name": name, "arguments": arguments}, ensure_ascii=False)
    return f"<tool_call>\n{text}\n</tool_call>"


def tool_results(prompt: str) -> list[str]:
    return re.findall(r"<tool_response>\n(.*?)\n</tool_response>", prompt, re.DOTALL)


def call_then_answer(prompt: str) -> str:
    found = re.search(r"(\d+)\+(\d+)", prompt)
    terms = [int(term) for term in found.groups()] if found else [0, 0]
    listed = re.search(r"<tools>\n(.*)", prompt)
    if not listed or tool_results(prompt):
        return f"The sum is \\boxed{{{sum(terms) + ('[wrong]' in prompt)}}}."
    tool = json.loads(listed[1])["function"]
    text = "{}+{}".format(*terms)
    arguments: Json = {}
    for at, (name, schema) in enumerate(tool.get("parameters", {}).get("properties", {}).items()):
        is_number = schema.get("type") in ("integer", "number")
        arguments[name] = (
            terms[at % 2] if is_number else f"print({text})" if name == "code" else text
        )
    return call(tool["name"], **arguments)


def packed(ids: Sequence[int]) -> bytes:
    return array("H", ids).tobytes()


@dataclass(slots=True)
class Sampling:
    """One request: the ids that the engine was given, and those that it has sent."""

    engine: int  # Its place among those that share the model.
    packed_prompt: bytes
    is_continuation: bool
    sampled: list[int] = field(default_factory=list)
    logprobs: "array[float]" = field(default_factory=lambda: array("d"))
    versions: list[float] = field(default_factory=list)

    @property
    def prompt(self) -> list[int]:
        return array("H", self.packed_prompt).tolist()


class ChatModel:
    def __init__(self, policy: Policy = call_then_answer, template: Template = CHATML) -> None:
        self.policy, self.template = policy, template
        specials = [*template.specials, *template.stops, template.bos, template.eos]
        self.tokenizer = Tokenizer([special for special in specials if special])
        self.stops = [self.tokenizer.id_of(stop) for stop in template.stops]
        self.draw = random.Random(1)
        self.log: list[Sampling] = []
        self.log_by_prompt: defaultdict[bytes, list[Sampling]] = defaultdict(list)

        # Whole replies, by their prompts' last ids and length, and then by their prompts.
        self.replies: dict[tuple[int, ...], dict[bytes, list[list[int]]]] = {}
        self.longest_reply = 0

    def render(self, kind: str, body: Json) -> str:
        messages, prefill = body["messages"], ""
        if kind == "vllm":  # Only its chat route also reads "reasoning_content".
            messages = [each | {"reasoning_content": each.get("reasoning")} for each in messages]
        last = messages[-1]
        if last["role"] == "assistant" and kind == "llama.cpp":
            messages, prefill = messages[:-1], last.get("content") or ""
        elif last["role"] == "assistant" and kind == "sglang":
            messages = [*messages[:-1], {"role": "user", "content": last.get("content")}]
        opens = body.get("add_generation_prompt", True)
        options = body.get("chat_template_kwargs") or {}
        return self.template.render(messages, body.get("tools"), opens, **options) + prefill

    def answer(self, kind: str, route: str, body: Json) -> Json:
        """One of ROUTES. It raises TemplateError."""
        bos, is_llama = self.template.bos, kind == "llama.cpp"
        if route == "/apply-template":
            return {"prompt": self.render(kind, body).removeprefix(bos)}
        if route == "/detokenize":
            skips = kind == "sglang" and body.get("skip_special_tokens", True)
            ids = [token for token in body["tokens"] if token < FIRST_SPECIAL or not skips]
            return {TEXT_KEYS[kind]: self.tokenizer.decode(ids)}
        if is_llama:
            text = bos * body.get("add_special", False) + body.get("content", "")
        elif "messages" in body:
            text = self.render(kind, body)
        else:
            text = bos * body.get("add_special_tokens", True) + body["prompt"]
        return {"tokens": self.tokenizer.encode(text)}

    def begun_replies(self, ids: list[int]) -> Iterator[tuple[int, list[int]]]:
        """Those that `ids` ends inside of, and where they start."""
        for start in range(len(ids) - 1, max(len(ids) - self.longest_reply, 2), -1):
            if prompts := self.replies.get((start, *ids[start - 3 : start])):
                for reply in reversed(prompts.get(packed(ids[:start]), ())):
                    if reply[:-1][: len(ids) - start] == ids[start:]:
                        yield start, reply

    def new_reply(self, ids: list[int]) -> list[int]:
        reply = self.tokenizer.sample(self.policy(self.tokenizer.decode(ids)), self.draw)
        reply.append(self.stops[0])
        del reply[next(at for at, token in enumerate(reply) if token in self.stops) + 1 :]
        prompts = self.replies.setdefault((len(ids), *ids[-3:]), {})
        prompts.setdefault(packed(ids), []).append(reply)
        self.longest_reply = max(self.longest_reply, len(reply))
        return reply

    def texts_of(self, kind: str, reply: list[int], sampling: Json) -> list[str]:
        """Each token's, as the engine prints it. A character comes with its last byte."""

        def is_printed(token: int) -> bool:
            if token < FIRST_SPECIAL or token in self.stops:
                return token < FIRST_SPECIAL
            if kind == "llama.cpp":
                return self.tokenizer.decode([token]) in sampling.get("preserved_tokens", ())
            return not sampling.get("skip_special_tokens", True)

        decoder = codecs.getincrementaldecoder("utf-8")()
        return [decoder.decode(self.tokenizer.pieces[token] * is_printed(token)) for token in reply]

    def generate(self, kind: str, ask: Ask, most: int, body: Json) -> Continuation:
        ids, sampling = ask.ids, body.get("sampling_params", body)
        start, reply = next(self.begun_replies(ids), None) or (len(ids), self.new_reply(ids))
        earlier = len(ids) - start
        texts = self.texts_of(kind, reply, sampling)[earlier:][:most]
        before_stop = cut_at_stop(texts, sampling.get("stop") or ())
        end = earlier + len(before_stop or texts)
        return Continuation(
            self.tokenizer.decode(ids[:start]),
            earlier,
            reply[earlier:end],
            is_cut=end < len(reply) and not before_stop,
            texts=before_stop or texts,
            met_stop_text=bool(before_stop),
        )

    def open_entry(self, engine: int, ids: list[int], is_continuation: bool) -> Sampling:
        entry = Sampling(engine, packed(ids), is_continuation)
        self.log.append(entry)
        self.log_by_prompt[entry.packed_prompt].append(entry)
        return entry


def cut_at_stop(texts: list[str], stops: Sequence[str]) -> list[str] | None:
    """The tokens that spell a stop text are sampled, and are not printed."""
    whole = "".join(texts)
    found = [(at + len(stop), at) for stop in stops if (at := whole.find(stop)) >= 0]
    if not found:
        return None
    end, start = min(found)
    kept, at = [], 0
    for text in texts:
        if at < end:
            kept.append(text[: max(0, start - at)])
        at += len(text)
    return kept
