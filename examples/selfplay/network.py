"""A small AlphaZero ResNet. As a command, it writes an untrained one as an ONNX file."""

import argparse
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from rollyard.games import NAMES, Game
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, size: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = convolution(channels, channels, 3)
        self.second = convolution(channels, channels, 3)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.second(torch.relu(self.first(features))))


class ResNet(nn.Module):  # type: ignore[misc]
    """Takes planes as Rollyard writes them, and gives values and policy logits."""

    def __init__(
        self, game_shape: Sequence[int], policy_size: int, blocks: int, channels: int
    ) -> None:
        super().__init__()
        planes, height, width = self.game_shape = tuple(game_shape)
        self.body = nn.Sequential(
            convolution(planes, channels, 3), nn.ReLU(), *(Block(channels) for _ in range(blocks))
        )
        self.value = nn.Sequential(
            convolution(channels, 4, 1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(4 * height * width, 64),
            nn.ReLU(),
            nn.Linear(64, 1),
            nn.Tanh(),
        )
        self.policy = nn.Sequential(
            convolution(channels, 8, 1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(8 * height * width, policy_size),
        )

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        # Some planes hold counts, which would otherwise drown those of zeros and ones.
        features = self.body(torch.log1p(planes))
        return self.value(features), self.policy(features)


def export_onnx(network: ResNet, path: Path) -> None:
    """Writes one file, with the names that Rollyard looks for and any batch size."""
    device = next(network.parameters()).device
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(2, *network.game_shape, device=device),),
            path,
            input_names=["data"],
            output_names=["value_out", "policy_out"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            external_data=False,
            verbose=False,
        )


def add_network_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--game", choices=NAMES, default="connect4")
    parser.add_argument("--blocks", type=int, default=3)
    parser.add_argument("--channels", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)


def untrained_network(flags: argparse.Namespace) -> ResNet:
    game = Game(flags.game)
    torch.manual_seed(flags.seed)
    return ResNet(game.shape, game.policy_size, flags.blocks, flags.channels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_network_flags(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE.onnx")
    flags = parser.parse_args()
    export_onnx(untrained_network(flags), flags.output)
