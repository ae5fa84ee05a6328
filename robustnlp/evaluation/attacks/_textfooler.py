"""TextFooler (Jin et al. 2020), as TextAttack has it and Zhu & Rao (2023) used it."""

import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import Any

import numpy as np

from robustnlp._files import PathLike
from robustnlp._quiet import needing_packages
from robustnlp._synonyms import USUAL_COSINE, Vectors, as_synonyms, cased_like, word_spans
from robustnlp._texts import Input, as_whole_number
from robustnlp.data._word_files import read_synonyms
from robustnlp.evaluation.attacks._greedy import TEXTFOOLER_STOP_WORDS, GreedyAttack, Replacement
from robustnlp.evaluation.attacks._template import Template, replaced

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WHERE_SYNONYMS_COME_FROM = (
    "a line for each word, with a tab and its synonyms, such as the counter-fitted neighbours of Jia et al. (2019). "
    "The manual's page on training shows how to make one from WordNet"
)
_WINDOW = 15
_TAGGED_BEFORE, _TAGGED_AFTER = 4, 3
# The open classes of the universal tag set, by the start of a Penn Treebank tag, and the closed ones that it merges.
_UNIVERSAL = {
    "NN": "NOUN",
    "VB": "VERB",
    "MD": "VERB",
    "JJ": "ADJ",
    "RB": "ADV",
    "WRB": "ADV",
    "PRP": "PRON",
    "WP": "PRON",
    "PDT": "DT",
    "WDT": "DT",
    "EX": "DT",
}


