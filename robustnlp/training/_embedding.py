"""Finding a model's word embeddings, and adding a perturbation to their output.

A forward hook is exact where ``inputs_embeds`` is not (it changes Llama's pooling and RoBERTa's positions), and unlike
a change to the table it works with tied and frozen weights. A hook can fail to run, so each pass counts its calls.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from robustnlp.training._torch_models import unwrapped

# A function is called with the token ids, for a perturbation that depends on them. None perturbs nothing.
Perturbation = Tensor | Callable[[Tensor], Tensor] | None


class WordEmbedding:
    """The module that turns a model's token ids into vectors."""

    def __init__(self, model: nn.Module, embedding: str | nn.Module | None) -> None:
        self._model = unwrapped(model)
        self.compiled = any(name.endswith("_orig_mod") for name, _ in model.named_modules())
        self.module = self._default() if embedding is None else self._named(model, embedding)
        weight = getattr(self.module, "weight", None)
        if not isinstance(weight, Tensor) or weight.dim() != 2:
            raise ValueError(f"{type(self.module).__name__} is not an embedding table: {self.cure()}")
        self.rows, self.width = weight.shape

    @property
    def device(self) -> torch.device:
        weight: Any = self.module.weight
        return torch.device(weight.device)

    def cure(self) -> str:
        """Tells the user to name the module, and lists the model's other tables."""
        current = getattr(self, "module", None)
        names = [repr(name) for name, module in self._tables().items() if module is not current]
        choices = f" (this model has {', '.join(names)})" if names else ""
        return f"name the module that looks up the input's tokens with embedding= or --embedding{choices}"

    def real_tokens(self, mask: object) -> Tensor:
        """An attention mask as booleans, one row a sequence: a multiple-choice batch's choices count as sequences."""
        if not isinstance(mask, Tensor) or mask.dim() < 2:
            found = f"shape {tuple(mask.shape)}" if isinstance(mask, Tensor) else f"a {type(mask).__name__}"
            raise ValueError(f"the mask must be a tensor of shape (examples, tokens), not {found}")
        if mask.numel() == 0:
            raise ValueError("the batch is empty")
        real = mask > 0
        if not bool(real.any() & (mask >= 0).all()):
            raise ValueError("the mask must be 1 (or True) on real tokens and 0 on padding, and mark some token")
        return real.flatten(0, -2).to(self.device)

    def _tables(self) -> dict[str, nn.Module]:
        return {name: module for name, module in self._model.named_modules() if isinstance(module, nn.Embedding)}

    def _default(self) -> nn.Module:
        # The outermost answer wins, which also serves a user's own module around a Hugging Face encoder.
        for module in self._model.modules():
            getter = getattr(module, "get_input_embeddings", None)
            with contextlib.suppress(NotImplementedError):
                if callable(getter) and isinstance(found := getter(), nn.Module):
                    return found
        tables: list[nn.Module] = list(self._tables().values())
        if len(tables) != 1:
            raise ValueError(f"cannot tell which module holds the word embeddings: {self.cure()}")
        return tables[0]

    def _named(self, model: nn.Module, embedding: str | nn.Module) -> nn.Module:
        for root in (self._model, model):
            modules: dict[str, nn.Module] = dict(root.named_modules(remove_duplicate=False))
            for name, module in modules.items():
                if embedding is module or embedding == name:
                    return module
        raise ValueError(f"{embedding!r} is not a module of this model: {self.cure()}")


