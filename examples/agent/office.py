"""A task that needs tools: questions about an office whose directory only the tools can read."""

import random
from collections.abc import Callable
from typing import Any

SETTINGS: dict[str, Any] = {
    "max_tokens": 32,
    "max_turns": 4,
    "groups": 8,
    "n": 8,
    "epochs": 100,
    "shuffle": True,
}

# People, rooms and phones all have numbers of three digits, and none follows from another.
NUMBERS = range(100, 1000)
sample = random.Random(0).sample
BOSSES, ROOMS, PHONES = (dict(zip(NUMBERS, sample(NUMBERS, 900), strict=True)) for _ in range(3))


def boss(person: int) -> int:
    """Gives a person's boss."""
    return BOSSES[person]


def room(person: int) -> int:
    """Gives a person's room."""
    return ROOMS[person]


def phone(person: int) -> int:
    """Gives a person's phone."""
    return PHONES[person]


TOOLS = [boss, room, phone]

# Each question, and the calls that answer it. A call takes the result of the one before.
QUESTIONS: dict[str, list[Callable[[int], int]]] = {
    "Where can I find person {}?": [room],
    "How can I call person {}?": [phone],
    "Where can I find the manager of person {}?": [boss, room],
    "How can I call the manager of person {}?": [boss, phone],
}


def rows(people: list[int]) -> list[dict[str, str]]:
    made = []
    for person in people:
        for question, tools in QUESTIONS.items():
            answer = person
            for tool in tools:
                answer = tool(answer)
            made.append({"prompt": question.format(person), "ground_truth": str(answer)})
    return made


# Training never looks up a held-out person or that person's boss, so no answer can be remembered.
HELD_OUT_PEOPLE = sample(NUMBERS, 25)
UNSEEN = {*HELD_OUT_PEOPLE, *map(boss, HELD_OUT_PEOPLE)}
TRAINING_PEOPLE = [person for person in NUMBERS if UNSEEN.isdisjoint({person, boss(person)})]
HELD_OUT, TRAINING = rows(HELD_OUT_PEOPLE), rows(TRAINING_PEOPLE)
