"""docs/openapi.yaml against the servers: the same routes, and replies that fit its schemas."""

import json
import re

import jsonschema
import pytest
import yaml
from openapi_spec_validator import validate

from tests.fakes.engines import Engines
from tests.support.cluster import ROOT, Cluster, Endpoint, eventually
from tests.support.command import run
from tests.support.episodes import lease
from tests.support.rollouts import Job, sums
from tests.support.wire import message

SPEC = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATIONS = [
    (method.upper(), path, operation)
    for path, item in SPEC["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("logs"))
    cluster.environment |= {"ROLLYARD_TOKEN": "t", "ROLLYARD_NODE_GPUS": "5"}
    started = {kind: cluster.start(kind) for kind in ("scheduler", "placement", "rollout-manager")}
    engines = Engines()
    started["rollout-manager"].request("POST", "/v1/engines", {"url": engines.start().url})
    started["reward-verifier"] = cluster.start("reward-verifier", "--num-gpus=0.5", "--allow-code")
    eventually(lambda: started["placement"].request("GET", "/v1/inventory").json["grants"])
    eventually(lambda: all(service.health()["status"] == "ok" for service in started.values()))
    yield started
    cluster.close()
    engines.close()


def check(operation, reply):
    described = operation["responses"][str(reply.status)]
    if "$ref" in described:
        described = SPEC["components"]["responses"][described["$ref"].split("/")[-1]]
    kind = reply.headers.get_content_type()
    schema = described["content"][kind]["schema"] | {"components": SPEC["components"]}
    for text in reply.body.splitlines() if kind.endswith("ndjson") else [reply.body]:
        jsonschema.validate(json.loads(text) if "json" in kind else text.decode("latin-1"), schema)


def test_it_is_valid_openapi():
    validate(SPEC)


def test_it_lists_exactly_the_routes_in_the_source():
    sources = [*ROOT.glob("common/**/*.c"), *ROOT.glob("services/**/*.c")]
    routes = {
        route
        for path in sources
        for route in re.findall(r'\{"([A-Z]+)",\s+"(/[^"]*)"', path.read_text())
    }
    # Every kind of job has the routes of job_routes.c, under its own name.
    shared = (ROOT / "services/rollout-manager/api/job_routes.c").read_text()
    of_jobs = set(re.findall(r'\{"([A-Z]+)",\s+"([^"]*)"', shared))
    kinds = [
        name
        for path in sources
        for name in re.findall(r'struct ry_job_api \w+ = \{\s*.name = "(\w+)"', path.read_text())
    ]
    routes -= of_jobs
    routes |= {(method, f"/v1/{kind}{rest}") for kind in kinds for method, rest in of_jobs}
    assert routes == {(method, re.sub(r"\{\w+\}", "*", path)) for method, path, _ in OPERATIONS}


def each_of(operations):
    ids = [operation["operationId"] for _, _, operation in operations]
    return pytest.mark.parametrize(("method", "path", "operation"), operations, ids=ids)


OF_EPISODES = [item for item in OPERATIONS if "Episode" in item[2]["operationId"]]


@each_of(OF_EPISODES)
def test_an_episodes_routes_answer_as_described(services, engines, method, path, operation):
    manager = services["rollout-manager"]
    engine = engines.start_chat()
    manager.request("DELETE", "/v1/rollouts/agents")
    episode = lease(Job(manager, sums(2), [engine], id="agents", agent=True))
    path = path.replace("{id}", "agents").replace("{episode}", episode.id)
    content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    caller = Endpoint(manager.url, episode.key) if "security" in operation else manager
    check(operation, Endpoint(manager.url).request(method, path, content.get("example")))
    reply = caller.request(method, path, content.get("example"))
    assert reply.status == (200 if "200" in operation["responses"] else 404)
    check(operation, reply)
    assert manager.request("DELETE", "/v1/rollouts/agents").status == 200
    assert manager.request("DELETE", f"/v1/engines?url={engine.url}").status == 200


@each_of([item for item in OPERATIONS if item not in OF_EPISODES])
def test_each_service_answers_as_described(services, method, path, operation):
    path = re.sub("{name}|{id}", "run1", path.replace("{service}", "rollout-manager"))
    path = path.replace("{scorer}", "math")
    for parameter in operation.get("parameters", []):
        path += f"?{parameter['name']}={parameter['example']}" if "example" in parameter else ""
    for made in ("/v1/reservations", "/v1/engines", "/v1/rollouts", "/v1/selfplay"):
        example = SPEC["paths"][made]["post"]["requestBody"]["content"]["application/json"][
            "example"
        ]
        services["rollout-manager"].request("POST", made, example)
    services["rollout-manager"].request("GET", "/v1/rollouts/run1?wait=10")
    services["rollout-manager"].request("GET", "/v1/selfplay/run1?wait=10")
    if "networks" in path:
        services["rollout-manager"].request("PUT", "/v1/networks/run1?file=weights", b"bytes")
    bodies = operation.get("requestBody", {"content": {"": {}}})["content"]
    for kind, service in services.items():
        for content_type, content in bodies.items():
            body = json.dumps(content["example"]).encode() if content else None
            reply = service.request(method, path, body, {"Content-Type": content_type})
            assert reply.status == (200 if kind in operation["tags"] else 404)
            if reply.status != 200:
                continue
            check(operation, reply)
            check(operation, Endpoint(service.url).request(method, path, body))
            if content:
                jsonschema.validate(
                    content["example"], content["schema"] | {"components": SPEC["components"]}
                )
                check(
                    operation, service.request(method, path, b"{", {"Content-Type": content_type})
                )


def query_parameters(path, operation):
    shared = SPEC["components"]["parameters"]
    listed = SPEC["paths"][path].get("parameters", []) + operation.get("parameters", [])
    found = [shared[each["$ref"].split("/")[-1]] if "$ref" in each else each for each in listed]
    return [each["name"] for each in found if each["in"] == "query"]


@each_of(OPERATIONS)
def test_a_route_takes_only_the_parameters_that_are_described(services, method, path, operation):
    described = query_parameters(path, operation)
    path = re.sub(r"\{\w+\}", "none", path)
    for kind in operation["tags"]:
        reply = services[kind].request(method, f"{path}?colour=red")
        assert reply.status == 400
        assert reply.message.startswith('unknown parameter "colour"')
        taken = reply.message.partition("only: ")[2].replace("...", "").split()
        assert set(taken) == set(described) - ({"manager"} if kind != "scheduler" else set())


@pytest.mark.parametrize("query", ["wait=1&wait=2", "=1", "Wait=1", "token=t"])
def test_no_parameter_goes_unread(services, query):
    assert services["rollout-manager"].request("GET", f"/v1/rollouts/none?{query}").status == 400


def test_a_plans_keys_are_its_fields_and_its_flags():
    fields = set(message("PlanRequest").DESCRIPTOR.fields_by_name)
    assert set(SPEC["components"]["schemas"]["PlanRequest"]["properties"]) == fields
    flags = re.findall(r"^  --([a-z-]+)", run("plan", "--help").stdout.decode(), re.M)
    assert {flag.replace("-", "_") for flag in flags} == fields | {
        "json",
        "url",
        "reserve",
        "lease",
        "dry_run",
    }


def test_a_rollouts_keys_are_its_flags_and_are_documented():
    keys = set(SPEC["components"]["schemas"]["RolloutRequest"]["properties"])
    settings = run("rollout", "--help").stdout.decode().split("\n\n")[3]
    flags = {flag.replace("-", "_") for flag in re.findall(r"^  --?([a-z-]+)", settings, re.M)}
    assert flags - {"option"} == keys - {
        "prompts",
        "has_more",
        "id",
        "columns",
        "options",
        "engines",
        "keep_steps",
        "agent",
    }
    documented = (ROOT / "docs/rollouts.md").read_text()
    assert all(f"`{flag}`" in documented for flag in flags - {"option"})


def test_the_keys_of_self_play_are_its_flags_and_are_documented():
    keys = set(SPEC["components"]["schemas"]["SelfPlayRequest"]["properties"])
    helps = (run(command, "--help").stdout.decode() for command in ("selfplay", "arena"))
    settings = "\n".join(text.split("\n\n")[3] for text in helps)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^  --([a-z-]+)", settings, re.M)}
    assert flags - {"gpu"} == keys - {"id"}
    documented = (ROOT / "docs/selfplay.md").read_text()
    assert [flag for flag in flags if f"`{flag}`" not in documented] == []


def test_metrics_are_in_prometheus_format(services):
    for service in services.values():
        typed = set()
        for line in service.request("GET", "/metrics").body.decode().splitlines():
            if line.startswith("# TYPE"):
                assert line.split()[2] not in typed
                typed.add(line.split()[2])
            elif not line.startswith("# HELP"):
                name = re.fullmatch(r'(\w+)(\{\w+="[^"]*"\})? [\d.e+-]+', line)[1]
                assert name in typed or re.sub("_(bucket|sum|count)$", "", name) in typed
