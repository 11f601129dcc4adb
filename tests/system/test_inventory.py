"""GPUs as NVML shows them, through a stand-in, and as a file describes them."""

import json

import pytest

from tests.support.cluster import ROOT, eventually
from tests.support.command import run
from tests.support.plans import emit, layout, plan, refusal, split_of, stand_in, workers

FROM_FILE = "--inventory -"


def detected(environment):
    [node] = json.loads(run("inventory", environment=environment).stdout)["nodes"]
    return node


def test_no_driver_means_no_gpus():
    node = detected({"LD_LIBRARY_PATH": str(ROOT / "build/fake-gpu")})
    assert node["gpus"] == []
    assert node["cpus"] >= 1
    assert node["memory_bytes"] > 1 << 20


@pytest.mark.parametrize(
    ("nvlink", "row"),
    [
        ("", "X PIX NODE NODE SYS SYS"),
        ("switch", "X" + " NV18" * 5),
        ("bridges", "X PIX NODE NV4 SYS SYS"),
    ],
)
def test_links(nvlink, row):
    node = detected(stand_in("abcdef", nvlink))
    assert node["links"][0] == row
    assert node["gpus"][5] == {"id": "5", "name": "Stand-in", "memory_bytes": 80 << 30}


@pytest.mark.parametrize(
    ("gpus", "listed", "ids"),
    [
        ("a!c", None, ["0", "2"]),
        ("aB", None, ["0", "MIG-B1", "MIG-B2"]),
        ("abcd", "3, 1", ["3", "1"]),
        ("abcd", "GPU-c,GPU-a", ["GPU-c", "GPU-a"]),
        ("aB", "MIG-B2", ["MIG-B2"]),
        ("abcd", "2,-1,0", ["2"]),
        ("abcd", "", []),
    ],
)
def test_the_devices_are_those_that_cuda_would_show(gpus, listed, ids):
    preset = {} if listed is None else {"CUDA_VISIBLE_DEVICES": listed}
    assert [gpu["id"] for gpu in detected(stand_in(gpus, **preset))["gpus"]] == ids


def test_tp_groups_follow_nvlink_bridges_and_the_saved_inventory_plans_alike():
    machine = stand_in("abcdefgh", "bridges")
    made = plan("--tp 2", environment=machine)
    assert layout(made, "engine") == ["0:2,6", "0:3,7"]
    assert [worker["link"] for worker in workers(made, "engine")] == ["NV4", "NV4"]
    assert made["workers"][0]["env"]["CUDA_VISIBLE_DEVICES"] == "0,1,4,5"
    assert plan(f"--tp 2 {FROM_FILE}", stdin=run("inventory", environment=machine).stdout) == made

    made = plan("--mode train --gpus-per-worker 2", environment=machine)
    assert layout(made, "trainer") == ["0:0,4", "0:1,5", "0:2,6", "0:3,7"]
    assert [worker["device_id"] for worker in made["workers"]] == [0, 2, 4, 6]


@pytest.mark.parametrize("nvlink", ["", "switch"])
def test_trainers_keep_the_first_gpus_where_nothing_is_gained(nvlink):
    made = plan("--tp 2", environment=stand_in("abcdefgh", nvlink))
    assert layout(made, "engine") == ["0:4,5", "0:6,7"]


def test_services_report_their_nodes(cluster):
    cluster.start("scheduler", "--node=head")
    cluster.start("placement", "--node=head")
    manager = cluster.start("rollout-manager", "--node=head")
    for name, gpus in (("a", "wxyz"), ("b", "st")):
        flags = (f"--node={name}", f"--node-address={name}.example")
        cluster.start("reward-verifier", *flags, environment=stand_in(gpus, "bridges"))
    eventually(lambda: len(manager.request("GET", "/v1/inventory").json.get("nodes", [])) == 3)

    made = plan(f"--tp 2 --url {manager.url}")
    assert layout(made, "engine") == ["1:GPU-s,GPU-t"]
    assert [worker["master_addr"] for worker in made["workers"][3:]] == ["a.example", "b.example"]
    assert made["workers"][4]["link"] == "NV4"
    saved = run("inventory", "--url", manager.url).stdout
    assert plan(f"--tp 2 {FROM_FILE}", stdin=saved)["workers"] == made["workers"]


def test_uneven_nodes_and_mixed_types():
    text = (ROOT / "examples/cluster.yaml").read_text()
    made = plan(f"--tp 2 {FROM_FILE}", stdin=text)
    assert split_of(made) == (8, 7)
    assert made["idle_gpus"] == 1
    assert layout(made, "engine")[-3:] == ["2:0,2", "2:1,3", "3:4,5"]

    made = plan(f"--tp 2 --trainer-gpu a100 {FROM_FILE}", stdin=text)
    assert layout(made, "trainer") == ["2:0", "2:1", "2:2", "2:3"]
    assert "no GPU's name holds" in refusal(f"--trainer-gpu B200 {FROM_FILE}", stdin=text)
    assert "only 2 have 8 or more" in refusal(
        f"--nodes 3 --gpus-per-node 8 {FROM_FILE}", stdin=text
    )


def test_a_part_of_an_inventory_is_picked_by_type_or_by_host():
    flags = f"--inventory {ROOT}/examples/cluster.yaml"
    for choice, names in [
        ("--gpus-per-node 4 --trainer-gpu A100", ["bridged"]),
        ("--gpus-per-node 4 --trainer-gpu A100 --nodes 2", ["bridged", "h100-0"]),
        ("--hosts 10.0.0.7,h100-1", ["bridged", "h100-1"]),
    ]:
        assert [node["name"] for node in plan(f"{flags} {choice}")["nodes"]] == names
    assert "which is no node's name" in refusal(f"{flags} --hosts h200")
    assert "already named" in refusal(f"{flags} --hosts bridged,10.0.0.7")
    mixed = "[{gpus: [{name: x}, {name: x}, {name: y}, {name: y}]}]"
    assert plan(f"{FROM_FILE} --gpus-per-node 2 --trainer-gpu y", stdin=mixed)["nodes"][0][
        "gpus"
    ] == ["2", "3"]


