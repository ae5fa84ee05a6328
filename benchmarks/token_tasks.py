"""Trains a tagger and a language model with and without an adversary, and scores each clean and under PGD-10.

    python -m benchmarks.token_tasks DATA_FOLDER [tagger] [language-model]

It reads wikitext2/valid.txt, to train on, and wikitext2/test.txt. It makes the runs that
benchmarks/results/token_tasks.json lacks.
"""

import argparse
import json
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import transformers

import robustnlp as rn
from benchmarks.support.data_sets import shuffled

RESULTS = Path(__file__).parent / "results" / "token_tasks.json"
ADVERSARIES = {"plain": lambda: None, "FreeLB": lambda: rn.FreeLB(steps=2, step_size=0.1, init=0.02)}
SEED, TOKENS = 0, 24


@dataclass(frozen=True)
class Task:
    model: str
    training_rows: int
    test_rows: int
    learning_rate: float


TASKS = {
    "tagger": Task("sentence-transformers/all-MiniLM-L6-v2", 640, 96, 3e-4),
    "language-model": Task("distilbert/distilgpt2", 128, 24, 1e-4),
}


def sentences(path):
    """As lists of words. WikiText has its punctuation apart, and its headings between equals signs."""
    lines = (line for line in path.read_text(encoding="utf-8").split("\n") if not line.startswith(" ="))
    found = (sentence.split() for line in lines for sentence in line.split(" . "))
    return shuffled([words for words in found if len(words) >= TOKENS])


def tagger(task):
    """Reads lower-cased words, and tags those that had a capital. The first word is not scored."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(task.model)

    def row(words):
        tokens = tokenizer([w.lower() for w in words], is_split_into_words=True, truncation=True, max_length=TOKENS)
        owners = tokens.word_ids()
        starts = [word if word != before else None for word, before in zip(owners, [None, *owners], strict=False)]
        return {**tokens, "labels": [int(words[word][0].isupper()) if word else -100 for word in starts]}

    return transformers.AutoModelForTokenClassification.from_pretrained(task.model, num_labels=2), row


def language_model(task):
    tokenizer = transformers.AutoTokenizer.from_pretrained(task.model)

    def row(words):
        tokens = tokenizer(" ".join(words), truncation=True, max_length=TOKENS)
        return {**tokens, "labels": tokens["input_ids"]}

    model = transformers.AutoModelForCausalLM.from_pretrained(task.model)
    # The table is also the output layer, and has half of the weights.
    model.get_input_embeddings().requires_grad_(False)
    return model, row


def measure(name, method, data):
    task = TASKS[name]
    transformers.set_seed(SEED)
    model, row = (tagger if name == "tagger" else language_model)(task)
    training = [row(words) for words in sentences(data / "wikitext2/valid.txt")[: task.training_rows]]
    test = [row(words) for words in sentences(data / "wikitext2/test.txt")[: task.test_rows]]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"num_train_epochs": 1, "per_device_train_batch_size": 8, "learning_rate": task.learning_rate}
        quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True, "dataloader_pin_memory": False}
        arguments = transformers.TrainingArguments(folder, seed=SEED, **settings, **quiet)
        rn.hf.Trainer(model, arguments, train_dataset=training, adversary=ADVERSARIES[method]()).train()
    batches = [transformers.default_data_collator(test[start : start + 24]) for start in range(0, len(test), 24)]
    labels = [label for each in test for label in each["labels"][1:] if label != -100]
    scores = {key: round(value, 4) for key, value in asdict(rn.robust_loss(model, batches)).items()}
    capitals = {"share_of_capitals": round(sum(labels) / len(labels), 4)} if name == "tagger" else {}
    return {**asdict(task), "seed": SEED, "scored_tokens": len(labels), **capitals, **scores}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=list(TASKS), metavar="TASK")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TASKS):
        parser.error(f"no such task: {', '.join(unknown)}")
    transformers.logging.set_verbosity_error()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name in arguments.names:
        for method in ADVERSARIES:
            if (key := f"{name}, {method}") not in results:
                results[key] = measure(name, method, arguments.data)
                RESULTS.write_text(json.dumps(results, indent=1) + "\n")
            print(key, results[key], flush=True)


if __name__ == "__main__":
    main()
