"""Texts with which a graph is tried, and the trial of its batches."""

from random import Random

import numpy as np

from robustnlp._texts import Input
from robustnlp.models._backend import are_close
from robustnlp.models._requests import as_request
from robustnlp.models.onnx._onnx_backend import OnnxBackend
from robustnlp.models.onnx._plain_tokenizer import PlainTokenizer

# An export records the branches that one length takes. BigBird's attention changes at about 700 tokens.
_TOKENS = (0, 1, 2, 6, 20, 50, 150)
_MOST_TOKENS = 1024
_AWKWARD_TEXT = " The  Café's 1234 ﬁlms, 电影!\n"


def varied_text(tokenizer: PlainTokenizer, tokens: int) -> str:
    """A text of one token, again and again, would look the same to any kind of attention."""
    draws = Random(tokens).choices(range(len(tokenizer)), k=tokens)
    return str(tokenizer.backend_tokenizer.decode(draws, skip_special_tokens=True))


def probes(tokenizer: PlainTokenizer) -> list[Input]:
    """Texts of many lengths up to the cut, some pairs, and texts that hold special tokens."""
    limit = tokenizer.settings.max_length or _MOST_TOKENS
    texts = [varied_text(tokenizer, count) for count in _TOKENS]
    added = [token.content for token in tokenizer.backend_tokenizer.get_added_tokens_decoder().values()]
    typed = [_AWKWARD_TEXT, *(f"{token} {texts[3]} {token}" for token in added[:5])]
    has_room = limit >= tokenizer.num_special_tokens_to_add(True)
    pairs = [(texts[3], texts[4]), (texts[2], "")] if has_room else []
    return [*texts, varied_text(tokenizer, 2 * limit if 2 * limit <= _MOST_TOKENS else _MOST_TOKENS), *typed, *pairs]


def with_batches_if_they_work(backend: OnnxBackend) -> OnnxBackend:
    """Some graphs have room for one text only, and some mix a batch's texts, or count their end tokens."""
    batched, tokenizer = backend.changed(backend.graph, can_batch=True), backend.plain_tokenizer
    (fields,) = tokenizer.fields([varied_text(tokenizer, 8)], cut=True)
    ids = fields["input_ids"]
    rows = [ids, [ids[0], *ids[-2:0:-1], ids[-1]][: len(ids)], [*ids[:1], *ids[-1:] * (len(ids) - 1)]]
    requests = [as_request(fields | {"input_ids": row}) for row in rows]
    try:
        alone = np.concatenate([batched.run([request]) for request in requests])
        works = all(are_close(batched.run(requests[:count]), alone[:count], backend.tolerance) for count in (2, 3))
    except Exception:  # ONNX Runtime's errors have no base of their own.
        works = False
    return batched if works else backend.changed(backend.graph, can_batch=False)
