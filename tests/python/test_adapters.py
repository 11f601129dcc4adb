"""The adapters without their trainers. tests/external/trainers has the real ones."""

import pickle
import sys
from types import SimpleNamespace

import pytest
import rollyard
import rollyard.openrlhf
import rollyard.trl
from rollyard.verl import compute_score

from tests.external.trainers.recipes import VARIABLES
from tests.fakes.model import logprob_at

RIGHT, WRONG = "\\boxed{7}", "\\boxed{8}"


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


def dapo(**settings):
    reward = pickle.loads(pickle.dumps(rollyard.trl.reward("verl-dapo", **settings)))
    return reward(completions=["Answer: 7"] * 2, solution=["7", None])


@pytest.mark.parametrize("is_remote", [False, True])
def test_an_error_follows_on_error(cluster, monkeypatch, is_remote):
    if is_remote:
        monkeypatch.setenv("ROLLYARD_URL", cluster.start("serve").url)
        monkeypatch.setitem(sys.modules, "rollyard._scoring", None)
    with pytest.raises(rollyard.ScoringError, match="verl-dapo could not score .* gold is None"):
        dapo()
    assert dapo(on_error="none") == [1, None]
    monkeypatch.setenv("ROLLYARD_ON_ERROR", "lowest")
    assert dapo() == [1, -1]
    assert dapo(on_error="none") == [1, None]


