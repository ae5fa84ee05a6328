import pytest

import robustnlp as rn

WHITESPACE = rn.ED1("whitespace")
WORDS = {"the": 8, "river": 4, "rover": 2, "bank": 1}
CORPUS = ["the rover, the (bank", "the bank's 1,000 the"]


def lexicon(encoder):
    return {word for cluster in encoder.clusters() for word in cluster}


def built(weights=WORDS, corpus=CORPUS, **options):
    return rn.Encoder.build(weights, corpus=corpus, surface=WHITESPACE, gamma=1, **options)


def test_words_get_the_corpus_s_punctuation_unless_that_would_be_very_rare():
    # Each pattern is on one known word in seven, and a form must weigh a tenth of the rarest word.
    words = WORDS | {"a": 100, "owl": 1}
    forms = {pattern.format(word) for word in words for pattern in ("{}", "{},", "({}", "{}'s")}
    assert lexicon(built(words, punctuated=True)) == forms | {"1,000"}
    rarer = lexicon(built(words, [*CORPUS, "a a a a a a a"], punctuated=True))
    assert rarer == forms - {"owl,", "(owl", "owl's", "bank,"} | {"1,000"}


def test_a_form_is_written_as_itself():
    assert built().encode("the (river") == "the [MASK]"
    assert built(punctuated=True).encode("the (river") == "the (river"


def test_forms_come_on_top_of_the_size():
    assert lexicon(built(corpus=["the, river"], size=2, punctuated=True)) == {"the", "river", "the,", "river,"}


def test_a_corpus_with_no_punctuation_adds_nothing():
    assert built(corpus=["the river"], punctuated=True) == built(corpus=["the river"])


def test_they_are_the_default_only_for_the_usual_list_and_no_preset():
    options = {"corpus": ["the, of"], "size": 20}
    assert "and," in lexicon(rn.Encoder.build(surface=WHITESPACE, **options))
    assert "and," not in lexicon(rn.Encoder.build(surface=WHITESPACE, punctuated=False, **options))
    assert "and," not in lexicon(rn.Encoder.build(preset="jones2020", **options))


@pytest.mark.parametrize("options", [{"corpus": CORPUS}, {"surface": WHITESPACE}])
def test_forms_need_a_corpus_and_the_whitespace_split(options):
    with pytest.raises(ValueError, match="needs a corpus"):
        rn.Encoder.build(WORDS, punctuated=True, **options)
