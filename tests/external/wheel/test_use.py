"""The installed package, away from the checkout."""

import json
import re

from tests.support import command
from tests.support.cases import read_sections
from tests.support.cluster import ROOT, eventually
from tests.support.hard_rows import hard_rows
from tests.support.onnx_models import CONNECT_FOUR, Linear, require_onnx_runtime

STEP = "--gpus-per-node=8", "--batch-size=96", "--repeat-times=8"


def test_the_manuals_example_runs(installed):
    manual = (ROOT / "docs/installing.md").read_text()
    example = re.search("```python\n(.*?)```", manual, re.DOTALL)[1]
    script = re.sub(r"(?m)^(rollyard\..*?)(  #.*)?$", r"print(\1)", example)
    *shown, engines = installed.output("python", "-c", script).split()
    assert shown == re.findall("  # (.*)", example)
    assert int(engines) > 0


def test_every_module_is_there_with_its_types(installed):
    package = next(installed.path.glob("lib/*/site-packages/rollyard"))
    source = ROOT / "clients/python/rollyard"
    names = {path.relative_to(source) for path in source.rglob("*.py")}
    assert {path.relative_to(package) for path in package.rglob("*.py")} == names
    assert (package / "py.typed").is_file()
    assert (package / "_native.pyi").is_file()
    installed.output("python", "-c", "from rollyard import *; import rollyard.math_verify")


def test_the_command_scores_as_the_checkouts_does_whichever_flint_it_has(installed):
    rows = [row for section in read_sections() for row in section.rows] + list(hard_rows())
    lines = installed.run("rollyard", "score", "-", stdin=command.json_lines(rows)).stdout
    assert [json.loads(line) for line in lines.split("\n")[:-1]] == command.score(rows)


def test_the_command_finds_the_systems_encodings(installed, tmp_path):
    (tmp_path / "rows.csv").write_text("response,gold\n答案是 5,5\n", "gbk")
    line = installed.output("rollyard", "score", str(tmp_path / "rows.csv"), "--encoding=gbk")
    assert json.loads(line)["reward"] == 1


def test_the_command_plans_and_passes_on_its_exit_status(installed):
    expected = command.run("plan", *STEP).stdout.decode()
    assert installed.output("rollyard", "plan", *STEP) == expected
    assert installed.run("rollyard", "plan", "--no-such-flag").returncode == 2


def test_the_command_serves_and_the_client_reaches_it(installed, cluster):
    flags = "--http=127.0.0.1:0", "--listen=tcp://127.0.0.1:0"
    server = cluster.launch([installed.path / "bin/rollyard", "serve", *flags])
    eventually(lambda: server.request("GET", "/ready").status == 200)
    script = "import rollyard; print(rollyard.Client().score(['The answer is 2'], [2])[0].status)"
    environment = {"ROLLYARD_URL": server.url}
    assert installed.output("python", "-c", script, environment=environment) == "correct\n"
    installed.output("rollyard", "status", environment=environment)


def test_with_the_parquet_extra_the_command_reads_parquet(empty, wheel):
    empty.output("pip", "install", f"{wheel}[parquet]")
    table = "pyarrow.table({'response': ['The answer is 2'], 'ground_truth': ['2']})"
    script = f"import pyarrow.parquet; pyarrow.parquet.write_table({table}, 'rows.parquet')"
    empty.output("python", "-c", script)
    assert json.loads(empty.output("rollyard", "score", "rows.parquet"))["reward"] == 1


def test_with_the_selfplay_extra_models_run_in_pips_onnx_runtime(empty, wheel):
    require_onnx_runtime()
    empty.output("pip", "install", f"{wheel}[selfplay]")
    (empty.path / "model.onnx").write_bytes(Linear(*CONNECT_FOUR).model().SerializeToString())
    match = "rollyard.arena('connect4', 'model.onnx', 'uniform', games=2, simulations=8)"
    assert empty.output("python", "-c", f"import rollyard; print({match}['games'])") == "2\n"
    flags = "--game=connect4", "--model=model.onnx", "--games=1", "--simulations=8"
    empty.output("rollyard", "selfplay", *flags, "-o", "games")


def test_a_missing_build_dependency_is_named(empty, tmp_path):
    (tmp_path / "csv.h").write_text("#include <no/such/header.h>\n")
    url = f"git+{ROOT.resolve().as_uri()}"
    process = empty.run("pip", "install", url, environment={"CPPFLAGS": f"-I{tmp_path}"})
    assert process.returncode != 0
    assert "csv.h, from libcsv-dev" in process.stderr
    assert "apt-get install libcsv-dev\n" in process.stderr


def test_pip_can_name_every_package_that_make_installs():
    script = (ROOT / "scripts/install-packages").read_text()
    packages = set(re.findall(r"[\w-]+-(?:dev|compiler)\b", script.split("    test)")[0]))
    assert "libcsv-dev" in packages
    assert packages <= set(re.findall(r'"([\w-]+)"', (ROOT / "setup.py").read_text()))
