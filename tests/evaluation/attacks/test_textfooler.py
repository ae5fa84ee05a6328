import math

import numpy as np
import pytest
import torch

import robustnlp as rn
from robustnlp.data._word_files import read_synonyms
from robustnlp.evaluation.attacks._greedy import TEXTFOOLER_STOP_WORDS
from robustnlp.evaluation.attacks._template import Template
from robustnlp.evaluation.attacks._text_encoder import TextEncoder
from tests.evaluation.attacks.support import SYNONYMS, Recorder, counting, one, questions, run, textfooler

LONG = " ".join(f"w{number}" for number in range(20))


def at_angles(degrees):
    """A sentence encoder that turns a text by the angle of each of these words in it."""

    def encode(texts):
        angles = np.radians([sum(degrees.get(word, 0) for word in text.split()) for text in texts])
        return 3 * np.stack([np.cos(angles), np.sin(angles)], axis=1)

    return encode


def test_words_are_textattacks():
    template = Template("'Tis a well-made, *so* @me it's `x` -- naïve_")
    assert template.words == ("Tis", "a", "well-made", "so", "me", "it's", "`x`", "naïve")
    assert len(TEXTFOOLER_STOP_WORDS) == 266


def test_a_word_is_deleted_with_one_space():
    template = Template(("one two, three", "four ."))
    assert [template.without(index) for index in range(4)] == [
        ("two, three", "four ."),
        ("one, three", "four ."),
        ("one two,", "four ."),
        ("one two, three", "."),
    ]
    assert template.window(template.words, 3, 3) == "two, three four"


def test_no_stop_word_no_word_twice_and_nothing_between_words_changes():
    chain = {"the": ["this"], "good": ["fine", "not bad", "ok!"], "fine": ["nice"], "movie": ["film"]}

    def model(texts):
        return [[sum(word in text.lower() for word in ("this", "fine", "nice", "film")), 2.5] for text in texts]

    example = one(model, "The GOOD,  the\tMovie!", textfooler(chain))
    assert example.counterexample == "This FINE,  the\tFilm!"
    assert (example.words_changed, example.words, example.queries) == (3, 4, 1 + 3 + 3)


def test_words_are_visited_by_importance_and_only_a_strict_gain_is_kept():
    weights = {"good": 3, "plot": 2, "movie": 1, "fine": 3, "decent": 3, "nice": 4, "story": 1}
    model = Recorder(lambda texts: [[0, sum(weights.get(word, 0) for word in text.split())] for text in texts])
    one(model, "movie plot good", textfooler())
    assert [set(batch) for batch in model.batches[2:]] == [
        {"movie plot fine", "movie plot nice", "movie plot decent"},
        {"movie story good"},
        {"film story good", "picture story good"},
    ]


def test_only_the_second_text_on_request():
    assert one(counting("good"), ("good", "movie"), textfooler()).counterexample == ("decent", "movie")
    assert one(counting("good"), ("good", "movie"), textfooler(second_only=True)).outcome == "failure"


def test_vectors_give_the_nearest_within_the_cosine():
    vectors = {
        f"a{angle}": [2 * math.cos(math.radians(angle)), 2 * math.sin(math.radians(angle))] for angle in range(90)
    }
    assert set(questions("a0", textfooler(vectors))) == {"", *(f"a{angle}" for angle in range(1, 51))}
    assert len(questions("a0", textfooler(vectors, candidates=99, word_similarity=0.51))) == 1 + 59


def test_hops_fill_a_short_list_with_neighbours_of_neighbours():
    table = {"a1": ["b1", "b2"], "b1": ["a1", "b2", "c1"], "b2": ["c2"], "c1": ["d1"]}
    assert set(questions("a1", textfooler(table))) == {"", "b1", "b2"}
    assert set(questions("a1", textfooler(table, hops=2))) == {"", "b1", "b2", "c1", "c2"}
    assert set(questions("a1", textfooler(table, hops=3, candidates=3))) == {"", "b1", "b2", "c1"}


def test_parts_of_speech_must_agree_but_for_nouns_and_verbs():
    seen = []

    def tag(words):
        seen.append(words)
        return [{"verb": "VERB", "adj": "ADJ"}.get(word, "NOUN") for word in words]

    asked = questions(LONG, textfooler({"w9": ["noun", "verb", "adj"]}, part_of_speech=tag))
    assert {text.split()[9] for text in asked if len(text.split()) == 20} == {"noun", "verb"}
    assert seen[0] == LONG.split()[5:13]
    default = textfooler({"beautiful": ["lovely", "beauty", "beautifully"]}, part_of_speech=True)
    assert set(questions("a beautiful", default)) == {"a", "a lovely"}


