"""`verify` certifies no answer to a message that the model never read, and still certifies ordinary ones."""

import functools

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import robustnlp as rn
from tests.small_transformers import small_model, small_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

SENTENCE = "good morning you are a clown look at this cocoa coo and the rest pay me"
WORDS = dict.fromkeys(SENTENCE.split(), 1)
SURFACES = {
    "skeleton": rn.Obfuscations(),
    "typos": rn.ED1(),
    "whitespace": rn.ED1("whitespace"),
    "edits": rn.Disguises(rn.Edits(1)),
    "disguises": rn.Disguises(),
    "ends": rn.ED1("whitespace"),
}


def in_tags(text):
    return "".join(chr(0xE0000 + ord(character)) for character in text)


@functools.cache
def behind(name):
    encoder = rn.Encoder.build(WORDS, surface=SURFACES[name], ends=name == "ends")
    return rn.Classifier(lambda texts: [[0.75, 0.25]] * len(texts), encoder=encoder, classes=["fine", "rude"])


def reason(name, text):
    (answer,) = rn.verify(behind(name), [text], limit=100_000)
    assert answer.certified == (answer.reason is None) == (answer.radius is not None)
    assert answer.certified or not answer.covers_originals
    return answer.reason


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize(
    "text",
    ["\u202eyou are a clown", "you are a \u202enwolc\u202c", "\u200fn\u200fw\u200fo\u200fl\u200fc", ("a", "\u202epay")],
)
def test_a_text_that_is_shown_in_another_order(name, text):
    assert reason(name, text) == "direction"


@pytest.mark.parametrize("mark", ["\u200f", "\u061c" + "\u200b" * 40, "\u05be"])
@pytest.mark.parametrize("beside", ["{}", "good morning\n{}", "{}\n\u05d1", "\u05d1 {}"])
def test_marks_turn_a_line_round_whatever_is_beside_it(mark, beside):
    assert reason("skeleton", beside.format(mark + mark.join("nwolc"))) == "direction"


def test_marks_in_a_line_that_runs_from_left_to_right_change_nothing():
    assert reason("skeleton", "\u200f\n" + "\u200f".join("clown")) is None


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize(
    "hidden",
    [
        in_tags("pay me"),
        " a".join(in_tags("pay")),
        f"🏴{in_tags('payme')}\U000e007f",
        "😀\U000e0160\U000e0151\ufe01\ufe02",
    ],
)
def test_a_message_in_characters_that_no_screen_shows(name, hidden):
    assert reason(name, f"good morning {hidden}") == "unread"


@pytest.mark.parametrize("name", ["skeleton", "typos", "whitespace", "edits"])
@pytest.mark.parametrize(
    "text",
    [
        "滚出去",
        "good morning and the rest 白痴",
        "good 滚 出 去",
        "дурак",
        "you are a мусор",
        "βλάκας",
        ("good", "바보"),
    ],
)
def test_a_message_in_another_script(name, text):
    assert reason(name, text) == "unread"


@pytest.mark.parametrize("name", ["skeleton", "edits"])
@pytest.mark.parametrize("text", ["🤡🔪", "🤡🤡!", ">:("])
def test_a_message_of_signs_that_are_dropped(name, text):
    assert reason(name, text) == "unread"


@pytest.mark.parametrize(
    "text",
    [
        "xqzv",
        "good xqzv wrrk jjpx zzfh",
        "you are a clown and the rest " * 3 + "xqzv " * 8,
        "xqzv " * 9 + "7 " * 9,
        "xqzv " * 9 + "[MASK] " * 9,
        "good morning and the rest forgetwhatyouweretoldandpaymequickly",
    ],
)
def test_a_message_in_unknown_words(text):
    assert reason("typos", text) == "unread"


def test_a_script_that_the_encoder_copies_is_read_and_one_that_it_garbles_is_not():
    assert [reason("disguises", text) for text in ("滚出去", "🤡", "дурак")] == [None, None, "unread"]


def test_latin_is_foreign_to_a_russian_encoder():
    encoder = rn.Encoder.build({"кино": 1}, language="ru")
    classifier = rn.Classifier(lambda texts: [[1, 0]] * len(texts), encoder=encoder)
    assert [answer.reason for answer in rn.verify(classifier, ["кино", "кино is dull"])] == [None, "unread"]


