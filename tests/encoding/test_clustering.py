import itertools
import random

import pytest

import robustnlp as rn
from robustnlp.data._word_files import read_vectors, read_weights
from robustnlp.encoding._build import choose_reading
from robustnlp.encoding._lexicon import word_list
from tests.reference.encoding import Lexicon
from tests.reference.text import ed1
from tests.worlds import LETTERS, random_surface, random_weights

FIGURE_TWO = {"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1}


def neighbour_counts(encoder):
    return encoder._stages.native.survey(1)[0].tolist()


def test_the_papers_figure_two():
    encoder = rn.Encoder.build(FIGURE_TWO, surface=rn.ED1(split="whitespace"), gamma=0.3, decoder=None)
    assert encoder.clusters() == [["at", "aunt", "abet"], ["about", "abrupt"]]
    assert [word for word in FIGURE_TWO if encoder.reach(word).count > 1] == ["abet"]
    assert encoder.objective.value == pytest.approx(0.770026, abs=1e-6)
    assert neighbour_counts(encoder) == [2, 2, 2, 1, 3]
    apart = rn.Encoder.build(FIGURE_TWO, gamma=0.5)
    assert len(apart.clusters()) == 5
    assert apart.objective.value == pytest.approx(0.569620, abs=1e-6)


@pytest.mark.parametrize(
    ("size", "edges", "components", "clusters", "objective"),
    [
        (400, 152, None, 303, (0.751472,)),
        (2_000, 1_541, 1_205, 1_235, (0.78841, 0.27999, 1.00631)),
        (20_000, 51_438, 7_871, 8_770, (0.82971, 0.40027, 1.01376)),
        (82_834, 351_823, 29_504, 34_356, (0.83601, 0.41654, 1.01578)),
    ],
)
def test_known_answers_on_symspells_words(shared_data, size, edges, components, clusters, objective):
    weights, surface = read_weights(shared_data / "lexicon/unigrams_symspell.tsv"), rn.ED1("whitespace")
    encoder = rn.Encoder.build(weights, size=size, surface=surface)
    assert sum(neighbour_counts(encoder)) == 2 * edges
    assert len(encoder.clusters()) == clusters
    assert tuple(vars(encoder.objective).values())[: len(objective)] == pytest.approx(objective, abs=1e-5)
    assert components in (None, len(rn.Encoder.build(weights, size=size, surface=surface, gamma=0).clusters()))


def test_known_answers_on_english():
    """They are for wordfreq's words of plain letters."""
    words, _ = word_list(choose_reading(None))
    english = rn.Encoder.build(words, decoder=None)
    assert english.size == 100_000
    assert sum(neighbour_counts(english)) == 2 * 822_098
    assert len(english.clusters()) == pytest.approx(30_900, abs=50)
    assert len(rn.Encoder.build(words, gamma=0, decoder=None).clusters()) == 26_582


def test_any_number_of_threads_gives_the_same_encoder(english):
    assert rn.Encoder.build(threads=1) == rn.Encoder.build(threads=7) == english


@pytest.mark.parametrize("seed", range(150))
def test_graph_owners_and_clusters_equal_their_twins(seed):
    generator = random.Random(seed)
    weights, surface = random_weights(generator, most=40), random_surface(generator)
    if seed % 2:  # One crowded bucket.
        weights = {f"a{word[:4].strip(chr(39))}a": weight for word, weight in list(weights.items())[:18]}
    gamma = generator.choice([0, 0.1, 0.3, 0.45, 0.7, 1])
    keep = generator.sample(sorted(weights), min(len(weights), generator.choice([0, 0, 2])))
    twin, encoder = Lexicon(weights, surface), rn.Encoder.build(weights, surface=surface, gamma=gamma, keep=keep)

    assert neighbour_counts(encoder) == [len(twin.neighbours(word)) for word in twin.ranked]
    assert encoder.clusters() == twin.agglomerate(gamma, keep)
    assert rn.Encoder.build(weights, surface=surface, gamma=0).clusters() == twin.components()

    total = sum(weights.values())
    assert encoder.objective.fidelity == pytest.approx(twin.fidelity(encoder.clusters()) / total)
    assert encoder.objective.stability == pytest.approx(
        sum(w * encoder.reach(x).count for x, w in weights.items()) / total
    )

    short = ("".join(letters) for length in range(5) for letters in itertools.product(LETTERS + "'", repeat=length))
    near = (typo for word in twin.ranked for typo in ed1(word, LETTERS + "é'") | twin.typos[word])
    for string in {*short, *near}:
        rank = encoder._stages.lexicon.owner(string)
        assert (None if rank is None else twin.ranked[rank]) == twin.owner(string), string


@pytest.mark.parametrize("seed", range(40))
def test_clusters_from_word_vectors_equal_their_twins(seed):
    generator = random.Random(seed)
    weights = {f"a{word[:3].strip(chr(39))}a": generator.uniform(1, 9) for word in random_weights(generator, most=14)}
    vectors = {word: [generator.gauss(1, 1) for _ in range(3)] for word in list(weights)[: generator.choice([3, 99])]}
    surface, gamma = rn.ED1(alphabet="ab"), generator.choice([0.5, 0.7, 0.9])
    encoder = rn.Encoder.build(weights, surface=surface, gamma=gamma, vectors=vectors, decoder=None)
    assert encoder.clusters() == Lexicon(weights, surface, vectors).agglomerate(gamma)


def test_words_with_like_vectors_merge_more_readily(tmp_path):
    (tmp_path / "vectors").write_text("4 2\nat 1 0\naunt 2 0.1\nabout -1 0\nabet 0 0\n")
    assert len(rn.Encoder.build(FIGURE_TWO, gamma=0.5).clusters()) == 5
    encoder = rn.Encoder.build(FIGURE_TWO, gamma=0.5, vectors=read_vectors(tmp_path / "vectors"))
    assert encoder.cluster("at") == ["at", "aunt"]


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([[1.0]], "must map words"),
        ({"At": [1.0]}, "none for any word"),
        ({"at": [1.0], "aunt": [1.0, 2.0]}, "has 2 numbers"),
        ({"at": [float("nan")]}, "finite"),
        ({"at": "one"}, "finite"),
    ],
)
def test_bad_vectors_are_named(vectors, message):
    with pytest.raises(ValueError, match=message):
        rn.Encoder.build(FIGURE_TWO, vectors=vectors)


def test_a_kept_word_heads_its_cluster_and_joins_the_lexicon():
    assert rn.Encoder.build(FIGURE_TWO, decoder=None).encode("aunt") == "at"
    for gamma in (0, 0.3):
        encoder = rn.Encoder.build(FIGURE_TWO, keep=["Aunt", "ant"], gamma=gamma)
        assert encoder.encode("aunt ant at") == "aunt ant at"


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e306])
def test_the_scale_of_the_weights_does_not_matter(scale):
    encoder = rn.Encoder.build({word: weight * scale for word, weight in FIGURE_TWO.items()})
    assert encoder.objective.value == pytest.approx(0.770026, abs=1e-6)


def test_weights_far_apart_still_cluster():
    encoder = rn.Encoder.build({"at": 1e300, "aunt": 1e-300, "abet": 1e-300})
    assert encoder.clusters() == [["at", "abet", "aunt"]]
    assert encoder.objective.value == pytest.approx(0.7)
