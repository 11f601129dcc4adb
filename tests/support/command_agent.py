"""An agent for `rollyard rollout --agent`, of the standard library alone, which starts quickly.

It plays its episode with one tool. Then it runs its arguments as Python, with `row` set.
"""

import json
import os
import socket
import sys
import time

NUMBER = {"type": "integer"}
PARAMETERS = {"type": "object", "properties": {"a": NUMBER, "b": NUMBER}}
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": PARAMETERS}}]


def chat(messages):
    """It waits for a gateway that is away."""
    _, _, address, path = os.environ["OPENAI_BASE_URL"].split("/", 3)
    body = json.dumps({"model": "any", "messages": messages, "tools": TOOLS})
    request = (
        f"POST /{path}/chat/completions HTTP/1.0\r\nContent-Length: {len(body)}\r\n"
        f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\n\r\n{body}"
    )
    while True:
        try:
            with socket.create_connection(address.split(":")) as connection:
                connection.sendall(request.encode())
                head, _, answer = connection.makefile("rb").read().partition(b"\r\n\r\n")
        except OSError:
            head = b""
        if head[9:12] == b"200":
            return json.loads(answer)["choices"][0]["message"]
        if head[9:10] == b"4":
            sys.exit(answer.decode())
        time.sleep(0.05)


row = json.loads(sys.stdin.readline())
messages = [*row["messages"], chat(row["messages"])]
while calls := messages[-1].get("tool_calls"):
    for call in calls:
        total = sum(json.loads(call["function"]["arguments"]).values())
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": str(total)})
    messages.append(chat(messages))
exec("\n".join(sys.argv[1:]))
