import copy
import pickle

import datasets
import numpy as np
import pytest
import torch
import transformers
from datasets.fingerprint import Hasher

import robustnlp as rn
from robustnlp.hf import DefendedTokenizer, defend
from tests.models.families import (
    FAMILIES,
    PAIRS,
    POSITIONS,
    TEXTS,
    make_classifier,
    make_model,
    make_tokenizer,
    small_encoder,
)

TYPED = "The mvoie zzyzx"
UNKNOWN = {"roberta": "<mask>", "xlm-roberta": "<mask>", "gpt2": "<|endoftext|>"}


@pytest.fixture
def defended():
    return defend(make_tokenizer("bert"), small_encoder())


def pipeline_logits(model, tokenizer, inputs, **options):
    pipeline = transformers.pipeline("text-classification", model=model, tokenizer=tokenizer, device="cpu")
    inputs = [item if isinstance(item, str) else {"text": item[0], "text_pair": item[1]} for item in inputs]
    rows = pipeline(inputs, top_k=None, function_to_apply="none", **options)
    return np.array([[entry["score"] for entry in sorted(row, key=lambda entry: entry["label"])] for row in rows])


@pytest.mark.parametrize("family", FAMILIES)
def test_every_way_to_tokens_encodes_exactly_once(family):
    plain = make_tokenizer(family)
    defended = defend(plain, small_encoder())
    once = f"the movie {UNKNOWN.get(family, '[MASK]')}"
    twice = small_encoder()._stages.encode(once, UNKNOWN.get(family, "[MASK]"))
    assert len({tuple(plain.encode(text)) for text in (TYPED, once, twice)}) == 3
    ways = [
        lambda tokenizer, text: tokenizer(text),
        lambda tokenizer, text: tokenizer([text, text]),
        lambda tokenizer, text: tokenizer((text, text)),
        lambda tokenizer, text: tokenizer(text, text),
        lambda tokenizer, text: tokenizer(text=[text], text_pair=[text]),
        lambda tokenizer, text: tokenizer([(text, text), [text, text]]),
        lambda tokenizer, text: tokenizer(text, text_target=text, text_pair_target=text),
        lambda tokenizer, text: tokenizer(text, return_tensors="np").input_ids.tolist(),
        lambda tokenizer, text: tokenizer(text, max_length=4, truncation=True, return_overflowing_tokens=True),
        lambda tokenizer, text: tokenizer.encode(text, text),
        lambda tokenizer, text: tokenizer.tokenize(text, pair=text),
        lambda tokenizer, text: tokenizer.decode(tokenizer.encode(text), clean_up_tokenization_spaces=True),
        lambda tokenizer, text: tokenizer.convert_tokens_to_string(tokenizer.tokenize(text)),
    ]
    for twin in (defended, copy.copy(defended), copy.deepcopy(defended), pickle.loads(pickle.dumps(defended))):
        assert [way(twin, TYPED) for way in ways] == [way(plain, once) for way in ways]


@pytest.mark.parametrize("family", FAMILIES)
def test_pipeline_and_classifier_agree(family):
    plain = make_tokenizer(family)
    model = make_model(family, plain)
    classifier = rn.Classifier(model, plain, encoder=small_encoder())
    inputs = [*TEXTS, *PAIRS]
    scores = classifier.scores(inputs)
    defended = defend(plain, small_encoder())
    np.testing.assert_allclose(pipeline_logits(model, defended, inputs), scores, atol=1e-4)
    np.testing.assert_array_equal(rn.Classifier(model, defended).scores(inputs), scores)
    assert not np.allclose(pipeline_logits(model, plain, inputs), scores, atol=1e-2)


@pytest.mark.parametrize("side", ["left", "right"])
def test_pipeline_cuts_and_pads_as_certified(side):
    plain = make_tokenizer("bert")
    plain.padding_side = plain.truncation_side = side
    classifier = rn.Classifier(make_model("bert", plain), plain, encoder=small_encoder(), max_length=8)
    texts = ["good", "the mvoie was about a graet aunt and a dreary sotry", "awufl story " * POSITIONS]
    for options in ({}, {"truncation": True}, {"batch_size": 3}):
        served = pipeline_logits(classifier.model, classifier.tokenizer, texts, **options)
        np.testing.assert_allclose(served, classifier.scores(texts), atol=1e-4)
    with pytest.raises(ValueError, match="cuts at 8 tokens"):
        pipeline_logits(classifier.model, classifier.tokenizer, texts, truncation=True, max_length=9)
    assert len(classifier.tokenizer.encode(texts[1], truncation=False)) > 8


def test_the_original_is_unchanged_and_unshared():
    plain = make_tokenizer("bert")
    plain.padding_side = "left"
    plain(TEXTS, padding=True, truncation=True, max_length=5)
    before = pickle.dumps(plain)
    defended = defend(plain, small_encoder())
    defended.add_tokens(["brandnew"])
    defended.model_input_names.append("length")
    defended(TEXTS, padding=True)
    assert pickle.dumps(plain) == before


