"""Tools and agents that the trainers' configurations name."""

import json
import urllib.request

import rollyard

from tests.external.trainers.tiny import tokenizer_of


def add(a: int, b: int, episode: rollyard.Episode) -> str:
    """Adds two numbers."""
    if "[outage]" in str(episode.prompt):
        raise rollyard.ToolOutage("the adder is down")
    return f"\\boxed{{{a + b}}}"  # This must earn nothing unless the model says it too.


def ask(episode, messages):
    body = json.dumps({"model": "any", "messages": messages}).encode()
    headers = {"Authorization": f"Bearer {episode.api_key}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{episode.base_url}/chat/completions", body, headers)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()


def rewarding(episode):
    """Its reward tells which group it was in."""
    ask(episode, episode.messages)
    return rollyard.Ending(reward=episode.group % 1000)


def delegating(episode):
    """It has two sequences where the prompt says so."""
    if "[twice]" in str(episode.prompt):
        ask(episode, [{"role": "user", "content": "1+1"}])
    ask(episode, episode.messages)


def tokenizer_like(engine):
    """The trainer's side of a simulated engine's vocabulary."""
    pieces = [piece.decode(errors="replace") for piece in engine.model.tokenizer.pieces]
    return tokenizer_of(pieces, end=engine.model.stops[0])


def check_row(engine, prompt, completion, mask, logprobs):
    """Each run of trained tokens is a whole reply, which the engine sampled after those ids."""
    ids, starts = [*prompt, *completion], 0
    assert len(completion) == len(mask) == len(logprobs)
    for at, bit in enumerate(mask):
        if bit and not (at and mask[at - 1]):
            end = [*mask, 0].index(0, at)
            assert any(
                entry.prompt == ids[: len(prompt) + at]
                and entry.sampled == completion[at:end]
                and max(abs(a - b) for a, b in zip(entry.logprobs, logprobs[at:end], strict=True))
                < 1e-5
                for entry in engine.model.log
            )
            starts += 1
    return starts
