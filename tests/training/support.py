"""Tiny random models, and ways to see what an adversary did to them without trusting it."""

import contextlib
import warnings

import torch
import transformers
from torch import nn

import robustnlp as rn

WORDS, WIDTH, CLASSES = 40, 16, 3

_COMMON = {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
_SPECIAL = {"bos_token_id": 2, "eos_token_id": 3}
_RELATIVE = {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["p2c", "c2p"]}
_HALVES = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24}
CONFIGURATIONS = {
    "bert": ("bert", _COMMON),
    "roberta": ("roberta", _COMMON | {"pad_token_id": 1}),
    "distilbert": ("distilbert", {"dim": WIDTH, "n_layers": 1, "n_heads": 2, "hidden_dim": 24}),
    "deberta-v2": ("deberta-v2", _COMMON | _RELATIVE | {"pooler_hidden_size": WIDTH, "conv_kernel_size": 3}),
    "deberta-v3": (
        "deberta-v2",
        _COMMON | _RELATIVE | {"pooler_hidden_size": WIDTH, "position_buckets": 8, "share_att_key": True},
    ),
    "modernbert": ("modernbert", _COMMON | _SPECIAL | {"cls_token_id": 2, "sep_token_id": 3}),
    "llama": ("llama", _COMMON | _SPECIAL),
    "albert": ("albert", _COMMON | {"embedding_size": 8}),
    "gpt2": ("gpt2", {"n_embd": WIDTH, "n_layer": 1, "n_head": 2} | _SPECIAL),
    "xlnet": ("xlnet", {"d_model": WIDTH, "n_layer": 1, "n_head": 2, "d_head": 8, "d_inner": 24}),
    "fnet": ("fnet", _COMMON),
    "bart": ("bart", {"d_model": WIDTH, "pad_token_id": 1} | _HALVES | _SPECIAL),
    "t5": ("t5", {"d_model": WIDTH, "num_layers": 1, "d_ff": 24, "decoder_start_token_id": 0, "eos_token_id": 3}),
}
METHODS = (rn.PGD, rn.FGM, rn.FreeLB, rn.TAVAT, rn.InfoBERT, rn.SMART, rn.Consistency)


def tiny(name="bert", device="cpu", dropout=0.0, task=transformers.AutoModelForSequenceClassification, **changes):
    kind, settings = CONFIGURATIONS[name]
    defaults = {"vocab_size": WORDS, "num_labels": CLASSES, "pad_token_id": 0, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(kind, **defaults | settings | changes)
    for key, value in config.to_dict().items():
        if ("dropout" in key or key.endswith("pdrop")) and isinstance(value, float):
            setattr(config, key, dropout)
    torch.manual_seed(0)
    return task.from_config(config).to(device).train()


class LSTM(nn.Module):
    def __init__(self, outputs=CLASSES):
        super().__init__()
        torch.manual_seed(0)
        self.words = nn.Embedding(WORDS, WIDTH, padding_idx=0)
        self.lstm = nn.LSTM(WIDTH, 12, batch_first=True)
        self.head = nn.Linear(12, outputs)

    def forward(self, ids, mask):
        states, _ = self.lstm(self.words(ids))
        return self.head((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


def make_batch(device="cpu", lengths=(7, 4, 6, 3), *, left=False, pad=0, width=None, seed=0):
    generator = torch.Generator().manual_seed(seed)
    width = width or max(lengths)
    ids, mask = torch.full((len(lengths), width), pad), torch.zeros(len(lengths), width, dtype=torch.long)
    for row, length in enumerate(lengths):
        real = slice(width - length, width) if left else slice(length)
        ids[row, real] = torch.cat([torch.randint(4, WORDS, (length - 1,), generator=generator), torch.tensor([3])])
        mask[row, real] = 1
    labels = torch.arange(len(lengths)) % CLASSES
    return {"input_ids": ids.to(device), "attention_mask": mask.to(device), "labels": labels.to(device)}


def rows_of(batch, rows):
    return {name: value[rows] for name, value in batch.items()}


def harmless(method, **settings):
    """An adversary whose settings make no attack, without the warning that says so."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "this adversary does not attack")
        return method(**settings)


def attached(adversary, model, rate=0.1, **keywords):
    optimizer = torch.optim.SGD(model.parameters(), rate)
    adversary.attach(model, optimizer, **keywords)
    return optimizer


def flat_gradient(model):
    parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()]
    return torch.cat([part.flatten() for part in parts])


def flat_weights(model):
    return torch.cat([parameter.detach().flatten() for parameter in model.parameters()])


def plain_gradient(model, batch, delta=None):
    model.zero_grad()
    with model.get_input_embeddings().register_forward_hook(lambda _, __, out: out if delta is None else out + delta):
        model(**batch).loss.backward()
    return flat_gradient(model)


def adversarial_gradient(adversary, model, batch):
    model.zero_grad()
    attached(adversary, model)
    torch.manual_seed(1)
    adversary.backward(batch)
    return flat_gradient(model)


@contextlib.contextmanager
def recording(model):
    """Yields a list of each pass's perturbation: what the layers received, less the table's own rows."""
    embedding = model.get_input_embeddings() if hasattr(model, "get_input_embeddings") else model.words
    deltas, handles = [], []

    def record(module, args, output):
        deltas.append((output - module.weight[args[0]]).detach())
        handles.pop().remove()

    # Registered anew in each pass, so that it runs after the adversary's hook.
    with model.register_forward_pre_hook(lambda *_: handles.append(embedding.register_forward_hook(record))):
        yield deltas


def recorded_step(adversary, model, batch):
    with recording(model) as deltas:
        adversarial_gradient(adversary, model, batch)
    return deltas


def norms(delta):
    return delta.flatten(1).norm(dim=1)


def unit_of_radius(method, model, batch):
    """For each sequence, the length of a perturbation of radius 1."""
    embedded = model.get_input_embeddings()(batch["input_ids"]) * batch["attention_mask"][..., None]
    lengths = norms(embedded.detach().flatten(0, -3))
    return lengths if method is rn.Consistency else torch.ones_like(lengths)


def hook_count(model):
    return sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.modules())


def assert_close(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=tolerance)


def differs(first, second):
    return (first - second).norm() > 1e-3 * second.norm()
