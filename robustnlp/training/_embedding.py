"""Finding a model's word embeddings, and adding a perturbation to their output.

A forward hook is exact where ``inputs_embeds`` is not (it changes Llama's pooling and RoBERTa's positions), and unlike
a change to the table it works with tied and frozen weights. A hook can fail to run, so each pass counts its calls.
"""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from robustnlp._once import cached_property
from robustnlp.training._torch_models import unwrapped

# A function is called with the token ids, for a perturbation that depends on them. None perturbs nothing.
Perturbation = Tensor | Callable[[Tensor], Tensor] | None
# Takes a batch, and marks the tokens that may be perturbed.
Perturb = Callable[[Any], Tensor]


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

    @cached_property
    def tokens_come_first(self) -> bool:
        """XLNet looks up (tokens, examples)."""
        return any(
            getattr(_config(owner), "model_type", None) == "xlnet" and _holds(owner, self.module)
            for owner in self._model.modules()
        )

    @cached_property
    def lookups(self) -> list[nn.Module]:
        """The module and, if it is an encoder's, the shared table through which a caller may look the input up."""
        for owner in self._model.modules():
            if _encoders_table(owner) is self.module:
                return list(dict.fromkeys([self.module, _input_table(owner) or self.module]))
        return [self.module]

    @cached_property
    def decoder(self) -> nn.Module | None:
        """A decoder that looks its own input up in the encoder's module, as after ``resize_token_embeddings``."""
        for owner in self._model.modules():
            if _encoders_table(owner) is self.module and getattr(_config(owner), "is_encoder_decoder", False):
                found: nn.Module = owner.get_decoder()  # type: ignore[operator]
                shares = any(_holds(found, table) for table in self.lookups)
                return found if shares and not _holds(found, owner.get_encoder()) else None  # type: ignore[operator]
        return None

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
            if (found := _input_table(module)) is not None:
                # BART's and T5's answer is a table that only lends its weights to the encoder's and the decoder's.
                return _encoders_table(module) or found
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


def _config(module: nn.Module) -> object:
    return getattr(module, "config", None)


def _input_table(module: object) -> nn.Module | None:
    getter = getattr(module, "get_input_embeddings", None)
    with contextlib.suppress(NotImplementedError):
        if callable(getter) and isinstance(found := getter(), nn.Module):
            return found
    return None


def _encoders_table(module: nn.Module) -> nn.Module | None:
    getter = getattr(module, "get_encoder", None)
    encoder = getter() if callable(getter) else None
    table = None if encoder is module else _input_table(encoder)
    # An encoder of sound or images has no words.
    return table if table is not None and any(isinstance(part, nn.Embedding) for part in table.modules()) else None


def _holds(outer: nn.Module, inner: nn.Module) -> bool:
    return any(module is inner for module in outer.modules())


def checked_perturb(perturb: Perturb | None) -> Perturb | None:
    if perturb is not None and not callable(perturb):
        raise ValueError(
            "perturb= takes a function of the batch that marks the tokens to perturb, such as "
            f"lambda batch: batch['labels'] == -100, not a {type(perturb).__name__}"
        )
    return perturb


def chosen_tokens(perturb: Perturb, batch: Any, mask: Tensor) -> Tensor:
    """The real tokens that the user's function marks, as booleans of the mask's shape."""
    marked = perturb(batch)
    if not isinstance(marked, Tensor) or marked.shape != mask.shape:
        found = f"shape {tuple(marked.shape)}" if isinstance(marked, Tensor) else f"a {type(marked).__name__}"
        raise ValueError(f"perturb= must return a tensor of the input's shape, {tuple(mask.shape)}, not {found}")
    chosen = (marked.to(mask.device) > 0) & (mask > 0)
    if not chosen.any():
        warnings.warn("perturb= marks no real token of a batch, so that batch is not attacked", stacklevel=1)
    return chosen


