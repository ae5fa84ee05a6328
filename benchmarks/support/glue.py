"""The six tasks of Jones et al. Each is a folder of TSV files with a header, no quoting, and a class index last."""

from benchmarks.support.data_sets import shuffled

TITLES = {"sst2": "SST-2", "mrpc": "MRPC", "qqp": "QQP", "mnli": "MNLI", "qnli": "QNLI", "rte": "RTE"}


def read(data, task, part):
    """Rows of a text or a pair, and its label."""
    lines = (data / task / f"{part}.tsv").read_text(encoding="utf-8").rstrip("\n").split("\n")[1:]
    rows = (line.split("\t") for line in lines)
    return [(texts[0] if len(texts) == 1 else tuple(texts), int(label)) for *texts, label in rows]


def training(data, task):
    """GLUE's SST-2 is mostly short phrases, of which a few thousand teach little, so these are its sentences."""
    return shuffled(read(data, task, "train_sentences" if task == "sst2" else "train"))


def scored(data, task):
    """The part that the paper scores."""
    return shuffled(read(data, task, "test" if task in ("sst2", "mrpc") else "dev"))
