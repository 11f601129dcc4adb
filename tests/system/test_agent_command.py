"""`rollyard rollout --agent COMMAND`: real processes, on a simulated engine."""

import json
import resource
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.fakes.chat_model import call_then_answer
from tests.support.cluster import ROOT, eventually, free_ports
from tests.support.command import read_json_lines, run
from tests.support.episodes import check_episode
from tests.support.rollouts import sums

TOKEN = "the-token-of-the-manager"


def agent(*then):
    return shlex.join([sys.executable, "-IS", str(ROOT / "tests/support/command_agent.py"), *then])


def hang(pids):
    """It and its child note their ids, and only SIGKILL ends the child."""
    return f"(trap '' TERM; exec sleep 600 2>/dev/null) & echo $$ $! >> {pids}; wait"


def noted(pids, count):
    eventually(lambda: pids.exists() and len(pids.read_text().split()) >= count)
    return pids.read_text().split()


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def await_death(pids):
    eventually(lambda: not any(map(is_alive, pids)))


@pytest.fixture
def engine(engines):
    return engines.start_chat()


@pytest.fixture(params=["here", "on a manager"])
def place(request, cluster):
    return [] if request.param == "here" else ["--url", cluster.start("serve").url]


def test_each_episode_is_a_sample_and_the_correct_ones_are_chats(rollout, engines, place, tmp_path):
    engine = engines.start_chat(lambda prompt: "~" * 200 + call_then_answer(prompt))
    prompts = sums(2) + sums(1, "[wrong]", first=2)
    sft = tmp_path / "sft.jsonl"
    flags = "-n", 2, "--max-tokens", 300, "--agent", agent(), "--sft", sft
    rows = rollout.run(prompts, [engine], *flags, *place)
    assert [(row["reward"], row["turns"]) for row in rows] == [(1, 2)] * 4 + [(0, 2)] * 2
    for row in rows:
        check_episode(row, engine)
    chats = read_json_lines(sft.read_text())
    assert [chat["messages"] for chat in chats] == [row["messages"] for row in rows[:4]]
    assert [message["role"] for message in chats[0]["messages"]] == [
        *("user", "assistant", "tool", "assistant")
    ]
    assert chats[0]["tools"][0]["function"]["name"] == "add"
    assert rollout.summary()["turns"] == {"total": 12, "mean": 2, "max": 2}
    assert rollout.summary()["tokens"]["max"] == max(row["tokens"] for row in rows) > 300
    assert "turns" in rollout.messages
    stored = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in stored if b"command_agent" in path.read_bytes()] == []


