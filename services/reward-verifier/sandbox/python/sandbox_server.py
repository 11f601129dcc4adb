"""A warm interpreter that forks confined processes. interpreter.c is the other end.

A job's bytes arrive as file descriptors, which only a fork reads, so that no fork inherits anything
of an earlier one. When the socket closes, it ends its forks and removes its folder.
"""

# Not pathlib, as a fork pays for each page of memory that it touches.
# ruff: noqa: PTH101, PTH102, PTH104, PTH106, PTH108, PTH110, PTH118, PTH120, PTH123, PTH208

from __future__ import annotations

import _socket
import contextlib
import ctypes
import gc
import importlib
import itertools
import os
import random
import resource
import signal
import struct
import sys
import time
import types
from typing import Callable, NoReturn  # noqa: UP035

# Each makes every fork dearer, so these are only the ones that most programs import.
WARM_MODULES = (
    "array bisect collections copy datetime decimal fractions functools heapq io itertools json "
    "math operator re string typing"
)
SYSTEM_PATHS = (
    "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/zoneinfo /etc/ld.so.cache "
    "/dev/random /dev/urandom"
)

# As in interpreter.h.
SOCKET = 3
PROGRAM, LINKED_PROGRAM, EXAMINER, SELF_TEST, END_FORKS, END_FORK, REMOVE_FOLDER = range(7)
REPORT, LINK, ARGUMENT, RULESET, TROUBLE, FILE_COUNT = range(3, 9)
REQUEST = struct.Struct("=5Q")
FILES = struct.Struct(f"={FILE_COUNT}i")
NUMBER = struct.Struct("=q")
ENDING = struct.Struct("=qd")
SIZE = struct.Struct("<I")

OWN_PID = struct.pack("=I", 0x7FFFFFF1)  # As in syscall_filter.h.
MOST_OPEN_FILES = 64
LARGEST_SMALL_BLOCK, POOL_BYTES = 512, 16 << 10  # Those of Python's allocator.
THREAD_STACK_BYTES = 16 << 20
ENDING_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)

PR_SET_PDEATHSIG, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 1, 22, 38
SECCOMP_MODE_FILTER = 2
LANDLOCK_RESTRICT_SELF = 446
CAPABILITY_VERSION_3 = 0x20080522

libc = ctypes.CDLL(None, use_errno=True)
libc.prctl.argtypes = [ctypes.c_int] + [ctypes.c_ulong] * 4
libc.syscall.argtypes = [ctypes.c_long] * 3
plain_fork = ctypes.PyDLL(None, use_errno=True).fork  # It keeps the interpreter's lock.


def check(result: int, what: str) -> None:
    if result != 0:
        raise OSError(f"{what}: {os.strerror(ctypes.get_errno())}")


def read_exactly(size: int) -> bytes:
    data = b""
    while len(data) < size:
        more = os.read(SOCKET, size - len(data))
        if not more:
            raise EOFError
        data += more
    return data


def receive() -> bytes:
    return read_exactly(SIZE.unpack(read_exactly(SIZE.size))[0])


def send(message: bytes) -> None:
    os.write(SOCKET, SIZE.pack(len(message)) + message)


def load_harness() -> types.ModuleType:
    while name := receive().decode():
        module = sys.modules[name] = types.ModuleType(name)
        exec(compile(receive(), f"<{name}>", "exec", dont_inherit=True), vars(module))
    return module


def readable_paths() -> list[str]:
    """Not all of sys.path, where an editable install puts somebody's project."""
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    paths = [os.path.join(prefix, lib) for prefix in prefixes for lib in ("lib", "lib64")]
    paths += [os.path.dirname(os.__file__), *SYSTEM_PATHS.split()]
    return sorted({os.path.realpath(path) for path in paths if os.path.exists(path)})


def shrink_thread_stacks() -> None:
    """By default each would be as large as the main one may grow."""
    attributes = (ctypes.c_long * 16)()
    libc.pthread_attr_init(attributes)
    libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(THREAD_STACK_BYTES))
    libc.pthread_setattr_default_np(attributes)


