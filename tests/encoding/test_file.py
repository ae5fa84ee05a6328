import contextlib
import dataclasses
import hashlib
import json
import os
import random
import struct
from pathlib import Path

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.encoding import _encoder_file
from tests.worlds import figure_two, random_text, random_world

FIXTURE = Path(__file__).parents[1] / "fixtures" / "encoder-v1.bin"
HEADER_START = 26


@pytest.fixture
def load(tmp_path):
    def load_bytes(data):
        (tmp_path / "encoder").write_bytes(data)
        return rn.Encoder.load(tmp_path / "encoder")

    return load_bytes


def with_checksum(body):
    return bytes(body) + hashlib.sha256(body).digest()


@pytest.mark.parametrize("seed", range(20))
def test_round_trip(tmp_path, seed):
    generator, weights, encoder, surface = random_world(seed, "ngram" if seed % 2 else None)
    encoder.save(tmp_path / "encoder")
    loaded, text = rn.Encoder.load(tmp_path / "encoder"), random_text(generator, weights, surface)
    assert (loaded, loaded.surface, loaded.objective) == (encoder, encoder.surface, encoder.objective)
    assert list(loaded.reach(text)) == list(encoder.reach(text))


def test_a_version_1_file_gives_the_output_that_it_always_gave():
    encoder = rn.Encoder.load(FIXTURE)
    text = "Aunt ABRPUT, abet’s cfaé ant 7 @abet www.abet.org zz"
    assert encoder.encode(text) == "At ABOUT, [MASK] café at 7 @abet www.abet.org [MASK]"
    assert (encoder.surface, encoder.gamma, encoder.case, encoder.credit) == (rn.ED1(), 0.3, "keep", "Six test words.")


def test_the_files_own_character_table_rules(load):
    """As when a later Unicode makes letters of characters that this file calls symbols."""
    content = rn.Encoder.build({"at": 1})._stages.content
    runs = content.characters.reshape(-1, 4)
    ascii_only = np.vstack([runs[runs[:, 0] < 128], [[128, 0, 0, 0]]]).astype(np.int32).ravel()
    encoder = load(_encoder_file.to_bytes(dataclasses.replace(content, characters=ascii_only)))
    assert encoder.encode("antéant") == "atéat"
    assert set(encoder.reach("antéant")) == set(encoder.encode(rn.ED1().spellings("antéant")))


def test_truncation_and_damage_anywhere_are_noticed(load):
    data = FIXTURE.read_bytes()
    for place in [*range(300), *range(300, len(data), 997), *range(len(data) - 150, len(data))]:
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]):
            with pytest.raises(ValueError, match="cannot load the encoder"):
                load(damaged)
    with pytest.raises(ValueError, match="checksum"):
        load(data + b"\0")


def test_half_an_emoji_in_the_credit_is_stored_as_it_is_read(tmp_path):
    encoder = rn.Encoder.build({"at": 1}, decoder=None, credit="Ann \ud83d")
    encoder.save(tmp_path / "encoder")
    assert (encoder.credit, rn.Encoder.load(tmp_path / "encoder")) == ("Ann \ufffd", encoder)


def test_other_files_and_newer_versions_are_named(load):
    with pytest.raises(ValueError, match="not a robustnlp encoder"):
        load(b"sentence\tlabel\n" * 10)
    data = FIXTURE.read_bytes()
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        load(data[:18] + struct.pack("<I", 99) + data[22:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"words": b"at\nat\naunt\nabrupt\nabet\n"}, "twice"),
        ({"words": b"at\nAbout\naunt\nabrupt\nabet\n"}, "lower case"),
        ({"words": b"at\nab ut\naunt\nabrupt\nabet\n"}, "one word"),
        ({"words": b"at\n\naunt\nabrupt\nabet\n"}, "one word"),
        ({"words": b"at\nab\xc0\xafut\naunt\nabrupt\nabet\n"}, "UTF-8"),
        ({"words": b"at\nabout\naunt\nabrupt\nabet"}, "rank"),
        ({"words": b"at\n" + b"a" * 129 + b"\naunt\nabrupt\nabet\n"}, "too long"),
        ({"weights": np.array([5.0, 4, 3, 2, np.nan])}, "weight"),
        ({"weights": np.array([1.0, 2, 3, 4, 5])}, "rank"),
        ({"weights": np.ones(5)}, "rank"),
        ({"representatives": np.array([0, 1, 0, 1, 9])}, "cluster"),
        ({"representatives": np.array([0, 0, 1, 1, 0])}, "cluster"),
        ({"representatives": np.array([0, 1])}, "each word"),
        ({"characters": np.array([0, 2, 0, 0])}, "character table"),
        ({"characters": np.array([0, 2, 0])}, "character table"),
        ({"gamma": float("nan")}, "header"),
        ({"case": "title"}, "header"),
        ({"credit": 7}, "header"),
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_content(load, change, message):
    with pytest.raises(ValueError, match=message):
        load(_encoder_file.to_bytes(dataclasses.replace(figure_two()._stages.content, **change)))


@pytest.mark.parametrize(
    "change",
    [
        {"decoder": "ngram"},
        {"surface": "Edits"},
        {"surface_options": {"edit_first": True}},
        {"surface_options": {}},
        {"bytes": [1]},
    ],
)
def test_settings_that_are_not_understood_are_refused(load, change):
    data = FIXTURE.read_bytes()
    (length,) = struct.unpack_from("<I", data, 22)
    header = json.dumps(json.loads(data[HEADER_START : HEADER_START + length]) | change).encode()
    with pytest.raises(ValueError, match=r"malformed|do not add up"):
        load(with_checksum(data[:22] + struct.pack("<I", len(header)) + header + data[HEADER_START + length : -32]))


def test_random_damage_behind_a_right_checksum_is_refused_or_harmless(load):
    generator, original, loaded = random.Random(0), FIXTURE.read_bytes()[:-32], 0
    for _ in range(600):
        body = bytearray(original)
        body[generator.choice([generator.randrange(-120, 600), generator.randrange(len(body))])] = generator.randrange(
            256
        )
        with contextlib.suppress(ValueError):
            encoder = load(with_checksum(body))
            assert encoder.encode("Abet café") in encoder.reach("Abet café")
            loaded += 1
    assert 0 < loaded < 300


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    figure_two().save(tmp_path / "encoder")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        rn.Encoder.build({"other": 1}).save(tmp_path / "encoder")
    assert os.listdir(tmp_path) == ["encoder"]
    assert rn.Encoder.load(tmp_path / "encoder") == figure_two()