def test_an_agent_gets_its_row_and_its_key_and_no_secret(rollout, engine, cluster, tmp_path):
    manager = cluster.start("serve", environment={"ROLLYARD_TOKEN": TOKEN})
    secrets = ["OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "ROLLYARD_ENGINE_KEY"]
    kept = {"SEARCH_API_KEY": "wanted", "TOKENIZERS_PARALLELISM": "false"}
    given = (
        dict.fromkeys(secrets, "hidden") | kept | {"ROLLYARD_TOKEN": TOKEN, "no_proxy": "a.test"}
    )
    trap = f"What is 1+1? $(touch {tmp_path}/run) `touch {tmp_path}/run`\n'\""
    prompt = {"prompt": trap, "ground_truth": "the gold", "extra_info": {"level": 3}}
    command = f"cd {tmp_path}; env -0 > variables; tee row | {agent()}"
    flags = "-n", 1, "--agent", command, "--agent-env", "SEARCH_API_KEY", "--url", manager.url
    rollout.run([prompt], [engine], *flags, environment=given)

    text, line = (tmp_path / "variables").read_text(), (tmp_path / "row").read_text()
    variables = dict(pair.split("=", 1) for pair in text.split("\0") if pair)
    row = json.loads(line)
    assert (row["prompt"], row["extra_info"], line.count("\n")) == (trap, {"level": 3}, 1)
    assert not (tmp_path / "run").exists()
    assert [word for word in ("hidden", TOKEN, "the gold") if word in text + line] == []
    assert kept.items() <= variables.items()
    for provider in ("OPENAI", "ANTHROPIC"):
        for name in (f"{provider}_BASE_URL", f"{provider}_API_BASE"):
            assert variables[name] == f"{manager.url}/v1/episodes/{row['id']}"
        assert variables[f"{provider}_API_KEY"] not in line
    assert variables["no_proxy"] == variables["NO_PROXY"] == "a.test,127.0.0.1,localhost,::1"
    assert variables["ROLLYARD_EPISODE"] == row["id"]
    assert not Path(variables["ROLLYARD_RESULT"]).parent.exists()


def test_a_proxy_sees_nothing_of_a_local_job(rollout, engine):
    proxy = {"http_proxy": f"http://127.0.0.1:{free_ports()}", "no_proxy": "localhost"}
    url = engine.url.replace("127.0.0.1", "localhost")
    (row,) = rollout.run(sums(1), [url], "-n", 1, "--agent", agent(), environment=proxy)
    assert row["reward"] == 1


def test_an_agent_gives_its_own_result_in_a_file(rollout, engine, place):
    cases = [
        ("1", '{"response": "\\\\boxed{7}"}', 0, None),
        (None, '{"reward": 0.25}', 0.25, None),
        (None, "{}", None, "gold"),
        ("1", '{"error": "the database is down"}', None, "the database is down"),
        ("1", '{"score": 1}', None, "may have `response` and `reward`"),
        ("1", "0.5", None, "ROLLYARD_RESULT"),
        ("1", "", None, "it is empty"),
    ]
    prompts = [
        {"prompt": "What is 0+1?", "extra_info": {"result": result}}
        | ({"ground_truth": gold} if gold else {})
        for gold, result, _, _ in cases
    ]
    write = "open(os.environ['ROLLYARD_RESULT'], 'w').write(row['extra_info']['result'])"
    command = agent(write, """print('{"reward": 9}')""")
    rows = rollout.run(prompts, [engine], "-n", 1, "--agent", command, *place, status=1)
    for row, (_, _, reward, reason) in zip(rows, cases, strict=True):
        assert row.get("reward") == reward
        assert reason is None or reason in row["reason"]


@pytest.mark.parametrize("name", ["tasks.jsonl", "tasks.csv"])
def test_no_row_needs_a_gold(rollout, engine, place, name):
    rollout.prompts = rollout.prompts.with_name(name)
    rollout.prompts.write_text("id,prompt\na,Hi\n" if "csv" in name else '{"prompt": "Hi"}\n')
    command = f"""{agent()} && echo '{{"reward": 2}}' > "$ROLLYARD_RESULT" """
    (row,) = rollout.run(None, [engine], "-n", 1, "--agent", command, *place)
    assert row["reward"] == 2
    assert json.loads(run("prompts", rollout.prompts, "--for-episodes").stdout)["prompt"] == "Hi"


def test_a_death_costs_an_attempt_and_never_a_zero(rollout, engine, place):
    command = agent(
        "sys.stderr.write('noise\\n' * 100000)",
        "row['prompt_id'] == 'p0' and sys.exit('it broke')",
        "row['prompt_id'] == 'p1' and os.killpg(0, 9)",
        "os.path.exists(mark := os.path.dirname(os.environ['ROLLYARD_RESULT']) + '/died') or "
        "sys.exit(open(mark, 'w'))",
    )
    flags = "-n", 1, "--agent", command, "--retries", 1, *place
    broken, killed, second = rollout.run(sums(3), [engine], *flags, status=1)
    assert [row["status"] for row in (broken, killed, second)] == ["error", "error", "correct"]
    assert "exited with status 1" in broken["reason"]
    assert broken["reason"].endswith("noise\nit broke")
    assert "killed by signal 9" in killed["reason"]
    assert rollout.messages.count("warning: the agent") == 1


def test_an_agent_that_dies_at_a_limit_is_scored(rollout, engine):
    (row,) = rollout.run(sums(1), [engine], "-n", 1, "--agent", agent(), "--max-turns", 1)
    assert (row["reward"], row["limit"]) == (0, "max_turns")
    assert "--max-turns" in rollout.messages


def test_a_command_that_cannot_run_spoils_no_sample(rollout, engine):
    rollout.run(sums(4), [engine], "-n", 1, "--agent", "no-such-agent", "--retries", 0, status=1)
    assert "the command of --agent cannot be run" in rollout.messages
    assert "no-such-agent: " in rollout.messages
    rows = rollout.run(None, [engine], "-n", 1, "--agent", agent(), "--retries", 0)
    assert [row["reward"] for row in rows] == [1] * 4


def test_a_job_stops_when_every_agent_fails(rollout, engine):
    command = "echo no module named openai >&2; exit 1"
    assert rollout.run(sums(1000), [engine], "--agent", command, "--retries", 0, status=1) is None
    assert "have all failed" in rollout.messages
    assert "no module named openai" in rollout.messages


def test_so_many_run_at_once_and_none_need_read_a_large_row(rollout, engine, tmp_path):
    prompts = [row | {"extra_info": {"filler": "x" * 200_000}} for row in sums(3)]
    pids, go = tmp_path / "pids", tmp_path / "go"
    command = f"echo $$ >> {pids}; until test -e {go}; do sleep 0.05; done"
    command += """; echo '{"error": "done"}' > "$ROLLYARD_RESULT" """
    process = rollout.start(prompts, [engine], "-n", 2, "--agents", 4, "--agent", command)
    assert len(noted(pids, 4)) == 4
    go.touch()
    rollout.finish(process, status=1)
    assert len(noted(pids, 6)) == len(rollout.rows()) == 6


def test_a_silent_agent_is_stopped_with_its_children(rollout, engine, tmp_path):
    pids = tmp_path / "pids"
    command = f"if mkdir {tmp_path}/first; then {hang(pids)}; else exec sleep 600; fi"
    flags = "-n", 1, "--agents", 1, "--agent-timeout", "0.2s", "--retries", 1000
    process = rollout.start(sums(1), [engine], *flags, "--agent", command)
    await_death(noted(pids, 2))
    assert process.poll() is None
    process.terminate()
    rollout.finish(process, status=1)


def test_what_an_agent_leaves_running_is_killed(rollout, engine, tmp_path):
    pids = tmp_path / "pids"
    rollout.run(sums(1), [engine], "-n", 1, "--agent", f"{agent()}; sleep 600 & echo $! > {pids}")
    await_death(noted(pids, 1))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_agent_outlives_the_command_and_it_goes_on_later(rollout, engine, tmp_path, ending):
    pids = tmp_path / "pids"
    process = rollout.start(sums(3), [engine], "-n", 1, "--retries", 0, "--agent", hang(pids))
    started = noted(pids, 6)
    process.send_signal(ending)
    rollout.finish(process, status=1 if ending == signal.SIGINT else -ending)
    await_death(started)
    rows = rollout.run(None, [engine], "-n", 1, "--retries", 0, "--agent", agent())
    assert [row["reward"] for row in rows] == [1] * 3


def test_an_interrupt_gives_a_manager_its_episodes_back(rollout, engine, cluster, tmp_path):
    pids, flags = tmp_path / "pids", ["-n", 1, "--url", cluster.start("serve").url]
    process = rollout.start(sums(2), [engine], *flags, "--agent", hang(pids))
    started = noted(pids, 4)
    process.send_signal(signal.SIGINT)
    rollout.finish(process, status=1)
    assert "the job waits for agents" in rollout.messages
    await_death(started)
    assert [row["reward"] for row in rollout.run(None, [engine], *flags, "--agent", agent())] == [
        1,
        1,
    ]


def test_agents_outlast_a_restart_of_the_manager(rollout, engine, cluster, tmp_path):
    flags = f"--http=127.0.0.1:{free_ports()}", f"--data={tmp_path / 'data'}"
    manager = cluster.start("serve", *flags)
    pids, go = tmp_path / "pids", tmp_path / "go"
    command = f"{agent()}; echo $$ >> {pids}; until test -e {go}; do sleep 0.05; done"
    process = rollout.start(
        sums(4), [engine], "-n", 1, "--agents", 2, "--agent", command, "--url", manager.url
    )
    first = noted(pids, 2)
    manager.kill()
    go.touch()
    await_death(first)
    cluster.start("serve", *flags)
    rollout.finish(process)
    assert len(noted(pids, 4)) == 4
    for row in rollout.rows():
        check_episode(row, engine)
        assert row["reward"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--agent"], "--agent needs a value"),
        (["--agent", " "], "--agent takes a command"),
        (["--agent", "--drop-equal"], "--agent takes a command"),
        (["--agents", 4], "--agents needs --agent"),
        (["--agent", "true", "--agents", 0], "--agents must be a whole number"),
        (["--agent", "true", "--agents", 1000], "ulimit"),
        (["--agent", "true", "--agent-env", "ROLLYARD_TOKEN"], "cannot pass ROLLYARD_TOKEN"),
        (["--agent", "true", "--agent-env", "NO_SUCH_KEY"], "NO_SUCH_KEY, which is not set"),
        (["--agent", "true", "--tools", "python"], "--agent brings its own"),
    ],
)
def test_bad_usage(rollout, engine, flags, message):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    rollout.run(sums(1), [engine], *flags, status=2, preexec_fn=limit_files)
    assert message in rollout.messages
    assert not rollout.output.exists()
