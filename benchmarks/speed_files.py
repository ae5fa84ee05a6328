"""The time and memory of reading, encoding and scoring a file, beside the same job done with pandas or pyarrow.

Each run is a new process, so start-up is included. The rows are AG News texts, each made different by its number.
Run it on an idle machine with Linux.
"""

import csv
import functools
import itertools
import os
import statistics
import subprocess
import sys
import time

import pyarrow.csv
import pyarrow.parquet as pq

import robustnlp as rn
from benchmarks.support.running import MODELS, main, table

FOLDER = MODELS / "speed_files"
UNITS = {"seconds": "{:.2f} s", "peak MB": "{:,.0f} MB"}
PANDAS = {
    "csv": ("pd.read_csv(path, keep_default_na=False)", "frame.to_csv('out', index=False)"),
    "jsonl": ("pd.read_json(path, lines=True)", "frame.to_json('out', orient='records', lines=True)"),
    "parquet": ("pd.read_parquet(path)", "frame.to_parquet('out')"),
}
PYARROW = {"csv": "csv.read_csv", "jsonl": "json.read_json", "parquet": "parquet.read_table"}
WITH_PANDAS = {
    "read": "frame['text'].tolist(), frame['label'].tolist()",
    "encode": "import robustnlp as rn; frame['text'] = rn.Encoder.load('encoder').encode(frame['text'])",
    "predict": "import robustnlp as rn; answers = rn.verify(rn.Classifier.from_pretrained('votes'), frame['text'])\n"
    "for name in ('label', 'score', 'certified', 'radius', 'reason'):\n"
    "    frame['new_' + name] = [getattr(answer, name) for answer in answers]",
}
# The child's own figure: that of wait4 starts from the peak of its parent.
PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"


def prepare(data, name, rows):
    FOLDER.mkdir(parents=True, exist_ok=True)
    os.chdir(FOLDER)
    if not os.path.exists("votes"):
        texts, labels = rn.read_data(data / "agnews" / "train.tsv")
        rn.Encoder.build(decoder=None).save("encoder")
        rn.VoteClassifier.train(texts[:2000], labels[:2000]).save("votes")
    if os.path.exists(name):
        return
    examples = itertools.islice(itertools.cycle(zip(*rn.read_data(data / "agnews" / "test.tsv"), strict=True)), rows)
    with open(f"{rows}.csv", "w", encoding="utf-8", newline="") as stream:
        numbered = ((row, f"{text} {row}", label) for row, (text, label) in enumerate(examples))
        csv.writer(stream).writerows(itertools.chain([("id", "text", "label")], numbered))
    columns = pyarrow.csv.read_csv(f"{rows}.csv")
    pq.write_table(columns, f"{rows}.parquet")
    columns.to_pandas().to_json(f"{rows}.jsonl", orient="records", lines=True)


def cost(program):
    started = time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", f"{PEAK}\n{program}"], capture_output=True, check=True, env=environment
    )
    return time.perf_counter() - started, int(done.stdout) * 1024 / 1e6


def command(line):
    return f"from robustnlp.cli import main; assert not main('{line} --output out'.split())"


def measure(job, kind, rows, data):
    prepare(data.resolve(), name := f"{rows}.{kind}", rows)
    (read, write), model = PANDAS[kind], "--encoder encoder" if job == "encode" else "--model votes"
    programs = {
        "ours": command(f"{job} {model} --data {name}"),
        "pandas": f"import pandas as pd; path = '{name}'; frame = {read}\n{WITH_PANDAS[job]}\n",
    }
    if job == "read":
        programs["ours"] = f"import robustnlp as rn; rn.read_data('{name}')"
        programs["pyarrow"] = f"from pyarrow import {PYARROW[kind].split('.')[0]}; t = {PYARROW[kind]}('{name}')\n"
        programs["pyarrow"] += "t['text'].to_pylist(), t['label'].to_pylist()"
    else:
        programs["pandas"] += write
    rounds = [{who: cost(program) for who, program in programs.items()} for _ in range(3)]
    return {
        who: {unit: statistics.median(run[who][at] for run in rounds) for at, unit in enumerate(UNITS)}
        for who in programs
    }


def memory(kind, data):
    """Of scoring a million rows, to set beside that of 100,000."""
    prepare(data.resolve(), name := f"1000000.{kind}", 1_000_000)
    return {"ours": {"peak MB": cost(command(f"predict --model votes --data {name}"))[1]}}


def report(results):
    def cell(figures):
        return ", ".join(form.format(figures[unit]) for unit, form in UNITS.items() if unit in figures)

    rows = [[name, *(cell(row.get(who, {})) for who in ("ours", "pandas", "pyarrow"))] for name, row in results.items()]
    return table(["Job, format and rows", "robustnlp", "pandas", "pyarrow"], rows)


if __name__ == "__main__":
    jobs = itertools.product(WITH_PANDAS, PANDAS, (1000, 100_000))
    timed = {"-".join(map(str, job)): functools.partial(measure, *job) for job in jobs}
    main(timed | {f"predict-{kind}-1000000": functools.partial(memory, kind) for kind in PANDAS}, report)
