"""Options for one row, one route and one part."""

import json
import re

import pytest

from tests.support.command import boxed, json_lines, run, score, score_text, statuses
from tests.support.rollouts import Job

NEAR = boxed("1000", "999")
LOOSE = {"rel_tol": 0.01}


def rewards(rows, *flags):
    return [result["reward"] for result in score(rows, *flags)]


def from_sources(*sources):
    return [NEAR | {"data_source": source} for source in sources]


def test_a_rows_options_hold_for_it_alone():
    rows = [NEAR | {"options": options} for options in (LOOSE, None, {}, {"rel_tol": None}, LOOSE)]
    assert rewards([*rows, NEAR]) == [1, 0, 0, 0, 1, 0]


def test_a_rows_options_are_laid_over_the_requests():
    stated = {"response": "The answer is 999.", "ground_truth": "1000"}
    rows = [NEAR, NEAR | {"options": {"rel_tol": 0}}, NEAR | {"options": {"require_box": True}}]
    rows += [stated, stated | {"options": {"require_box": True}}]
    assert rewards(rows, "--option=rel_tol=0.01") == [1, 0, 1, 1, 0]


def test_every_row_may_have_other_options():
    rows = [
        {"response": f"n{n % 40}", "ground_truth": "", "scorer": "regex"}
        | {"options": {"pattern": f"^n{n % 50}$"}}
        for n in range(400)
    ]
    assert rewards(rows) == [n % 40 == n % 50 for n in range(400)]


def test_a_rows_options_keep_the_profiles_version():
    row = boxed("5", "5") | {"options": {"on_error": "none"}}
    assert rewards([row], "--scorer=verl-dapo@0.8") == [-1]


def test_a_row_may_ask_for_the_lowest_reward_on_error():
    row = {"response": "5", "ground_truth": None, "options": {"on_error": "lowest"}}
    assert rewards([row, row | {"options": None}], "--scorer=verl-dapo") == [-1, None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rel_toll": 0.1}, 'unknown option "rel_toll"'),
        ({"A": "red", "B": "blue"}, "--options-column none"),
        ({"rel_tol=0.1": ""}, "unknown option"),
        ({"rel_tol": "much"}, "must be a number"),
        ({"rel_tol": True}, "must be a number"),
        ({"rel_tol": float("inf")}, "must be a number"),
        ({"rel_tol": ""}, "must be a number"),
        ({"require_box": 2}, "true or false"),
        ({"rel_tol": [0.1]}, "must not be a list"),
        ({"rel_tol": {"a": 1}}, "must not be an object"),
        ({"rel_tol": "0.1\0"}, "NUL"),
        ({"rel_tol": "0" * 5000}, "longer than the limit"),
        ({"ignore_case": True}, "math does not read the option ignore_case; it reads "),
        ("rel_tol=0.1", "must be an object"),
        (["rel_tol=0.1"], "must be an object"),
        ([LOOSE], "must be an object"),
        (3, "must be an object"),
    ],
)
def test_a_wrong_option_makes_its_row_an_error(options, message):
    results = score([NEAR, NEAR | {"options": options}, NEAR])
    assert statuses(results) == ["incorrect", "error", "incorrect"]
    assert results[1]["reason"].startswith("line 2: ")
    assert message in results[1]["reason"]


def test_a_questions_choices_are_not_options():
    row = boxed("B", "B")
    assert rewards([row | {"options": ["red", "blue"]}]) == [1]
    assert rewards([row | {"options": {"A": "red"}}], "--options-column=none") == [1]


def test_options_in_csv_and_under_another_name():
    table = 'response,gold,Options\n\\boxed{999},1000,"{""rel_tol"": 0.01}"\n\\boxed{999},1000,\n'
    assert statuses(score_text(table)) == ["correct", "incorrect"]
    assert statuses(score_text(table, "--options-column=none")) == ["incorrect"] * 2
    assert rewards([NEAR | {"meta": {"how": LOOSE}}], "--options-column=meta.how") == [1]


