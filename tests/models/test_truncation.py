"""Typos past the cut cost nothing, and leaving them out loses no input that the model could be given."""

import random

import pytest
import transformers

import robustnlp as rn
from robustnlp.encoding._reach import Reach
from robustnlp.models._truncation import _stops_at_spaces
from tests.reference.text import attacks
from tests.small_transformers import small_model, small_tokenizer
from tests.worlds import figure_two, random_text, random_world

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")
KINDS = ["wordpiece", "bytes", "sentencepiece"]


def cheapest_requests(classifier, reach):
    encodings, costs, _ = zip(*reach.choices(), strict=True)
    return dict(zip(classifier._scorer.requests(encodings)[::-1], costs[::-1], strict=True))


def count_shortened_reaches(tokenizer, seeds):
    model, shortened = small_model(), 0
    for seed in seeds:
        generator, weights, encoder, surface = random_world(seed)
        first, second = (" ".join(random_text(generator, weights, surface) for _ in range(2)) for _ in range(2))
        classifier = rn.Classifier(model, tokenizer, encoder=encoder, max_length=generator.randint(5, 14))
        for text in (first, (first, second[: generator.choice([3, 99])])):
            whole = encoder._stages.reach(text, None, surface, classifier._scorer.backend.unknown_token)
            visible = classifier._scorer.backend.visible(whole)
            if visible.count < whole.count <= 600:
                assert cheapest_requests(classifier, visible) == cheapest_requests(classifier, whole), (seed, text)
                shortened += 1
    return shortened


@pytest.mark.parametrize("kind", KINDS)
def test_the_visible_reach_gives_every_input_at_the_same_cost(kind):
    assert count_shortened_reaches(small_tokenizer(kind), range(400)) > 50


@pytest.mark.parametrize("name", ["google-bert/bert-base-cased", "FacebookAI/roberta-base"])
def test_and_so_it_does_with_real_tokenizers(name):
    assert count_shortened_reaches(transformers.AutoTokenizer.from_pretrained(name), range(400, 750)) > 30


def test_and_with_a_decoder_that_reads_past_the_cut(decoder):
    """The cut falls near a block's end, and words that a typo can change stand on both sides of both."""
    model, tokenizer, shortened = small_model(max_position_embeddings=128), small_tokenizer(), 0
    weights = {"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1, "wa": 9, "wwwwa": 1, "wwa": 8, "wwwa": 2}
    encoder = rn.Encoder.build(weights, corpus=["abrupt about aunt at wwwa wa"], gamma=0.25, decoder=decoder)
    fickle = [word for word in weights if encoder.reach(word).count > 1]
    for seed in range(60):
        generator = random.Random(seed)
        words = generator.choices(["wa", ",", ",", ",", "7", "7"], k=140)
        for place in [*generator.sample(range(56, 70), 4), generator.randrange(56), 135]:
            words[place] = generator.choice(fickle)
        classifier = rn.Classifier(model, tokenizer, encoder=encoder, max_length=generator.randint(58, 72))
        whole = encoder._stages.reach(" ".join(words), None, encoder.surface, "<mask>")
        visible = classifier._scorer.backend.visible(whole)
        assert cheapest_requests(classifier, visible) == cheapest_requests(classifier, whole), seed
        shortened += visible.count < whole.count
    assert shortened > 30


@pytest.mark.parametrize("kind", [*KINDS, "across spaces"])
def test_verdicts_on_truncated_texts_agree_with_trying_every_attack(kind):
    generator, verdicts = random.Random(0), []
    for seed in range(25):
        _, weights, encoder, surface = random_world(seed)
        tokenizer = small_tokenizer(kind, truncation_side="left" if seed % 8 == 0 else "right")
        classifier = rn.Classifier(small_model(seed=seed), tokenizer, encoder=encoder, max_length=6 + seed % 4)
        texts = [random_text(generator, weights, surface, 200) for _ in range(3)]
        texts.append(tuple(random_text(generator, weights, surface, 15) for _ in range(2)))
        for example in rn.certify(classifier, texts, surface=surface, progress=False).examples:
            answers = set(classifier.predict(list(attacks(example.text, surface))))
            assert example.verdict == ("certified" if len(answers) == 1 else "broken")
            verdicts += [example.verdict] * example.truncated
    assert min(verdicts.count("certified"), verdicts.count("broken")) >= 3


def test_text_past_the_cut_does_not_multiply_the_model_calls():
    model, rows = small_model(), []
    model.register_forward_hook(lambda module, inputs, output: rows.extend(output.logits))
    classifier = rn.Classifier(model, small_tokenizer(), encoder=figure_two(), max_length=12)
    example = rn.certify(classifier, ["at " * 8 + "abet " * 100], exhaustive=True, progress=False).examples[0]
    assert example.log10_encodings > 30
    assert example.verdict in ("certified", "broken")
    assert len(rows) <= 6


def test_a_typo_that_shortens_the_start_brings_later_words_into_view():
    encoder = rn.Encoder.build({"wwwwww": 2, "wwwww": 1, "at": 2, "abet": 1}, gamma=1)
    classifier = rn.Classifier(small_model(), small_tokenizer(), encoder=encoder, max_length=8)
    visible = classifier._scorer.backend.visible(encoder._stages.reach("wwwwwww abet", None, encoder.surface, "<mask>"))
    assert classifier._scorer.backend.truncated(["wwwwww abet", "<mask> at"]) == [True, False]
    assert "<mask> at" in Reach(visible)


def test_tokenizers_that_can_look_across_a_space_are_not_trusted():
    assert not _stops_at_spaces(small_tokenizer("across spaces"))
    tokenizer = small_tokenizer()
    assert _stops_at_spaces(tokenizer)
    tokenizer.add_tokens(["at at"])
    assert not _stops_at_spaces(tokenizer)