class Injection:
    """Adds perturbations to an embedding's output. The hook exists only inside ``with``."""

    def __init__(self, embedding: WordEmbedding, *, detached: bool = False) -> None:
        self.embedding = embedding
        self._detached = detached
        self._pass: tuple[Perturbation, Tensor] | None = None
        self._calls = 0
        # Of the latest pass. All but `ids` have the perturbation's shape.
        self.ids = self.clean = self.perturbed = self.leaf = torch.empty(0)

    def __enter__(self) -> "Injection":
        self._handle = self.embedding.module.register_forward_hook(self._perturb, with_kwargs=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._handle.remove()

    @contextlib.contextmanager
    def adding(self, perturbation: Perturbation, mask: Tensor) -> Iterator[None]:
        """Around one forward pass. Afterwards ``leaf`` is what to differentiate for the perturbation's gradient."""
        self._pass, self._calls = (perturbation, mask), 0
        try:
            yield
        finally:
            self._pass = None
        if self._calls == 0:
            recompile = "call torch.compiler.reset() if the compiled model ran before, " * self.embedding.compiled
            raise ValueError(
                "the forward pass never called the word embeddings, so nothing was perturbed: "
                f"{recompile}pass input_ids and not inputs_embeds, or (as BART and T5 need) "
                f"{self.embedding.cure()}"
            )

    def _perturb(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Tensor) -> Tensor:
        if self._pass is None:
            raise ValueError("the word embeddings ran again during the backward pass: leave them out of checkpointing")
        perturbation, mask = self._pass
        self._calls += 1
        if self._calls > 1:
            raise ValueError(
                "the word embeddings were called twice in one forward pass, and one mask cannot describe both calls: "
                f"look all texts up at once, or {self.embedding.cure()}"
            )
        shape = (*mask.shape, self.embedding.width)
        if not isinstance(output, Tensor) or output.dim() < 3 or output.flatten(0, -3).shape != shape:
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ValueError(
                f"the word embeddings returned {found}, but the mask calls for {shape}: give the mask the shape of the "
                "token ids, examples first, and pad as the model would if it pads for itself (Longformer)"
            )
        self.ids = args[0] if args else next(iter(kwargs.values()))
        self.clean = output.detach().reshape(shape)
        self.perturbed = (output.detach() if self._detached else output).reshape(shape)
        if perturbation is not None:
            delta = perturbation if isinstance(perturbation, Tensor) else perturbation(self.ids.reshape(mask.shape))
            self.leaf = delta.detach().requires_grad_()
            self.perturbed = (self.perturbed + self.leaf).to(output.dtype)
            if output.element_size() < 4:
                warnings.warn(
                    f"the word embeddings are {output.dtype}, which rounds small perturbations away: keep the weights "
                    "in float32 and use autocast, or take larger steps",
                    stacklevel=1,
                )
        return self.perturbed.reshape(output.shape)

    def check_mask_marks_text(self, mask: Tensor) -> None:
        """PyTorch's own padding masks are True on padding. Given one, the adversary would perturb only padding."""
        padding = getattr(self.embedding.module, "padding_idx", None)
        if padding is not None and bool((self.ids.reshape(mask.shape)[mask] == padding).all()):
            raise ValueError("the mask marks only padding: it must be 1 (or True) on real tokens, so invert it")


def gradient_at(leaf: Tensor, objective: Tensor, *, keep_graph: bool = False) -> Tensor:
    """The perturbation's gradient alone. No parameter's gradient is computed or touched."""
    if not objective.requires_grad:
        raise unreached()
    try:
        with outside_autocast(leaf):
            (gradient,) = torch.autograd.grad(objective, leaf, retain_graph=keep_graph, allow_unused=True)
    except RuntimeError as error:
        if "use_reentrant" not in str(error):
            raise
        raise ValueError(
            "re-entrant gradient checkpointing cannot give the perturbation's gradient alone: enable checkpointing "
            "with {'use_reentrant': False}"
        ) from error
    if gradient is None:
        raise unreached()
    return gradient


def unreached() -> ValueError:
    return ValueError(
        "no gradient reaches the word embeddings' output, so the attack cannot move: freeze layers with "
        "requires_grad_(False), not with detach() or torch.no_grad()"
    )


def outside_autocast(tensor: Tensor) -> torch.autocast:
    """Callers wrap the whole step in autocast, but a backward pass must run without it."""
    return torch.autocast(tensor.device.type, enabled=False)
