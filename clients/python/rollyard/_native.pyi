from rollyard._result import Result

version: str

class Facilities:
    """Each setting is KEY=VALUE, as in rollyard.h. A wrong one is a ValueError."""

    def __init__(self, settings: tuple[str, ...], /) -> None: ...
    def stop(self) -> None: ...

class Scorer:
    """For one thread at a time. An unknown name or option is a ValueError."""

    def __init__(
        self, name: str, options: tuple[str, ...], facilities: Facilities = ..., /
    ) -> None: ...
    def score_pairs(
        self, responses: tuple[object, ...], golds: tuple[object, ...], /
    ) -> list[Result] | None:
        """None, with nothing scored, unless they pair up and each is a str with a UTF-8 form."""

    def score_json(self, rows: tuple[str, ...], /) -> list[Result]: ...

def plan(request: str, /) -> str:
    """From JSON to JSON. A refusal is a ValueError."""
