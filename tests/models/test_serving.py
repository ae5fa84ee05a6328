"""The answer that is served is the one that was certified, whatever runs before or beside it."""

import copy
import itertools
import random
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tokenizers
import torch
import transformers

import robustnlp as rn
from robustnlp import _devices
from robustnlp.models import _scorer
from tests.models.families import WORDS, make_model, make_tokenizer, small_encoder
from tests.small_transformers import small_model, small_tokenizer

pytestmark = [pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")]

DROPOUT = {"hidden_dropout_prob": 0.5, "attention_probs_dropout_prob": 0.5}


def sentences(count, lengths=range(1, 12), seed=0):
    generator = random.Random(seed)
    return [" ".join(generator.choices(WORDS, k=generator.choice(lengths))) for _ in range(count)]


def in_training(**options):
    """With dropout on, and a bias that makes it answer both classes."""
    tokenizer = make_tokenizer("bert")
    model = make_model("bert", tokenizer, **DROPOUT | options)
    scores = rn.Classifier(model, tokenizer).scores(sentences(41))
    model.classifier.bias.data -= torch.tensor(scores.mean(axis=0))
    return model.train(), tokenizer


def snapshot(model, tokenizer):
    def plain(module):
        values = vars(module).items()
        return {k: list(v) if isinstance(v, dict) else v for k, v in values if isinstance(v, dict | int | str | None)}

    weights = {name: value.tolist() for name, value in model.state_dict().items()}
    modules = {name: (id(module), plain(module)) for name, module in model.named_modules()}
    settings = copy.deepcopy(tokenizer.init_kwargs), tokenizer.model_max_length, tokenizer.padding_side
    return weights, modules, model.config.to_dict(), tokenizer.backend_tokenizer.to_str(), settings


def pipeline_answers(pipeline, classifier, texts, **options):
    return [classifier.classes.index(answer["label"]) for answer in pipeline(texts, **options)]


def test_eight_threads_give_the_answers_of_one_and_change_nothing(tmp_path):
    model, tokenizer = in_training()
    tokenizer(["a", "good movie"], padding=True, truncation=True, max_length=20)
    before = snapshot(model, tokenizer)
    encoder = rn.Encoder.build({word: 100 - rank for rank, word in enumerate(WORDS)}, gamma=1, decoder="ngram")
    classifier, texts = rn.Classifier(model, tokenizer, encoder=encoder, max_length=8), sentences(12)
    calls = [
        lambda: classifier.predict(texts).tolist(),
        lambda: rn.verify(classifier, texts),
        lambda: rn.certify(classifier, texts, progress=False).to_dict(),
        lambda: rn.attack(classifier, texts[:3], progress=False).to_dict(),
    ]
    # The threads come first, so that they also race to make whatever is made on first use.
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda call: call(), calls * 6))
    assert together == [call() for call in calls] * 6
    assert {"certified", "broken"} <= {example["verdict"] for example in together[2]["examples"]}
    assert any(example["truncated"] for example in together[2]["examples"])
    classifier.save(tmp_path)
    assert snapshot(model, tokenizer) == before


def test_while_the_classifier_runs_the_users_model_is_as_they_left_it():
    model, tokenizer = in_training()
    ids, seen = tokenizer("the good movie", return_tensors="pt").input_ids, []

    def look():
        seen.append((all(module.training for module in model.modules()), model.bert(ids).last_hidden_state.shape))

    class Pausing(torch.nn.Linear):
        def forward(self, states):
            thread = threading.Thread(target=look)
            thread.start()
            thread.join()
            return super().forward(states)

    model.classifier = Pausing(16, 2)
    rn.Classifier(model, tokenizer).predict(["awful story"])
    assert set(seen) == {(True, (1, 5, 16))}


def test_a_cut_holds_while_another_thread_tokenizes_without_one():
    model, tokenizer = in_training()
    classifier, texts = rn.Classifier(model, tokenizer, encoder=small_encoder(), max_length=5), sentences(30, [9])
    expected = classifier.scores(texts)

    def disturb():
        tokenizer(texts)
        rn.certify(classifier, texts[:2], progress=False)

    with ThreadPoolExecutor(4) as pool:
        jobs = [(pool.submit(disturb), pool.submit(classifier.scores, texts)) for _ in range(15)]
    for disturbance, scores in jobs:
        disturbance.result()
        np.testing.assert_allclose(scores.result(), expected, atol=1e-5)


