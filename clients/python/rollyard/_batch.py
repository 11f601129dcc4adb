"""rollyard.to_batch: groups of samples as the arrays that a policy-gradient loss needs."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple

NO_VERSION = -1


@dataclass(frozen=True, eq=False)
class Batch:
    """A row for each sample: its prompt's tokens, and then its response's.

    An episode has a row for each of its sequences, and each has the episode's advantage.
    An array of tokens has the shape (rows, longest row), or (all tokens,) if it is packed. Each
    of its entries is about the token at the same place of `input_ids`. Nothing is shifted.
    """

    input_ids: Any
    position_ids: Any
    """From 0 in each row, and 0 in the padding."""
    attention_mask: Any
    loss_mask: Any
    """The sampled tokens that have a logprob, in the samples that have a reward."""
    old_logprobs: Any
    """The engine's, and 0 outside `loss_mask`."""
    weight_versions: Any
    """Of the weights that made each sampled token, and -1 elsewhere."""
    advantages: Any
    """One for each row, as are the next five. It is 0 without a reward."""
    rewards: Any
    sample_mask: Any
    """Whether the sample has a reward."""
    group_index: Any
    """The place of its group among those given."""
    sample_index: Any
    """The place of its sample among those given. The rows of an episode share it."""
    row_weights: Any
    """Its share of its sample's trained tokens. A sample's add up to 1, or to 0 if it has none."""
    cu_seqlens: Any
    """The rows' lengths summed up, from 0. Packed, row i is [cu_seqlens[i]:cu_seqlens[i + 1]]."""


class _Row(NamedTuple):
    """The mask, the logprobs and the versions' starts of `tokens` count from the prompt's end."""

    group_index: int
    sample_index: int
    sample: Mapping[str, Any]
    prompt: Sequence[int]
    tokens: Mapping[str, Any]
    """A single-turn sample, or one sequence of an episode, which has no `prompt` apart."""

    @property
    def has_reward(self) -> bool:
        return _has_reward(self.sample)

    @property
    def response(self) -> Sequence[int]:
        return self.tokens.get("token_ids") or ()

    @property
    def length(self) -> int:
        """An empty row gets one pad token, as attention to nothing gives NaN."""
        return max(1, len(self.prompt) + len(self.response))


def _has_reward(sample: Mapping[str, Any]) -> bool:
    return sample["reward"] is not None and sample["advantage"] is not None


def _parts(
    name: str, group: Mapping[str, Any], sample: Mapping[str, Any]
) -> tuple[Sequence[int], Sequence[Mapping[str, Any]]]:
    """The prompt that is not in the parts, and a part for each of the sample's rows."""
    is_episode = "sequences" in sample or "turns" in sample
    prompt = () if is_episode else group.get("prompt_token_ids") or ()
    # An episode's own token_ids are those of all its turns, with nothing between them.
    parts = sample.get("sequences") or () if is_episode else [sample]
    if sample["status"] == "error" and not _has_reward(sample):
        return prompt, parts or [{}]
    if not parts:
        raise ValueError(f"{name} is an episode without sequences")
    if not is_episode and (not prompt or sample.get("token_ids") is None):
        raise ValueError(
            f"{name} has no token ids, as {sample.get('engine')} is not token-exact; "
            "use an engine of the kind vllm, sglang or llama.cpp"
        )
    for part in parts:
        if len(part.get("logprobs") or ()) != len(part["token_ids"]):
            raise ValueError(
                f"{name} lacks a logprob for each token; leave the job's `logprobs` on"
            )
        if is_episode and len(part["loss_mask"]) != len(part["token_ids"]):
            raise ValueError(f"{name} has a loss mask of another length than its tokens")
    return prompt, parts


def _rows(groups: Iterable[Mapping[str, Any]]) -> list[_Row]:
    rows: list[_Row] = []
    numbers = itertools.count()
    for index, group in enumerate(groups):
        if not isinstance(group, Mapping) or "samples" not in group:
            raise TypeError(f"groups[{index}] is not a group, such as Run and Client.groups give")
        for sample, number in zip(group["samples"], numbers, strict=False):
            prompt, parts = _parts(f"groups[{index}], sample {sample.get('sample')}", group, sample)
            rows += [_Row(index, number, sample, prompt, part) for part in parts]
    if not rows:
        raise ValueError("there are no samples")
    return rows


