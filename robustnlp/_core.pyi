from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# Text and its encodings.

ED1: int
PERMUTATION: int
WIDE_ED1: int
VERBATIM: int
EDIT_FIRST: int
EDIT_LAST: int
KEYBOARD: int
LONGEST_PIECE: int
MAX_ALPHABET: int
MAX_CLASSES: int
MAX_EDITS: int
MAX_KEY: int
MAX_NAMESAKES: int
MAX_VOTED_CLASSES: int
MAX_WORD_EDITS: int
MEMBER_BYTES: int
SPLIT_WHITESPACE: int
SPLIT_WORDS: int
SPLIT_WORDS_OUTSIDE_LINKS: int
MAX_WORD_LENGTH: int
MAX_WORDS: int

class Surface:
    def __init__(
        self, kind: int, split: int, options: int, alphabet: str, characters: NDArray[np.int32], /
    ) -> None: ...
    def spans(self, text: str, /) -> list[tuple[int, int]]: ...
    def lexicon_words(self, text: str, /) -> list[str]: ...
    def spellings(self, word: str, max_bytes: int, /) -> list[str] | None: ...
    def factors(self, text: str, /) -> list[int]: ...
    def sample(self, texts: tuple[str, ...], seed: int, /) -> list[str]: ...
    def rank(self, words: tuple[str, ...], weights: NDArray[np.float64], size: int, /) -> tuple[bytes, bytes] | int: ...

class Lexicon:
    def __init__(
        self, surface: Surface, words: bytes, weights: NDArray[np.float64], orthography: Orthography = ..., /
    ) -> None: ...
    def word(self, rank: int, /) -> str: ...
    def owner(self, word: str, /) -> int | None: ...
    def cluster(
        self,
        gamma: float,
        kept: NDArray[np.bool_],
        rows: NDArray[np.uint32],
        vectors: NDArray[np.float32],
        starts: NDArray[np.uintp],
        sharers: NDArray[np.uint32],
        threads: int,
        /,
    ) -> NDArray[np.uint32]: ...

class Fold:
    def __init__(self, entries: NDArray[np.uint32], pairs: NDArray[np.uint32], alphabet: str, /) -> None: ...
    def apply(self, texts: tuple[str, ...], /) -> list[str]: ...

class Orthography:
    def __init__(
        self,
        surface: Surface,
        forms: Fold,
        elided: str,
        vowels: str,
        dotless_i: bool,
        joins: bool,
        typos_first: bool,
        /,
    ) -> None: ...
    def normalise(self, words: tuple[str, ...], /) -> list[str]: ...

class Skeleton:
    def __init__(
        self,
        fold: Fold,
        members: NDArray[np.uint32],
        names: str,
        right_to_left: bool,
        directions: NDArray[np.uint32],
        /,
    ) -> None: ...
    def apply(self, texts: tuple[str, ...], /) -> list[str]: ...
    def shown(self, texts: tuple[str, ...], /) -> list[str]: ...

class Finder:
    def __init__(
        self,
        skeleton: Skeleton,
        spellings: str,
        fragments: str,
        settings: NDArray[np.int16],
        words: NDArray[np.int16],
        pairs: NDArray[np.uint32],
        affinities: NDArray[np.int8],
        letter_costs: NDArray[np.uint8],
        letter_spellings: NDArray[np.uint16],
        digits: NDArray[np.uint8],
        /,
    ) -> None: ...
    def encode(self, texts: tuple[str, ...], threads: int, /) -> list[str]: ...
    def find(self, text: str, /) -> list[tuple[str, int, int, int]]: ...
    def edit_reach(
        self, parts: tuple[str, ...], alphabet: str, edits: int, most_members: int, most_texts: int, threads: int, /
    ) -> tuple[list[tuple[bytes, bytes, int]], int, bool]: ...

class WordVotes:
    def __init__(
        self,
        characters: NDArray[np.int32],
        keys: tuple[str, ...],
        votes: NDArray[np.int16],
        biases: NDArray[np.int64],
        /,
    ) -> None: ...
    def scores(self, texts: tuple[str, ...], /) -> NDArray[np.int64]: ...
    def radii(self, texts: tuple[str, ...], of_typos: bool, /) -> NDArray[np.int64]: ...
    def keys(self, text: str, /) -> list[str]: ...
    def rows(self, text: str, /) -> NDArray[np.uint32]: ...
    def typo_losses(self, text: str, winner: int, /) -> NDArray[np.int32]: ...