@pytest.mark.parametrize(
    "routes",
    [
        "physics=math(rel_tol=0.01,require_box),aime*=math",
        " physics = math( require_box, rel_tol=1e-2 ) , aime*=math()",
        json.dumps({"physics": {"scorer": "math", "options": LOOSE}, "aime*": "math"}),
    ],
)
def test_a_routes_options_hold_for_it_alone(routes):
    rows = from_sources("physics", "aime24", "openai/gsm8k")
    assert rewards(rows, "--scorer=routed", f"--option=routes={routes}") == [1, 0, None]


def test_a_row_wins_over_its_route_and_that_over_the_request():
    rows = from_sources("a", "b", "a")
    rows[2]["options"] = LOOSE
    flags = ["--scorer=routed", "--option=routes=a=math(rel_tol=0),b=math", "--option=rel_tol=0.5"]
    assert rewards(rows, *flags) == [0, 1, 1]


@pytest.mark.parametrize("routes", ["a=exact,b=math", "a=exact,*=math(require_box)"])
def test_a_rows_option_must_be_read_by_its_own_route(routes):
    rows = [row | {"options": LOOSE} for row in from_sources("a", "b", "a")]
    results = score(rows, "--scorer=routed", f"--option=routes={routes}")
    assert statuses(results) == ["error", "correct", "error"]
    assert "does not read the option rel_tol" in results[0]["reason"]


@pytest.mark.parametrize("order", [1, -1])
def test_the_closest_route_wins(order):
    routes = ",".join(["phy=math", "p*=math(rel_tol=0.01)", "*=verl-dapo"][::order])
    rows = from_sources("phy", "physics", "other", None)
    assert rewards(rows, "--scorer=routed", f"--option=routes={routes}") == [0, 1, -1, -1]


def test_a_route_may_be_weighted_with_its_own_parts():
    routes = r"a=weighted(parts=math(rel_tol=0.01):2+regex(pattern=\d{1,3}\)?):0.5),b=math"
    flags = ["--scorer=routed", f"--option=routes={routes}"]
    assert rewards(from_sources("a", "b"), *flags) == [2.5, 0]


def test_a_parts_options_hold_for_it_alone():
    parts = {"math": 1, "near": {"scorer": "math", "weight": 0.25, "options": LOOSE}}
    [result] = score([NEAR], "--scorer=weighted", f"--option=parts={json.dumps(parts)}")
    assert (result["reward"], result["parts"]) == (0.25, {"math": 0, "near": 1})
    assert rewards([NEAR | {"scorer": "weighted", "options": {"parts": parts}}]) == [0.25]


@pytest.mark.parametrize(
    ("scorer", "option", "message"),
    [
        ("routed", "routes=", "needs an option such as routes="),
        ("routed", "routes=a=exact(rel_tol=0.1)", "exact does not read the option rel_tol"),
        ("routed", "routes=a=math(rel_tol=2)", "must be a number"),
        ("routed", "routes=a=math(on_error=lowest)", "on_error is for a request or a row"),
        ("routed", "routes=a=math(rel_tol=0.1", "NAME(KEY=VALUE,...)"),
        ("routed", "routes=a=routed(routes=b=math)", "its own parts or routes"),
        ("routed", 'routes={"a": {"options": {}}}', "needs a scorer"),
        ("routed", 'routes={"a": {"scorer": "math", "weight": 1}}', 'unknown key "weight"'),
        ("routed", 'routes={"a": "math"', "invalid JSON"),
        ("weighted", "parts=math(nothing):1", 'unknown option "nothing"'),
        ("weighted", "parts=math(rel_tol=0.1),math", "given twice"),
        ("weighted", 'parts={"math": "much"}', "a weight or an object"),
    ],
)
def test_a_wrong_route_or_part_is_refused(scorer, option, message):
    process = run("score", "-", "--scorer", scorer, "--option", option, stdin=json_lines([NEAR]))
    assert process.returncode == 2
    assert message in process.stderr.decode()


