"""Seeded damage to every part of an encoder's file, with the lengths and the checksum mended.

csrc/fuzz/fuzz_file.c does the same for the core alone. ROBUSTNLP_DAMAGE_ROUNDS makes this run longer.
"""

import collections
import contextlib
import hashlib
import json
import os
import pickle
import random
import struct
from pathlib import Path

import pytest

import robustnlp as rn
from robustnlp.encoding._encoder import stages_from
from robustnlp.encoding._encoder_file import CONTAINER
from tests.worlds import FICKLE_WEIGHTS

ROUNDS = int(os.environ.get("ROBUSTNLP_DAMAGE_ROUNDS", "100"))
PURPOSE = 7
TEXT = "Abt, wá"
SURFACES = {
    "ED1": rn.ED1(alphabet="ab"),
    "wide ED1": rn.ED1(edit_first=True, alphabet="a."),
    "Permutation": rn.Permutation("whitespace"),
    "Edits": rn.Edits(1, alphabet="a "),
    "Substitutions": rn.Substitutions({"abt": ["wa", "at at"]}),
    "Disguises": rn.Disguises(rn.ED1(alphabet="ab")),
    "Obfuscations": rn.Obfuscations(rn.Edits(1, alphabet="a "), classes={"b": "8"}),
}
VALUES = [
    *(None, True, False, 0, 1, -1, 33, 2**63, 10**400, 0.0, 0.5, 1.0, -1.0, 1e308, float("nan"), float("inf")),
    *("", " ", "a", "'0a", "\0", "\ud800", "any", "keyboard", "words", "whitespace", "keep", "de", "a" * 300),
    *("ED1", "Permutation", "Verbatim", "Edits", "Substitutions", "Disguises"),
    *([], [[]], ["a"], ["Edits", {"k": 1, "alphabet": "any"}], {}, {"a": ["b"]}, {"surface": None, "language": None}),
]
NUMBERS = [0, 1, 2, 3, 32, 39, 0xD800, 0x10FFFF, 0x110000, 0x7F800000, 0x7FF80000, 2**31, 2**32 - 32, 2**32 - 1]


def sound_file(name):
    if name == "neural":
        return (Path(__file__).parents[1] / "fixtures" / "encoder-v1-neural.bin").read_bytes()
    options = {"surface": SURFACES[name], "language": "de", "decoder": "ngram"}
    options |= {} if name == "Obfuscations" else {"gamma": 0.3}
    return rn.Encoder.build(FICKLE_WEIGHTS, corpus=["at abt, abet", "wa aa"], **options)._stages.to_bytes()


def places(value):
    """Each container inside some JSON data, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damage_json(data, generator):
    container, key = generator.choice(list(places(data)))
    value, how = json.loads(json.dumps(generator.choice(VALUES))), generator.random()
    if how < 0.1:
        del container[key]
    elif how < 0.2 and isinstance(container, dict):
        container[generator.choice(["edit_first", "edit_last", "self", "", "\ud800", key.upper()])] = value
    else:
        container[key] = value
    return data


def damage_bytes(data, generator):
    # Tables start with ASCII, which is what the text is made of.
    start = generator.randrange(min(len(data), generator.choice([400, len(data)])) + 1)
    word, length = start - start % 4, generator.choice([1, 4, 8, 16, len(data)])
    return generator.choice(
        [
            data[:start] + generator.randbytes(1) + data[start + 1 :],
            data[:word] + struct.pack("<I", generator.choice(NUMBERS)) + data[word + 4 :],
            data[:word] + data[word + length :],
            data[: word + length] + data[word:],
        ]
    )


def damaged(data, generator):
    version, (header, sections) = CONTAINER.version_of(data), CONTAINER.unpack(data)
    targets = generator.sample(["header", "purpose", "section"], generator.choice([1, 1, 2]))
    if "purpose" in targets and len(sections) > PURPOSE and version == 1:
        sections[PURPOSE] = json.dumps(damage_json(json.loads(sections[PURPOSE]), generator), sort_keys=True).encode()
    if "section" in targets:
        index = generator.randrange(len(sections))
        sections[index] = damage_bytes(sections[index], generator)
    header["bytes"] = list(map(len, sections))
    text = json.dumps(damage_json(header, generator) if "header" in targets else header).encode()
    body = b"".join([CONTAINER.magic, struct.pack("<II", version, len(text)), text, *sections])
    return body + hashlib.sha256(body).digest()


def check_in_use(encoder, seed):
    assert pickle.loads(pickle.dumps(encoder)).encode(TEXT) == encoder.encode(TEXT)
    assert f"{encoder!r} {encoder.credit} {encoder.surface.description}".encode()
    assert sum(map(len, encoder.clusters())) == encoder.size
    for surface in (encoder.surface, rn.ED1(alphabet="a")):
        members = None
        with contextlib.suppress(ValueError):  # A reach that cannot be listed says so, and certifies nothing.
            members = set(encoder.reach(TEXT, surface=surface))
        # What counts as a disguise is for the file's own fold to say.
        attacks = [attack for attack in surface.sample([TEXT] * 10, seed=seed) if surface.allows(TEXT, attack)]
        assert members is None or members >= set(encoder.encode(attacks))


@pytest.mark.parametrize("name", [*SURFACES, "neural"])
def test_a_damaged_file_is_refused_or_gives_a_sound_encoder(name):
    original, outcomes = sound_file(name), collections.Counter()
    for seed in range(ROUNDS):
        data = damaged(original, random.Random(f"{name} {seed}"))
        try:
            # All of `load` but the opening of a language model, which a damaged name would have it search for.
            encoder = rn.Encoder._holding(stages_from(data).with_chooser(None))
        except ValueError:
            outcomes["refused"] += 1
        else:
            check_in_use(encoder, seed)
            outcomes["loaded"] += 1
    assert min(outcomes["refused"], outcomes["loaded"]) >= ROUNDS // 50
