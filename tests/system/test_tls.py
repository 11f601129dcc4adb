"""Mutual TLS between services, and HTTPS. See docs/security.md."""

import contextlib
import re
import socket
import ssl
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.certificates import Authority
from tests.support.cluster import ROOT, Endpoint, eventually, free_ports, tls_context
from tests.support.command import boxed, json_lines, local_results, numbered_rows, run
from tests.support.wire import REQUESTER, SUBSCRIBER, Peer, decode, message

ROWS = numbered_rows(2000)
ALERT = 21  # The type of a TLS record.


def failures(service):
    return " ".join(event["reason"] for event in service.events("a TLS handshake failed"))


def troubles(service):
    return " ".join(event["reason"] for event in service.events("not in the cluster"))


def impostors(authority, foreign):
    """Each trusts the real CA, and comes with what the service says of it."""
    return [
        (authority.trust, "has shown no certificate"),
        (authority.expired(), "has expired"),
        (authority.client, 'does not have the DNS name "rollyard"'),
        (foreign.service | authority.trust, "does not come from the cluster's CA"),
    ]


def test_a_cluster_works_under_tls_and_loses_nothing_with_a_verifier(cluster, authority):
    cluster.environment |= authority.service | {"ROLLYARD_TOKEN": "t"}
    manager, verifiers = cluster.start_scoring(2)
    cluster.start("placement")
    assert manager.url.startswith("https://")
    rows = ROWS + json_lines([boxed("1", "1") | {"prompt": "long " * 400_000}]).encode()
    client = authority.trust | {"ROLLYARD_TOKEN": "t"}
    for url in manager.url, manager.url.removeprefix("https://"):
        scored = run("score", "-", "--url", url, stdin=rows, environment=client)
        assert scored.stdout == local_results(rows), scored.stderr
    verifiers[0].kill()
    assert manager.stream(rows).body == local_results(rows)
    eventually(lambda: manager.metric("verifiers") == 1)
    eventually(lambda: manager.request("GET", "/v1/reservations").status == 200)
    assert manager.metric("tls_certificate_seconds_left") == pytest.approx(90 * 86400, abs=7200)
    scheduler = cluster.services[0]
    assert scheduler.request("GET", "/v1/overview").json["manager"] == "m"
    assert scheduler.request("GET", "/").headers["Content-Type"].startswith("text/html")
    tried = scheduler.request("POST", "/v1/try", {"items": [boxed("1", "1")]})
    assert tried.json["results"][0]["reward"] == 1
    assert not any(map(failures, cluster.services))


def barge_in(port, role, context, request=b""):
    """Sends the greeting and the request without waiting to be let in. Gives all that it hears."""
    heard = b""
    with contextlib.ExitStack() as stack, contextlib.suppress(ssl.SSLError, ConnectionError):
        peer = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
        if context:
            peer = stack.enter_context(context.wrap_socket(peer, server_hostname="rollyard"))
        header = struct.pack(">QI", len(request) + 4, 0x80000001) if request else b""
        peer.sendall(b"\0SP\0" + struct.pack(">HH", role, 0) + header + request)
        while piece := peer.recv(65536):
            heard += piece
    return heard


def test_without_a_service_certificate_none_registers_takes_work_or_subscribes(
    cluster, authority, foreign_authority
):
    cluster.environment |= authority.service
    port = free_ports()
    scheduler = cluster.start("scheduler")
    manager = cluster.start("rollout-manager", f"--listen=tcp://127.0.0.1:{port}")
    placement = cluster.start("placement", f"--listen=tcp://127.0.0.1:{port + 1}")
    node = message("Node", name="n", cpus=1, memory_bytes=2**30)
    report = message("Report", id="guest", kind="reward-verifier", version="1", node=node, usage={})
    register = ("ry.Scheduler/Heartbeat", report)
    pull = ("ry.Dispatcher/Pull", message("PullRequest", wants_work=True))

    def packed(method, payload):
        request = message("Request", method=method, payload=payload.SerializeToString())
        return request.SerializeToString()

    doors = [
        (scheduler, cluster.port, REQUESTER, packed(*register)),
        (scheduler, cluster.port + 1, SUBSCRIBER, b""),
        (manager, port, REQUESTER, packed(*pull)),
        (placement, port + 1, REQUESTER, b""),
    ]
    peers = [(tls_context(files), why) for files, why in impostors(authority, foreign_authority)]
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        scoring = pool.submit(manager.stream, ROWS)
        eventually(lambda: manager.metric("backlog"))
        for service, door, role, request in doors:
            for context, why in [*peers, (None, "does not use TLS")]:
                heard = barge_in(door, role, context, request)
                assert not heard or (heard[0], len(heard)) == (ALERT, 7)
                eventually(lambda service=service, why=why: why in failures(service))
        assert "guest" not in scheduler.members()
        assert manager.metric("leased_chunks") == 0

        # With the certificate, the same calls succeed.
        genuine = tls_context(authority.service)
        registrant, subscriber, worker, _ = (
            stack.enter_context(contextlib.closing(Peer(door, role, genuine)))
            for _, door, role, _ in doors
        )
        assert registrant.call(*register).code == 0
        assert "guest" in scheduler.members()
        assert decode("Work", worker.call(*pull).payload).chunks
        worker.close()
        cluster.start("reward-verifier")
        assert decode("Notice", subscriber.receive()).version
        assert scoring.result().body == local_results(ROWS)


