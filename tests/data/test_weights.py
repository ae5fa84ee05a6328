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


@pytest.mark.parametrize("first", ["the many", "the NaN", "The #DIV/0!", "the"])
def test_a_bad_first_line_is_not_taken_for_a_header(write, first):
    with pytest.raises(ValueError, match="line 1"):
        read_weights(write("words", f"{first}\nof 3\n"))


@pytest.mark.parametrize(
    "content",
    [
        "token,hits_per_1M_freq\nund,4500\nöl,62\n",
        "Counts of May\n\nword;count\nund;4500\nöl;62\n",
        "sep=|\nword|count\nund|4500\nöl|62\n",
        "101\tund\t4500\n107\töl\t62\n",
        "rank,word,count,notes\n1,und,4500,a few\n2,öl,62,\n",
        ",word,count\n0,und,4500\n1,öl,62\n",
        ",0\nund,4500\nöl,62\n",
        '"word" "n"\n"1" "und" 4500\n"2" "öl" 62\n',
        'word,count\nund,"4,500"\nöl,62\n',
        "und\t4\u202f500\nöl\t62\n",
        "und;4.500,0\nöl;62,0\n",
        "und 4,500.0\nöl 62\n",
        "Wort;Anzahl\nund;4500\nöl;62\n",
        "word,frequency,count\nund,0.9,4500\nöl,0.1,62\n",
        "und,4500\no\u0308l,62\nTotal,4562\n",
        "und: 4500\nöl: 62\n",
    ],
)
def test_lists_as_people_save_them(write, content):
    assert read_weights(write("words", content)) == {"und": 4500, "öl": 62}


@pytest.mark.parametrize(
    ("counts", "weights"),
    [("0,75 0,125", [0.75, 0.125]), ("2.500.000 4.500", [2_500_000, 4500]), ("0.75 4.500", [0.75, 4.5])],
)
def test_one_number_settles_the_notation_of_all(write, counts, weights):
    assert list(read_weights(write("words", "und;{}\nöl;{}\n".format(*counts.split()))).values()) == weights


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word;count\nund;4.512\nöl;62\n", "line 2, has the count '4.512', whose mark may set apart thousands"),
        ("und\t4.500\nöl\t62\n", "line 1, has the count '4.500'"),
        ("und\t4,512\nöl\t62\n", "line 1, has the count '4,512'"),
        ("und\t4.512\nöl\t62\n", "line 1, has the count '4.512'"),
        ("word,web count,book count\nund,1,2\n", "name the one to use 'count'"),
        ("und 1\nöl 2\nei 3\n", "as ranks do"),
        ("und;0,5\nöl;0.5\n", "has the count '0,5'"),
        ("word,rank\nund,1\nöl,7\n", "ranks will not do"),
        ("1 und\n2 öl\n3 ei\n", "as ranks do"),
        ("word1,word2,count\nund,öl,4\n", "line 2, is not a word and a count"),
    ],
)
def test_what_may_not_be_a_count_is_refused(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_weights(write("words", content))


def test_total_is_a_word_unless_it_is_the_sum(write):
    assert read_weights(write("words", "und,40\nöl,9\ntotal,2\n"))["total"] == 2
