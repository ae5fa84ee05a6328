import pickle

import numpy as np
import pytest
import torch

import robustnlp as rn
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import figure_two

TEXTS = ["at", "about aunt abet at at", "", ("at", "about"), ("at", ""), "aa aa"]


def alone(model, tokenizer, item):
    parts = [[item]] if isinstance(item, str) else [[part] for part in item]
    with torch.no_grad():
        return model.eval()(**tokenizer(*parts, return_tensors="pt")).logits[0].numpy()


@pytest.mark.parametrize(
    ("architecture", "options"), [("bert", {}), ("roberta", {}), ("llama", {"pad_token_id": None})]
)
def test_a_text_scores_as_it_does_alone_whatever_the_padding_side_or_mode(architecture, options):
    model, tokenizer = small_model(architecture, **options).train(), small_tokenizer(padding_side="left")
    scores = rn.Classifier(model, tokenizer).scores(TEXTS)
    assert all(module.training for module in model.modules())
    assert scores == pytest.approx(np.array([alone(model, tokenizer, item) for item in TEXTS]), abs=1e-4)


def test_an_unknown_word_is_the_models_own_token_and_a_typed_one_is_left_as_it_is():
    model, tokenizer = small_model(), small_tokenizer()
    encoder = rn.Encoder.build({"at": 1, "mask": 1}, case="keep")
    scores = rn.Classifier(model, tokenizer, encoder=encoder).scores(["ant zzz [MASK]"])
    assert scores[0] == pytest.approx(alone(model, tokenizer, "at <mask> [MASK]"), abs=1e-5)


def test_a_function_sees_encoded_texts_in_batches_by_length():
    batches = []

    def model(texts):
        batches.append(texts)
        return torch.tensor([[len(text), 3.0] for text in texts], requires_grad=True)

    classifier = rn.Classifier(model, encoder=figure_two(), batch_size=2)
    assert classifier.predict(["abrupt", "Aunt", "zz zz", ""]).tolist() == [0, 1, 0, 1]
    assert batches == [["", "at"], ["about", "[MASK] [MASK]"]]
    assert classifier.predict("aunt").tolist() == [1]
    assert classifier.predict([]).shape == (0,)
    assert classifier.with_encoder(None).predict(["aunt"]).tolist() == [0]
    assert classifier.encoder == figure_two()


def test_a_module_that_takes_texts_runs_without_dropout():
    class Model(torch.nn.Dropout):
        def forward(self, texts):
            return super().forward(torch.ones(len(texts), 50))

    assert (rn.Classifier(Model()).scores(["at"]) == 1).all()


@pytest.mark.parametrize(("architecture", "longest"), [("bert", 64), ("roberta", 63)])
def test_long_texts_are_cut_at_what_the_model_can_read_and_counted(architecture, longest):
    classifier = rn.Classifier(small_model(architecture), small_tokenizer(), encoder=figure_two())
    result = rn.certify(classifier, ["at " * (longest - 2), "at " * (longest - 1), "at " * 500], progress=False)
    assert [example.truncated for example in result.examples] == [False, True, True]
    assert result.truncated == 2


def test_an_empty_text_is_ordinary_for_a_tokenizer_that_adds_nothing():
    tokenizer = small_tokenizer("bytes")
    tokenizer.backend_tokenizer.post_processor = None
    assert np.isfinite(rn.Classifier(small_model("llama"), tokenizer).scores(["", "at"])).all()


def test_multi_label_models_are_decided_by_their_thresholds():
    model = small_model(problem_type="multi_label_classification", id2label=dict(enumerate("abc")))
    with pytest.raises(ValueError, match="thresholds="):
        rn.Classifier(model, small_tokenizer())
    chances = torch.sigmoid(torch.tensor(alone(model, small_tokenizer(), "at").astype(np.float64))).tolist()
    thresholds = {"c": chances[2] / 2, "a": chances[0] / 2, "b": (1 + chances[1]) / 2}
    assert rn.Classifier(model, small_tokenizer(), thresholds=thresholds).predict(["at"]).tolist() == [[1, 0, 1]]


