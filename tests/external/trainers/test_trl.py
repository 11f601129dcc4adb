"""A real GRPOTrainer trains a tiny model on the CPU."""

import os
import re
import subprocess
import sys
from unittest import mock

import pytest
import rollyard.trl
import torch
from datasets import Dataset
from peft import LoraConfig
from safetensors.torch import load_file
from transformers import LlamaConfig, LlamaForCausalLM
from trl import GRPOConfig, GRPOTrainer
from trl.generation import vllm_generation

from tests.external.trainers.recipes import recipes
from tests.external.trainers.tiny import ASCII, ascii_tokenizer, tokenizer_of
from tests.fakes import model as simulated
from tests.support.cluster import free_ports

STEPS, BATCH = 3, 8
REWARD_RECIPE, ROLLOUT_RECIPE = recipes("TRL")


def saved_model(directory, tokenizer):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    end = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes, **end)
    LlamaForCausalLM(config).save_pretrained(directory / "model")
    tokenizer.save_pretrained(directory / "model")
    return str(directory / "model")


def config_of(directory, **changes):
    return GRPOConfig(
        str(directory / "out"),
        **{
            "use_cpu": True,
            "bf16": False,
            "max_steps": STEPS,
            "per_device_train_batch_size": BATCH,
            "num_generations": 4,
            "max_completion_length": 1,
            "learning_rate": 0.01,
            "logging_steps": 1,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }
        | changes,
    )


@pytest.fixture
def scored(monkeypatch):
    """What the trainer had scored, as (text, gold) for each step."""
    steps = []
    calculate = GRPOTrainer._calculate_rewards

    def record(trainer, inputs, prompts, completions, ids):
        texts = trainer.processing_class.batch_decode(ids, skip_special_tokens=True)
        steps.append([(text, row["solution"]) for text, row in zip(texts, inputs, strict=True)])
        return calculate(trainer, inputs, prompts, completions, ids)

    monkeypatch.setattr(GRPOTrainer, "_calculate_rewards", record)
    return steps


def logged(trainer, key):
    return [entry[key] for entry in trainer.state.log_history if key in entry]


def share_right(samples):
    return sum(f"\\boxed{{{gold}}}" in text for text, gold in samples) / len(samples)


@pytest.fixture
def guesser(tmp_path):
    """Nearly every token of this model is a whole answer, and half of those are 2."""
    return saved_model(tmp_path, ascii_tokenizer(*["\\boxed{2}", "\\boxed{3}"] * 2000))


@pytest.mark.parametrize("prompt", ["1+1?", [{"role": "user", "content": "1+1?"}]])
def test_the_reward_trains_a_model(tmp_path, guesser, scored, prompt):
    dataset = Dataset.from_list([{"prompt": prompt, "solution": "2"}] * 6)
    names = {"model": guesser, "config": config_of(tmp_path), "dataset": dataset}
    exec(REWARD_RECIPE, names)

    trainer = names["trainer"]
    rewards = logged(trainer, "rewards/rollyard_math/mean")
    assert len(rewards) == STEPS
    assert rewards == pytest.approx([share_right(step) for step in scored])
    assert 0 < sum(rewards) < STEPS
    before = LlamaForCausalLM.from_pretrained(guesser).lm_head.weight
    assert not torch.equal(trainer.model.lm_head.weight, before)


def test_a_sample_without_a_gold_stops_training_or_is_skipped(tmp_path, guesser, scored):
    dataset = Dataset.from_list([{"prompt": "1+1?", "solution": gold} for gold in ("2", None)])

    def trained(**settings):
        reward = rollyard.trl.reward(**settings)
        trainer = GRPOTrainer(guesser, reward, args=config_of(tmp_path), train_dataset=dataset)
        trainer.train()
        return logged(trainer, "rewards/rollyard_math/mean")

    with pytest.raises(rollyard.ScoringError, match="gold is None"):
        trained()
    scored.clear()
    rewards = trained(on_error="none")
    assert rewards == pytest.approx([share_right([s for s in step if s[1]]) for step in scored])
    assert sum(rewards) > 0


def simulated_tokenizer():
    def piece(token):
        is_word = simulated.FIRST_WORD <= token < simulated.FIRST_WORD + len(simulated.WORDS)
        is_box = token in (simulated.OPEN_BOX, simulated.CLOSE_BOX)
        is_known = is_word or is_box or token >= simulated.FIRST_ANSWER
        return simulated.text_of(token) if is_known else ""

    rest = map(piece, range(len(ASCII), simulated.FIRST_PLAN + 20))
    return tokenizer_of([*ASCII, *rest], end=simulated.END_OF_TEXT)


