"""The ways in which transformers' `pipeline` could answer differently from a classifier that it was loaded from."""

from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch

from robustnlp._quiet import first_line, quiet_transformers
from robustnlp.models._backend import Scores, are_close
from robustnlp.models._requests import NO_LIMIT
from robustnlp.models._settings import Settings
from robustnlp.models._tokenizing import Tokenizing
from robustnlp.models._transformer import (
    MODEL_ERRORS,
    TransformerBackend,
    as_scores,
    logits_from,
    longest_input,
    rounding_tolerance,
)
from robustnlp.models._twin import evaluating_twin

Row = dict[str, list[int]]

_SHORT_TOKENS = (0, 1, 6, 20, 50)
# Long enough for BigBird's sparse attention, which starts at about 700 tokens.
_LONG_TOKENS = 1024
_ROUNDING = 1e-6
_AWKWARD_TEXT = " The  Café's 1234 ﬁlms, 电影!\n"
_USE_PREDICT = "serve Classifier.from_pretrained(folder).predict"


class Outlook(NamedTuple):
    """How a pipeline would fare with the folder."""

    difference: str | None = None
    """Why it would give other answers under its defaults. It is then kept from loading the folder."""
    warnings: tuple[str, ...] = ()


def pipeline_outlook(backend: TransformerBackend, settings: Settings, is_defended: bool) -> Outlook:
    if settings.window is not None:
        return Outlook("it reads texts in windows")
    if settings.cutoff is not None:
        return Outlook("it has a cutoff")
    if not is_defended and (backend.max_length or NO_LIMIT) < (longest_input(backend.model) or NO_LIMIT):
        return Outlook(f"it cuts texts at {backend.max_length} tokens")
    try:
        with quiet_transformers():
            return _Trial(backend, settings.tolerance or 0, is_defended).outlook()
    except MODEL_ERRORS as error:  # The folder is sound all the same.
        return Outlook(None, (f"the model fails on a long text ({first_line(error)}), as it may in a pipeline",))


def splits_alike(first: Any, second: Any) -> bool:
    texts = [_AWKWARD_TEXT, _varied_text(Tokenizing(first, None), max(_SHORT_TOKENS))]
    return Tokenizing(first, None).fields(texts, cut=False) == Tokenizing(second, None).fields(texts, cut=False)


class _Trial:
    """A classifier pads nothing, and runs each batch on a new twin of the model. A pipeline does neither."""

    def __init__(self, backend: TransformerBackend, tolerance: float, is_defended: bool) -> None:
        self._model, self._tokenizer = backend.model, backend.tokenizer
        self._name, self._device = type(self._model).__name__, next(self._model.parameters()).device
        self._tolerance = max(tolerance, rounding_tolerance(self._model))
        # A defended tokenizer pads on the right.
        self._pads_left = not is_defended and self._tokenizer.padding_side == "left"
        limit = min(backend.max_length or _LONG_TOKENS, _LONG_TOKENS)
        tokenizing = Tokenizing(self._tokenizer, limit)
        texts = [_varied_text(tokenizing, count) for count in (*_SHORT_TOKENS, 2 * limit)]
        with_end = f"{self._tokenizer.eos_token or ''} {texts[2]}"
        self._with_end, *self._short, self._long = tokenizing.fields([with_end, *texts], cut=True)

    def outlook(self) -> Outlook:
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
                logits_from(twin, self._batch([row]))
            after = as_scores(logits_from(twin, self._batch([self._long])))
        if not are_close(before, after, self._tolerance):
            if not are_close(before, self._fresh([self._long]), self._tolerance):
                return Outlook(
                    None, (*doubts, f"{self._name} is random even with dropout off, so no certificate holds for it")
                )
            return Outlook("it changes itself as it runs", tuple(doubts))
        texts_differ = any(row != self._long for row in readable)
        if texts_differ and np.allclose(alone, before, rtol=_ROUNDING, atol=_ROUNDING):
            doubts.append(
                f"{self._name} gives the same scores to every text that was tried, on {self._device.type}: if it "
                "needs a kernel that only another device has, certify it there"
            )
        # Without a padding token, a pipeline refuses a batch_size at once, and says why.
        if readable and self._tokenizer.pad_token_id is not None:
            doubts += self._doubts_of_batches(readable, np.concatenate(alone))
        return Outlook(None, tuple(doubts))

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
            return as_scores(logits_from(twin, self._batch(rows)))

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
