"""An agent for `rollyard rollout --agent`, with one tool. It needs only the standard library.

Any OpenAI or Anthropic client would find its URL and key in the same variables.
"""

import json
import os
import sys
import urllib.request
from typing import Any

NUMBER = {"type": "number"}
ADD = {
    "name": "add",
    "description": "Adds two numbers.",
    "parameters": {"type": "object", "properties": {"a": NUMBER, "b": NUMBER}},
}


def ask(messages: list[Any]) -> Any:
    body = {"model": "any", "messages": messages, "tools": [{"type": "function", "function": ADD}]}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)["choices"][0]["message"]


def answer(call: Any) -> dict[str, str]:
    """A bad call goes back to the model. If the agent died of it, the model would learn nothing."""
    arguments = json.loads(call["function"]["arguments"])
    terms = [arguments.get("a"), arguments.get("b")]
    is_good = call["function"]["name"] == "add" and all(type(x) in (int, float) for x in terms)
    text = str(sum(terms)) if is_good else "Error: the only tool is add, of two numbers a and b."
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


def main() -> None:
    messages = json.load(sys.stdin)["messages"]
    while (message := ask(messages)).get("tool_calls"):
        messages += [message, *map(answer, message["tool_calls"])]


if __name__ == "__main__":
    main()
