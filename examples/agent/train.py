"""GRPO on episodes with tools. Run it again after a kill, and it goes on from its checkpoint."""

import argparse
import shutil
from pathlib import Path

import office
import rollyard
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", type=Path, help="the directory of the model to start from")
parser.add_argument("--engine", required=True, nargs="+", help="the URLs of SGLang or vLLM")
parser.add_argument("--url", help="a manager; without it, the run has one of its own")
parser.add_argument("--out", required=True, type=Path, help="the engines must be able to read it")
parser.add_argument("--steps", type=int, default=10)
parser.add_argument("--lr", type=float, default=5e-4)
args = parser.parse_args()
out: Path = args.out


def save(version: int) -> Path:
    """A checkpoint gets its name only when it is whole. The last three are kept."""
    model.save_pretrained(out / "unfinished")
    torch.save(optimizer.state_dict(), out / "unfinished/optimizer.pt")
    shutil.rmtree(out / f"version-{version - 3}", ignore_errors=True)
    return (out / "unfinished").rename(out / f"version-{version}")


def train(batch: rollyard.Batch) -> float:
    """Takes one step, and returns how far the engine's logprobs were from the trainer's."""
    # The mask leaves out the prompt, the tools' results, and the template's tokens between turns.
    ids, mask = batch.input_ids, batch.loss_mask[:, 1:]
    hidden = model.model(ids[:, :-1]).last_hidden_state[mask]
    logprobs = -cross_entropy(model.lm_head(hidden), ids[:, 1:][mask], reduction="none")
    difference = logprobs - batch.old_logprobs[:, 1:][mask]
    advantages = batch.advantages[:, None].expand_as(mask)[mask]
    # With one update for each batch the ratio is 1, so there is nothing to clip.
    loss = -(difference.exp() * advantages).mean()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    return float(difference.detach().abs().max())


first = max((int(path.name.split("-")[1]) for path in out.glob("version-*")), default=0)
checkpoint = out / f"version-{first}" if first else args.model
model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
optimizer = torch.optim.AdamW(model.parameters(), args.lr, fused=True)
if first:
    optimizer.load_state_dict(torch.load(checkpoint / "optimizer.pt"))
    optimizer.param_groups[0]["lr"] = args.lr

with rollyard.Run(
    office.TRAINING,
    tools=office.TOOLS,
    id=out.name,
    engines=args.engine,
    url=args.url,
    directory=None if args.url else out / "manager",
    first_step=first,
    steps=args.steps,
    evaluations={
        "held-out": rollyard.Evaluation(office.HELD_OUT, every=5, temperature=0),
        "no-tools": rollyard.Evaluation(office.HELD_OUT, agent=False, temperature=0),
    },
    **office.SETTINGS,
) as run:
    run.update_weights(path=checkpoint)
    for step in run:
        for name, result in step.evaluations.items():
            print(f"{name} accuracy before step {step.number}: {result.accuracy:.3f}")
        # A group of equal rewards has no gradient, so it is not worth computing.
        useful = [group for group in step.groups if any(s["advantage"] for s in group["samples"])]
        gap = train(rollyard.to_batch(useful or step.groups[:1], tensors="torch"))
        run.update_weights(path=save(step.number + 1))
        print(
            f"step {step.number}: reward {step.summary['mean_reward']:.2f}, logprob gap {gap:.1e}"
        )
    for name, result in run.evaluations[args.steps].items():
        print(f"{name} accuracy at the end: {result.accuracy:.3f}")
