"""Environments that the real openenv package serves, played by a simulated model."""

import re
import threading
from collections import Counter

import pytest
import rollyard
from fastmcp import FastMCP
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation
from pydantic import Field
from rollyard import Client, Evaluation, OpenEnv, Run

from tests.fakes.chat_model import call, tool_results
from tests.support.cluster import eventually, free_ports
from tests.support.episodes import check_episode

ROW = {"prompt": "Say the number."}


class Guess(Action):
    """Says a number."""

    number: int = Field(description="Your guess.")


class Hint(Observation):
    hint: str


class Game(Environment):
    """It is done when the seed is guessed. Some other numbers make it misbehave."""

    SUPPORTS_CONCURRENT_SESSIONS = True
    state = State()
    seeds, open, most_open = [], set(), 0
    released = threading.Event()

    def reset(self, seed=None, episode_id=None, is_broken=False):
        if is_broken:
            raise RuntimeError("no board")
        self.seed = seed
        Game.seeds.append(seed)
        Game.open.add(self)
        Game.most_open = max(Game.most_open, len(Game.open))
        return Hint(hint=f"It is {seed}.", metadata={"secret": "hidden"})

    def step(self, action, timeout_s=None):
        match action.number:
            case self.seed:
                return Hint(hint="Right", reward=True, done=True)
            case -1:
                raise ValueError("not negative")
            case -2:
                return Hint(hint="Nothing happens")
            case -3:
                return Hint(hint="Over", done=True)
            case -4:
                Game.released.wait(60)
        return Hint(hint="Wrong", reward=-0.25)

    def close(self):
        Game.open.discard(self)


@pytest.fixture
def game(serve):
    Game.seeds, Game.open, Game.most_open = [], set(), 0
    Game.released.clear()
    yield serve(create_fastapi_app(Game, Guess, Hint, max_concurrent_envs=3))
    Game.released.set()


@pytest.fixture
def client(cluster):
    return Client(cluster.start("serve").url)


def seed_in(prompt):
    return int(re.search(r"It is (\d+)", prompt)[1])


def guessing(*numbers):
    """A policy that tries these numbers, where None is the right one, and then gives up."""

    def policy(prompt):
        if (turn := len(tool_results(prompt))) == len(numbers):
            return "I give up."
        return call("step", number=seed_in(prompt) if numbers[turn] is None else numbers[turn])

    return policy


@pytest.fixture
def play(client, engines, game):
    def one(policy, row=ROW, limits=None, url=game, **keywords):
        engine = engines.start_chat(policy=policy)
        environment = OpenEnv(url, **keywords)
        [sample] = client.rollout(
            [row], engines=engine.url, environment=environment, **limits or {}
        )
        if sample["status"] != "error":
            check_episode(sample, engine)
        return sample

    return one


def test_mistakes_go_back_to_the_model_and_rewards_add_up(play):
    sample = play(guessing(0, "many", -1, -2, None))
    assert (sample["reward"], sample["turns"], len(sample["sequences"])) == (0.75, 5, 1)
    first, *results = [m["content"] for m in sample["messages"] if m["role"] != "assistant"]
    assert first == f'Say the number.\n\n{{"hint": "It is {Game.seeds[0]}."}}'
    assert results[0] == '{"hint": "Wrong"}'
    assert results[1].startswith("Error: number: Input should be a valid integer")
    assert results[2:] == ["Error: not negative", '{"hint": "Nothing happens"}']
    [tool] = [each["function"] for each in sample["agent_tools"]]
    assert (tool["name"], tool["description"]) == ("step", "Says a number.")
    assert tool["parameters"]["properties"] == {
        "number": {"type": "integer", "description": "Your guess."}
    }


def test_how_rewards_are_counted(play):
    assert play(guessing(0, None), reward="last")["reward"] == 1
    assert play(guessing())["reward"] == 0
    assert play(guessing(0), unfinished=-1)["reward"] == -1.25
    cut = play(guessing(0, 0, 0), limits={"max_turns": 2})
    assert (cut["reward"], cut["limit"]) == (-0.5, "max_turns")
    assert "done without any reward" in play(guessing(-3))["reason"]
    graded = play(lambda prompt: "\\boxed{7}", ROW | {"ground_truth": "7"}, reward="scorer")
    assert graded["status"] == "correct"


