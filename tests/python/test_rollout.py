"""rollyard.rollout gives the same, in a child process and on a manager."""

import re
import tempfile

import pytest
import rollyard

from tests.fakes.engines import Engines
from tests.support.cluster import ROOT, Cluster
from tests.support.rollouts import check_exactly_once, sums


@pytest.fixture(scope="module")
def manager(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("manager"))
    yield cluster.start("serve")
    cluster.close()


@pytest.fixture(scope="module")
def engine():
    engines = Engines()
    yield engines.start()
    engines.close()


@pytest.fixture(autouse=True)
def nothing_is_left(manager, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.delenv("ROLLYARD_URL", raising=False)
    yield
    assert rollyard.Client(manager.url).jobs() == []
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(params=["embedded", "manager"])
def url(request, manager):
    return manager.url if request.param == "manager" else None


def test_both_ways_give_the_same_rows(manager, engine, monkeypatch):
    settings = {
        "n": 3,
        "seed": 5,
        "temperature": 0.7,
        "model": None,
        "system": "--be brief",
        "stop": ["a=b", "\n\n"],
        "sampling": {"stop_token_ids": [7]},
        "extra": {"user": "12"},
        "options": {"require_box": True, "rel_tol": 1e-9},
        "max_in_flight": 4,
    }
    embedded = rollyard.rollout(iter(sums(4)), engines=engine.url, **settings)
    check_exactly_once(embedded, sums(4), 3)
    sent = [engine.seen()["requests"][-1]["body"]]
    monkeypatch.setenv("ROLLYARD_URL", manager.url)
    assert rollyard.rollout(sums(4), engines=[engine.url], **settings) == embedded
    assert rollyard.Client().engines()["engines"][0]["max_in_flight"] == 4
    for body in [*sent, engine.seen()["requests"][-1]["body"]]:
        assert (body["stop"], body["stop_token_ids"], body["user"]) == (["a=b", "\n\n"], [7], "12")


def test_a_step_has_so_many_groups(url, engine):
    settings = {"engines": [engine.url], "url": url, "n": 2, "groups": 3, "over_sample": 5}
    rows = rollyard.rollout(sums(8), **settings)
    assert (len(rows), len({row["group"] for row in rows})) == (6, 3)
    hopeless = [row | {"ground_truth": "-1/7"} for row in sums(6)]
    with pytest.raises(rollyard.RollyardError, match=r"ran out .* 6 were dropped as equal"):
        rollyard.rollout(hopeless, **settings, drop_equal=True)


def test_steps_with_a_bound_on_staleness_need_no_trainer(url, engine):
    settings = {"groups": 2, "first_step": 1, "steps": 6, "max_staleness": 1}
    rows = rollyard.rollout(sums(20), engines=engine.url, url=url, **settings)
    assert [row["step"] for row in rows] == sorted([1, 2, 3, 4, 5] * 2)


def test_sources_are_mixed_over_epochs(url, engine):
    prompts = [row | {"data_source": "a/b" if at < 3 else "c"} for at, row in enumerate(sums(4))]
    settings = {"groups": 4, "steps": 2, "epochs": 2, "shuffle": True, "mix": {"a/b": 3, "c": 1}}
    rows = rollyard.rollout(prompts, engines=engine.url, url=url, **settings)
    assert sorted(row["prompt_id"] for row in rows) == sorted(["p0", "p1", "p2", "p3"] * 2)


def test_an_unusable_prompt_comes_back_as_an_error_row(url, engine):
    prompts = [{"q": "What is 1+1?", "meta": {"a": 2}}, {"q": "What is 2+1?"}]
    columns = {"prompt": "q", "ground_truth": "meta.a"}
    good, bad = rollyard.rollout(prompts, engines=[engine.url], url=url, columns=columns)
    assert good["reward"] is not None
    assert (bad["status"], bad["reward"]) == ("error", None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"temprature": 1}, "temprature"),
        ({"n": 0}, "4096"),
        ({"advantage": "nonsense"}, "rloo"),
        ({"sampling": "top_k=1"}, "sampling must be a mapping"),
    ],
)
def test_bad_settings_are_named(url, engine, settings, message):
    with pytest.raises(ValueError, match=message):
        rollyard.rollout(sums(1), engines=[engine.url], url=url, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_tokenz": 1}, "unknown keyword `max_tokenz`"),
        ({"max_tokens": -1}, "`max_tokens` must be"),
        ({"n": 0}, "`n` must be"),
        ({"max_in_flight": "many"}, "`max_in_flight` must be"),
    ],
)
def test_the_commands_errors_name_keywords_not_flags(engine, settings, message):
    with pytest.raises(ValueError, match=message):
        rollyard.rollout(sums(1), engines=[engine.url], **settings)


def test_a_job_that_stops_says_why(url, engines):
    with pytest.raises(rollyard.RollyardError, match="401"):
        rollyard.rollout(sums(1), engines=[engines.start(key="its-own-key").url], url=url)


def test_prompts_must_be_rows(engine):
    with pytest.raises(TypeError, match=r"prompts\[0\] is of type str"):
        rollyard.rollout(["What is 1+1?"], engines=[engine.url])


def test_the_manuals_examples_run(manager, engine):
    manual = (ROOT / "docs/python.md").read_text()
    manual = manual.replace("http://gpu1:8000", engine.url).replace(
        "http://manager:8080", manager.url
    )
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert [len(group["samples"]) for group in names["groups"]] == [8]
