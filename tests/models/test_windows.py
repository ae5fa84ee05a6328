import json
import shutil
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustnlp as rn
import robustnlp.hf
from robustnlp.cli import main
from robustnlp.models._classifier import scorer_of
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import fickle_texts, figure_two

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

TEXTS = ["", "at", *fickle_texts(4, 11)]


def read_by_model(text, **options):
    read = []
    rn.Classifier(lambda windows: read.extend(windows) or np.zeros((len(windows), 2)), **options).scores([text])
    return read


def combined(rows, **options):
    """The scores and the answer for a text whose windows have these scores."""
    classifier = rn.Classifier(lambda words: [rows[int(word)] for word in words], window=1, **options)
    text = " ".join(map(str, range(len(rows))))
    return classifier.scores([text])[0].tolist(), classifier.predict([text]).tolist()[0]


def spam_filter(**options):
    return rn.Classifier(small_model(seed=1, id2label={0: "ham", 1: "spam"}), small_tokenizer(), **options)


def test_windows_are_few_and_even_and_a_short_text_is_read_as_it_is():
    assert sorted(read_by_model(" a b\nc  d e f\tg ", window=3)) == ["a b", "c  d", "e f\tg"]
    assert read_by_model(" a b\nc ", window=3) == [" a b\nc "]
    assert read_by_model("", window=3) == [""]
    assert np.array_equal(spam_filter(window=50).scores(TEXTS[:2]), spam_filter().scores(TEXTS[:2]))


@given(st.lists(st.tuples(st.sampled_from("w.-  \n\u2003"), st.integers(1, 300)), max_size=8), st.integers(1, 20))
def test_a_function_is_given_every_character_in_short_pieces(runs, window):
    letters = map(chr, range(0x4E00, 0x9FFF))  # All different, so that no piece is read once for two places.
    text = "".join(next(letters) if kind == "w" else kind for kind, count in runs for _ in range(count))
    pieces = read_by_model(text, window=window)
    assert set("".join(pieces).replace(" ", "")) >= set("".join(text.split()))
    assert all(len(piece.split()) <= window and len(piece) <= max(256, 16 * window) for piece in pieces)


@pytest.mark.parametrize(
    "text", ["ab" * 200 + "w", "!" * 500 + "w", "at,at-" * 40 + "w" + "-at" * 40, "about " * 7 + "w"]
)
def test_a_window_that_overflows_the_model_is_read_in_pieces(text):
    model, tokenizer, read = small_model(), small_tokenizer(), []
    model.register_forward_pre_hook(lambda _, __, fields: read.extend(fields["input_ids"].tolist()), with_kwargs=True)
    classifier = rn.Classifier(model.eval(), tokenizer, max_length=8, window=8)
    (example,) = rn.certify(classifier, [text], surface=rn.Substitutions({"b": ["a"]}), progress=False).examples
    assert not example.truncated
    assert max(map(len, read)) <= 8
    assert any("w" in tokenizer.decode(ids) for ids in read)


def test_a_character_that_cannot_fit_is_reported():
    classifier = rn.Classifier(small_model(), small_tokenizer("bytes"), max_length=3, window=2)
    result = rn.certify(classifier, ["a a a", "a a 語"], surface=rn.Substitutions({"b": ["a"]}), progress=False)
    assert [example.truncated for example in result.examples] == [False, True]


