"""A tokeniser with the two habits that make episodes hard.

A special token's text becomes that token wherever it stands. And a text has many spellings in ids:
the model samples others than `encode` gives, so whoever tokenises a reply again gets other ids.
"""

import random
import re
from collections.abc import Iterable, Sequence

# Some span the end of a reply and what a template puts next, and some are parts of a character.
WORDS = (
    "the The is um sum add name arg ument tool call user system assist ant ed in er on at é 日本"
)
OTHERS = ' the~ is~ a~\n\n~.\n~":~": "~", "~{"~"}~}}~}\n~</~<|~|>~><~12~00~  '
MERGES = [*WORDS.encode().split(), *OTHERS.encode().split(b"~"), "日".encode()[:2]]
FIRST_SPECIAL = 256 + len(MERGES)
SPLIT_SHARE = 0.3


def any_of(pieces: Iterable[bytes]) -> bytes:
    return b"|".join(map(re.escape, sorted(pieces, key=len, reverse=True)))


class Tokenizer:
    def __init__(self, specials: Sequence[str]) -> None:
        marks = [special.encode() for special in dict.fromkeys(specials)]
        self.pieces = [*(bytes([byte]) for byte in range(256)), *MERGES, *marks]
        self.ids = {piece: token for token, piece in enumerate(self.pieces)}
        self.special_pattern = re.compile(b"(%b)" % any_of(marks))
        self.plain_pattern = re.compile(any_of(MERGES) + b"|.", re.DOTALL)

    def id_of(self, special: str) -> int:
        return self.ids[special.encode()]

    def encode(self, text: str) -> list[int]:
        pieces: list[bytes] = []
        for number, part in enumerate(self.special_pattern.split(text.encode())):
            pieces += [part] if number % 2 else self.plain_pattern.findall(part)
        return list(map(self.ids.__getitem__, pieces))

    def decode(self, ids: Iterable[int]) -> str:
        return b"".join(map(self.pieces.__getitem__, ids)).decode(errors="replace")

    def sample(self, text: str, draw: random.Random) -> list[int]:
        """The first merge is always split, so that hardly a reply is spelled as `encode` would."""
        ids: list[int] = []
        share = 1.0
        for token in self.encode(text):
            if 256 <= token < FIRST_SPECIAL and draw.random() < share:
                ids += self.pieces[token]
                share = SPLIT_SHARE
            else:
                ids.append(token)
        return ids

    def specials_in(self, ids: Iterable[int]) -> list[str]:
        return [self.pieces[token].decode() for token in ids if token >= FIRST_SPECIAL]
