"""The package's command on Parquet files."""

import datetime
import decimal
import json
import shlex
import subprocess
import sys

import pytest
from rollyard import _parquet, _parquet_output
from rollyard._command import environment, program
from rollyard._prompt_files import read_prompts

from tests.support.command import read_json_lines

pa = pytest.importorskip("pyarrow", reason="reading Parquet needs pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


def verl_row(n):
    return {
        "data_source": "openai/gsm8k",
        "prompt": [{"role": "user", "content": f"What is {n}+1?"}],
        "reward_model": {"style": "rule", "ground_truth": str(n + 1)},
        "extra_info": {"index": n, "made": datetime.date(2025, 1, 1), "digest": b"\xff"},
        "images": [{"bytes": b"\x89PNG", "path": "a.png"}],
        "responses": [f"\\boxed{{{n + 1}}}", f"\\boxed{{{n}}}"],
        "scores": [1.0, 0.0],
    }


@pytest.fixture
def save(tmp_path):
    def save(rows, **settings):
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
        pq.write_table(table, tmp_path / "rows.parquet", **settings)
        return tmp_path / "rows.parquet"

    return save


@pytest.fixture
def run(capfd):
    def run(*arguments, status=0, **variables):
        command = [program(), *map(str, arguments)]
        assert subprocess.run(command, env=environment() | variables).returncode == status
        return capfd.readouterr()

    return run


def test_each_of_verls_responses_is_a_row_of_its_group(save, run):
    said = run("score", "--scorer", "math", save([verl_row(n) for n in range(600)]))
    results = [(result["id"], result["reward"]) for result in read_json_lines(said.out)]
    assert results == [(f"{n}/{k}", 1 - k) for n in range(600) for k in range(2)]
    assert "pass@2" in said.err


@pytest.mark.parametrize("kind", [None, pa.map_(pa.string(), pa.float64())], ids=["struct", "map"])
def test_a_rows_options(save, run, kind):
    options = pa.array([{"rel_tol": 0.01}, {"round": 2.0}, None], kind)
    table = pa.table({"response": ["\\boxed{999}"] * 3, "gold": ["1000"] * 3, "options": options})
    assert [each["reward"] for each in read_json_lines(run("score", save(table)).out)] == [1, 0, 0]


def test_what_the_program_is_given(save):
    with pq.ParquetFile(save([verl_row(0)])) as file:
        first, second = read_json_lines(b"".join(_parquet._lines(file, True, [], 0)))
    assert "images" not in first
    assert first["extra_info"] == {"index": 0, "made": "2025-01-01", "digest": None}
    assert (second["prompt"], second["data_source"]) == (verl_row(0)["prompt"], "openai/gsm8k")


@pytest.mark.parametrize(
    "gold",
    [
        pa.array([0.1], pa.float32()),
        pa.array([[3, 0.1]], pa.list_(pa.float32())),
        pa.array([decimal.Decimal("0.100")]),
        pa.array(["1/10"]).dictionary_encode(),
    ],
    ids=lambda gold: str(gold.type),
)
def test_a_gold_keeps_its_value(save, run, gold):
    chat = [{"role": "assistant", "content": "\\boxed{1/10}"}]
    said = run("score", save(pa.table({"responses": [chat], "answer": gold})))
    assert json.loads(said.out)["status"] == "correct"


def test_missing_responses_are_errors(save, run):
    rows = [{"responses": texts, "gold": "1"} for texts in (["\\boxed{1}"], [], None)]
    results = read_json_lines(run("score", save(rows), status=1).out)
    assert [result["reward"] for result in results] == [1, None, None]


def test_diff_pairs_each_response_with_its_earlier_reward(save, run):
    path = save([verl_row(0), verl_row(1) | {"scores": [1.0, 1.0]}])
    said = run("diff", path, "--against-column", "scores", "-o", "-")
    assert [change["id"] for change in read_json_lines(said.out)] == ["1/1"]


def test_audit_lists_a_gold_once(save, run):
    blank = verl_row(1) | {"reward_model": {"style": "rule", "ground_truth": ""}}
    said = run("audit", save([verl_row(0), blank]))
    assert [finding["id"] for finding in read_json_lines(said.out)] == [1]


@pytest.mark.parametrize(
    ("media", "none"), [({}, []), ({"images": b"PNG"}, None)], ids=["structs", "bytes"]
)
def test_rollout_takes_each_prompt_once(save, run, engines, tmp_path, media, none):
    path = save([verl_row(n) | ({"images": none} if n else media) for n in range(3)])
    run("rollout", path, "--engine", engines.start().url, "-o", tmp_path / "out", status=1)
    samples = read_json_lines((tmp_path / "out/samples.jsonl").read_text())
    assert [sample["ground_truth"] for sample in samples] == ["1", "2", "3"]
    assert ["images cannot be sent" in sample["reason"] for sample in samples] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("damage", ["cut", "late page"])
def test_a_damaged_file_leaves_the_old_output(save, run, tmp_path, damage):
    path = save([verl_row(n) for n in range(2000)], row_group_size=500, write_page_checksum=True)
    content = bytearray(path.read_bytes())
    page = pq.read_metadata(path).row_group(3).column(1).dictionary_page_offset
    content[page + 100] ^= 1
    path.write_bytes(content[:page] if damage == "cut" else content)
    output = tmp_path / "out.jsonl"
    output.write_text("old")
    assert f"cannot read {path} as Parquet" in run("score", path, "-o", output, status=1).err
    assert output.read_text() == "old"
    assert set(tmp_path.iterdir()) == {path, output}


@pytest.mark.parametrize("ending", ["", "{"])
def test_the_readers_death_is_not_taken_for_the_end(save, run, tmp_path, ending):
    rows = '{"response": "1", "gold": "1"}\n' + ending
    reader = shlex.join([sys.executable, "-c", f"input(); print({rows!r}, end='')"])
    flags = [save([verl_row(0)]), "-o", tmp_path / "out"]
    assert "has ended" in run("score", *flags, status=1, ROLLYARD_PARQUET_READER=reader).err
    assert not (tmp_path / "out").exists()


def test_shards_give_the_ids_and_groups_of_one_file(save, run, tmp_path):
    rows = [verl_row(n) for n in range(12)]
    table = pa.Table.from_pylist(rows)
    (tmp_path / "data").mkdir()
    for number, part in enumerate([table[:5], table[:0], table[5:]]):
        pq.write_table(part, tmp_path / f"data/train-{number:05}-of-00003-{number}ab9f.parquet")
    whole, sharded = run("score", save(rows)), run("score", tmp_path / "data")
    results = read_json_lines(sharded.out)
    assert [result.pop("file").rpartition("-")[2][0] for result in results] == [
        *"0" * 10,
        *"2" * 14,
    ]
    assert [result.pop("line") for result in results] == [*range(1, 11), *range(1, 15)]
    assert results == read_json_lines(whole.out)
    assert "over 12 groups" in sharded.err


def test_prompts_are_read_from_parquet_beside_other_formats(save, tmp_path):
    (tmp_path / "more.csv").write_bytes("gold,q\n7,café\n,none\n".encode("cp1252"))
    paths = [tmp_path / "more.csv", save([{"q": "2+2?", "answer": 4}]), tmp_path / "more.csv"]
    rows = list(read_prompts(paths, columns={"prompt": "q"}, encoding="cp1252"))
    assert [(row["id"], row["prompt"]) for row in rows] == list(
        enumerate(["café", None, "2+2?", "café", None])
    )
    assert rows[1]["unusable"].startswith(f"{paths[0]}: line 3: ")


def test_reading_prompts_fails_at_a_damaged_file(save, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    rows = read_prompts([save([{"prompt": "2+2?", "answer": 4}]), tmp_path / "cut.parquet"])
    assert next(rows) == {"id": 0, "prompt": "2+2?", "ground_truth": 4}
    with pytest.raises(ValueError, match=r"cannot read \S+cut.parquet as Parquet"):
        next(rows)
    with pytest.raises(ValueError, match="but not 'response'"):
        read_prompts(tmp_path, columns={"response": "text"})


def test_the_input_is_not_overwritten(save, run, tmp_path):
    path = save([verl_row(0)])
    (tmp_path / "link").symlink_to(path)
    for flags in (["-o", path], [f"--output={tmp_path / 'link'}"]):
        assert "is the input file" in run("score", *flags, path, status=2).err
    assert pq.read_metadata(path).num_rows == 1


def test_the_programs_own_refusal_is_passed_on(save, run):
    path = save([{"response": "word " * 100_000, "gold": "1"}])
    said = run("score", path, "--scorer", "nonsense", status=2)
    assert "nonsense" in said.err
    assert "Parquet" not in said.err


def test_without_pyarrow_it_says_what_to_install(save, run, tmp_path):
    (tmp_path / "pyarrow.py").write_text("raise ImportError")
    said = run("score", save([verl_row(0)]), status=1, PYTHONPATH=str(tmp_path))
    assert "pip install 'rollyard[parquet]'" in said.err


def write(*arguments, **settings):
    """Runs the package's command, which is to write Parquet."""
    command = [sys.executable, "-m", "rollyard", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **settings)


@pytest.mark.parametrize("flags", [["-o", "out.parquet"], ["--output=out.parquet"]])
def test_results_are_written_as_parquet(save, run, tmp_path, flags):
    source = save([verl_row(n) for n in range(9000)])
    scoring = ["score", source, "--scorer=weighted", "--option=parts=math,format"]
    assert write(*scoring, *flags, cwd=tmp_path).returncode == 0
    written = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert written == read_json_lines(run(*scoring).out)
    assert {path.name for path in tmp_path.iterdir()} == {"rows.parquet", "out.parquet"}


def test_error_rows_and_ids_of_mixed_types_are_written(tmp_path):
    rows = '{"id": "a", "response": "The answer is 1", "gold": 1}\n{"response": ""}\n'
    assert write("score", "-", "-o", tmp_path / "out.parquet", input=rows).returncode == 1
    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert (table["id"], table["reward"]) == (["a", "1"], [1, None])


def test_a_run_that_fails_leaves_the_old_file(save):
    path = save([verl_row(0)])
    before = path.read_bytes()
    assert "has no rows" in write("score", "-", "-o", path, input="").stderr
    assert "is the input file" in write("score", path, "-o", path).stderr
    assert "is for text files" in write("score", path, "--encoding=gbk").stderr
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_chats_for_fine_tuning_are_written_as_parquet(engines, tmp_path):
    flags = [f"--engine={engines.start().url}", "-o", "job", "--sft", "sft.parquet"]
    prompts = '{"prompt": "4+4 [right]", "gold": 8}'
    assert write("rollout", "-", *flags, input=prompts, cwd=tmp_path).returncode == 0
    [chat] = pq.read_table(tmp_path / "sft.parquet")["messages"].to_pylist()
    assert [message["role"] for message in chat] == ["user", "assistant"]


def test_each_tool_keeps_its_own_parameters(tmp_path):
    tools = [{"name": name, "parameters": {name: {"type": "string"}}} for name in "ab"]
    (tmp_path / "lines").write_text(json.dumps({"tools": tools}))
    _parquet_output._convert(tmp_path / "lines", tmp_path / "sft.parquet")
    assert json.loads(pq.read_table(tmp_path / "sft.parquet")["tools"][0].as_py()) == tools
