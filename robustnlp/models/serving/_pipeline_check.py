"""The ways in which transformers' `pipeline` could answer differently from a classifier that it was loaded from."""

import os
from random import Random
from typing import Any

import numpy as np
import torch
import transformers

from robustnlp._files import PathLike
from robustnlp._quiet import first_line, quiet_transformers
from robustnlp.models._backend import Scores, are_close
from robustnlp.models._scorer import Scorer
from robustnlp.models._tokenizing import Tokenizing
from robustnlp.models._transformer import MODEL_ERRORS, NO_LIMIT, longest_input, rounding_tolerance, scores_from
from robustnlp.models._twin import evaluating_twin
from robustnlp.models.serving._model_folder import tokenizer_place

Row = dict[str, list[int]]

_SHORT_TOKENS = (0, 1, 6, 20, 50)
# Long enough for BigBird's sparse attention, which starts at about 700 tokens.
_LONG_TOKENS = 1024
_ROUNDING = 1e-6
_AWKWARD_TEXT = " The  Café's 1234 ﬁlms, 电影!\n"
_USE_PREDICT = "serve Classifier.from_pretrained(folder).predict"


def pipeline_doubts(scorer: Scorer) -> list[str]:
    if scorer.windows is not None:
        return [f"a pipeline knows nothing of windows, and is kept from loading this folder: {_USE_PREDICT}"]
    backend, doubts = scorer.backend, []
    if (cutoff := scorer.rule.cutoff) is not None:
        doubts.append(
            f"a pipeline knows nothing of the cutoff of {cutoff.probability:.6g}, and names the likeliest class: "
            f"compare the flagged class's score with the cutoff yourself (top_k=None), or {_USE_PREDICT}"
        )
    longest = longest_input(scorer.model) or NO_LIMIT
    if scorer.encoder is None and (backend.max_length or NO_LIMIT) < longest:
        doubts.append(
            f"a pipeline reads past the classifier's cut at {backend.max_length} tokens: give it truncation=True, "
            f"or {_USE_PREDICT}"
        )
    try:
        with quiet_transformers():
            return doubts + _Trial(scorer).doubts()
    except MODEL_ERRORS as error:  # The folder is sound all the same.
        return [*doubts, f"the model fails on a long text ({first_line(error)}), as it may in a pipeline"]


def loading_doubts(scorer: Scorer, folder: PathLike) -> list[str]:
    """For some models, AutoTokenizer builds their usual tokenizer from the vocabulary, whichever one was saved."""
    tokenizer = scorer.backend.tokenizer
    # A defended tokenizer has its own loader. One from outside transformers would run its code.
    if scorer.encoder is not None or not type(tokenizer).__module__.startswith("transformers."):
        return []
    cure = "keep the tokenizer apart, and serve Classifier(model, tokenizer).predict"
    saved = Tokenizing(tokenizer, None)
    texts = [_AWKWARD_TEXT, _varied_text(saved, max(_SHORT_TOKENS))]
    place = tokenizer_place(scorer.model, scorer.windows is not None)
    try:
        with quiet_transformers():
            loaded = transformers.AutoTokenizer.from_pretrained(os.fspath(folder), trust_remote_code=False, **place)
        if Tokenizing(loaded, None).fields(texts, cut=False) == saved.fields(texts, cut=False):
            return []
    except Exception as error:  # tokenizers raises a bare Exception.
        return [f"transformers cannot load and run the saved tokenizer ({first_line(error)}): {cure}"]
    return [
        f"transformers loads another tokenizer from the folder, a {type(loaded).__name__} that splits texts "
        f"differently, so the folder gives other answers: {cure}"
    ]


