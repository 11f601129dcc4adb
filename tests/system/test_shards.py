"""Several files, or a directory of shards, in place of one file."""

import gzip
import json
import resource

import pytest

from tests.support.command import boxed, json_lines, read_json_lines, run
from tests.support.rollouts import sums

RIGHT = json_lines([boxed("1", "1")])


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        (tmp_path / "data").mkdir(exist_ok=True)
        for name, content in files.items():
            path = tmp_path / "data" / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "data"

    return folder


MIXED = {
    "shard-1.csv": "\ufeffgold;response\r\n1;\\boxed{1}\r\n",
    "shard-2.tsv": "response\tanswer\n\\boxed{2}\t2\n".encode("utf-16"),
    "shard-3.json": "[]",
    "shard-4.csv": "gold,response\n",
    "shard-9.json": json.dumps([boxed("3", "3")], indent=1),
    "shard-10.jsonl.gz": gzip.compress(f"\n{json.dumps(boxed('4', '4'))}\nnonsense".encode()),
    "shard-11.jsonl": json.dumps(boxed("5", "5")),
    "README.md": "# Sums",
    "_SUCCESS": "",
    ".shard-1.csv.crc": b"crc\0",
    ".cache/lock": "",
}


@pytest.mark.parametrize("is_remote", [False, True])
def test_each_shard_has_its_own_format_and_lines(folder, cluster, is_remote):
    flags = ["--url", cluster.start("serve").url] if is_remote else []
    process = run("score", "data", *flags, cwd=folder(MIXED).parent)
    results = read_json_lines(process.stdout)
    assert [(each["id"], each["extracted"], each["file"], each["line"]) for each in results] == [
        (0, "1", "data/shard-1.csv", 2),
        (1, "2", "data/shard-2.tsv", 2),
        (2, "3", "data/shard-9.json", 2),
        (3, "4", "data/shard-10.jsonl.gz", 2),
        (4, None, "data/shard-10.jsonl.gz", 3),
        (5, "5", "data/shard-11.jsonl", 1),
    ]
    assert [each["reward"] for each in results] == [1, 1, 1, 1, None, 1]
    assert results[4]["reason"].startswith("data/shard-10.jsonl.gz: line 3: ")
    assert results[4]["reason"] in process.stderr.decode()


def test_files_are_read_in_the_order_given(folder):
    data = folder({"train.jsonl": RIGHT, "test.jsonl": RIGHT})
    results = read_json_lines(
        run("score", "train.jsonl", "-", "test.jsonl", cwd=data, stdin=RIGHT).stdout
    )
    assert [each["file"] for each in results] == ["train.jsonl", "standard input", "test.jsonl"]
    assert not {"file", "line"} & set(json.loads(run("score", data / "test.jsonl").stdout))


def test_findings_name_the_file(folder):
    data = folder({"0.jsonl": RIGHT, "1.jsonl": RIGHT + json_lines([boxed("", "1")])})
    for command in (["audit"], ["diff", "--against=exact", "-o", "-"]):
        process = run(*command, "data/", cwd=data.parent)
        last = read_json_lines(process.stdout)[-1]
        assert (last["id"], last["file"], last["line"]) == (2, "data/1.jsonl", 2)
    assert b"  data/1.jsonl: line 2" in process.stderr


@pytest.mark.parametrize(
    "names",
    [
        ["train-00000-of-00002-a09b74b3ef9c3b56.jsonl", "train-00001-of-00002-fe12cd.jsonl"],
        [
            "part-00000-0c1f4b9e-abcd-4c1e-9a7b-5d2f0e8a6c31-c000.json",
            "part-00001-77e0a2d4-12f0-4fff-b001-deadbeefcafe-c000.json",
        ],
        ["part-00009", "part-00010"],
        ["c4-train.099.json.gz", "c4-train.100.json.gz"],
    ],
)
def test_names_of_one_set(folder, names):
    data = folder(dict.fromkeys(names, RIGHT))
    results = read_json_lines(run("score", data).stdout)
    assert [each["file"] for each in results] == [str(data / name) for name in names]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train-0.jsonl", "test-0.jsonl"], "test-0.jsonl and train-0.jsonl, which are not shards"),
        (["gsm8k.train.jsonl", "gsm8k.test.jsonl"], "not shards of one set"),
        (["samples.jsonl", "summary.json"], "not shards of one set"),
        (["0.jsonl", "1.jsonl.tmp"], "not shards of one set"),
        (["0.jsonl", "1.jsonl", "1.jsonl.gz"], "the same rows twice"),
        (["a-0-of-3.jsonl", "a-2-of-3.jsonl"], "holds 2 shards, but a-0-of-3.jsonl is one of 3"),
        (["0.jsonl", "1/0.jsonl"], "holds 1, which is a directory"),
        (["README.md"], "has no files of rows"),
    ],
)
def test_an_ambiguous_directory_is_refused(folder, names, message):
    process = run("score", folder(dict.fromkeys(names, RIGHT)))
    assert (process.returncode, process.stdout) == (1, b"")
    assert message in process.stderr.decode()


