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
        ("a,,2\nb,,2", "line 1"),
        ("word,x,y\na,1,\nb,1,2", "line 2"),
        ("0.1 0.2 0.3\n-0.4 0.5 0.6", "numbers and no words"),
        ("\n", "no vectors|empty"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "öl,1,-2,0.5\nei,0,3,4\n",
        "word\t0\t1\t2\nöl\t1\t-2\t0.5\nei\t0\t3\t4\n",
        ",0,1,2\nöl,1,-2,0.5\nei,0,3,4\n",
        ",word,0,1,2\n0,öl,1,-2,0.5\n1,ei,0,3,4\n",
        "Our vectors\nWord;V1;V2;V3\nöl;1;-2;0,5\nei;0;3;4\n",
        'word,vector\nöl,"[1, -2, 0.5]"\nei,[0. 3. 4.]\n',
        "2 3\nöl\t1\t-2\t0.5\nei\t0\t3\t4\n",
        "öl\t1 -2 0.5\nei\t0 3 4\n",
    ],
)
def test_tables_of_vectors(tmp_path, text):
    assert read(tmp_path, text) == {"öl": [1, -2, 0.5], "ei": [0, 3, 4]}


def test_punctuation_is_a_word(tmp_path):
    assert list(read(tmp_path, ', 1 2\n" 3 4\n1,000 5 6\n: 7 8\n- 9 0\nthe 1 2\n')) == [
        ",",
        '"',
        "1,000",
        ":",
        "-",
        "the",
    ]


def test_a_file_that_may_be_cut_short_is_refused(tmp_path):
    with pytest.raises(ValueError, match="there are 400,000 vectors, and there are 2; if it was cut short"):
        read(tmp_path, "400000 1\na 1\nb 2")


@pytest.mark.parametrize(
    "text", ["x,y,word\n1,2,a\n3,4,b\n", "word,x,y,notes\na,1,2,seen\nb,3,4,\n", "a,1,2\nb,3,4\nTotal,4,6\n"]
)
def test_other_columns_and_a_row_of_totals(tmp_path, text):
    assert read(tmp_path, text) == {"a": [1, 2], "b": [3, 4]}
