"""Requests and replies in the forms of each kind of engine, as read from their sources."""

import functools
import random
from dataclasses import dataclass
from typing import Any

from tests.fakes.model import Continuation, encode_chat, logprob_at, text_of

Json = dict[str, Any]

OWNERS = {"vllm": "vllm", "sglang": "sglang", "llama.cpp": "llamacpp"}
TEXT_KEYS = {"vllm": "prompt", "sglang": "text", "llama.cpp": "content"}
ROUTES = {
    "vllm": {"/v1/completions", "/v1/chat/completions"},
    "sglang": {"/generate", "/v1/chat/completions"},
    "llama.cpp": {"/completion", "/v1/chat/completions"},
    "openai": {"/v1/completions", "/v1/chat/completions"},
    "chat": {"/v1/chat/completions"},
    "completions": {"/v1/completions"},
}


@dataclass(frozen=True)
class Ask:
    ids: list[int]
    seed: int
    most: int | None  # None for what the context has left.
    interval: int  # Tokens in an event; 0 for no stream.


def read_ask(route: str, body: Json) -> Ask:
    prompt = body.get("prompt") or body.get("input_ids") or encode_chat(body["messages"])
    ids = list(prompt.encode()) if isinstance(prompt, str) else prompt
    sampling = body.get("sampling_params", body)
    seed, most = {
        "/generate": ("sampling_seed", "max_new_tokens"),
        "/completion": ("seed", "n_predict"),
    }.get(route, ("seed", "max_tokens"))
    interval = sampling.get("stream_interval", 1) if body.get("stream") else 0
    return Ask(ids, sampling.get(seed, random.randrange(2**31)), sampling.get(most), interval)


def error_body(kind: str, status: int, message: str) -> Json:
    if kind == "sglang":
        return {"object": "error", "message": message, "code": status}
    return {"error": {"message": message, "type": "error", "code": status}}


def overflow_message(kind: str, route: str, context: int, prompt: int, most: int) -> str:
    if kind == "llama.cpp":
        return f"the request exceeds the available context size ({context} tokens)"
    opening = f"This model's maximum context length is {context} tokens"
    if kind == "sglang" and route != "/generate" and most > context:
        return f"max_completion_tokens is too large: {most}.This model supports at most {context}."
    if kind == "sglang":
        return (
            f"{opening} on this server. You requested a total of {prompt + most} tokens: "
            f"{prompt} tokens from the input messages and {most} tokens for the completion."
        )
    if kind == "vllm" and most > context:
        return f"max_tokens={most} cannot be greater than max_model_len={context}."
    if kind == "vllm":
        return f"{opening}. Your prompt contains at least {context - most + 1} input tokens."
    return f"{opening}."


@functools.cache
def cached_text(token: int) -> str:
    return text_of(token)


@dataclass(frozen=True)
class Part:
    """Tokens `first` to `end` of a continuation. `finish` is None before the last."""

    made: Continuation
    first: int
    end: int
    finish: str | None
    changes: tuple[tuple[int, float, str], ...]  # From which token on: the weights and their mark.

    @property
    def tokens(self) -> list[int]:
        return self.made.tokens[self.first : self.end]

    @property
    def texts(self) -> list[str]:
        if self.made.texts:
            return self.made.texts[self.first : self.end]
        return [cached_text(token) for token in self.tokens]

    @property
    def versions(self) -> list[float]:
        ends = [start for start, _, _ in self.changes[1:]] + [self.end]
        return [
            weights
            for (start, weights, _), end in zip(self.changes, ends, strict=True)
            for _ in range(max(start, self.first), min(end, self.end))
        ]

    @property
    def logprobs(self) -> list[float]:
        places = enumerate(self.versions, self.made.earlier + self.first)
        return [logprob_at(at, weights) for at, weights in places]

    @property
    def spans(self) -> list[Json]:
        starts: dict[str, int] = {}
        for start, _, mark in self.changes:
            if start < max(self.end, 1):
                starts.setdefault(mark, start)
        ends = [*list(starts.values())[1:], self.end]
        return [
            {"version": mark, "start": start, "end": end}
            for (mark, start), end in zip(starts.items(), ends, strict=True)
        ]


def completion_reply(part: Part, body: Json, gives_ids: bool) -> Json:
    texts, logprobs = part.texts, part.logprobs
    choice: Json = {"index": 0, "text": "".join(texts), "finish_reason": part.finish}
    choice["logprobs"] = None
    if body.get("logprobs") is not None:
        choice["logprobs"] = {
            "text_offset": list(range(0, 4 * len(texts), 4)),
            "token_logprobs": logprobs,
            "tokens": texts,
            "top_logprobs": [{text: value} for text, value in zip(texts, logprobs, strict=True)],
        }
    choice["token_ids"] = part.tokens if gives_ids and body.get("return_token_ids") else None
    choice["routed_experts"] = "AAEC" if body.get("return_routed_experts") else None
    if body.get("return_weight_versions"):
        choice["weight_versions"] = part.spans if part.finish else None
    usage = None if body.get("stream") else {"completion_tokens": part.end}
    return {"id": "cmpl-1", "object": "text_completion", "choices": [choice], "usage": usage}


def chat_reply(part: Part, body: Json) -> Json:
    pairs = zip(part.texts, part.logprobs, strict=True)
    content = [{"token": text, "logprob": value, "top_logprobs": []} for text, value in pairs]
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": "".join(part.texts)},
        "logprobs": {"content": content} if body.get("logprobs") else None,
        "finish_reason": part.finish,
    }
    return {"choices": [choice], "usage": {"completion_tokens": part.end}}


def sglang_reply(part: Part, body: Json) -> Json:
    meta: Json = {
        "finish_reason": part.finish and {"type": part.finish},
        "completion_tokens": part.end,
        "weight_version": part.spans[-1]["version"],
        "prompt_tokens": len(body.get("input_ids", ())),
        "cached_tokens": 1,
        "spec_verify_ct": 2,
    }
    if part.finish:
        meta["weight_versions"] = part.spans
    if body.get("return_logprob"):
        pairs = zip(part.logprobs, part.tokens, strict=True)
        meta["input_token_logprobs"] = [[None, 1, None]]
        meta["output_token_logprobs"] = [[value, token, None] for value, token in pairs]
    if body.get("return_routed_experts"):
        meta["routed_experts"] = "AAEC"
    return {"text": "".join(part.texts), "output_ids": part.tokens, "meta_info": meta}


def llama_reply(part: Part, body: Json) -> Json:
    reply: Json = {"content": "".join(part.texts), "tokens": part.tokens, "stop": bool(part.finish)}
    if body.get("n_probs"):
        pairs = zip(part.tokens, part.logprobs, strict=True)
        reply["completion_probabilities"] = [
            {"id": token, "logprob": value, "top_logprobs": [{"id": 0, "logprob": 0}]}
            for token, value in pairs
        ]
    if part.finish:
        stop = "word" if part.made.met_stop_text else "eos"
        reply["stop_type"] = {"stop": stop, "length": "limit"}.get(part.finish, part.finish)
    return reply | {"tokens_predicted": part.end}


def reply(kind: str, route: str, part: Part, body: Json) -> Json:
    if route == "/generate":
        return sglang_reply(part, body)
    if route == "/completion":
        return llama_reply(part, body)
    if route == "/v1/chat/completions":
        return chat_reply(part, body)
    return completion_reply(part, body, kind == "vllm")
