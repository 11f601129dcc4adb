"""Files as people really save them."""

import csv
import gzip
import io
import json

import pytest

from tests.support.command import json_lines, run, score, score_text, statuses

ROWS = [
    {"id": "a", "response": 'First, "half".\nSo \\boxed{½}', "ground_truth": "\\frac{1}{2}"},
    {"id": "b", "response": "The answer is 30°; done", "ground_truth": "[-9, 9]"},
    {"id": "c", "response": "", "ground_truth": "7"},
]
GOOD = '{"response": "\\\\boxed{1}", "ground_truth": "1"}'


def table(separator=",", ending="\n", header=("id", "response", "ground_truth")):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
    writer.writerows([header, *(row.values() for row in ROWS)])
    return text.getvalue().replace("\r\n", ending)


SAVED_FORMS = {
    "crlf": json_lines(ROWS).replace("\n", "\r\n"),
    "cr": json_lines(ROWS).replace("\n", "\r"),
    "blank lines": "\n \n" + json_lines(ROWS).replace("\n", "\n\n\t\n"),
    "no final newline": json_lines(ROWS).rstrip(),
    "bom": json_lines(ROWS).encode("utf-8-sig"),
    "joined files with boms": b"".join(json_lines([row]).encode("utf-8-sig") for row in ROWS),
    "utf-16": json_lines(ROWS).encode("utf-16"),
    "utf-16 with the high byte first": ("\ufeff" + json_lines(ROWS)).encode("utf-16-be"),
    "utf-32": json_lines(ROWS).encode("utf-32"),
    "gzip": gzip.compress(json_lines(ROWS).encode()),
    "joined gzips": b"".join(gzip.compress(json_lines([row]).encode()) for row in ROWS),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2, ensure_ascii=False),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "csv": table(),
    "csv from excel": table(ending="\r\n").encode("utf-8-sig"),
    "csv with cr": table(ending="\r"),
    "csv with a title": "Results, run 7\n\n" + table() + ",,\n\n",
    "csv with other names": table(header=("ID", " Completion", "Ground Truth ")),
    "math-verify's csv": table(header=("id", "answer", "gold")),
    "joined csv files": table().splitlines()[0] + "\n" + table(),
    "semicolons": "sep=;\n" + table(";"),
    "tsv": table("\t"),
    "unicode text from excel": table("\t", "\r\n").encode("utf-16"),
    "gzipped csv": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_give_the_clean_result(form):
    expected = score(ROWS)
    assert statuses(expected) == ["correct", "incorrect", "no_answer"]
    assert score_text(SAVED_FORMS[form]) == expected


ANSWER = "\\boxed{5}"


def chat(*contents):
    roles = ["user", "assistant"] * len(contents)
    return [{"role": role, "content": text} for role, text in zip(roles, contents, strict=False)]


@pytest.mark.parametrize(
    "row",
    [
        {"completion": ANSWER, "gold": "5"},
        {"output": ANSWER, "label": 5},
        {"solution_str": ANSWER, "reward_model": {"style": "rule", "ground_truth": "5"}},
        {"response": ANSWER, "answer": 5.0},
        {"response": ANSWER, "answer": "5", "solution": "a long proof"},
        {"response": ANSWER, "output": "other", "ground_truth": "5", "label": False},
        {"response": ANSWER, "gold": "5", "label": "5"},
        {"response": ANSWER, "gold": None, "label": "5"},
        {"response": ANSWER, "ground_truth": ["4", None, "", 5]},
        {"response": "\\boxed{10^{-7}}", "ground_truth": 1e-7},
        {"response": "\\boxed{2^{70}}", "ground_truth": 2**70},
        {"response": "\\boxed{True}", "ground_truth": True},
        {"response": chat("\\boxed{1}", "\\boxed{2}", "sure?", ANSWER, "\\boxed{3}"), "gold": 5},
        {"messages": chat("q", [{"type": "image"}, {"type": "text", "text": ANSWER}]), "gold": 5},
        {"response": {"role": "assistant", "content": ANSWER}, "gold": 5},
        {"responses": [ANSWER], "gold": 5},
        {"response": "\0 \ud83d " + ANSWER + "\udc00", "gold": 5, "logprob": float("nan")},
        {"response": "The answer is 5\0", "gold": 5, "scores": [float("-inf"), 10**400]},
    ],
)
def test_rows_that_are_understood(row):
    assert statuses(score([row])) == ["correct"]


