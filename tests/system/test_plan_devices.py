"""Every worker's ranks, devices and ports. The named reports are faults met elsewhere."""

import pytest

from tests.support.plans import attempt, emit, layout, plan, refusal, workers

UUIDS = [f"GPU-{digit * 8}-34ab-a064-c37c-7a4f75601cc5" for digit in "c1a7"]
MIG_IDS = ["MIG-377e0049-554c-540b-93c6-d0976f8426cb", f"MIG-{UUIDS[0]}/1/2"]


def visible(worker):
    return worker["env"]["CUDA_VISIBLE_DEVICES"].split(",")


def device_ids(made):
    """The trainers'. Each worker's must point at its own GPU."""
    for worker in made["workers"]:
        assert visible(worker)[worker["device_id"]] == worker["gpus"][0]
    return [worker["device_id"] for worker in workers(made, "trainer")]


def test_a_worker_in_full():
    made = plan("--hosts a,b,c --gpus-per-node 2 --ratio 0.5")
    assert made["workers"][3] == {
        "role": "trainer",
        "node": 1,
        "rank": 3,
        "local_rank": 1,
        "node_rank": 1,
        "gpus": ["1"],
        "device_id": 1,
        "master_addr": "a",
        "master_port": 29500,
        "env": {
            "CUDA_VISIBLE_DEVICES": "0,1",
            "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
            "MASTER_ADDR": "a",
            "MASTER_PORT": "29500",
            "WORLD_SIZE": "4",
            "LOCAL_WORLD_SIZE": "2",
            "GROUP_RANK": "1",
            "NODE_RANK": "1",
            "RANK": "3",
            "LOCAL_RANK": "1",
            "ROLLYARD_DEVICE_ID": "1",
        },
    }
    assert made["warnings"] == []


def test_ray_lightning_192_a_worker_with_two_gpus_starts_at_every_other_device():
    made = plan("--nodes 2 --gpus-per-node 6 --mode train --gpus-per-worker 2")
    assert device_ids(made) == [0, 2, 4, 0, 2, 4]
    assert layout(made, "trainer")[:3] == ["0:0,1", "0:2,3", "0:4,5"]


@pytest.mark.parametrize(
    ("share", "expected"), [(0.5, [0, 0, 1, 1]), (0.3, [0, 0, 0, 1, 1, 1]), (0.75, [0, 1])]
)
def test_ray_lightning_124_fractions_share_a_device_and_are_warned_of(share, expected):
    flags = f"--visible-devices 6,3 --mode train --gpus-per-worker {share}"
    assert device_ids(plan(flags)) == expected
    assert (b"which NCCL refuses" in attempt(flags).stderr) == (share <= 0.5)


def test_ray_lightning_236_uuids_are_compared_as_text():
    made = plan("--mode train --visible-devices", ",".join(UUIDS))
    assert device_ids(made) == [0, 1, 2, 3]
    assert all(visible(worker) == UUIDS for worker in made["workers"])


def test_ray_43314_uuids_reach_engines_and_bundles_whole():
    flags = f"--tp 2 --visible-devices {','.join(UUIDS)}"
    assert visible(workers(plan(flags), "engine")[0]) == UUIDS[2:]
    assert '{"GPU": 4, "CPU": 3}' in emit("ray", flags)


def test_vllm_41848_a_mig_id_is_kept_and_old_vllm_is_warned_of():
    flags = f"--mode generate --visible-devices {','.join(MIG_IDS)}"
    assert [visible(worker) for worker in plan(flags)["workers"]] == [[id] for id in MIG_IDS]
    process = attempt(flags, "--emit=vllm")
    assert f"CUDA_VISIBLE_DEVICES={MIG_IDS[0]} vllm serve" in process.stdout.decode()
    assert b"older vLLM" in process.stderr
    assert "--tp 2 cannot run on MIG devices" in refusal(flags, "--tp=2")
    assert "across MIG devices" in plan(flags, "--mode=train")["warnings"][0]


