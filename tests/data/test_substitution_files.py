import warnings

import pandas as pd
import pytest

from robustnlp.data._word_files import read_synonyms

WORDS = {"quick": ["fast", "rapid"], "shop": ["store", "café"], "big": ["large"]}
PHRASES = {"quick": ["fast", "in a hurry"], "shop": ["corner café", "store"], "big": ["large"]}


@pytest.fixture
def surface(write):
    return lambda content, name="table.csv": read_synonyms(write(name, content), as_surface=True)


def typed(table, after_word, between, form="{}"):
    return "".join(f"{word}{after_word}{form.format(between.join(others))}\n" for word, others in table.items())


@pytest.mark.parametrize("after_word", ["\t", ",", ", ", ";", "|", " ", ": ", " => ", " -> ", " = "])
def test_whatever_follows_the_word(surface, after_word):
    assert surface(typed(WORDS, after_word, " ")) == WORDS


@pytest.mark.parametrize("after_word", ["\t", ",", ";", ": "])
@pytest.mark.parametrize("between", [",", ", ", "; ", " | ", " / "])
@pytest.mark.parametrize("table", [WORDS, PHRASES])
def test_a_list_with_marks_keeps_its_phrases(surface, table, after_word, between):
    assert surface(typed(table, after_word, between)) == table


@pytest.mark.parametrize("form", ["['{}']", "('{}')", "{{'{}'}}", "c('{}')", "'{}'"])
@pytest.mark.parametrize("between", ["', '", "' '"])
def test_a_list_as_a_program_prints_it(surface, form, between):
    assert surface(typed(PHRASES, "\t", between, form)) == PHRASES


def test_punctuation_may_be_a_substitute(surface):
    table = {"l": ["1", "|", "!"], "o": ["()"], "smile": [":)", ";)"], "with": ["w/"], "thousand": ["1,000"]}
    assert surface(typed(table, "\t", " ")) == table


def test_a_list_in_quotes_is_read_exactly(surface):
    table = {"idiot": ["id|ot", "a, b", "isn't wise", ";)"], "none": []}
    assert surface("".join(f"{word}\t{others}\n" for word, others in table.items())) == table


@pytest.mark.parametrize(
    "top",
    [
        *("word,replacements", "Original Word,Alternatives", "words,synonym_list", "term,variants"),
        *("sep=,\nword,substitutes", "My table\n\nword,substitutes", "Slang of May,v2\n,\nword,substitutes,,"),
    ],
)
def test_headers_and_titles(surface, top):
    assert surface(f"{top}\n{typed(WORDS, ',', ' ')}") == WORDS


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("separator", ",;\t")
def test_what_pandas_writes(surface, tmp_path, index, separator):
    lists = pd.DataFrame({"word": list(PHRASES), "substitutes": list(PHRASES.values())})
    wide = pd.DataFrame({word: pd.Series(others) for word, others in PHRASES.items()}).T
    named = wide.set_axis(["synonym 1", "synonym 2"], axis=1).rename_axis("word").reset_index()
    for frame in (lists, lists[["substitutes", "word"]], lists.assign(notes="see me", score=0.5), named):
        assert surface(frame.to_csv(index=index, sep=separator)) == PHRASES
    assert surface(wide.to_csv(sep=separator)) == PHRASES
    lists.to_parquet(tmp_path / "table")
    assert read_synonyms(tmp_path / "table", as_surface=True) == PHRASES


def test_a_column_for_each_substitute_keeps_a_lone_phrase(surface):
    assert surface("word,synonym1,synonym2\nshop,corner café,\n") == {"shop": ["corner café"]}


@pytest.mark.parametrize("as_surface", [True, False])
def test_scores_are_not_substitutes(write, as_surface):
    pairs = "".join(f"{word}\t{other}\t0.75\n" for word, others in WORDS.items() for other in others)
    assert read_synonyms(write("table", f"word\tsynonym\tcosine\n{pairs}"), as_surface=as_surface) == WORDS
    with pytest.warns(UserWarning, match="column 3 for scores"):
        assert read_synonyms(write("table", pairs), as_surface=as_surface) == WORDS


@pytest.mark.parametrize(
    ("content", "doubt", "table"),
    [
        ("to\ttoo\t2\nfor\tfour\t4\n", "column 3 for substitutes", {"to": ["too", "2"], "for": ["four", "4"]}),
        (typed(WORDS, "\t", ";"), "split the lists at ';'", WORDS),
        (typed(PHRASES, "\t", "|"), r"split the lists at '\|'", PHRASES),
        (
            "hello\thel;lo helo\nbig\tbg bgi\n",
            "kept the punctuation",
            {"hello": ["hel;lo", "helo"], "big": ["bg", "bgi"]},
        ),
        ("big\tlarge/huge\n", "kept the punctuation in 'large/huge' on line 1", {"big": ["large/huge"]}),
        ("big\tlarge:0.9\n", "kept the punctuation", {"big": ["large:0.9"]}),
        ("a\tb, c\nd\te f\n", "'e f' on line 2 as a phrase, and as words", {"a": ["b", "c"], "d": ["e f", "e", "f"]}),
        ("a\tb\na\te f\n", "'e f' on line 2 as a phrase", {"a": ["b", "e f", "e", "f"]}),
        ("big\tlarge\ncafe\u0301\tbar\n", "line 2 has accents apart", {"big": ["large"], "cafe\u0301": ["bar"]}),
        ("0,1\nbig,large\n", "0 and 1, for a header", {"big": ["large"]}),
        ("key,target,candidate\nbig,large\n", "key and target and candidate, for a header", {"big": ["large"]}),
        ("Wort;Ersatz\ngut;toll\n", "line 1 for an entry", {"Wort": ["Ersatz"], "gut": ["toll"]}),
        ("word,options\nbig,large\n", "line 1 for an entry", {"word": ["options"], "big": ["large"]}),
        ("1,big,large\n2,shop,store\n", "first column for words", {"1": ["big", "large"], "2": ["shop", "store"]}),
    ],
)
def test_a_doubt_is_named(surface, content, doubt, table):
    with pytest.warns(UserWarning, match=doubt):
        assert surface(content) == table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word,synonyms,slang\nbig,large,yuge\n", "column 'slang'"),
        ("big\tlarge\nshop,store\nquick\tfast\n", "line 2"),
        ("big\tlarge\ncorner shop\tstore\n", "line 2"),
        ("big,large\n,huge\n", "line 2"),
        (",word,synonyms\n0,big,large\nshop,store\n", "line 3"),
        ('big,large\nshop,"store\n', "line 2, has a quote[^-]*$"),
        ('{"big": ["large"]}', "looks like JSON"),
        ('[["big", "large"]]', "looks like JSON"),
        ("word,synonyms\n", "no neighbours"),
    ],
)
def test_what_cannot_be_read_is_refused(surface, content, message):
    with pytest.raises(ValueError, match=message):
        surface(content)


def test_the_cure_for_a_guessed_character_set_is_no_flag(surface):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert surface(typed(WORDS, "\t", " ").encode("cp1252")) == WORDS
    assert [str(warning.message).rpartition(", ")[2] for warning in caught] == ["save the file as UTF-8"]