def test_a_reply_can_be_the_action(play):
    def policy(prompt):
        return str(seed_in(prompt)) if "Error" in prompt else "Let me think."

    sample = play(
        policy,
        ROW | {"extra_info": {"reset": {"seed": 41}}},
        action=lambda text: {"number": int(text)},
        observation=lambda observation: observation["hint"],
    )
    assert sample["reward"] == 1
    assert [message["content"][:27] for message in sample["messages"]] == [
        "Say the number.\n\nIt is 41.",
        "Let me think.",
        "Error: invalid literal for ",
        "41",
    ]


def test_an_outage_is_an_error(play, game):
    for sample, cause in [
        (play(guessing(), ROW | {"extra_info": {"reset": {"is_broken": True}}}), "no board"),
        (play(guessing(0, -4), limits={"tool_timeout": 2}), "step took over 2 s"),
        (play(guessing(), url=f"http://127.0.0.1:{free_ports()}", patience=0.1), "refused"),
        (play(guessing(), url=f"{game}/elsewhere"), "404"),
    ]:
        assert sample["reward"] is None
        assert re.search(f"out of service: .*{cause}", sample["reason"])


def test_episodes_wait_for_a_session_and_a_group_shares_its_seed(client, engines, game):
    engine = engines.start_chat(policy=guessing(0, None))
    samples = client.rollout([ROW] * 6, engines=engine.url, n=8, environment=game, retries=0)
    assert [sample["reward"] for sample in samples] == [0.75] * 48
    seeds = {(each["group"], seed_in(each["messages"][0]["content"])) for each in samples}
    assert len(seeds) == len(set(Game.seeds)) == 6
    assert Game.most_open in (2, 3)
    eventually(lambda: not Game.open)


def test_an_evaluation_has_other_problems_than_the_training(client, engines, game):
    engine = engines.start_chat(policy=guessing(None))
    keywords = {"environment": game, "evaluations": {"test": Evaluation([ROW] * 2)}}
    with Run(
        [ROW] * 2, id="r", url=client.url, engines=engine.url, groups=2, n=2, **keywords
    ) as run:
        for _step in run:
            run.update_weights(path="/weights/holds-1")
    # Two groups of two, and two problems that are evaluated before and after the step.
    assert list(Counter(Game.seeds).values()) == [2] * 4
    assert run.evaluations[1]["test"].accuracy == 1


class Calculator(MCPEnvironment):
    state = State()

    def __init__(self):
        server = FastMCP("calculator")

        @server.tool
        def divide(a: int, b: int) -> float:
            """Divides."""
            return a / b

        super().__init__(server)

    def reset(self, seed=None, episode_id=None):
        return Observation(metadata={"status": "ready"})

    def _step_impl(self, action, timeout_s=None):
        raise NotImplementedError


def test_an_mcp_environment_shows_its_own_tools(serve, engines):
    url = serve(create_fastapi_app(Calculator, CallToolAction, CallToolObservation))
    replies = [call("divide", a=1, b=0), call("divide", a=6, b=4), "\\boxed{1.5}"]
    engine = engines.start_chat(policy=lambda prompt: replies[len(tool_results(prompt))])
    rows, environment = [{"prompt": "6/4?", "ground_truth": "3/2"}], OpenEnv(url, reward="scorer")
    for sample in rollyard.rollout(rows, engines=engine.url, n=3, environment=environment):
        assert sample["reward"] == 1
        assert [tool["function"]["name"] for tool in sample["agent_tools"]] == ["divide"]
        prompt, _, failure, _, result, _ = (each["content"] for each in sample["messages"])
        assert (prompt, result) == ("6/4?", "1.5")
        assert re.fullmatch("Error: .*division by zero", failure)
