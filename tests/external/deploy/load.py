"""A load whose every answer is checked."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.command import local_results, numbered_rows

ROWS = numbered_rows(20_000)


@contextlib.contextmanager
def steady_load(manager, callers=2):
    expected = local_results(ROWS)
    is_enough = threading.Event()

    def call():
        while True:
            reply = manager.stream(ROWS)
            assert reply.status == 200, reply.body
            is_identical = reply.body == expected
            assert is_identical, set(reply.body.splitlines()) - set(expected.splitlines())
            if is_enough.is_set():
                return

    with ThreadPoolExecutor(callers) as pool:
        loads = [pool.submit(call) for _ in range(callers)]
        try:
            yield
        finally:
            is_enough.set()
        for load in loads:
            load.result()
