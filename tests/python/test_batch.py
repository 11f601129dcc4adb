"""rollyard.to_batch, against a token-by-token version of what its manual says."""

import math
import random
import subprocess
import sys

import numpy as np
import pytest
from rollyard import Client, to_batch

from tests.fakes.model import logprob_at
from tests.support.rollouts import sums

PAD = 7
PADDING = {
    "input_ids": PAD,
    "position_ids": 0,
    "attention_mask": False,
    "loss_mask": False,
    "old_logprobs": 0,
    "weight_versions": -1,
}


def random_sample(draw):
    if draw.random() < 0.1:
        return {"status": "error", "reward": None, "advantage": None}
    length = draw.choice([0, 1, draw.randrange(40)])
    starts = sorted([0, *(draw.randint(0, length) for _ in range(draw.randrange(3)))])
    is_scored = draw.random() < 0.8
    return {
        "status": draw.choice(["correct", "incorrect", "error"]) if is_scored else "error",
        "reward": draw.randrange(-4, 5) / 4 if is_scored else None,
        "advantage": draw.randrange(-8, 9) / 4 if is_scored else None,
        "token_ids": [draw.randrange(2**31) for _ in range(length)],
        "logprobs": [
            draw.choice([None, -math.inf, 0, *[-draw.randrange(99) / 8] * 9]) for _ in range(length)
        ],
        "version_starts": starts,
        "weight_versions": sorted(draw.sample(range(99), len(starts))),
    }


def random_group(draw):
    if draw.random() < 0.1:  # A prompt that could not be used.
        return {"samples": [{"status": "error", "reward": None, "advantage": None}] * 2}
    return {
        "prompt_token_ids": [draw.randrange(99) for _ in range(draw.randint(1, 9))],
        "samples": [random_sample(draw) for _ in range(draw.randint(1, 5))],
    }


def tokens_of(group, sample):
    """For each token, its value in every array."""
    tokens = [{"input_ids": each} for each in group.get("prompt_token_ids", [PAD])]
    for at, each in enumerate(sample.get("token_ids", ())):
        spans = zip(sample["version_starts"], sample["weight_versions"], strict=True)
        tokens.append({"input_ids": each, "weight_versions": max(v for s, v in spans if s <= at)})
        if sample["reward"] is not None and sample["logprobs"][at] not in (None, -math.inf):
            tokens[-1] |= {"loss_mask": True, "old_logprobs": sample["logprobs"][at]}
    return [
        PADDING | token | {"position_ids": at, "attention_mask": True}
        for at, token in enumerate(tokens)
    ]


@pytest.mark.parametrize("layout", ["right", "left", "packed"])
def test_every_array_is_as_documented(layout):
    for seed in range(300):
        draw = random.Random(seed)
        groups = [random_group(draw) for _ in range(draw.randint(1, 4))]
        keywords = {"packed": True} if layout == "packed" else {"side": layout}
        batch = to_batch(iter(groups), pad_id=PAD, **keywords)

        pairs = [(i, sample) for i, group in enumerate(groups) for sample in group["samples"]]
        rows = [tokens_of(groups[index], sample) for index, sample in pairs]
        width = max(map(len, rows))
        for name, padding in PADDING.items():
            values = [[token[name] for token in row] for row in rows]
            wanted = {
                "right": [row + [padding] * (width - len(row)) for row in values],
                "left": [[padding] * (width - len(row)) + row for row in values],
                "packed": sum(values, []),
            }[layout]
            assert getattr(batch, name).tolist() == wanted, (seed, name)
        assert batch.cu_seqlens[0] == 0
        assert np.diff(batch.cu_seqlens).tolist() == list(map(len, rows))
        assert batch.group_index.tolist() == [index for index, _ in pairs]
        assert batch.rewards.tolist() == [sample["reward"] or 0 for _, sample in pairs]
        assert batch.advantages.tolist() == [sample["advantage"] or 0 for _, sample in pairs]
        assert batch.sample_mask.tolist() == [sample["reward"] is not None for _, sample in pairs]