def test_a_cluster_reads_them_alike(cluster):
    manager, _ = cluster.start_scoring(1, "--routes=physics=math(rel_tol=0.01,require_box)")
    rows = [NEAR, NEAR | {"options": LOOSE}, NEAR | {"options": {"rel_tol": "x"}}]
    results = score(rows, "--url", manager.url)
    assert results == score(rows)
    assert statuses(results) == ["incorrect", "correct", "error"]
    body = {
        "scorer": "routed",
        "options": {"routes": {"lab": {"scorer": "math", "options": LOOSE}, "aime": "math"}},
        "items": from_sources("physics", "lab", "aime"),
    }
    reply = manager.request("POST", "/v1/score", body).json
    assert statuses(reply["results"]) == ["correct", "correct", "incorrect"]


def test_prompts_of_a_rollout_job_have_options_too(cluster, engines, rollout):
    near = {"prompt": "998+1 [right]", "ground_truth": "1000", "data_source": "aime"}
    prompts = [near, near | {"options": LOOSE}, near | {"data_source": "physics"}]
    routes = {"physics": {"scorer": "math", "options": LOOSE}, "*": "math"}
    engine = engines.start()
    flags = ["--scorer=routed", f"--option=routes={json.dumps(routes)}"]
    assert [row["reward"] for row in rollout.run(prompts, [engine], *flags)] == [0, 1, 1]
    job = Job(
        cluster.start_scoring(1)[0], prompts, [engine], scorer="routed", options={"routes": routes}
    )
    assert [row["reward"] for row in job.samples()] == [0, 1, 1]


UNUSED = "the scorer math does not read the option ignore_case"
SHOUTED = {"response": "YES", "ground_truth": "yes", "scorer": "exact"}


@pytest.mark.parametrize(
    "command",
    [
        ["score", "-"],
        ["score", "-", "--url=http://127.0.0.1:1"],
        ["diff", "-", "--against=math"],
        ["check", "1", "1"],
        ["rollout", "-", "--engine=http://127.0.0.1:1", "-o", "job"],
    ],
    ids=" ".join,
)
@pytest.mark.parametrize("named", [None, "format"])
def test_an_option_that_no_scorer_in_use_reads_is_refused(tmp_path, command, named):
    rows = json_lines([NEAR | {"prompt": "?", "scorer": named}])
    process = run(*command, "--option=ignore_case=1", stdin=rows, cwd=tmp_path)
    assert (process.returncode, process.stdout) == (2, b"")
    assert UNUSED in process.stderr.decode()
    assert not any(tmp_path.iterdir())


def test_an_option_may_be_for_a_late_rows_own_scorer(cluster):
    rows = [*[NEAR] * 40000, SHOUTED]
    expected = [0] * 40000 + [1]
    assert rewards(rows, "--option=ignore_case") == expected
    assert rewards(rows, "--option=ignore_case", "--url", cluster.start("serve").url) == expected


def test_unused_options_can_be_allowed():
    rows = [NEAR, NEAR | {"options": LOOSE}]
    assert rewards(rows, "--option=ignore_case", "--option=allow_unused_options") == [0, 1]


def test_a_service_refuses_an_unused_option(cluster):
    manager, _ = cluster.start_scoring(1, "--routes=words=exact")

    def post(rows, **keys):
        body = {"items": rows, "options": {"ignore_case": True}} | keys
        return manager.request("POST", "/v1/score", body)

    sample = {"response": "1", "label": "1"}
    for reply in post([NEAR]), manager.request("POST", "/v1/slime/math?option=ignore_case", sample):
        assert reply.status == 400
        assert UNUSED in reply.message
    assert statuses(post([NEAR, SHOUTED]).json["results"]) == ["incorrect", "correct"]
    routed = {"response": "YES", "ground_truth": "yes", "data_source": "words"}
    assert statuses(post([routed], scorer="routed").json["results"]) == ["correct"]
    assert rewards([routed], "--scorer=verl", "--option=ignore_case", "--url", manager.url) == [1]


