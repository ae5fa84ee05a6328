import copy
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import robustnlp as rn
from tests.reference.encoding import Lexicon
from tests.worlds import figure_two, random_text, random_world


@pytest.mark.parametrize("seed", range(100))
def test_encoding_equals_its_twin(seed):
    generator, weights, encoder, surface = random_world(seed)
    texts = [random_text(generator, weights, surface) for _ in range(8)]
    texts += surface.sample(texts, seed)
    twin = Lexicon(weights, encoder.surface)
    assert encoder.encode(texts) == [twin.encode(text, encoder.clusters(), encoder.case) for text in texts]


def test_english_as_it_comes(english):
    assert english.encode("the mvie was misreable") == english.encode("The movie was MISERABLE")
    assert english.encode("Misreable, 10/10 qzqzqzqzq!") == "miserable, 10/10 [MASK]!"
    assert english.encode("don’t") == english.encode("don't")
    assert "movie" in english.cluster("mvoie")
    assert english.cluster("movie")[0] == english.encode("movie")
    assert english.cluster("qzqzqzqzq") == []
    assert "wordfreq" in english.credit


def test_links_addresses_and_handles_come_through_whole(english):
    links = "@Some_User https://t.co/Xq7zzqj jo.qzx@mail.example"
    assert english.encode(f"misreable {links}") == f"miserable {links}"


def test_the_papers_preset():
    encoder = rn.Encoder.build({"great": 1}, preset="jones2020")
    assert (encoder.surface, encoder.gamma) == (rn.ED1("whitespace"), 0.3)
    assert encoder.encode("Graet great!") == "great [MASK]"


def test_kept_case_follows_the_outer_letters():
    encoder = rn.Encoder.build({"movie": 2, "i": 1, "état": 1}, case="keep")
    assert encoder.encode("movie Mvoie MxVIE mOVIe I Éxtat") == "movie Movie MOVIE movie I État"


def test_a_corpus_is_averaged_in():
    general = {"at": 90, "about": 10}
    encoder = rn.Encoder.build(general, corpus=iter(["Aunt aunt, aunt!", ("aunt", "zebra " + "x" * 500)]), gamma=1)
    assert encoder.clusters() == [["at"], ["aunt"], ["zebra"], ["about"]]
    assert encoder._stages.content.weights.tolist() == pytest.approx([0.9, 0.8, 0.2, 0.1])
    assert rn.Encoder.build(general, corpus=["aunt"], size=2, gamma=1).clusters() == [["aunt"], ["at"]]


def test_weights_that_differ_in_case_add_up():
    assert rn.Encoder.build(pd.Series({"At": 2, "at": 2, "aunt": 3}), gamma=0).clusters() == [["at", "aunt"]]


def test_someone_elses_clusters():
    encoder = rn.Encoder.from_clusters([["fine", "Good"], {"bad"}], {"good": 3, "fine": 2, "bad": 2, "film": 1})
    assert encoder.encode("fnie bad flim") == "good bad film"
    assert encoder.objective.fidelity == pytest.approx((5 - 13 / 5) / 8)


def test_shapes_are_kept():
    encoder = figure_two()
    assert encoder.encode([]) == []
    assert encoder.encode(["", ("aunt", "abrupt"), "\0😀"]) == ["", ("at", "about"), "\0😀"]
    assert encoder.encode(["aunt"] * 40_000) == ["at"] * 40_000
    assert encoder.encode("a" * 1_000_000 + " aunt") == "[MASK] at"


def test_explain_shows_each_words_fate():
    explanation = figure_two().explain("Abet abrpt zz")
    assert [(item.word, item.owner, item.output, item.cluster_size) for item in explanation] == [
        ("Abet", "abet", "at", 3),
        ("abrpt", "abrupt", "about", 2),
        ("zz", None, "[MASK]", 0),
    ]
    assert explanation[0].reach == ("at", "about")
    assert repr(explanation).splitlines()[1].split() == ["Abet", "abet", "at", "3", "about"]
    assert "<b>" not in rn.Encoder.build({"at": 1}, preset="jones2020").explain("<b>")._repr_html_()


def test_an_encoder_never_changes_and_pickles_by_content():
    encoder = figure_two()
    with pytest.raises(AttributeError):
        encoder.gamma = 0.5
    assert copy.deepcopy(encoder) is encoder
    assert pickle.loads(pickle.dumps(encoder)) == encoder != rn.Encoder.build({"at": 1})
    fresh = pickle.dumps(encoder)
    assert encoder.objective
    assert pickle.dumps(encoder) == fresh == pickle.dumps(figure_two())
    assert b"_encoder" not in fresh


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_dataloader_workers(english, start):
    from torch.utils.data import DataLoader

    texts = rn.ED1().sample(["the movie was miserable"] * 8, seed=0)
    loader = DataLoader(texts, batch_size=4, num_workers=1, collate_fn=english.encode, multiprocessing_context=start)
    assert [text for batch in loader for text in batch] == english.encode(texts)


def test_threads_share_an_encoder(english):
    texts = rn.ED1().sample(["the movie was miserable"] * 5000, seed=0)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(english.encode, [texts] * 4)) == [english.encode(texts)] * 4


@pytest.mark.usefixtures("no_garbage_collection")
def test_ctrl_c_stops_a_long_call_and_leaves_the_encoder_usable(english):
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        english.reach("miserable " * 5_000_000)  # Many minutes of work.
    assert english.encode("misreable") == "miserable"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": {}}, "empty"),
        *(
            ({"weights": {"ok": 1, "at": bad}}, "weight of 'at'")
            for bad in (0, -1, float("nan"), float("inf"), "3", None, 10**400)
        ),
        ({"weights": {"at": 1.7e308, "At": 1.7e308}}, "add up"),
        ({"weights": {None: 1}}, "not a text"),
        ({"weights": {"": 1}}, "not one word"),
        ({"weights": {"well-made": 1}}, "split='whitespace'"),
        ({"weights": {"a" * 129: 1}}, "limit of 128"),
        ({"weights": ["some text"]}, "corpus="),
        *(({"gamma": bad}, "gamma") for bad in (-0.1, 1.1, float("nan"), "0.3")),
        ({"size": 0}, "size"),
        ({"size": 10**8}, "at most 10,000,000"),
        ({"threads": 0}, "threads"),
        ({"corpus": ["fine", None]}, r"corpus\[1\] is None"),
        ({"corpus": "train.tsv"}, "corpus must be a list"),
        ({"corpus": ["123"]}, "no words"),
        ({"keep": "aunt"}, "keep must be a list"),
        ({"preset": "jones"}, "jones2020"),
        ({"surface": "ed1"}, "ED1"),
        ({"case": "upper"}, "case"),
        ({"language": "xx"}, "language"),
        ({"decoder": "magic"}, "decoder"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        rn.Encoder.build(**{"weights": {"at": 1}, **arguments})


@pytest.mark.parametrize(
    ("clusters", "message"),
    [([["at"], ["at"]], "two clusters"), ([["at", "aunt"]], "no weight"), (["at"], "must be a list")],
)
def test_bad_clusters_are_named(clusters, message):
    with pytest.raises(ValueError, match=message):
        rn.Encoder.from_clusters(clusters, {"at": 1})


@pytest.mark.parametrize("texts", [None, [None], [float("nan")], [("a", None)], [("a", "b", "c")], b"at"])
def test_what_is_not_text_is_refused(texts):
    with pytest.raises(ValueError, match="text"):
        figure_two().encode(texts)
