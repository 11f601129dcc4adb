"""What the model is told of a function, and what the function gets of the model's arguments."""

import enum
import functools
import random
from typing import Annotated, Literal

import pytest
from rollyard import Episode
from rollyard._tool_loop import ToolLimits
from rollyard._tool_schema import FunctionTool

EPISODE = Episode.of_lease({"id": "e"}, "http://manager")


class Order(enum.Enum):
    NEWEST = "newest"
    BEST = "best"


def search(
    query: str,
    episode: Episode,
    limit: int = 3,
    sites: "list[str] | None" = None,
    *,
    order: Order = Order.BEST,
    size: Literal[1, 2] = 1,
    weights: Annotated[dict[str, float], "By field."] = {},  # noqa: B006
    page: int | str = 0,
    anything=None,
):
    """Searches the web.

    It is slow.

    Args:
        query: What to look for,
            in words.
        limit (int): How many.

    Returns:
        limit: This is no parameter.
    """


def test_the_schema_follows_the_signature_and_the_docstring():
    assert FunctionTool(search).schema["function"] == {
        "name": "search",
        "description": "Searches the web.\n\nIt is slow.",
        "parameters": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What to look for, in words."},
                "limit": {"type": "integer", "description": "How many."},
                "sites": {"type": "array", "items": {"type": "string"}},
                "order": {"type": "string", "enum": ["newest", "best"]},
                "size": {"type": "integer", "enum": [1, 2]},
                "weights": {
                    "type": "object",
                    "additionalProperties": {"type": "number"},
                    "description": "By field.",
                },
                "page": {"type": ["integer", "string"]},
                "anything": {},
            },
            "required": ["query"],
        },
    }


def test_methods_partials_and_sphinx_docstrings():
    class Shelf:
        def find(self, key: str, title: str):
            """Finds a book.

            :param str title: Its title.
            :returns: Its place.
            """

    described = FunctionTool(functools.partial(Shelf().find, key="secret")).schema["function"]
    assert (described["name"], described["description"]) == ("find", "Finds a book.")
    assert described["parameters"]["properties"] == {
        "title": {"type": "string", "description": "Its title."}
    }


def test_arguments_become_pythons_values():
    given = {"query": "q", "limit": 2.0, "sites": None, "order": "newest", "weights": {"a": 1}}
    wanted = given | {"episode": EPISODE, "order": Order.NEWEST}
    keywords = FunctionTool(search).keywords(given, EPISODE)
    assert keywords == wanted
    assert type(keywords["limit"]) is int


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "search needs query"),
        ({"query": 1}, 'query must fit {"type":"string"}'),
        ({"query": "q", "limit": True}, "limit must fit"),
        ({"query": "q", "limit": 1.5}, "limit must fit"),
        ({"query": "q", "sites": ["a", 1]}, "sites must fit"),
        ({"query": "q", "size": True}, "size must fit"),
        ({"query": "q", "episode": "mine"}, "no parameter episode; it has query, limit"),
    ],
)
def test_wrong_arguments_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        FunctionTool(search).keywords(arguments, EPISODE)


def test_a_function_that_cannot_be_described_is_refused():
    def takes_bytes(data: bytes): ...
    def takes_any(*values): ...
    def takes_unknown(value: "Missing"): ...  # noqa: F821

    for function, message in [
        (takes_bytes, "parameter data: <class 'bytes'> has no JSON form"),
        (takes_any, "parameter values cannot be given by its name"),
        (takes_unknown, "annotations: name 'Missing'"),
        (lambda: None, "named after its function"),
    ]:
        with pytest.raises(TypeError, match=message):
            FunctionTool(function)


def test_a_result_fits_its_limit_and_keeps_both_ends():
    draw = random.Random(1)
    for _ in range(2000):
        most = draw.randint(64, 200)
        text = "<" + "".join(draw.choices("aé€😀\ud800", k=draw.randrange(150))) + ">"
        clipped = ToolLimits(1, most).clipped(text)
        assert len(clipped.encode()) <= most
        assert clipped[0] + clipped[-1] == "<>"
        assert ("left out" in clipped) == (len(text.encode(errors="replace")) > most)
