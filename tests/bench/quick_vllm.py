"""A mock of vLLM that answers at once, with the members and the sizes of vLLM 0.36's replies.

It has a ChatML template and a tokeniser of word pieces. Every reply has 128 tokens, and calls a
tool unless the last result ends with LAST. A reply's first logprob is a checksum of the prompt's
ids, so that a sample can be held against what the engine was given without a log.
"""

import asyncio
import functools
import json
import random
import re
import struct
import sys
import zlib
from dataclasses import dataclass
from typing import Any

from aiohttp import web

Json = dict[str, Any]

MODEL = "mock"
CONTEXT = 131072
REPLY_TOKENS = 128
LAST = "\x04"
ANSWER = "42"

START, END = "<|im_start|>", "<|im_end|>"
SPECIALS = [START, END, "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
SPECIAL = re.compile("({})".format("|".join(map(re.escape, SPECIALS))))
PIECE = re.compile(r" ?[A-Za-z]{1,8}|\d| ?[!-/:-@\[-`{-~]{1,2}|\n| +|.", re.DOTALL)
ORDINARY_IDS = 151643  # As in Qwen, so that an id has as many digits.
WORDS = ["the", "file", "has", "a", "function", "that", "reads", "its", "input", "and", "then"]


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


class Vocabulary(dict[str, int]):
    """A piece gets its id when it is first seen."""

    def __init__(self) -> None:
        super().__init__({text: ORDINARY_IDS + at for at, text in enumerate(SPECIALS)})
        self.pieces = {token: text for text, token in self.items()}

    def __missing__(self, piece: str) -> int:
        assert len(self) < ORDINARY_IDS
        self[piece] = token = len(self) * 7919 % ORDINARY_IDS
        self.pieces[token] = piece
        return token


VOCABULARY = Vocabulary()


def pieces_of(text: str) -> list[str]:
    parts = SPECIAL.split(text)
    return [
        piece for part in parts for piece in ([part] if part in SPECIALS else PIECE.findall(part))
    ]


@functools.lru_cache(4096)
def encode_part(text: str) -> str:
    return ",".join(str(VOCABULARY[piece]) for piece in pieces_of(text))


def encode(text: str) -> str:
    """Ids stay text, with commas between them: lists would make the mock the slowest part."""
    return ",".join(encode_part(part) for part in SPECIAL.split(text) if part)


def checksum(ids: str) -> float:
    return -(zlib.crc32(ids.encode()) % 2**20) / 2**20


def call_text(function: Json) -> str:
    call = {"name": function["name"], "arguments": json.loads(function["arguments"])}
    return f"<tool_call>\n{json.dumps(call)}\n</tool_call>"


def render(body: Json) -> str:
    messages, parts = list(body["messages"]), []
    if body.get("tools"):
        system = messages.pop(0)["content"] if messages[0]["role"] == "system" else "Be of help."
        tools = "\n".join(map(json.dumps, body["tools"]))
        form = '<tool_call>\n{"name": NAME, "arguments": OBJECT}\n</tool_call>'
        parts.append(f"{START}system\n{system}\n\n<tools>\n{tools}\n</tools>\n{form}{END}\n")
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "tool":
            role, content = "user", f"<tool_response>\n{content}\n</tool_response>"
        calls = [call_text(call["function"]) for call in message.get("tool_calls") or ()]
        parts.append(
            "{}{}\n{}{}\n".format(START, role, "\n".join(filter(None, [content, *calls])), END)
        )
    if body.get("add_generation_prompt", True):
        parts.append(f"{START}assistant\n")
    return "".join(parts)


@dataclass(frozen=True)
class Reply:
    content: str
    function: Json | None
    texts: list[str]  # The stop token's is empty.
    ids: list[int]
    logprobs: list[float]


def make_reply(draw: random.Random, is_last: bool) -> Reply:
    function = {"name": "read", "arguments": json.dumps({"path": f"{draw.choice(WORDS)}.py"})}
    ending = f" \\boxed{{{ANSWER}}}" if is_last else "."
    call = "" if is_last else f"\n{call_text(function)}"
    room = REPLY_TOKENS - len(pieces_of(ending + call + END))
    content = " ".join(draw.choices(WORDS, k=room)) + ending
    pieces = pieces_of(content + call + END)
    assert len(pieces) == REPLY_TOKENS
    singles = [struct.pack("f", -draw.expovariate(2)) for _ in pieces]
    return Reply(
        content,
        None if is_last else function,
        [*pieces[:-1], ""],
        [VOCABULARY[piece] for piece in pieces],
        [struct.unpack("f", single)[0] for single in singles],
    )


DRAW = random.Random(1)
REPLIES = [make_reply(DRAW, is_last) for is_last in (False, True) for _ in range(16)]
LAST_ID = f",{VOCABULARY[LAST]},"

# Replies are written once, with these in the places of what differs between requests.
PROMPT, COUNT, TOTAL, CHECKSUM, ID = (f"@{name}@" for name in ("P", "N", "T", "C", "I"))
USAGE = {
    "prompt_tokens": COUNT,
    "total_tokens": TOTAL,
    "completion_tokens": REPLY_TOKENS,
    "prompt_tokens_details": None,
}


def envelope(kind: str, choice: Json, usage: Json | None) -> Json:
    common = {"index": 0, "stop_reason": None, "routed_experts": None}
    head = {"id": ID, "object": kind, "created": 1798761600, "model": MODEL}
    return head | {"choices": [common | choice], "system_fingerprint": None, "usage": usage}


@functools.cache
def chat_form(number: int, has_ids: bool, has_logprobs: bool) -> list[str]:
    reply = REPLIES[number]
    calls = [{"id": ID, "type": "function", "function": reply.function}] if reply.function else []
    entries = [
        {"token": text, "logprob": logprob, "bytes": list(text.encode()), "top_logprobs": []}
        for text, logprob in zip(reply.texts, [CHECKSUM, *reply.logprobs[1:]], strict=True)
    ]
    choice = {
        "message": {"role": "assistant", "content": reply.content, "tool_calls": calls},
        "logprobs": {"content": entries} if has_logprobs else None,
        "finish_reason": "tool_calls" if calls else "stop",
        "token_ids": reply.ids if has_ids else None,
    }
    prompt = {"prompt_token_ids": [PROMPT] if has_ids else None}
    return [compact(envelope("chat.completion", choice, USAGE) | prompt)]


@functools.cache
def completion_form(number: int, has_ids: bool, has_logprobs: bool, interval: int) -> list[str]:
    """The events of a stream, or without an `interval` the whole reply."""
    reply, events = REPLIES[number], []
    for start in range(0, REPLY_TOKENS, interval or REPLY_TOKENS):
        part = slice(start, start + (interval or REPLY_TOKENS))
        texts, values = reply.texts[part], [CHECKSUM, *reply.logprobs[1:]][part]
        logprobs = {
            "text_offset": [len("".join(reply.texts[:at])) for at in range(REPLY_TOKENS)[part]],
            "token_logprobs": values,
            "tokens": texts,
            "top_logprobs": [{text: value} for text, value in zip(texts, values, strict=True)],
        }
        choice = {
            "text": "".join(texts),
            "logprobs": logprobs if has_logprobs else None,
            "finish_reason": "stop" if part.stop >= REPLY_TOKENS else None,
            "token_ids": reply.ids[part] if has_ids else None,
            "prompt_token_ids": [PROMPT] if has_ids and not start else None,
        }
        events.append(compact(envelope("text_completion", choice, None if interval else USAGE)))
    return events


def choose_reply(ids: str) -> int:
    half = len(REPLIES) // 2
    return half * (LAST_ID in ids[-100:]) + len(ids) % half


def fill(form: list[str], ids: str) -> list[str]:
    count = ids.count(",") + 1
    values = {
        ID: f'"chatcmpl-{DRAW.getrandbits(64):016x}"',
        COUNT: str(count),
        TOTAL: str(count + REPLY_TOKENS),
        CHECKSUM: repr(checksum(ids)),
        PROMPT: ids,
    }
    for mark, value in values.items():
        form = [text.replace(f'"{mark}"', value) for text in form]
    return form


def respond(text: str) -> web.Response:
    return web.Response(body=text.encode(), content_type="application/json")


async def chat(request: web.Request) -> web.Response:
    body = await request.json()
    assert not body.get("stream")
    ids = encode(render(body))
    wanted = bool(body.get("return_token_ids")), bool(body.get("logprobs"))
    return respond(fill(chat_form(choose_reply(ids), *wanted), ids)[0])


async def complete(request: web.Request) -> web.StreamResponse:
    text = await request.text()
    start = text.index("[", text.index('"prompt"')) + 1
    end = text.index("]", start)
    ids, body = text[start:end].replace(" ", ""), json.loads(text[:start] + text[end:])
    interval = body.get("stream_interval", 1) if body.get("stream") else 0
    wanted = bool(body.get("return_token_ids")), body.get("logprobs") is not None
    events = fill(completion_form(choose_reply(ids), *wanted, interval), ids)
    if not interval:
        return respond(events[0])
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for event in [*events, "[DONE]"]:
        await response.write(f"data: {event}\n\n".encode())
        await asyncio.sleep(0)
    return response


async def tokenize(request: web.Request) -> web.Response:
    body = await request.json()
    ids = encode(render(body) if "messages" in body else body["prompt"])
    count = ids.count(",") + bool(ids)
    return respond(
        f'{{"count":{count},"max_model_len":{CONTEXT},"tokens":[{ids}],"token_strs":null}}'
    )


async def detokenize(request: web.Request) -> web.Response:
    tokens = (await request.json())["tokens"]
    return respond(compact({"prompt": "".join(VOCABULARY.pieces[token] for token in tokens)}))


async def models(_: web.Request) -> web.Response:
    model = {"id": MODEL, "object": "model", "owned_by": "vllm", "max_model_len": CONTEXT}
    return respond(compact({"object": "list", "data": [model]}))


async def health(_: web.Request) -> web.Response:
    return web.Response()


def main() -> None:
    application = web.Application(client_max_size=2**26)
    application.add_routes(
        [
            web.post("/v1/chat/completions", chat),
            web.post("/v1/completions", complete),
            web.post("/tokenize", tokenize),
            web.post("/detokenize", detokenize),
            web.get("/v1/models", models),
            web.get("/health", health),
        ]
    )
    port = int(sys.argv[1])
    web.run_app(application, host="127.0.0.1", port=port, backlog=4096, print=None, access_log=None)


if __name__ == "__main__":
    main()
