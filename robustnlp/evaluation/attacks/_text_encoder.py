"""A pretrained text encoder, as a source of sentence vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from robustnlp._devices import choose_device
from robustnlp._quiet import loading
from robustnlp.models._transformer import longest_input
from robustnlp.models.serving._model_folder import load_tokenizer


class TextEncoder:
    def __init__(self, name: str, device: str | None) -> None:
        self._device = choose_device(device)
        failure = f"cannot load {name} as a text encoder: check its name"
        with loading(failure), torch.random.fork_rng(devices=[]):
            model = transformers.AutoModel.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
            self._tokenizer: Any = load_tokenizer(name)
        if self._tokenizer.pad_token is None or model.config.is_encoder_decoder:
            raise ValueError(f"{name} is not a text encoder: name a model like BERT or MiniLM")
        self._model = model.to(self._device).eval().requires_grad_(False)
        self._longest = longest_input(model, self._tokenizer)

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """The mean of each text's last hidden states, as sentence-transformers pools them for MiniLM and MPNet."""
        cut = {"truncation": self._longest is not None, "max_length": self._longest}
        batch = self._tokenizer(list(texts), padding=True, return_tensors="pt", **cut).to(self._device)
        with torch.no_grad(), torch.autocast(self._device.type, enabled=False):
            states = self._model(**batch).last_hidden_state
        mask = batch["attention_mask"].unsqueeze(-1)
        vectors: NDArray[np.float32] = ((states * mask).sum(dim=1) / mask.sum(dim=1)).cpu().numpy()
        return vectors
