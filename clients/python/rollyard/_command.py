"""The `rollyard` command that pip installs. It hands over to the program in the package."""

import os
import shlex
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
    """This process's, which also leads the programs to pyarrow, and to pip's ONNX Runtime if no
    other is named."""
    reader = Path(__file__).absolute().with_name("_parquet.py")
    variables = os.environ | {"ROLLYARD_PARQUET_READER": shlex.join([sys.executable, str(reader)])}
    package = PathFinder.find_spec("onnxruntime")
    if package and package.origin and not variables.get("ROLLYARD_ONNXRUNTIME"):
        folder = Path(package.origin).absolute().with_name("capi")
        if any(folder.glob("libonnxruntime.so*")):
            variables["ROLLYARD_ONNXRUNTIME"] = str(folder)
    return variables


def main() -> None:
    arguments = sys.argv[1:]
    if any(each.lower().endswith(".parquet") for each in arguments):
        from rollyard import _parquet_output

        if (status := _parquet_output.run(program(), arguments)) is not None:
            sys.exit(status)
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(program(), ["rollyard", *arguments], environment())
    except OSError as error:
        sys.exit(f"rollyard: cannot run {program()}: {error.strerror}")
