"""Every function of the extension that takes text, with arguments that it accepts."""

import dataclasses
import sys

import numpy as np

import robustnlp as rn
from robustnlp import _core
from robustnlp.surfaces._alphabets import character_table
from tests import obfuscation
from tests.worlds import FICKLE_WEIGHTS


def small_encoder(**options):
    """In German, which has no general bigrams to read."""
    defaults = {"surface": rn.ED1(alphabet="ab"), "gamma": 0.4, "decoder": "ngram", "threads": 1}
    return rn.Encoder.build(FICKLE_WEIGHTS, corpus=["at abt, abet", "wa aa"], language="de", **defaults | options)


def core_calls():
    """By name, a function and its arguments."""
    encoder = small_encoder()
    content, native, lexicon, decoder = (
        encoder._stages.content,
        encoder._stages.native,
        encoder._stages.lexicon,
        encoder._stages.ngram,
    )
    surface, count = encoder.surface._threat().core, encoder.size
    text, unknown = "abt, aba é", "[MASK]"
    entries, pairs = np.array([66, 97, 98, 2**32 - 1], np.uint32), np.array([769, 97, 225], np.uint32)
    fold, parts = _core.Fold(entries, pairs, ""), ((text, surface), (text, ((0, 3, ("wa", "zzzzz"), True),)))
    reach = _core.Reach(native, unknown, parts, 2)
    kept, rows, vectors = np.zeros(count, bool), np.zeros(count, np.uint32), np.ones((1, 2), np.float32)
    sharers = np.arange(count + 1, dtype=np.uintp), np.arange(count, dtype=np.uint32)
    counts = tuple(content.counts.smoothing), content.counts.priors, content.counts.bigrams.tobytes()
    members = np.array([97, 1, 98, 2, 116, 3], np.uint32)
    skeleton, found = _core.Skeleton(fold, members, "abt", False, members[:0]), obfuscation.small_encoder()._stages
    tables = [getattr(found.content.tables, field.name) for field in dataclasses.fields(found.content.tables)]
    votes = character_table(), ("abt", "é"), np.array([1, 0, 0, 2], np.int16), np.zeros(2, np.int64)
    words, pieces = _core.WordVotes(*votes), _core.PieceVotes(("ab", "bt"), np.ones(2, np.int16), 1)
    corpus = np.zeros(2, np.uint32), np.array([0, 2], np.uint8), np.array([0, 1, 0], np.uint32)
    fitting = *corpus, np.array([0, 3, 0, 1], np.uint32), np.ones(6, np.float32), (0.1, 0.0, 4.0, 0.2)
    orthography = content.orthography.native(surface)
    return {
        "Skeleton": (_core.Skeleton, (fold, members, "abt", False, members[:0])),
        "Skeleton.apply": (skeleton.apply, ((text, "\u202eab"),)),
        "shown": (skeleton.shown, ((text, "\u202eab"),)),
        "Finder": (_core.Finder, (found.skeleton.native, *tables)),
        "Finder.encode": (found.finder.encode, ((text, text), 1)),
        "find": (found.finder.find, (text,)),
        "Finder.edit_reach": (found.finder.edit_reach, (("at", "wa"), "a ", 1, 5, 100, 1)),
        "Surface": (_core.Surface, (_core.ED1, _core.SPLIT_WORDS, 0, "abw", character_table())),
        "spans": (surface.spans, (text,)),
        "lexicon_words": (surface.lexicon_words, (text,)),
        "spellings": (surface.spellings, ("abt", 1000)),
        "factors": (surface.factors, (text,)),
        "sample": (surface.sample, ((text, text), 0)),
        "rank": (surface.rank, (("abt", "wa"), np.ones(2), 2)),
        "Lexicon": (_core.Lexicon, (surface, content.words, content.weights, orthography)),
        "Orthography": (
            _core.Orthography,
            (surface, content.orthography.forms.native, "l'qu'", "ae", True, False, True),
        ),
        "normalise": (orthography.normalise, ((text, text),)),
        "word": (lexicon.word, (1,)),
        "owner": (lexicon.owner, ("abt",)),
        "cluster": (lexicon.cluster, (0.3, kept, rows, vectors, *sharers, 1)),
        "Fold": (_core.Fold, (entries, pairs, "abw")),
        "apply": (fold.apply, ((text, text),)),
        "Encoder": (_core.Encoder, (lexicon, content.representatives, False, fold)),
        "encode": (native.encode, ((text, text), unknown)),
        "survey": (native.survey, (1,)),
        "count_bigrams": (_core.count_bigrams, (native, (text, text), "at wa 3")),
        "Decoder": (_core.Decoder, (native, *counts)),
        "decode": (decoder.decode, ((text, text), 0.5, unknown, ("wa aa", text))),
        "decode_pairs": (decoder.decode_pairs, ((text, text), 0.5, unknown, ("wa aa", text))),
        "lattice": (decoder.lattice, (text, unknown, "wa aa", text)),
        "end_of_block": (decoder.end_of_block, (text, 1)),
        "Reach": (_core.Reach, (native, unknown, parts, 2)),
        "slots": (reach.slots, ()),
        "members": (lambda *arguments: [*reach.members(*arguments)], (b"\1" * len(reach.slots()), 1)),
        "write": (reach.write, (bytes(8), True)),
        "WordVotes": (_core.WordVotes, votes),
        "scores": (words.scores, ((text, text),)),
        "WordVotes.radii": (words.radii, ((text, text), False)),
        "WordVotes.typos.radii": (words.radii, ((text, text), True)),
        "keys": (words.keys, (text,)),
        "rows": (words.rows, (text,)),
        "typo_losses": (words.typo_losses, (text, 0)),
        "PieceVotes": (_core.PieceVotes, (("ab", "bt"), np.ones(2, np.int16), 1)),
        "stretches": (pieces.stretches, ((text, text), 5)),
        "PieceVotes.radii": (pieces.radii, ((text, text), np.ones(2, np.uint8), 1, 1)),
        "PieceVotes.find": (pieces.find, (text,)),
        "fit_stretches": (_core.fit_stretches, fitting),
        "edit_reach": (_core.edit_reach, (native, unknown, ("at", "wa"), "a ", 1, 5)),
    }


def reference_counts(*objects):
    """Of these, of the tuples' items, and of whatever a method is bound to. Python shares its small constants."""
    counts = []
    for item in objects:
        if not (item is None or isinstance(item, int) or (isinstance(item, str | bytes | tuple) and len(item) < 2)):
            counts.append(sys.getrefcount(item))
        if isinstance(item, tuple):
            counts += reference_counts(*item)
        elif hasattr(item, "__self__"):
            counts += reference_counts(item.__self__)
    return counts
