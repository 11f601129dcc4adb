from rollyard._result import Result

version: str

class Scorer:
    """For one thread at a time. An unknown name or option is a ValueError."""

    def __init__(self, name: str, options: tuple[str, ...], /) -> None: ...
    def score_pairs(
        self, responses: tuple[object, ...], golds: tuple[object, ...], /
    ) -> list[Result] | None:
        """None, with nothing scored, unless they pair up and each is a str with a UTF-8 form."""

    def score_json(self, rows: tuple[str, ...], /) -> list[Result]: ...

def plan(request: str, /) -> str:
    """From JSON to JSON. A refusal is a ValueError."""
