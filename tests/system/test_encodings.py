"""Files that are not UTF-8."""

import gzip
import json

import pytest

from tests.support.command import run, score_text, statuses

CHINESE = [("答案是 5", "5"), ("\\boxed{是}", "是"), ("所以答案是：\\frac{1}{2}", "0.5")]


def as_lines(pairs):
    rows = ({"response": response, "gold": gold} for response, gold in pairs)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def as_table(pairs):
    return "response,gold\n" + "".join(f"{response},{gold}\n" for response, gold in pairs)


def refusal(content, *flags):
    process = run("score", "-", *flags, stdin=content)
    assert process.returncode != 0
    assert not process.stdout
    return process.stderr.decode()


@pytest.mark.parametrize("form", [as_lines, as_table])
@pytest.mark.parametrize(
    ("encoding", "pairs"),
    [
        ("gbk", CHINESE),
        ("GB18030", CHINESE),
        ("utf-16be", CHINESE),
        ("utf-8", CHINESE),
        ("big5", [("許功蓋 \\boxed{是}", "是")]),  # Their second bytes are backslashes.
        ("cp932", [("表 \\boxed{はい}", "はい")]),
        ("cp1252", [("\\boxed{½}", "0.5"), ("The answer is 30°", "30")]),
    ],
)
def test_a_named_encoding_gives_the_same_results(form, encoding, pairs):
    text = form(pairs * 9000)  # Characters straddle the ends of reads.
    results = score_text(gzip.compress(text.encode(encoding)), "--encoding", encoding)
    assert results == score_text(text)
    assert set(statuses(results)) == {"correct"}


@pytest.mark.parametrize("marked", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_wins(marked):
    results = score_text(as_lines(CHINESE).encode(marked), "--encoding=gbk")
    assert statuses(results) == ["correct"] * 3


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (as_table(CHINESE).encode("gbk"), 2),
        (as_table([("a", "1"), ("30°", "30")]).encode("cp1252"), 3),
        ("回答,答案\n5,5\n".encode("gbk"), 1),
        ("response,gold,note\na,1,café".encode("cp1252"), 2),
        (as_table(CHINESE).encode("utf-16-le"), 1),
        (as_lines(CHINESE).encode("utf-16-be"), 1),
    ],
)
def test_nothing_is_guessed(content, line):
    message = refusal(content)
    assert f"line {line} " in message
    assert "--encoding" in message


def test_a_json_row_in_another_encoding_is_an_error_and_no_zero(cluster):
    content = as_lines([*CHINESE, ("\\boxed{5万}", "5"), ("乗x", "1")]).encode("gbk")
    results = score_text(content)
    assert statuses(results) == ["error"] * 5
    for line, result in enumerate(results, 1):
        assert result["reason"].startswith(f"line {line}: the row is not UTF-8")
        assert "--encoding" in result["reason"]
    url = cluster.start_scoring(1)[0].url
    assert score_text(content, "--url", url) == results
    assert statuses(score_text(content, "--url", url, "--encoding=gbk"))[:3] == ["correct"] * 3


def test_a_long_response_is_checked_from_between_two_characters():
    pairs = [("想" * 3000 + "." * pad + "答案是5", "6") for pad in range(3)]
    assert statuses(score_text(as_lines(pairs))) == ["incorrect"] * 3
    assert statuses(score_text(as_lines(pairs).encode("gbk"))) == ["error"] * 3


@pytest.mark.parametrize(
    ("encoding", "content", "message"),
    [
        ("klingon", b"", 'unknown encoding "klingon"'),
        ("", b"", "needs a name"),
        ("shift_jis", b"", "name cp932"),
        ("gbk", b"response,gold\na,1\n\xff\xff,2\n", "line 3 is not valid gbk"),
        ("gbk", b"response,gold\na,\xb4", "line 2 is not valid gbk"),
    ],
)
def test_a_wrong_encoding_is_refused(encoding, content, message):
    assert message in refusal(content, f"--encoding={encoding}")


@pytest.mark.parametrize("command", [["diff", "--against=math"], ["audit"]])
def test_the_other_commands_take_it(command):
    content = as_table(CHINESE).encode("gbk")
    assert run(*command, "-", stdin=content).returncode == 1
    assert run(*command, "-", "--encoding=gbk", stdin=content).returncode == 0


def test_a_model_is_never_shown_a_garbled_prompt(engines, rollout):
    prompt = "计算 4+4 [right]"
    rollout.prompts.write_bytes(f'{{"prompt": "{prompt}", "gold": 8}}'.encode("gbk"))
    engine = engines.start()
    rollout.run(None, [engine], status=2)
    assert "line 1: the row is not UTF-8" in rollout.messages
    [sample] = rollout.run(None, [engine], "--encoding=gbk")
    assert (sample["prompt"], sample["reward"]) == (prompt, 1)
