from collections import Counter

import pytest

from robustnlp.data._dataset import read_dataset
from robustnlp.data._layout import Layout
from robustnlp.data._word_files import read_synonyms, read_weights

LABELLED = {
    "sst2": {"train": 67_349, "dev": 872, "test": 1_821, "train_sentences": 6_920},
    "mrpc": {"train": 3_668, "dev": 408, "test": 1_725},
    "rte": {"train": 2_490, "dev": 277},
    "agnews": {"train": 12_000, "test": 7_600},
    "qnli": {"train": 9_999, "dev": 5_463},
    "mnli": {"train": 19_636, "dev": 9_815},
    "qqp": {"train": 19_690, "dev": 10_000},
    "advglue": {"sst2_dev": 148, "qqp_dev": 78, "mnli_dev": 121, "mnli_mm_dev": 162, "qnli_dev": 148, "rte_dev": 81},
    "synonyms": {f"textfooler_{n}": 1_000 for n in ("ag", "imdb", "mr", "mnli_matched", "mnli_mismatched", "snli")},
}


def split_on_tabs(path):
    return [line.split("\t") for line in path.read_bytes().decode().removesuffix("\n").split("\n")]


@pytest.mark.parametrize("folder", LABELLED)
def test_labelled_sets_need_no_flags(shared_data, folder):
    for name, count in LABELLED[folder].items():
        path = shared_data / folder / f"{name}.tsv"
        header, *rows = split_on_tabs(path)
        label_at = header.index("label")
        dataset = read_dataset(path, Layout())
        assert len(dataset.texts) == count
        assert dataset.texts == [row[0] if label_at == 1 else (row[0], row[1]) for row in rows]
        assert dataset.labels == [row[label_at] for row in rows]


def test_other_tables_read_by_column_name(shared_data):
    paths = [*shared_data.glob("typos/*.tsv"), shared_data / "synonyms" / "counterfitted_neighbors.tsv"]
    for path in paths:
        header, *rows = split_on_tabs(path)
        dataset = read_dataset(path, Layout(text_columns=(header[0],)), "ignore")
        assert dataset.texts == [row[0] for row in rows]


def test_sms_spam(shared_data):
    with pytest.warns(UserWarning, match="for a header|columns without a name|read as cp1252"):
        dataset = read_dataset(shared_data / "wild" / "sms_spam" / "spam.csv", Layout())
    assert Counter(dataset.labels) == {"ham": 4_825, "spam": 747}
    assert "£1.50" in dataset.texts[5]


@pytest.mark.parametrize(("name", "count"), [("training", 5_009), ("test", 3_532)])
def test_germeval(shared_data, name, count):
    path = shared_data / "wild" / "germeval2018" / f"germeval2018.{name}.txt"
    with pytest.raises(ValueError, match="--label-column"):
        read_dataset(path, Layout())
    dataset = read_dataset(path, Layout(label_columns=("2",)))
    assert len(dataset.texts) == count
    assert [list(row) for row in zip(dataset.texts, dataset.labels, strict=True)] == [
        row[:2] for row in split_on_tabs(path)
    ]


@pytest.mark.parametrize(("name", "count"), [("train", 11_916), ("val", 1_324), ("test", 860)])
def test_tweeteval(shared_data, name, count):
    texts, labels = (shared_data / "wild" / "tweeteval_offensive" / f"{name}_{part}.txt" for part in ("text", "labels"))
    dataset = read_dataset(texts, Layout(), labels_file=labels)
    assert len(dataset.texts) == count
    assert dataset.texts == [row[0] for row in split_on_tabs(texts)]
    assert dataset.labels == labels.read_text().split()


def test_word_counts(shared_data):
    weights = read_weights(shared_data / "lexicon" / "unigrams_symspell.tsv")
    assert (len(weights), weights["the"]) == (82_834, 23_135_851_162)


@pytest.mark.parametrize("name", ["counterfitted_neighbors", "wordnet"])
def test_tables_of_synonyms(shared_data, name):
    path = shared_data / "synonyms" / f"{name}.tsv"
    assert read_synonyms(path, as_surface=True) == {word: others.split() for word, others in split_on_tabs(path)[1:]}