def _fill(np: Any, row: _Row, start: int, arrays: Mapping[str, Any]) -> int:
    """Writes the row into flat arrays, and gives the number of its tokens that are trained."""
    middle = start + len(row.prompt)
    end = middle + len(row.response)
    arrays["input_ids"][start:middle] = np.fromiter(row.prompt, np.int64, len(row.prompt))
    arrays["input_ids"][middle:end] = np.fromiter(row.response, np.int64, len(row.response))
    arrays["position_ids"][start:end] = np.arange(end - start)
    arrays["attention_mask"][start : start + row.length] = True
    if not row.response:
        return 0
    versions = arrays["weight_versions"][middle:end]
    spans = zip(row.tokens["version_starts"], row.tokens["weight_versions"], strict=True)
    for first, version in spans:
        versions[first:] = version
    is_sampled = np.array(row.tokens.get("loss_mask", True), bool)
    np.copyto(versions, NO_VERSION, where=~is_sampled)
    if not row.has_reward:
        return 0
    logprobs = np.fromiter(row.tokens["logprobs"], np.float32, end - middle)  # None is NaN.
    arrays["loss_mask"][middle:end] = is_trained = np.isfinite(logprobs) & is_sampled
    np.copyto(arrays["old_logprobs"][middle:end], logprobs, where=is_trained)
    return int(is_trained.sum())


def _imported(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"rollyard.to_batch needs `pip install {name}`") from error


def to_batch(
    groups: Iterable[Mapping[str, Any]],
    *,
    tensors: Literal["numpy", "torch"] = "numpy",
    pad_id: int = 0,
    side: Literal["right", "left"] = "right",
    packed: bool = False,
) -> Batch:
    """Every sample of the groups, in order. `side` is where the padding goes."""
    if tensors not in ("numpy", "torch"):
        raise ValueError(f'tensors must be "numpy" or "torch", not {tensors!r}')
    if side not in ("right", "left"):
        raise ValueError(f'side must be "right" or "left", not {side!r}')
    if pad_id is None:
        raise ValueError("pad_id is None, so the tokenizer may have no pad token; any id will do")
    np = _imported("numpy")
    convert = _imported("torch").from_numpy if tensors == "torch" else np.asarray
    rows = _rows(groups)
    lengths = np.array([row.length for row in rows])
    offsets = np.concatenate([[0], lengths.cumsum()])
    if offsets[-1] > np.iinfo(np.int32).max:
        raise ValueError("a batch may have 2³¹ − 1 tokens; give fewer groups at a time")
    width = lengths.max()
    shape = (offsets[-1],) if packed else (len(rows), width)
    padding_before = width - lengths if side == "left" else 0
    starts = offsets[:-1] if packed else np.arange(len(rows)) * width + padding_before

    arrays = {
        "input_ids": np.full(shape, pad_id, np.int64),
        "position_ids": np.zeros(shape, np.int64),
        "attention_mask": np.zeros(shape, bool),
        "loss_mask": np.zeros(shape, bool),
        "old_logprobs": np.zeros(shape, np.float32),
        "weight_versions": np.full(shape, NO_VERSION, np.int32),
    }
    flat = {name: array.reshape(-1) for name, array in arrays.items()}
    places = zip(rows, starts.tolist(), strict=True)
    trained = np.array([_fill(np, row, start, flat) for row, start in places])

    for name, key in ("advantages", "advantage"), ("rewards", "reward"):
        values = [row.sample[key] if row.has_reward else 0 for row in rows]
        arrays[name] = np.array(values, np.float32)
    arrays["sample_mask"] = np.array([row.has_reward for row in rows])
    arrays["group_index"] = np.array([row.group_index for row in rows], np.int64)
    arrays["sample_index"] = samples = np.array([row.sample_index for row in rows], np.int64)
    in_sample = np.bincount(samples, trained)[samples]
    arrays["row_weights"] = (trained / np.maximum(in_sample, 1)).astype(np.float32)
    arrays["cu_seqlens"] = offsets.astype(np.int32)
    return Batch(**{name: convert(array) for name, array in arrays.items()})
