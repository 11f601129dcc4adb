"""Starts simulated engines, and steers them."""

import json
import subprocess
import sys
from typing import Any

from tests.support.cluster import ROOT, ChildServer


class SimulatedEngine(ChildServer):
    def __init__(self, url: str, process: "subprocess.Popen[str]") -> None:
        super().__init__(url)
        self.process = process
        self.port = int(url.rsplit(":", 1)[1])

    def set(self, **changes: Any) -> Any:
        return self.request("POST", "/control", changes).json

    def seen(self) -> Any:
        return self.set()


class Engines:
    """The settings are those of tests.fakes.server."""

    def __init__(self) -> None:
        self.processes: list[subprocess.Popen[str]] = []

    def start_several(self, count: int, **settings: Any) -> list[SimulatedEngine]:
        """They share one process."""
        command = [sys.executable, "-m", "tests.fakes.server"]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT, text=True
        )
        self.processes.append(process)
        assert process.stdin
        assert process.stdout
        print(json.dumps(settings | {"engines": count}), file=process.stdin, flush=True)
        return [SimulatedEngine(url, process) for url in process.stdout.readline().split()]

    def start(self, **settings: Any) -> SimulatedEngine:
        return self.start_several(1, **settings)[0]

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            with process:
                pass
