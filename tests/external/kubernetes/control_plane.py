"""A real etcd, API server and controller manager on loopback, with no nodes."""

import contextlib
import json
import os
import subprocess
import uuid

import yaml

from tests.external.deploy.stack import output
from tests.support.cluster import ROOT, eventually, free_ports

PROGRAMS = ROOT / os.environ.get("KUBERNETES_BIN", "build/kubernetes/bin")
MANIFESTS = ROOT / "deploy/kubernetes"
COMPONENTS = sorted(folder.name for folder in (MANIFESTS / "components").iterdir())
CONTROLLERS = "deployment,replicaset,statefulset,disruption,horizontalpodautoscaling"


class ControlPlane:
    def __init__(self, directory):
        self.directory = directory
        self.config = directory / "kubeconfig"
        self.processes = []

    def launch(self, program, *flags):
        with (self.directory / f"{program}.log").open("w") as log:
            self.processes.append(
                subprocess.Popen([PROGRAMS / program, *flags], stderr=log, cwd=self.directory)
            )

    def start(self):
        etcd, port, token = free_ports(), free_ports(), uuid.uuid4().hex
        clients, peers = f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{etcd + 1}"
        (self.directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        output("openssl", "genrsa", "-out", self.directory / "accounts.key", "2048")
        self.write_config(port, token)
        self.launch(
            "etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
        )
        self.launch(
            "kube-apiserver",
            f"--etcd-servers={clients}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={port}",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/16",
        )
        eventually(self.is_ready, 300)
        self.launch(
            "kube-controller-manager",
            f"--kubeconfig={self.config}",
            f"--controllers={CONTROLLERS}",
            "--secure-port=0",
            "--leader-elect=false",
        )

    def write_config(self, port, token):
        server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self.config.write_text(yaml.safe_dump(config))

    def is_ready(self):
        assert all(each.poll() is None for each in self.processes), f"see {self.directory}"
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.processes[-1].wait(1)
        return self.attempt("get", "--raw=/readyz").returncode == 0

    def attempt(self, *arguments, given=None):
        own = [f"--kubeconfig={self.config}", f"--cache-dir={self.directory}/cache"]
        return subprocess.run(
            [PROGRAMS / "kubectl", *own, "--warnings-as-errors", *arguments],
            input=json.dumps(given),
            capture_output=True,
            text=True,
            timeout=120,
        )

    def stop(self):
        for process in reversed(self.processes):
            process.kill()
            process.wait()


class Release:
    """The base with these components, in a namespace of its own, as a user's overlay makes it."""

    def __init__(self, plane, components=()):
        self.plane = plane
        self.namespace = f"rollyard-{uuid.uuid4().hex[:8]}"
        self.overlay = plane.directory / self.namespace
        self.overlay.mkdir()
        manifests = os.path.relpath(MANIFESTS, self.overlay)
        self.kustomization = {
            "namespace": self.namespace,
            "resources": [f"{manifests}/base"],
            "components": [f"{manifests}/components/{name}" for name in components],
        }
        self.apply()

    def apply(self, **more):
        (self.overlay / "kustomization.yaml").write_text(yaml.safe_dump(self.kustomization | more))
        self.kubectl("apply", "--server-side", "--validate=strict", f"--kustomize={self.overlay}")

    def attempt(self, *arguments, given=None):
        return self.plane.attempt(f"--namespace={self.namespace}", *arguments, given=given)

    def kubectl(self, *arguments, given=None):
        done = self.attempt(*arguments, given=given)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *what):
        found = json.loads(self.kubectl("get", *what, "--output=json"))
        return found.get("items", found)

    def pods(self, kind):
        return self.get("pods", f"--selector=app.kubernetes.io/component={kind}")

    def await_pods(self):
        """One of each, and the autoscaler's least number of verifiers."""
        return eventually(lambda: len(pods := self.get("pods")) == 5 and pods, 120)

    def place(self, pod, node, **status):
        """Does the part of Kubernetes' scheduler, and says what a kubelet would."""
        name = pod["metadata"]["name"]
        binding = {"kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}
        self.post(name, "binding", binding | {"apiVersion": "v1"}).check_returncode()
        change = json.dumps({"status": {"phase": "Running"} | status})
        self.kubectl("patch", "pod", name, "--subresource=status", f"--patch={change}")
        return self.get("pod", name)

    def post(self, pod, subresource, body):
        path = f"/api/v1/namespaces/{self.namespace}/pods/{pod}/{subresource}"
        return self.attempt("create", f"--raw={path}", "--filename=-", given=body)
