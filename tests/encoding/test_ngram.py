import dataclasses
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import robustnlp as rn
from robustnlp.encoding import _encoder_file
from tests.reference.decoding import Bigrams
from tests.worlds import ByNeighbours

_COMMON = "the true tree to two too of off for from form film at about act but best bat boat is its as a i in on one"
WORDS = _COMMON.split()
FIXTURE = Path(__file__).parents[1] / "fixtures" / "encoder-v1-ngram.bin"
CORPUS = ["The best film.", "But the film is from the boat, at best", "the best of the form"]


def sentence(generator, words, longest):
    gaps = [" "] * 6 + [", ", "-", "! "]
    return "".join(generator.choice(words) + generator.choice(gaps) for _ in range(generator.randint(1, longest)))


def small(**options):
    return rn.Encoder.build(
        {word: 100 - rank for rank, word in enumerate(WORDS)},
        **{"corpus": CORPUS, "gamma": 0, "confidence": 0, **options},
    )


@pytest.mark.parametrize("seed", range(60))
def test_words_and_probabilities_equal_those_of_trying_every_sequence(seed):
    generator = random.Random(seed)
    weights = {word: generator.randint(1, 1000) for word in WORDS}
    corpus = list(
        {sentence(generator, WORDS[: generator.choice([6, 99])], 12) for _ in range(generator.choice([0, 3, 40]))}
    )
    corpus = list({" ".join(text.split()): text for text in sorted(corpus)}.values())
    surface = rn.ED1(generator.choice(["words", "words", "whitespace"]))
    encoder = rn.Encoder.build(weights, corpus=corpus or None, surface=surface, gamma=generator.choice([0, 0.2]))
    twin = Bigrams(encoder, {word: weight / sum(weights.values()) for word, weight in weights.items()}, corpus)
    without = generator.choice(corpus) if corpus and seed % 2 else ""
    twin.counts -= twin.pairs_of([without] if without else [])
    decoding = encoder._stages.decoding("qq")
    for _ in range(5):
        encoding = encoder._stages.undecoded(sentence(generator, [*WORDS, "zzzzzz"], 4), "qq")
        if "qq" in encoding and surface.split == "whitespace" and "qq" not in encoding.split():
            continue
        sequences = twin.sequences(encoding)
        (block,) = decoding.blocks(encoding, without)
        assert "".join(piece.options[0] for piece in block) == encoding
        likeliest = (max(zip(p.probabilities, p.options, strict=True), key=lambda pair: pair[0]) for p in block)
        written = "".join(word if chance >= (0.5 if corpus else 0) else "qq" for chance, word in likeliest)
        assert decoding.inputs([encoding], without=[without]) == [written]
        places = [
            place for place, token in enumerate(twin.tokens(encoding)) if len(twin.candidates.get(token, "x")) > 1
        ]
        for place, piece in zip(places, [piece for piece in block if len(piece.options) > 1], strict=True):
            expected = [sum(p for words, p in sequences.items() if words[place] == word) for word in piece.options]
            assert piece.probabilities == pytest.approx(expected, rel=1e-4)


def test_the_default_gets_words_back_with_no_corpus(english):
    text = "one of the best films of the year"
    assert english.decoder == "ngram"
    assert english.encode(text) == english.encode("one of the bset flims of the yaer") == text
    assert english._stages.undecoded(text, "[MASK]") != text
    assert rn.Encoder.build({"at": 1}, preset="jones2020").decoder is None
    assert rn.Encoder.build({"at": 1}, preset="jones2020", decoder="ngram").decoder == "ngram"


def test_case_punctuation_links_and_unknown_words_come_through():
    text = "The BEST Film, www.the.org @but  zzzz\n"
    assert small(case="keep").encode(text) == "The BEST Film, www.the.org @but  [MASK]\n"
    assert small().encode(["", " ", "!"]) == ["", " ", "!"]
    masked = rn.Encoder.build({"mark": 9, "mask": 1, "at": 1}, gamma=0)
    assert masked.encode("zzzz mask") == "[MASK] mark"


def test_a_doubtful_word_is_written_as_unknown_and_a_kept_one_as_itself():
    weights = {"bat": 5, "bet": 4, "bit": 4, "a": 1}
    assert rn.Encoder.build(weights, gamma=0).encode("bet") == "bat"
    doubting = rn.Encoder.build(weights, gamma=0, confidence=0.5)
    assert doubting.encode("bet") == doubting.explain("bet")[0].output == "[MASK]"
    kept = rn.Encoder.build(weights, gamma=0, keep=["bat"], corpus=["a bit, a bit", "bat " * 9], confidence=1)
    assert kept.cluster("bit")[0] == "bat"
    assert pickle.loads(pickle.dumps(kept)).encode("a bat a bit") == "a bat a bat"


def test_only_a_clusters_sixteen_best_words_are_candidates():
    words = [f"a{letter}a" for letter in "bcdefghijklmnopqrstu"]
    encoder = rn.Encoder.build(
        {word: 99 - rank for rank, word in enumerate(words)}, corpus=["aua aua"], gamma=0, size=20
    )
    ((piece,),) = encoder._stages.decoding("?").blocks(encoder._stages.undecoded("aua", "?"))
    assert list(piece.options) == encoder.clusters()[0][:16]


@pytest.mark.parametrize("decoder", ["ngram", ByNeighbours()])
def test_a_block_does_not_depend_on_what_follows_it(decoder):
    generator, encoder = random.Random(0), small(decoder=decoder)
    for _ in range(50):
        head = " ".join(generator.choices(WORDS, k=64))
        outputs = encoder.encode([f"{head} {sentence(generator, WORDS, 90)}" for _ in range(8)])
        assert len({tuple(output.split()[:64]) for output in outputs}) == 1
    assert [encoder._stages.decoding("?").end_of_block("a " * 200, at) for at in (0, 1, 128, 129, 999)] == [
        128,  # The other text of a pair reads all of the first block.
        128,
        128,
        256,
        400,
    ]


