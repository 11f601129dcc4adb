"""Runs the API server's pods in Docker, in place of a kubelet.

A field that it cannot honour fails the test, so that the manifests cannot drift from what is run.
"""

import base64
import functools
import http.client
import os
import re
import ssl

from tests.external.deploy.networks import connections, state_of
from tests.external.deploy.stack import output
from tests.external.kubernetes.policy import COMPONENT, selects

POD_FIELDS = {"containers", "volumes", "securityContext", "terminationGracePeriodSeconds"}
POD_FIELDS |= {"hostname", "dnsConfig", "enableServiceLinks", "automountServiceAccountToken"}
CLUSTER_FIELDS = {"nodeName", "nodeSelector", "tolerations", "topologySpreadConstraints"}
CLUSTER_FIELDS |= {"serviceAccount", "serviceAccountName", "subdomain", "dnsPolicy"}
CLUSTER_FIELDS |= {"schedulerName", "priority", "preemptionPolicy", "restartPolicy"}
CONTAINER_FIELDS = {"name", "image", "imagePullPolicy", "command", "env", "envFrom", "ports"}
CONTAINER_FIELDS |= {"startupProbe", "livenessProbe", "readinessProbe", "resources"}
CONTAINER_FIELDS |= {"securityContext", "volumeMounts"}
CONTAINER_FIELDS |= {"terminationMessagePath", "terminationMessagePolicy"}
UNITS = {"": 1, "m": 1e-3, "Mi": 2**20, "Gi": 2**30}


def amount(quantity):
    number, unit = re.fullmatch(r"(\d+)(\D*)", quantity).groups()
    return int(number) * UNITS[unit]


def security_flags(pod, container):
    pod, container = dict(pod), dict(container)
    assert pod.pop("seccompProfile") == {"type": "RuntimeDefault"}  # Docker's default, too.
    assert pod.pop("runAsNonRoot")
    assert pod.pop("fsGroupChangePolicy")
    flags = [
        f"--user={pod.pop('runAsUser')}:{pod.pop('runAsGroup')}",
        f"--group-add={pod.pop('fsGroup')}",
        f"--read-only={container.pop('readOnlyRootFilesystem')}",
        f"--security-opt=no-new-privileges:{not container.pop('allowPrivilegeEscalation')}",
    ]
    assert container == {"capabilities": {"drop": ["ALL"]}}
    assert not pod
    return [*flags, "--cap-drop=ALL"]


def limit_flags(resources):
    memory = amount(resources["limits"]["memory"])
    return [
        f"--cpu-shares={int(1024 * amount(resources['requests']['cpu']))}",
        "--cpu-period=100000",
        f"--cpu-quota={int(100000 * amount(resources['limits']['cpu']))}",
        f"--memory={memory}",
        f"--memory-swap={memory}",
    ]


class Pod:
    def __init__(self, manifest, container):
        self.manifest = manifest
        self.container = container
        self.name = manifest["metadata"]["name"]
        self.kind = manifest["metadata"]["labels"][COMPONENT]
        self.address = manifest["status"]["podIP"]
        [self.spec] = manifest["spec"]["containers"]

    def port(self, name):
        [number] = [port["containerPort"] for port in self.spec["ports"] if port["name"] == name]
        return number

    def passes(self, probe):
        """As a kubelet does: with no token or certificate, and trusting any server."""
        get = self.spec[f"{probe}Probe"]["httpGet"]
        connect = {
            "HTTP": http.client.HTTPConnection,
            "HTTPS": functools.partial(
                http.client.HTTPSConnection, context=ssl._create_unverified_context()
            ),
        }[get["scheme"]]
        timeout = self.spec[f"{probe}Probe"]["timeoutSeconds"]
        connection = connect(self.address, self.port(get["port"]), timeout=timeout)
        try:
            connection.request("GET", get["path"])
            return 200 <= connection.getresponse().status < 400
        except OSError:
            return False
        finally:
            connection.close()

    def stop(self):
        """Gives the exit status."""
        grace = self.manifest["spec"]["terminationGracePeriodSeconds"]
        output("docker", "stop", "-t", str(grace), self.container)
        return state_of(self.container)["ExitCode"]


