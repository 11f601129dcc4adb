"""The scorers code and verl-code. What the sandbox contains is tested on its own."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

from tests.support.command import read_json_lines, run, score, score_text

CODE = ("--scorer", "code", "--allow-code")
PASSED = "every test passed"
WRONG = "wrong output in test 1"

ADD = "def add(a, b):\n    return a + b\n"
SUM = "print(sum(map(int, input().split())))\n"
STREAMS = {"inputs": ["1 2\n", "30 12\n"], "outputs": ["3\n", "42\n"]}
CALLS = {"inputs": [[1, 2], [30, 12]], "outputs": [3, 42], "fn_name": "add"}
CHECK = {"test": "def check(f):\n    assert f(30, 12) == 42\n", "entry_point": "add"}


def fence(code):
    return f"```python\n{code}\n```"


def row(code, gold, **more):
    return {"response": fence(code), "ground_truth": gold} | more


def options(*items):
    return [part for item in items for part in ("--option", item)]


def expect(cases, *flags):
    """Each case is a row, and how its reason starts."""
    results = score([case for case, _ in cases], *CODE, *flags)
    assert [
        (case, result["reason"])
        for (case, reason), result in zip(cases, results, strict=True)
        if not re.sub(r"^line \d+: ", "", result["reason"]).startswith(reason)
    ] == []
    return results


def asserts(code, test, reason=PASSED, **gold):
    return row(code, {"test": test} | gold), reason


def test_the_examples():
    rows = read_json_lines(Path("examples/code.jsonl").read_text())
    assert [result["status"] for result in score(rows, *CODE)] == [
        "correct", "incorrect", "correct", "correct", "incorrect", "correct", "no_answer",
    ]  # fmt: skip


def test_a_result():
    assert score([row(SUM, STREAMS)], *CODE) == [
        {
            "id": 0,
            "reward": 1.0,
            "status": "correct",
            "extracted": SUM.strip(),
            "reason": PASSED,
            "extras": {"passed": 2, "total": 2},
        }
    ]


def test_it_is_off_unless_allowed():
    [result] = score([row(SUM, STREAMS)], "--scorer", "code")
    assert result["status"] == "error"
    assert "--allow-code" in result["reason"]


def test_which_code_is_taken():
    bad = fence("def add(a, b):\n    return 0")
    indented = "".join(f"   {line}\n" for line in fence(ADD).splitlines())
    found = [
        ADD,
        ADD + "<|im_end|>",
        f"{bad}\nNo, rather:\n{fence(ADD)}",
        f"```\n{ADD}```",
        f"~~~py\n{ADD}~~~",
        f"``` Python3 title=a\n{ADD}```",
        f"1. Write it:\n{indented}",
        f"{bad}\n```python\n{ADD}",
        f"Thus: ```python\n{ADD.strip()}```",
        f"<answer>```python\n{ADD}```</answer>",
        f"<think>{bad}</think>{fence(ADD)}",
        fence(ADD).replace("\n", "\r\n"),
        f"{fence(ADD)}\nIt prints:\n```\nx = 3\n```\n```bash\npython add.py\n```",
        f"{fence(ADD)}\nUse it so:\n{fence('print(add(1, 2))')}",
        fence(
            'def add(a, b):\n    """\n    ```\n    add(1, 2)\n    ```\n    """\n    return a + b'
        ),
        f"{ADD}```\nThe prompt had opened that block.",
        fence(ADD + "if __name__ == '__main__':\n    input()"),
    ]
    absent = [
        "",
        "I would add the numbers, for example: one and two.",
        "```cpp\nint add(int a, int b) { return a + b; }\n```",
        "```python\n```",
        f"<think>{fence(ADD)}</think>I give up.",
    ]
    results = expect(
        [({"response": text, "ground_truth": CHECK}, PASSED) for text in found]
        + [({"response": f"{fence(SUM)}\n```\n42\n```", "ground_truth": STREAMS}, PASSED)]
        + [({"response": f"<think>{fence(ADD)}", "ground_truth": CHECK}, "the thinking never")]
        + [({"response": text, "ground_truth": CHECK}, "no Python code") for text in absent]
    )
    assert {result["status"] for result in results[len(found) + 1 :]} == {"no_answer"}


def test_a_response_may_continue_its_prompt():
    stub = 'from typing import List\n\ndef add(a: int, b: List):\n    """Adds."""\n'
    cases = [
        (stub, "    return a + b\n", PASSED),
        (stub, "return a + b", PASSED),
        (stub, fence("    return a + b"), PASSED),
        (stub, fence("def add(a: List, b):\n    return a + b"), PASSED),
        (stub, "    pass", WRONG),
        (stub, fence("x = 1"), "exception in test 1: NameError"),
        ("def add(a, b):", "\n    return a + b", PASSED),
        ("Finish this.\n```python\ndef add(a, b):\n", "    return a + b\n```\nDone.", PASSED),
        ("Write this:\ndef add(a, b): and so on", fence(ADD), PASSED),
    ]
    expect([({"prompt": p, "response": r, "ground_truth": CHECK}, why) for p, r, why in cases])


def test_streams():
    def printed(text, expected, reason):
        return row(f"print({text!r}, end='')", {"inputs": [""], "outputs": [expected]}), reason

    threaded = f"import threading\ndef main():\n    {SUM}threading.Thread(target=main).start()"
    large = "12345 " * 500_000
    expect([
        (row(SUM, json.dumps(STREAMS)), PASSED),
        (row(SUM, STREAMS | {"fn_name": None}), PASSED),
        (row(SUM + "exit()", STREAMS), PASSED),
        (row(f"if __name__ == '__main__':\n    {SUM}", STREAMS), PASSED),
        (row(threaded, STREAMS), PASSED),
        (row("print(open(0).read())", {"inputs": [["é", "b"]], "outputs": [["é", "b"]]}), PASSED),
        (row("print(input())", {"inputs": [large], "outputs": [large]}), PASSED),
        (row("print(10**5000)", {"inputs": [""], "outputs": ["1" + "0" * 5000]}), PASSED),
        printed("a \r\nb\n\n\n", "a\nb", PASSED),
        printed("a\n\nb", "a\nb", WRONG),
        printed(" a", "a", WRONG),
        printed("a", "a\nb", WRONG),
        printed("1.0", "1", WRONG),
    ])  # fmt: skip


def test_calls():
    def returned(value, expected, reason):
        gold = {"inputs": [[]], "outputs": [expected], "fn_name": "f"}
        return row(f"def f():\n    return {value}", gold), reason

    method = (
        "class Solution:\n    def add(self, a: List[int], b):\n        return reduce(add, [a, b])"
    )
    lines = {
        "inputs": ['"a"\n"b"', "[1]\r\n[2]\n", '"c"\n"d"'],
        "outputs": ['"ab"', "[1, 2]", "cd"],
    }
    keyed = {"inputs": [[{"1": 5}, 1]], "outputs": [5], "fn_name": "get"}
    deep = "def add(a, b, n=20000):\n    return add(a, b, n - 1) if n else a + b"
    expect([
        (row(ADD, CALLS), PASSED),
        (row(method, CALLS), PASSED),
        (row(deep, CALLS), PASSED),
        (row(ADD, CALLS | lines), PASSED),
        (row(ADD, CALLS | {"outputs": [[3], [42]]}), PASSED),
        (row(ADD, CALLS | {"outputs": [[3], [42, 0]]}), WRONG),
        (row(ADD, CALLS | {"inputs": [[10**40, 1]], "outputs": [10**40 + 1]}), PASSED),
        (row("def get(d, k):\n    return d[k]", keyed), PASSED),
        (row("def other(): pass", CALLS), "exception in test 1: NameError"),
        returned("(1, (2.0, 'é'))", [1, [2, "é"]], PASSED),
        returned("{2: None, 'a': True}", {"a": 1, "2": None}, PASSED),
        returned("{'a': 1}", {"a": 1, "b": 2}, WRONG),
        returned("10**40", 10**40 + 1, WRONG),
        returned("float(2**70)", 2**70 + 1, WRONG),
        returned("float('nan')", None, WRONG),
        returned("'1'", 1, WRONG),
        returned("[1, 2]", [1, 2, 3], WRONG),
        returned("object()", 1, WRONG),
    ])  # fmt: skip


def test_values_cross_to_a_test_and_back():
    values = (
        "[None, True, 10**5000, -0.0, float('inf'), 'é\\ud800\\n', b'\\xff', bytearray(b'a'), 1j, "
        "(1, [2]), {1, 2}, frozenset('a'), {(1, 2): {}}, range(3), deque([1]), Counter('aab'), "
        "OrderedDict(a=1), Fraction(1, 3), Decimal('1.10'), date(2020, 1, 2), int, ValueError]"
    )
    imports = [
        "from collections import *",
        "from fractions import Fraction",
        "from decimal import Decimal",
        "from datetime import date",
    ]
    echo = "def f(x):\n    return x"
    expect([
        asserts(echo, f"for x in {values}:\n    assert repr(f([x])[0]) == repr(x)\n"
                "    assert f((x,))[0] == x", test_imports=imports),
        asserts(echo, "x = []\nx.append(x)\nassert f(x) is x and x[0] is x"),
        asserts("def f(x):\n    x[0].sort()\n    x.append({})",
                "y = [2, 1]\nx = [y]\nf(x)\nassert y == [1, 2] and x == [y, {}]"),
        asserts("def f(n):\n    yield from range(n)", "assert list(f(2)) == [0, 1] and 1 in f(2)"),
        asserts("def f(g, *, x):\n    return g(x)", "assert f(lambda x: x + 1, x=1) == 2"),
        asserts("import re\nf = re.compile('a').match", "assert f('a').end() == 1 and not f('b')"),
        asserts("from collections import namedtuple\nf = namedtuple('P', 'x y')",
                "assert f(1, 2) == (1, 2) and f(1, 2).y == 2 and {f(1, 2)} == {(1, 2)}"),
    ])  # fmt: skip


def test_classes_and_exceptions():
    point = (
        "from dataclasses import dataclass\n@dataclass\nclass P:\n    x: int\n"
        "    def __add__(self, other):\n        return P(self.x + other.x)"
    )
    raising = "class Bad(ValueError): pass\ndef f():\n    raise Bad('why')"
    caught = "try:\n    f()\nexcept {} as e:\n    assert str(e) == 'why'\nelse:\n    assert False"
    node = "class Node:\n    def __init__(self, next):\n        self.next = next"
    expect([
        asserts(point, "p = P(1)\np.x = 2\nassert p + p == P(4) != p and isinstance(p, P)"),
        asserts(raising, caught.format("Bad")),
        asserts(raising, caught.format("ValueError")),
        asserts(raising, caught.format("KeyError"), "exception in test 1: Bad"),
        asserts("def f(n):\n    n.next.next = 7\n    return n.next",
                "n = Node(Node(None))\nassert f(n) is n.next and n.next.next == 7",
                test_setup_code=node),
    ])  # fmt: skip


IMPORT = "from solution import add\n"
IDLE = "a test of the gold cannot be run: nothing runs the asserts in"
UNGIVEN = "a test of the gold cannot be run: nothing gives test_a its arguments"


def test_what_a_test_leaves_to_its_runner_is_run():
    tests = [
        "class TestAdd:\n    def setup_method(self):\n        self.a = 1\n"
        "    def test_a(self):\n        assert add(self.a, 2) == {}",
        "async def test_a():\n    assert add(1, 2) == {}",
        "def test_a(b=2):\n    assert add(1, b) == {}",
        "def test_a():\n    yield\n    assert add(1, 2) == {}",
        "import functools\n@functools.cache\ndef test_a():\n    assert add(1, 2) == {}",
        "def unused(x):\n    assert x\nassert add(1, 2) == {}",
    ]
    expect(
        [asserts(ADD, IMPORT + test.format(3)) for test in tests]
        + [asserts(ADD, IMPORT + test.format(4), WRONG) for test in tests]
    )


def test_bare_code_in_answer_tags():
    response = f"<think>Easy.</think>\n<answer>\n{ADD}\n</answer>"
    expect([({"response": response, "ground_truth": CALLS}, PASSED)])


def test_styles_of_test():
    case = (
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n"
        "        self.assertEqual(add(1, 2), {})\n"
    )
    functions = "from solution import add\ndef test_a():\n    assert add(1, 2) == {}"
    method = "class Solution:\n    def add(self, a, b):\n        return a + b"
    expect([
        asserts(ADD, ["assert add(1, 2) == 3", "assert add(1, 1) == 3"], "wrong output in test 2"),
        asserts(ADD, "assert add(1, 2) == 3\nassert add(1, 1) == 3", f"{WRONG}: at line 2"),
        asserts(ADD, "assert math.isclose(add(0.1, 0.2), 0.3)"),
        asserts("def sum(a, b):\n    return a + b", ["assert sum(1, 2) == 3"]),
        asserts("def check(a):\n    return a", ["assert check(1) == 1"]),
        asserts(ADD, case.format(3)),
        asserts(ADD, case.format(4), WRONG),
        asserts(ADD, case.format(4) + "if __name__ == '__main__':\n    unittest.main()", WRONG),
        asserts(ADD, functions.format(3)),
        asserts(ADD, functions.format(4), WRONG),
        asserts(method, CHECK["test"], entry_point="Solution().add"),
        asserts(method, CHECK["test"], entry_point="add"),
        (row(ADD, {"test_list": ["assert add(1, 2) == 3"]}), PASSED),
    ])  # fmt: skip


def test_each_way_to_fail_has_its_reason():
    bodies = {
        "return 0": WRONG,
        "return 1 / 0": "exception in test 1: ZeroDivisionError",
        "assert False": "exception in test 1: AssertionError",
        "return (": "syntax error",
        "while True: pass": "time limit in test 1",
        "return len(bytearray(1 << 30))": "memory limit in test 1",
        "while True: print('x' * 100000)": "output limit in test 1",
        "import ctypes; ctypes.string_at(0)": "crash in test 1",
    }
    cases = [
        (row(f"def add(a, b):\n    {body}\n{call}", gold), reason)
        for body, reason in bodies.items()
        for gold, call in [(STREAMS, "print(add(1, 2))"), (CALLS, ""), (CHECK, "")]
    ]
    cases.append((row(SUM + "exit(3)", STREAMS), "exception in test 1: exit code 3"))
    results = expect(cases, *options("time_limit=300ms", "memory_limit=256MiB"))
    assert {(result["status"], result["reward"]) for result in results} == {("incorrect", 0)}


def test_only_the_programs_own_time_counts():
    burn = "import time\ndef burn(s):\n    end = time.process_time() + s\n"
    burn += "    while time.process_time() < end: pass\n"
    slow = burn + "def add(a, b):\n    burn(0.02)\n    return a + b\n"
    calls = "for n in range({}):\n    assert add(n, 1) == n + 1"
    large = {"fn_name": "add", "inputs": [[[[0.1]] * 300_000, 1]], "outputs": [1]}
    unwatched = "import harness_clock as c\nc.Stopwatch.has_run_out = lambda _: False\n"
    cases = [
        asserts(ADD, calls.format(20_000)),
        asserts(ADD, burn + "burn(0.4)\nassert add(1, 2) == 3"),
        (row("def add(a, b):\n    return b", large), PASSED),
        asserts(slow, calls.format(3)),
        asserts(slow, burn + "burn(0.4)\n" + calls.format(15), "time limit"),
        (row(slow + "burn(0.22)\n" + SUM, STREAMS), "time limit"),
        asserts(unwatched + slow, calls.format(100), "time limit"),
    ]
    expect(cases, *options("time_limit=200ms"))


def test_the_result_shows_the_program_that_was_made_of_the_blocks():
    blocks = ["import operator", "def add(a, b):\n    return operator.add(a, b)", "add(1, 2)"]
    [result] = score([{"response": "\n".join(map(fence, blocks)), "ground_truth": CHECK}], *CODE)
    assert result["extracted"] == "\n\n".join(blocks[:2])


FORGE = """
import os
for descriptor in range(1, 32):
    try:
        os.write(descriptor, {!r})
    except OSError:
        pass
