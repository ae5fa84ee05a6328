"""The ways in which transformers' `pipeline` could answer differently from a classifier that it was loaded from."""

from random import Random

import numpy as np
import torch

from robustnlp._quiet import first_line
from robustnlp.models._backend import Scores
from robustnlp.models._scorer import Scorer
from robustnlp.models._tokenizing import Tokenizing
from robustnlp.models._transformer import NO_LIMIT, longest_input, rounding_tolerance, scores_from
from robustnlp.models._twin import evaluating_twin

_SHORT_TEXT = "a"
_PADDING_TOKENS = 11
# Long enough for BigBird's sparse attention, which starts at about 700 tokens.
_LONG_TOKENS = 1024
_USE_PREDICT = "serve Classifier.from_pretrained(folder).predict"


def pipeline_doubts(scorer: Scorer) -> list[str]:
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
        return doubts + _doubts_from_running(scorer)
    except (RuntimeError, ValueError, IndexError) as error:  # The folder is sound all the same.
        return [*doubts, f"the model fails on a long or padded text ({first_line(error)}), as it may in a pipeline"]


def _doubts_from_running(scorer: Scorer) -> list[str]:
    """A classifier pads nothing, and runs each batch on a new twin of the model. A pipeline does neither."""
    model, tokenizer = scorer.model, scorer.backend.tokenizer
    limit = min(scorer.backend.max_length or _LONG_TOKENS, _LONG_TOKENS)
    # A text of one token, again and again, would look the same to any kind of attention.
    tokenizing = Tokenizing(tokenizer, limit)
    varied = tokenizing.uncut.decode(
        Random(0).choices(range(tokenizer.vocab_size), k=2 * limit), skip_special_tokens=True
    )
    rows = tokenizing.fields([_SHORT_TEXT, varied], cut=True)
    device, tolerance = next(model.parameters()).device, max(scorer.least_margin, rounding_tolerance(model))
    short, long = ({name: torch.tensor([ids], device=device) for name, ids in row.items()} for row in rows)

    def differ(first: Scores, second: Scores) -> bool:
        return not np.allclose(first, second, rtol=tolerance / 100, atol=tolerance, equal_nan=True)

    with evaluating_twin(model) as twin:
        before, alone, after = (scores_from(twin, fields) for fields in (long, short, long))
    doubts = []
    if differ(before, after):
        doubts.append(
            f"{type(model).__name__} changes itself as it runs, or is random, so a pipeline's answer to a text "
            f"depends on the texts before it: {_USE_PREDICT}"
        )
    extra = min(_PADDING_TOKENS, limit - short["input_ids"].shape[1])
    if tokenizer.pad_token_id is not None and extra > 0:
        # A defended tokenizer pads on the right.
        sides = (extra, 0) if scorer.encoder is None and tokenizer.padding_side == "left" else (0, extra)
        fills = {"input_ids": tokenizer.pad_token_id, "token_type_ids": tokenizer.pad_token_type_id}
        padded = {name: torch.nn.functional.pad(ids, sides, value=fills.get(name, 0)) for name, ids in short.items()}
        with evaluating_twin(model) as twin:
            if differ(alone, scores_from(twin, padded)):
                doubts.append(
                    f"padding changes the scores of {type(model).__name__}, so a pipeline's answer to a text depends "
                    f"on its batch: leave out batch_size, or {_USE_PREDICT}"
                )
    return doubts