def test_settings_made_after_loading_are_kept(tmp_path):
    plain = make_tokenizer("gpt2")
    plain.add_special_tokens({"extra_special_tokens": ["<1>"]})
    plain.pad_token = "o"  # In the vocabulary, yet no added token: it must not start to split words.
    defend(plain, small_encoder()).save_pretrained(tmp_path)
    loaded = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert loaded(["the mvoie <1>", "at"], padding=True) == plain(["the movie <1>", "at"], padding=True)
    assert loaded.all_special_tokens == plain.all_special_tokens


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda t: t(["the", "mvoie"], is_split_into_words=True), "join the words"),
        (lambda t: t.tokenize(["the", "mvoie"], is_split_into_words=True), "join the words"),
        (lambda t: t(TYPED, return_offsets_mapping=True), "offsets"),
        (lambda t: t.apply_chat_template([{"role": "user", "content": TYPED}], chat_template="x"), "chat template"),
        (lambda t: t.encode_message_with_chat_template({"role": "user", "content": TYPED}), "chat template"),
        (lambda t: t.backend_tokenizer, "skip the encoder"),
        (lambda t: t.train_new_from_iterator(TEXTS, 100), "train the plain one"),
        (lambda t: t.save_vocabulary("unused"), "save_pretrained"),
        (lambda t: t.save_pretrained("unused", filename_prefix="a"), "one layout"),
        (lambda t: t(TEXTS, padding=True, padding_side="left"), "left padding"),
        (lambda t: t.pad(t(TEXTS), padding_side="left"), "left padding"),
        (lambda t: setattr(t, "padding_side", "left"), "left padding"),
        (lambda t: t(["good", None]), r"texts\[1\] is None"),
        (lambda t: defend(t, small_encoder()), "defended already"),
        (lambda t: defend("bert-base-uncased", small_encoder()), "AutoTokenizer"),
        (lambda t: defend(make_tokenizer("bert"), "a.encoder"), "Encoder.load"),
        (lambda t: defend(transformers.ByT5Tokenizer(), small_encoder()), "in Python"),
        (lambda t: defend(transformers.MBartTokenizer(), small_encoder()), "in Python"),
        (lambda t: defend(transformers.XLNetTokenizer(), small_encoder()), "class token last"),
    ],
)
def test_what_cannot_be_defended_is_refused(defended, use, message):
    with pytest.raises(ValueError, match=message):
        use(defended)


def test_pickles_name_the_public_class(defended):
    assert pickle.dumps(DefendedTokenizer, 0).startswith(b"crobustnlp.hf\nDefendedTokenizer\n")
    assert b"robustnlp.classifier" not in pickle.dumps(defended)


def test_datasets_fingerprint_follows_the_encoder_alone(defended):
    fingerprint = Hasher.hash(defended)
    defended(TEXTS, padding=True, max_length=6)
    defended.decode([5, 6], clean_up_tokenization_spaces=True)
    used = make_tokenizer("bert")
    used(TEXTS, padding=True, truncation=True, max_length=5)
    assert Hasher.hash(defended) == Hasher.hash(defend(used, small_encoder())) == fingerprint
    assert Hasher.hash(defend(used, small_encoder(gamma=1))) != fingerprint


@pytest.mark.parametrize("processes", [None, 2])
def test_datasets_map(defended, processes):
    data = datasets.Dataset.from_dict({"text": TEXTS})
    mapped = data.map(defended, input_columns="text", batched=True, num_proc=processes)
    assert list(mapped["input_ids"]) == make_tokenizer("bert")(small_encoder().encode(TEXTS))["input_ids"]


def test_a_defended_tokenizer_brings_its_encoder_to_certification(defended):
    expected = make_classifier()
    classifier = rn.Classifier(expected.model, defended)
    assert classifier.encoder == small_encoder()
    texts = ["the movie zzyzx", "abet the story", "a great aunt"]
    assert rn.certify(classifier, texts, [0, 1, 0]).examples == rn.certify(expected, texts, [0, 1, 0]).examples
    with pytest.raises(ValueError, match="brings its own encoder"):
        rn.Classifier(expected.model, defended, encoder=small_encoder())


def test_the_tokenizer_follows_with_encoder(defended):
    first = rn.Classifier(make_classifier().model, defended)
    assert first.tokenizer.tokenize("aunt mvoie") == ["at", "movie"]
    other, bare = first.with_encoder(small_encoder(gamma=1)), first.with_encoder(None)
    assert other.tokenizer.tokenize("aunt mvoie") == ["aunt", "movie"]
    assert bare.tokenizer.tokenize("aunt mv") == ["aunt", "m", "##v"]
    assert first.tokenizer.encoder == small_encoder()
    for classifier in (first, other, bare):
        with torch.no_grad():
            logits = classifier.model(**classifier.tokenizer(TEXTS, padding=True, return_tensors="pt")).logits
        np.testing.assert_allclose(logits, classifier.scores(TEXTS), atol=1e-4)
