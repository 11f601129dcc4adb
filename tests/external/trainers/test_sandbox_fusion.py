"""verl's own SandboxFusion client against POST /run_code."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

from hydra.core.override_parser.overrides_parser import OverridesParser
from verl.utils.reward_score import default_compute_score
from verl.utils.reward_score.sandbox_fusion.utils import check_correctness

from tests.support.cluster import ROOT, eventually

DOUBLING = {"inputs": ["1", "2", "3", "4"], "outputs": ["2", "4", "6", "9"]}
DOUBLE = "print(2 * int(input()))"


def documented_url(server):
    manual = (ROOT / "docs/reward-urls.md").read_text()
    override = re.search(r"^reward\.sandbox_fusion\.url=.*", manual, re.M)[0].replace('"', "")
    address = server.url.removeprefix("http://")
    override = override.replace("$ROLLYARD_TOKEN", "t").replace("HOST:8080", address)
    return OverridesParser.create().parse_override(override).value()


def start(cluster, *flags):
    cluster.environment["ROLLYARD_TOKEN"] = "t"
    server = cluster.start("serve", "--allow-code", *flags)
    eventually(lambda: server.request("GET", "/ready").status == 200)
    return documented_url(server)


def test_verls_verdicts(cluster):
    url = start(cluster)
    limit = threading.Semaphore(64)
    score = default_compute_score(
        "taco", f"```python\n{DOUBLE}\n```", DOUBLING, None, url, limit, 1024
    )
    assert score == 0.75
    calls = {"fn_name": "pair", "inputs": ['1\n"a"', "2\n3"], "outputs": ['[1, "a"]', "[3, 2]"]}
    method = "class Solution:\n    def pair(self, a, b):\n        return [a, b]"
    assert check_correctness(url, calls, method)[0] == [True, False]
    one = {"inputs": [None], "outputs": [None]}
    assert check_correctness(url, one, "assert False")[0] == [-2]
    assert check_correctness(url, one, "while True: pass", timeout=1)[0] == [-3]
    assert check_correctness(url, one, "import time; time.sleep(99)", timeout=1)[0] == [-3]


def test_overload_fails_no_test(cluster):
    url = start(cluster, "--code-workers=1", "--max-wait=50ms")
    tests = {"inputs": list(range(96)), "outputs": [2 * number for number in range(96)]}
    slow = f"import time; time.sleep(0.03); {DOUBLE}"
    assert check_correctness(url, tests, slow)[0] == [True] * 96


def test_an_outage_longer_than_verls_patience_fails_no_test(cluster):
    cluster.environment["ROLLYARD_TOKEN"] = "t"
    manager, _ = cluster.start_scoring(0)
    with ThreadPoolExecutor() as pool:
        checking = pool.submit(check_correctness, documented_url(manager), DOUBLING, DOUBLE, 1)
        eventually(lambda: manager.events("refused a request"))
        cluster.start("reward-verifier", "--allow-code")
        assert checking.result()[0] == [True, True, True, False]
