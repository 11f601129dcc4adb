"""AlphaZero in small: play, train, gate, and again. The same command goes on after a stop."""

import argparse
import json
import shutil
import time
from pathlib import Path
from typing import Any

import rollyard
import torch
from network import ResNet, add_network_flags, export_onnx, untrained_network
from training import BATCH_SIZE, load_samples, train

CHECKPOINT_VERSION = 1

# How many rounds' samples are trained on, and how often each is seen in all.
WINDOW = 4
PASSES = 8


def read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add_network_flags(parser)
    parser.add_argument("--rounds", type=int, default=10, help="in all, with earlier runs'")
    parser.add_argument("--games", type=int, default=400, help="of self-play, in each round")
    parser.add_argument("--simulations", type=int, default=100, help="for each move")
    parser.add_argument("--parallel-games", type=int, default=16, help="more suit a GPU")
    parser.add_argument("--gate-games", type=int, default=60, help="against the champion")
    parser.add_argument("--check-games", type=int, default=100, help="against the untrained one")
    parser.add_argument("--gpu", type=int, help="plays and trains on this device")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    return parser.parse_args()


def model_path(flags: argparse.Namespace, number: int) -> Path:
    return Path(flags.output, f"network-{number}.onnx")


def package_path(flags: argparse.Namespace, number: int) -> Path:
    return Path(flags.output, f"games-{number}")


def run_round(
    flags: argparse.Namespace,
    number: int,
    champion: int,
    network: ResNet,
    optimizer: torch.optim.Optimizer,
) -> dict[str, Any]:
    started = time.monotonic()
    search = {
        "simulations": flags.simulations,
        "parallel_games": flags.parallel_games,
        "batch_size": 4,
        "gpu": flags.gpu,
        "seed": flags.seed * 1000 + number,
    }
    played = rollyard.selfplay(
        flags.game,
        package_path(flags, number),
        model=model_path(flags, champion),
        games=flags.games,
        temperature=1.0,
        temperature_decay=0.97,
        **search,
    )

    recent = range(max(1, number - WINDOW + 1), number + 1)
    samples = load_samples([package_path(flags, earlier) for earlier in recent])
    steps = max(1, PASSES * played["samples"] // BATCH_SIZE)
    losses = train(network, optimizer, samples, steps, mirror=flags.game == "connect4")
    export_onnx(network, model_path(flags, number))

    def against(rival: int, games: int) -> dict[str, Any]:
        models = model_path(flags, number), model_path(flags, rival)
        return rollyard.arena(flags.game, *models, games=games, **search)

    gate = against(champion, flags.gate_games)
    return {
        "round": number,
        "samples": played["samples"],
        "value_loss": losses[0],
        "policy_loss": losses[1],
        "champion": number if gate["score"] > 0.5 else champion,
        "gate": gate,
        "against_untrained": against(0, flags.check_games),
        "seconds": time.monotonic() - started,
    }


def describe(record: dict[str, Any]) -> str:
    check, gate = record["against_untrained"], record["gate"]
    return (
        f"round {record['round']}: {record['seconds']:.0f} s, "
        f"losses {record['value_loss']:.2f} and {record['policy_loss']:.2f}; "
        f"scored {gate['score']:.0%} against the champion, which is now {record['champion']}; "
        f"won {check['wins']} of {check['games']} against the untrained network"
    )


def main() -> None:
    flags = read_flags()
    network = untrained_network(flags).to("cpu" if flags.gpu is None else f"cuda:{flags.gpu}")
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-3, weight_decay=1e-2)
    shape = {name: getattr(flags, name) for name in ("game", "blocks", "channels")}
    checkpoint = flags.output / "checkpoint.pt"
    rounds: list[dict[str, Any]] = []

    def save() -> None:
        state = {"version": CHECKPOINT_VERSION, "shape": shape, "rounds": rounds}
        state |= {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(state, checkpoint.with_suffix(".part"))
        checkpoint.with_suffix(".part").replace(checkpoint)

    if checkpoint.exists():
        state = torch.load(checkpoint, map_location="cpu")
        if state["shape"] != shape:
            raise SystemExit(f"{flags.output} holds a run with {state['shape']}, not {shape}")
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        rounds += state["rounds"]
    else:
        flags.output.mkdir(parents=True, exist_ok=True)
        export_onnx(network, model_path(flags, 0))
        save()

    champion = rounds[-1]["champion"] if rounds else 0
    for number in range(len(rounds) + 1, flags.rounds + 1):
        rounds.append(run_round(flags, number, champion, network, optimizer))
        champion = rounds[-1]["champion"]
        save()
        print(describe(rounds[-1]), flush=True)

    (flags.output / "rounds.json").write_text(json.dumps(rounds, indent=1))
    shutil.copy(model_path(flags, champion), flags.output / "best.onnx")


if __name__ == "__main__":
    main()