def test_broken_utf8_and_raw_controls_keep_the_grade():
    line = b'{"id": "\xff", "response": "\xe4\xb8 \x00\t \\\\boxed{5} \xff", "gold": 5}'
    [result] = score_text(line)
    assert (result["id"], result["status"]) == ("\ufffd", "correct")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"response": ANSWER}, 'no column "ground_truth" among [response, id]'),
        ({"text": ANSWER, "gold": 5}, "--response-column"),
        ({"response": ANSWER, "gold": 5, "label": True}, 'both "gold" and "label"'),
        ({"completion": ANSWER, "output": "", "gold": 5}, 'both "completion" and "output"'),
        ({"response": ANSWER, "gold": float("nan")}, "null, NaN"),
        ({"response": ANSWER, "gold": "nan"}, "empty or NaN"),
        ({"sample": "\\boxed{4}", "gt": 5, "answer": "#### 5"}, 'no column "response"'),
        ({"response": ANSWER, "gold": []}, "empty list"),
        ({"response": "", "gold": " "}, "the gold answer is empty"),
        ({"response": ANSWER, "gold": {"inputs": []}}, "is an object"),
        ({"response": ANSWER, "gold": "1" * 40000}, "limit of 32 KiB"),
        ({"response": None, "gold": 5}, "the response is null"),
        ({"response": [ANSWER, ANSWER], "gold": 5}, "a list of 2 texts"),
        ({"response": chat(ANSWER), "gold": 5}, "no assistant message"),
        ({"response": ANSWER, "gold": 5, "scorer": "maths"}, 'unknown scorer "maths"'),
    ],
)
def test_rows_that_are_errors(row, message):
    [result] = score([row | {"id": "kept"}])
    assert (result["id"], result["status"], result["reward"]) == ("kept", "error", None)
    assert result["reason"].startswith("line 1: ")
    assert message in result["reason"]


def test_a_thinking_part_is_not_graded():
    parts = [{"type": "thinking", "text": ANSWER}, {"type": "text", "text": "I give up."}]
    assert statuses(score([{"response": chat("q", parts), "gold": 5}])) == ["no_answer"]


def test_flags_name_the_columns():
    row = {"key": 7, "text": ANSWER, "response": "", "meta": {"inner": {"label": 5}}, "gold": 6}
    flags = ["--response-column=text", "--gold-column=meta.inner.label", "--id-column=key"]
    [result] = score([row], *flags)
    assert (result["id"], result["status"]) == (7, "correct")


def test_a_row_may_name_its_scorer():
    rows = [{"response": "5", "gold": 5, "scorer": name} for name in ("math", None, "Math-Lenient")]
    assert statuses(score(rows)) == ["no_answer", "no_answer", "correct"]
    assert statuses(score(rows, "--scorer=math-lenient")) == ["no_answer", "correct", "correct"]


