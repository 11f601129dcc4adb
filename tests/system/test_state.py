"""Where services keep their state when they are given no --data."""

import stat

import pytest

from tests.support.cluster import free_ports
from tests.support.command import run
from tests.support.rollouts import Job, sums


@pytest.fixture
def home(cluster, tmp_path):
    cluster.environment |= {"ROLLYARD_TEMPORARY": "", "XDG_STATE_HOME": ""}
    cluster.environment["HOME"] = str(tmp_path / "home")
    return tmp_path / "home"


def serve(cluster, port, *flags):
    return cluster.start("serve", f"--http=127.0.0.1:{port}", *flags)


def job_ids(manager):
    return [job["id"] for job in manager.request("GET", "/v1/rollouts").json["rollouts"]]


def directory_of(service):
    return [event["directory"] for event in service.events("keeping state")]


@pytest.mark.parametrize("has_port", [True, False])
def test_jobs_survive_sigterm(cluster, engines, home, has_port):
    port = free_ports() if has_port else 0
    job = Job(serve(cluster, port), sums(3), [engines.start()])
    samples = job.samples()
    job.manager.stop()
    job.manager = serve(cluster, port)
    assert job.samples() == samples
    state = home / ".local/state/rollyard"
    assert directory_of(job.manager) == [str(state / (f"port-{port}" if port else "any-port-1"))]
    assert stat.S_IMODE(state.stat().st_mode) == 0o700


@pytest.mark.usefixtures("home")
def test_two_clusters_each_find_their_own_in_any_order(cluster, engines):
    ports = [port := free_ports(), port + 1]
    jobs = [Job(serve(cluster, port), sums(1), [engines.start()]) for port in ports]
    for job in jobs:
        job.manager.stop()
    for port, job in zip(ports[::-1], jobs[::-1], strict=True):
        assert job_ids(serve(cluster, port)) == [job.id]


def test_services_without_a_port_run_side_by_side(cluster, home):
    cluster.environment["XDG_STATE_HOME"] = str(home / "xdg")
    kinds = ["scheduler", "serve", "serve", "rollout-manager", "reward-verifier"]
    found = [directory_of(cluster.start(kind)) for kind in kinds]
    assert found == [*([f"{home}/xdg/rollyard/any-port-{n}"] for n in (1, 2, 3, 1)), []]


@pytest.mark.usefixtures("home")
def test_a_directory_in_use_is_not_shared(cluster):
    port = free_ports()
    serve(cluster, port)
    process = run("serve", f"--http=127.0.0.1:{port}", environment=cluster.environment)
    assert process.returncode == 1
    assert f"port-{port}; give each its own --data, or its own port" in process.stderr.decode()


def test_a_temporary_service_leaves_nothing(cluster, engines, home):
    home.mkdir()
    cluster.environment |= {"TMPDIR": str(home), "ROLLYARD_DATA": str(home / "data")}
    job = Job(serve(cluster, 0, "--temporary"), sums(1), [engines.start()])
    job.await_end()
    job.manager.stop()
    assert not any(home.iterdir())


@pytest.mark.parametrize("place", ["", "relative", "/dev/null"])
def test_without_a_home_it_says_what_to_pass(cluster, place):
    variables = {"ROLLYARD_TEMPORARY": "", "XDG_STATE_HOME": place, "HOME": place}
    process = run("serve", "--http=:0", environment=variables, cwd=cluster.directory)
    assert process.returncode == 1
    assert b"name a directory with --data, or pass --temporary" in process.stderr
    cluster.start("reward-verifier", "--scheduler=none", environment=variables)


def test_data_and_temporary_exclude_each_other(tmp_path):
    assert b"both given" in run("serve", "--temporary", f"--data={tmp_path}").stderr