class _Trial:
    """A classifier pads nothing, and runs each batch on a new twin of the model. A pipeline does neither."""

    def __init__(self, scorer: Scorer) -> None:
        self._model, self._tokenizer = scorer.model, scorer.backend.tokenizer
        self._name, self._device = type(self._model).__name__, next(self._model.parameters()).device
        self._tolerance = max(scorer.least_margin, rounding_tolerance(self._model))
        # A defended tokenizer pads on the right.
        self._pads_left = scorer.encoder is None and self._tokenizer.padding_side == "left"
        limit = min(scorer.backend.max_length or _LONG_TOKENS, _LONG_TOKENS)
        tokenizing = Tokenizing(self._tokenizer, limit)
        texts = [_varied_text(tokenizing, count) for count in (*_SHORT_TOKENS, 2 * limit)]
        with_end = f"{self._tokenizer.eos_token or ''} {texts[2]}"
        self._with_end, *self._short, self._long = tokenizing.fields([with_end, *texts], cut=True)

    def doubts(self) -> list[str]:
        doubts, readable, alone = [], [], []
        before = self._fresh([self._long])
        for row in self._short:
            try:
                alone.append(self._fresh([row]))
                readable.append(row)
            except MODEL_ERRORS as error:
                doubts = [
                    f"{self._name} cannot read a text as short as {len(row['input_ids'])} tokens "
                    f"({first_line(error)}), in a classifier or in a pipeline: answer such texts without it"
                ]
        with evaluating_twin(self._model) as twin:
            for row in readable[:1]:
                scores_from(twin, self._batch([row]))
            after = scores_from(twin, self._batch([self._long]))
        if not are_close(before, after, self._tolerance):
            if not are_close(before, self._fresh([self._long]), self._tolerance):
                return [*doubts, f"{self._name} is random even with dropout off, so no certificate holds for it"]
            doubts.append(
                f"{self._name} changes itself as it runs, so a pipeline's answer to a text depends on the texts "
                f"before it: {_USE_PREDICT}"
            )
        texts_differ = any(row != self._long for row in readable)
        if texts_differ and np.allclose(alone, before, rtol=_ROUNDING, atol=_ROUNDING):
            doubts.append(
                f"{self._name} gives the same scores to every text that was tried, on {self._device.type}: if it "
                "needs a kernel that only another device has, certify it there"
            )
        # Without a padding token, a pipeline refuses a batch_size at once, and says why.
        if readable and self._tokenizer.pad_token_id is not None:
            doubts += self._doubts_of_batches(readable, np.concatenate(alone))
        return doubts

    def _doubts_of_batches(self, rows: list[Row], alone: Scores) -> list[str]:
        doubts, cure = [], f"leave out batch_size, or {_USE_PREDICT}"
        try:
            if not are_close(alone, self._fresh(rows), self._tolerance):
                doubts.append(
                    f"padding changes the scores of {self._name}, so a pipeline's answer to a text depends on its "
                    f"batch: {cure}"
                )
            with evaluating_twin(self._model) as twin:
                outputs = twin(**self._batch([rows[-1], self._with_end]), return_dict=True)
            fault = _indivisible(outputs)
        except MODEL_ERRORS as error:
            fault = first_line(error)
        return [*doubts, f"{self._name} fails on some batches in a pipeline ({fault}): {cure}"] if fault else doubts

    def _fresh(self, rows: list[Row]) -> Scores:
        with evaluating_twin(self._model) as twin:
            return scores_from(twin, self._batch(rows))

    def _batch(self, rows: list[Row]) -> dict[str, torch.Tensor]:
        width = max(len(row["input_ids"]) for row in rows)

        def padded(row: Row, name: str) -> list[int]:
            values = row.get(name, [0] * len(row["input_ids"]))
            padding = [self._tokenizer.pad_token_id if name == "input_ids" else 0] * (width - len(values))
            return padding + values if self._pads_left else values + padding

        return {name: torch.tensor([padded(row, name) for row in rows], device=self._device) for name in rows[-1]}


def _varied_text(tokenizing: Tokenizing, tokens: int) -> str:
    """A text of one token, again and again, would look the same to any kind of attention."""
    tokenizer = tokenizing.uncut
    special, draws = set(tokenizer.all_special_ids), Random(tokens).choices(range(tokenizer.vocab_size), k=4 * tokens)
    return str(tokenizer.decode([token for token in draws if token not in special][:tokens]))


def _indivisible(outputs: Any) -> str | None:
    """A pipeline takes the nth item of any other tuple to be the nth text's, though XLNet's memory has one a layer."""
    for name, value in outputs.items():
        if isinstance(value, tuple) and name not in ("hidden_states", "attentions", "past_key_values"):
            return f"its output {name} cannot be split by text"
    return None