def test_ids_are_echoed_or_counted():
    ids = ["q\n\u2028", 10**30, ["a", {"b": 1.5}], None]
    text = "\n\n".join(json.dumps({"id": given, "response": "", "gold": 1}) for given in ids)
    assert [result["id"] for result in score_text(text)] == [*ids[:3], 3]


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ('{"response": "cut', "never closed"),
        ('{"response": "x", "gold": 1', "cut short"),
        ("{'response': 'x'}", "byte 2 of the row: expected a name in double quotes"),
        ('{"response": "\\sqrt", "gold": 1}', "byte 15 of the row: unknown escape"),
        (GOOD + GOOD, "text after the object"),
        ("[1, 2]", "not a JSON object"),
        ("Traceback (most recent call last):", "not a JSON object"),
        ('{"a": ' + "[" * 100000, "nested more than 128 deep"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_broken_line_is_one_error(broken, message, position):
    lines = [GOOD, GOOD]
    lines.insert(position, broken)
    results = score_text("\n\n".join(lines))
    reason = results.pop(position)["reason"]
    assert reason.startswith(f"line {2 * position + 1}: ")
    assert message in reason
    assert statuses(results) == ["correct", "correct"]


@pytest.mark.parametrize(
    "broken", ['{"response": "cut,', '{"response": "x", "gold": 1,', "{oops},", "17,"]
)
def test_a_broken_element_is_one_error(broken):
    results = score_text(f"[\n {GOOD},\n {broken}\n {GOOD}\n]")
    assert statuses(results) == ["correct", "error", "correct"]
    assert results[1]["reason"].startswith("line 3: ")
    assert [result.get("line") for result in results] == [None, 3, None]


@pytest.mark.parametrize("line", ["// exported today", "```json"])
def test_a_line_before_an_array_is_one_error(line):
    results = score_text(f"{line}\n[\n {GOOD}\n]")
    assert statuses(results) == ["error", "correct"]
    assert results[0]["reason"] == "line 1: the row is not a JSON object"


@pytest.mark.parametrize("ending", [",", ', {"resp'])
def test_an_array_that_is_cut_short_says_so(ending):
    assert statuses(score_text(f"[{GOOD}{ending}")) == ["correct", "error"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('response,gold\n"a\nb",1\nx,1,2\n', "line 4: the row has more cells"),
        ("response,gold\r\nx,1\r\n\r\nx\r\n", "line 4: the row has fewer cells"),
        ("response,gold\nx,1\nx,\n", "line 3: the gold answer is empty"),
        ('response,gold\nx,1\n"open,2\nx,3\n', "line 3: a quote in this row is never closed"),
        ("response;gold\nx;1\nx;0,5\n", "line 3: the gold answer's comma is ambiguous"),
        ("response;gold\nx;1\nx; 1.500,5\n", "line 3: the gold answer's comma is ambiguous"),
        *(
            (f"response;gold\nx;1\nx;{gold}\n", "line 3: the gold answer's comma is ambiguous")
            for gold in ["1 234,5", "1\xa0234,5", "12,5%", "12,5 %", "1,2345E+03", "3,50\xa0€"]
        ),
        ("response;gold\nx;1\nx;1.500\n", "line 3: the gold answer's point is ambiguous"),
        ("response;gold\nx;1\nx;-12.500.000\n", "line 3: the gold answer's point is ambiguous"),
    ],
)
def test_a_broken_table_row_is_one_error(text, message):
    results = score_text(text)
    assert statuses(results) == ["no_answer", "error"]
    assert results[1]["reason"].startswith(message)


@pytest.mark.parametrize("gold", ["1.5", "0.125", "1.5000", "1234.567", "$1.500$", "1, 5"])
def test_other_numbers_between_semicolons_are_plain(gold):
    assert statuses(score_text(f"response;gold\n\\boxed{{{gold.strip('$')}}};{gold}\n")) == [
        "correct"
    ]


def test_a_row_past_the_limit_is_one_error():
    huge = '{"id": "big", "gold": 1, "response": "' + "x" * (80 << 20) + '"}'
    results = score_text(f"{GOOD}\n{huge}\n{GOOD}\n")
    assert statuses(results) == ["correct", "error", "correct"]
    assert results[1]["id"] == "big"
    assert results[1]["reason"] == "line 2: the row is larger than the limit of 64 MiB"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PAR1\x15\x04", "pip install 'rollyard[parquet]'"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (gzip.compress(json_lines(ROWS).encode())[:-12], "gzip data is cut short"),
        (b"question,response\nq,r\n", 'line 1, read as a CSV header: no column "ground_truth"'),
        (b"response,gold,label\nr,1,2\n", 'both "gold" and "label"'),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_says_why(content, message):
    process = run("score", "-", stdin=content)
    assert (process.returncode, process.stdout) == (1, b"")
    assert message in process.stderr.decode()


