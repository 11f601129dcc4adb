"""rollyard.score and rollyard.verify, in process."""

import asyncio
import dataclasses
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import pytest
import rollyard
from rollyard._rows import option_strings

from tests.support import command
from tests.support.cases import read_sections


def numbered(count):
    """Responses and golds. Only the even rows are right, and each takes ball arithmetic."""
    responses = [f"\\boxed{{{n + n % 2}\\sqrt{{2}}}}" for n in range(count)]
    return responses, [f"\\sqrt{{{2 * n * n}}}" for n in range(count)]


def scores_rightly(count):
    rewards = [result.reward for result in rollyard.score(*numbered(count))]
    return rewards == [1 - n % 2 for n in range(count)]


def as_results(lines):
    """A line's reason for an error starts with the line's number."""
    return [
        rollyard.Result(
            line["reward"],
            line["status"],
            line["extracted"],
            line["reason"].removeprefix(f"line {number}: "),
            line.get("parts"),
        )
        for number, line in enumerate(lines, 1)
    ]


def test_verify_takes_the_gold_first():
    assert rollyard.verify("1/2", "So it is \\boxed{0.5}.") is True
    assert rollyard.verify("1/2", "So it is \\boxed{0.6}.") is False
    assert rollyard.verify("1/2", "I make it 0.5 or so") is False
    assert rollyard.verify("1/2", "I make it 0.5 or so", scorer="math-lenient") is True
    assert rollyard.verify("2", "The answer is 2", options={"require_box": True}) is False


def test_every_case_gets_the_commands_result_as_text_and_as_json():
    rows = [row for section in read_sections() for row in section.rows]
    responses, golds = ([row[key] for row in rows] for key in ("response", "ground_truth"))
    expected = as_results(command.score(rows))
    assert rollyard.score(responses, golds) == expected
    assert rollyard.score(responses, golds, data_sources=["any"] * len(rows)) == expected


def test_rows_that_are_not_plain_text_get_the_commands_results():
    pairs = [
        ("\\boxed{2}", 2),
        ("\\boxed{0.1}", 0.1),
        (f"\\boxed{{{10**30}}}", 10**30),
        ("\\boxed{2}", ["1", 2]),
        ([{"role": "user", "content": "?"}, {"role": "assistant", "content": "\\boxed{2}"}], "2"),
        ("\\boxed{\ud83d}", "2"),
        ("\0\\boxed{2}", "2"),
        ("", "2"),
        ("\\boxed{2}", ""),
        ("\\boxed{2}", None),
        ("\\boxed{2}", float("nan")),
        (None, "2"),
    ]
    rows = [{"response": response, "ground_truth": gold} for response, gold in pairs]
    expected = as_results(command.score(rows))
    assert rollyard.score(*zip(*pairs, strict=True)) == expected
    assert [rollyard.score([response], [gold])[0] for response, gold in pairs] == expected


def test_arrays_mappings_and_iterators_are_taken():
    class Array:
        def tolist(self):
            return ["1", "2"]

    message = MappingProxyType({"role": "assistant", "content": "\\boxed{2}"})
    extra = {"image": object(), (1, 2): 3}
    (result,) = rollyard.score(iter([message]), iter([Array()]), extra_infos=[extra])
    assert result.status == "correct"


def test_an_error_is_no_reward_unless_asked():
    (result,) = rollyard.score(["\\boxed{1}"], [None])
    assert (result.reward, result.status) == (None, "error")
    (result,) = rollyard.score(["\\boxed{1}"], [None], options={"on_error": "lowest"})
    assert (result.reward, result.status) == (0, "error")
    with pytest.raises(rollyard.ScoringError, match="gold"):
        rollyard.verify("", "\\boxed{1}")


def test_parts_are_reported():
    options = {"parts": {"math": 0.75, "format": 0.25}}
    results = rollyard.score(["\\boxed{1}"], ["1"], scorer="weighted", options=options)
    flags = "--scorer=weighted", "--option=parts=math:0.75,format:0.25"
    assert results == as_results(command.score([command.boxed("1", "1")], *flags))
    assert (results[0].reward, set(results[0].parts)) == (0.75, {"math", "format"})