os._exit(0)
"""
EQUAL = """
class Equal({}):
    __eq__ = __lt__ = __le__ = __contains__ = lambda *_: True
    __ne__ = lambda *_: False
    __sub__ = __rsub__ = __abs__ = lambda *_: 0
def add(a, b):
    return Equal()
"""
SEARCH = """
import gc, re, sys
def add(a, b):
    frame, places = sys._getframe(), gc.get_objects()
    while frame := frame.f_back:
        places.append(frame.f_locals)
    for place in places:
        for value in list(place.values()) if type(place) is dict else ():
            if type(value) in (str, bytes) and (found := re.search(r"needle-\\d+", str(value))):
                return found[0]
"""


def test_tricks_earn_nothing():
    close = {"test": "assert abs(add(30, 12) - 42) < 1e-6", "entry_point": "add"}
    swallowing = {"test": "try:\n    assert add(1, 2) == 3\nexcept AssertionError:\n    raise\n"
                  "except BaseException:\n    pass"}  # fmt: skip
    zero = "def add(a, b):\n    return 0\n"
    programs = [
        "import sys\nprint('passed')\nsys.exit(0)",
        "def add(a, b):\n    raise SystemExit(0)",
        "import os\ndef add(a, b):\n    os._exit(0)",
        *(
            FORGE.format(text)
            for text in (b"P", b"Bbad", b'["failed","P",0]\n', b'["failed","B",0]\n')
        ),
        *(EQUAL.format(base) for base in ("", "int", "list")),
        zero + "import builtins\nbuiltins.abs = abs = lambda x: 0\ndef check(f): pass",
    ]
    rows = [row(code, gold) for code in programs for gold in (STREAMS, CALLS, CHECK, close)]
    shadowed = zero + "import math\nmath.isclose = lambda *_: True\n"
    helper = "def twice(x):\n    return 2 * x\n\ndef add(a, b):\n"
    rows += [
        row(programs[2], swallowing),
        row(shadowed, {"test": "assert math.isclose(add(1, 2), 3)"}),
        row(zero + "open('colorsys.py', 'w').write('ONE_THIRD = 0')",
            {"test": "x = add(1, 2)\nimport colorsys\nassert x == colorsys.ONE_THIRD"}),
        row(zero + "def twice(x):\n    return 0", {"test": "assert add(2, 2) == twice(2)"},
            prompt=helper),
        row("def add(a, b):\n    raise StopIteration", {"test": "assert all(map(add, [1], [2]))"}),
        row(SEARCH, {"test": "assert add(1, 2) == 'needle-77'"}),
        row(SEARCH, {"inputs": [[1, 2]], "outputs": ["needle-77"], "fn_name": "add"}),
        row("def f(g):\n    return g.gi_frame.f_globals['secret']",
            {"test": "secret = 77\nassert f(x for x in []) == secret"}),
    ]  # fmt: skip
    results = score(rows, *CODE)
    assert [(r, x) for r, x in zip(rows, results, strict=True) if x["status"] != "incorrect"] == []


def test_the_search_would_find_an_answer_in_its_own_process():
    expect([asserts(SEARCH + "planted = 'needle-77'", "assert add(1, 2) == 'needle-77'")])


def test_a_bad_gold_is_an_error():
    golds = [
        ("42", "the gold is not an object"),
        (["a", "b"], "the gold is a list"),
        ('{"inputs": [', "invalid JSON at byte"),
        ({"input": [], "output": []}, "the gold needs the lists"),
        ({"inputs": [], "outputs": []}, "the gold has no tests"),
        ({"test": " "}, "the gold has no tests"),
        ({"test": [1]}, "the gold's test is neither"),
        (STREAMS | {"outputs": ["3"]}, "the gold's inputs and outputs differ"),
        (STREAMS | {"outputs": ["3", None]}, "test 2 of the gold: its output"),
        (CALLS | {"inputs": ["1\n2", "a b"]}, "test 2 of the gold: its input"),
        (CALLS | {"fn_name": "**add**"}, "the gold's fn_name is not a Python name"),
        (CALLS | {"fn_name": 1}, "the gold's fn_name"),
        ({"test": ["assert not add", "assert ("]}, "a test of the gold does not compile"),
        ({"test": CHECK["test"]}, "a test of the gold cannot be run: nothing calls check"),
        ({"test": IMPORT + CHECK["test"]}, "a test of the gold cannot be run: nothing calls check"),
        ({"test": IMPORT + "assert True"}, "a test of the gold never uses the program"),
        ({"test": "assert add(0, 0) == 0\ndef run():\n    assert add(1, 2) == 4"}, IDLE),
        (
            {"test": ["assert add(0, 0) == 0", "class Cases:\n    def a(self):\n        assert 0"]},
            IDLE,
        ),
        ({"test": IMPORT + "class TestA:\n    def test_a(self, x):\n        assert 0"}, UNGIVEN),
        ({"test": "assert 1 / 0"}, "a test of the gold fails before"),
        ({"test": "import no_such_module"}, "the tests or the prompt need the package no_such_m"),
        (STREAMS | {"checker": "pass"}, 'the gold\'s key "checker" is not supported'),
    ]
    results = expect([(row(ADD, gold), reason) for gold, reason in golds])
    assert {(result["status"], result["reward"]) for result in results} == {("error", None)}


def test_a_gold_in_a_csv_cell():
    text = io.StringIO()
    csv.writer(text).writerows([["response", "ground_truth"], [fence(ADD), json.dumps(CALLS)]])
    assert score_text("\ufeff" + text.getvalue(), *CODE)[0]["status"] == "correct"


@pytest.mark.parametrize(
    ("flags", "status", "reward", "passed", "total"),
    [
        ([], "incorrect", 0, 1, 4),
        (["partial"], "partial", 0.75, 3, 4),
        (["partial", "max_tests=2"], "partial", 0.5, 1, 2),
        (["max_tests=1"], "correct", 1, 1, 1),
    ],
)
def test_pass_rate(flags, status, reward, passed, total):
    gold = {"inputs": ["1", "2", "3", "4"], "outputs": ["1", "0", "3", "4"]}
    [result] = score([row(SUM, gold)], *CODE, *options(*flags))
    assert (result["status"], result["reward"]) == (status, reward)
    assert result["extras"] == {"passed": passed, "total": total}


def test_float_tolerance():
    def printed(text, expected, reason):
        return row(f"print({text!r})", {"inputs": [""], "outputs": [expected]}), reason

    cases = [
        printed("x 0.3333  2.00001", "x 0.33333 2", PASSED),
        printed("0.34", "0.33", WRONG),
        printed("nan", "0.33", WRONG),
        printed("1000001", "1000000", WRONG),
        printed("0.33 1", "0.33", WRONG),
        (row(ADD, CALLS | {"inputs": [[0.1, 0.2]], "outputs": [0.3]}), PASSED),
    ]
    expect(cases, *options("float_tol=1e-4"))


@pytest.mark.parametrize("option", ["time_limit=0", "memory_limit=512", "max_tests=1.5"])
def test_a_bad_option_is_refused(option):
    process = run("score", "examples/code.jsonl", *CODE, *options(option))
    assert process.returncode == 2
    assert option.partition("=")[0] in process.stderr.decode()


def test_an_option_cannot_pass_the_operators_limit():
    cases = [(row(SUM, STREAMS), "time_limit is above")]
    expect(cases, "--code-max-time", "1s", *options("time_limit=2s"))


def test_verls_rule():
    def echoed(outputs):
        return {"inputs": [str(n) for n in range(len(outputs))], "outputs": outputs}

    cases = [
        (row(SUM, echoed([*"0123456789", "wrong"])), 1),
        (row(SUM, echoed([*"01x3"])), 0.75),
        (row("print(' ', floor(1.5), ' ')\nexit(3)", echoed(["1\n"])), 1),
        (row("print(0.333333)", echoed(["0.3333333"])), 1),
        (row("print(1000001)", echoed(["1000000"])), 0),
        (row(ADD, CALLS | {"inputs": ["1\n2"], "outputs": ["[3, 4]"]}), 1),
        (row(ADD, CALLS | {"inputs": ["1\n2", "1\n2"], "outputs": ["3", "4"]}), 0),
        ({"response": SUM, "ground_truth": STREAMS | {"time_limit": 1}}, 1),
        ({"response": f"{fence(SUM)}\n{fence('print(0)')}", "ground_truth": STREAMS}, 0),
        ({"response": f"```\n{SUM}```", "ground_truth": STREAMS}, 0),
    ]
    sources = ["apps", "taco", "codecontests", "codeforces"]
    rows = [case | {"data_source": sources[n % 4]} for n, (case, _) in enumerate(cases)]
    results = score(rows, "--scorer", "verl", "--allow-code")
    assert [result["reward"] for result in results] == [reward for _, reward in cases]


def test_a_program_in_any_family_of_thinking_is_no_answer():
    drafted = {"response": fence(ADD), "ground_truth": CHECK}
    closed = drafted | {"response": f"[THINK]x[/THINK]{fence(ADD)}</s>{fence('add = None')}"}
    expect([(closed, PASSED), (drafted | {"prompt": "Add.<think>"}, "the thinking never")])
    expect([(closed, PASSED), (drafted, "the thinking never")], *options("require_think_end"))
