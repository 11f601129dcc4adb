"""rollyard.Run and rollyard.to_batch, with PyTorch, Transformers and a Hugging Face dataset."""

from types import SimpleNamespace

import pytest
import rollyard
import torch
from datasets import Dataset
from transformers import LlamaConfig, LlamaForCausalLM

from tests.support.manual import BLOCKS
from tests.support.rollouts import sums

(LOSS_RECIPE,) = (b.text for b in BLOCKS if b.page == "docs/run.md" and "torch.exp" in b.text)


@pytest.fixture
def model():
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=50, num_hidden_layers=1, initializer_range=0.5, **sizes)
    return LlamaForCausalLM(config)


def group_of(model, prompt, lengths):
    """It samples as an engine does, a token at a time."""
    samples = [{"status": "error", "reward": None, "advantage": None}]
    for length in lengths:
        ids, logprobs = [], []
        for _ in range(length):
            logits = model(torch.tensor([prompt + ids])).logits[0, -1].detach()
            ids.append(torch.multinomial(logits.softmax(-1), 1).item())
            logprobs.append(logits.log_softmax(-1)[ids[-1]].item())
        scores = {"status": "correct", "reward": 1, "advantage": length - 4}
        versions = {"version_starts": [0], "weight_versions": [0]}
        samples.append(scores | versions | {"token_ids": ids, "logprobs": logprobs})
    return {"prompt_token_ids": prompt, "samples": samples}


@pytest.mark.parametrize("layout", ['side="right"', 'side="left"'])
def test_the_manuals_loss_compares_each_token_with_its_own_logprob(model, layout):
    unusable = {"samples": [{"status": "error", "reward": None, "advantage": None}]}
    groups = [group_of(model, [1, 2, 3], [2, 7]), unusable, group_of(model, [4], [5])]
    names = {"rollyard": rollyard, "torch": torch, "model": model}
    names["step"] = SimpleNamespace(groups=groups)
    exec(LOSS_RECIPE.replace('"torch"', f'"torch", {layout}'), names)

    assert names["mask"].sum() == 14
    assert torch.allclose(names["ratio"], torch.tensor(1.0), atol=1e-4)
    assert names["loss"].item() == pytest.approx(-(2 * -2 + 7 * 3 + 5 * 1) / 14, abs=1e-3)
    names["loss"].backward()
    assert all(weights.grad.isfinite().all() for weights in model.parameters())


@pytest.mark.parametrize("form", ["mapped", "streamed", "parquet"])
def test_prompts_may_be_a_dataset(engines, tmp_path, form):
    dataset = Dataset.from_list(sums(4))
    for index in range(2):
        dataset.shard(2, index).to_parquet(tmp_path / "shards" / f"{index}.parquet")
    prompts = {
        "mapped": dataset,
        "streamed": dataset.to_iterable_dataset(),
        "parquet": tmp_path / "shards",
    }[form]
    keywords = {"engines": engines.start().url, "directory": tmp_path / "state"}
    with rollyard.Run(prompts, id="run", groups=4, **keywords) as run:
        groups = next(iter(run)).groups
    assert sorted(group["prompt_id"] for group in groups) == ["p0", "p1", "p2", "p3"]