def test_later_changes_to_the_model_and_the_tokenizer_are_followed():
    model, tokenizer = in_training()
    classifier, text = rn.Classifier(model, tokenizer, max_length=4), ["good great dreary awful"]
    first = classifier.scores(text)
    model.classifier.bias.data += 1
    np.testing.assert_allclose(classifier.scores(text), first + 1, atol=1e-5)
    model.classifier = torch.nn.Sequential(model.classifier, torch.nn.Identity())
    np.testing.assert_allclose(classifier.scores(text), first + 1, atol=1e-5)
    model.classifier[1] = torch.nn.Tanh()
    np.testing.assert_allclose(classifier.scores(text), np.tanh(first + 1), atol=1e-5)
    with model.eval().classifier.register_forward_hook(lambda _, __, logits: -logits):
        np.testing.assert_allclose(classifier.scores(text), -np.tanh(first + 1), atol=1e-5)
    np.testing.assert_allclose(classifier.scores(text), np.tanh(first + 1), atol=1e-5)
    tokenizer.truncation_side = "left"
    np.testing.assert_allclose(classifier.scores(text), classifier.scores(["dreary awful"]), atol=1e-5)
    tokenizer.backend_tokenizer.normalizer = tokenizers.normalizers.Replace("awful", "good")
    np.testing.assert_allclose(classifier.scores(text), classifier.scores(["dreary good"]), atol=1e-5)


@pytest.mark.parametrize("way", ["closure", "method", "lambda", "compiled", "compiled in place"])
def test_a_model_whose_code_refers_to_it_still_runs_without_dropout(way):
    model, tokenizer = in_training()
    expected, forward = rn.Classifier(model, tokenizer).scores(sentences(2, [3])), model.forward
    if way == "closure":
        model.forward = lambda **inputs: forward(**inputs)
    elif way == "method":
        model.forward = types.MethodType(lambda _, **inputs: forward(**inputs), model)
    elif way == "lambda":
        model.add_module("kept", model.dropout)
        del model.dropout
        model.dropout = lambda states: model.kept(states)
    elif way == "compiled":
        model.dropout = torch.compile(model.dropout, backend="eager")
    else:
        model.dropout.compile(backend="eager")
    with pytest.warns(UserWarning, match="call its eval"):
        np.testing.assert_allclose(rn.Classifier(model, tokenizer).scores(sentences(2, [3])), expected, atol=1e-5)
    assert model.training


def test_a_model_that_reads_what_its_hook_kept_answers_each_text_itself():
    class Hooked(transformers.BertForSequenceClassification):
        def forward(self, **inputs):
            self.bert(**inputs)
            return types.SimpleNamespace(logits=self.classifier(self.kept["pooled"]))

    model, tokenizer = in_training()
    texts = sentences(40)
    expected = rn.Classifier(model.eval(), tokenizer).scores(texts)
    model.__class__, model.kept = Hooked, {}
    model.bert.pooler.register_forward_hook(lambda _, __, output: model.kept.update(pooled=output))
    with ThreadPoolExecutor(4) as pool:
        scores = np.concatenate(list(pool.map(rn.Classifier(model, tokenizer).scores, texts)))
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_a_tokenizer_that_cannot_be_copied_is_used_in_turns_and_left_as_it_was(tmp_path):
    class Spaces:
        def pre_tokenize(self, text):
            text.split(lambda _, piece: piece.split(" ", "removed"))

    model, tokenizer = in_training()
    texts = sentences(5, [9])
    expected = rn.Classifier(model, tokenizer, max_length=5).scores(texts)
    tokenizer.backend_tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.PreTokenizer.custom(Spaces())
    tokenizer(texts, truncation=True, max_length=7)
    classifier = rn.Classifier(model, tokenizer, max_length=5, encoder=small_encoder(gamma=1))
    np.testing.assert_allclose(classifier.scores(texts), expected, atol=1e-5)
    assert rn.certify(classifier, texts, checkpoint=tmp_path / "run", progress=False).truncated == 5
    assert tokenizer.backend_tokenizer.truncation["max_length"] == 7


