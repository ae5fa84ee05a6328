"""Tokenizers of the three usual kinds, learnt from a few strings, and random models to go with them."""

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

SPECIAL = {"pad_token": "<pad>", "unk_token": "<unk>", "cls_token": "<s>", "sep_token": "</s>", "mask_token": "<mask>"}
_TEXTS = ["at about aunt abet a aa aaa ab aba w wa ba baa A B W , . ! - ' @ : / 7 [ ]", " aa aa aa ab ab at at"]


def small_tokenizer(kind="wordpiece", pair_template="<s> $A </s> $B:1 </s>:1", **options):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    if kind == "wordpiece":
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    elif kind == "bytes":
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    else:
        tokenizer.normalizer = normalizers.NFKC()
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=kind == "sentencepiece")
    trainer = trainers.BpeTrainer(vocab_size=45, special_tokens=list(SPECIAL.values()), show_progress=False)
    tokenizer.train_from_iterator(_TEXTS, trainer)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", pair_template, [("<s>", 2), ("</s>", 3)])
    return transformers.TokenizersBackend(tokenizer_object=tokenizer, **SPECIAL, **options)


def save_masked_model(folder, architecture="bert", seed=0):
    model = small_model(architecture, seed, kind=transformers.AutoModelForMaskedLM).eval()
    model.save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return model


def small_model(architecture="bert", seed=0, kind=transformers.AutoModelForSequenceClassification, **options):
    sizes = {
        "vocab_size": 64,
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 16,
    }
    options = {"max_position_embeddings": 64, "initializer_range": 1.0, "pad_token_id": 0, **sizes, **options}
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(architecture, **options)
    return kind.from_config(config)
