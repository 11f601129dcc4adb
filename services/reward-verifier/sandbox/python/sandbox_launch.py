"""Replaces itself with the fork server, whose source is its argument.

It starts in the operator's environment, which a wrapper such as pyenv's needs. After the exec,
nothing of that environment is left in memory.
"""

import os
import resource
import sys

# The kernel leaves room for the stack at exec. It counts against a run's memory as it grows.
STACK_BYTES = 4 << 30

ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "TZ": "UTC0",
    "LD_BIND_NOW": "1",  # Or each fork would look the same symbols up again.
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",
    "MALLOC_ARENA_MAX": "1",  # Or each thread would reserve 64 MiB of the address space.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


def launch(server: str) -> None:
    if sys.hexversion < 0x03090000:
        sys.exit("the sandbox needs Python 3.9 or later, not " + sys.version.split()[0])
    most = resource.getrlimit(resource.RLIMIT_STACK)[1]
    stack = STACK_BYTES if most == resource.RLIM_INFINITY else min(most, STACK_BYTES)
    resource.setrlimit(resource.RLIMIT_STACK, (stack, most))
    if "LD_LIBRARY_PATH" in os.environ:
        ENVIRONMENT["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    temporary = os.path.realpath(os.environ.get("TMPDIR") or "/tmp")
    os.chdir("/")
    os.execve(sys.executable, [sys.executable, "-s", "-B", "-c", server, temporary], ENVIRONMENT)


if __name__ == "__main__":
    launch(sys.argv[1])
