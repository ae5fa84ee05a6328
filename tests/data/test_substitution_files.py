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
    assert read_synonyms(write("table", pairs), as_surface=as_surface) == WORDS


@pytest.mark.parametrize(
    ("content", "table"),
    [
        (typed(WORDS, "\t", ";"), WORDS),
        (typed(PHRASES, "\t", "|"), PHRASES),
        ("a\tb, c d\ne\tf g\n", {"a": ["b", "c d"], "e": ["f g"]}),
        ("word,synonym\na,b\na,e f\n", {"a": ["b", "e f"]}),
        ("word,synonym1,synonym2\nto,too,2\n", {"to": ["too", "2"]}),
        ("score,synonym,word\n0.9,large,big\n", {"big": ["large"]}),
        ("big\tlarge\ncafe\u0301\tbar\n", {"big": ["large"], "café": ["bar"]}),
        ("0,1\nbig,large\n", {"big": ["large"]}),
        ("source,target\nbig,large\n", {"big": ["large"]}),
        ("word,synonyms\nbig,large\nword,synonyms\nkey,target\nTotal,\n", {"key": ["target"], "big": ["large"]}),
    ],
)
def test_tables_with_one_reading(surface, content, table):
    assert surface(content) == table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("to\ttoo\t2\nfor\tfour\t4\n", "column 3 may be scores or substitutes"),
        ("hello\thel;lo helo\nbig\tbg bgi\n", "'hel;lo helo', whose punctuation"),
        ("idiot\tid|ot\nhello\the|lo\n", "line 1, .* whose punctuation"),
        ("big\tlarge/huge\n", "line 1, has 'large/huge', whose punctuation"),
        ("big\tlarge:0.9\n", "whose punctuation"),
        ("a\tb, c\nd\te f\n", "line 2, has 'e f', which may be a phrase or several words"),
        ("a\tb\na\te f\n", "line 2, has 'e f', which may be a phrase"),
        ("big\tlarge huge\tseen\nshop\tstore mall\tseen\n", "begin the file with a header"),
        ("key,target,candidate\nbig,large\n", "line 1, may or may not be a word"),
        ("Wort;Ersatz\ngut;toll\n", "line 1, may or may not be a word"),
        ("word,options\nbig,large\n", "line 1, may or may not be a word"),
        ("1,big,large\n2,shop,store\n", "line 1, may or may not be a word"),
        ("big,large\nword,synonyms\nshop,store\n", "line 2, looks like a header, but line 1 like an entry"),
        ("word,synonyms,slang\nbig,large,yuge\n", "column 'slang'"),
        ("big\tlarge\nshop,store\nquick\tfast\n", "line 2"),
        ("big\tlarge\ncorner shop\tstore\n", "line 2"),
        ("big,large\n,huge\n", "line 2"),
        (",word,synonyms\n0,big,large\nshop,store\n", "column 2 may be scores"),
        (",word,synonyms\n" + "0,big,large\n" * 1000 + "shop,store\n", "line 1002"),
        ('big,large\nshop,"store\n', "line 2, has a quote[^-]*$"),
        ('{"big": ["large"]}', "looks like JSON"),
        ('[["big", "large"]]', "looks like JSON"),
        ("word,synonyms\n", "no neighbours"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_read_is_refused(surface, content, message):
    with pytest.raises(ValueError, match=message):
        surface(content)


def test_the_cure_for_a_guessed_character_set_is_no_flag(surface):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert surface(typed(WORDS, "\t", " ").encode("cp1252")) == WORDS
    assert [str(warning.message).rpartition(", ")[2] for warning in caught] == ["save it as UTF-8 text"]