def test_expiry_stops_new_connections_and_leaves_open_ones(cluster, authority):
    scheduler = cluster.start("scheduler", environment=authority.service)
    end = int(time.time()) + 3
    context = tls_context(authority.ending(end))
    with contextlib.closing(Peer(cluster.port, tls=context)) as early:
        eventually(lambda: time.time() > end + 1.1)
        assert early.call("ry.Scheduler/GetCluster", message("Empty")).code == 0
    assert not barge_in(cluster.port, REQUESTER, context)
    eventually(lambda: "has expired" in failures(scheduler))


def test_files_saved_on_windows_work(cluster, authority):
    cluster.environment |= authority.saved_on_windows(authority.service)
    manager, _ = cluster.start_scoring(1, "--tls-verify-clients")
    client = authority.saved_on_windows(authority.client)
    scored = run("score", "-", "--url", manager.url, stdin=ROWS, environment=client)
    assert scored.stdout == local_results(ROWS), scored.stderr


def test_the_manuals_certificates_work(cluster, authority, tmp_path):
    manual = (ROOT / "docs/security.md").read_text()
    recipe = re.search(r"```sh\n(new\(\).*?)```", manual, re.DOTALL)[1]
    subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, check=True, capture_output=True)
    as_python_3_13 = "openssl verify -x509_strict -CAfile ca.crt service.crt client.crt"
    subprocess.run(as_python_3_13.split(), cwd=tmp_path, check=True)

    def made(holder):
        return {name: str(tmp_path / Path(path).name) for name, path in holder.items()}

    cluster.environment |= made(authority.service)
    manager, _ = cluster.start_scoring(1, "--tls-verify-clients")
    scored = run("score", "-", "--url", manager.url, stdin=ROWS, environment=made(authority.client))
    assert scored.stdout == local_results(ROWS), scored.stderr


def test_a_fake_scheduler_gets_nothing(cluster, authority, foreign_authority):
    fakes = [
        (foreign_authority.service, "does not come from the cluster's CA"),
        (authority.client, 'does not have the DNS name "rollyard"'),
        (authority.expired(), "has expired"),
    ]
    with socket.create_server(("127.0.0.1", cluster.port)) as listener:
        listener.settimeout(60)
        secrets = authority.service | {"ROLLYARD_TOKEN": "the-secret"}
        verifier = cluster.start("reward-verifier", environment=secrets)
        for files, why in fakes:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(files["ROLLYARD_TLS_CERT"], files["ROLLYARD_TLS_KEY"])
            with pytest.raises((ssl.SSLError, ConnectionError)):
                context.wrap_socket(listener.accept()[0], server_side=True)
            eventually(lambda why=why: why in failures(verifier))
        with listener.accept()[0] as plain:
            heard = plain.recv(65536)
            plain.sendall(b"\0SP\0\0\x31\0\0")
            heard += b"".join(iter(lambda: plain.recv(65536), b""))
        assert heard.startswith(b"\x16\x03")
        assert b"the-secret" not in heard
    eventually(lambda: "does not use TLS" in troubles(verifier))
    scheduler = cluster.start("scheduler", environment=secrets)
    eventually(lambda: len(scheduler.members()) == 2)


@pytest.mark.parametrize("has_tls", ["scheduler", "reward-verifier"])
def test_tls_on_one_side_is_named(cluster, authority, has_tls):
    services = {
        kind: cluster.start(kind, environment=authority.service if kind == has_tls else {})
        for kind in ("scheduler", "reward-verifier")
    }
    eventually(lambda: "does not use TLS" in failures(services[has_tls]))
    assert len(services["scheduler"].members()) <= 1


def client_hello(context):
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="rollyard").do_handshake()
    return outgoing.read()


@pytest.mark.parametrize("has_tls", [True, False])
def test_broken_and_stalled_handshakes_do_not_wedge_a_listener(cluster, authority, has_tls):
    scheduler = cluster.start("scheduler", environment=authority.service if has_tls else {})
    context = tls_context(authority.service)
    hello = client_hello(context)
    with contextlib.ExitStack() as stalled:
        scheduler.freeze()  # So that each peer has gone before it is answered.
        for port in cluster.port, cluster.port + 1, int(scheduler.url.rpartition(":")[2]):
            for opening in b"", hello[:20], hello, b"\xff" * 64:
                stalled.enter_context(socket.create_connection(("127.0.0.1", port))).send(opening)
                with socket.create_connection(("127.0.0.1", port)) as hasty:
                    hasty.send(opening)
                    hasty.shutdown(socket.SHUT_WR)
                    hasty.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        scheduler.thaw()
        for _ in range(2):
            with contextlib.closing(Peer(cluster.port, tls=context if has_tls else None)) as peer:
                assert peer.call("ry.Scheduler/GetCluster", message("Empty")).code == 0
        assert scheduler.request("GET", "/ready").status == 200


