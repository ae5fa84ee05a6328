"""Where InfoBERT finds a model's token features and its summary of a text."""

from typing import Any

import torch
from torch import Tensor, nn

from robustnlp.training._embedding import WordEmbedding
from robustnlp.training._models import without_adapters


class Features:
    """Records the features of each forward pass. Its hooks exist only inside ``with``.

    A transformers model gives hidden state 0, and the last hidden state of the token that stands for the text. Any
    other model gives its perturbed embeddings, and the input of its head.
    """

    def __init__(self, model: nn.Module, embedding: WordEmbedding, head: str | None) -> None:
        model = without_adapters(model)
        self._backbone: Any = _backbone(model, embedding) if head is None else None
        self._recorded: Any = None
        if self._backbone is not None:
            self.token_width = self.summary_width = int(self._backbone.config.hidden_size)
            self._causal = any(getattr(module, "is_causal", False) is True for module in self._backbone.modules())
            return
        layers = {name: module for name, module in model.named_modules() if isinstance(module, nn.Linear)}
        name = next(reversed(layers), None) if head is None else head
        if name is None or name not in layers:
            raise ValueError(f"InfoBERT's head= must name the nn.Linear that reads a text's summary: {list(layers)}")
        self._head = layers[name]
        self.token_width, self.summary_width = embedding.width, self._head.in_features

    def __enter__(self) -> None:
        if self._backbone is None:
            self._handles = [self._head.register_forward_pre_hook(lambda _, args: self._record(args[0]))]
            return
        wanted = {"output_hidden_states": True, "return_dict": True}
        self._handles = [
            self._backbone.register_forward_pre_hook(lambda _, args, named: (args, named | wanted), with_kwargs=True),
            self._backbone.register_forward_hook(lambda _, __, output: self._record(output)),
        ]

    def __exit__(self, *_: object) -> None:
        self._recorded = None
        for handle in self._handles:
            handle.remove()

    def take(self, embedded: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The latest pass's token features, (examples, tokens, width), and summaries, (examples, width)."""
        recorded, self._recorded = self._recorded, None
        if self._backbone is not None and recorded is not None:
            # A decoder's first token has seen nothing else, so its last one stands for the text.
            position = mask.cumsum(1).argmax(1) if self._causal else mask.int().argmax(1)
            tokens = recorded.hidden_states[0][:, -mask.shape[1] :]
            states = recorded.last_hidden_state[:, -mask.shape[1] :]
            summaries = states[torch.arange(len(mask), device=states.device), position.to(states.device)]
        else:
            tokens, summaries = embedded, recorded
        if summaries is None or summaries.shape != (len(mask), self.summary_width):
            raise ValueError(
                "InfoBERT found no summary of each text in this pass: name the nn.Linear that reads one, with head="
            )
        return tokens.to(mask.device, torch.float32), summaries.to(mask.device, torch.float32)

    def _record(self, value: object) -> None:
        self._recorded = value


def _backbone(model: nn.Module, embedding: WordEmbedding) -> Any:
    """The innermost transformers model around the embeddings: in an encoder-decoder, the encoder."""
    around = [
        module
        for module in model.modules()
        if hasattr(module, "base_model_prefix") and any(inner is embedding.module for inner in module.modules())
    ]
    return around[-1] if around else None