class TextFooler(GreedyAttack):
    """Ranks the words by deleting each, then replaces them in turn with synonyms that keep the sentence's sense.

    Its figures depend on its resources, which the result names. No typo certificate covers it.

    Args:
        synonyms: Required. A file or a mapping that gives each word its synonyms, the nearest first, or its
            counter-fitted vector. Ordinary embeddings will not do: in them, antonyms are neighbours.
        sentence_encoder: A Hugging Face text encoder, whose states are averaged; a function from a list of texts to
            their vectors; or None for no such filter.
        part_of_speech: True for TextBlob's English tagger; a function from a list of words to their tags, among which
            ``"NOUN"`` and ``"VERB"`` may replace each other; or False for no such filter.
        candidates: How many of a word's neighbours are considered.
        hops: For a table: 2 adds the neighbours of a word's neighbours, to fill a short list up to `candidates`.
        word_similarity: For vectors: the least cosine of a word and its neighbour, by default 0.5.
        sentence_similarity: The least 1 - angle / π between the 15 words around a replacement, before and after.
            Shorter texts always pass.
        stop_words: Words to leave alone, compared with their case. By default, the method's 266.
        second_only: Whether to leave the first text of a pair alone, as is usual for a premise.
        device: Where the sentence encoder runs. By default, on a CUDA GPU if there is one.
    """

    _from_model = False
    """True only in a stored pickle, whose neighbours came from a model's embeddings."""

    def __init__(
        self,
        synonyms: PathLike | Mapping[str, Any] | None = None,
        *,
        sentence_encoder: PathLike | Callable[[list[str]], Any] | None = _MINILM,
        part_of_speech: bool | Callable[[list[str]], Sequence[str]] = True,
        candidates: int = 50,
        hops: int = 1,
        word_similarity: float | None = None,
        sentence_similarity: float = 0.840845057,
        stop_words: Iterable[str] | None = None,
        second_only: bool = False,
        device: str | None = None,
    ) -> None:
        if synonyms is None:
            raise ValueError(
                f"TextFooler needs a table of synonyms, as synonyms= (--synonyms): {WHERE_SYNONYMS_COME_FROM}"
            )
        super().__init__(stop_words, TEXTFOOLER_STOP_WORDS, second_only)
        self._candidates = as_whole_number(candidates, "candidates", 1)
        self._least_similarity = _as_similarity(sentence_similarity, "sentence_similarity")
        least_cosine = _as_similarity(USUAL_COSINE if word_similarity is None else word_similarity, "word_similarity")
        hops = as_whole_number(hops, "hops", 1)
        if not (isinstance(part_of_speech, bool) or callable(part_of_speech)):
            raise ValueError(f"part_of_speech must be True, False or a function, not {part_of_speech!r:.60}")
        self._tag = textblob_tags if part_of_speech is True else part_of_speech or None

        self._synonyms = as_synonyms(synonyms, read_synonyms, least_cosine, hops)
        if hops > 1 and isinstance(self._synonyms, Vectors):
            raise ValueError("hops is for a table of neighbours: with vectors, lower word_similarity instead")
        self._embed: Callable[[list[str]], Any] | None
        if sentence_encoder is None or callable(sentence_encoder):
            self._embed, self._encoder_name = sentence_encoder, _function_name(sentence_encoder)
        elif isinstance(sentence_encoder, str | os.PathLike):
            self._encoder_name = os.fspath(sentence_encoder)
            with needing_packages("TextFooler's sentence_encoder"):
                from robustnlp.evaluation.attacks._text_encoder import TextEncoder
            self._embed = TextEncoder(self._encoder_name, device)
        else:
            raise ValueError(f"sentence_encoder must be a model's name or folder, not {sentence_encoder!r:.60}")

    @property
    def description(self) -> str:
        return ", ".join(["TextFooler", f"up to {self._candidates} candidates for a word", *self._unusual])

    def _resources(self) -> dict[str, str]:
        threshold = "" if self._embed is None else f", angular similarity at least {self._least_similarity:g}"
        return {
            "synonyms": self._synonyms.description,
            "sentence_encoder": self._encoder_name + threshold,
            "part_of_speech": "TextBlob's Brill tagger" if self._tag is textblob_tags else _function_name(self._tag),
        }

    def _warnings(self) -> list[str]:
        warning = (
            "neighbours in a model's embeddings include antonyms, so some counterexamples may change the true label: "
            "read a few, or give counter-fitted synonyms"
        )
        return [warning] if self._from_model else []

    def _probe(self, template: Template, index: int) -> Input:
        return template.without(index)

    def _replacements(
        self, template: Template, words: tuple[str, ...], index: int, random: Random
    ) -> list[Replacement]:
        word = words[index]
        cased = (cased_like(word, other) for other in self._synonyms.nearest(word.lower(), self._candidates))
        found = [other for other in dict.fromkeys(cased) if other != word and word_spans(other) == [(0, len(other))]]
        if found and self._tag is not None:
            own = self._tag_at(template.words, index)
            tags = [self._tag_at(replaced(template.words, index, other), index) for other in found]
            found = [o for o, tag in zip(found, tags, strict=True) if tag == own or {tag, own} == {"NOUN", "VERB"}]
        if not found or self._embed is None or len(words) < _WINDOW:
            return [Replacement(other) for other in found]
        windows = [template.window(replaced(words, index, other), index, _WINDOW) for other in (word, *found)]
        scored = map(Replacement, found, _similarities(self._embed, windows))
        return [option for option in scored if option.similarity >= self._least_similarity]

    def _tag_at(self, words: tuple[str, ...], index: int) -> str:
        assert self._tag is not None
        start = max(0, index - _TAGGED_BEFORE)
        context = list(words[start : index + _TAGGED_AFTER + 1])
        tags = list(self._tag(context))
        if len(tags) != len(context) or not all(isinstance(tag, str) for tag in tags):
            raise ValueError(f"part_of_speech must return a string for each of {context}, not {tags!r:.80}")
        return tags[index - start]


def _similarities(embed: Callable[[list[str]], Any], texts: list[str]) -> list[float]:
    """Of the first text to each of the others."""
    output = embed(texts)
    vectors = np.asarray(output.detach().cpu().float() if hasattr(output, "detach") else output).astype(np.float64)
    if vectors.ndim != 2 or len(vectors) != len(texts):
        raise ValueError(f"sentence_encoder returned shape {vectors.shape} for {len(texts)} texts, not a row for each")
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    similarities: list[float] = (1 - np.arccos(np.clip(vectors[1:] @ vectors[0], -1, 1)) / math.pi).tolist()
    return similarities


def _as_similarity(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def _function_name(function: Any) -> str:
    return "none" if function is None else f"the function {getattr(function, '__name__', type(function).__name__)}"


def textblob_tags(words: Sequence[str]) -> list[str]:
    """Brill's tagger, which needs no download: each word's commonest tag, then rules that look at its neighbours."""
    # It imports NLTK, which takes half a second.
    with needing_packages("TextFooler's part_of_speech"):
        from textblob.en import lexicon, parser

    return [_universal(tag) for _, tag in lexicon.context.apply(parser.find_tags(list(words)))]


def _universal(tag: str) -> str:
    return next((name for start, name in _UNIVERSAL.items() if tag.startswith(start)), tag)