def test_a_pipeline_made_after_training_gives_the_certified_answers():
    model, tokenizer = in_training()
    classifier, texts = rn.Classifier(model, tokenizer, encoder=small_encoder()), sentences(40)
    with pytest.warns(UserWarning, match="this is a twin"):
        twin = classifier.model
    pipeline = transformers.pipeline("text-classification", model=twin, tokenizer=classifier.tokenizer)
    assert pipeline_answers(pipeline, classifier, texts) == classifier.predict(texts).tolist()
    assert set(classifier.predict(texts)) == {0, 1}
    assert model.training
    assert twin.classifier.weight is model.classifier.weight
    assert model.eval() is classifier.model


def test_a_model_that_changes_itself_answers_alike_after_any_text(tmp_path, own_logging):
    tokenizer = make_tokenizer("bert")
    # In one layer the first token attends to all the others, with either kind of attention.
    sizes = {"num_hidden_layers": 2, "vocab_size": len(tokenizer), "initializer_range": 0.5}
    model = small_model("big_bird", block_size=2, num_random_blocks=1, **sizes).eval()
    classifier, texts = rn.Classifier(model, tokenizer), sentences(6, [50])
    before = classifier.scores(texts)
    np.testing.assert_allclose(classifier.scores(["good", *texts])[1:], before, atol=1e-5)
    classifier.save(tmp_path)
    with pytest.raises(ValueError, match="because it changes itself"):
        transformers.pipeline("text-classification", str(tmp_path))
    np.testing.assert_allclose(rn.Classifier.from_pretrained(tmp_path).scores(texts), before, atol=1e-5)
    assert model.bert.attention_type == "block_sparse"
    model(**tokenizer("good", return_tensors="pt"))
    assert not np.allclose(classifier.scores(texts), before, atol=1e-3), "the model must be one that changes"


def test_save_warns_of_a_model_that_padding_moves(tmp_path):
    tokenizer = make_tokenizer("bert")
    tokenizer.model_input_names = ["input_ids", "token_type_ids"]
    with pytest.warns(UserWarning, match="padding changes the scores of FNet"):
        rn.Classifier(make_model("fnet", tokenizer), tokenizer, encoder=small_encoder()).save(tmp_path)


def test_classes_that_are_numbered_with_strings_are_in_numerical_order(tmp_path):
    model, tokenizer = in_training(num_labels=13)
    names = tuple("abcdefghijklm")
    model.config.id2label = {str(number): name for number, name in enumerate(names)}
    rn.Classifier(model, tokenizer).save(tmp_path)
    assert rn.Classifier(model, tokenizer).classes == rn.Classifier.from_pretrained(tmp_path).classes == names


@pytest.mark.parametrize("job", [rn.certify, rn.attack])
def test_a_checkpoint_knows_all_of_the_tokenizer(job, tmp_path):
    model, tokenizer = in_training()
    options = {"texts": ["good story"], "checkpoint": tmp_path / "run", "progress": False}
    options |= {"surface": rn.Permutation()} if job is rn.certify else {}
    first = job(rn.Classifier(model, tokenizer), **options)
    tokenizer(["a", "good movie"], padding=True, truncation=True, max_length=9)
    assert job(rn.Classifier(model, tokenizer), **options) == first
    cased = transformers.BertTokenizer(vocab=tokenizer.get_vocab(), do_lower_case=False)
    with pytest.raises(ValueError, match="whose tokenizer was different"):
        job(rn.Classifier(model, cased), **options)
    with pytest.raises(ValueError, match="whose cutoff was different"):
        job(rn.Classifier(model, tokenizer, cutoff=0.7), **options)


def test_convolutions_in_tf32_count_as_reduced_precision():
    gpu, convolution = torch.device("cuda"), torch.nn.Sequential(torch.nn.Conv1d(1, 1, 1))
    assert _devices.convolves_coarsely(convolution, gpu)
    assert _devices.convolves_coarsely(torch.nn.LSTM(1, 1), gpu)
    assert not _devices.convolves_coarsely(convolution, torch.device("cpu"))
    assert not _devices.convolves_coarsely(torch.nn.Linear(1, 1), gpu)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert not _devices.convolves_coarsely(convolution, gpu)


