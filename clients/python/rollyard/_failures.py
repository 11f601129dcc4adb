"""What a user's code has raised: whose fault it is, and a log that shows each kind once."""

import errno
import socket
import traceback
from collections.abc import Iterator

from rollyard._errors import ToolOutage
from rollyard._http import logger

MOST_SHOWN = 16  # Kinds of failure.
UNREACHABLE = (errno.EHOSTUNREACH, errno.ENETUNREACH)


def _with_causes(error: BaseException) -> Iterator[BaseException]:
    """HTTP libraries wrap a socket's error, in a group too, and some hide it with `from None`."""
    seen, waiting = set(), [error]
    while waiting:
        if id(each := waiting.pop()) not in seen:
            seen.add(id(each))
            yield each
            members = getattr(each, "exceptions", ())
            links = (each.__cause__, each.__context__, *(members if type(members) is tuple else ()))
            waiting += [link for link in links if isinstance(link, BaseException)]


def is_outage(error: BaseException) -> bool:
    """Not a broken pipe, which a model's own program causes by ending early."""
    return any(
        isinstance(each, ToolOutage | ConnectionError | socket.gaierror)
        and not isinstance(each, BrokenPipeError)
        or (isinstance(each, OSError) and each.errno in UNREACHABLE)
        for each in _with_causes(error)
    )


def is_timeout(error: BaseException) -> bool:
    return any(isinstance(each, TimeoutError) for each in _with_causes(error))


def kind_of(error: BaseException) -> object:
    place = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return (type(error), *place)


class FailureLog:
    def __init__(self) -> None:
        self._shown: set[object] = set()

    def show(self, kind: object, message: str, error: BaseException | None = None) -> None:
        if kind not in self._shown and len(self._shown) < MOST_SHOWN:
            self._shown.add(kind)
            logger.warning("%s (failures like it are not shown again)", message, exc_info=error)