@pytest.mark.parametrize("listed", ["4,5,6,7", "7, 2, 10, 5"])
def test_slime_111_lists_need_not_start_at_0_or_be_in_order(listed):
    ids = listed.replace(" ", "").split(",")
    made = plan("--tp 2 --visible-devices", listed)
    assert device_ids(made) == [0, 1]
    assert [visible(worker) for worker in made["workers"]] == [ids[:2], ids[:2], ids[2:]]


def test_slime_180_engines_start_after_the_trainers():
    flags = "--gpus-per-node 8 --tp 2 --engines 3"
    made = plan(flags)
    assert layout(made, "trainer") == ["0:0", "0:1"]
    assert layout(made, "engine") == ["0:2,3", "0:4,5", "0:6,7"]
    assert "--actor-num-gpus-per-node 2 --rollout-num-gpus 6 " in emit("slime", flags)


def test_slime_2373_engines_that_start_in_mid_node_have_their_own_host():
    flags = "--hosts 10.0.0.1,10.0.0.2 --gpus-per-node 8 --tp 4 --engines 3"
    made = plan(flags)
    assert layout(made, "engine") == ["0:4,5,6,7", "1:0,1,2,3", "1:4,5,6,7"]
    hosts = [worker["master_addr"] for worker in workers(made, "engine")]
    assert hosts == ["10.0.0.1", "10.0.0.2", "10.0.0.2"]
    assert b"start in mid-node" in attempt(flags, "--emit=slime").stderr


def test_slime_2012_an_engine_across_nodes_meets_on_its_own_first_node():
    made = plan("--hosts a,b,c,d,e --gpus-per-node 4 --tp 8 --engines 2")
    assert [
        (worker["node"], worker["server"]["index"], worker["node_rank"], worker["master_addr"])
        for worker in workers(made, "engine")
    ] == [(1, 0, 0, "b"), (2, 0, 1, "b"), (3, 1, 0, "d"), (4, 1, 1, "d")]


def test_verl_1096_no_two_ranks_are_on_one_gpu():
    made = plan("--nodes 2 --gpus-per-node 8 --mode train")
    assert len(set(layout(made, "trainer"))) == 16
    assert [made["workers"][rank]["node"] for rank in (1, 9)] == [0, 1]
    assert "lists 1 twice" in refusal("--visible-devices 0,1,2,1", status=2)


@pytest.mark.parametrize("listed", ["", "-1", "NoDevFiles", "0,,1", "0,00", "0 1", "GPU-", "0;id"])
def test_a_list_that_names_no_gpu_is_refused(listed):
    assert "names no GPU" in refusal("", f"--visible-devices={listed}", status=2)


def test_a_list_must_be_long_enough_and_may_be_longer():
    assert "lists only 2" in refusal("--gpus-per-node 4 --visible-devices 0,1", status=2)
    assert plan("--gpus-per-node 2 --visible-devices 3,2,1")["nodes"][0]["gpus"] == ["3", "2"]


def test_nodes_on_one_host_get_different_ports():
    made = plan("--hosts h,h --gpus-per-node 2 --mode colocate --base-port 4000")
    ports = [made["workers"][0]["master_port"]]
    for worker in workers(made, "engine"):
        ports += [worker["master_port"], worker["server"]["port"], worker["server"]["nccl_port"]]
    assert ports == list(range(4000, 4013))


def test_invented_addresses_are_warned_of():
    assert plan("--gpus-per-node 2")["workers"][0]["master_addr"] == "127.0.0.1"
    assert b"state --hosts" in attempt("--nodes 2 --gpus-per-node 2").stderr
    assert b"two nodes have the address a" in attempt("--hosts a,a --gpus-per-node 2").stderr
    assert b"reach a node at localhost" in attempt("--hosts localhost,b --gpus-per-node 2").stderr
    assert "no host name" in refusal("--hosts a:22 --gpus-per-node 2", status=2)


def test_a_preset_list_that_the_flags_pass_over_is_warned_of():
    preset = {"CUDA_VISIBLE_DEVICES": "4,5"}
    assert b"counts GPUs from 0" in attempt("--gpus-per-node 2", environment=preset).stderr
    assert attempt("--visible-devices 4,5", environment=preset).stderr == b""
