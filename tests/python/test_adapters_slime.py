"""slime is not on PyPI, so a stand-in has the few names of it that we use.

tests/external/trainers/test_slime.py runs the real one.
"""

import asyncio
import enum
import importlib.machinery
import itertools
import pkgutil
import sys
from collections import Counter
from dataclasses import dataclass, field
from types import ModuleType, SimpleNamespace

import pytest
import rollyard
from rollyard.slime import reward

from tests.external.trainers.recipes import VARIABLES, added_flags, recipes
from tests.fakes.model import logprob_at, text_of
from tests.fakes.router import serving_router
from tests.support.cluster import Endpoint


class Tally(list):
    add = list.append


@dataclass
class Sample:
    Status = enum.Enum("Status", "PENDING COMPLETED TRUNCATED")

    response: str = ""
    label: object = None
    metadata: dict = field(default_factory=dict)
    index: int = 0
    prompt: str = ""
    tokens: list = field(default_factory=list)
    response_length: int = 0
    reward: object = None
    multimodal_inputs: dict | None = None
    rollout_top_p_token_ids: list | None = None
    prefix_cache_info: Tally = field(default_factory=Tally)
    spec_info: Tally = field(default_factory=Tally)


class MetricGatherer(Counter):
    def on_dynamic_filter_drop(self, reason):
        self[reason] += 1

    def collect(self):
        return dict(self)


def call_hook(args, sample_or_samples):
    return pkgutil.resolve_name(args.custom_rm_path)(args, sample_or_samples)


def call_filter(function, args, group):
    return function(args, group) if function else SimpleNamespace(keep=True)


TOKENIZER = SimpleNamespace(encode=lambda text, add_special_tokens: list(text.encode()))
SLIME = {
    "slime.rollout": {"__path__": []},
    "slime.rollout.base_types": {"RolloutFnTrainOutput": SimpleNamespace},
    "slime.rollout.filter_hub.base_types": {
        "MetricGatherer": MetricGatherer,
        "call_dynamic_filter": call_filter,
    },
    "slime.rollout.rm_hub": {"async_rm": call_hook, "batched_async_rm": call_hook},
    "slime.rollout.sglang_rollout": {
        "GenerateState": lambda args: SimpleNamespace(tokenizer=TOKENIZER),
        "generate_rollout": lambda args, rollout_id, source, evaluation: (rollout_id, evaluation),
    },
    "slime.utils.async_utils": {"run": asyncio.run},
    "slime.utils.misc": {"load_function": pkgutil.resolve_name},
    "slime.utils.types": {"Sample": Sample},
}


