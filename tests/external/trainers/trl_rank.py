"""One of the ranks that test_trl.py starts, with a model's directory, an engine and a directory."""

import sys
from pathlib import Path

import pytest
import rollyard.trl
from datasets import Dataset
from trl import GRPOTrainer

from tests.external.trainers.test_trl import config_of
from tests.fakes import model as simulated


def main(model, engine, directory):
    rollout = rollyard.trl.rollout(engine)

    def checked(prompts, trainer):
        made = rollout(prompts, trainer)
        assert trainer.accelerator.num_processes == 2
        for prompt, ids in zip(prompts, made["completion_ids"], strict=True):
            assert ids == simulated.response_of(ids[0], int(prompt.removesuffix("+0")))
        wanted = simulated.logprob_at(0, trainer.state.global_step)
        assert [each[0] for each in made["logprobs"]] == pytest.approx([wanted] * len(prompts))
        return made

    rows = [{"prompt": f"{term}+0", "solution": str(term)} for term in range(0, 24, 2)]
    GRPOTrainer(
        model,
        rollyard.trl.reward(),
        args=config_of(Path(directory), max_completion_length=12, ddp_backend="gloo"),
        train_dataset=Dataset.from_list(rows),
        rollout_func=checked,
    ).train()


if __name__ == "__main__":
    main(*sys.argv[1:])
