"""Runs `rollyard selfplay`, and reads what it leaves."""

import io
import json
import subprocess
import tarfile
import warnings

import chess.pgn
import zarr

from tests.support.cluster import ENVIRONMENT, ROLLYARD
from tests.support.command import run


class SelfPlay:
    """The command, always on the same directory, with a small search."""

    def __init__(self, output, game="connect4", models=("uniform",), simulations=8):
        self.output = output
        self.flags = ["--game", game, "--simulations", simulations]
        self.flags += [f"--model={model}" for model in models]

    def arguments(self, flags):
        return ["selfplay", *map(str, [*self.flags, *flags, "-o", self.output])]

    def run(self, *flags, status=0, **settings):
        process = run(*self.arguments(flags), **settings)
        self.messages = process.stderr.decode()
        assert process.returncode == status, self.messages
        return self

    def start(self, *flags):
        command = [ROLLYARD, *self.arguments(flags)]
        return subprocess.Popen(command, stderr=subprocess.PIPE, env=ENVIRONMENT)

    def summary(self):
        return json.loads((self.output / "summary.json").read_text())

    def shards(self):
        return sorted(self.output.glob("shards/*"))


def read_arrays(directory):
    """The arrays of data.zarr by name, and its attributes."""
    with warnings.catch_warnings(action="error"):
        group = zarr.open_group(directory / "data.zarr", mode="r")
        return {name: array[:] for name, array in group.arrays()}, dict(group.attrs)


def read_pgn(directory):
    """As python-chess reads games.pgn, which checks each move."""
    with (directory / "games.pgn").open() as file:
        games = list(iter(lambda: chess.pgn.read_game(file), None))
    assert not [game.errors for game in games if game.errors]
    return games


def exported_bytes(directory):
    """The files of data.zarr, and games.pgn, by their paths."""
    paths = [*directory.glob("data.zarr/**/*"), *directory.glob("games.pgn")]
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths if path.is_file()}


def unpack(package):
    """The files of a manager's tar archive, by their paths."""
    with tarfile.open(fileobj=io.BytesIO(package)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}
