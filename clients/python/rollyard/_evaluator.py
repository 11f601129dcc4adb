"""A Python function as a network. The other end, and the protocol, are in networks/piped.c."""

import math
import mmap
import os
import socket
import struct
from collections.abc import Callable
from typing import Any

from rollyard._errors import RollyardError

try:
    import numpy as np
except ImportError as error:
    raise ImportError("an evaluator needs NumPy: pip install numpy") from error

VERSION = 1
GREETING = struct.Struct("6I")
COUNT = struct.Struct("I")


def _on_host(array: Any, what: str) -> Any:
    if hasattr(array, "detach"):  # PyTorch's. NumPy has no bfloat16.
        array = array.detach().float().cpu()
    try:
        return np.asarray(array, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the evaluator's {what} are not an array of numbers: {error}") from error


class EvaluatorServer:
    """Answers the command's batches for one function."""

    def __init__(self, function: Callable[[Any], Any], connection: socket.socket) -> None:
        self._function = function
        self._connection = connection

    def answer(self) -> bool:
        """Handles the next message. False if the command has gone."""
        try:
            message, files, _, _ = socket.recv_fds(self._connection, GREETING.size, 1)
        except ConnectionError:
            return False
        if files:
            self._share(message, files[0])
        elif message:
            self._evaluate(*COUNT.unpack(message))
            try:
                self._connection.send(message, socket.MSG_NOSIGNAL)
            except ConnectionError:
                return False
        return bool(message)

    def _share(self, greeting: bytes, file: int) -> None:
        try:
            # The mapping lasts as long as any array on it, so one that was kept stays safe to read.
            floats = np.frombuffer(mmap.mmap(file, 0), dtype=np.float32)
        finally:
            os.close(file)
        version, most, *shape, labels = GREETING.unpack(greeting)
        if version != VERSION:
            raise RollyardError("the package and its program are of different versions")
        sizes = [most * math.prod(shape), most * labels]
        planes, logits, self._values = np.split(floats, np.cumsum(sizes))
        self._planes = planes.reshape(most, *shape)
        self._logits = logits.reshape(most, labels)

    def _evaluate(self, count: int) -> None:
        result = self._function(self._planes[:count])
        if not isinstance(result, tuple | list) or len(result) < 2:
            kind = type(result).__name__
            raise TypeError(f"the evaluator must return (values, logits), but returned this {kind}")
        values, logits = _on_host(result[0], "values"), _on_host(result[1], "logits")
        wanted = count, self._logits.shape[1]
        if values.shape not in ((count,), (count, 1)) or logits.shape != wanted:
            raise ValueError(
                f"for a batch of {count} the evaluator must return values of shape ({count},) or "
                f"({count}, 1) and logits of shape {wanted}, not {values.shape} and {logits.shape}"
            )
        self._values[:count] = values.reshape(count)
        self._logits[:count] = logits