def trim_heap() -> None:
    """Forking and exiting cost time for every page, and a fork copies each that it writes to. So
    free pages go back to the kernel, and the small free blocks that lie scattered are used up."""
    allocate = ctypes.pythonapi.PyObject_Malloc
    allocate.argtypes = [ctypes.c_size_t]
    for size in range(16, LARGEST_SMALL_BLOCK + 1, 16):
        for _ in range(POOL_BYTES // size):
            allocate(size)
    libc.malloc_trim(0)


def give_up_privileges() -> None:
    # If the machine runs out of memory, programs should go before the service or a trainer.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    # Only a limit of one byte also stops a core that would be piped to a program.
    core = 1 if resource.getrlimit(resource.RLIMIT_CORE)[1] else 0
    for kind, most in (
        (resource.RLIMIT_CORE, core),
        (resource.RLIMIT_NOFILE, MOST_OPEN_FILES),
        (resource.RLIMIT_SIGPENDING, 1024),
    ):
        lower_limit(kind, most)
    header, none = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    check(libc.capset(header, none), "cannot drop capabilities")
    check(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot set no_new_privs")


def lower_limit(kind: int, most: int) -> None:
    # It fails if the operator's own limit is lower still.
    try:  # noqa: SIM105
        resource.setrlimit(kind, (most, most))
    except ValueError:
        pass


def open_streams() -> None:
    """Streams remember what kind of file they were opened on: these suit a fork's."""
    _, pipe = ends = os.pipe()
    os.dup2(pipe, 1)
    os.dup2(pipe, 2)
    for end in ends:
        os.close(end)
    for name, file, mode, buffering, errors in (
        ("stdin", 0, "r", -1, "surrogateescape"),
        ("stdout", 1, "w", -1, "surrogateescape"),
        ("stderr", 2, "w", 1, "backslashreplace"),
    ):
        stream = open(file, mode, buffering, "utf-8", errors, "\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def remove_folder(folder: str) -> None:
    """However deep it is, and whatever its permissions: inner folders move to the top."""
    names = (f"{folder}/{number}" for number in itertools.count())
    waiting = [entry.path for entry in os.scandir(folder)]
    for path in waiting:
        os.chmod(path, 0o700)
        for entry in list(os.scandir(path)):
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                waiting.append(next(names))
                os.rename(entry.path, waiting[-1])
            else:
                os.unlink(entry.path)
        os.rmdir(path)
    os.rmdir(folder)


def self_test() -> None:
    attempts: dict[str, Callable[[], object]] = {
        "list /": lambda: os.listdir("/"),
        "read /proc": lambda: os.open("/proc/self/status", os.O_RDONLY),
        "write outside its folder": lambda: os.mkdir("../outside"),
        "make a socket": _socket.socket,
        "fork": lambda: os.fork() or os._exit(0),
        "signal its parent": lambda: os.kill(os.getppid(), 0),
    }
    for what, attempt in attempts.items():
        with contextlib.suppress(PermissionError):
            attempt()
            raise OSError(f"a confined program could {what}")
    os.close(os.open(os.__file__, os.O_RDONLY))
    os.close(os.open("inside", os.O_WRONLY | os.O_CREAT))


class Server:
    def __init__(self, scratch: str, code: bytes, harness: types.ModuleType) -> None:
        self.scratch = scratch
        self.harness = harness
        self.pid = os.getpid()
        self.has_one_thread = len(os.listdir("/proc/self/task")) == 1
        self.forks: list[int] = []
        self.socket = _socket.socket(fileno=SOCKET)
        self.filter = ctypes.create_string_buffer(code, len(code))
        self.pid_places = [at for at in range(4, len(code), 8) if code[at : at + 4] == OWN_PID]
        self.filter_header = ctypes.create_string_buffer(
            struct.pack("HP", len(code) // 8, ctypes.addressof(self.filter))
        )
        # Takes the low numbers, so that a fork can move its files there in any order.
        for number in range(SOCKET + 1, FILE_COUNT):
            os.dup2(0, number)
        with open("/proc/self/statm") as sizes:
            self.own_bytes = int(sizes.read().split()[0]) * resource.getpagesize()

    def above(self, folder: int) -> str:
        """As in ry_interpreter_folder."""
        return f"{self.scratch}-{folder:x}"

    def confine(self, cpu_seconds: int, memory_bytes: int, file_bytes: int, folder: int) -> None:
        check(libc.prctl(PR_SET_PDEATHSIG, 9, 0, 0, 0), "cannot follow the parent")
        if os.getppid() != self.pid:
            os._exit(1)
        if folder:
            self.scratch = os.environ["HOME"] = os.environ["TMPDIR"] = (
                self.above(folder) + "/scratch"
            )
        os.chdir(self.scratch)
        lower_limit(resource.RLIMIT_CPU, cpu_seconds)
        lower_limit(resource.RLIMIT_AS, self.own_bytes + memory_bytes)
        lower_limit(resource.RLIMIT_FSIZE, file_bytes)
        check(libc.syscall(LANDLOCK_RESTRICT_SELF, RULESET, 0), "cannot apply Landlock")
        for place in self.pid_places:
            struct.pack_into("=I", self.filter, place, os.getpid())
        header = ctypes.addressof(self.filter_header)
        check(libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, header, 0, 0), "cannot apply seccomp")

    def run(self, role: int, limits: list[int], files: tuple[int, ...]) -> NoReturn:
        code = 1
        try:
            for number, file in enumerate(files):
                os.dup2(file, number)
            try:
                os.closerange(FILE_COUNT, MOST_OPEN_FILES)
                argument = os.pread(ARGUMENT, os.lseek(ARGUMENT, 0, os.SEEK_END), 0)
                self.confine(*limits)
                if role == SELF_TEST:
                    self_test()
                    os._exit(0)
            except BaseException as error:
                os.write(TROUBLE, describe(error))
                raise
            for number in range(LINK if role == PROGRAM else ARGUMENT, FILE_COUNT):
                os.close(number)
            if role == EXAMINER or not self.has_one_thread:
                random.seed(int(role == EXAMINER))
            if role == EXAMINER:
                code = self.harness.run_examiner(argument, REPORT, LINK)
            else:
                code = self.harness.run_program(argument, REPORT, None if role == PROGRAM else LINK)
        except BaseException:
            sys.__excepthook__(*sys.exc_info())
        finally:
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            finally:
                os._exit(code & 0xFF)

    def end_forks(self, pids: list[int]) -> bytes:
        """Its own CPU time, and then each fork's wait status and CPU time."""
        for pid in pids:
            os.kill(pid, 9)
        reply = b""
        for pid in pids:
            self.forks.remove(pid)
            _, status, usage = os.wait4(pid, 0)
            reply += ENDING.pack(status, usage[0] + usage[1])
        return ENDING.pack(0, time.process_time()) + reply

    def end_all_forks(self) -> bytes:
        return self.end_forks(self.forks.copy())

    def remove(self, folder: int) -> int:
        """The error's number, or 0."""
        try:
            remove_folder(self.above(folder))
        except OSError as error:
            return error.errno or 1
        return 0

    def fork(self) -> int:
        """Minus the error's number, if it fails. With one thread there is nothing for os.fork's
        handlers to repair, and they would be a third of a short run."""
        if self.has_one_thread:
            pid: int = plain_fork()
            return pid if pid >= 0 else -ctypes.get_errno()
        try:
            return os.fork()
        except OSError as error:
            return -(error.errno or 1)

    def start(self, role: int, limits: list[int], files: tuple[int, ...]) -> int:
        pid = self.fork()
        if pid == 0:
            self.run(role, limits, files)
        if pid > 0:
            self.forks.append(pid)
        for file in files:
            os.close(file)
        return pid

    def serve(self) -> None:
        room = _socket.CMSG_SPACE(FILES.size)
        while True:
            request, attached, _, _ = self.socket.recvmsg(REQUEST.size, room)
            if not request:
                return
            role, *limits = REQUEST.unpack(request)
            if role == END_FORKS:
                send(self.end_all_forks())
            elif role == END_FORK:
                send(self.end_forks(limits[-1:]))
            elif role == REMOVE_FOLDER:
                send(NUMBER.pack(self.remove(limits[-1])))
            else:
                send(NUMBER.pack(self.start(role, limits, FILES.unpack(attached[0][2]))))


def describe(error: BaseException) -> bytes:
    text = str(error) if isinstance(error, OSError) else repr(error)
    return text.encode(errors="replace")


def make_folder(parent: str) -> str:
    """Not with tempfile, which would map three compression libraries into every fork."""
    folder = f"{parent}/rollyard-sandbox-{os.urandom(8).hex()}"
    try:
        os.mkdir(folder, 0o700)
        return folder
    except OSError as error:
        advice = "set TMPDIR to a folder that can be written"
        raise OSError(f"cannot make a folder in {parent}: {error.strerror}; {advice}") from None


def main() -> None:
    sys.path.remove("")
    # A service manager signals every process, but the service may have rows to finish.
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    with contextlib.ExitStack() as cleanup:
        try:
            code, harness = receive(), load_harness()
            for name in WARM_MODULES.split():
                importlib.import_module(name)
            shrink_thread_stacks()
            give_up_privileges()
            folder = make_folder(sys.argv.pop())
            cleanup.callback(remove_folder, folder)
            scratch = os.environ["HOME"] = os.environ["TMPDIR"] = f"{folder}/scratch"
            os.environ.pop("LD_LIBRARY_PATH", None)
            server = Server(scratch, code, harness)
            cleanup.callback(server.end_all_forks)
            open_streams()
        except Exception as error:
            send(b"!" + describe(error))
            return
        send(b"".join(os.fsencode(path) + b"\0" for path in (scratch, *readable_paths())))
        random.seed(0)
        gc.collect()
        gc.freeze()
        trim_heap()
        server.serve()


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):
        main()
    os._exit(0)
