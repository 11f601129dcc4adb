"""Weight sync on real engines. Each label is checked by computing the logprobs again."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import rollyard
import torch
from safetensors.torch import save_file

from tests.external.engine.reference import TOLERANCE, Reference, gap
from tests.external.engine.servers import ADMIN_KEY, MODEL, MODEL_NAME
from tests.support.cluster import eventually
from tests.support.episodes import lease, user, versions_of
from tests.support.rollouts import Job

# Many tokens could follow, so each logprob tells the weights apart.
STORY = [{"prompt": "Once upon a time there was a", "ground_truth": "1"}]
RANK = 8


class Variant(Reference):
    """The model plus a random change of low rank, saved both whole and as a LoRA adapter.

    Every layer changes, so a prefix that is cached from other weights gives other logprobs.
    """

    def __init__(self, directory, seed):
        super().__init__(MODEL)
        self.path, self.lora = directory / "whole", directory / "adapter"
        torch.manual_seed(seed)
        adapter = {}
        for name, layer in self.model.named_modules():
            if name.endswith("down_proj"):
                down = 0.02 * torch.randn(RANK, layer.in_features)
                up = 0.2 * torch.randn(layer.out_features, RANK)
                layer.weight.data += up @ down
                adapter[f"base_model.model.{name}.lora_A.weight"] = down
                adapter[f"base_model.model.{name}.lora_B.weight"] = up
        self.model.save_pretrained(self.path)
        self.lora.mkdir()
        save_file(adapter, self.lora / "adapter_model.safetensors")
        config = {
            "peft_type": "LORA",
            "r": RANK,
            "lora_alpha": RANK,
            "target_modules": ["down_proj"],
        }
        (self.lora / "adapter_config.json").write_text(json.dumps(config))


@pytest.fixture(scope="session")
def versions(original, tmp_path_factory):
    variants = {number: Variant(tmp_path_factory.mktemp("weights"), number) for number in (1, 2)}
    return {0: original} | variants


@pytest.fixture
def manager(cluster):
    return cluster.start("serve")


@pytest.fixture
def client(manager, engine):
    """Before and afterwards, the engine is given its first weights."""
    with rollyard.Client(manager.url) as connected:
        connected.add_engine(engine.url, api_key=ADMIN_KEY)
        connected.update_weights(0, path=MODEL)
        yield connected
        connected.update_weights(0, path=MODEL)


def start(manager, max_tokens=4, **settings):
    settings |= {"raw": True, "sampling": {"ignore_eos": True}}
    return Job(manager, STORY, max_tokens=max_tokens, **settings)


def check_labels(job, versions, expected):
    [row] = job.samples()
    prompt = row["prompt_token_ids"]
    assert row["weight_versions"] == expected
    assert gap(versions, prompt, row) < TOLERANCE
    for version in expected:
        other = versions[(version + 1) % len(versions)]
        assert gap(versions | {version: other}, prompt, row) > 10 * TOLERANCE


def await_tokens(manager):
    before = manager.metric("engine_tokens_total")
    eventually(lambda: manager.metric("engine_tokens_total") > before, 120)


@pytest.mark.parametrize("form", ["path", "lora"])
def test_each_version_replaces_the_last_and_its_cache(manager, client, versions, form):
    check_labels(start(manager), versions, [0])
    for number in (1, 2):
        client.update_weights(number, **{form: getattr(versions[number], form)})
        check_labels(start(manager), versions, [number])


@pytest.mark.parametrize("form", ["path", "lora"])
def test_a_sample_goes_on_across_an_update(manager, client, versions, form):
    job = start(manager, 32, partial=True)
    await_tokens(manager)
    client.update_weights(1, **{form: getattr(versions[1], form)})
    check_labels(job, versions, [0, 1])


def test_an_episode_goes_on_across_updates(manager, client, versions):
    """One comes in the middle of a reply, and one between two replies."""
    settings = {"max_tokens": 32, "partial": True, "sampling": {"ignore_eos": True}}
    job = Job(manager, STORY, agent=True, **settings)
    episode = lease(job)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(episode.turn)
        await_tokens(manager)
        client.update_weights(1, path=versions[1].path)
        reply.result()
    client.update_weights(2, path=versions[2].path)
    episode.turn(user("Go on."))
    episode.finish()
    [row] = job.samples()
    [sequence] = row["sequences"]
    assert sequence["weight_versions"] == [0, 1, 2]
    ids, labels = sequence["token_ids"], versions_of(sequence)
    trained = [at for at, bit in enumerate(sequence["loss_mask"]) if bit]
    expected = [versions[labels[at]].logprobs(ids[:1], ids[1:])[at - 1] for at in trained]
    assert len(trained) == 64
    assert [sequence["logprobs"][at] for at in trained] == pytest.approx(expected, abs=TOLERANCE)


def test_a_directory_that_cannot_be_loaded_labels_nothing(manager, client, versions, tmp_path):
    (tmp_path / "model.safetensors").write_text("cut short")
    reply = manager.request(
        "POST", "/v1/engines/weights", {"weight_version": 1, "path": str(tmp_path)}
    )
    assert reply.status >= 400
    assert "header" in reply.message
    job = start(manager)
    client.update_weights(2, path=versions[2].path)
    check_labels(job, versions, [2])


def test_the_trainers_own_transfer(manager, client, engine, versions):
    if engine.request("GET", "/model_info").status != 200:
        pytest.skip("this transfer is by SGLang's route")
    client.update_weights(1, path=versions[1].path)
    client.pause_engines()
    job = start(manager)
    transfer = {"model_path": str(versions[2].path)}
    headers = {"Content-Type": "application/json"}
    assert engine.request("POST", "/update_weights_from_disk", transfer, headers).status == 200
    client.resume_engines(2)
    check_labels(job, versions, [2])


def test_sleep_and_wake(manager, client, versions):
    """On a CPU this frees no memory, so it checks only the calls and their order."""
    client.update_weights(1, path=versions[1].path)
    client.sleep_engines()
    job = start(manager)
    client.wake_engines()
    check_labels(job, versions, [1])
    client.sleep_engines()
    client.update_weights(2, path=versions[2].path)
    client.wake_engines()
    check_labels(start(manager), versions, [2])


@pytest.mark.parametrize("form", ["path", "lora"])
def test_a_restarted_engine_is_given_its_weights_again(manager, client, engine, versions, form):
    client.update_weights(1, **{form: getattr(versions[1], form)})
    job = start(manager, 32, partial=True)
    await_tokens(manager)
    engine.kill()
    engine.start()
    check_labels(job, versions, [1])


def test_a_job_finds_its_model_under_the_first_name(manager, client, versions):
    """After an update SGLang lists the directory in place of the model's name."""
    check_labels(start(manager, model=MODEL_NAME), versions, [0])
    client.update_weights(1, path=versions[1].path)
    check_labels(start(manager, model=MODEL_NAME), versions, [1])


