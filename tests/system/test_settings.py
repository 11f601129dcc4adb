"""Flags, variables and the YAML file, and what a service refuses to start with."""

import functools
import re
import socket

import pytest

from tests.support.cluster import ROOT, eventually
from tests.support.command import run, run_service

KINDS = ["scheduler", "placement", "rollout-manager", "reward-verifier"]
YAML = """\
# For every service.
node: from-file
id: from-file
num_cpus: 0.3
scheduler:
  num-cpus: 0.1
reward-verifier:
  Num-CPUs: 0.5
  memory: "100MiB"
placement:
"""


def alone(cluster, *flags, **environment):
    [member] = cluster.start(
        "reward-verifier", "--scheduler=none", *flags, environment=environment
    ).health()["services"]
    return member


@pytest.mark.parametrize(
    "saved",
    [YAML.encode(), YAML.replace("\n", "\r\n\r\n").encode("utf-8-sig"), YAML.encode("utf-16")],
    ids=["plain", "windows", "utf-16"],
)
def test_a_flag_wins_over_a_variable_and_that_over_the_file(cluster, tmp_path, saved):
    config = tmp_path / "rollyard.yaml"
    config.write_bytes(saved)
    member = alone(
        cluster,
        "--id=from-flag",
        ROLLYARD_CONFIG=str(config),
        ROLLYARD_ID="from-variable",
        ROLLYARD_MEMORY="1G",
        ROLLYARD_NODE="",
    )
    assert (member["id"], member["node"]) == ("from-flag", "from-file")
    assert member["asked"] == {"cpus": 0.5, "gpus": "auto", "memory_bytes": 1 << 30}


def test_the_defaults_name_the_service_and_the_machine(cluster):
    member = alone(cluster)
    assert re.fullmatch(rf"reward-verifier-.+-{cluster.services[0].process.pid}", member["id"])
    assert member["node"] == (ROOT / "/proc/sys/kernel/random/boot_id").read_text().strip()
    assert cluster.services[0].health()["status"] == "ok"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id: a\nnum-cpu: 1\n", "line 2: num-cpu is not a setting"),
        ("scheduler:\n  nope: 1\n", "line 2: nope is not a setting"),
        ("judge-uri: a\n", "line 1: judge-uri is not a setting of any service"),
        ("lease engines: a\n", "is not a setting of any service"),
        ("config: a\n", "line 1: config is not a setting"),
        ("scheduler:\n  lease: 1s\n", "line 2: lease is not a setting of scheduler"),
        ("lease: 1s\nlease: 2s\n", "line 2: lease is given twice"),
        ("\nnum-cpus: many\n", "line 2: num-cpus must be a number"),
        ("id: a\nid: b\n", "line 2: id is given twice"),
        ("id: [a]\n", "line 1: id needs one plain value"),
        ("id: a\n\tnode: b\n", "line 2: invalid YAML"),
        ("- a\n", "line 1: expected lines such as"),
        ("[" * 100_000, "line 1"),
        ("#" * 2_000_000, "larger than the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_in_the_file_is_named_with_its_line(tmp_path, text, words):
    (tmp_path / "a.yaml").write_text(text)
    process = run_service("placement", "--config", tmp_path / "a.yaml")
    assert process.returncode == 2
    assert words in process.stderr.decode()


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--num-cpus=0", "--num-cpus must be a number from 0.01"),
        ("--num-cpus=nan", "--num-cpus must be"),
        ("--num-gpus=-1", "--num-gpus must be"),
        ("--node-gpus=1.5", "whole number"),
        ("--memory=4", "a size from 16MiB"),
        ("--http=8080", "must be HOST:PORT"),
        ("--scheduler=http://a:1", "must be tcp://HOST:PORT"),
        ("--id=a b", "letters, digits"),
        ("--id=placement", "stands for every service"),
        ("--token=a b", "without spaces"),
        ("--lease=soon", "must be a time"),
        ("--config=/nonexistent", "/nonexistent"),
        ("--nope", "unknown flag"),
        ("extra", "unexpected argument"),
        ("--http=0.0.0.0:0", "set ROLLYARD_TOKEN, or pass --insecure"),
        ("--listen=tcp://0.0.0.0:0", "set ROLLYARD_TOKEN, or pass --insecure"),
    ],
)
def test_bad_usage(flag, words):
    process = run_service("rollout-manager", flag)
    assert process.returncode == 2
    assert words in process.stderr.decode()


