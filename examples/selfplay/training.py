"""Fits a network to the samples that self-play wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import zarr
from network import ResNet
from torch import Tensor
from torch.nn import functional

BATCH_SIZE = 256


class Samples(NamedTuple):
    planes: Tensor
    values: Tensor
    policies: Tensor


def load_samples(packages: Sequence[Path]) -> Samples:
    stores = [zarr.open_group(package / "data.zarr", mode="r") for package in packages]

    def joined(name: str) -> Tensor:
        return torch.from_numpy(np.concatenate([store[name][:] for store in stores]))

    # A game's result is the truth but noisy, and the search's estimate is steady but biased.
    return Samples(
        joined("x"), (joined("y_value") + joined("y_best_move_q")) / 2, joined("y_policy")
    )


def train(
    network: ResNet, optimizer: torch.optim.Optimizer, samples: Samples, steps: int, mirror: bool
) -> tuple[float, float]:
    """Gives the mean value and policy losses. `mirror` suits only Connect Four."""
    device = next(network.parameters()).device
    totals = torch.zeros(2, device=device)
    network.train()
    for _ in range(steps):
        rows = torch.randint(len(samples.planes), (BATCH_SIZE,))
        planes, values, policies = (array[rows].to(device, torch.float32) for array in samples)
        if mirror:
            for array in (planes, policies):
                array[::2] = array[::2].flip(-1)
        guesses, logits = network(planes)
        losses = torch.stack(
            [functional.mse_loss(guesses[:, 0], values), functional.cross_entropy(logits, policies)]
        )
        optimizer.zero_grad()
        losses.sum().backward()
        optimizer.step()
        totals += losses.detach()
    value_loss, policy_loss = (totals / steps).tolist()
    return value_loss, policy_loss
