"""Decoders that need PyTorch. Importing this needs none, and lets an encoder's file name one."""

from typing import Any

from robustnlp.encoding._decoder import STORED_DECODERS, Decoder


def _read_language_model(stored: dict[str, Any]) -> Decoder:
    from robustnlp.decoders._neural import NeuralDecoder

    return NeuralDecoder._from_stored(stored)


STORED_DECODERS["language_model"] = _read_language_model
