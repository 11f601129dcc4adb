"""Each kind of engine is sent a reply's reasoning under the name that it reads."""

import pytest

from tests.fakes.chat_model import call_then_answer
from tests.fakes.template import THINKING
from tests.support.episodes import check_episode, lease
from tests.support.rollouts import Job, sums


@pytest.mark.parametrize("kind", ["vllm", "sglang", "llama.cpp"])
def test_thinking_survives_a_tool_result(cluster, engines, kind):
    def policy(prompt):
        return "<think>\nLet me add.\n</think>\n\n" + call_then_answer(prompt)

    engine = engines.start_chat(policy=policy, template=THINKING, kind=kind)
    job = Job(cluster.start("serve"), sums(1), [engine], agent=True)
    episode = lease(job)
    episode.play(lambda call: "1")
    episode.finish()
    [sample] = job.samples()
    check_episode(sample, engine)
    assert (sample["turns"], len(sample["sequences"])) == (2, 1)
    assert "Let me add." in engine.prompts()[-1]
