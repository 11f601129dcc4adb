"""Simulated inference engines: limited slots, a time for each token, and faults on demand.

It reads a line of settings, and prints its engines' URLs. POST /control changes an engine's
settings, and tells what it has seen. It also takes `mark`, the version string, and `restart`,
after which the engine is back at once with the weights that it began with.
"""

import asyncio
import dataclasses
import functools
import json
import random
import resource
import sys
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tests.fakes import chat_model, dialects
from tests.fakes.dialects import Json, Part
from tests.fakes.model import decode, encode_chat, generate
from tests.fakes.template import TemplateError
from tests.fakes.weights import GARBAGE as NO_WEIGHTS
from tests.fakes.weights import OWN_DIRECTORY, STEPS, Weights, number_in

GARBAGE = [b"<html>oops</html>", b'{"choices": [{"text": "', b"{}", b"\xff\x00", b"[1, 2]", b""]


@dataclass
class Settings:
    kind: str = "vllm"
    engines: int = 1
    host: str = "127.0.0.1"
    port: int = 0
    model: str = "sim"
    adapter: str | None = None  # A second name that it takes, and does not list.
    key: str | None = None
    slots: int = 1024
    token_seconds: float = 0
    lengths: list[int] = field(default_factory=lambda: [8, 12, 20, 40, 90])
    context: int = 1_000_000
    listed_context: int | None = None  # SGLang's may be larger than what its cache holds.
    ignores_temperature: bool = False
    version: int = 0  # Of its weights. Setting it is a trainer's own transfer.
    owner: str | None = None  # What /v1/models says, if not the kind's own.
    is_incremental: bool = False  # SGLang's streams.
    ignores_disconnects: bool = False  # As SGLang does for some seconds.
    keeps_bodies: bool = True
    template_ending: str = ""  # What the chat template puts after the assistant's header.
    message: Json | None = None  # A chat reply's, in place of the model's.
    answers: dict[str, tuple[int, Any]] = field(default_factory=dict)  # A status and body by route.

    has_weight_routes: bool = True  # vLLM without its development mode has only those for LoRA.
    admin_key: str | None = None  # SGLang's. Empty for a server that was started without one.
    directories: dict[str, int | None] = field(default_factory=dict)  # None for a missing one.
    caches_prefixes: bool = False  # A prefix from other weights then shows in the logprobs.
    busy_flushes: int = 0  # So many are refused.
    held_step: str | None = None  # Its answer waits until this is unset.
    restarts_after: str | None = None  # Once, after answering that step.

    # A status, abort, garbage, cut, hang, short_logprobs or stream_error; for so many requests,
    # that share of them, and only those whose prompt holds the text.
    fault: str | None = None
    fault_count: int = 1_000_000_000
    fault_share: float = 1
    fault_prompt: str = ""
    retry_after: int | None = None
    stalls_after: int | None = None  # Longer responses stop there until this is unset.


