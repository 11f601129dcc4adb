"""Stands in for SGLang's compiled CPU kernels, which are not on PyPI.

Without Intel's AMX, SGLang computes with PyTorch's own operators. It still imports the kernels, and
calls one of them: the hash from which a request with a seed is sampled.
"""

from collections.abc import Callable
from typing import NoReturn

import numpy as np
import torch


@torch.library.custom_op("sgl_kernel::murmur_hash32_cpu", mutates_args=())
def noise(seeds: torch.Tensor, positions: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """32 random bits for each request and column, which follow from its seed and position."""
    rows = [
        np.random.default_rng([seed % 2**64, position]).integers(
            2**32, size=len(columns), dtype=np.uint32
        )
        for seed, position in zip(seeds.tolist(), positions.tolist(), strict=True)
    ]
    return torch.from_numpy(np.stack(rows))


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*arguments: object, **keywords: object) -> NoReturn:
        raise NotImplementedError(f"sgl_kernel.{name} has no stand-in")

    return missing


def unpinned(make: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    return lambda *arguments, pin_memory=False, **keywords: make(*arguments, **keywords)


# SGLang pins memory for LoRA, and waits for the GPU before it sleeps. Both fail without a driver.
torch.tensor, torch.zeros = unpinned(torch.tensor), unpinned(torch.zeros)
torch.Tensor.pin_memory = lambda tensor: tensor
torch.cuda.synchronize = lambda device=None: None
