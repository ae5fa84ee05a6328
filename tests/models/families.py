"""Tiny tokenizers and random models of the families that people defend, and a small encoder for them."""

import functools
import json
import os
import string
import subprocess
import sys
from pathlib import Path

import tokenizers
import torch
import transformers

import robustnlp as rn

WORDS = ["the", "was", "movie", "at", "about", "good", "awful", "story", "aunt", "great", "dreary", "abet"]
TEXTS = ["The mvoie was graet!", "an awufl zzyzx story", "aunt", "[SEP] <s> café 🙂  abet\n"]
PAIRS = [("the mvoie", "was zzyzx graet"), ("good sotry", ""), ("", "awufl")]
FAMILIES = ["bert", "roberta", "distilbert", "xlm-roberta", "deberta-v2", "modernbert", "gpt2"]
POSITIONS = 64


@functools.cache
def small_encoder(**options):
    return rn.Encoder.build({word: 100 - rank for rank, word in enumerate(WORDS)}, decoder=None, **options)


def make_tokenizer(family):
    letters = list(string.ascii_letters + "![]")
    if family in ("bert", "distilbert"):
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *letters, *(f"##{x}" for x in letters)]
        kind = transformers.BertTokenizer if family == "bert" else transformers.DistilBertTokenizer
        return kind(vocab={token: index for index, token in enumerate(tokens)})
    if family in ("xlm-roberta", "deberta-v2"):
        pieces = [(f"▁{word}", -1.0) for word in WORDS] + [(letter, -5.0) for letter in ["▁", *letters]]
        if family == "xlm-roberta":
            kind, special = transformers.XLMRobertaTokenizer, ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        else:
            kind, special = transformers.DebertaV2Tokenizer, ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        return kind(vocab=[(token, 0.0) for token in special] + pieces)
    special = {
        "roberta": ["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
        "modernbert": ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
        "gpt2": ["<|endoftext|>"],
    }[family]
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator([" ".join(WORDS)], min_frequency=1, special_tokens=special, show_progress=False)
    if family == "modernbert":
        trained.post_processor = tokenizers.processors.TemplateProcessing(
            single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
        )
        return transformers.TokenizersBackend(
            tokenizer_object=tokenizers.Tokenizer.from_str(trained.to_str()),
            model_input_names=["input_ids", "attention_mask"],
            **{f"{token[1:-1].lower()}_token": token for token in special},
        )
    model = json.loads(trained.to_str())["model"]
    kind = transformers.RobertaTokenizer if family == "roberta" else transformers.GPT2Tokenizer
    return kind(vocab=model["vocab"], merges=[tuple(merge) for merge in model["merges"]])


def make_model(family, tokenizer, **options):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    ids = {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos", "cls", "sep")}
    # Large weights, so that any change of ids shows in the logits.
    options = {"initializer_range": 0.5, "vocab_size": len(tokenizer), "max_position_embeddings": POSITIONS} | options
    config = transformers.AutoConfig.for_model(family, **sizes | ids | options)
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_config(config).eval()


def make_classifier(family="bert", config=None, **options):
    tokenizer = make_tokenizer(family)
    model = make_model(family, tokenizer, **config or {})
    return rn.Classifier(model, tokenizer, **{"encoder": small_encoder()} | options)


def run_in_new_process(script, request, scratch):
    """Run a script that reads one JSON value and prints another, where no other test's imports can help it."""
    environment = os.environ | {
        "PYTHONPATH": str(Path(rn.__file__).parents[1]),
        "HF_HUB_OFFLINE": "1",
        "HF_MODULES_CACHE": str(scratch / "modules"),
    }
    command = [sys.executable, "-P", str(script), json.dumps(request)]
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