def test_a_long_text_without_spaces_does_not_underflow():
    assert small().encode("the-best-film." * 20_000) == "the-best-film." * 20_000


def test_a_training_text_is_decoded_without_its_own_counts_however_often_it_occurs():
    text = "a boat form a boat form"
    encoder = small(corpus=[*CORPUS, text, text.upper(), text + " "])
    encoding = encoder._stages.undecoded(text, "?")
    assert encoder.encode(text) == text
    assert encoder._stages.decode_unseen([encoding], "?", [text]) != [text]
    assert encoder._stages.decode_unseen([encoding], "?", ["a boat from"]) == [text], "a text that was never counted"
    ((first, second),) = encoder._stages.decode_unseen([(encoding, encoding)], "?", [(text, "new")])
    assert first == second != text, "a pair's texts are decoded together, so both go without the counts"


def test_reach_and_explain_show_decoded_words():
    encoder = small(gamma=0.45)
    reach = encoder.reach("the best film")
    assert next(iter(reach)) == encoder.encode("the best film")
    assert all(encoder.encode(member.spelling) == member.encoding for member in reach.members())
    assert [word.output for word in small().explain("the bset zzzz, film")] == small().encode(
        "the bset zzzz, film"
    ).replace(",", "").split()


def test_certify_warns_of_texts_that_were_in_the_corpus(tmp_path):
    small(decoder=None).save(tmp_path / "encoder")
    classifier = rn.Classifier(
        lambda texts: [[len(text) % 2, 0.5] for text in texts], encoder=rn.Encoder.load(tmp_path / "encoder")
    )
    with pytest.warns(UserWarning, match="1 of the 2 texts were in the encoder's corpus"):
        assert rn.certify(classifier, ["the  BEST film.", "a boat"], progress=False).warnings
    assert not any("corpus" in doubt for doubt in rn.certify(classifier, ["the best form"], progress=False).warnings)


def test_a_version_1_file_gives_the_output_that_it_always_gave():
    encoder = rn.Encoder.load(FIXTURE)
    assert encoder.encode("its bat as one") == "is [MASK] as one"
    rest = " ," * 54 + " but the best of the form"
    assert (
        encoder.encode(f"The bset flim is form the baot, zzzz{rest}") == f"The best film is from the best, [MASK]{rest}"
    )
    assert encoder._stages.was_in_corpus(CORPUS[0])


def bigrams_with(column, value):
    bigrams = small()._stages.content.counts.bigrams.reshape(-1, 4).copy()
    bigrams[0, column] = value
    return {"bigrams": bigrams.ravel()}


@pytest.mark.parametrize(
    "change",
    [
        bigrams_with(0, 99),
        bigrams_with(1, 2**32 - 1),
        bigrams_with(3, 0x7FC00000),
        bigrams_with(3, 0xBF800000),
        {"bigrams": np.array([1, 1, 1, 0] * 2)},
        {"bigrams": np.array([1, 1, 1])},
        {"priors": np.full(len(WORDS), np.nan)},
        {"priors": np.ones(3)},
        {"smoothing": small()._stages.content.counts.smoothing._replace(corpus_strength=0.0)},
        {"smoothing": small()._stages.content.counts.smoothing._replace(discount="1")},
    ],
)
def test_a_right_checksum_does_not_excuse_wrong_counts(tmp_path, change):
    content = small()._stages.content
    (tmp_path / "encoder").write_bytes(
        _encoder_file.to_bytes(dataclasses.replace(content, counts=dataclasses.replace(content.counts, **change)))
    )
    with pytest.raises(ValueError, match=r"malformed|each word"):
        rn.Encoder.load(tmp_path / "encoder")


def test_a_decoder_of_your_own_pickles_but_is_not_saved(tmp_path):
    encoder = small(decoder=ByNeighbours())
    copy = pickle.loads(pickle.dumps(encoder))
    assert copy == encoder != small()
    assert copy.encode(CORPUS) == encoder.encode(CORPUS) != small().encode(CORPUS)
    with pytest.raises(ValueError, match="holds no code"):
        encoder.save(tmp_path / "encoder")
    with pytest.raises(ValueError, match="leave checkpoint= out"):
        rn.certify(rn.Classifier(len, encoder=encoder), CORPUS, checkpoint=tmp_path / "checkpoint")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("answer", [None, [], [0, 0], [99], [-1], ["the"], [0.0]])
def test_a_wrong_answer_from_a_decoder_is_named(answer):
    class Wrong(rn.Decoder):
        def choose(self, pieces):
            return answer

    with pytest.raises(ValueError, match=r"Wrong\.choose must return the index"):
        small(decoder=Wrong()).encode("the")


def test_a_random_decoder_gets_no_certificate():
    class Fickle(rn.Decoder):
        generator = random.Random(0)

        def choose(self, pieces):
            return [self.generator.randrange(len(piece.options)) for piece in pieces]

    classifier = rn.Classifier(lambda texts: [[1, 0]] * len(texts), encoder=small(decoder=Fickle()))
    with pytest.warns(UserWarning, match="."):
        assert rn.certify(classifier, ["the film from the best boat"], progress=False).certified_accuracy == 0


def test_an_unknown_decoder_is_refused():
    with pytest.raises(ValueError, match=r"no decoder 'bert'.*NeuralDecoder"):
        small(decoder="bert")