def test_a_bad_setting_stops_the_start(authority, foreign_authority):
    good = authority.service
    mistakes = [
        (good | {"ROLLYARD_TLS_KEY": "/absent.key"}, "/absent.key: No such file"),
        (good | {"ROLLYARD_TLS_CA": good["ROLLYARD_TLS_KEY"]}, "holds no certificate"),
        (good | {"ROLLYARD_TLS_CERT": good["ROLLYARD_TLS_KEY"]}, "holds no certificate"),
        (good | {"ROLLYARD_TLS_KEY": good["ROLLYARD_TLS_CERT"]}, "holds no private key"),
        (authority.holder("service", "client"), "does not match the certificate"),
        (authority.encrypted(), "is encrypted"),
        (authority.expired(), "expired.crt has expired"),
        (good | foreign_authority.trust, "does not come from the cluster's CA"),
        (good | {"ROLLYARD_TLS_NAME": "other"}, 'does not have the DNS name "other"'),
        (authority.trust, "has no --tls-cert"),
        ({"ROLLYARD_TLS_VERIFY_CLIENTS": "true"}, "has no --tls-cert"),
        (good | {"ROLLYARD_TLS_ONLY": "nng", "ROLLYARD_TLS_VERIFY_CLIENTS": "1"}, "needs HTTPS"),
        (good | {"ROLLYARD_HTTP": "0.0.0.0:0"}, "set ROLLYARD_TOKEN"),
    ]
    for variables, why in mistakes:
        refused = run("serve", environment={"ROLLYARD_HTTP": ":0"} | variables)
        assert refused.returncode == 2
        assert why in refused.stderr.decode()


def test_a_command_names_its_mistake(cluster, authority, foreign_authority):
    url = cluster.start("serve", environment=authority.service).url
    plain = cluster.start("serve", "--tls-only=nng", environment=authority.service).url
    mistakes = [
        (url.replace("https", "http"), {}, "this port serves HTTPS"),
        (plain.replace("http", "https"), authority.trust, "does it serve HTTPS?"),
        (url, {}, "see ROLLYARD_TLS_CA"),
        (url, foreign_authority.trust, "see ROLLYARD_TLS_CA"),
        (url, authority.trust | {"ROLLYARD_TLS_NAME": "other"}, "ROLLYARD_TLS_NAME"),
        (url, {"ROLLYARD_TLS_CA": "/absent.crt"}, "/absent.crt: No such file"),
        (url, authority.encrypted(), "is encrypted"),
    ]
    for target, variables, why in mistakes:
        refused = run("status", "--url", target, environment=variables)
        assert refused.returncode == 1
        assert why in refused.stderr.decode()


def test_client_certificates_are_required_except_of_probes(
    cluster, authority, foreign_authority, tmp_path
):
    keys = {"tls-cert": "service.crt", "tls-key": "service.key", "tls-ca": "ca.crt"}
    lines = [f"{key}: {authority.folder / name}\n" for key, name in keys.items()]
    (tmp_path / "tls.yaml").write_text("".join(lines) + "tls-verify-clients: true\n")
    url = cluster.start("serve", f"--config={tmp_path}/tls.yaml").url
    assert run("status", "--ready=60s", "--url", url, environment=authority.trust).returncode == 0
    for files, why in impostors(authority, foreign_authority):
        caller = Endpoint(url, tls=files)
        if files is not authority.client:
            refusal = caller.stream(ROWS)
            assert (refusal.status, why in refusal.message) == (403, True)
            assert list(caller.health()) == ["status"]
    scored = run("score", "-", "--url", url, stdin=ROWS, environment=authority.client)
    assert scored.stdout == local_results(ROWS)


def test_a_refusal_in_the_middle_of_a_body_comes_over_tls(cluster, authority):
    service = cluster.start("serve", "--max-body=1MiB", environment=authority.service)
    pieces = iter([b" " * 65536] * 40)
    refusal = service.request("POST", "/v1/score", pieces, {"Content-Type": "application/json"})
    assert (refusal.status, refusal.message) == (413, "the body is larger than the limit of 1 MiB")


def test_certificates_and_the_ca_are_rotated_one_service_at_a_time(cluster, authority, tmp_path):
    new = Authority(tmp_path / "new")
    new.renew(days=2)
    both = tmp_path / "both.crt"
    both.write_text("".join((each.folder / "ca.crt").read_text() for each in (authority, new)))
    trust = {"ROLLYARD_TLS_CA": str(both)}
    scheduler = cluster.start("scheduler", environment=authority.service | trust)
    verifier = cluster.start("reward-verifier", environment=new.service | trust)
    eventually(lambda: len(scheduler.members()) == 2)
    assert verifier.metric("tls_certificate_seconds_left") == pytest.approx(2 * 86400, abs=600)
    modes = {key.name: key.stat().st_mode & 0o777 for key in new.folder.glob("*.key")}
    assert modes == {"ca.key": 0o600, "client.key": 0o600, "service.key": 0o640}