class Engine:
    def __init__(
        self, settings: Settings, chat: chat_model.ChatModel | None = None, number: int = 0
    ) -> None:
        self.settings, self.chat, self.number = settings, chat, number
        self.draw = random.Random(1)
        self.queue: deque[Request] = deque()
        self.running: set[Request] = set()
        self.counts: Counter[str] = Counter()
        self.requests: list[Json] = []
        self.templated: list[Json] = []
        self.spans: list[tuple[float, float]] = []
        self.replies: dict[tuple[Any, ...], bytes] = {}
        self.first_version = settings.version
        self.weights = Weights(settings.kind, settings.version, settings.model)
        self.steps: list[str] = []
        self.held_answers: list[Callable[[], None]] = []
        self.connections: set[Connection] = set()

    def is_busy(self) -> bool:
        self.settings.busy_flushes -= (is_told := self.settings.busy_flushes > 0)
        return is_told or bool(self.running)

    def abort_all(self) -> None:
        for request in [*self.queue, *self.running]:
            request.connection.transport.abort()
            request.end("cancelled")

    def read_directory(self, path: str) -> int | None:
        own = self.first_version if path == OWN_DIRECTORY else number_in(path)
        return self.settings.directories.get(path, own)

    def restart(self, keeps: "Connection") -> None:
        self.abort_all()
        for connection in self.connections - {keeps}:
            connection.transport.abort()
        self.weights = Weights(self.settings.kind, self.first_version, self.settings.model)

    def follow_weights(self) -> None:
        for request in self.running:
            request.note_weights()
        self.fill_slots()

    def fill_slots(self) -> None:
        slots = 0 if self.weights.is_paused else self.settings.slots
        while self.queue and len(self.running) < slots:
            request = self.queue.popleft()
            self.running.add(request)
            request.start()
        held = len(self.queue) + len(self.running)
        self.counts["most_held"] = max(self.counts["most_held"], held)

    def take_fault(self, prompt: str) -> str | None:
        settings = self.settings
        is_due = settings.fault and settings.fault_count > 0 and settings.fault_prompt in prompt
        if not is_due or self.draw.random() >= settings.fault_share:
            return None
        settings.fault_count -= 1
        self.counts["faults"] += 1
        return settings.fault

    def control(self, changes: Json, connection: "Connection") -> Json:
        restarts = changes.pop("restart", False)
        self.weights.mark = changes.pop("mark", self.weights.mark)
        self.weights.number = changes.get("version", self.weights.number)
        self.weights.name = changes.get("model", self.weights.name)
        self.settings = dataclasses.replace(self.settings, **changes)
        if restarts:
            self.restart(connection)
        self.follow_weights()
        while self.held_answers and not self.settings.held_step:
            self.held_answers.pop()()
        for request in [request for request in self.running if request.is_stalled]:
            request.plan_next_event()
        stalled = sum(request.is_stalled for request in self.running)
        held = len(self.queue) + len(self.running)
        return dict(self.counts) | {
            "held": held,
            "stalled": stalled,
            "requests": self.requests,
            "templated": self.templated,
            "spans": self.spans,
            "steps": self.steps,
            "weights": self.weights.number,
            "mark": self.weights.mark,
            "adapters": self.weights.adapters,
            "is_paused": self.weights.is_paused,
            "is_asleep": bool(self.weights.released),
        }

    def answer(self, route: str, body: Json) -> Json | None:
        """The routes that take no slot."""
        settings = self.settings
        owner = settings.owner or dialects.OWNERS.get(settings.kind, "someone")
        if route == "/v1/models" and (settings.kind != "chat" or settings.owner):
            context = settings.listed_context or settings.context
            own = {"id": self.weights.name, "owned_by": owner, "max_model_len": context}
            return {"data": [own, *(own | {"id": name} for name in self.weights.adapters)]}
        if settings.kind not in dialects.OWNERS:
            return None
        if route == "/props":
            return {
                "total_slots": settings.slots,
                "default_generation_settings": {"n_ctx": settings.context},
            }
        if route == "/abort_request":
            for request in [*self.queue, *self.running]:
                if request.body["rid"].startswith(body["rid"]):
                    request.end("cancelled")
            return {}
        if self.chat and route in chat_model.ROUTES:
            self.counts["tokenized"] += route == "/tokenize"
            return self.chat.answer(settings.kind, route, body)
        if route == "/apply-template":
            return {"prompt": json.dumps(body["messages"])}
        if route == "/detokenize":
            skips = settings.kind == "sglang" and body.get("skip_special_tokens", True)
            return {dialects.TEXT_KEYS[settings.kind]: "" if skips else decode(body["tokens"])}
        if route == "/tokenize":
            self.counts["tokenized"] += 1
            text = body.get("prompt") or body.get("content", "")
            messages = json.loads(text) if text.startswith('[{"') else body.get("messages")
            if messages:
                return {"tokens": encode_chat(messages) + list(settings.template_ending.encode())}
            return {"tokens": list(text.encode())}
        return {} if route == "/health" else None


