"""Tries an install without PyTorch and transformers. `make test-slim` makes one and runs this, without pytest.

Its argument is the folder that tests/slim_folders.py filled.
"""

import importlib.util
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import robustnlp as rn

ABSENT = (
    "onnx",
    "sklearn",
    "torch",
    "transformers",
    "accelerate",
    "matplotlib",
    "pandas",
    "pyarrow",
    "safetensors",
    "textblob",
)
NEED_PYTORCH = {
    *("hf", "harden", "train", "WordSwaps", "NeuralDecoder", "ScRNN", "flood", "robust_loss", "Monitor"),
    *("Adversary", "AWP", "Consistency", "FGM", "FreeLB", "InfoBERT", "PGD", "SMART", "TAVAT", "WorstCase"),
}
ONE_LINE = re.compile(r"[^\n]+ needs the package \w+, which is not installed: [^\n]+\n?")
ROWS = "text,label\na wonderful movie,positive\nthe café was miserable,negative\n"


def model(texts):
    return [[0.1, 0.9] if "wonderful" in text else [0.9, 0.1] for text in texts]


def says_what_is_missing(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except ModuleNotFoundError as error:
        return bool(ONE_LINE.fullmatch(str(error)))
    return False


def command(line):
    program = Path(sysconfig.get_path("scripts"), "robustnlp")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run([program, *line.split()], capture_output=True, text=True, env=environment)


def check_what_works():
    texts, labels = rn.read_data("reviews.csv")
    assert texts[1] == "the café was miserable"
    rn.Encoder.build(size=5000, corpus=texts).save("english.encoder")
    encoder = rn.Encoder.load("english.encoder")
    assert encoder.encode("a wnoderful moive") == "a wonderful movie"
    assert "wonderful" in str(encoder.explain("wnoderful"))
    assert pickle.loads(pickle.dumps(encoder)) == encoder
    assert len(rn.augment(*rn.demo_reviews())[0]) == 2 * len(rn.demo_reviews()[0])

    classifier = rn.Classifier(model, encoder=encoder, classes=["negative", "positive"])
    assert rn.verify(classifier, ["the end"])[0].certified
    result = rn.certify(classifier, texts, labels, checkpoint="checkpoint", progress=False)
    assert result.clean_accuracy == 1
    assert "Certified accuracy" in str(result)
    result.save("result.json")
    result.save_html("result.html")
    assert str(rn.compare(result, rn.CertificationResult.load("result.json")))

    bare = classifier.with_encoder(None)
    synonyms = rn.TextFooler({"wonderful": ["marvellous"]}, sentence_encoder=None, part_of_speech=False)
    for method in (rn.BeamSearch(), rn.DeepWordBug(), rn.Charmer(max_edits=1), synonyms):
        assert str(rn.attack(bare, texts, labels, method, progress=False))

    for line in ("--help", "build --size 500 --corpus reviews.csv -o small.encoder"):
        assert (done := command(line)).returncode == 0, done.stderr
    assert "a wonderful movie,positive" in command("encode --encoder english.encoder --data reviews.csv").stdout
    rn.VoteClassifier.train(*rn.demo_reviews()).save("votes")
    assert "text,label,predicted_label,score" in command("predict --model votes --data reviews.csv").stdout


def check_onnx_folders():
    for name, expected in json.loads(Path("saved/expected.json").read_text()).items():
        if name != "pytorch":
            classifier = pickle.loads(pickle.dumps(rn.Classifier.from_pretrained(f"saved/{name}")))
            assert classifier.scores(expected["inputs"]).tolist() == expected["scores"], name
            assert [answer.reason for answer in rn.verify(classifier, expected["inputs"])] == expected["reasons"], name
    for line in (
        "predict --model saved/guard --data reviews.csv",
        "certify --model saved/onnx --data reviews.csv --no-labels --save again",
        "attack --model again --data reviews.csv --no-labels",
    ):
        assert (done := command(line)).returncode == 0, done.stderr


def check_what_is_missing():
    assert {name for name in ["hf", *rn.__all__] if says_what_is_missing(getattr, rn, name)} == NEED_PYTORCH
    assert all(getattr(rn, name) for name in set(rn.__all__) - NEED_PYTORCH)
    assert says_what_is_missing(importlib.import_module, "robustnlp.hf")
    assert says_what_is_missing(rn.Classifier.from_pretrained, "saved/pytorch")
    assert says_what_is_missing(rn.Classifier.from_pretrained("saved/onnx").to_onnx, int8=True)
    assert says_what_is_missing(rn.Classifier, model, object())
    assert says_what_is_missing(rn.read_data, "reviews.parquet")
    assert says_what_is_missing(
        lambda: rn.attack(rn.Classifier(model), ["a film"], [0], rn.TextFooler({"film": ["movie"]}))
    )
    for line in (
        "demo",
        "certify --model saved/pytorch --data reviews.csv",
        "attack --model saved/pytorch --data reviews.csv",
        "train --model folder --data reviews.csv --output trained",
        "build --size 500 --decoder folder -o neural.encoder",
        "encode --encoder english.encoder --data reviews.parquet",
    ):
        done = command(line)
        assert done.returncode == 2, (line, done.stderr)
        # A command first says how it has read its data.
        said = re.sub(r"\Arobustnlp: reviews\.csv .*\n", "", done.stderr)
        assert ONE_LINE.fullmatch(said), (line, done.stderr)


def main():
    assert Path(rn.__file__).is_relative_to(sys.prefix)
    assert [package for package in ABSENT if importlib.util.find_spec(package)] == []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(sys.argv[1], Path(folder, "saved"))
        os.chdir(folder)
        Path("reviews.csv").write_text(ROWS, encoding="utf-8")
        Path("reviews.parquet").write_bytes(b"PAR1\x15")
        check_what_works()
        check_onnx_folders()
        check_what_is_missing()
    print("The install without PyTorch works.")


if __name__ == "__main__":
    main()