def test_a_service_checks_options_against_the_scorers_that_rows_name(cluster):
    manager, _ = cluster.start_scoring(1)
    for named, status in ("format", 400), ("exact", 200), ("format", 400), (None, 400):
        rows = [NEAR, SHOUTED | {"scorer": named}]
        path = "/v1/score?option=ignore_case"
        assert manager.request("POST", path, {"items": rows}).status == status
        assert manager.stream(json_lines(rows), "?option=ignore_case").status == status


def test_a_job_on_a_manager_fails_for_an_unused_option(cluster, engines):
    manager, engine = cluster.start_scoring(1)[0], engines.start()
    prompts = [{"prompt": "1+1 [right]", "ground_truth": "2"}]
    options = {"ignore_case": True}
    assert UNUSED in Job(manager, prompts, [engine], options=options).await_end("failed")["problem"]
    prompts.append(prompts[0] | {"scorer": "exact"})
    assert len(Job(manager, prompts, [engine], id="mixed", options=options).samples()) == 2


@pytest.mark.parametrize(
    ("path", "keys"),
    [
        ("/v1/score?scorer=exact", {"scorer": "math"}),
        ("/v1/score?timeout=5", {"timeout": 9}),
        ("/v1/score?option=rel_tol=0.5", {"options": LOOSE}),
        ("/v1/score?column=id=a", {"columns": {"id": "b"}}),
        ("/v1/slime/math?on_error=raise&option=on_error=lowest", None),
    ],
)
def test_a_setting_in_two_places_is_refused(cluster, path, keys):
    body = {"items": [NEAR]} | keys if keys else {"response": "1", "label": "1"}
    reply = cluster.start("serve").request("POST", path, body)
    assert (reply.status, "given twice" in reply.message) == (400, True)


def test_a_rollout_samples_no_row_that_its_scorer_would_refuse(engines, rollout):
    sound = {"prompt": "1+1 [right]", "ground_truth": "2"}
    prompts = [sound, sound | {"ground_truth": "n/a"}, sound | {"options": {"rel_toll": 1}}]
    prompts.append(sound | {"ground_truth": "n/a", "scorer": "format"})
    engine = engines.start()
    rows = rollout.run(prompts, [engine], "--option", "require_box", status=1)
    assert [row["reward"] for row in rows] == [1, None, None, 0]
    assert [row["reason"][:7] for row in rows[1:3]] == ["line 2:", "line 3:"]
    assert len(engine.seen()["requests"]) == 2


@pytest.mark.parametrize(
    ("scorer", "option", "wanted"),
    [
        ("math", "require_box=2", "true or false"),
        ("math", "rel_tol=1", "a number from 0 to below 1"),
        ("math", "round=1.5", "a whole number from 0 to 99"),
        ("math", "round=100", "a whole number from 0 to 99"),
        ("code", "max_tests=0", "a whole number from 1 to 999999999"),
        ("verl-code", "time_limit=0", "a time such as 2s"),
        ("verl-code", "memory_limit=63MiB", "a size from 64 MiB"),
        ("format", "answer_in=tags|box", "tags, box or text"),
        ("exact", "on_error=", "none or lowest"),
    ],
)
def test_a_wrong_value_is_refused_with_what_the_option_takes(scorer, option, wanted):
    key, value = option.split("=")
    process = run("check", "1", "1", "--scorer", scorer, "--option", option)
    assert process.returncode == 2
    assert f'the option {key} must be {wanted}, not "{value}"' in process.stderr.decode()


def test_an_unknown_option_is_refused_with_each_option_of_the_help_once():
    shown = run("score", "--help").stdout.decode().split("Scorers, and their options:")[1]
    listed = run("check", "1", "1", "--option=x").stderr.decode().split("there are ")[1]
    forms = set(re.findall(r"^    (\S+)", shown, re.M))
    assert sorted(listed.splitlines()[0].split(", ")) == sorted(forms)


def test_the_option_of_a_rows_scorer_is_in_use_though_that_scorer_cannot_open():
    row = json.dumps({"response": "1", "ground_truth": "1", "scorer": "regex"})
    process = run("score", "-", "--option=pattern=(", stdin=row.encode())
    assert "the pattern is invalid" in json.loads(process.stdout)["reason"]
