"""Makes docs/status-page.png, of real services with simulated engines, GPUs and networks.

Usage: python -m tests.external.browser.screenshot OUTPUT.png
"""

import contextlib
import io
import math
import random
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from tests.external.browser.chromium import chromium
from tests.fakes.engines import Engines
from tests.support.cluster import Cluster, eventually
from tests.support.rollouts import Job, sums

SECONDS = 120


def start_cluster(cluster):
    def start(kind, name, node, *flags):
        cpus, memory, gpus = (16, "64GiB", 0) if node == "head" else (64, "512GiB", 8)
        size = [f"--node-cpus={cpus}", f"--node-memory={memory}", f"--node-gpus={gpus}"]
        return cluster.start(kind, f"--id={name}", f"--node={node}", *size, *flags)

    start("scheduler", "scheduler", "head", "--num-cpus=0.1", "--memory=64MiB")
    start("placement", "placement", "head", "--num-cpus=0.1", "--memory=64MiB")
    manager = start("rollout-manager", "manager", "head", "--num-cpus=1", "--memory=512MiB")
    for number in (1, 2, 3):
        quota = ["--num-cpus=0.25", "--memory=128MiB"]
        start("reward-verifier", f"verifier-{number}", f"gpu-{number}", *quota)
    eventually(lambda: len(manager.request("GET", "/v1/inventory").json.get("nodes", [])) == 4)
    plan = {"nodes": 2, "batch_size": 96, "repeat_times": 8, "tp": 2}
    reply = manager.request("POST", "/v1/reservations", {"name": "grpo-math", "plan": plan})
    assert reply.status == 200, reply.body
    return manager


def learning(count, first, last, draw):
    """Prompts that the simulated model gets right more and more often."""
    shares = (last - (last - first) * math.exp(-4 * n / count) for n in range(count))
    return [
        sums(1, "[right]" if draw.random() < share else "[wrong]", n)[0]
        for n, share in enumerate(shares)
    ]


def start_jobs(manager, engines, draw):
    settings = {"model": "policy", "token_seconds": 0.03, "keeps_bodies": False}
    pool = engines.start_several(2, **settings) + engines.start_several(
        1, kind="sglang", **settings
    )
    for engine in pool:
        manager.request("POST", "/v1/engines", {"url": engine.url, "max_in_flight": 64})
    Job(manager, learning(600, 0.3, 0.3, draw), id="baseline-eval").await_end()
    Job(manager, learning(14000, 0.2, 0.85, draw), id="grpo-math", n=2)
    games = {"game": "connect4", "model": "simulated:20ms+0us", "games": 900, "simulations": 16}
    manager.request("POST", "/v1/selfplay", games | {"id": "connect4-gen7", "cache": "1MiB"})


def score_like_a_trainer(manager, draw):
    started = time.monotonic()
    while (share := (time.monotonic() - started) / SECONDS) < 1:
        weights = [0.4 + share, 0.6, 0.05]
        texts = draw.choices(
            ["\\boxed{0.5}", "\\boxed{2}", "I give up."], weights, k=draw.randrange(1500, 2500)
        )
        items = [{"response": text, "ground_truth": "\\frac{1}{2}"} for text in texts]
        manager.request("POST", "/v1/score", {"items": items})
        time.sleep(0.25)
        yield share


def main(output):
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engines = stack.enter_context(contextlib.closing(Engines()))
        manager = start_cluster(stack.enter_context(contextlib.closing(Cluster(directory))))
        page = stack.enter_context(chromium()).new_page(viewport={"width": 1200, "height": 800})
        draw = random.Random(1)
        start_jobs(manager, engines, draw)
        print(f"Running for {SECONDS} s at {manager.url}", flush=True)
        for share in score_like_a_trainer(manager, draw):
            if share > 0.9 and page.url == "about:blank":
                page.goto(manager.url)
                page.fill("#gold", "\\frac{\\sqrt{2}}{2}")
                page.fill("#response", "So the answer is $\\boxed{\\frac{1}{\\sqrt 2}}$.")
                page.click("#try button")
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(output, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
