import pytest

from robustnlp.data._word_files import read_vectors


def read(tmp_path, text, charset="utf-8"):
    (tmp_path / "vectors.txt").write_bytes(text.encode(charset))
    return {word: vector.tolist() for word, vector in read_vectors(tmp_path / "vectors.txt").items()}


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["né 1 -2\n7 .5 0\n", "2 2\r\nné 1 -2 \r\n\r\n7 5e-1 0 ", "né\t1\t-2\n7\t0.5\t0"])
def test_the_usual_layouts_read_alike(tmp_path, text, charset):
    assert read(tmp_path, text, charset) == {"né": [1, -2], "7": [0.5, 0]}


def test_a_word_may_hold_spaces(tmp_path):
    assert read(tmp_path, "a 1 2\n. . . 3 4\n\u00a0 5 6") == {"a": [1, 2], ". . .": [3, 4], "\u00a0": [5, 6]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2\nb 1", "line 2"),
        ("a 1 2\nb 1 2 3", "line 2"),
        ("a 1 nan", "line 1"),
        ("a 1 1e99", "line 1"),
        ("a,1,2\nb,,2", "line 2"),
        ("\n", "no vectors|empty"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)
