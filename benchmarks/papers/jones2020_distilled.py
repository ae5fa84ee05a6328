"""What the `distilled` recipe adds to ours: punctuated words in the lexicon, and an undefended model as a teacher."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
import wordfreq

import robustnlp as rn
from benchmarks.papers.loop import Collate
from benchmarks.papers.tasks import Text

_WORD = re.compile("[a-z]+('[a-z]+)?")
_PUNCTUATED = re.compile("([^a-z0-9]*)[a-z]+(?:'[a-z]+)??('s|[^a-z0-9]*)")
_PATTERNS = 25
_FORMS_PER_WORD = 4
_TEACHERS_SHARE = 0.5


def punctuated_weights(corpus: Sequence[Text], size: int) -> dict[str, float]:
    """`size` English words, and their likeliest forms with the punctuation that the corpus puts around words.

    Under the whitespace split, a form that the lexicon lacks is unknown while some of its typos are not, so it has
    several encodings.
    """
    frequencies = wordfreq.get_frequency_dict("en", "best")
    words = sorted(filter(_WORD.fullmatch, frequencies), key=lambda word: (-frequencies[word], word))[:size]
    tokens = (token for text in corpus for token in (text if isinstance(text, str) else " ".join(text)).lower().split())
    patterns = Counter(found.groups() for found in map(_PUNCTUATED.fullmatch, tokens) if found)
    total = patterns.total()
    forms = {
        before + word + after: frequencies[word] * count / total
        for (before, after), count in patterns.most_common(_PATTERNS)
        if before or after
        for word in words
    }
    likeliest = sorted(forms, key=lambda form: -forms[form])[: _FORMS_PER_WORD * size]
    return {form: forms[form] for form in likeliest} | {word: frequencies[word] for word in words}


def with_targets(collate: Collate, teacher: rn.Classifier, texts: list[Text]) -> Collate:
    """Adds to each batch a mix of the labels and the teacher's probabilities for the texts as they were typed."""
    chances = torch.tensor(teacher.scores(texts)).softmax(1)
    taught, labelled = dict(zip(texts, chances, strict=True)), torch.eye(chances.shape[1])

    def collate_with_targets(rows: Sequence[tuple[Text, int]]) -> dict[str, Any]:
        targets = [_TEACHERS_SHARE * taught[text] + (1 - _TEACHERS_SHARE) * labelled[label] for text, label in rows]
        return collate(rows) | {"targets": torch.stack(targets)}

    return collate_with_targets


class Distilling(rn.WorstCase):
    """Chooses the worst encoding by the label, and trains it towards the batch's targets."""

    def backward(self, batch: Any, **options: Any) -> Any:
        targets = batch.pop("targets")

        def loss(model: torch.nn.Module, inputs: dict[str, Any]) -> torch.Tensor:
            del inputs["labels"]
            return torch.nn.functional.cross_entropy(model(**inputs).logits, targets)

        return super().backward(batch, compute_loss=loss, **options)