@pytest.mark.parametrize(
    "arguments",
    [
        "score data -o data/2.jsonl",
        "score data -o data/1.jsonl",
        "score data -o link/0.jsonl",
        "score data/0.jsonl data/1.jsonl -o data/1.jsonl",
        "diff data --against exact -o data/2.jsonl",
        "rollout data --engine 127.0.0.1:1 -o data/jobs/first",
        "rollout data --engine 127.0.0.1:1 -o data",
        "rollout data --engine 127.0.0.1:1 -o job --sft data/2.jsonl",
    ],
)
def test_no_output_goes_among_the_input(folder, tmp_path, arguments):
    data = folder({"0.jsonl": RIGHT})
    (tmp_path / "blob").write_text(RIGHT)
    (data / "1.jsonl").symlink_to(tmp_path / "blob")
    (tmp_path / "link").symlink_to(data)
    process = run(*arguments.split(), cwd=tmp_path)
    assert process.returncode == 2
    assert b"taken for input" in process.stderr or b"is the input file" in process.stderr
    assert [path.read_text() for path in data.iterdir()] == [RIGHT] * 2


def test_nor_does_standard_output(folder):
    data = folder({"0.jsonl": RIGHT})
    with (data / "1.jsonl").open("wb") as output:
        assert b"taken for input" in run("audit", data, stdout=output).stderr


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"0": RIGHT, "1": gzip.compress(RIGHT.encode())[:-9]}, "data/1: the gzip data is cut"),
        ({"0": RIGHT, "1": "a,b\n1,2\n"}, "data/1: "),
        ({"0": RIGHT, "1": ""}, "data/1 is empty, as after a failed export"),
        ({"part-0": "", "part-1": "\n"}, "has no rows, nor has any other file"),
    ],
)
def test_a_failure_leaves_no_output(folder, tmp_path, files, message):
    process = run("score", folder(files), "-o", tmp_path / "out")
    assert process.returncode == 1
    assert message in process.stderr.decode()
    assert not (tmp_path / "out").exists()


def test_a_missing_file_is_noticed_before_any_is_read(folder):
    process = run("score", "0.jsonl", "1.jsonl", cwd=folder({"0.jsonl": RIGHT}))
    assert (process.returncode, process.stdout) == (1, b"")
    assert b"cannot open 1.jsonl" in process.stderr


def test_ten_thousand_shards_need_few_open_files(folder):
    files = {f"{n}.jsonl": json_lines([boxed(str(n), str(n))]) for n in range(10_000)}
    data = folder(files)
    for operands in ["."], files:
        process = run(
            "score",
            *operands,
            cwd=data,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)),
        )
        results = [(each["id"], each["extracted"]) for each in read_json_lines(process.stdout)]
        assert results == [(n, str(n)) for n in range(10_000)]


def test_prompts_are_printed_as_a_manager_takes_them(folder):
    data = folder({"1.csv": "answer,question\n4,2+2?\n", "2.jsonl": '{"prompt": "", "gold": 1}'})
    assert read_json_lines(run("prompts", "data", cwd=data.parent).stdout) == [
        {"id": 0, "prompt": "2+2?", "ground_truth": "4"},
        {
            "id": 1,
            "prompt": None,
            "ground_truth": 1,
            "unusable": "data/2.jsonl: line 1: the prompt is empty",
        },
    ]


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_rollout_is_the_same_job_however_its_rows_are_split(
    folder, engines, cluster, tmp_path, is_remote
):
    rows = [{key: value for key, value in row.items() if key != "id"} for row in sums(12)]
    data = folder({f"part-{n}.jsonl": json_lines([row]) for n, row in enumerate(rows)})
    flags = ["--engine", engines.start().url, "-o", tmp_path / "out"]
    flags += ["--url", cluster.start("serve").url] if is_remote else []
    assert run("rollout", data, *flags).returncode == 0
    samples = (tmp_path / "out/samples.jsonl").read_text()
    assert [(each["prompt_id"], each["prompt"]) for each in read_json_lines(samples)] == [
        (n, row["prompt"]) for n, row in enumerate(rows)
    ]
    for operand in data, "-":
        assert run("rollout", operand, *flags, stdin=json_lines(rows)).returncode == 0
        assert (tmp_path / "out/samples.jsonl").read_text() == samples
    (data / "part-0.jsonl").unlink()
    assert b"Give another -o" in run("rollout", data, *flags).stderr


def test_a_rollouts_errors_name_the_file(folder, engines, tmp_path):
    folder({"0.jsonl": json_lines(sums(1)), "1.jsonl": '{"prompt": "", "gold": 1}'})
    flags = ["data", "--engine", engines.start().url]
    said = run("rollout", *flags, "-o", "out", cwd=tmp_path).stderr
    assert b"data/1.jsonl: line 1: the prompt is empty" in said
    said = run("rollout", *flags, "-o", "mixed", "--groups=1", "--mix=a=1", cwd=tmp_path).stderr
    assert b"data/0.jsonl: line 1: the row has no data_source" in said