def test_the_sentence_filter_takes_cosines_over_0_8776_on_a_window_of_the_current_text():
    encoder = Recorder(at_angles({"near": 28.6, "far": 28.7}))
    method = textfooler({"w1": ["near", "far"], "w10": ["near", "far"]}, sentence_encoder=encoder)
    example = one(counting("w1", "w10"), LONG, method)
    assert example.counterexample == LONG.replace("w1 ", "near ").replace("w10", "near")
    assert [batch[0].split() for batch in encoder.batches] == [LONG.split()[:15], LONG.split()[3:18]]
    assert one(counting("far", bar=0), " ".join(LONG.split()[:14]), method).outcome == "success"
    assert one(counting("far", bar=0), " ".join(LONG.split()[:15]), method).outcome == "failure"


def test_of_the_replacements_that_fool_the_most_similar_is_returned():
    scores = {"strong": 9, "close": 5, "closest": 0.5}
    encoder = at_angles({"strong": 20, "close": 10, "closest": 1})

    def model(texts):
        return [[sum(scores.get(word, 0) for word in text.split()), 1] for text in texts]

    example = one(model, LONG, textfooler({"w3": list(scores)}, sentence_encoder=encoder))
    assert example.counterexample.split()[3] == "close"


def test_the_result_names_its_resources(tmp_path):
    (tmp_path / "near.tsv").write_text("word\tneighbors\ngood\tfine nice\n")
    result = run(counting("good"), ["good"], None, textfooler(tmp_path / "near.tsv", part_of_speech=True))
    assert result.examples[0].counterexample == "fine"
    assert result.resources["sentence_encoder"] == "none"
    assert "near.tsv, neighbours of 1 words" in str(result)
    assert "TextBlob" in str(result)
    with pytest.warns(UserWarning, match="the resources differ"):
        rn.compare(result, run(counting("good"), ["good"], None, textfooler()))


def test_with_no_table_there_is_no_figure_and_the_error_says_where_to_get_one():
    with pytest.raises(ValueError, match=r"needs a table of synonyms.*--synonyms.*WordNet"):
        rn.TextFooler()


def test_a_sentences_vector_is_its_mean_state_whatever_the_padding(masked_model):
    encoder = TextEncoder(str(masked_model), "cpu")
    alone = encoder._model(**encoder._tokenizer("at", return_tensors="pt")).last_hidden_state.mean(dim=1)
    torch.testing.assert_close(torch.tensor(encoder(["at", "about an aunt " * 99])[:1]), alone, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "content",
    [
        "word\tneighbors\ngood\tfine nice\n2\ttwo\nplot\tstory\n",
        "\ufeffgood\tfine\tnice\r\n\r\n2\ttwo\r\nplot\tstory",
        "good fine nice\n2 two\nplot story\n",
        'Word,Synonyms\ngood,"fine, nice"\n2,two\nplot,story\n',
    ],
)
def test_a_table_is_read_in_several_forms(tmp_path, content):
    (tmp_path / "table").write_bytes(content.encode())
    assert read_synonyms(tmp_path / "table") == {"good": ["fine", "nice"], "2": ["two"], "plot": ["story"]}


@pytest.mark.parametrize("title", ["English\tnearest", "My own table"])
def test_a_title_above_the_header_is_passed_over(tmp_path, title):
    (tmp_path / "table").write_text(f"{title}\nword\tneighbours\ngood\tfine\nword\tterm\n")
    assert read_synonyms(tmp_path / "table") == {"good": ["fine"], "word": ["term"]}


def test_a_file_of_vectors_is_told_from_a_table(tmp_path):
    (tmp_path / "vectors").write_text("3 2\ngood 1 0\nfine 0.9 1e-1\nbad -1 0\n")
    assert set(questions("good", textfooler(tmp_path / "vectors"))) == {"", "fine"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no neighbours"),
        ("a\nb\n", "no neighbours"),
        ('{"a": ["b"]}', "JSON"),
        ("My title\na\tb\nc\td", "line 1"),
        ("source\tcandidates\nword\tneighbours\na\tb", "line 2, may be a second header"),
        ("word\tsynonyms\tsource\na\tb\tweb\n", "column 'source'"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "table").write_text(content)
    with pytest.raises(ValueError, match=message):
        textfooler(tmp_path / "table")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"synonyms": ["good"]}, "must be a file"),
        ({"synonyms": {"good": "fine"}}, "must be a list"),
        ({"synonyms": {"good": [1, 2], "fine": [1]}}, "one size"),
        ({"synonyms": {"good": [1, 2]}, "hops": 2}, "hops is for a table"),
        ({"word_similarity": 2}, "from 0 to 1"),
        ({"part_of_speech": "nltk"}, "True, False or a function"),
        ({"part_of_speech": lambda words: ["X"]}, "a string for each"),
        ({"sentence_encoder": 3}, "name or folder"),
        ({"sentence_encoder": "/no/such/folder"}, "cannot load"),
        ({"sentence_encoder": lambda texts: [1.0]}, "a row for each"),
        ({"stop_words": "the"}, "must be a list"),
    ],
)
def test_bad_resources(options, message):
    with pytest.raises(ValueError, match=message):
        questions(f"good {LONG}", textfooler(**{"synonyms": SYNONYMS} | options))
