"""What NetworkPolicies allow, by the rules of Kubernetes' reference. No CNI is involved."""

from dataclasses import dataclass, field

COMPONENT = "app.kubernetes.io/component"


@dataclass
class Peer:
    labels: dict = field(default_factory=dict)
    namespace: dict | None = None  # Its labels; None is the policies' own namespace.


def selects(selector, labels):
    expressions = selector.get("matchExpressions", [])
    assert all(expression["operator"] == "In" for expression in expressions)
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(expression["key"]) in expression["values"] for expression in expressions
    )


def names(entry, peer):
    assert "ipBlock" not in entry
    if "namespaceSelector" in entry:
        is_within = selects(entry["namespaceSelector"], peer.namespace or {})
    else:
        is_within = peer.namespace is None
    return is_within and selects(entry.get("podSelector", {}), peer.labels)


def lets(policies, direction, pod, other, port):
    side = {"Ingress": "from", "Egress": "to"}[direction]
    specs = [
        spec
        for spec in (policy["spec"] for policy in policies)
        if pod.namespace is None
        and direction in spec["policyTypes"]
        and selects(spec["podSelector"], pod.labels)
    ]
    return not specs or any(
        (not rule.get(side) or any(names(entry, other) for entry in rule[side]))
        and (not rule.get("ports") or port in rule["ports"])
        for spec in specs
        for rule in spec.get(direction.lower(), [])
    )


def allows(policies, source, target, number, protocol="TCP"):
    port = {"port": number, "protocol": protocol}
    return lets(policies, "Egress", source, target, port) and lets(
        policies, "Ingress", target, source, port
    )


def allowed_flows(policies, sources, targets):
    """(source, target, port) for each port that a policy names, and 1 for all the rest."""
    ports = {1} | {
        port["port"]
        for policy in policies
        for rule in policy["spec"].get("ingress", []) + policy["spec"].get("egress", [])
        for port in rule.get("ports", [])
    }
    return {
        (source, target, port)
        for source in sources
        for target in targets
        for port in ports
        if allows(policies, sources[source], targets[target], port)
    }


def peers_of(pods):
    return {pod["metadata"]["labels"][COMPONENT]: Peer(pod["metadata"]["labels"]) for pod in pods}
