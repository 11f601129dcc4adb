"""The token, path prefixes, and text that looks like markup."""

import pytest
from playwright.sync_api import expect

from tests.external.browser.proxy import PREFIX, Proxy
from tests.support.cluster import eventually
from tests.support.rollouts import Job, sums

TOKEN = "s3cret&token"
MARKUP = """"'></td><img src=x onerror=alert(1)><script>alert(2)</script>&lt;"""

# What the page only shows. It goes by the others, such as `kind` and `state`.
SHOWN = {"id", "node", "name", "address", "version", "url", "manager", "problem", "held_back"}


def log_in(tab, token):
    expect(tab("#token")).to_be_focused()
    tab.page.keyboard.type(token)
    tab.page.keyboard.press("Enter")


def check_no_elements_were_made(tab):
    expect(tab("img, body script")).to_have_count(0)


@pytest.mark.parametrize("kind", ["manager", "scheduler"])
def test_the_token_stays_in_its_tab(cluster, tab, kind):
    cluster.environment["ROLLYARD_TOKEN"] = TOKEN
    manager, _ = cluster.start_scoring(1)
    url = (manager if kind == "manager" else cluster.services[0]).url
    tab.open(url)
    log_in(tab, "wrong")
    expect(tab("#login-problem")).to_have_text("That token was not accepted.")
    expect(tab("#board")).to_be_hidden()
    log_in(tab, TOKEN)
    expect(tab.attempt("2", "\\boxed{2}").locator("b")).to_have_text("correct")
    tab.page.reload()
    expect(tab("#services")).to_contain_text("v0")
    assert tab.page.context.storage_state() == {"cookies": [], "origins": []}
    assert not [url for url in [*tab.urls, tab.page.url, tab.page.content()] if "s3cret" in url]
    other = tab.page.context.new_page()
    other.goto(url)
    expect(other.locator("#login")).to_be_visible()
    tab("#forget").click()
    expect(tab("#services")).to_be_empty()
    tab.page.reload()
    expect(tab("#login")).to_be_visible()


@pytest.mark.parametrize("end", ["", "/"])
def test_under_a_path_prefix(cluster, tab, end):
    with Proxy(cluster.start("serve")) as proxy:
        tab.open(proxy.url + end)
        expect(tab("#verdict")).to_have_text("Healthy")
        expect(tab.attempt("2", "\\boxed{3}").locator("b")).to_have_text("incorrect")
        tab.page.close()
    assert all(PREFIX in url for url in tab.urls if not url.startswith("data:"))


def test_markup_that_the_services_pass_on_stays_text(cluster, engines, tab):
    manager = cluster.start("serve")
    engine = engines.start(model=MARKUP)
    manager.request("POST", "/v1/engines", {"url": engine.url})
    Job(manager, sums(1)).await_end()
    tab.open(manager.url)
    expect(tab("#engines")).to_contain_text(MARKUP)
    expect(tab.attempt(MARKUP, MARKUP, "exact").locator("code")).to_have_text(MARKUP)
    tab.expects_failed_calls = True
    expect(tab.attempt("1", "1", "<img src=x>")).to_contain_text("<img src=x>")
    check_no_elements_were_made(tab)


def with_markup(value, key=None):
    if isinstance(value, dict):
        return {name: with_markup(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_markup(item) for item in value] + [MARKUP] * (key == "reasons")
    return f"{MARKUP}{value}" if key in SHOWN else value


def test_markup_in_names_stays_text(cluster, engines, tab):
    """The services refuse such names, so a proxy puts the markup in."""
    manager = cluster.start("serve", "--node=n1", "--node-gpus=1")
    engine = engines.start()
    manager.request("POST", "/v1/engines", {"url": engine.url})
    assert manager.request("POST", "/v1/rollouts", {"id": MARKUP, "prompts": sums(1)}).status == 400
    Job(manager, sums(1), id="job").await_end()
    eventually(lambda: manager.health()["nodes"])
    with Proxy(manager, with_markup) as proxy:
        tab.open(proxy.url)
        for selector, text in [
            ("#identity", "rollout-manager"),
            ("#reasons", ""),
            ("#jobs b", "job"),
            ("#engines b", engine.url),
            ("#services b", "rollout-manager"),
            ("#services small", "n1"),
            (".node h3", "n1"),
        ]:
            expect(tab(selector).first).to_contain_text(MARKUP + text)
        expect(tab(".gpus li")).to_have_attribute("title", f"GPU {MARKUP}0")
        check_no_elements_were_made(tab)
        tab.page.close()


def test_the_browser_enforces_the_policy(cluster, tab):
    tab.open(cluster.start("serve").url)
    with pytest.raises(Exception, match="TrustedHTML"):
        tab.page.evaluate("() => { document.body.innerHTML = '<b>text</b>' }")
    tab.page.wait_for_timeout(100)
    assert all("TrustedHTML" in complaint for complaint in tab.complaints)
    tab.complaints.clear()