def test_it_trains_on_rollouts_from_an_engine(tmp_path, engines, scored):
    engine = engines.start(lengths=[6, 8])
    rows = [
        {"prompt": [{"role": "user", "content": f"{term}+5"}], "solution": str(term + 5)}
        for term in range(6)
    ]
    names = {
        "model": saved_model(tmp_path, simulated_tokenizer()),
        "config": config_of(tmp_path, max_completion_length=12, temperature=0.7, top_k=40),
        "dataset": Dataset.from_list(rows),
        "urls": [engine.url],
    }
    exec(ROLLOUT_RECIPE, names)

    rewards = logged(names["trainer"], "rewards/rollyard_math/mean")
    assert rewards == pytest.approx([share_right(step) for step in scored])
    assert 0 < sum(rewards) < STEPS
    for text, gold in (sample for step in scored for sample in step):
        assert int(re.search(r"boxed{(\d+)}$", text)[1]) - int(gold) in (0, 1)
    assert engine.seen()["steps"].count("load") == STEPS
    bodies = [request["body"] for request in engine.seen()["requests"]]
    assert len({body["seed"] for body in bodies}) == len(bodies) == STEPS * BATCH
    for body in bodies:
        assert re.fullmatch(r"user: \d\+5\nassistant: ", bytes(body["prompt"]).decode())
        assert (body["max_tokens"], body["temperature"], body["top_k"]) == (12, 0.7, 40)
        assert body["stop_token_ids"] == [simulated.END_OF_TEXT]


@pytest.mark.parametrize("settings", [{"kind": "llama.cpp"}, {"has_weight_routes": False}])
def test_it_does_not_train_off_policy(tmp_path, guesser, engines, settings):
    engine = engines.start(**settings)
    trainer = GRPOTrainer(
        guesser,
        rollyard.trl.reward(),
        args=config_of(tmp_path),
        train_dataset=Dataset.from_list([{"prompt": "1+1?", "solution": "2"}] * 2),
        rollout_func=rollyard.trl.rollout(engine.url),
    )
    with pytest.raises(rollyard.ServiceError, match=f"off-policy.*{engine.url}.*sync_weights"):
        trainer.train()
    assert engine.seen()["requests"] == []


def add(a: int, b: int) -> int:
    """Adds.

    Args:
        a: One term.
        b: The other.
    """
    return a + b


def trainer_of(directory, rollout, prompt="1+5", tokenizer=None, keywords=None, **config):
    return GRPOTrainer(
        saved_model(directory, tokenizer or simulated_tokenizer()),
        rollyard.trl.reward(),
        args=config_of(directory, max_completion_length=12, **config),
        train_dataset=Dataset.from_list([{"prompt": prompt, "solution": "6"}] * 6),
        rollout_func=rollout,
        **keywords or {},
    )


@pytest.mark.parametrize(
    "prompt",
    ["1+5", [{"role": "system", "content": "Add."}, {"role": "user", "content": "1+5"}]],
)
def test_prompts_are_encoded_as_the_trainer_would(tmp_path, engines, prompt):
    tokenizer = simulated_tokenizer()
    tokenizer.chat_template = "{{ tone }}{{ tools | tojson }}" + tokenizer.chat_template
    rollout = rollyard.trl.rollout(engines.start(lengths=[6]).url, sync_weights=id)
    trainer = trainer_of(tmp_path, rollout, prompt, tokenizer, chat_template_kwargs={"tone": "dry"})
    trainer.tools = [add]
    ours = rollout([prompt], trainer)["prompt_ids"]
    assert ours == trainer._tokenize_prompts([prompt])[0]
    assert isinstance(prompt, str) or re.match("dry.*One term", bytes(ours[0]).decode())


def test_images_are_refused(tmp_path):
    rollout = rollyard.trl.rollout("http://127.0.0.1:1", sync_weights=id)
    prompt = [{"role": "user", "content": [{"type": "image", "image": "cat"}]}]
    with pytest.raises(ValueError, match="images"):
        rollout([prompt], trainer_of(tmp_path, rollout))


def lora():
    return {"peft_config": LoraConfig(target_modules=["q_proj"])}


@pytest.mark.parametrize("has_adapter", [False, True])
@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_the_engines_load_each_steps_weights(tmp_path, engines, cluster, kind, has_adapter):
    """A simulated engine's logprobs are lower by the number that ends its directory's name."""
    pool = engines.start_several(2, kind=kind, lengths=[6, 8], admin_key="a-key")
    url = cluster.start("serve").url if kind == "sglang" else None
    rollout = rollyard.trl.rollout([each.url for each in pool], url=url, api_key="a-key")
    key = "lora_B" if has_adapter else "lm_head"
    saved = []

    def checked(prompts, trainer):
        made = rollout(prompts, trainer)
        wanted = simulated.logprob_at(0, trainer.state.global_step)
        assert [each[0] for each in made["logprobs"]] == pytest.approx([wanted] * BATCH)
        (directory,) = (tmp_path / "out/engine-weights").iterdir()
        assert (directory / "adapter_config.json").exists() == has_adapter
        (file,) = directory.glob("*.safetensors")
        (weights,) = (value for name, value in load_file(file).items() if key in name)
        (held,) = (value for name, value in trainer.model.named_parameters() if key in name)
        assert torch.equal(weights, held)
        saved.append(weights)
        return made

    trainer_of(tmp_path, checked, keywords=lora() if has_adapter else None).train()
    assert len(saved) == STEPS
    assert not torch.equal(saved[0], saved[-1])


