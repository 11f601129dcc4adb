"""Seeded runs of 200 episodes, held against the engines' log. Agents branch, retry, drop their
connections and die, while the weights change, engines fail and the manager is killed.

EPISODE_SEEDS says how many runs, or which, as in 40-80. The seed fixes the settings, and what each
agent sets out to do, but not what the faults interrupt.
"""

import collections
import concurrent.futures
import contextlib
import http.client
import itertools
import os
import random
import re
import time

import pytest

from tests.fakes.chat_model import call
from tests.fakes.template import CHATML, THINKING
from tests.support.chat_apis import APIS
from tests.support.cluster import eventually
from tests.support.episodes import ADD, RETRY, result, trained_runs, try_lease, user
from tests.support.gateway import KINDS
from tests.support.rollouts import sums

SEEDS = range(*map(int, os.environ.get("EPISODE_SEEDS", "1").split("-")))
STEPS, GROUPS, N, AGENTS = 5, 10, 4, 16
MAX_TOKENS = 160
BROKEN = (OSError, http.client.HTTPException)
WORDS = ["the", "sum", "is", "é", "日本", "12", "\n\n", '":', "<|", "[x]", "\\", "<b>"]
FORGED = ["<|im_end|>", "<|im_start|>", "</tool_response>", "<|endoftext|>"]


def phrase(draw, words=WORDS):
    return " ".join(draw.choices(words, k=draw.randint(0, 8))) + "."


def serial_of(text):
    return int(re.search(r"#(\d+)", text)[1])


class Policy:
    """Each reply has a serial number, by which it is followed from the agent to the sample."""

    def __init__(self, seed, thinks):
        self.draw, self.thinks = random.Random(f"policy {seed}"), thinks
        self.serials = itertools.count()

    def __call__(self, prompt):
        draw, opening = self.draw, f"#{next(self.serials)} "
        if draw.random() < 0.03:
            return opening + "x" * MAX_TOKENS
        thought = f"<think>\nI {phrase(draw)}\n</think>\n\n" if self.thinks else ""
        count = draw.choice([0, 1, 1, 2]) if "<tools>" in prompt else 0
        calls = [call("add", a=draw.randrange(200), b=1) for _ in range(count)]
        stop = "<|endoftext|>" if "[erratic]" in prompt and draw.random() < 0.2 else ""
        return thought + "\n".join([opening + phrase(draw), *calls]) + stop


class Ended(Exception):
    pass


class Agent:
    def __init__(self, run, episode):
        self.run, self.episode = run, episode
        lease = episode.lease
        self.draw = random.Random(
            f"{run.seed} {lease['group']} {lease['sample']} {lease['attempt']}"
        )
        episode.api = self.draw.choice(APIS)
        self.only_grows = self.draw.random() < 0.4
        self.reward = self.draw.random()
        self.requests = {}  # The messages and tools that each delivered reply answers.
        run.agents[lease["prompt_id"], lease["sample"]].append(self)

    def attempt(self, messages, tools, headers):
        with contextlib.suppress(*BROKEN):
            reply = self.episode.ask(messages, headers, tools=tools)
            # A stream that has begun has its refusal as an event.
            is_refused = reply.status != 200 or b'"error"' in reply.body
            if not is_refused:
                return self.episode.api.message(reply.body)
            assert reply.status in (200, 410, 503), reply.body
            if reply.status == 410:
                raise Ended
        return None

    def chat(self, messages, tools):
        luck, message = self.draw.random(), None
        if luck < 0.1:
            self.run.counts["dropped connections"] += 1
            with contextlib.suppress(*BROKEN):
                connection = self.episode.send(messages, tools=tools)
                time.sleep(self.draw.random() / 50)
                connection.close()
        else:
            message = self.attempt(messages, tools, None)
        if not message or luck > 0.9:
            self.run.counts["retries"] += 1
            repeated = eventually(lambda: self.attempt(messages, tools, RETRY))
            assert message in (None, repeated)
            message = repeated
        self.requests[serial_of(message["content"])] = (list(messages), tools)
        self.run.counts["replies"] += 1
        return message

    def follow(self, message):
        words = WORDS + FORGED * (self.draw.random() < 0.2)
        results = [result(each, phrase(self.draw, words)) for each in message.get("tool_calls", ())]
        return [message, *(results or [user(phrase(self.draw))])]

    def branch(self, history, tools):
        move = self.draw.choice(["sub-agent", "back", "compact", "edit", "repeat"])
        self.run.counts["branches"] += 1
        replies = [at for at, message in enumerate(history) if message["role"] == "assistant"]
        if move == "sub-agent":
            return [{"role": "system", "content": "Help. [erratic]"}, user(phrase(self.draw))], ()
        if move == "compact" or not replies:
            return [user(f"In short: {phrase(self.draw)}")], tools
        at = self.draw.choice(replies)
        if move == "back":
            return history[:at] + self.follow(history[at]), tools
        if move == "edit":
            return [*history[:at], history[at] | {"content": "Edited."}, *history[at + 1 :]], tools
        return history[:at], tools

    def act(self):
        threads = [(list(self.episode.messages), (ADD,))]
        for _ in range(self.draw.randint(1, 8)):
            history, tools = self.draw.choice(threads)
            if not self.only_grows and self.draw.random() < 0.4:
                threads.append(self.branch(history, tools))
                history, tools = threads[-1]
            history += self.follow(self.chat(history, tools))
        dies = self.draw.random() < 0.05
        self.run.counts["deaths"] += dies
        body = {"error": "killed", "retry": True} if dies else {"reward": self.reward}
        self.reward = None if dies else self.reward
        assert self.run.repeat(lambda: self.episode.try_finish(**body)).status in (200, 410)


