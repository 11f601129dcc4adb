"""Episodes for tests: a small agent's client, and what must hold of every episode's sample."""

import contextlib
import itertools
import json

from tests.fakes.chat_model import packed
from tests.support.chat_apis import OPENAI
from tests.support.cluster import Endpoint, eventually

RETRY = {"x-stainless-retry-count": "1"}
NUMBER = {"type": "integer"}
ADD = {
    "type": "function",
    "function": {
        "name": "add",
        "description": "Adds two numbers.",
        "parameters": {"type": "object", "properties": {"a": NUMBER, "b": NUMBER}},
    },
}


def user(text):
    return {"role": "user", "content": text}


def result(call, text):
    return {"role": "tool", "tool_call_id": call["id"], "content": text}


class Episode:
    """`job` is a tests.support.rollouts.Job. Requests go to the manager that it has at the time."""

    def __init__(self, job, granted):
        self.job, self.lease = job, granted
        self.id, self.key = granted["id"], granted["api_key"]
        self.messages = list(granted["messages"])
        self.api = OPENAI

    def post(self, route, body, headers=None):
        gateway = Endpoint(self.job.manager.url, self.key)
        return gateway.request("POST", f"/v1/episodes/{self.id}{route}", body, headers)

    def ask(self, messages, headers=None, **members):
        """The HTTP reply, whatever it is."""
        return self.post(self.api.route, self.api.body(messages, **members), headers)

    def send(self, messages, headers=None, **members):
        """Gives the connection, without waiting for the answer."""
        connection = self.job.manager.connect()
        headers = {"Authorization": f"Bearer {self.key}"} | (headers or {})
        body = json.dumps(self.api.body(messages, **members)).encode()
        connection.request("POST", f"/v1/episodes/{self.id}{self.api.route}", body, headers)
        return connection

    def receive(self, connection):
        with contextlib.closing(connection):
            response = connection.getresponse()
            body = response.read()
        assert response.status == 200, body
        return self.api.message(body)

    def chat(self, messages, headers=None, **members):
        """The assistant's message."""
        reply = self.ask(messages, headers, **members)
        assert reply.status == 200, reply.body
        return self.api.message(reply.body)

    def turn(self, *new, **members):
        """Adds the new messages and then the reply to its own history."""
        self.messages += new
        self.messages.append(self.chat(self.messages, **members))
        return self.messages[-1]

    def play(self, answer=lambda call: "ok", tools=(ADD,)):
        """Answers the model's calls until it makes none, and gives its last message."""
        message = self.turn(tools=tools)
        while calls := message.get("tool_calls"):
            message = self.turn(*(result(call, answer(call)) for call in calls), tools=tools)
        return message

    def try_finish(self, **body):
        return self.job.manager.request("POST", f"/v1/episodes/{self.id}/finish", body)

    def finish(self, **body):
        reply = self.try_finish(**body)
        assert reply.status == 200, reply.body


def try_lease(job, query="wait=0"):
    reply = job.request("POST", f"/episodes?{query}")
    assert reply.status in (200, 204), reply.body
    return Episode(job, reply.json) if reply.status == 200 else None


def lease(job, query="wait=1"):
    return eventually(lambda: try_lease(job, query))


def trained_runs(sequence):
    """The start and the end of each run of trained tokens."""
    runs, start = [], 0
    for is_trained, run in itertools.groupby(sequence["loss_mask"]):
        end = start + len(list(run))
        runs += [(start, end)] * is_trained
        start = end
    return runs


def trained_texts(sample, engine):
    """Of each sequence, the text of each run of trained tokens."""
    decode = engine.model.tokenizer.decode
    return [
        [decode(sequence["token_ids"][start:end]) for start, end in trained_runs(sequence)]
        for sequence in sample["sequences"]
    ]


def versions_of(part):
    """Each token's, in a sample or a sequence."""
    versions = [None] * len(part["token_ids"])
    for start, version in zip(part["version_starts"], part["weight_versions"], strict=True):
        versions[start:] = [version] * (len(versions) - start)
    return versions


def is_logged(model, ids, tokens, start, end):
    """Whether the engine, holding ids[:start], sampled tokens[start:end]. It may have been asked
    to go on from any of them, after an interruption."""
    pending, reached = [start], start
    while pending and reached < end:
        at = pending.pop()
        for entry in model.log_by_prompt.get(packed(ids[:at]), ()):
            logged = zip(entry.sampled, entry.logprobs, entry.versions, strict=False)
            pairs = zip(logged, tokens[at:end], strict=False)
            count = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
            pending += range(reached + 1, at + count + 1)
            reached = max(reached, at + count)
    return reached == end


def check_episode(sample, engine):
    """Each trained token was sampled after exactly the ids before it, with the logprob and the
    weights that the sample states; and the trained tokens are the sampled ones, once each."""
    trained = []
    for sequence in sample["sequences"]:
        ids, mask, logprobs = (sequence[key] for key in ("token_ids", "loss_mask", "logprobs"))
        assert len(ids) == len(mask) == len(logprobs)
        assert set(mask) == {0, 1}
        assert (mask[0], mask[-1]) == (0, 1)
        assert not any(value for value, bit in zip(logprobs, mask, strict=True) if not bit)
        assert all(mask[start] for start in sequence["version_starts"])
        tokens = list(zip(ids, logprobs, versions_of(sequence), strict=True))
        for start, end in trained_runs(sequence):
            assert is_logged(engine.model, ids, tokens, start, end), (
                f"the engine did not sample {tokens[start:end]} "
                f"after {engine.model.tokenizer.decode(ids[:start])!r}"
            )
            trained += tokens[start:end]
    sampled = zip(sample["token_ids"], sample["logprobs"], versions_of(sample), strict=True)
    assert sorted(trained) == sorted(sampled)
    assert sample["tokens"] == len(trained)
    assert sample["turns"] == sum(len(trained_runs(each)) for each in sample["sequences"])
