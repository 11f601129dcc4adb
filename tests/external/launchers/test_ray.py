"""The emitted bundles in a real Ray, on nodes with declared GPUs."""

import json

import pytest
import ray
from ray.cluster_utils import Cluster
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from tests.support.cluster import prepare_for_ray
from tests.support.plans import emit, plan


@pytest.fixture(scope="module", autouse=True)
def _two_nodes(tmp_path_factory):
    prepare_for_ray(tmp_path_factory.mktemp("home"))
    node = {
        "num_cpus": 16,
        "num_gpus": 4,
        "node_ip_address": "127.0.0.1",
        "object_store_memory": 1 << 27,
    }
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
        yield
    finally:
        ray.shutdown()
        cluster.shutdown()


@pytest.mark.parametrize(
    "flags",
    [
        "--tp 2",
        "--tp 2 --engines 3",
        "--tp 8 --mode generate",
        "--tp 4 --mode colocate",
        "--split even --gpus-per-worker 0.5 --ratio 2 --judge-gpus 1",
    ],
)
def test_every_worker_is_scheduled_in_its_bundle(flags):
    @ray.remote(num_cpus=1)
    class Worker:
        def where(self):
            return ray.get_runtime_context().get_node_id(), ray.get_gpu_ids()

    flags += " --nodes 2 --gpus-per-node 4"
    emitted = json.loads(emit("ray", flags))
    group = ray.util.placement_group(emitted["bundles"], emitted["strategy"])
    assert group.wait(120)
    actors = [
        Worker.options(
            num_gpus=worker["num_gpus"],
            scheduling_strategy=PlacementGroupSchedulingStrategy(group, worker["bundle"]),
        ).remote()
        for worker in emitted["workers"]
    ]
    found = ray.get([actor.where.remote() for actor in actors], timeout=240)
    ray.util.remove_placement_group(group)

    made = plan(flags)
    pairs = {
        (worker["node"], node) for worker, (node, _) in zip(made["workers"], found, strict=True)
    }
    assert len(pairs) == len({node for _, node in pairs}) == 2
    assert len({(node, gpu) for node, gpus in found for gpu in gpus}) == 8 - made["idle_gpus"]
