import collections
import itertools
from pathlib import Path
from random import Random

import pytest
import torch

import robustnlp as rn
from robustnlp.baselines import _scrnn, _scrnn_network
from robustnlp.baselines._scrnn_network import Network, noised

FIXTURE = Path(__file__).parents[1] / "fixtures" / "scrnn-v1.safetensors"
COMMON, RARE = ("the", "movie", "was", "wonderful"), ("zebra", "quick", "jumps", "pixel")
CORPUS = [
    " ".join([*words[:at], RARE[(at + number) % 4], *words[at:]])
    for number, words in enumerate(itertools.permutations(COMMON))
    for at in range(5)
]
QUICK = {"epochs": 6, "learning_rate": 0.02, "batch_size": 16, "progress": False}


@pytest.fixture(scope="module")
def scrnn():
    return rn.ScRNN.train(CORPUS, size=4, **QUICK)


@pytest.fixture(scope="module")
def with_background(scrnn):
    return scrnn.with_backoff("background", rn.ScRNN.train([text.replace("pixel", "") for text in CORPUS], **QUICK))


def test_it_learns_to_correct_and_keeps_the_spaces(scrnn):
    assert scrnn(" The moive  wsas\twonderfl") == " the movie  was\twonderful"
    assert scrnn([("the mvie", "was wondeful"), "", ("", "the")]) == [("the movie", "was wonderful"), "", ("", "the")]
    assert scrnn([]) == []


def test_the_three_backoffs(scrnn, with_background):
    text = "the zerba moive"
    assert scrnn(text) == "the a movie"
    assert scrnn.with_backoff("pass-through")(text) == "the zerba movie"
    assert with_background(text) == "the zebra movie"
    assert scrnn.with_backoff("background", scrnn)(text) == "the zerba movie"


def test_a_token_is_its_ends_and_a_count_of_the_rest():
    rows = Network("abc", ["a"], 2).features(["abbca", "c", "?a?"]).tolist()
    assert rows == [[1, 0, 0, 0, 2, 1, 1, 0, 0], [0, 0, 1, 0, 0, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0, 0, 0, 0]]


def test_inner_order_changes_neither_input_nor_output(scrnn):
    surface, text = rn.Permutation("whitespace"), "the wonderful unheard-of movie jumps"
    shuffled = surface.sample([text] * 30, seed=0)
    features = scrnn._content.networks[0].features
    assert all(torch.equal(features(text.split()), features(other.split())) for other in shuffled)
    assert set(scrnn(shuffled)) == {scrnn(text)}
    classifier = rn.Classifier(lambda texts: [[0.5, "wonderful" in text] for text in texts], corrector=scrnn)
    assert rn.attack(classifier, [text], [1], rn.BeamSearch(surface), progress=False).attacked_accuracy == 1


def test_batch_mates_do_not_matter(scrnn):
    texts = [*rn.ED1().sample(CORPUS[:9], seed=0), "x", "the movie " * 1500, "was"]
    assert scrnn(texts) == [scrnn(text) for text in texts]


def test_the_noise_is_the_papers():
    random = Random(0)
    typos = collections.Counter(noised("1s345", random) for _ in range(4000))
    assert {typo for typo in typos if len(typo) == 5} == {"1s345", "13s45", "1s435", *(f"1{k}345" for k in "wxad")}
    assert {typo for typo in typos if len(typo) == 4} == {"1345", "1s45", "1s35"}
    assert all(typo[0] + typo[-1] == "15" for typo in typos)
    assert 900 < sum(count for typo, count in typos.items() if len(typo) == 6) < 1100
    assert {noised("at", random) for _ in range(50)} == {"at"}
    assert {len(noised("word", random)) for _ in range(50)} == {4, 5}


def test_held_out_sentences_are_never_trained_on():
    training, held_out = _scrnn_network._split([text.split() for text in CORPUS * 2], 0)
    assert (len(training), len(held_out)) == (216, 12)
    assert not set(map(tuple, training)) & set(map(tuple, held_out))


def test_the_best_epoch_is_kept_and_patience_ends_training(monkeypatch):
    def trained(rates, **options):
        scripted = iter(rates)
        monkeypatch.setattr(_scrnn_network, "_error_rate", lambda *_: next(scripted))
        return rn.ScRNN.train(CORPUS[:9], progress=False, **options)._content

    state = torch.get_rng_state()
    stopped, short = trained([0.5, 0.2, 0.2, 0.3, 0.1], patience=2), trained([0.5, 0.2], epochs=2)
    assert stopped.error_rates == (0.5, 0.2, 0.2, 0.3)
    assert torch.equal(stopped.networks[0].output.weight, short.networks[0].output.weight)
    assert torch.equal(state, torch.get_rng_state())


def test_saving_keeps_the_backoff_and_the_background(with_background, tmp_path):
    with_background.save(tmp_path / "scrnn")
    loaded, texts = rn.ScRNN.load(tmp_path / "scrnn"), rn.ED1().sample(CORPUS, seed=0)
    assert (loaded(texts), repr(loaded)) == (with_background(texts), repr(with_background))
    assert (loaded.backoff, loaded.error_rates) == ("background", with_background.error_rates)


def test_format_1_still_loads():
    assert rn.ScRNN.load(FIXTURE)("abba bxb") == "aba bab"


def test_damaged_and_newer_files_are_refused(scrnn, tmp_path, monkeypatch):
    whole, path = FIXTURE.read_bytes(), tmp_path / "scrnn"
    for content in (b"", b"text", whole[:-4], whole[:-4] + b"\1\2\3\4", whole.replace(b"bab", b"bob")):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged"):
            rn.ScRNN.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(_scrnn, "_VERSION", 2)
        scrnn.save(path)
    with pytest.raises(ValueError, match="upgrade"):
        rn.ScRNN.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"texts": ["same", "Same", ""]}, "two different texts"),
        ({"backoff": "none"}, "must be one of"),
        ({"backoff": "background"}, "go together"),
        ({"background": "wikipedia"}, "must be an ScRNN"),
        ({"epochs": 0}, "epochs"),
        ({"learning_rate": 0}, "learning_rate"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        rn.ScRNN.train(**{"texts": CORPUS} | change)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_copy_on_a_gpu_corrects_and_saves_alike(with_background, tmp_path):
    moved, texts = with_background.to("cuda"), ["the zerba moive", ("was wondeful", "")]
    assert moved(texts) == with_background(texts) == ["the zebra movie", ("was wonderful", "")]
    moved.save(tmp_path / "scrnn")
    assert repr(rn.ScRNN.load(tmp_path / "scrnn")) == repr(with_background)
