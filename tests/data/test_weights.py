import pytest

from robustnlp.data._word_files import read_weights


@pytest.mark.parametrize(
    "content",
    [
        "word\tcount\nthe\t30\nnull\t2.5\n1990\t1\n",
        "the 30\r\nnull  2.5\r\n\r\n1990 1",
        "\ufeffWord,Frequency\nthe,3e1\nnull,2.5\n1990,1\n",
        "the, 30\nnull, 2.5\n1990, 1\n",
        '"the";30\n"null";2.5\n"1990";1\n',
        "     20 the\n    2.5 null\n      1 1990\n     10 the\n",
    ],
)
def test_forms(write, content):
    assert read_weights(write("words", content)) == {"the": 30, "null": 2.5, "1990": 1}


@pytest.mark.parametrize("separator", " \t")
def test_punctuation_is_a_word(write, separator):
    content = ', 9\n" 8\nthe 7\n; 6\n'.replace(" ", separator)
    assert read_weights(write("words", content)) == {",": 9, '"': 8, "the": 7, ";": 6}


@pytest.mark.parametrize("line", ["of\t-1", "of\tnan", "of\t1e999", "of\t1,200", "of", "of\tthe\t3", "\t3"])
def test_a_bad_line_is_named(write, line):
    with pytest.raises(ValueError, match="line 2"):
        read_weights(write("words", f"the\t30\n{line}\nto\t2\nin\t1\n"))


def test_an_unusual_header_is_warned_of(write):
    with pytest.warns(UserWarning, match="line 1 .* for a header"):
        assert read_weights(write("words", "the many\nof 3\n")) == {"of": 3}