class Request:
    def __init__(self, connection: "Connection", route: str, body: Json) -> None:
        self.connection, self.route, self.body = connection, route, body
        self.engine = engine = connection.engine
        self.ask = ask = dialects.read_ask(route, body)
        self.most = ask.most or max(1, engine.settings.context - len(ask.ids))
        seed = 0 if engine.settings.ignores_temperature else ask.seed
        if engine.chat:
            self.made = engine.chat.generate(engine.settings.kind, ask, self.most, body)
        else:
            self.made = generate(ask.ids, seed, self.most, engine.settings.lengths)
        self.entry: chat_model.Sampling | None = None
        self.fault = engine.take_fault(self.made.prompt)
        self.adapter = engine.weights.adapters.get(
            body.get("lora_path") or body.get("model", ""), 0
        )
        self.changes: tuple[tuple[int, float, str], ...] = ()
        self.taint = 0.0
        self.timer: asyncio.TimerHandle | None = None
        self.sent = 0
        self.due = self.started = 0.0
        self.is_stalled = False
        self.seen = {
            "prompt": self.made.prompt,
            "seed": ask.seed,
            "earlier": self.made.earlier,
            "at": time.monotonic(),
            "end": self.fault,
        }
        if engine.settings.keeps_bodies:
            engine.requests.append(self.seen)
            self.seen |= {"route": route, "body": body}

    def note_weights(self) -> None:
        """The tokens that have not been made yet come from the engine's present weights."""
        weights, limit = self.engine.weights, self.engine.settings.stalls_after
        number = (NO_WEIGHTS if weights.released else weights.number) + self.adapter + self.taint
        if self.changes and self.changes[-1][1:] == (number, weights.mark):
            return
        made = self.sent
        if self.is_stalled and not self.ask.interval:
            made = max(0, (limit or 0) - self.made.earlier)
        earlier = tuple(change for change in self.changes if change[0] < made)
        self.changes = (*earlier, (made if earlier else 0, number, weights.mark))

    def start(self) -> None:
        self.due = self.started = time.monotonic()
        if self.engine.settings.caches_prefixes:
            prefix = (self.made.prompt, self.body.get("cache_salt"), self.adapter)
            self.taint = self.engine.weights.taint(prefix)
        self.note_weights()
        if chat := self.engine.chat:
            self.entry = chat.open_entry(self.engine.number, self.ask.ids, self.made.earlier > 0)
        if self.ask.interval:
            self.connection.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        if self.fault != "hang":
            self.plan_next_event()

    def plan_next_event(self) -> None:
        settings = self.engine.settings
        end = min(len(self.made.tokens), self.sent + (self.ask.interval or len(self.made.tokens)))
        limit = settings.stalls_after
        self.is_stalled = limit is not None and self.made.earlier + end > limit
        if not self.is_stalled:
            self.due += (end - self.sent) * settings.token_seconds
            self.timer = asyncio.get_running_loop().call_at(self.due, self.emit, end)

    def render(self, end: int, finish: str | None) -> bytes:
        settings = self.engine.settings
        repeats = self.route == "/generate" and not settings.is_incremental
        part = Part(self.made, 0 if repeats else self.sent, end, finish, self.changes)
        key = (
            self.made.tokens[0],
            self.made.tokens[-3:][0],
            self.made.earlier,
            part.first,
            end,
            finish,
            self.changes,
            self.ask.interval,
        )
        if not settings.keeps_bodies and key in self.engine.replies:
            return self.engine.replies[key]
        reply = dialects.reply(settings.kind, self.route, part, self.body)
        if settings.message:
            reply["choices"][0]["message"] = settings.message
        if self.fault == "short_logprobs":
            reply["choices"][0]["logprobs"]["token_logprobs"].pop()
        text = json.dumps(reply, separators=(",", ":"), ensure_ascii=False).encode()
        if not settings.keeps_bodies and not self.ask.interval and not self.engine.chat:
            self.engine.replies[key] = text
        return text

    def emit(self, end: int) -> None:
        is_last = end == len(self.made.tokens) or (
            self.fault is not None and (self.sent > 0 or not self.ask.interval)
        )
        finish = "abort" if self.fault == "abort" else "length" if self.made.is_cut else "stop"
        text = self.render(end, finish if is_last else None)
        if is_last and self.fault == "garbage":
            text = self.engine.draw.choice(GARBAGE)
        if is_last and self.fault == "stream_error":
            text = json.dumps({"error": {"message": "out of memory", "code": 500}}).encode()
        if is_last and self.fault == "cut":
            self.connection.transport.abort()
            return
        if self.entry:
            part = Part(self.made, self.sent, end, None, self.changes)
            self.entry.versions += part.versions
            self.entry.logprobs.extend(part.logprobs)
            self.entry.sampled += part.tokens
        self.engine.counts["tokens"] += end - self.sent
        self.sent = end
        if not self.ask.interval:
            self.connection.reply(200, text)
        else:
            event = b"data: " + text + (b"\n\ndata: [DONE]\n\n" if is_last else b"\n\n")
            self.connection.write(b"%x\r\n%b\r\n%b" % (len(event), event, b"0\r\n\r\n" * is_last))
        if is_last:
            self.end(self.fault or "finished")
        else:
            self.plan_next_event()

    def end(self, how: str) -> None:
        engine = self.engine
        self.connection.request = None
        self.seen["end"] = how
        engine.counts[how] += 1
        if self.timer:
            self.timer.cancel()
        if self in engine.running:
            engine.running.remove(self)
            engine.spans.append((self.started, time.monotonic()))
        else:
            engine.queue.remove(self)
        engine.fill_slots()


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.received = b""
        self.request: Request | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self.engine.connections.discard(self)
        if self.request and not self.engine.settings.ignores_disconnects:
            self.request.end("cancelled")

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def reply(self, status: int, body: bytes, headers: bytes = b"") -> None:
        head = b"HTTP/1.1 %d X\r\nContent-Type: application/json\r\n%bContent-Length: %d\r\n\r\n"
        self.write(head % (status, headers, len(body)) + body)

    def refuse(self, status: int, message: str) -> None:
        settings = self.engine.settings
        header = b"Retry-After: %d\r\n" % settings.retry_after if settings.retry_after else b""
        self.reply(
            status, json.dumps(dialects.error_body(settings.kind, status, message)).encode(), header
        )

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, separator, body = self.received.partition(b"\r\n\r\n")
        if not separator:
            return
        first, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        if len(body) >= int(headers.get("content-length", 0)):
            self.received = b""
            credential = headers.get("authorization", "")
            try:
                self.serve(first.split()[1], credential, json.loads(body or "{}"))
            except TemplateError as error:
                self.refuse(400, str(error))

    def take_step(self, step: str, query: str, credential: str, body: Json) -> None:
        engine, settings = self.engine, self.engine.settings
        if step != "read" and settings.admin_key == "":
            self.reply(403, b'{"error": "This endpoint requires admin API key"}')
            return
        if step != "read" and settings.admin_key and credential != f"Bearer {settings.admin_key}":
            self.reply(401, b'{"error": "Unauthorized"}')
            return
        status, answer = engine.weights.take(step, query, body, engine)
        engine.steps += [step] * (step != "read")
        engine.follow_weights()
        if step == settings.restarts_after:
            settings.restarts_after = None
            engine.restart(self)
        send = functools.partial(self.reply, status, json.dumps(answer).encode())
        if step == settings.held_step:
            engine.held_answers.append(send)
        else:
            send()

    def serve(self, target: str, credential: str, body: Json) -> None:
        engine, settings = self.engine, self.engine.settings
        route, _, query = target.partition("?")
        step = STEPS.get(settings.kind, {}).get(route, "")
        names = (settings.model, settings.adapter, *engine.weights.adapters)
        if route == "/control":
            self.reply(200, json.dumps(engine.control(body, self)).encode())
            return
        engine.connections.add(self)
        if settings.key and credential != f"Bearer {settings.key}":
            self.refuse(401, f"wrong key: {credential}")
        elif route in settings.answers:
            engine.counts[route] += 1
            self.reply(settings.answers[route][0], json.dumps(settings.answers[route][1]).encode())
        elif step and (settings.has_weight_routes or step.endswith("adapter")):
            self.take_step(step, query, credential, body)
        elif (answer := engine.answer(route, body)) is not None:
            if settings.keeps_bodies and "messages" in body:
                engine.templated.append(body)
            self.reply(200, json.dumps(answer).encode())
        elif route not in dialects.ROUTES[settings.kind]:
            self.reply(404, b'{"detail": "Not Found"}')
        elif body.get("model", settings.model) not in names:
            self.refuse(404, f"The model `{body['model']}` does not exist.")
        elif body.get("lora_path", settings.model) not in names:
            self.refuse(400, f"Got LoRA adapter that has never been loaded: {body['lora_path']}")
        elif engine.weights.is_paused and settings.kind == "vllm":
            self.refuse(503, "generation is paused")
        else:
            self.admit(Request(self, route, body), credential)

    def admit(self, request: Request, credential: str) -> None:
        settings = self.engine.settings
        if request.fault and request.fault.isdigit():
            self.refuse(int(request.fault), f"a fault, as asked {credential}".strip())
        elif len(request.ask.ids) + request.most > settings.context:
            sizes = request.route, settings.context, len(request.ask.ids), request.most
            self.refuse(400, dialects.overflow_message(settings.kind, *sizes))
        else:
            self.request = request
            self.engine.queue.append(request)
            self.engine.fill_slots()


async def serve(settings: Settings) -> None:
    loop = asyncio.get_running_loop()
    replies: dict[tuple[Any, ...], bytes] = {}
    urls = []
    for _ in range(settings.engines):
        engine = Engine(dataclasses.replace(settings))
        engine.replies = replies
        server = await loop.create_server(
            functools.partial(Connection, engine), settings.host, settings.port, backlog=4096
        )
        urls.append(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    print(*urls, flush=True)

    # It ends with its parent, which holds the other end.
    await loop.run_in_executor(None, sys.stdin.read)


if __name__ == "__main__":
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(serve(Settings(**json.loads(sys.stdin.readline()))))