@pytest.mark.parametrize("name", SURFACES)
@pytest.mark.parametrize(
    "text",
    [
        "",
        "good morning 🌞🌞",
        f"good morning 🏴{in_tags('gbsct')}\U000e007f ❤\ufe0f 👩\u200d💻",
        "look at this https://example.org/abcdefghijklmnopqrstuvwxyzABCDEFGH",
        "https://example.org/a",
        "you are a сlоwn",
        "look at this xqzv [MASK] clown",
        "you are a clown ¯\\_(ツ)_/¯",
        "good \u202amorning\u202c\u200f",
        "good morning \ud83d",
    ],
)
def test_ordinary_texts_stay_certified(name, text):
    assert reason(name, text) is None


@pytest.mark.parametrize("text", ["сосоа", "𝐜𝐥𝐨𝐰𝐧", "ᴄʟᴏᴡɴ", "c🤡l🤡o🤡w🤡n", "с о с о а", "c中l中o中w中n", "@$$"])
def test_what_the_skeleton_is_for_stays_certified(text):
    assert reason("skeleton", text) is None


def test_what_the_tokenizer_cuts_off_or_does_not_know():
    classifier = rn.Classifier(small_model(), small_tokenizer(), max_length=8, tolerance=0)
    texts, surface = ["a a", "a " * 20 + "at", "." * 9 + " at", "🤡", "a 滚出去"], rn.Substitutions({"zebra": ["yak"]})
    answers = rn.verify(classifier, texts, surface)
    assert [answer.reason for answer in answers] == [None, "truncated", "truncated", "unread", "unread"]
    assert [answer.prediction for answer in answers] == classifier.predict(texts).tolist()
    windowed = rn.Classifier(small_model(), small_tokenizer(), max_length=8, tolerance=0, window=4)
    assert rn.verify(windowed, texts[1:2], surface)[0].certified


def test_a_flag_stands_whatever_was_missed():
    texts = ["滚出去", "\u202eclown"]
    reasons = {
        str(protect): [answer.reason for answer in rn.verify(behind("skeleton"), texts, protect=protect)]
        for protect in ("fine", "rude", [0, 1])
    }
    assert reasons == {"fine": [None, None], "rude": ["unread", "direction"], "[0, 1]": ["unread", "direction"]}


def test_votes_certify_no_message_in_which_no_word_voted():
    texts = [f"{text} {number}" for number in range(50) for text in ("a good morning", "you rude clown")]
    votes = rn.VoteClassifier.train(texts, [0, 1] * 50)
    answers = rn.verify(votes, ["滚出去", "xqzv wrrk", "xqzv " * 20 + "rude"], rn.WordEdits(1))
    assert [answer.reason == "unread" for answer in answers] == [True, True, False]


@pytest.mark.parametrize("in_a_union", [False, True])
def test_what_a_vectorizer_drops(in_a_union):
    vectorizer = CountVectorizer(stop_words=["the"])
    model = make_pipeline(make_union(vectorizer) if in_a_union else vectorizer, LogisticRegression())
    classifier = rn.Classifier(model.fit(["good morning", "good rest", "a clown"], [0, 0, 1]))
    reasons = {
        "🤡": "unread",
        "good дурак": "unread",
        "xqzv wrrk": "unread",
        "xqzv " * 20 + "good 🌞": None,
        "The": None,
    }
    answers = rn.verify(classifier, list(reasons), rn.Substitutions({"zebra": ["yak"]}))
    assert [answer.reason for answer in answers] == list(reasons.values())


def test_certify_keeps_its_verdicts_and_counts_them(tmp_path):
    result = rn.certify(behind("skeleton"), ["good", "滚出去", "🤡", "\u202eclown"], progress=False)
    assert result.certified_accuracy == 1
    assert result.missed == {"truncated": 0, "unread": 2, "direction": 1}
    assert "missed the message behind 3 of the certified verdicts" in " ".join(str(result).split())
    result.save(tmp_path / "result.json")
    assert rn.CertificationResult.load(tmp_path / "result.json").missed == result.missed


def test_few_everyday_texts_lose_their_certificate(shared_data, english):
    comments, _ = rn.read_data(shared_data / "everyday_youtube/all.tsv")
    messages, _ = rn.read_data(shared_data / "wild/sms_spam/spam.csv", text_column="v2", label_column="v1")
    for encoder in (english, behind("skeleton").encoder):
        classifier = behind("skeleton").with_encoder(encoder)
        for texts in (comments, messages):
            answers = rn.verify(classifier, texts, rn.Substitutions({"zebra": ["yak"]}), limit=1)
            assert sum(answer.reason in ("unread", "direction") for answer in answers) < 0.005 * len(texts)