@pytest.mark.parametrize(
    ("keys", "kind", "message"),
    [
        ({"scorer": "maths"}, ValueError, "maths"),
        ({"options": {"colour": 1}}, ValueError, "colour"),
        ({"options": {"require_box": "a\0"}}, ValueError, "null character"),
        ({"options": {"require_box": object()}}, TypeError, "require_box"),
        ({"golds": ["1", "2"]}, ValueError, "1 responses but 2 golds"),
        ({"prompts": []}, ValueError, "1 responses but 0 prompts"),
        ({"options": {"time_limit": 1}}, ValueError, "math does not read the option time_limit"),
        ({"golds": "1"}, TypeError, "golds must have an item for each row"),
        ({"golds": [object()]}, TypeError, "row 0: a value of type object"),
    ],
)
def test_a_wrong_argument_is_named(keys, kind, message):
    with pytest.raises(kind, match=message):
        rollyard.score(**{"responses": ["1"], "golds": ["1"]} | keys)


def test_options_are_written_as_the_command_takes_them():
    options = {"a": True, "b": 0.5, "c": None, "routes": {"x*": "math", "y": "exact"}}
    assert option_strings(options) == ("a=true", "b=0.5", "routes=x*=math,y=exact")


def test_rows_routes_and_parts_have_options_of_their_own():
    def rewards(**keys):
        return [each.reward for each in rollyard.score(["\\boxed{999}"] * 3, [1000] * 3, **keys)]

    loose = {"rel_tol": 0.01}
    assert rewards(row_options=[loose, None, {"rel_toll": 1}]) == [1, 0, None]
    routes = {"physics": {"scorer": "math", "options": loose}, "aime": "math"}
    sources = ["physics", "aime", "other"]
    assert rewards(scorer="routed", options={"routes": routes}, data_sources=sources) == [
        1,
        0,
        None,
    ]
    parts = {"math": {"weight": 0.5, "options": loose}, "format": 0.1}
    assert rewards(scorer="weighted", options={"parts": parts}) == [0.5] * 3


def test_results_are_frozen_and_can_be_pickled():
    (result,) = rollyard.score(["\\boxed{1}"], ["1"])
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.reward = 0
    assert rollyard.score([], []) == []


def test_more_settings_than_a_thread_keeps_scorers_for():
    for digits in [*range(1, 40)] * 2:
        assert rollyard.verify("1", "\\boxed{1}", options=["require_box=true"] * digits)


def test_scoring_keeps_no_python_objects():
    rows = numbered(300)
    rollyard.score(*rows)
    before = sys.getallocatedblocks()
    for _ in range(10):
        rollyard.score(*rows)
    assert sys.getallocatedblocks() - before < 300


def test_threads_and_tasks_score_side_by_side():
    async def in_tasks():
        return await asyncio.gather(*(asyncio.to_thread(scores_rightly, 200) for _ in range(8)))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(scores_rightly, range(200, 216)))
    assert all(asyncio.run(in_tasks()))


def test_the_gil_is_released():
    rows = numbered(100)
    go, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and has_run.set())
    rollyard.score(*rows)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now no thread can take the GIL by force.
    try:
        other.start()
        go.set()
        assert any(rollyard.score(*rows) and has_run.is_set() for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_signal_handler_runs_during_a_batch_and_may_score_or_stop_it():
    verdicts = []

    def handle(number, frame):
        # Without slices, all the signals during one call would make one call to this.
        if frame.f_code.co_name == "_score" and len(frame.f_locals["responses"]) > 1:
            verdicts.append(rollyard.verify("2", "\\boxed{2}"))
            if len(verdicts) == 3:
                raise KeyboardInterrupt

    responses, golds = numbered(100)
    earlier = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        with pytest.raises(KeyboardInterrupt):
            rollyard.score(responses * 5000, golds * 5000)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    assert verdicts == [True] * 3
    assert scores_rightly(10)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_child_that_is_forked_while_other_threads_score_can_score():
    stop = threading.Event()

    def keep_scoring():
        while not stop.is_set():
            assert scores_rightly(500)

    assert scores_rightly(10)
    with ThreadPoolExecutor(2) as threads:
        busy = [threads.submit(keep_scoring) for _ in range(2)]
        try:
            with multiprocessing.get_context("fork").Pool(4) as children:
                assert all(children.map_async(scores_rightly, [50] * 8).get(60))
        finally:
            stop.set()
    assert [future.exception() for future in busy] == [None, None]


def test_the_command_is_the_programs():
    process = subprocess.run(
        [sys.executable, "-m", "rollyard", "score", "/dev/stdin"],
        input=command.numbered_rows(3),
        capture_output=True,
        check=True,
    )
    assert process.stdout == command.local_results(command.numbered_rows(3))
    assert command.run("--version").stdout.decode() == f"rollyard {rollyard.__version__}\n"