class PieceVotes:
    def __init__(self, pieces: tuple[str, ...], votes: NDArray[np.int16], drift: int, /) -> None: ...
    def stretches(self, skeletons: tuple[str, ...], enough: int = ..., /) -> NDArray[np.int64]: ...
    def radii(
        self, skeletons: tuple[str, ...], spoilt: NDArray[np.uint8], written: int, least: int, /
    ) -> NDArray[np.int64]: ...
    def find(self, skeleton: str, /) -> NDArray[np.uint32]: ...

def fit_stretches(
    shorter: NDArray[np.uint32],
    lengths: NDArray[np.uint8],
    longest: NDArray[np.uint32],
    rows: NDArray[np.uint32],
    votes: NDArray[np.float32],
    settings: tuple[float, ...],
    /,
) -> NDArray[np.float32]: ...

class Encoder:
    def __init__(
        self,
        lexicon: Lexicon,
        representatives: NDArray[np.uint32],
        keeps_case: bool,
        keeps_ends: bool,
        fold: Fold = ...,
        /,
    ) -> None: ...
    def encode(self, texts: tuple[str, ...], unknown: str, /) -> list[str]: ...
    def survey(self, threads: int, /) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]: ...

def count_bigrams(encoder: Encoder, corpus: tuple[str, ...], general: str, /) -> bytes: ...

class Decoder:
    def __init__(
        self, encoder: Encoder, smoothing: tuple[float, ...], priors: NDArray[np.float32], bigrams: bytes, /
    ) -> None: ...
    def decode(
        self, encodings: tuple[str, ...], confidence: float, unknown: str, without: tuple[str, ...] | None, /
    ) -> list[str]: ...
    def decode_pairs(
        self, encodings: tuple[str, ...], confidence: float, unknown: str, without: tuple[str, ...] | None, /
    ) -> list[str]: ...
    def lattice(
        self, encoding: str, unknown: str, without: str = ..., also_without: str = ..., /
    ) -> list[list[tuple[tuple[str, ...], tuple[float, ...]]]]: ...
    def end_of_block(self, encoding: str, position: int, /) -> int: ...

class Reach:
    def __init__(
        self,
        encoder: Encoder,
        unknown: str,
        parts: tuple[tuple[str, Surface | tuple[tuple[int, int, tuple[str, ...], bool], ...]], ...],
        budget: int,
        /,
    ) -> None: ...
    def slots(self) -> list[tuple[int, int, int, bool, list[tuple[str, int]]]]: ...
    def members(self, varies: bytes, budget: int, /) -> Iterator[tuple[list[str], int, bytes]]: ...
    def write(self, choice: bytes, as_typed: bool, /) -> list[str]: ...

def edit_reach(
    encoder: Encoder, unknown: str, parts: tuple[str, ...], alphabet: str, edits: int, most_members: int, /
) -> tuple[list[tuple[bytes, bytes, int]], int]: ...

# Adversarial training.

# delta, tokens, mask, max_norm, step_size, init, radius, threads, portable
_Ascent: TypeAlias = tuple[
    NDArray[np.float32], NDArray[np.float32] | None, NDArray[np.bool_], bool, float, float, float, int, bool
]
ROW_KERNELS: str

def ascend(ascent: _Ascent, seed: int, ascents: int, gradient: Callable[[], NDArray[np.float32]], /) -> None: ...
def ascent_step(ascent: _Ascent, gradient: NDArray[np.float32], /) -> None: ...
def project_jointly(ascent: _Ascent, /) -> None: ...
def choose_swaps(
    gradient: NDArray[np.float32],
    embeddings: NDArray[np.float32],
    budgets: NDArray[np.int64],
    places: NDArray[np.int64],
    first_options: NDArray[np.int64],
    first_tokens: NDArray[np.int64],
    tokens: NDArray[np.int64],
    chosen: NDArray[np.int64],
    /,
) -> None: ...
def flooded_cross_entropy(
    logits: NDArray[np.float32], labels: NDArray[np.int64], level: float, gradient: NDArray[np.float32], /
) -> tuple[float, bool]: ...
