import contextlib
import warnings

import pytest

from robustnlp.data._dataset import read_dataset
from robustnlp.data._layout import Layout


@pytest.fixture(autouse=True)
def _unexpected_warnings_fail():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


@pytest.fixture
def guessing():
    """A context that expects the warning of a guess if the character set is a legacy one, and none if it is Unicode."""

    def guessing(charset):
        if charset.startswith("utf"):
            return contextlib.nullcontext()
        return pytest.warns(UserWarning, match="read as cp1252.*--charset")

    return guessing


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """Return the (text, label) rows of a file with this content, or only the texts where there are no labels."""

    def read(name, content, labels="required", labels_file=None, **layout):
        dataset = read_dataset(write(name, content), Layout(**layout), labels, labels_file)
        return dataset.texts if dataset.labels is None else list(zip(dataset.texts, dataset.labels, strict=True))

    return read