def test_each_window_is_decoded_without_the_others(decoder):
    weights = {"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1}
    encoder = rn.Encoder.build(weights, gamma=0, corpus=["aunt abet at about abrupt aunt"], decoder=decoder)
    windows = ["aunt abet", "at ,", "! abrupt"]
    assert set(read_by_model(" ".join(windows), encoder=encoder, window=2)) == set(encoder.encode(windows))


def test_obfuscations_are_undone_before_the_cut():
    encoder = rn.Encoder.build({"free": 5, "cash": 5, "now": 5}, surface=rn.Obfuscations())
    plain = read_by_model("free cash now free", encoder=encoder, window=2)
    assert read_by_model("f r 3 e c.a.$.h nooow fr ee", encoder=encoder, window=2) == plain
    assert len(plain) == 2
    assert rn.verify(spam_filter(encoder=encoder, window=2), ["free cash now free"])[0].covers_originals


def test_the_mean_is_of_the_scores():
    assert combined([[0, 1], [0, 1], [5, 0], [3, 2]]) == ([2, 1], 0)
    assert combined([[0.25, 0.75], [0.5, 0.5]], cutoff=0.7) == ([0.375, 0.625], 0)
    assert combined([[1, -3], [0, 1]], thresholds=0)[1] == [1, 0]
    with pytest.raises(ValueError, match="NaN"):
        combined([[0, 1], [np.nan, 0]])


def test_one_window_flags_a_text_whatever_the_others_say():
    assert combined([[900, 0], [0, 1], [np.nan, 0], [0, 2]], combine="max") == ([0, 2], 1)
    assert combined([[900, 0], [1, 0]], combine="max") == ([1, 0], 0)
    with pytest.raises(ValueError, match="NaN"):
        combined([[900, 0], [np.nan, 0]], combine="max")
    assert combined([[0, 9], [1, 0]], combine="max", flag=0)[1] == 0
    assert combined([[0.1], [0.7]], combine="max", cutoff=0.8) == ([0.7], 0)


def test_with_no_flag_raised_the_other_classes_go_by_their_means():
    rows = [[4, 5, -9], [4, -9, 6]]  # The flagged class has the highest mean, and wins no window.
    assert combined(rows, combine="max", flag=0) == ([-2.5, -2, -1.5], 2)
    scores, answer = combined([[0.5, 0.3, 0.2], [0, 0.2, 0.8]], combine="max", flag=0, cutoff=0.6)
    assert (scores, answer) == (pytest.approx([0.5, 1 / 6, 1 / 3]), 2)


def test_a_flag_that_no_window_raises_does_not_win_where_every_other_class_has_a_probability_of_0_somewhere():
    assert combined([[-5, -np.inf, 0], [-1, 0, -np.inf]], combine="max", flag=0) == ([-1, 0, -np.inf], 1)


@pytest.mark.parametrize("options", [{}, {"combine": "max", "flag": 2}])
def test_a_false_positive_rate_is_that_of_whole_texts(options):
    texts = fickle_texts(39, 12)
    classifier = rn.Classifier(small_model(num_labels=3), small_tokenizer(), window=3, **options)
    chosen = classifier.with_false_positive_rate(0.25, texts, flag=2)
    assert chosen.window == 3
    assert (chosen.predict(texts) == 2).sum() in (8, 9)  # Two texts may share their worst window.


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: spam_filter(window=0), "window must be a whole number"),
        (lambda: spam_filter(window=True), "window must be a whole number"),
        (lambda: spam_filter(combine="max"), "give window="),
        (lambda: spam_filter(window=3, combine="sum"), "combine must be one of"),
        (lambda: spam_filter(window=3, flag="spam"), "give cutoff="),
        (lambda: spam_filter(window=3, combine="max", flag="eggs"), "eggs"),
        (lambda: spam_filter(window=3, combine="max", thresholds=0.5), "in place of thresholds="),
        (
            lambda: spam_filter(window=3, combine="max", flag=1).with_false_positive_rate(0.5, TEXTS, flag=0),
            "windows flag",
        ),
        (lambda: rn.Classifier(len, classes=["a", "b", "c"], window=3, combine="max"), "name it with flag="),
        (lambda: combined([[1, 2, 3]], combine="max"), "name one of them as flag="),
        (lambda: spam_filter(window=3).predict([("a", "b")]), "single texts"),
        (lambda: rn.certify(spam_filter(window=3, encoder=figure_two()), [("a", "b")]), "single texts"),
        (lambda: rn.attack(spam_filter(window=3), [("a", "b")]), "single texts"),
        (lambda: rn.harden(spam_filter(window=3), TEXTS, [0, 1] * 3), "without window="),
    ],
)
def test_mistakes_are_named(use, message):
    with pytest.raises(ValueError, match=message):
        use()


def test_a_decoders_model_is_found_in_the_folder_and_outlives_a_save(tmp_path, masked_model):
    decoder = rn.NeuralDecoder(shutil.copytree(masked_model, tmp_path / "original"))
    classifier = spam_filter(encoder=rn.Encoder.build({"at": 4, "aunt": 3}, gamma=0, decoder=decoder), window=3)
    expected, folder = classifier.scores(TEXTS), tmp_path / "saved"
    classifier.save(folder)
    (tmp_path / "original").rename(folder / "decoder_model")
    rn.Classifier.from_pretrained(folder).save(folder)
    assert np.allclose(rn.Classifier.from_pretrained(folder).scores(TEXTS), expected, atol=1e-5)


def test_taking_the_tokenizer_out_warns():
    with pytest.warns(UserWarning, match="knows nothing of the classifier's windows"):
        assert spam_filter(window=3).tokenizer is not None


@pytest.mark.parametrize("job", [rn.certify, rn.attack])
def test_results_and_checkpoints_name_the_window(tmp_path, job):
    def run(**options):
        return job(spam_filter(encoder=figure_two(), **options), ["at"], checkpoint=tmp_path / "kept", progress=False)

    result = run(window=3, combine="max", flag="spam")
    assert "in windows of 3 words (any can flag 'spam')" in result.model
    result.save(tmp_path / "result.json")
    assert type(result).load(tmp_path / "result.json") == result == run(window=3, combine="max", flag="spam")
    for other in (
        {},
        {"window": 3},
        {"window": 4, "combine": "max", "flag": 1},
        {"window": 3, "combine": "max", "flag": 0},
    ):
        with pytest.raises(ValueError, match="whose window was different"):
            run(**other)


def test_the_command_line_takes_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    spam_filter(encoder=figure_two()).save("model")
    (tmp_path / "data.tsv").write_text("\n".join(["text", *TEXTS[1:]]))
    flags = ["--data", "data.tsv", "--json"]
    with warnings.catch_warnings(action="ignore"):
        windows = ["--window", "3", "--combine", "max", "--flag", "ham", "--save", "out"]
        assert main(["certify", "--model", "model", *flags, *windows]) == 0
        assert main(["attack", "--model", "out", *flags, "--max-queries", "5"]) == 0
    expected = spam_filter(encoder=figure_two(), window=3, combine="max", flag="ham")
    for line in capsys.readouterr().out.splitlines():
        assert json.loads(line)["model"].endswith(scorer_of(expected).name.partition(",")[2])
        assert [example["prediction"] for example in json.loads(line)["examples"]] == list(expected.predict(TEXTS[1:]))