def test_one_logit_models_are_decided_by_their_threshold():
    model = small_model(id2label={0: "toxic"})
    with pytest.raises(ValueError, match="thresholds="):
        rn.Classifier(model, small_tokenizer())
    classifier = rn.Classifier(model, small_tokenizer(), thresholds=0.5)
    assert classifier.classes == ("not toxic", "toxic")
    assert classifier.predict(TEXTS).tolist() == (classifier.scores(TEXTS)[:, 0] >= 0).tolist()

    def lengths(texts):
        return [len(text) for text in texts]

    assert rn.Classifier(lengths, thresholds=2.5).predict(["at", "aunt"]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="thresholds="):
        rn.Classifier(lengths).predict(["at"])


def test_reduced_precision_is_warned_of_and_needs_a_wide_margin():
    model = small_model()
    with torch.no_grad():
        model.classifier.weight.zero_()
        model.classifier.bias.copy_(torch.tensor([0.1, 0]))

    def verdict():
        classifier = rn.Classifier(model, small_tokenizer(), encoder=figure_two())
        return rn.certify(classifier, ["at"], [0], progress=False).examples[0].verdict

    assert verdict() == "certified"
    model.bfloat16()
    with pytest.warns(UserWarning, match="reduced precision"):
        assert verdict() == "unknown"


def test_autocast_around_the_call_changes_nothing():
    classifier = rn.Classifier(small_model(), small_tokenizer())
    with torch.autocast("cpu", dtype=torch.bfloat16):
        inside = classifier.scores(TEXTS)
    assert np.array_equal(inside, classifier.scores(TEXTS))


def test_a_classifier_can_be_sent_to_another_process():
    classifier = rn.Classifier(small_model(), small_tokenizer(), encoder=figure_two())
    assert np.array_equal(pickle.loads(pickle.dumps(classifier)).scores(TEXTS), classifier.scores(TEXTS))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_a_gpu_gives_the_same_scores():
    classifier = rn.Classifier(small_model(), small_tokenizer())
    expected = classifier.scores(TEXTS)
    classifier.model.cuda()
    assert classifier.scores(TEXTS) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rn.Classifier("bert-base-uncased"), "from_pretrained"),
        (lambda: rn.Classifier(small_model()), "needs its tokenizer"),
        (lambda: rn.Classifier(len, small_tokenizer()), "Hugging Face model"),
        (lambda: rn.Classifier(len, encoder="english.bin"), "Encoder.load"),
        (lambda: rn.Classifier(len, max_length=5), "max_length"),
        (lambda: rn.Classifier(len, thresholds=float("nan")), "finite"),
        (lambda: rn.Classifier(len, tolerance=-1), "tolerance"),
        (lambda: rn.Classifier(small_model(), small_tokenizer(), max_length=65), "at most 64"),
        (lambda: rn.Classifier(small_model(), small_tokenizer(), classes=["a", "b", "c"]), "2 different names"),
        (lambda: rn.Classifier(small_model(num_labels=1), small_tokenizer(), thresholds=2), "between 0 and 1"),
        (lambda: rn.Classifier(small_model().base_model, small_tokenizer()).predict(["at"]), "SequenceClassification"),
        (lambda: rn.Classifier(lambda texts: [[1, 2]]).predict(["at", "at"]), r"shape \(1, 2\) for 2 texts"),
        (lambda: rn.Classifier(lambda texts: [{"label": "x"}]).predict(["at"]), "must return numbers"),
        (lambda: rn.Classifier(lambda texts: [[1, 2]], classes=list("abc")).predict(["at"]), "3 names"),
        (lambda: rn.Classifier(lambda texts: [[1, 2]], thresholds=[1, 2, 3]).predict(["at"]), "3 thresholds"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