def sequence(ids, mask, versions):
    """`versions` has the weights of each run of trained tokens, by its start."""
    return {
        "token_ids": ids,
        "loss_mask": mask,
        "logprobs": [-0.5 * bit for bit in mask],
        "version_starts": list(versions),
        "weight_versions": list(versions.values()),
    }


def episode(reward, *sequences):
    status = "error" if reward is None else "correct"
    sample = {"status": status, "reward": reward, "advantage": reward and reward / 2, "turns": 2}
    return sample | {"token_ids": [99], "logprobs": [-1]} | {"sequences": list(sequences)}


def test_an_episode_has_a_row_for_each_sequence():
    trunk = sequence([1, 2, 3, 4, 5], [0, 1, 1, 0, 1], {1: 3, 4: 4})
    branch = sequence([1, 2, 3, 6], [0, 0, 0, 1], {3: 4})
    groups = [
        {"samples": [episode(1.0, trunk, branch), episode(None), episode(None, branch)]},
        {"prompt_token_ids": [8], "samples": [episode(-1.0, branch)]},
    ]
    batch = to_batch(groups, pad_id=PAD)
    assert batch.input_ids.tolist() == [
        [1, 2, 3, 4, 5],
        [1, 2, 3, 6, PAD],
        [PAD] * 5,
        [1, 2, 3, 6, PAD],
        [1, 2, 3, 6, PAD],
    ]
    nothing, last = [0] * 5, [0, 0, 0, 1, 0]
    assert batch.loss_mask.tolist() == [[0, 1, 1, 0, 1], last, nothing, nothing, last]
    assert (batch.old_logprobs == -0.5 * batch.loss_mask).all()
    assert batch.weight_versions[:2].tolist() == [[-1, 3, 3, -1, 4], [-1, -1, -1, 4, -1]]
    assert batch.advantages.tolist() == [0.5, 0.5, 0, 0, -0.5]
    assert batch.sample_index.tolist() == [0, 0, 1, 2, 3]
    assert batch.group_index.tolist() == [0, 0, 0, 0, 1]
    assert batch.row_weights.tolist() == [0.75, 0.25, 0, 0, 1]

    for sample, message in [
        (episode(1.0), "an episode without sequences"),
        (episode(1.0, trunk | {"loss_mask": [0, 1]}), "a loss mask of another length"),
        (episode(1.0, trunk | {"logprobs": None}), "leave the job's `logprobs` on"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_batch([{"samples": [sample]}])


def test_it_takes_a_managers_groups_and_refuses_those_it_cannot_train_on(cluster, engines):
    client = Client(cluster.start("serve").url)

    def groups(kind="vllm", **settings):
        prompts = [*sums(2), {"prompt": "No gold"}]
        job = client.submit(prompts, engines=engines.start(kind=kind).url, n=2, **settings)
        return sorted(client.groups(job), key=lambda group: group["group"])

    made = groups()
    batch = to_batch(made)
    assert batch.sample_mask.tolist() == [True] * 4 + [False] * 2
    assert batch.attention_mask.any(axis=1).all()
    tokens, is_response = made[0]["samples"][0]["token_ids"], batch.loss_mask[0]
    assert batch.input_ids[0, is_response].tolist() == tokens
    wanted = [logprob_at(at, 0) for at in range(len(tokens))]
    assert batch.old_logprobs[0, is_response].tolist() == pytest.approx(wanted)

    with pytest.raises(ValueError, match=r"groups\[0\], sample 0 has no token ids, as http"):
        to_batch(groups("chat"))
    with pytest.raises(ValueError, match="leave the job's `logprobs` on"):
        to_batch(groups(logprobs=False))
    with pytest.raises(TypeError, match=r"groups\[0\] is not a group"):
        to_batch(made[0]["samples"])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tensors": "jax"}, "tensors must be"),
        ({"side": "both"}, "side must be"),
        ({"pad_id": None}, "no pad token"),
        ({}, "no samples"),
    ],
)
def test_a_wrong_argument_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        to_batch([], **keywords)


def test_numpy_is_imported_only_for_a_batch():
    script = "import sys; from rollyard import Run, to_batch; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"