def test_only_a_cuda_gpu_is_chosen_unasked_as_the_docs_say(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert _devices.choose_device(None).type == "cpu"
    assert "a CUDA GPU if there is one" in rn.Classifier.from_pretrained.__doc__


def test_texts_with_different_numbers_of_end_tokens_share_a_call():
    tokenizer = make_tokenizer("roberta")
    sizes = {
        f"{side}_{size}": 2 for side in ("encoder", "decoder") for size in ("layers", "attention_heads", "ffn_dim")
    }
    classifier = rn.Classifier(make_model("bart", tokenizer, **sizes), tokenizer)
    texts = ["the good story", "the good</s>"]
    assert len({len(ids) for ids in tokenizer(texts).input_ids}) == 1
    np.testing.assert_allclose(classifier.scores(texts), [classifier.scores(text)[0] for text in texts], atol=1e-5)


def test_an_empty_encoding_is_served_as_it_was_certified(tmp_path):
    tokenizer = make_tokenizer("gpt2")
    classifier = rn.Classifier(make_model("gpt2", tokenizer), tokenizer, encoder=small_encoder(surface=rn.Edits(1)))
    classifier.save(tmp_path)
    assert classifier.encoder.encode("?!?") == ""
    pipeline = transformers.pipeline("text-classification", str(tmp_path))
    for item in ("?!?", {"text": "...", "text_pair": "-"}):
        shown = {answer["label"]: answer["score"] for answer in pipeline(item, top_k=None, function_to_apply="none")}
        certified = classifier.scores([item if isinstance(item, str) else tuple(item.values())])[0]
        np.testing.assert_allclose([shown[name] for name in classifier.classes], certified, atol=1e-5)
    assert classifier.tokenizer(["?", "good"]).input_ids[0] == [tokenizer.bos_token_id]


def test_a_composite_configuration_with_no_pad_token():
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = sizes | {"vocab_size": 64, "num_key_value_heads": 1, "head_dim": 8, "max_position_embeddings": 24}
    vision = sizes | {"image_size": 8, "patch_size": 4}
    config = transformers.Gemma3Config(
        text_config=text | {"pad_token_id": None}, vision_config=vision, mm_tokens_per_image=4
    )
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    classifier = rn.Classifier(model, small_tokenizer())
    assert classifier.predict(["at a", "a at"]).shape == (2,)
    np.testing.assert_array_equal(classifier.scores("a " * 100), classifier.scores("a " * 22))


def test_the_tokenizer_is_given_a_bounded_number_of_characters(monkeypatch):
    monkeypatch.setattr(_scorer, "_BLOCK_CHARACTERS", 1000)
    model, tokenizer = in_training()
    classifier, sizes = rn.Classifier(model, tokenizer, encoder=small_encoder(), max_length=4), []
    requests = classifier._scorer.backend.requests
    monkeypatch.setattr(
        classifier._scorer.backend, "requests", lambda texts: sizes.append(sum(map(len, texts))) or requests(texts)
    )
    texts = sentences(40, [60])
    assert [answer.prediction for answer in rn.verify(classifier, texts, budget=0)] == list(classifier.predict(texts))
    assert max(sizes) < 1000 + max(map(len, texts)) < sum(map(len, texts)) / 5


def test_an_attack_on_a_constant_model_is_warned_of():
    classifier = rn.Classifier(lambda texts: [[0.2, 0.8]] * len(texts))
    with pytest.warns(UserWarning, match="the model is constant"):
        result = rn.attack(classifier, sentences(6), [0, 1] * 3, progress=False)
    assert (result.success_rate, len(result.warnings)) == (0, 1)


@pytest.mark.parametrize("job", [rn.certify, rn.attack])
def test_the_protected_classes_lead_the_report(job):
    def model(texts):
        return [[0.5, "great" in text or text.startswith("a")] for text in texts]

    classifier = rn.Classifier(model, classes=["ham", "spam"])
    texts, labels = ["great", "abet", "movie", *["the"] * 7], ["spam"] * 3 + ["ham"] * 7
    options = {"surface": rn.ED1()} if job is rn.certify else {}
    lines = str(job(classifier, texts, labels, protect="spam", progress=False, **options)).splitlines()
    first, second = itertools.islice((line for line in lines if "%" in line and "interval" in line), 2)
    assert all(words in first for words in ("among those attacked", "33.3%", "1 of 3"))
    assert "80.0%" in second


@pytest.mark.parametrize(
    ("architecture", "kind"), [("gpt2", transformers.AutoModelForCausalLM), ("t5", transformers.AutoModelForSeq2SeqLM)]
)
def test_a_language_model_is_refused_with_the_cure(architecture, kind):
    model = small_model(architecture, kind=kind, **({"d_ff": 8, "d_kv": 4} if architecture == "t5" else {}))
    with pytest.raises(ValueError, match=r"writes text.*a function that prompts it"):
        rn.Classifier(model, small_tokenizer())
