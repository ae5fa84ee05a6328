import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import robustnlp as rn
from robustnlp.encoding.decoders._masked_model import MaskedModel, Question
from tests.small_transformers import save_masked_model, small_model, small_tokenizer

WEIGHTS = {"aa": 9, "aaa": 8, "aba": 7, "at": 6, "about": 5, "abet": 4, "aunt": 3, "ba": 2, "baa": 2, "wa": 1}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "encoder-v1-neural.bin"
REAL = "distilbert/distilbert-base-uncased"


def texts(count, longest=12):
    generator = random.Random(0)
    return [" ".join(generator.choices([*WEIGHTS, "zzz", ","], k=generator.randint(1, longest))) for _ in range(count)]


def build(folder, confidence=0.6):
    return rn.Encoder.build(WEIGHTS, gamma=0, decoder=rn.NeuralDecoder(folder), confidence=confidence)


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "roberta", "albert", "electra", "mpnet"])
def test_scoring_only_the_masks_equals_the_whole_model(tmp_path, architecture):
    model = save_masked_model(tmp_path, architecture)
    (found,) = MaskedModel(str(tmp_path)).logits(
        [Question([7, 4, 9, 4], [(1, [8, 9]), (3, [11])])], torch.device("cpu"), False
    )
    expected = model(torch.tensor([[2, 7, 4, 9, 4, 3]])).logits[0].detach()
    assert np.concatenate(found) == pytest.approx(expected[[2, 2, 4], [8, 9, 11]].numpy(), abs=1e-4)


def test_the_words_do_not_depend_on_batch_mates(masked_model):
    together = build(masked_model).encode(texts(150))
    alone = build(masked_model)
    assert together == [alone.encode(text) for text in texts(150)]
    assert (
        together
        != build(masked_model, confidence=0).encode(texts(150))
        != rn.Encoder.build(WEIGHTS, gamma=0).encode(texts(150))
    )


def test_nor_on_rounding_when_every_call_is_close(masked_model, monkeypatch):
    """The model's scores cancel the n-gram decoder's, but for an error that changes from call to call."""
    generator = np.random.default_rng(0)
    pieces = [(("aa", "aaa"), (0.5, 0.5))]

    def logits(self, questions, device, precise):
        return [[np.array([0, 1e-9]) + (0 if precise else generator.normal(0, 1e-4, 2))] for _ in questions]

    decoder = rn.NeuralDecoder(masked_model)
    monkeypatch.setattr(MaskedModel, "logits", logits)
    for _ in range(20):
        decoder._remembered.clear()
        assert decoder.choose(pieces) == [1]


def test_nor_on_autocast_or_coarse_multiplication(masked_model):
    expected = build(masked_model).encode(texts(100))
    with torch.autocast("cpu", torch.bfloat16), torch.inference_mode():
        assert build(masked_model).encode(texts(100)) == expected
    torch.set_float32_matmul_precision("medium")
    try:
        assert build(masked_model).encode(texts(100)) == expected
    finally:
        torch.set_float32_matmul_precision("highest")


def test_texts_longer_than_the_model_reads_are_decoded_whole(masked_model):
    encoder = build(masked_model, confidence=0)
    for text in [*texts(3, longest=300), "aa," * 500, ""]:
        assert encoder._stages.undecoded(
            encoder.encode(text).replace("[MASK]", "zzz"), "?"
        ) == encoder._stages.undecoded(text, "?")


def test_the_file_pins_the_model(tmp_path):
    save_masked_model(tmp_path / "model")
    encoder = build(tmp_path / "model")
    encoder.save(tmp_path / "encoder")
    assert rn.Encoder.load(tmp_path / "encoder").encode(texts(20)) == encoder.encode(texts(20))

    shutil.copytree(tmp_path / "model", tmp_path / "kept")
    save_masked_model(tmp_path / "model", seed=1)
    with pytest.raises(ValueError, match="not the language model that the encoder was built with"):
        rn.Encoder.load(tmp_path / "encoder")
    with pytest.raises(ValueError, match="not the language model"):
        pickle.loads(pickle.dumps(encoder)).encode("aa")
    assert build(tmp_path / "model") != encoder

    shutil.rmtree(tmp_path / "model")
    with pytest.raises(ValueError, match="folder named decoder_model"):
        rn.Encoder.load(tmp_path / "encoder")
    (tmp_path / "kept").rename(tmp_path / "decoder_model")
    moved = pickle.loads(pickle.dumps(rn.Encoder.load(tmp_path / "encoder")))
    assert moved == encoder
    assert moved.encode(texts(20)) == encoder.encode(texts(20))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("tokenizer.json", '"lowercase": true', '"lowercase": false'),
        ("config.json", '"gelu"', '"gelu_new"'),
        ("config.json", '"num_attention_heads": 2', '"num_attention_heads": 4'),
    ],
)
def test_and_its_settings(tmp_path, file, old, new):
    save_masked_model(tmp_path)
    build(tmp_path).save(tmp_path / "encoder")
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(ValueError, match="not the language model"):
        rn.Encoder.load(tmp_path / "encoder")


def test_a_subclass_is_refused():
    with pytest.raises(TypeError, match="subclass Decoder"):
        type("Mine", (rn.NeuralDecoder,), {})


def test_a_version_1_file_gives_the_output_that_it_always_gave():
    encoder = rn.Encoder.load(FIXTURE)
    assert encoder.decoder.name == REAL
    assert encoder.encode("the bset flim is form the baot") == "the best film is from the best"


def test_a_real_model_gets_back_words_that_bigrams_cannot(english):
    text = "the plot is dull and the acting is bad"
    assert rn.Encoder.build(decoder=rn.NeuralDecoder(REAL)).encode(text) == text != english.encode(text)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_it_works_in_data_loader_workers(masked_model, start):
    encoder = build(masked_model)
    expected = encoder.encode(texts(4))
    encoder.decoder._remembered.clear()
    loader = torch.utils.data.DataLoader(
        texts(4), 4, num_workers=1, collate_fn=encoder.encode, multiprocessing_context=start, timeout=120
    )
    assert list(loader) == [expected]


def test_a_defended_folder_serves_with_it(masked_model, tmp_path):
    classifier = rn.Classifier(small_model(), small_tokenizer(), encoder=build(masked_model))
    classifier.save(tmp_path)
    served = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert served(texts(10))["input_ids"] == small_tokenizer()(classifier._scorer.encode(texts(10)))["input_ids"]


@pytest.mark.filterwarnings("ignore:the model")
def test_each_distinct_decoded_text_is_classified_once(masked_model):
    asked = []
    encoder = rn.Encoder.build(WEIGHTS, gamma=0.5, decoder=rn.NeuralDecoder(masked_model))
    classifier = rn.Classifier(lambda batch: asked.extend(batch) or [[1, 0]] * len(batch), encoder=encoder)
    data = texts(20, longest=3) * 2
    rn.certify(classifier, data, progress=False)
    assert set(asked) == {member for text in data for member in encoder.reach(text)}
    assert len(asked) <= len(set(asked)) + 8, "only the probes for a random model are asked again"


def test_what_is_no_masked_language_model_is_refused(tmp_path):
    rn.Classifier(small_model(), small_tokenizer()).save(tmp_path / "classifier")
    with pytest.raises(ValueError, match="no masked language model"):
        rn.NeuralDecoder(tmp_path / "classifier")
    with pytest.raises(ValueError, match=r"cannot load .* as a masked language model"):
        rn.NeuralDecoder(tmp_path)
    with pytest.raises(ValueError, match="name or folder"):
        rn.NeuralDecoder(small_model())
