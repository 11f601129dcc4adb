"""The gateway's four ways to ask for a turn, behind OpenAI's form of a message."""

import json
from dataclasses import dataclass


def events_of(body):
    lines = body.decode().split("\n")
    texts = [line.removeprefix("data: ") for line in lines if line.startswith("data: ")]
    return [json.loads(text) for text in texts if text != "[DONE]"]


def join_chunks(chunks):
    message, calls = {"role": "assistant", "content": None}, {}
    for delta in (choice["delta"] for chunk in chunks for choice in chunk["choices"]):
        for key in ("content", "reasoning_content"):
            if delta.get(key):
                message[key] = (message.get(key) or "") + delta[key]
        for part in delta.get("tool_calls") or ():
            if part["index"] in calls:
                calls[part["index"]]["function"]["arguments"] += part["function"]["arguments"]
            else:
                calls[part["index"]] = {key: part[key] for key in ("id", "type", "function")}
    return message | ({"tool_calls": list(calls.values())} if calls else {})


def join_blocks(events):
    blocks = []
    for event in events:
        if event["type"] == "content_block_start":
            blocks.append(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for key in event["delta"].keys() - {"type"}:
                block[key] = block.get(key, "") + event["delta"][key]
    return [
        block | {"input": json.loads(block["partial_json"])} if "partial_json" in block else block
        for block in blocks
    ]


def message_of(blocks):
    message = {"role": "assistant", "content": None}
    for block in blocks:
        if block["type"] == "text":
            message["content"] = block["text"]
        elif block["type"] == "thinking":
            message["reasoning_content"] = block["thinking"]
        else:
            function = {"name": block["name"], "arguments": json.dumps(block["input"])}
            call = {"id": block["id"], "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
    return message


def blocks_of(message):
    text, thinking = message.get("content"), message.get("reasoning_content")
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}]
    blocks = [{"type": "thinking", "thinking": thinking, "signature": ""}] if thinking else []
    blocks += [{"type": "text", "text": text}] if text else []
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return blocks


def anthropic_body(messages, tools):
    body, previous = {"max_tokens": 4096, "messages": []}, None
    for message in messages:
        if message["role"] == "system":
            body["system"] = message["content"]
        elif message["role"] == previous == "tool":
            body["messages"][-1]["content"] += blocks_of(message)
        else:
            role = "assistant" if message["role"] == "assistant" else "user"
            body["messages"].append({"role": role, "content": blocks_of(message)})
        previous = message["role"]
    for function in (dict(tool["function"]) for tool in tools):
        function["input_schema"] = function.pop("parameters")
        body.setdefault("tools", []).append(function)
    return body


@dataclass(frozen=True)
class Api:
    is_anthropic: bool
    streams: bool

    def __str__(self):
        return ("anthropic" if self.is_anthropic else "openai") + "-stream" * self.streams

    @property
    def route(self):
        return "/v1/messages" if self.is_anthropic else "/chat/completions"

    def body(self, messages, tools=(), **members):
        if self.is_anthropic:
            members |= anthropic_body(messages, tools)
        else:
            members |= {"messages": messages} | ({"tools": tools} if tools else {})
        return {"model": "any", "stream": self.streams} | members

    def message(self, body):
        if self.is_anthropic:
            blocks = join_blocks(events_of(body)) if self.streams else json.loads(body)["content"]
            return message_of(blocks)
        if self.streams:
            return join_chunks(events_of(body))
        return json.loads(body)["choices"][0]["message"]


APIS = [Api(is_anthropic, streams) for is_anthropic in (False, True) for streams in (False, True)]
OPENAI = APIS[0]
