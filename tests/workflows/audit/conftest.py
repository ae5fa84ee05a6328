import pytest

from tests.workflows.audit import support


@pytest.fixture(autouse=True)
def time(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    support.use_few_words(monkeypatch)
    return support.Time(monkeypatch)
