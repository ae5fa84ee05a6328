"""A pair's texts are decoded together, on every path, and a typo in one that changes the other is covered."""

import csv
import dataclasses
import itertools
import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.encoding import _encoder_file
from tests.models.test_truncation import cheapest_requests
from tests.reference.text import attacks
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import random_model

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)", "ignore:.*encoder's corpus")
WEIGHTS = {"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1, "wa": 9, "wwwwa": 1, "wwa": 8, "wwwa": 2, "b": 9}
CORPUS = [*(f"b aunt {n}" for n in range(9)), *(f"{n} at wa" for n in range(5)), "abrupt about aunt at wwwa wa"]
PAIR = ("b at", "7 at wa")


def build(**options):
    return rn.Encoder.build(WEIGHTS, corpus=CORPUS, **{"gamma": 0.1, "surface": rn.ED1(alphabet="bu")} | options)


def sentence(generator, most):
    return " ".join(generator.choices([*WEIGHTS, ",", "zz"], k=generator.randint(0, most)))


def pooled(decoding, pair):
    """The slow twin of csrc/core/decoding/pairs.c. Yields the two texts."""
    texts = [decoding.blocks(encoding) for encoding in pair]
    firsts = [text[0] if text else () for text in texts]
    for text, other in zip(texts, reversed(firsts), strict=True):
        words = []
        for piece in itertools.chain.from_iterable(text):
            is_shared = any(found.options == piece.options for found in other)
            places = [found for found in itertools.chain(*firsts) if found.options == piece.options]
            rows = [found.probabilities for found in (places if is_shared else [piece])]
            chances = [sum(column) for column in zip(*rows, strict=True)]
            words.append(piece.options[chances.index(max(chances))])
        yield "".join(words)


def test_a_shared_cluster_gets_the_mean_of_its_probabilities():
    encoder, generator = build(), random.Random(0)
    pairs = [(sentence(generator, most), sentence(generator, 8)) for most in [8, 8, 150] * 30]
    decoding, encodings = encoder._stages.decoding("[MASK]"), encoder._stages.undecoded(pairs, "[MASK]")
    assert encoder.encode(pairs) == [tuple(pooled(decoding, pair)) for pair in encodings]
    assert encoder.encode([pair[::-1] for pair in pairs]) == [pair[::-1] for pair in encoder.encode(pairs)]


def test_a_shared_word_comes_out_as_one_word(decoder):
    encoder, generator, differed = build(decoder=decoder, confidence=0), random.Random(1), 0
    for _ in range(15):
        pair = f"{sentence(generator, 3)} b aunt", f"aunt wa {sentence(generator, 3)}"
        ((first, second),), apart = encoder.encode([pair]), encoder.encode(list(pair))
        assert first.split()[-1] == second.split()[0]
        differed += apart[0].split()[-1] != apart[1].split()[0]
    assert differed


def test_batch_mates_and_their_shapes_do_not_matter(decoder):
    encoder, items = build(decoder=decoder), [PAIR, "b at", ("", "at"), ("", ""), "", PAIR[::-1]]
    for training in (False, True):
        alone = [encoder.encode([item], for_training=training)[0] for item in items]
        assert encoder.encode(items, for_training=training) == alone


def test_a_pair_hides_no_word_unless_a_confidence_was_given():
    assert "[MASK]" not in str(build().encode([("wwa", "about abet")]))
    assert build(confidence=1).encode([("at", "at")]) == [("[MASK]", "[MASK]")]


def test_the_file_says_which_way_it_decodes(tmp_path):
    together = build(confidence=0)
    content = together._stages.content
    older = dataclasses.replace(content, counts=dataclasses.replace(content.counts, pair_confidence=None))
    (tmp_path / "older").write_bytes(data := _encoder_file.to_bytes(older))
    together.save(tmp_path / "newer")
    assert _encoder_file.CONTAINER.version_of(data) == 1
    assert rn.Encoder.load(tmp_path / "older").encode([PAIR]) == [("b aunt", "7 at wa")]
    assert rn.Encoder.load(tmp_path / "newer").encode([PAIR]) == together.encode([PAIR]) != [("b aunt", "7 at wa")]


def test_training_leaves_out_the_counts_of_both_texts():
    weights, pair = {"at": 40, "aunt": 39, "b": 9, "c": 9}, ("b aunt", "aunt c")
    encoder = rn.Encoder.build(weights, language="de", corpus=[pair, "at", "b c"], gamma=0)
    assert encoder.encode([pair]) == [pair]
    assert encoder.encode([pair], for_training=True) == [("b at", "at c")]
    tokenizer = small_tokenizer()
    batch = rn.WorstCase(encoder, samples=1).collator(tokenizer)([(pair, 0)])
    assert batch["input_ids"].tolist() == tokenizer(["b at"], ["at c"])["input_ids"]


def test_the_defended_tokenizer_gives_the_ids_that_predict_does(decoder):
    encoder, plain, generator = build(decoder=decoder), small_tokenizer(), random.Random(2)
    pairs = [PAIR, ("at", ""), *((sentence(generator, 5), sentence(generator, 5)) for _ in range(8))]
    model, given = small_model(), []
    model.register_forward_pre_hook(lambda _, __, named: given.extend(named["input_ids"].tolist()), with_kwargs=True)
    classifier = rn.Classifier(model, plain, encoder=encoder)
    for pair in pairs:
        classifier.predict([pair])
        defended = classifier.tokenizer
        assert defended(*pair)["input_ids"] == given[-1]
        assert defended([pair[0]], [pair[1]])["input_ids"] == defended([pair])["input_ids"] == [given[-1]]
    with pytest.raises(ValueError, match="as many of each"):
        defended(["at"], ["at", "wa"])


def test_verdicts_agree_with_trying_every_attack_on_both_texts(decoder):
    encoder, generator, verdicts = build(decoder=decoder), random.Random(3), Counter()
    for seed in range(16):
        pair = tuple(" ".join(generator.choices(["at", "abet", "b", "wwa"], k=k)) for k in (2, 1))
        model = (random_model(seed, 2, 0.5),) if seed % 2 else (small_model(seed=seed), small_tokenizer())
        classifier = rn.Classifier(*model, encoder=encoder, max_length=None if seed % 2 else 7)
        budget = generator.choice([None, 1, 2])
        typed = [text for text, cost in attacks(pair, encoder.surface).items() if cost <= (budget or cost)]
        served = list(dict(zip(encoder._stages.undecoded(typed, "?"), typed, strict=True)).values())
        is_robust = len(set(classifier.predict(served))) == 1
        (example,) = rn.certify(classifier, [pair], budget=budget, progress=False).examples
        assert example.verdict == ("certified" if is_robust else "broken")
        (answer,) = rn.verify(classifier, [pair], budget=budget)
        assert answer.certified == is_robust or (answer.reason in ("truncated", "unread") and not answer.certified)
        verdicts[example.verdict] += 1
    assert min(verdicts["certified"], verdicts["broken"]) >= 2


def test_a_typo_past_the_cut_of_one_text_that_changes_the_other_is_tried(decoder):
    """Words that a typo can change stand past the cut, on both sides of the first block's end."""
    encoder, tokenizer, shortened, crossed = build(decoder=decoder), small_tokenizer(), 0, 0
    classifier = rn.Classifier(small_model(), tokenizer, encoder=encoder, max_length=15)
    for seed in range(12):
        generator = random.Random(seed)
        words = generator.choices([",", "7"], k=75)
        for place in (generator.randrange(30, 63), generator.choice([63, 64]), 70):
            words[place - 1 : place + 1] = "b", "abet"
        pair = ("7 at wa", " ".join(words))[:: generator.choice([1, -1])]
        whole = encoder._stages.reach(pair, None, encoder.surface, "<mask>")
        visible = classifier._scorer.backend.visible(whole)
        assert cheapest_requests(classifier, visible) == cheapest_requests(classifier, whole), seed
        shortened += visible.count < whole.count
        short = pair.index("7 at wa")
        unchanged = [member for member, _, _ in whole.choices() if member[short] == whole.clean[short]]
        crossed += len({member[short] for member in encoder._stages.decode(unchanged, "<mask>")}) > 1
    assert shortened > 6
    assert crossed


def test_an_attack_is_judged_on_the_pair_as_it_is_served():
    encoder = build()
    (clean,) = encoder.encode([("7 at wa", "b abet")])
    classifier = rn.Classifier(lambda pairs: [[1, 0] if a == clean[0] else [0, 1] for a, _ in pairs], encoder=encoder)
    (example,) = rn.attack(classifier, [("7 at wa", "b abet")], progress=False).examples
    assert example.outcome == "success"
    assert encoder.encode([example.counterexample])[0][0] != clean[0]


@pytest.mark.filterwarnings("ignore:.*have an empty text")
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet"])
def test_the_command_encodes_a_row_as_the_pair_that_is_certified(suffix, tmp_path):
    """Alone, `wwa about abet` has a doubtful word, which a pair does not hide."""
    encoder, source, output = build(), tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}"
    encoder.save(tmp_path / "encoder")
    pairs = [PAIR, *(("wwa about abet", other) for other in ("", None, "7" if suffix == "parquet" else 7))]
    rows = [{"sentence2": second, "sentence1": first, "label": 0} for first, second in pairs]
    if suffix == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), source)
    elif suffix == "csv":
        with source.open("w", newline="") as stream:
            csv.writer(stream).writerows([rows[0], *(row.values() for row in rows)])
    elif suffix == "json":
        source.write_text(json.dumps({name: {n: row[name] for n, row in enumerate(rows)} for name in rows[0]}))
    else:
        source.write_text("\n".join(map(json.dumps, rows)))
    main(["encode", "--encoder", str(tmp_path / "encoder"), "--data", str(source), "--output", str(output)])
    typed, written = (list(rn.read_data(path)[0]) for path in (source, output))
    assert written == encoder.encode(typed)
    assert all(pair != tuple(encoder.encode(list(texts))) for pair, texts in zip(written, typed, strict=True))