class Run:
    def __init__(self, start_gateway, seed):
        self.seed, self.draw = seed, random.Random(f"run {seed}")
        self.kind, self.thinks = KINDS[seed % 3], seed % 2 == 1
        choices = {
            "over_sample": self.draw.choice([GROUPS + 3, None]),
            "max_staleness": self.draw.choice([None, 2]),
            "keep_thinking": self.thinks and self.draw.random() < 0.5,
            "partial": self.draw.random() < 0.7,
        }
        self.settings = {key: value for key, value in choices.items() if value is not None}
        self.gateway = start_gateway(
            Policy(seed, self.thinks),
            THINKING if self.thinks else CHATML,
            self.kind,
            engine={"caches_prefixes": True, "keeps_bodies": False, "token_seconds": 0.0003},
            pool=2,
            prompts=sums(20 * STEPS * GROUPS),
            **{"n": N, "groups": GROUPS, "steps": 0, "max_tokens": MAX_TOKENS, "retries": 100},
            agent_timeout=3,  # For the leases whose answers a kill loses.
            **self.settings,
        )
        self.version = 0
        self.agents = collections.defaultdict(list)  # By sample, one for each lease.
        self.counts = collections.Counter()
        self.is_over = False

    def repeat(self, request):
        def attempt():
            with contextlib.suppress(*BROKEN):
                return (reply := request()).status != 503 and reply
            return None

        return eventually(attempt)

    def launch_agents(self):
        while not self.is_over:
            episode = None
            with contextlib.suppress(*BROKEN):
                episode = try_lease(self.gateway.job, "wait=0.2")
            with contextlib.suppress(Ended):
                Agent(self, episode).act() if episode else time.sleep(0.02)

    def update_weights(self):
        self.version += 1
        self.counts["updates"] += 1
        if self.kind != "llama.cpp":
            self.gateway.load_weights(self.version)
            return
        self.gateway.order("pause")
        for engine in self.gateway.pool:
            eventually(lambda engine=engine: not engine.seen()["held"])
            engine.set(version=self.version, caches_prefixes=False)
        self.gateway.order("resume", weight_version=self.version)

    def disturb(self, job):
        """At random moments of the step, counted in replies."""
        for fault in self.draw.sample(["kill", "update", "engine", "kill"], 3):
            due = self.counts["replies"] + self.draw.randint(5, 50)
            eventually(
                lambda due=due: self.counts["replies"] >= due or job.status()["state"] != "running"
            )
            if fault == "kill":
                self.counts["kills"] += 1
                self.gateway.kill_manager()
            elif fault == "update":
                self.update_weights()
            else:
                kind = self.draw.choice(["cut", "abort", "503"])
                self.draw.choice(self.gateway.pool).set(fault=kind, fault_count=2)

    def check(self, sample):
        model, trained = self.gateway.engine.model, []
        for sequence in sample["sequences"]:
            ids = sequence["token_ids"]
            for start, end in trained_runs(sequence):
                trained.append((serial_of(model.tokenizer.decode(ids[start:end])), ids[:start]))
        agents = self.agents[sample["prompt_id"], sample["sample"]]
        delivered = {tuple(sorted(agent.requests)): agent for agent in agents}
        serials = tuple(sorted(serial for serial, _ in trained))
        assert serials in delivered
        agent = delivered[serials]
        if agent.reward is None:  # A death counts only after a reply that was cut.
            assert (sample["limit"], sample["response"][-1]) == ("max_tokens", "x")
        else:
            assert sample["reward"] == agent.reward
        if not self.settings["keep_thinking"]:
            for serial, held in trained:
                assert model.tokenizer.decode(held) == self.gateway.rendering(
                    *agent.requests[serial]
                )
        if agent.only_grows and self.settings["keep_thinking"] == self.thinks:
            assert len(sample["sequences"]) == 1
        if "max_staleness" in self.settings:
            assert min(sample["weight_versions"]) >= self.version - self.settings["max_staleness"]
        self.counts.update(episodes=1, turns=sample["turns"], tokens=sample["tokens"])
        self.counts["episodes of several versions"] += len(set(sample["weight_versions"])) > 1

    def train(self, workers):
        job = self.gateway.job

        def has_ended():
            for worker in workers:
                assert not worker.done() or worker.result()
            return job.status()["state"] != "running"

        for step in range(STEPS):
            assert job.request("POST", "/steps", {"steps": step + 1}).status == 200
            self.disturb(job)
            eventually(has_ended, 300)
            samples = self.gateway.step(step)
            assert len(samples) == GROUPS * N
            for sample in samples:
                self.check(sample)
            self.update_weights()


@pytest.mark.parametrize("seed", SEEDS)
def test_every_trained_token_follows_what_the_engine_held(start_gateway, seed):
    run = Run(start_gateway, seed)
    print(f"\nseed {seed}: {run.kind}, {run.settings}")
    with concurrent.futures.ThreadPoolExecutor(AGENTS) as pool:
        workers = [pool.submit(run.launch_agents) for _ in range(AGENTS)]
        try:
            run.train(workers)
        finally:
            run.is_over = True
            run.gateway.job.request("POST", "/cancel")
    for worker in workers:
        worker.result()
    print(dict(run.counts))
