"""deploy/prometheus/ and /metrics, as Prometheus's own tool sees them."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.fakes.engines import Engines
from tests.support.cluster import ROOT, Cluster, eventually
from tests.support.rollouts import Job, sums

DEPLOY = ROOT / "deploy/prometheus"
CASES = ROOT / "tests/external/alerts/rules_test.yml"
MANUAL = (ROOT / "docs/monitoring.md").read_text()
RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"]
    for rule in group["rules"]
]


def promtool(*arguments, text=None):
    process = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr


@pytest.fixture(scope="module")
def scrapes(tmp_path_factory, authority):
    """/metrics of each kind, with TLS, a disk, an engine, a failed job and a reservation."""
    cluster, engines = Cluster(tmp_path_factory.mktemp("logs")), Engines()
    cluster.environment |= authority.service | {"ROLLYARD_NODE_GPUS": "4"}
    manager, _ = cluster.start_scoring(1, "--data", cluster.directory / "data")
    cluster.start("placement")
    manager.request("POST", "/v1/engines", {"url": engines.start().url})
    Job(manager, sums(1, "[wrong]"), n=4, groups=1, drop_equal=True).await_end("failed")
    reservation = {
        "name": "run1",
        "plan": {"gpus_per_node": 4, "batch_size": 96, "repeat_times": 8},
    }
    eventually(lambda: manager.request("POST", "/v1/reservations", reservation).status == 200)
    yield [service.request("GET", "/metrics").body.decode() for service in cluster.services]
    cluster.close()
    engines.close()


def test_the_example_configuration_and_its_rules_are_valid(tmp_path):
    shutil.copytree(DEPLOY, tmp_path, dirs_exist_ok=True)
    (tmp_path / "rollyard-token").write_text("t")
    promtool("check", "config", tmp_path / "prometheus.yml")
    promtool("check", "rules", DEPLOY / "alerts.yml")


def test_each_alert_fires_and_stays_quiet():
    promtool("test", "rules", CASES)
    checks = [
        check
        for case in yaml.safe_load(CASES.read_text())["tests"]
        for check in case["alert_rule_test"]
    ]
    assert {(check["alertname"], "exp_alerts" in check) for check in checks} == {
        (rule["alert"], fires) for rule in RULES for fires in (True, False)
    }


def test_metrics_pass_the_linter(scrapes):
    for text in scrapes:
        promtool("check", "metrics", text=text)


@pytest.mark.parametrize("rule", RULES, ids=[rule["alert"] for rule in RULES])
def test_what_a_rule_names_is_exported(scrapes, rule):
    samples = [line for text in scrapes for line in text.splitlines() if not line.startswith("#")]
    names = set(re.findall(r"rollyard_\w+", rule["expr"]))
    own = "\n".join(line for line in samples if re.match(r"\w+", line)[0] in names)
    assert names == set(re.findall(r"^\w+", own, re.M))
    for name, label, value in re.findall(r'(rollyard_\w+)\{(\w+)!?="(\w+)"', rule["expr"]):
        assert f'{name}{{{label}="{value}"}}' in own
    for label in re.findall(r"(?:without \(|\$labels\.)(\w+)", str(rule)):
        assert label == "instance" or f'{{{label}="' in own
    assert f"`{rule['alert']}`" in MANUAL


def test_a_failed_job_without_rewards_shows(scrapes):
    lines = scrapes[1].splitlines()
    assert "rollyard_failed_rollouts 1" in lines
    assert "rollyard_unrewarded_rows_total 5" in lines  # A job first tries its scorer on a row.


def test_the_manual_names_only_real_metrics(scrapes):
    """Docker's are there only with its socket, and tests/system/test_docker.py reads those."""
    assert set(re.findall(r"rollyard_(?!docker_)\w+", MANUAL)) <= set(
        re.findall(r"\w+", "".join(scrapes))
    )
