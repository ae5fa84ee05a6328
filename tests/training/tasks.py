"""A tiny model and a batch for each kind of task. The rows differ in how many labels they have."""

import peft
import torch
import transformers as hf

from tests.training.support import CLASSES, WORDS, make_batch, tiny

LENGTHS = (8, 3, 6, 4)


def _tags(batch):
    labels = (batch["input_ids"] % CLASSES).masked_fill(batch["attention_mask"] == 0, -100)
    labels[1] = -100
    return batch | {"labels": labels}


def _text(batch):
    """The first two rows have a prompt, which is not scored."""
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    labels[:2, :2] = -100
    return batch | {"labels": labels}


def _target(batch):
    target = make_batch(lengths=(2, 5, 1, 4), seed=1)
    return batch | {"labels": target["input_ids"].masked_fill(target["attention_mask"] == 0, -100)}


def _span(batch):
    """The third answer was cut off."""
    del batch["labels"]
    return batch | {"start_positions": torch.tensor([2, 0, 50, 1]), "end_positions": torch.tensor([5, 1, 52, 1])}


def _choices(batch):
    other = batch["input_ids"].where(batch["attention_mask"] == 0, WORDS - batch["input_ids"])
    mask = torch.stack([batch["attention_mask"]] * 2, 1)
    return {
        "input_ids": torch.stack([batch["input_ids"], other], 1),
        "attention_mask": mask,
        "labels": torch.arange(4) % 2,
    }


def _classes(batch):
    return batch | {"labels": torch.tensor([0, -100, 2, 1])}


def _numbers(batch):
    return batch | {"labels": torch.tensor([0.5, -1.0, 1.0, 2.5])}


_TASKS = {
    "tagging": ("bert", hf.AutoModelForTokenClassification, _tags),
    "tagging-t5": ("t5", hf.AutoModelForTokenClassification, _tags),
    "masked": ("bert", hf.AutoModelForMaskedLM, _text),
    "causal": ("llama", hf.AutoModelForCausalLM, _text),
    "causal-lora": ("llama", hf.AutoModelForCausalLM, _text),
    "causal-gpt2": ("gpt2", hf.AutoModelForCausalLM, _text),
    "causal-unshifted": ("bart", hf.AutoModelForCausalLM, _text),
    "seq2seq": ("t5", hf.AutoModelForSeq2SeqLM, _target),
    "seq2seq-lora": ("t5", hf.AutoModelForSeq2SeqLM, _target),
    "seq2seq-bart": ("bart", hf.AutoModelForSeq2SeqLM, _target),
    "answering": ("bert", hf.AutoModelForQuestionAnswering, _span),
    "choice": ("bert", hf.AutoModelForMultipleChoice, _choices),
    "classes": ("bert", hf.AutoModelForSequenceClassification, _classes),
    "regression": ("bert", hf.AutoModelForSequenceClassification, _numbers),
}
TASKS = tuple(_TASKS)
_ADAPTERS = {"causal-lora": ("CAUSAL_LM", "v_proj"), "seq2seq-lora": ("SEQ_2_SEQ_LM", "v")}


def task(name, device="cpu"):
    architecture, kind, label = _TASKS[name]
    model = tiny(architecture, task=kind, num_labels={"regression": 1, "answering": 2}.get(name, CLASSES))
    batch = label(make_batch(lengths=LENGTHS, pad=model.config.pad_token_id))
    if name in _ADAPTERS:
        task_type, target = _ADAPTERS[name]
        config = peft.LoraConfig(task_type=task_type, r=2, target_modules=[target], init_lora_weights=False)
        model = peft.get_peft_model(model, config)
    return model.to(device), {key: value.to(device) for key, value in batch.items()}


def prompt(batch):
    return batch["labels"] == -100
