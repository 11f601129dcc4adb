"""What a real API server and its controllers make of deploy/kubernetes."""

import json
from pathlib import Path

import pytest
import yaml

from tests.external.kubernetes.control_plane import COMPONENTS, MANIFESTS, Release
from tests.external.kubernetes.policy import Peer, allowed_flows, allows, peers_of
from tests.support.cluster import ROOT, eventually

KINDS = ["scheduler", "placement", "rollout-manager", "reward-verifier"]
READY = [{"type": "Ready", "status": "True"}]


@pytest.fixture(scope="module")
def release(plane):
    return Release(plane, COMPONENTS)


def test_the_base_applies_as_it_is_and_holds_no_secret(plane):
    applied = plane.attempt("apply", "--validate=strict", f"--kustomize={MANIFESTS}/base")
    assert applied.returncode == 0, applied.stderr
    for file in MANIFESTS.rglob("*.yaml"):
        assert "kind: Secret" not in file.read_text()
        assert "secretGen" not in file.read_text()


def test_the_overlay_in_the_manual_names_every_image(plane):
    manual = (ROOT / "docs/kubernetes.md").read_text()
    overlay = yaml.safe_load(manual.split("```yaml")[1].split("```")[0])
    release = Release(plane, [Path(folder).name for folder in overlay["components"]])
    release.apply(images=overlay["images"], configMapGenerator=overlay["configMapGenerator"])
    workloads = release.get("statefulsets,deployments")
    images = [each["spec"]["template"]["spec"]["containers"][0]["image"] for each in workloads]
    assert images == ["REGISTRY/rollyard:1"] * 4


@pytest.mark.parametrize("components", [[], *([name] for name in COMPONENTS), COMPONENTS], ids=str)
def test_every_pod_is_admitted_at_the_restricted_level(plane, components):
    release = Release(plane, components)
    for pod in release.await_pods():
        [container] = pod["spec"]["containers"]
        assert {"cpu", "memory"} <= set(container["resources"]["limits"])
        assert not any("projected" in volume for volume in pod["spec"]["volumes"])

    del container["securityContext"]["capabilities"]  # Which the baseline level would allow.
    lax = pod | {"metadata": {"name": "lax"}}
    refusal = release.attempt("create", "--dry-run=server", "--filename=-", given=lax).stderr
    assert 'violates PodSecurity "restricted' in refusal


def test_the_service_accounts_have_no_more_rights_than_a_stranger(release):
    def rights(account):
        user = f"system:serviceaccount:{release.namespace}:{account}"
        return sorted(release.kubectl("auth", "can-i", "--list", f"--as={user}").splitlines())

    assert {pod["spec"]["serviceAccountName"] for pod in release.await_pods()} == set(KINDS)
    for kind in KINDS:
        assert rights(kind) == rights("stranger")
        token = release.kubectl("create", "token", kind).strip()
        refusals = release.attempt("get", "secrets,pods,configmaps", f"--token={token}").stderr
        assert refusals.count(f'{release.namespace}:{kind}" cannot list') == 3


def test_other_namespaces_get_only_what_their_labels_say(release):
    policies, own = release.get("networkpolicies"), peers_of(release.await_pods())
    own["unrelated"] = Peer()
    others = {
        role: Peer(namespace={f"rollyard/{role}": "true"})
        for role in ("clients", "monitoring", "engines", "judge")
    }
    others["lookalike"] = Peer(own["reward-verifier"].labels, {})
    assert allowed_flows(policies, others, own) == {
        ("clients", "rollout-manager", 8080),
        *(("monitoring", kind, 8080) for kind in KINDS),
    }
    assert {flow[:2] for flow in allowed_flows(policies, own, others)} == {
        ("rollout-manager", "engines"),
        ("reward-verifier", "judge"),
    }
    dns = Peer({"k8s-app": "kube-dns"}, {"kubernetes.io/metadata.name": "kube-system"})
    for protocol in ("UDP", "TCP"):
        resolvers = {kind for kind in own if allows(policies, own[kind], dns, 53, protocol)}
        assert resolvers == set(KINDS) - {"scheduler"}


def test_a_drain_keeps_one_verifier_and_waits_for_nothing_else(plane):
    release = Release(plane)
    release.await_pods()
    release.kubectl("scale", "deployment/reward-verifier", "--replicas=8")
    eventually(lambda: len(release.pods("reward-verifier")) == 8)
    first, second, broken, spare, *_ = release.pods("reward-verifier")  # The rest find no room.
    singles = [pod for kind in KINDS[:3] for pod in release.pods(kind)]
    for pod in (first, second, *singles):
        release.place(pod, "a", conditions=READY)
    release.place(broken, "a")

    def evict(pod):
        name = pod["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return release.post(name, "eviction", eviction).stderr

    eventually(lambda: not evict(first))
    assert "disruption budget" in evict(second)
    assert not any(map(evict, [broken, *singles]))
    release.place(spare, "b", conditions=READY)
    eventually(lambda: not evict(second))


def test_a_new_setting_reaches_pods_that_never_became_ready(plane):
    release = Release(plane)
    release.await_pods()
    setting = {"name": "rollyard-settings", "behavior": "merge", "literals": ["ROLLYARD_LEASE=9s"]}
    release.apply(configMapGenerator=[setting])
    [changed] = [
        each["metadata"]["name"]
        for each in release.get("configmaps")
        if "ROLLYARD_LEASE" in each["data"]
    ]
    eventually(lambda: all(changed in json.dumps(release.pods(kind)) for kind in KINDS))
    assert release.get("deployment", "reward-verifier")["spec"]["replicas"] == 2
