"""Certifies SST-2 against typos: DistilBERT behind an encoder, not retrained, and two models that `harden` trains.

The folder holds sst2, with train_sentences.tsv, dev.tsv and test.tsv.
"""

import contextlib
import functools
import io
import json
import tempfile
from collections import Counter

import robustnlp as rn
from benchmarks.support import glue
from benchmarks.support.running import main
from robustnlp import cli

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WITH_CORPUS = "--corpus train_sentences.tsv --split whitespace"
FLAGS = {
    "ngram": f"--data dev.tsv {WITH_CORPUS}",
    "ngram_test": f"--data test.tsv {WITH_CORPUS}",
    "none": f"--data dev.tsv {WITH_CORPUS} --decoder none",
    "no_corpus": "--data dev.tsv --split whitespace",
}
TRAINING_ROWS = 3000
HARDEN_MPNET = (
    "train --method worst-case --model sentence-transformers/all-mpnet-base-v2 --decoder FacebookAI/roberta-base "
    "--split whitespace --data train_sentences.tsv --held-out test.tsv"
)


def figures(result):
    verdicts = "".join(example["verdict"][0] for example in result["examples"])
    counts = Counter(example["verdict"] for example in result["examples"])
    return {
        "clean": 100 * (1 - counts["misclassified"] / len(verdicts)),
        "certified": 100 * counts["certified"] / len(verdicts),
        "counts": counts,
        "verdicts": verdicts,
    }


def output_of(command, data, *flags):
    with contextlib.chdir(data / "sst2"), contextlib.redirect_stdout(io.StringIO()) as output:
        cli.main([*command.split(), *flags, "--json"])
    return json.loads(output.getvalue())


def certified_by_command(flags, data):
    command = f"certify --model {DISTILBERT} {flags}"
    return {"command": f"robustnlp {command}"} | figures(output_of(command, data))


def mpnet(data):
    with tempfile.TemporaryDirectory() as folder:
        output = output_of(HARDEN_MPNET, data, "--output", f"{folder}/defended")
    return {"command": f"robustnlp {HARDEN_MPNET}"} | figures(output["certificate"])


def development(data):
    return tuple(map(list, zip(*glue.read(data, "sst2", "dev"), strict=True)))


def accuracy(classifier, texts, labels):
    return 100 * float((classifier.predict(texts) == labels).mean())


def bare(data):
    return {"clean": accuracy(rn.Classifier.from_pretrained(DISTILBERT), *development(data))}


def hardening(data):
    """Both models get the same rows, epochs, seed and encoder. One is trained on the texts as they were typed."""
    texts, labels = map(list, zip(*glue.training(data, "sst2")[:TRAINING_ROWS], strict=True))
    scored = development(data)
    hardened = rn.harden(MINILM, texts, labels, held_out=scored, surface=rn.ED1("whitespace"), progress=False)
    # `train` must watch some rows. They do not affect the model, as it keeps the last epoch.
    monitor, watched = rn.Monitor(train_examples=8, keep_best=None), [column[:8] for column in scored]
    plain = rn.train(MINILM, texts, labels, adversary=None, held_out=watched, monitor=monitor, progress=False)
    return {
        "bare": accuracy(plain, *scored),
        "plain": figures(rn.certify(plain.with_encoder(hardened.encoder), *scored, progress=False).to_dict()),
        "hardened": figures(hardened.certificate.to_dict()),
    }


if __name__ == "__main__":
    commands = {name: functools.partial(certified_by_command, flags) for name, flags in FLAGS.items()}
    main({"bare": bare, **commands, "hardening": hardening, "mpnet": mpnet})