def test_a_bad_variable_is_named():
    assert (
        b"ROLLYARD_NUM_CPUS must be"
        in run("serve", environment={"ROLLYARD_NUM_CPUS": "1,5"}).stderr
    )


def test_a_token_may_come_from_a_file(cluster, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfabc\r\n")
    served = cluster.start(
        "serve", f"--token-file={tmp_path}/token", environment={"ROLLYARD_TOKEN": "weaker"}
    )
    assert served.request("GET", "/metrics").status == 401
    served.token = "abc"
    eventually(lambda: len(served.members()) == 4)
    from_file = {"ROLLYARD_TOKEN_FILE": f"{tmp_path}/token"}
    assert run("quota", "--url", served.url, environment=from_file).returncode == 0
    assert b"both given" in run("serve", environment=from_file | {"ROLLYARD_TOKEN": "a"}).stderr


def test_serve_gives_each_kind_its_part_of_the_file(cluster, tmp_path):
    (tmp_path / "a.yaml").write_text(YAML)
    served = cluster.start("serve", f"--config={tmp_path}/a.yaml")
    eventually(lambda: len(served.members()) == 4)
    asked = [member["asked"]["cpus"] for member in served.health()["services"]]
    assert asked == [0.1, "auto", "auto", 0.5]


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        taken = f"127.0.0.1:{holder.getsockname()[1]}"
        for flags in ([f"--http={taken}", "--listen=:0"], ["--http=:0", f"--listen={taken}"]):
            process = run_service("rollout-manager", "--scheduler=none", *flags)
            assert process.returncode == 1
            assert re.search(
                rf"cannot listen on .*{holder.getsockname()[1]}: Address", process.stderr.decode()
            )


@functools.cache
def flags_of(kind):
    process = run("serve", "--help") if kind == "serve" else run_service(kind, "--help")
    return re.findall(r"^  (--\S+)", process.stdout.decode(), re.M)


@pytest.mark.parametrize("kind", KINDS)
def test_help_has_an_example_and_every_flag_is_documented(kind):
    assert b"Example" in run_service(kind, "--help").stdout
    manual = (ROOT / "docs/services.md").read_text()
    assert [flag for flag in flags_of(kind) if f"`{flag}" not in manual] == []


@pytest.mark.parametrize(
    ("flag", "owners"),
    [
        ("--max-verifiers", ["scheduler"]),
        ("--inventory", ["placement"]),
        ("--engines", ["rollout-manager"]),
        ("--judge-url", ["reward-verifier"]),
        ("--allow-code", ["reward-verifier"]),
        ("--max-queue", ["rollout-manager", "reward-verifier"]),
        ("--num-cpus", KINDS),
    ],
)
def test_only_the_services_that_use_a_flag_list_and_take_it(flag, owners):
    assert [kind for kind in KINDS if flag in flags_of(kind)] == owners
    for kind in set(KINDS) - set(owners):
        process = run_service(kind, f"{flag}=1")
        assert process.returncode == 2
        assert f"unknown flag {flag}" in process.stderr.decode()


def test_serve_lists_every_flag_once():
    assert sorted(flags_of("serve")) == sorted({flag for kind in KINDS for flag in flags_of(kind)})


@pytest.mark.parametrize("kind", KINDS)
def test_a_section_of_the_file_has_the_keys_of_its_kind_and_no_others(tmp_path, kind):
    def refusal(flags):
        keys = "".join(f"  {flag[2:]}:\n" for flag in flags if flag != "--config")
        (tmp_path / "a.yaml").write_text(f"{kind}:\n{keys}last: 1\n")
        return run_service("placement", "--config", tmp_path / "a.yaml").stderr.decode()

    assert "last is not a setting" in refusal(flags_of(kind))
    for flag in set(flags_of("serve")) - set(flags_of(kind)):
        assert f"{flag[2:]} is not a setting of {kind}" in refusal([flag])


@pytest.mark.parametrize("kind", KINDS)
def test_the_services_can_share_a_file_and_an_environment(cluster, tmp_path, kind):
    (tmp_path / "a.yaml").write_text(
        "id: shared\nmax-verifiers: 2\nnetwork-space: 1G\njudge-timeout: 5s\n"
    )
    shared = {
        "ROLLYARD_CONFIG": str(tmp_path / "a.yaml"),
        "ROLLYARD_SCALE_CALM": "1m",
        "ROLLYARD_LEASE": "5s",
        "ROLLYARD_CODE_WORKERS": "1",
    }
    service = cluster.start(kind, environment=shared)
    assert '"shared"' in service.log.read_text()