def test_without_sglangs_admin_key_an_update_is_refused(manager, sglang):
    assert manager.request("POST", "/v1/engines", {"url": sglang.url}).status == 200
    reply = manager.request(
        "POST", "/v1/engines/weights", {"weight_version": 1, "path": str(MODEL)}
    )
    assert reply.status >= 400
    assert "--admin-api-key" in reply.message


def test_the_router_is_refused_weights(manager, router):
    assert manager.request("POST", "/v1/engines", {"url": router.url}).status == 200
    eventually(lambda: manager.metric("engine_up"))
    reply = manager.request(
        "POST", "/v1/engines/weights", {"weight_version": 1, "path": str(MODEL)}
    )
    assert reply.status >= 400
    assert "workers" in reply.message


def test_the_next_manager_takes_over_after_adapters_and_a_sleep(cluster, engine, versions):
    engine.kill()
    engine.start()
    for number in (1, 2):
        manager = cluster.start("serve")
        with rollyard.Client(manager.url) as client:
            client.add_engine(engine.url, api_key=ADMIN_KEY)
            assert not client.resume_engines(0)["failed"]
            check_labels(start(manager), versions, [0])
            client.update_weights(number, lora=versions[number].lora)
            check_labels(start(manager), versions, [number])
            if number == 1:
                client.sleep_engines()
        manager.kill()