def test_with_two_ranks_one_saves_and_each_gets_its_own_samples(tmp_path, engines):
    engine = engines.start(lengths=[6, 8])
    model = saved_model(tmp_path, simulated_tokenizer())
    command = [sys.executable, "-m", "tests.external.trainers.trl_rank", model, engine.url]
    variables = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_ports())}
    variables |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    variables["OMP_NUM_THREADS"] = "1"
    ranks = [
        subprocess.Popen([*command, tmp_path], env=variables | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    assert engine.seen()["steps"].count("load") == STEPS
    assert len({each["body"]["seed"] for each in engine.seen()["requests"]}) == 2 * STEPS * BATCH
    assert len(list((tmp_path / "out/engine-weights").iterdir())) == 1


def test_a_function_of_ones_own_is_called_before_each_steps_samples(tmp_path, engines):
    engine, sent = engines.start(lengths=[6, 8]), []
    rollout = rollyard.trl.rollout(
        engine.url, sync_weights=lambda _: sent.append(len(engine.seen()["requests"]))
    )
    trainer_of(tmp_path, rollout).train()
    assert (sent, engine.seen()["steps"]) == ([0, BATCH, 2 * BATCH], [])


@pytest.fixture
def server(engines, monkeypatch):
    """A simulated vLLM with --enable-lora. Only the client that would send it weights is a mock."""
    engine = engines.start(lengths=[6, 8])
    engine.client = mock.Mock(load_lora_adapter=lambda name, _: engine.set(adapter=name))
    engine.client.get_server_info.return_value = {
        "model_config": {"logprobs_mode": "processed_logprobs", "return_sampling_mask": True},
        "lora_config": {"max_lora_rank": 8, "max_loras": 2},
        "parallel_config": {"data_parallel_size": 1},
    }
    monkeypatch.setattr(vllm_generation, "VLLMClient", lambda **_: engine.client)
    monkeypatch.setattr(vllm_generation, "is_vllm_available", lambda min_version=0: not min_version)
    engine.config = {"use_vllm": True, "vllm_mode": "server", "vllm_server_base_url": engine.url}
    return engine


def models_asked(engine):
    return [request["body"]["model"] for request in engine.seen()["requests"]][::BATCH]


def test_under_lora_it_samples_what_trl_sent_to_its_server(tmp_path, server):
    trainer = trainer_of(tmp_path, rollyard.trl.rollout(), keywords=lora(), **server.config)
    trainer.train()
    merges = server.client.update_named_params.call_count  # Before 1.21, TRL always merges.
    adapters = [f"trl-policy-v{step + 1}" for step in range(STEPS)]
    assert models_asked(server) == (["sim"] * merges or adapters)
    assert bool(merges) != hasattr(trainer.vllm_generation, "lora_sync")


def test_under_lora_other_engines_need_the_adapters_name(tmp_path, engines):
    engine = engines.start(lengths=[6, 8])

    def name(trainer):
        return f"step-{trainer.state.global_step}"

    def train(**settings):
        rollout = rollyard.trl.rollout(
            engine.url, sync_weights=lambda trainer: engine.set(adapter=name(trainer)), **settings
        )
        trainer_of(tmp_path, rollout, keywords=lora()).train()

    with pytest.raises(ValueError, match="needs model to train an adapter"):
        train()
    train(model=name)
    assert models_asked(engine) == [f"step-{step}" for step in range(STEPS)]


@pytest.mark.parametrize(
    "sampling",
    [{"top_k": 40}, {"top_p": 0.9, "top_k": 40}, {"generation_kwargs": {"top_k": 40}}],
)
def test_a_filter_is_refused_where_it_would_bias_the_correction(tmp_path, server, sampling):
    def train(**more):
        trainer_of(tmp_path, rollyard.trl.rollout(), **server.config, **sampling, **more).train()

    with pytest.raises(ValueError, match="would bias TRL's importance sampling correction"):
        train()
    assert server.seen()["requests"] == []
    train(vllm_importance_sampling_correction=False)
    assert len(server.seen()["requests"]) == STEPS * BATCH
