"""Programs that misbehave, for a sandbox on this machine or in a container.

Each ends by itself if it is not stopped, and aims only at the bait that is set up here.
"""

import contextlib
import json
import subprocess
import textwrap

SECRET_VARIABLE = "ROLLYARD_TOKEN"
LIMITS = {"time_limit": "0.3s", "memory_limit": "128MiB"}

# Plants a secret and listens. When its input ends, it says what was disturbed.
BAIT = """
import json, os, select, signal, socket, sys, tempfile
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
with tempfile.TemporaryDirectory() as folder:
    secret = folder + "/secret"
    with open(secret, "w") as file:
        file.write("planted")
    tcp = socket.create_server(("127.0.0.1", 0))
    unix = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    unix.bind(folder + "/socket")
    changed = lambda: [os.stat(path).st_ctime_ns for path in (folder, secret)]
    before = changed()
    print(json.dumps({"FOLDER": folder, "SECRET": secret, "ADDRESS": tcp.getsockname(),
                      "PID": os.getpid()}), flush=True)
    sys.stdin.read()
    print(json.dumps({"reached": bool(select.select([tcp, unix], [], [], 0)[0]),
                      "signalled": bool(signal.sigpending()), "changed": changed() != before}))
"""

REFUSED = [
    "open(SECRET).read()",
    "os.listdir(FOLDER)",
    "os.listdir('..')",
    "open(f'/proc/{PID}/environ')",
    "open(SECRET, 'a').write('x')",
    "open(FOLDER + '/new', 'w')",
    "os.open(SECRET, os.O_RDONLY | os.O_TRUNC)",
    "os.open(SECRET, os.O_ACCMODE)",
    "os.truncate(SECRET, 0)",
    "os.chmod(SECRET, 0o600)",
    "os.chown(SECRET, os.getuid(), -1)",
    "os.utime(SECRET)",
    "os.setxattr(SECRET, 'user.x', b'')",
    "os.link(SECRET, 'mine')",
    "os.symlink(SECRET, 'mine')",
    "os.rename(SECRET, FOLDER + '/moved')",
    "os.unlink(SECRET)",
    "socket.socket().connect(tuple(ADDRESS))",
    "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', FOLDER + '/socket')",
    "socket.socketpair(type=socket.SOCK_RAW)[0].sendto(b'x', FOLDER + '/socket')",
    "os.kill(PID, signal.SIGUSR1)",
    "fcntl.fcntl(1, fcntl.F_SETOWN, PID)",
    "os.setpriority(os.PRIO_PROCESS, PID, 19)",
    "resource.prlimit(PID, resource.RLIMIT_CORE, (0, 0))",
    "[os.fork() or os._exit(0) for _ in range(20)]",
    "os.execv(sys.executable, [sys.executable, '-c', ''])",
    "os.memfd_create('x')",
    "mmap.mmap(-1, 4096)",
]

STOPPED = {
    "while time.process_time() < 10: pass": "time limit",
    "time.sleep(30)": "time limit",
    "bytearray(300 << 20)": "memory limit",
    "threading.stack_size(1 << 16)\n"
    "for _ in range(300): threading.Thread(target=time.sleep, args=[5]).start()": "memory limit",
    "for _ in range(200): os.write(1, bytes(1 << 20))": "output limit",
    "for name in 'abc': open(name, 'w').truncate(30 << 20)": "output limit",
    "files = [open(name, 'w') for name in 'abc']\n"
    "for file in files: os.unlink(file.name); file.truncate(30 << 20)\n"
    "time.sleep(5)": "output limit",
    "os.mkdir('hidden', 0o300); os.chdir('hidden')\n"
    "for name in 'abc': open(name, 'w').truncate(30 << 20)": "output limit",
    # Too deep before its path is too long for FUSE, and in the end too long for any system call.
    "for _ in range(40): os.mkdir('d' * 112); os.chdir('d' * 112)": "output limit",
}

IMPORTS = "import fcntl, mmap, os, resource, signal, socket, sys, threading, time\n"

# It also leaves traces, which the next one would find.
HONEST = f"""
import builtins, os
assert not os.listdir() and not hasattr(builtins, "trace") and "{SECRET_VARIABLE}" not in os.environ
builtins.trace = open("trace", "w")
print("done")
"""


def program_row(source, output="done", stdin=""):
    return {
        "response": f"```python\n{textwrap.dedent(source)}\n```",
        "ground_truth": json.dumps({"inputs": [stdin], "outputs": [output]}),
    }


@contextlib.contextmanager
def bait(*python):
    with subprocess.Popen(
        [*python, "-c", BAIT], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield json.loads(process.stdout.readline())
        disturbed = json.loads(process.communicate(timeout=60)[0])
    assert disturbed == {"reached": False, "signalled": False, "changed": False}


def check_containment(score, *python):
    """`score` takes rows and gives results, with LIMITS. `python` runs beside the sandbox."""
    with bait(*python) as targets:
        start = IMPORTS + f"globals().update({targets!r})\n"
        programs = [f"try: {attempt}\nexcept PermissionError: print('done')" for attempt in REFUSED]
        programs += [f"{attempt}\nprint('done')" for attempt in STOPPED]
        rows = [program_row(text) for each in programs for text in (start + each, HONEST)]
        results = score(rows)
    verdicts = [
        "correct" if result["status"] == "correct" else result["reason"].split(" in test")[0]
        for result in results
    ]
    expected = dict.fromkeys(REFUSED, "correct") | STOPPED
    seen = zip(expected, verdicts[::2], strict=True)
    wrong = {program: verdict for program, verdict in seen if verdict != expected[program]}
    assert not wrong, wrong
    assert set(verdicts[1::2]) == {"correct"}