def test_an_engine_never_mixes_types_on_a_node_or_across_nodes():
    mixed = "[{gpus: [{name: x}, {name: y}, {name: ' X '}, {name: y}]}]"
    flags = f"--mode generate {FROM_FILE}"
    assert layout(plan(flags, "--tp=2", stdin=mixed), "engine") == ["0:0,2", "0:1,3"]
    assert "E1  x + y\n" in emit("table", flags, "--tp=2", stdin=mixed)
    nodes = json.dumps([{"gpus": 1, "gpu_name": name} for name in "xyxy"])
    assert layout(plan(flags, "--tp=2", stdin=nodes), "engine") == ["0:0", "2:0", "1:0", "3:0"]


def test_visible_devices_pick_from_an_inventory():
    text = "[{gpus: [GPU-aa11, GPU-bb22, GPU-cc33]}]"
    made = plan(f"--visible-devices GPU-cc,GPU-aa11 {FROM_FILE}", stdin=text)
    assert made["nodes"][0]["gpus"] == ["GPU-cc33", "GPU-aa11"]
    assert "no free GPU has an id" in refusal(f"--visible-devices 0 {FROM_FILE}", stdin=text)


TOPOLOGY = """\
Nodes:
  - Name: a
    GPUs: 4
    Links: |2
      \tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity
      GPU0\t X \tSYS\tSYS\tNV2\tPIX\t0-15\t0
      GPU1\tSYS\t X \tNV2\tSYS\tSYS\t0-15\t0
      GPU2\tSYS\tNV2\t X \tSYS\tSYS\t16-31\t1
      GPU3\tNV2\tSYS\tSYS\t X \tSYS\t16-31\t1
      NIC0\tPIX\tSYS\tSYS\tSYS\t X

      Legend:
        X    = Self
        SYS  = Across sockets
        NV#  = Bonded links
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_pasted_output_of_nvidia_smi_as_people_save_it(encoding):
    text = TOPOLOGY.replace("\n", "\r\n").encode(encoding)
    made = plan(f"--tp 2 --mode generate {FROM_FILE}", stdin=text)
    assert layout(made, "engine") == ["0:1,2", "0:0,3"]


def test_the_pasted_rows_without_their_heading():
    lines = [line for line in TOPOLOGY.replace("|2", "|").splitlines() if "Affinity" not in line]
    assert layout(
        plan(f"--tp 2 --mode generate {FROM_FILE}", stdin="\n".join(lines)), "engine"
    ) == ["0:1,2", "0:0,3"]


def test_version_1_of_the_file_still_opens():
    made = plan("--tp 2 --inventory", ROOT / "tests/system/stored/inventory-v1.json")
    assert layout(made, "engine") == ["0:GPU-b,GPU-d"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "lists no nodes"),
        ("name,gpus\na,8\n", "line 1: expected YAML or JSON"),
        ("version: 2\nnodes: []", "line 1: it has format version 2, from a newer"),
        ("nodes:\n- name: a\n  gpu: 8", "line 3: gpu is not a node's key"),
        ("nodes:\n- gpus: 1\n- name: a", "line 3: this node has no gpus"),
        ("nodes:\n- gpus: -1", "line 2: gpus must be a whole number from 0 to 128"),
        ("nodes:\n- gpus: .nan", "line 2: gpus must be a whole number"),
        ("nodes:\n- gpus: 1\n  gpus: 2", "line 3: gpus is given twice"),
        ("[{gpus: 8, gpu_memory: 80}]", "such as 80GiB"),
        ("[{gpus: 128, count: 65536}]", "262144 GPUs"),
        ("[{gpus: 1, count: 2, address: h}]", "cannot have one address"),
        ("[{name: a, gpus: 1}, {name: a, gpus: 1}]", "two nodes have the name a"),
        ("[{name: 'a b', gpus: 1}]", "name must be letters"),
        ("[{gpus: [0, 1, 0]}]", "lists GPU 0 twice"),
        ("[{gpus: [GPU-a], count: 2}]", "both have GPU-a"),
        ("[{gpus: 1, address: 'h:22'}]", "without a port"),
        (TOPOLOGY.replace("|2", "|"), "Leave out the heading line"),
        ("[{gpus: [0, GPU-a]}]", "could be one GPU"),
        ("[{gpus: 2, links: [X NV1]}]", "there are 1 rows for 2 GPUs"),
        ("[{gpus: 2, links: [X NV1, NV2 X]}]", "row 2, column 1 differs"),
        ("[{gpus: 2, links: [X fast, SYS X]}]", 'row 1, column 2 is "fast"'),
        ("[&a {gpus: 2}, *a]", "aliases are not read"),
        ("grants: " + "[" * 100_000, "nested too deeply"),
        ("nodes: [", "invalid YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_place(text, words):
    message = refusal(FROM_FILE, stdin=text, status=2)
    assert message.startswith("--inventory")
    assert words in message


@pytest.mark.parametrize("text", [b"[{gpus: 2}]\0[{gpus: 2}]", b"# caf\xe9\n[{gpus: 2}]"])
def test_a_file_that_is_not_text_is_not_read_in_part(text):
    assert "is not UTF-8 text" in refusal(FROM_FILE, stdin=text)