@pytest.fixture(autouse=True)
def slime(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, members in SLIME.items():
        module = ModuleType(name)
        vars(module).update(members)
        monkeypatch.setitem(sys.modules, name, module)


def reward_of(samples, **arguments):
    return asyncio.run(reward(SimpleNamespace(**arguments), samples))


def test_the_reward_goes_by_the_rm_type():
    choices = {"rm_type": "gpqa", "choices": ["red", "green"]}
    samples = [
        Sample("red fox", "red dog"),
        Sample("So it is \\boxed{red dog}", "red dog", {"rm_type": "boxed_f1"}),
        Sample("Answer: B", "green", choices),
        Sample("Answer: A", "green", choices),
    ]
    assert reward_of(samples, rm_type="f1") == [0.5, 1, 1, 0]
    assert reward_of(Sample("\\boxed{0.5}", "1/2"), rm_type=None) == 1


def test_each_math_rm_type_has_its_profile():
    samples = [Sample(text, "42") for text in ("\\boxed{42}", "Answer: 42<|im_end|>")]
    got = [reward_of(samples, rm_type=rm_type) for rm_type in ("math", "deepscaler", "dapo")]
    assert got == [[1, 0], [0, 0], [-1, 1]]


def test_gpqa_needs_no_label_where_the_metadata_has_the_answer():
    samples = [Sample(f"Answer: {letter}", None, {"correct_letter": "J"}) for letter in "JA"]
    assert reward_of(samples, rm_type="gpqa") == [1, 0]
    with pytest.raises(rollyard.ScoringError):
        reward_of(Sample("Answer: A"), rm_type="gpqa")


def test_the_scorer_sees_the_prompt():
    samples = [Sample("\\boxed{7}", "7", prompt=prompt) for prompt in ("3+4?", "3+4?\n<think>\n")]
    assert reward_of(samples) == [1, 0]


@pytest.mark.parametrize("rm_type", ["ifbench", "boxed_random", "remote_rm"])
def test_other_rewards_change_only_when_asked(monkeypatch, rm_type):
    sample = Sample("\\boxed{0.5}", "1/2")
    with pytest.raises(ValueError, match=f"'{rm_type}'.*ROLLYARD_SCORER"):
        reward_of(sample, rm_type=rm_type)
    assert reward_of(sample, rm_type=rm_type, rollyard_scorer="math") == 1
    monkeypatch.setenv("ROLLYARD_SCORER", "math")
    assert reward_of(sample, rm_type=rm_type) == 1


def test_a_mistyped_setting_is_refused():
    with pytest.raises(ValueError, match="rollyard_scorrer is unknown"):
        reward_of(Sample("Answer: 8", "7"), rollyard_scorrer="verl-dapo")


def test_a_reward_key_gets_a_dict():
    keys = {"reward_key": "mine", "eval_reward_key": "acc"}
    got = reward_of(Sample("Answer: 8", "7"), rollyard_scorer="verl-dapo", **keys)
    assert got == {"mine": -1, "score": -1, "acc": 0, "pred": "8"}


def test_a_sample_without_a_label_raises():
    with pytest.raises(rollyard.ScoringError):
        reward_of(Sample("7"))
    assert reward_of(Sample("7"), rollyard_on_error="lowest") == 0


@pytest.fixture
def router():
    with serving_router() as router:
        yield router


def roll_out(router, tags=("",), evaluation=False, fields=None, **changes):
    """Prompt i is "i+5" and the next tag."""
    flags = added_flags(*recipes("slime"))
    arguments = {
        "custom_rm_path": flags["--custom-rm-path"],
        "sglang_router_ip": "127.0.0.1",
        "sglang_router_port": router.server_port,
        "sglang_server_concurrency": 512,
        "rollout_batch_size": 2,
        "over_sampling_batch_size": 2,
        "rollout_seed": 42,
        "rollout_max_response_len": 10,
        "rollout_temperature": 0.8,
        "rollout_top_p": 1.0,
        "rollout_top_k": -1,
        "rollout_stop": None,
        "rollout_stop_token_ids": [302],
        "rollout_skip_special_tokens": False,
        "group_rm": False,
    }
    groups = (
        [
            Sample(index=2 * i + j, prompt=f"{i}+5 {tag}", label=str(i + 5), **fields or {})
            for j in range(2)
        ]
        for i, tag in enumerate(tags)
    )
    source = SimpleNamespace(get_samples=lambda count: list(itertools.islice(groups, count)))
    function = pkgutil.resolve_name(flags["--rollout-function-path"])
    return function(SimpleNamespace(**arguments | changes), 3, source, evaluation=evaluation)


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_rollout_fills_the_samples(router, engines, cluster, monkeypatch, is_remote):
    if is_remote:
        monkeypatch.setenv("ROLLYARD_URL", cluster.start("serve").url)
    engine = engines.start(kind="sglang", version=4)
    Endpoint(engine.url).request("POST", "/update_weight_version", {"new_version": "4"})
    router.workers = [{"url": f"{engine.url}@{rank}"} for rank in range(2)]
    output = roll_out(router, ["[right][length=8]", "[length=30]"], group_rm=is_remote)

    ends = [(8, 1, Sample.Status.COMPLETED), (10, 0, Sample.Status.TRUNCATED)]
    for group, (length, score, status) in zip(output.samples, ends, strict=True):
        assert len(group) == 2
        for sample in group:
            assert (sample.response_length, sample.reward, sample.status) == (length, score, status)
            assert bytes(sample.tokens[:-length]).decode() == sample.prompt
            assert "".join(map(text_of, sample.tokens[-length:])) == sample.response
            logprobs = [logprob_at(at, 4) for at in range(length)]
            assert sample.rollout_log_probs == pytest.approx(logprobs)
            assert (sample.loss_mask, sample.weight_versions) == ([1] * length, ["4"])
    sent = [request["body"]["sampling_params"] for request in engine.seen()["requests"]]
    assert len({sampling["sampling_seed"] for sampling in sent}) == len(sent) == 4
    wanted = {"temperature": 0.8, "top_k": -1, "stop_token_ids": [302], "no_stop_trim": True}
    assert {key: sent[0][key] for key in wanted} == wanted


@pytest.mark.parametrize("algorithm", [None, "EAGLE"])
def test_cache_and_speculation_are_counted(router, engines, algorithm):
    router.workers = [{"url": engines.start(kind="sglang", lengths=[6]).url}]
    sample = roll_out(router, ["", ""], sglang_speculative_algorithm=algorithm).samples[0][0]
    [counted] = sample.prefix_cache_info
    wanted = {"prompt_tokens": 4, "cached_tokens": 1, "spec_verify_ct": 2, "completion_tokens": 6}
    assert {key: counted[key] for key in wanted} == wanted
    assert sample.spec_info == ([counted] if algorithm else [])


@pytest.mark.parametrize("is_remote", [False, True])
def test_engines_get_slimes_key_and_concurrency(router, engines, cluster, monkeypatch, is_remote):
    if is_remote:
        monkeypatch.setenv("ROLLYARD_URL", cluster.start("serve").url)
    engine = engines.start(kind="sglang", key="s3cret-key", lengths=[6])
    router.workers = [{"url": engine.url}]
    output = roll_out(router, ["", ""], sglang_api_key="s3cret-key", sglang_server_concurrency=1)
    assert [sample.response_length for group in output.samples for sample in group] == [6] * 4
    assert engine.seen()["most_held"] == 1


def keep_right(args, group):
    is_spare = "spare" in group[0].prompt
    return SimpleNamespace(keep=group[0].reward, reason="wrong", keep_when_insufficient=is_spare)


def remove_first(args, groups):
    groups[0][0].remove_sample = True


def test_filters_decide_the_batch(router, engines):
    router.workers = [{"url": engines.start(kind="sglang", lengths=[6]).url}]
    filters = {
        "dynamic_sampling_filter_path": f"{__name__}.keep_right",
        "rollout_sample_filter_path": f"{__name__}.remove_first",
    }
    output = roll_out(router, ["[wrong]", "[right]", "[wrong] spare", "[wrong] spare"], **filters)
    assert [group[0].index for group in output.samples] == [2, 6]
    assert output.metrics == {"wrong": 2}
    assert output.samples[0][0].remove_sample
    with pytest.raises(rollyard.RollyardError, match="ran out of prompts"):
        roll_out(router, ["[wrong]"] * 2, **filters)


def test_sample_hooks_run_before_the_reward(router, engines, monkeypatch):
    async def relabel(args, sample, evaluation):
        sample.label = "-1"
        return sample

    name = "slime.rollout.sample_hooks"
    spec = importlib.machinery.ModuleSpec(name, None)
    hooks = SimpleNamespace(__spec__=spec, apply_rollout_sample_hooks=relabel)
    monkeypatch.setitem(sys.modules, name, hooks)
    router.workers = [{"url": engines.start(kind="sglang", lengths=[6]).url}]
    output = roll_out(router, ["[right]"] * 2)
    assert [sample.reward for group in output.samples for sample in group] == [0] * 4


def test_evaluation_is_slimes(router):
    assert roll_out(router, evaluation=True) == (3, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"partial_rollout": True}, "--partial-rollout"),
        ({"custom_generate_function_path": "my.generate"}, "--custom-generate-function-path"),
        ({"use_rollout_routing_replay": True}, "--use-rollout-routing-replay"),
        ({"rollout_top_p": 0.9}, "--rollout-top-p"),
        ({"fields": {"multimodal_inputs": {"images": ["cat"]}}}, "images"),
        ({}, "lists no engines"),
    ],
)
def test_what_it_cannot_do_is_refused(router, changes, message):
    with pytest.raises((ValueError, rollyard.RollyardError), match=message):
        roll_out(router, ["", ""], **changes)
