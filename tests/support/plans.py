"""Runs `rollyard plan`."""

import json
import shlex

from tests.support.cluster import ROOT
from tests.support.command import run

BATCH = "--batch-size 96 --repeat-times 8"
MODELS = json.loads((ROOT / "tests/system/cases/models.json").read_text())


def stand_in(gpus, nvlink="", **variables):
    """The environment of a machine with these GPUs; see tests/fakes/gpu."""
    library = {"LD_LIBRARY_PATH": str(ROOT / "build/fake-gpu")}
    return library | {"STAND_IN_GPUS": gpus, "STAND_IN_NVLINK": nvlink} | variables


def attempt(flags, *more, **settings):
    """The batch is 96 x 8 unless the flags say otherwise."""
    return run("plan", *shlex.split(f"{BATCH} {flags}"), *more, **settings)


def emit(form, flags, *more, **settings):
    process = attempt(flags, *more, "--emit", form, **settings)
    assert process.returncode == 0, process.stderr
    return process.stdout.decode()


def plan(flags, *more, **settings):
    return json.loads(emit("", flags, *more, "--json", **settings))


def refusal(flags, *more, status=1, **settings):
    process = attempt(flags, *more, **settings)
    assert (process.returncode, process.stdout) == (status, b""), process.stderr
    return process.stderr.decode().splitlines()[0].removeprefix("rollyard: ")


def split_of(made):
    return made["trainer_gpus"], made["engines"]


def workers(made, role):
    return [worker for worker in made["workers"] if worker["role"] == role]


def layout(made, role):
    """Each worker as NODE:GPU,GPU."""
    return [f"{worker['node']}:{','.join(worker['gpus'])}" for worker in workers(made, role)]


def config_of(name, **changes):
    return json.dumps(MODELS[name]["config"] | changes)