class DockerPods:
    def __init__(self, release, image, bridge, directory):
        self.release = release
        self.image = image
        self.network, self.subnet = bridge
        self.directory = directory
        self.started = []

    def start(self, pod, node, *device_flags):
        address = f"{self.subnet}.{len(self.started) + 2}"
        pod = self.release.place(pod, node, podIP=address, hostIP=f"{self.subnet}.1")
        name, spec = pod["metadata"]["name"], pod["spec"]
        [container] = spec["containers"]
        assert set(spec) <= POD_FIELDS | CLUSTER_FIELDS
        assert set(container) <= CONTAINER_FIELDS
        assert not spec["enableServiceLinks"]
        assert not spec["automountServiceAccountToken"]
        started = Pod(pod, f"{self.network}-{name}-{len(self.started)}")
        output(
            "docker",
            "create",
            f"--name={started.container}",
            f"--hostname={spec.get('hostname', name)}",
            f"--network={self.network}",
            f"--ip={address}",
            "--no-healthcheck",
            *(f"--dns-option={o['name']}:{o['value']}" for o in spec["dnsConfig"]["options"]),
            *(f"--network-alias={service}" for service in self.services_of(started)),
            *(f"--env={key}={value}" for key, value in self.environment(pod).items()),
            *security_flags(spec["securityContext"], container["securityContext"]),
            *limit_flags(container["resources"]),
            *(self.mount_flag(pod, mount) for mount in container["volumeMounts"]),
            *device_flags,
            f"--entrypoint={container['command'][0]}",
            self.image,
            *container["command"][1:],
        )
        self.started.append(started)
        output("docker", "start", started.container)
        return started

    def services_of(self, pod):
        """An alias maps no port, and is there before the pod is ready."""
        for service in self.release.get("services"):
            spec = service["spec"]
            if selects({"matchLabels": spec["selector"]}, pod.manifest["metadata"]["labels"]):
                assert all(port["port"] == pod.port(port["targetPort"]) for port in spec["ports"])
                if spec.get("publishNotReadyAddresses"):
                    yield service["metadata"]["name"]

    def environment(self, pod):
        [container] = pod["spec"]["containers"]
        variables = {}
        for source in container["envFrom"]:
            variables |= self.release.get("configmap", source["configMapRef"]["name"])["data"]
        for entry in container["env"]:
            if "valueFrom" in entry:
                path = entry["valueFrom"]["fieldRef"]["fieldPath"].split(".")
                value = functools.reduce(dict.__getitem__, path, pod)
            else:
                value = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], entry["value"])
            variables[entry["name"]] = value
        return variables

    def mount_flag(self, pod, mount):
        """The files are root's, and the pod reaches them through its fsGroup."""
        [volume] = [each for each in pod["spec"]["volumes"] if each["name"] == mount["name"]]
        group = pod["spec"]["securityContext"]["fsGroup"]
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        assert claim or "secret" in volume or "emptyDir" in volume
        folder = self.directory / (claim or f"{pod['metadata']['uid']}-{mount['name']}")
        folder.mkdir(exist_ok=True)
        os.chown(folder, 0, group)
        folder.chmod(0o2770)
        if secret := volume.get("secret"):
            data = self.release.get("secret", secret["secretName"])["data"]
            for item in secret["items"]:
                (folder / item["path"]).write_bytes(base64.b64decode(data[item["key"]]))
                (folder / item["path"]).chmod(secret["defaultMode"])
        return f"--volume={folder}:{mount['mountPath']}:{'ro' if mount.get('readOnly') else 'rw'}"

    def flows(self):
        """(client, server, port), by kind. This host, which is also the kubelet, is left out."""
        kinds = {pod.address: pod.kind for pod in self.started}
        return {
            (kinds.get(client, client), kinds.get(server, server), port)
            for pod in self.started
            if state_of(pod.container)["Running"]
            for client, server, port in connections(pod.container)
            if client != f"{self.subnet}.1"
        }

    def close(self):
        for pod in self.started:
            print(pod.name, output("docker", "logs", "--tail=20", pod.container))
            output("docker", "rm", "--force", pod.container)
