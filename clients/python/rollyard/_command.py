"""The `rollyard` command that pip installs. It hands over to the program in the package."""

import os
import signal
import sys
from importlib.machinery import PathFinder
from pathlib import Path

# How the command's errors begin, and its statuses.
COMPLAINT = "rollyard: "
FAILED = 1
BAD_USAGE = 2


def program() -> Path:
    """The bundled `rollyard`. The other programs are beside it."""
    return Path(__file__).absolute().parent / "bin" / "rollyard"


def environment() -> dict[str, str]:
    """This process's, which also leads the programs to pip's ONNX Runtime if no other is named."""
    variables = dict(os.environ)
    package = PathFinder.find_spec("onnxruntime")
    if package and package.origin and not variables.get("ROLLYARD_ONNXRUNTIME"):
        folder = Path(package.origin).absolute().with_name("capi")
        if any(folder.glob("libonnxruntime.so*")):
            variables["ROLLYARD_ONNXRUNTIME"] = str(folder)
    return variables


def is_parquet(argument: str) -> bool:
    path = Path(argument)
    try:
        # Reading from a pipe would take its first bytes from the program.
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) == b"PAR1"
    except OSError:
        return False


def main() -> None:
    arguments = sys.argv[1:]
    if any(each.lower().endswith(".parquet") or is_parquet(each) for each in arguments):
        from rollyard import _parquet, _parquet_output

        for run in _parquet_output.run, _parquet.run:
            if (status := run(program(), arguments)) is not None:
                sys.exit(status)
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program(), ["rollyard", *arguments], environment())
    except OSError as error:
        sys.exit(f"rollyard: cannot run {program()}: {error.strerror}")