class Injection:
    """Adds perturbations to an embedding's output. The hook exists only inside ``with``."""

    def __init__(self, embedding: WordEmbedding, *, detached: bool = False) -> None:
        self.embedding = embedding
        self._detached = detached
        self._pass: tuple[Perturbation, Tensor] | None = None
        self._calls = 0
        self._decoding = False
        # Of the latest pass. All but `ids` have the perturbation's shape.
        self.ids = self.clean = self.perturbed = self.leaf = torch.empty(0)

    def __enter__(self) -> "Injection":
        self._handles = [
            module.register_forward_hook(self._perturb, with_kwargs=True) for module in self.embedding.lookups
        ]
        if (decoder := self.embedding.decoder) is not None:
            self._handles += [
                decoder.register_forward_pre_hook(lambda *_: self._set_decoding(True)),
                decoder.register_forward_hook(lambda *_: self._set_decoding(False)),
            ]
        return self

    def __exit__(self, *_: object) -> None:
        for handle in self._handles:
            handle.remove()

    def _set_decoding(self, decoding: bool) -> None:
        self._decoding = decoding

    @contextlib.contextmanager
    def adding(self, perturbation: Perturbation, mask: Tensor) -> Iterator[None]:
        """Around one forward pass. Afterwards ``leaf`` is what to differentiate for the perturbation's gradient."""
        self._pass, self._calls, self._decoding = (perturbation, mask), 0, False
        try:
            yield
        finally:
            self._pass = None
        if self._calls == 0:
            recompile = "call torch.compiler.reset() if the compiled model ran before, " * self.embedding.compiled
            raise ValueError(
                "the forward pass never called the word embeddings, so nothing was perturbed: "
                f"{recompile}pass input_ids and not inputs_embeds, or {self.embedding.cure()}"
            )

    def _perturb(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Tensor) -> Tensor:
        if self._decoding:
            return output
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
        ids = args[0] if args else next(iter(kwargs.values()))
        if swapped := self.embedding.tokens_come_first:
            ids, output = ids.transpose(0, 1), output.transpose(0, 1)
        if not isinstance(output, Tensor) or output.dim() < 3 or output.flatten(0, -3).shape != shape:
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ValueError(
                f"the word embeddings returned {found}, but the mask calls for {shape}: give the mask the shape of the "
                "token ids, examples first, and pad as the model would if it pads for itself (Longformer)"
            )
        self.ids = ids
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
        return self.perturbed.transpose(0, 1).contiguous() if swapped else self.perturbed.reshape(output.shape)

    def check_mask_marks_text(self, mask: Tensor, given_ids: object = None) -> None:
        """After a pass. ``given_ids`` are those that the model was called with, if they are known."""
        ids, padding = self.ids.reshape(mask.shape), getattr(self.embedding.module, "padding_idx", None)
        # PyTorch's own padding masks are True on padding. Given one, the adversary would perturb only padding.
        if padding is not None and bool((ids[mask] == padding).all()):
            raise ValueError("the mask marks only padding: it must be 1 (or True) on real tokens, so invert it")
        # With as many examples as tokens, the shapes agree even if the axes are swapped.
        if isinstance(given_ids, Tensor) and given_ids.shape == ids.shape:
            found, expected = ids, given_ids.to(ids)
        elif padding is not None:
            found, expected = ids != padding, mask
        else:
            return
        if len(mask) == mask.shape[1] and not torch.equal(found, expected) and torch.equal(found.T, expected):
            raise ValueError(
                "the word embeddings were given (tokens, examples), but the mask calls for examples first: look the "
                "tokens up before swapping the axes"
            )


def gradient_at(leaf: Tensor, objective: Tensor, *, keep_graph: bool = False) -> Tensor:
    """The perturbation's gradient alone. No parameter's gradient is computed or touched."""
    (gradient,) = gradients_at([leaf], objective, keep_graph=keep_graph)
    if gradient is None:
        raise unreached()
    return gradient


def gradients_at(leaves: Sequence[Tensor], objective: Tensor, *, keep_graph: bool = False) -> list[Tensor | None]:
    """Leaves every ``grad`` as it was. A tensor that the objective does not depend on gets None."""
    if not objective.requires_grad:
        raise unreached()
    try:
        with outside_autocast(leaves[0]):
            return list(torch.autograd.grad(objective, leaves, retain_graph=keep_graph, allow_unused=True))
    except RuntimeError as error:
        if "use_reentrant" not in str(error):
            raise
        raise ValueError(
            "re-entrant gradient checkpointing cannot give the perturbation's gradient alone: enable checkpointing "
            "with {'use_reentrant': False}"
        ) from error


def unreached() -> ValueError:
    return ValueError(
        "no gradient reaches the word embeddings' output, so the attack cannot move: freeze layers with "
        "requires_grad_(False), not with detach() or torch.no_grad()"
    )


def outside_autocast(tensor: Tensor) -> torch.autocast:
    """Callers wrap the whole step in autocast, but a backward pass must run without it."""
    return torch.autocast(tensor.device.type, enabled=False)
