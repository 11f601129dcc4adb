"""slime's own rules, samples and call paths, from the checkout that SLIME names."""

import asyncio
import gzip
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import rollyard.slime

from tests.external.trainers import slime_cases
from tests.external.trainers.tiny import ascii_tokenizer
from tests.fakes.router import serving_router
from tests.support.command import score
from tests.support.profile_cases import SLIME_MATH, is_refused_for_its_gold

if not os.environ.get("SLIME"):
    pytest.skip("slime is not on PyPI; set SLIME to a checkout of it", allow_module_level=True)
sys.path.append(os.environ["SLIME"])

from slime.rollout import rm_hub, sglang_rollout  # noqa: E402
from slime.rollout.data_source import RolloutDataSource  # noqa: E402
from slime.utils import http_utils  # noqa: E402
from slime.utils.types import Sample  # noqa: E402

DATA = Path(os.environ.get("ROLLYARD_TEST_DATA", "../shared/data"))
FORMS = {
    "math": "\\boxed{{{}}}",
    "deepscaler": "</think>\\boxed{{{}}}",
    "dapo": "Answer: {}<|im_end|>",
    "gpqa": "</think>Answer: {}<|im_end|>",
    "f1": "{}",
}

# pylatexenc and SymPy warn of the broken LaTeX that they are given.
pytestmark = pytest.mark.filterwarnings("ignore")


def real_rows(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"there is no {path}")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def rewards_by(function, rm_type, cases, **arguments):
    """None where the function raises."""
    args = SimpleNamespace(rm_type=rm_type, custom_rm_path=None, **arguments)

    async def reward(response, gold, metadata):
        try:
            return await function(
                args, Sample(response=response, label=gold, metadata={**metadata})
            )
        except (ValueError, OverflowError, IndexError, rollyard.ScoringError):
            return None

    async def rewards():
        return [await reward(*case) for case in cases]

    return asyncio.run(rewards())


def disagreements(rm_type, cases):
    rule = rm_type.removeprefix("boxed_")
    rows = [
        {"response": response, "ground_truth": gold, "extra_info": metadata}
        for response, gold, metadata in cases
    ]
    results = score(rows, f"--scorer=slime-{rule}", f"--option=boxed={rule != rm_type}")
    found, paid = [], 0
    for case, result, theirs in zip(
        cases, results, rewards_by(rm_hub.async_rm, rm_type, cases), strict=True
    ):
        ours = result["reward"]
        paid += ours == 1
        if isinstance(theirs, dict):
            pred = "[INVALID]" if result["extracted"] is None else result["extracted"]
            ours = {"score": ours, "acc": result["status"] == "correct", "pred": pred}
        if ours != theirs and not is_refused_for_its_gold(case[1], result):
            found.append((case, ours, theirs))
    print(f"{rm_type}: {len(cases)} rows, {paid} paid, {len(found)} differ")
    return found, paid


@pytest.mark.parametrize("rule", FORMS)
@pytest.mark.parametrize("name", ["generations.jsonl.gz", "hardverify.jsonl", "tricky.jsonl"])
def test_real_responses_get_slimes_reward(name, rule):
    """As they are, and with their answers restated, since most have not the form that is wanted."""
    rows = real_rows(name)
    answers = [result["extracted"] or "" for result in score(rows, "--scorer=math-lenient")]
    cases = [
        (response, str(row["ground_truth"]), {})
        for row, answer in zip(rows, answers, strict=True)
        for response in [row["response"], FORMS[rule].format(answer)]
    ]
    found, paid = disagreements(rule, cases)
    assert found == []
    assert paid


@pytest.mark.parametrize(
    ("rm_type", "make", "count", "most_different"),
    [
        ("math", slime_cases.math_formulas, 10_000, 10),
        ("math", slime_cases.math_fragments, 30_000, 150),
        ("deepscaler", slime_cases.math_fragments, 30_000, 150),
        ("dapo", slime_cases.dapo, 50_000, 0),
        ("gpqa", slime_cases.gpqa, 50_000, 0),
        ("boxed_gpqa", slime_cases.gpqa, 50_000, 0),
        ("f1", slime_cases.f1, 50_000, 0),
        ("boxed_f1", slime_cases.f1, 50_000, 0),
    ],
)
def test_seeded_cases_agree(rm_type, make, count, most_different):
    found, paid = disagreements(rm_type, slime_cases.seeded(make, count))
    assert len(found) <= most_different, found[:5]
    assert paid