def test_variables_give_what_arguments_do_not(monkeypatch):
    monkeypatch.setenv("ROLLYARD_SCORER", "weighted")
    monkeypatch.setenv("ROLLYARD_OPTIONS", '{"parts": {"math": 0.75, "format": 0.25}}')
    assert compute_score("mine", RIGHT, "7")["score"] == 0.75
    assert compute_score("mine", RIGHT, "7", scorer="math", options={})["score"] == 1


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("OPTIONS", "round=6", "ROLLYARD_OPTIONS must be a JSON object"),
        ("OPTIONS", "[]", "ROLLYARD_OPTIONS must be a JSON object"),
        ("ON_ERROR", "zero", "raise, none or lowest, not 'zero'"),
        ("SCORER", "maths", "maths"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv("ROLLYARD_ON_ERROR", "lowest")
    monkeypatch.setenv(f"ROLLYARD_{name}", value)
    with pytest.raises(ValueError, match=message):
        compute_score("math_dapo", RIGHT, "7")


@pytest.mark.parametrize(
    ("version", "score"),
    [("0.6.1", -1), ("0.9.0", -1), ("0.9.0.dev", -1), ("0.9.1", 1), ("0.10.0.dev0", 1)],
)
def test_verl_gets_the_rules_of_its_version(monkeypatch, version, score):
    monkeypatch.setitem(sys.modules, "verl", SimpleNamespace(__version__=version))
    assert compute_score("math_dapo", RIGHT, "7")["score"] == score


def test_verl_gets_the_same_keys_for_an_error():
    settings = {"scorer": "weighted", "options": {"parts": "math:0.75+format:0.25"}}
    good, bad = (
        compute_score("mine", RIGHT, g, on_error="lowest", **settings) for g in ("7", None)
    )
    assert list(good) == list(bad) == ["score", "acc", "pred", "status", "part_math", "part_format"]
    assert (good["part_math"], good["part_format"], good["acc"]) == (1, 0, 1)
    assert (bad["score"], bad["status"]) == (0, "error")


@pytest.mark.parametrize(
    "columns",
    [{"answer": [7, 7]}, {"reward_model": [{"style": "rule", "ground_truth": "7"}] * 2}],
)
def test_trl_finds_the_gold(columns):
    assert rollyard.trl.reward()(completions=[RIGHT, WRONG], **columns) == [1, 0]


def test_trl_does_not_guess_the_gold():
    columns = {"completions": [RIGHT], "solution": ["8"], "answer": ["7"]}
    with pytest.raises(ValueError, match="solution or answer; set gold_column"):
        rollyard.trl.reward()(**columns)
    with pytest.raises(ValueError, match="no column label.*: solution, answer$"):
        rollyard.trl.reward(gold_column="label")(**columns)
    assert rollyard.trl.reward(gold_column="answer")(**columns) == [1]


def test_trl_needs_no_gold_for_the_format():
    completions = ["<think>a</think><answer>b</answer>", "b"]
    assert rollyard.trl.reward("format")(completions=completions) == [1, 0]


def test_trl_scores_what_the_model_said_last():
    def turn(content, role="assistant"):
        return {"role": role, "content": content}

    completions = [
        [turn(WRONG), turn("8", "tool"), turn(RIGHT)],
        [turn(None), turn(RIGHT, "tool")],
        [turn([{"type": "text", "text": RIGHT}])],
    ]
    assert rollyard.trl.reward()(completions=completions, solution=["7"] * 3) == [1, 0, 1]


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_scorer_sees_the_prompt(cluster, monkeypatch, is_remote):
    if is_remote:
        monkeypatch.setenv("ROLLYARD_URL", cluster.start("serve").url)
    prompts, golds = ["3+4?\n", "3+4?\n<think>\n"], ["7", "7"]
    assert rollyard.trl.reward()(prompts, [RIGHT] * 2, solution=golds) == [1, 0]
    queries = [prompt + RIGHT for prompt in prompts]
    assert rollyard.openrlhf.reward_func(queries, prompts, golds)["rewards"] == [1, 0]
    got = [compute_score("mine", RIGHT, "7", prompt=prompt, scorer="math") for prompt in prompts]
    assert [result["score"] for result in got] == [1, 0]


def test_no_adapter_makes_a_number_of_an_error():
    for call in (
        lambda: rollyard.trl.reward()(["Q"], [RIGHT], solution=[None]),
        lambda: rollyard.openrlhf.reward_func([f"Q{RIGHT}"], ["Q"], [None]),
        lambda: compute_score("math_dapo", RIGHT, None),
    ):
        with pytest.raises(rollyard.ScoringError):
            call()


def server_mode_trainer(url, rank=0, adapter=None, corrects=False):
    """The public attributes that we read of the real one."""
    sampling = {"temperature": 1, "top_p": 1, "top_k": None, "min_p": None, "repetition_penalty": 1}
    server = {"use_vllm": True, "vllm_mode": "server", "vllm_server_base_url": url}
    rest = {"seed": 42, "max_completion_length": 100, "generation_kwargs": {"top_p": 0.5}}
    return SimpleNamespace(
        args=SimpleNamespace(
            **sampling, **server, **rest, vllm_importance_sampling_correction=corrects
        ),
        state=SimpleNamespace(global_step=0),
        accelerator=SimpleNamespace(process_index=rank, wait_for_everyone=lambda: None),
        processing_class=SimpleNamespace(bos_token=None, encode=lambda text, **_: text.encode()),
        environment_factories=None,
        model=SimpleNamespace(peft_config={"default": "LoRA"} if adapter else None),
        vllm_generation=SimpleNamespace(lora_name=adapter),
    )


def test_trl_samples_on_the_server_that_it_updates(engines):
    engine, other = engines.start_several(2)
    prompts = ["[length=9]", "[length=6]", "[length=6]"]
    first, second = rollyard.trl.rollout(), rollyard.trl.rollout()
    for rollout, rank in (first, 0), (first, 0), (second, 1):
        made = rollout(prompts, server_mode_trainer(engine.url, rank))
        assert [len(ids) for ids in made["completion_ids"]] == [9, 6, 6]
        assert made["logprobs"][0] == pytest.approx([logprob_at(at, 0) for at in range(9)])
    bodies = [request["body"] for request in engine.seen()["requests"]]
    assert len({body["seed"] for body in bodies}) == 9
    assert {body["top_p"] for body in bodies} == {0.5}
    with pytest.raises(ValueError, match=f"{other.url}, so training would be off-policy"):
        rollyard.trl.rollout([engine.url, other.url])(prompts, server_mode_trainer(engine.url))


@pytest.mark.parametrize("is_remote", [False, True])
def test_trl_samples_the_adapter_of_each_step(engines, cluster, is_remote):
    engine = engines.start()
    rollout = rollyard.trl.rollout(url=cluster.start("serve").url if is_remote else None)
    names = ["trl-policy-v1", "trl-policy-v2"]
    for name in names:
        engine.set(adapter=name)
        rollout(["[length=6]"], server_mode_trainer(engine.url, adapter=name))
    assert [request["body"]["model"] for request in engine.seen()["requests"]] == names


def test_trl_gets_no_sample_of_the_base_model_in_place_of_the_adapter(engines):
    engine = engines.start(kind="sglang")
    trainer = server_mode_trainer("http://127.0.0.1:1", adapter="unused")
    with pytest.raises(ValueError, match="answered with sim and not mine"):
        rollyard.trl.rollout(engine.url, sync_weights=id, model="mine")(["[length=6]"], trainer)
    with pytest.raises(ValueError, match="has the policy as v1, but model is sim"):
        rollyard.trl.rollout(model="sim")(["?"], server_mode_trainer(engine.url, adapter="v1"))


def test_trl_is_refused_what_would_bias_its_correction(engines):
    engine = engines.start(lengths=[6])
    with pytest.raises(ValueError, match="top_p=0.5 would bias"):
        rollyard.trl.rollout()(["?"], server_mode_trainer(engine.url, corrects=True))
    trainer = server_mode_trainer("http://127.0.0.1:1", corrects=True)
    trainer.args.generation_kwargs = {"temperature": 0.7}
    with pytest.raises(ValueError, match="before the temperature.*processed_logprobs"):
        rollyard.trl.rollout(engine.url, sync_weights=id)(["?"], trainer)
    stated = rollyard.trl.rollout(engine.url, sync_weights=id, logprobs_kind="processed")
    assert len(stated(["?"], trainer)["logprobs"][0]) == 6


def test_trl_gets_no_completion_that_failed(engines):
    engine = engines.start(fault="400", fault_prompt="bad")
    with pytest.raises(rollyard.RollyardError, match="prompt 1 got no response"):
        rollyard.trl.rollout()(["good", "bad"], server_mode_trainer(engine.url))


def test_openrlhf_gets_lists_for_several_queries():
    reply = rollyard.openrlhf.reward_func([f"Q: {RIGHT}", f"{RIGHT}?"], ["Q: ", RIGHT], ["7", "7"])
    assert reply["rewards"] == reply["scores"] == [1, 0]


def test_trl_gives_a_function_the_tool_calls(tmp_path):
    file = tmp_path / "calls.py"
    file.write_text("def count(tool_calls):\n    return len(tool_calls)\n")
    call = {"type": "function", "function": {"name": "add", "arguments": {}}}
    completions = [[{"role": "assistant", "content": "", "tool_calls": [call] * n}] for n in (2, 0)]
    reward = rollyard.trl.reward("calls", rewards={"calls": f"{file}:count"})
    assert reward(completions=completions, solution=["7"] * 2) == [2, 0]


def test_trl_reads_the_data_sets_options_and_refuses_another_scorer():
    options = [{"rel_tol": 0.2}, '{"rel_tol": 0.2}', {"rel_tol": None}, ["7", "8"], None]
    columns = {"completions": [WRONG] * 5, "solution": ["7"] * 5, "options": options}
    assert rollyard.trl.reward("math")(**columns, scorer=["math", None] * 2) == [1, 1, 0, 0, 0]
    with pytest.raises(rollyard.ScoringError, match="does not read the option rel_tol"):
        rollyard.trl.reward("exact")(**columns)
    columns["scorer"] = ["exact"] * 5
    with pytest.raises(ValueError, match="names the scorer 'exact'"):
        rollyard.trl.reward("math")(**columns)
    assert rollyard.trl.reward("math", row_settings=False)(**columns) == [0] * 5
