"""A folder in which the docs and the notebooks find small versions of every model and file that they name."""

import csv
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
import transformers
import wordfreq

import robustnlp as rn
from tests.small_transformers import save_masked_model, small_model, small_tokenizer

CLASSES = {0: "negative", 1: "positive"}
TOXICITY = "unitary/toxic-bert"
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def fill(folder):
    # A folder takes the place of a model of the same name on the Hub.
    for name in (SENTIMENT, "sentence-transformers/all-mpnet-base-v2", "NAME_OR_FOLDER", "moderator"):
        classes = {0: "fine", 1: "offensive"} if name == "moderator" else CLASSES
        small_model(id2label=classes, initializer_range=0.3).save_pretrained(folder / name)
        small_tokenizer().save_pretrained(folder / name)
    others = {
        "HuggingFaceTB/SmolLM2-135M-Instruct": small_model("llama", kind=transformers.AutoModelForCausalLM),
        "facebook/bart-large-mnli": small_model(id2label=dict(enumerate(["contradiction", "neutral", "entailment"]))),
    }
    for name, model in others.items():
        model.save_pretrained(folder / name)
        small_tokenizer().save_pretrained(folder / name)
    for name in ("sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/roberta-base"):
        save_masked_model(folder / name)

    texts, labels = rn.demo_reviews()
    rows = [(text, int(label == "positive")) for text, label in zip(texts, labels, strict=True)]
    (folder / "SST-2").mkdir()
    for name in ("train.csv", "train.tsv", "train_sentences.tsv", "SST-2/train.tsv"):
        _write(folder / name, ("sentence", "label"), rows[4:])
    for name in ("test.csv", "test.tsv", "dev.tsv", "SST-2/dev.tsv"):
        _write(folder / name, ("sentence", "label"), rows[:4])
    _write(folder / "reviews.csv", ("Review", "Sentiment"), rows[:4])
    pyarrow.parquet.write_table(pa.table({"text": texts[:4], "label": labels[:4]}), folder / "big.parquet")
    small_model(id2label={0: "toxic", 1: "insult"}, problem_type="multi_label_classification").save_pretrained(
        folder / TOXICITY
    )
    small_tokenizer().save_pretrained(folder / TOXICITY)
    messages, labels = rn.read_data(Path(rn.__file__).parent / "cli/demo_messages.tsv")
    rows = [(text, int(label == "toxic")) for text, label in zip(messages, labels, strict=True)]
    for name, some in {"messages.csv": rows, "training.csv": rows[:100], "new.csv": rows[100:]}.items():
        _write(folder / name, ("message", "label"), some)
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        shorten_word_lists(patch)
        rn.Guard.build(folder / TOXICITY, messages, labels, "toxic", 0.1, progress=False).save(folder / "guard")
    rn.Encoder.build({"movie": 1}, decoder=None).save(folder / "task.encoder")
    rn.ScRNN.train(texts[:4], epochs=1, progress=False).save(folder / "scrnn.safetensors")


def shorten_word_lists(monkeypatch):
    """The commonest words are enough to run a sample, and are clustered at once."""
    words = {word: 1 / rank for rank, word in enumerate(wordfreq.top_n_list("en", 300, wordlist="small"), start=1)}
    monkeypatch.setattr(wordfreq, "get_frequency_dict", lambda *_, **__: words)


def _write(path: Path, header, rows):
    with open(path, "w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter="," if path.suffix == ".csv" else "\t").writerows([header, *rows])
