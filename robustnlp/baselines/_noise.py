"""The typos that an scRNN is trained to undo (Pruthi et al. 2019)."""

import string
from random import Random

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {(row, column): key for row, keys in enumerate(_ROWS) for column, key in enumerate(keys)}
_NEIGHBOURS = {
    key: [
        _KEYS[at] for at in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)) if at in _KEYS
    ]
    for (row, column), key in _KEYS.items()
}


def noised(token: str, random: Random) -> str:
    """One of four operations, each as likely. A token that is too short for it stays as it is."""
    operation, shortest = random.choice(((_swap, 4), (_drop, 5), (_add, 3), (_key, 3)))
    return operation(token, random) if len(token) >= shortest else token


def _swap(token: str, random: Random) -> str:
    at = random.randrange(1, len(token) - 2)
    return token[:at] + token[at + 1] + token[at] + token[at + 2 :]


def _drop(token: str, random: Random) -> str:
    at = random.randrange(1, len(token) - 1)
    return token[:at] + token[at + 1 :]


def _add(token: str, random: Random) -> str:
    at = random.randrange(1, len(token))
    return token[:at] + random.choice(string.ascii_lowercase) + token[at:]


def _key(token: str, random: Random) -> str:
    at = random.randrange(1, len(token) - 1)
    return token[:at] + random.choice(_NEIGHBOURS.get(token[at], [token[at]])) + token[at + 1 :]
