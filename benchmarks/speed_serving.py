"""Serving beside a transformers pipeline of the bare model: each runtime, a guard, start-up and int8's accuracy.

    OMP_NUM_THREADS=1 python -m benchmarks.speed_serving DATA_FOLDER [ROW ...]

The folder holds sst2/. The row `export` comes first: it fine-tunes MiniLM, and saves what the other rows load.
Time on an idle machine. Texts are SST-2's positive test sentences, which the guards take for harmless.
"""

import functools
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import robustnlp as rn
from benchmarks.support.running import MODELS, main, table
from benchmarks.support.speed_inputs import MODEL, sentences

CLASSES = ["negative", "positive"]
NAMES = {"MiniLM": MODELS / "serving" / "MiniLM" / "bare", "DistilBERT": MODEL}
RUNTIMES = ("PyTorch", "ONNX", "int8", "guard in int8")
_TIMED_TEXTS, _BATCH_TEXTS, _BATCH_SIZE, _ROUNDS, _STARTS = 60, 96, 32, 3, 2
# The last line that a new process prints is its peak memory. Its parent's would count in `getrusage`.
_PEAK = "print([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"


def folder_of(name, runtime):
    return MODELS / "serving" / name / runtime


def load(name, runtime):
    return rn.Classifier.from_pretrained(folder_of(name, runtime), device="cpu")


def pipeline_of(name):
    import transformers

    return transformers.pipeline("text-classification", str(NAMES[name]), device="cpu")


def harmless(data, count):
    return [text for text, label in zip(*sentences(data / "sst2/test.tsv"), strict=True) if label][:count]


def export(data):
    """Processor seconds for each export, and the size of each folder."""
    texts, labels = sentences(data / "sst2/train_sentences.tsv")
    if not NAMES["MiniLM"].exists():
        base = "sentence-transformers/all-MiniLM-L6-v2"
        rn.train(base, texts, labels, adversary=None, classes=CLASSES, epochs=1, output=NAMES["MiniLM"], device="cpu")
    figures = {}
    for name, source in NAMES.items():
        made = {"PyTorch": rn.Classifier.from_pretrained(source, encoder=rn.Encoder.build(), classes=CLASSES)}
        for runtime in ("ONNX", "int8"):
            started = time.process_time()
            made[runtime] = made["PyTorch"].to_onnx(int8=runtime == "int8")
            figures[f"{name}, {runtime}"] = {"seconds": time.process_time() - started}
        held_out = sentences(data / "sst2/dev.tsv")
        bare = made["int8"].with_encoder(None)
        made["guard in int8"] = rn.Guard.build(bare, texts[:1000], labels[:1000], "negative", 0.05, held_out)
        for runtime, classifier in made.items():
            classifier.save(folder_of(name, runtime))
            size = sum(path.stat().st_size for path in folder_of(name, runtime).rglob("*") if path.is_file())
            figures.setdefault(f"{name}, {runtime}", {})["MB"] = size / 1e6
    return figures


def milliseconds_a_text(calls, batches):
    """The contenders take turns at each batch, and each keeps its best round, so that no drift favours one."""
    best = defaultdict(lambda: float("inf"))
    for index, batch in [*enumerate(batches)] * _ROUNDS:
        for key, call in calls.items():
            started = time.perf_counter()
            call(batch)
            best[key, index] = min(best[key, index], time.perf_counter() - started)
    count = sum(map(len, batches))
    return {key: 1000 * sum(best[key, index] for index in range(len(batches))) / count for key in calls}


def speed(name, data):
    calls, pipeline = {runtime: load(name, runtime).predict for runtime in RUNTIMES}, pipeline_of(name)
    singly = [[text] for text in harmless(data, _TIMED_TEXTS)]
    # Sorted, so that the pipeline pads as little as it can.
    together = [sorted(harmless(data, _BATCH_TEXTS), key=len)]
    batched = functools.partial(pipeline, batch_size=_BATCH_SIZE)
    return {
        "one text a call": milliseconds_a_text({"pipeline": pipeline} | calls, singly),
        "all in one call": milliseconds_a_text({"pipeline": batched} | calls, together),
    }


def accuracy(name, data):
    """On the development set, behind the default encoder."""
    results = {
        runtime: rn.certify(load(name, runtime), *sentences(data / "sst2/dev.tsv"), progress=False)
        for runtime in RUNTIMES[:3]
    }
    return {
        runtime: {
            "clean": result.clean_accuracy,
            "certified": result.certified_accuracy,
            "other answers than PyTorch's": sum(
                ours.prediction != theirs.prediction
                for ours, theirs in zip(result.examples, results["PyTorch"].examples, strict=True)
            ),
        }
        for runtime, result in results.items()
    }


def verify(data):
    """With MiniLM, behind the encoder for obfuscations, where each text has one encoding."""
    texts, encoder, figures = harmless(data, _TIMED_TEXTS), rn.Encoder.build(surface=rn.Obfuscations()), {}
    for runtime in RUNTIMES:
        classifier = load("MiniLM", runtime)
        classifier = classifier if isinstance(classifier, rn.Guard) else classifier.with_encoder(encoder)
        calls = {"predict": classifier.predict, "verify": functools.partial(rn.verify, classifier)}
        for way, batches in {"one text a call": [[text] for text in texts], "all in one call": [texts]}.items():
            found = milliseconds_a_text(calls, batches)
            figures[f"{runtime}, {way}"] = found | {"ratio": found["verify"] / found["predict"]}
    return figures


def _in_a_new_process(code):
    runs = []
    for _ in range(_STARTS):
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", f"{code}\n{_PEAK}"], capture_output=True, text=True, check=True)
        runs.append({"seconds": time.perf_counter() - started, "peak MB": int(done.stdout.split()[-1]) * 1024 / 1e6})
    return min(runs, key=lambda run: run["seconds"])


def start_up(data):
    """From a new process to MiniLM's first answer, with the files in the system's cache."""
    (text,), bare = harmless(data, 1), str(NAMES["MiniLM"])
    programs = {"pipeline": f"import transformers; transformers.pipeline('text-classification', {bare!r})({text!r})"}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "one.txt").write_text(text)
        for runtime in RUNTIMES:
            folder = str(folder_of("MiniLM", runtime))
            programs[runtime] = f"import robustnlp as rn; rn.Classifier.from_pretrained({folder!r}).predict({text!r})"
            words = ["predict", "--model", folder, "--data", f"{scratch}/one.txt", "--output", f"{scratch}/out.csv"]
            programs[f"{runtime}, command"] = f"from robustnlp.cli import main; assert main({words!r}) == 0"
        return {key: _in_a_new_process(code) for key, code in programs.items()}


def report(results):
    rows = [
        [f"{name}, {way}", f"{times['pipeline']:.1f}"]
        + [f"{times[runtime]:.1f} ({times['pipeline'] / times[runtime]:.2f})" for runtime in RUNTIMES]
        for name in NAMES
        for way, times in results.get(f"speed-{name}", {}).items()
    ]
    return table(["Milliseconds a text (times as fast)", "Pipeline", *RUNTIMES], rows)


if __name__ == "__main__":
    by_model = {f"{row.__name__}-{name}": functools.partial(row, name) for row in (speed, accuracy) for name in NAMES}
    main({"export": export, **by_model, "verify": verify, "start-up": start_up}, report)
