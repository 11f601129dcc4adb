"""What each section shows, of real services and simulated engines."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.external.browser.proxy import Proxy
from tests.support.cluster import eventually
from tests.support.rollouts import Job, sums

RIGHT = {"response": "\\boxed{2}", "ground_truth": "2"}
WRONG = RIGHT | {"ground_truth": "3"}
GAMES = {"game": "connect4", "model": "uniform", "games": 4, "simulations": 8, "cache": "1MiB"}


def score(manager, items):
    assert manager.request("POST", "/v1/score", {"items": items}).status == 200


def start_busy(cluster, engines):
    cluster.environment |= {"ROLLYARD_NODE": "n1", "ROLLYARD_NODE_GPUS": "5"}
    manager, _ = cluster.start_scoring(1, "--num-cpus=0.5", "--memory=1GiB")
    cluster.start("placement", "--id=p")
    eventually(lambda: manager.request("PUT", "/v1/quotas/v0", {"gpus": 0.5}).status == 200)
    reservation = {
        "name": "run1",
        "plan": {"gpus_per_node": 4, "batch_size": 96, "repeat_times": 8},
    }
    eventually(lambda: manager.request("POST", "/v1/reservations", reservation).status == 200)
    manager.request("POST", "/v1/engines", {"url": engines.start(stalls_after=100).url})
    Job(manager, sums(20, "[wrong]") + sums(60, "[right]", 20), id="learns").await_end()
    Job(manager, sums(1, "[right]") + sums(1, "[long]", 1), id="halfway")
    manager.request("POST", "/v1/selfplay", GAMES | {"id": "games"})
    score(manager, [WRONG] * 13 + [{}] * 4)  # And each job has tried its scorer on a row.
    return manager


@pytest.mark.parametrize("kind", ["manager", "scheduler"])
def test_every_section(cluster, engines, tab, kind):
    manager = start_busy(cluster, engines)
    tab.open((manager if kind == "manager" else cluster.services[0]).url)
    expect(tab("#census")).to_have_text("4 services · 1 node · 1 engine · 1 job running")
    expect(tab("#verdict")).to_have_text("Healthy")
    expect(tab.page).to_have_title("Healthy · Rollyard")
    expect(tab("#rate")).to_contain_text("1 verifier · 100 rows in all")
    expect(tab("#backlog .figure")).to_have_text("0")
    expect(tab("#reward .figure")).to_have_text(f"{61 / 96:.2f}")
    expect(tab("#verdicts li")).to_have_text(
        ["correct61%", "partial0%", "incorrect33%", "no answer2%", "undecided0%", "error4%"]
    )
    expect(tab("#jobs td:first-child b")).to_have_text(["halfway", "games", "learns"])
    expect(tab("#jobs tr", "halfway")).to_contain_text("running50% · 1 of 2 groups")
    expect(tab("#jobs tr", "games")).to_contain_text("done100% · 4 games")
    learns = tab("#jobs tr", "learns")
    expect(learns).to_contain_text("0.7580 samples")
    expect(learns.get_by_role("img")).to_have_accessible_name(re.compile("from 0.00 to 1.00$"))
    expect(tab("#engines tbody tr")).to_contain_text("vllm · simup1 of ")
    expect(tab("#services tr", "rollout-manager")).to_contain_text(re.compile("of 0.5.*of 1 GiB"))
    expect(tab("#services tr", "v0")).to_contain_text("n1 · 0.5 GPU")
    expect(tab(".node")).to_contain_text("v0 holds ")
    expect(tab(".gpus li")).to_have_count(5)
    if kind == "manager":
        expect(tab(".node")).to_contain_text("run1 holds ")
        expect(tab(".gpus .held")).to_have_count(5)
    else:
        expect(tab("#nodes-note")).to_contain_text("only on a manager's page")
    outcome = tab.attempt("1/2", "So it is \\boxed{0.5}.")
    expect(outcome.locator("dd")).to_have_text(["correct", "1", "0.5", "equal rationals"])
    tab.expects_failed_calls = True
    expect(tab.attempt("1", "1", "nonesuch")).to_contain_text(re.compile("Not scored: .*nonesuch"))


def test_it_fits_any_width_in_light_and_dark(cluster, engines, tab, tmp_path):
    tab.open(start_busy(cluster, engines).url)
    expect(tab("#jobs tbody tr")).to_have_count(3)
    for scheme, background in [("light", "rgb(245, 246, 248)"), ("dark", "rgb(16, 19, 24)")]:
        tab.page.emulate_media(color_scheme=scheme)
        expect(tab("body")).to_have_css("background-color", background)
        for width in (320, 600, 850, 1200):
            tab.page.set_viewport_size({"width": width, "height": 800})
            assert tab.page.evaluate("() => document.documentElement.scrollWidth") <= width
            tab.page.screenshot(path=tmp_path / f"{scheme}-{width}.png", full_page=True)


def test_empty_states(cluster, tab):
    tab.open(cluster.start("serve").url)
    expect(tab("#verdict")).to_have_text("Healthy")
    expect(tab("#verdicts")).to_contain_text("no row has been scored yet")
    expect(tab("#jobs")).to_contain_text("No jobs yet")
    expect(tab("#engines")).to_contain_text("No engines")
    assert not re.search("NaN|undefined|null|∞", tab("main").inner_text())


def test_the_scheduler_says_what_needs_a_manager(cluster, tab):
    tab.open(cluster.start("scheduler").url)
    expect(tab("#reasons")).to_have_text("no rollout-manager is up")
    expect(tab("#jobs")).to_have_text("Jobs come from a manager, and none is up.")
    cluster.start("rollout-manager", "--id=a")
    second = cluster.start("rollout-manager", "--id=b")
    second.request("POST", "/v1/selfplay", GAMES | {"id": "on-b"})
    expect(tab("#verdict")).to_have_text("Needs attention")
    expect(tab("#reasons")).to_contain_text("no reward-verifier is up")
    expect(tab("#jobs")).to_contain_text("No jobs yet")
    tab("#manager").select_option("b")
    expect(tab("#jobs")).to_contain_text("on-b")


def test_a_run_that_has_gone_wrong(cluster, engines, tab):
    manager, (_, verifier) = cluster.start_scoring(2)
    engine = engines.start()
    manager.request("POST", "/v1/engines", {"url": engine.url})
    Job(manager, sums(2, "[wrong]"), id="flat", n=2, groups=2, drop_equal=True).await_end("failed")
    score(manager, [WRONG] * 355 + [{}] * 40)
    tab.open(manager.url)
    expect(tab("#verdict")).to_have_text("Needs attention")
    expect(tab("#reasons li")).to_contain_text(
        ["10% of the rows", "none of the 360 rows", "the job flat failed"]
    )
    score(manager, [RIGHT])
    expect(tab("#reasons")).not_to_contain_text("none of the")
    engine.kill()
    verifier.kill()
    Job(manager, sums(1), id="waits")
    expect(tab("#reasons")).to_contain_text("1 of 1 engine is down")
    expect(tab("#reasons")).to_contain_text("v1 is lost")
    expect(tab("#services tbody tr").first).to_contain_text(re.compile("^v1.*lost"))


def test_a_backlog_and_its_rate(cluster, tab):
    manager, _ = cluster.start_scoring(0, "--max-wait=10m")
    request = threading.Thread(target=score, args=(manager, [RIGHT] * 1500))
    request.start()
    tab.open(manager.url)
    expect(tab("#backlog .figure")).to_have_text("1,500")
    expect(tab("#backlog small")).to_have_text("1.5K quick")
    cluster.start("reward-verifier")
    request.join()
    expect(tab("#backlog .figure")).to_have_text("0")
    expect(tab("#rate .figure")).to_have_text(re.compile("^[1-9]"))


def test_it_is_plainly_stale_until_the_service_answers_again(cluster, tab):
    manager = cluster.start("serve")
    tab.expects_failed_calls = True
    tab.open(manager.url)
    expect(tab("#verdict")).to_have_text("Healthy")
    manager.freeze()
    expect(tab("#reasons")).to_contain_text("no reply in 5 s")
    expect(tab.page).to_have_title("Not answering · Rollyard")
    expect(tab("#census")).to_contain_text(re.compile(r"What is shown is \d+ s old"))
    expect(tab("#scoring")).to_have_css("filter", "grayscale(1)")
    manager.thaw()
    expect(tab("#verdict")).to_have_text("Healthy")
    expect(tab("#scoring")).to_have_css("filter", "none")
    manager.stop()
    expect(tab("#reasons")).to_contain_text("cannot be reached")


def with_a_thousand_services(reply):
    if "services" not in reply:
        return reply
    gpus = [{"id": f"GPU-{n}-abcd", "name": "H100", "memory_bytes": 80 << 30} for n in range(8)]
    (service,), (node,) = reply["services"], reply["nodes"] or [{"cpus": 1, "memory_bytes": 1}]
    for n in range(999):
        facts = {"id": f"v{n}", "kind": "reward-verifier", "node": f"node{n // 2}", "state": "lost"}
        reply["services"].append(service | facts)
        reply["reasons"].append(f"v{n} is lost")
    reply["nodes"] = [node | {"name": f"node{n}", "gpus": gpus} for n in range(500)]
    return reply


@pytest.fixture
def crowd(cluster):
    with Proxy(cluster.start("scheduler"), with_a_thousand_services) as proxy:
        yield proxy


def test_a_thousand_services_by_keyboard(crowd, tab):
    tab.open(crowd.url)
    expect(tab("#census")).to_have_text("1,000 services · 500 nodes")
    expect(tab("#reasons-more")).to_have_text("Show all 1,000")
    for selector, count in [("#reasons li", 5), ("#services tbody tr", 12), (".node", 8)]:
        expect(tab(selector)).to_have_count(count)
    expect(tab(".node", "node0")).to_contain_text("8 \u00d7 H100 80 GiB")
    for _ in range(3):
        tab.page.keyboard.press("Tab")
    tab.page.keyboard.press("Enter")
    expect(tab("#services tbody tr")).to_have_count(1000)
    expect(tab("#services-more")).to_be_focused()
    tab.page.keyboard.press("Shift+Tab")
    tab.page.keyboard.type("node444 verifier")
    expect(tab("#services td b")).to_have_text(["v888", "v889"])
    expect(tab("#updated")).not_to_have_text(tab("#updated").inner_text())
    expect(tab("#services-filter")).to_be_focused()
    expect(tab("#services td b")).to_have_count(2)