@pytest.mark.parametrize("content", ["", "\n", "\ufeff", "[]", "prompt,response,gold\n,,\n"])
@pytest.mark.parametrize(
    "command",
    [
        ["score", "-o", "out"],
        ["score", "--url=http://127.0.0.1:1"],
        ["diff", "--against=math", "-o", "out"],
        ["audit"],
        ["rollout", "--engine=http://127.0.0.1:1", "-o", "job"],
    ],
    ids=" ".join,
)
def test_a_file_without_rows_is_an_error(tmp_path, command, content):
    (tmp_path / "out").write_text("kept")
    process = run(*command, "-", stdin=content, cwd=tmp_path)
    assert (process.returncode, process.stdout) == (1, b"")
    assert b"standard input has no rows" in process.stderr
    assert (tmp_path / "out").read_text() == "kept"


MISSING = ["n/a", " N/A ", "NaN", "nan", "-nan", "<NA>", "NaT", "(null)", "#N/A", "#VALUE!"]
MISSING += ["#DIV/0!", "#NAME?", "#REF!", "#SPILL!", "#WERT!", "#ЗНАЧ!", "#NV", "Err:502", "######"]
REAL = ["None", "NA", "Na", "null", "Nan", "undefined", "#1", "#P", "#FF0000", "5!", "m/a", "Err"]
NEED_A_GOLD = ["math", "math-lenient", "exact", "regex"]


def echoes(golds, scorer):
    """Rows whose response is their gold."""
    form = "\\boxed{%s}" if "math" in scorer else "%s"
    rows = [{"response": form % gold, "gold": gold} for gold in golds]
    return rows, f"--scorer={scorer}", *["--option=pattern=(.+)"][: scorer == "regex"]


@pytest.mark.parametrize("scorer", NEED_A_GOLD)
def test_a_gold_that_is_plainly_missing_is_an_error(scorer):
    rows, *flags = echoes(MISSING, scorer)
    assert {result["reason"].partition(": ")[2] for result in score(rows, *flags)} == {
        "the gold answer is empty or NaN, or a mark such as n/a or #VALUE!"
    }
    among_others = score([row | {"gold": [row["gold"], "7"]} for row in rows], *flags)
    assert {result["reward"] for result in among_others} == {0}


@pytest.mark.parametrize("scorer", NEED_A_GOLD)
def test_a_word_that_can_be_an_answer_is_a_gold(scorer):
    assert set(statuses(score(*echoes(REAL, scorer)))) == {"correct"}


@pytest.mark.parametrize("name", ["a.parquet", "a.CSV", "a.tsv", "a.jsonl.gz", "a.zst", "a.xlsx"])
@pytest.mark.parametrize(
    "command",
    [
        ["score", "-o"],
        ["diff", "--against=math", "-o"],
        ["rollout", "--engine=http://127.0.0.1:1", "-o"],
        ["rollout", "--engine=http://127.0.0.1:1", "-o", "job", "--sft"],
    ],
    ids=" ".join,
)
def test_json_lines_are_never_written_under_another_formats_name(tmp_path, command, name):
    process = run(*command, name, "-", stdin=GOOD, cwd=tmp_path)
    assert process.returncode == 2
    assert f"a .{name.split('.')[-1]} file" in process.stderr.decode()
    assert not any(tmp_path.iterdir())


def test_a_sample_that_was_not_generated_stays_an_error(tmp_path):
    endings = ["stop", "error", "length", "error"]
    rows = [json.loads(GOOD) | {"finish_reason": ending, "reward": 1} for ending in endings]
    (tmp_path / "a.jsonl").write_text(json_lines(rows))
    lines = [f"\\boxed{{1}},1,{ending}\n" for ending in endings]
    (tmp_path / "a.csv").write_text("".join(["response,gold,finish_reason\n", *lines]))
    for name in ("a.jsonl", "a.csv"):
        results = [json.loads(line) for line in run("score", tmp_path / name).stdout.splitlines()]
        assert [result["reward"] for result in results] == [1, None, 1, None]
        assert 'its finish_reason is "error"' in results[1]["reason"]
    assert run("audit", tmp_path / "a.jsonl").returncode == 0