def test_the_values_that_make_test_pins_are_slimes():
    cases = [(f"\\boxed{{{answer}}}", gold, {}) for answer, gold, _ in SLIME_MATH]
    assert rewards_by(rm_hub.async_rm, "math", cases) == [reward for *_, reward in SLIME_MATH]


def test_the_adapter_gives_what_each_rm_type_would():
    cases = [
        ("</think>\\boxed{0.25}", "\\frac14", {}),
        ("Perhaps \\boxed{42}, but", "42", {}),
        ("Answer: 42<|im_end|>", "42.0", {"rm_type": "dapo"}),
        ("Answer: J", None, {"rm_type": "gpqa", "correct_letter": "J"}),
        ("It is dark blue", None, {"rm_type": "gpqa", "answer_text": "Dark blue"}),
    ]
    for rm_type in "math", "deepscaler", "boxed_f1":
        theirs = rewards_by(rm_hub.async_rm, rm_type, cases)
        theirs[2] = theirs[2]["score"]
        assert rewards_by(rollyard.slime.reward, rm_type, cases) == theirs
        assert theirs[2:] == [1, 1, 1]


def test_its_client_gets_its_own_dapo_reward_from_the_url(cluster):
    url = f"{cluster.start('serve').url}/v1/slime/slime-dapo?reward_key=score"
    cases = [(f"Answer: {n}<|im_end|>", gold, {}) for n in (42, 43) for gold in ("42", 42.0)]

    async def remote(args, sample):
        reward = await rm_hub.async_rm(args, sample)
        await rm_hub._get_shared_session().close()
        return reward

    ours = rewards_by(remote, "remote_rm", cases, rm_url=url)
    assert ours == [{"score": r["score"]} for r in rewards_by(rm_hub.async_rm, "dapo", cases)]
    assert [reward["score"] for reward in ours] == [1, 1, -1, -1]


class Arguments(SimpleNamespace):
    """Nearly all of slime's flags are off unless they are given."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return None


def test_a_rollout_fills_samples_as_slimes_own_generate_does(tmp_path, engines):
    engine = engines.start(kind="sglang", version=4)
    ascii_tokenizer().save_pretrained(tmp_path)
    (tmp_path / "rows.jsonl").write_text('{"q": "2+5 [right][length=8]", "a": "7"}\n')
    with serving_router() as router:
        router.workers = [{"url": engine.url}]
        args = Arguments(
            **{"hf_checkpoint": str(tmp_path), "prompt_data": str(tmp_path / "rows.jsonl")},
            **{"rollout_global_dataset": True, "input_key": "q", "label_key": "a"},
            **{"rollout_batch_size": 1, "over_sampling_batch_size": 1, "n_samples_per_prompt": 1},
            **{"rollout_temperature": 1, "rollout_top_p": 1, "rollout_top_k": -1},
            **{"rollout_max_response_len": 10, "rollout_skip_special_tokens": False},
            **{"sglang_router_ip": "127.0.0.1", "sglang_router_port": router.server_port},
            **{"sglang_server_concurrency": 4, "sglang_speculative_algorithm": "EAGLE"},
            **{"rollout_seed": 1, "rollout_num_engines": 1, "rollout_num_gpus": 1},
            **{"rm_type": "math", "custom_rm_path": "rollyard.slime.reward"},
        )
        [[ours]] = rollyard.slime.generate_rollout(args, 0, RolloutDataSource(args)).samples

    [[theirs]] = RolloutDataSource(args).get_samples(1)
    args.sglang_router_port = engine.url.rpartition(":")[2]
    http_utils.init_http_client(args)
    sampling = engine.seen()["requests"][0]["body"]["sampling_params"]
    asyncio.run(sglang_rollout.generate(args, theirs, sampling))
    theirs.reward = 1
    vars(theirs).pop("trace", None)
    vars(ours).pop("trace", None)
    assert ours.to_dict() == theirs.to_dict()
    assert ours.prefix_cache_info.prefix_cache_hit_rate > 0
    assert ours.spec_info.spec_accept_length == 4
