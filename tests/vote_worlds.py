"""Small tables of votes, and small tasks to train them on."""

import itertools
from random import Random

import numpy as np

import robustnlp as rn
from robustnlp.models.votes._piece_votes import PieceVotes
from robustnlp.models.votes._word_votes import WordVotes
from robustnlp.surfaces._alphabets import character_table
from robustnlp.surfaces._classes import skeleton_for


def word_classifier(table, biases):
    votes = WordVotes(
        classes=tuple(f"c{index}" for index in range(len(biases))),
        surface=rn.WordEdits(1),
        biases=tuple(biases),
        words=tuple(table),
        votes=np.array(list(table.values()), np.int16).reshape(len(table), len(biases)),
        characters=character_table(),
    )
    return rn.VoteClassifier(votes)


def piece_classifier(table, threshold, protect=1, language="en", drift=0):
    votes = PieceVotes(
        classes=("c0", "c1"),
        surface=rn.Padding(rn.Obfuscations(rn.Edits(1), language)),
        biases=(threshold, 0) if protect else (0, threshold),
        protect=protect,
        pieces=tuple(table),
        votes=np.array(list(table.values()), np.int16),
        drift=drift,
        skeleton=skeleton_for(language),
    )
    return rn.VoteClassifier(votes)


def checked_example(classifier, text, surface):
    """What `certify` says, once its evidence and its agreement with `verify` are checked."""
    (example,) = rn.certify(classifier, [text], surface=surface, progress=False).examples
    (answer,) = rn.verify(classifier, [text], surface)
    assert answer.prediction == example.prediction
    # Only verify withholds the proof for a text of which no vote reads anything.
    if answer.reason == "unread":
        assert (example.missed, answer.radius, answer.certified) == ("unread", None, False)
        assert not any(map(str.isalpha, text)) or classifier.model.read_back([text]) == [""]
    else:
        assert answer.radius == example.radius
        assert answer.certified == (example.attacked and example.verdict == "certified")
    if example.verdict != "certified":
        assert example.radius == example.certified_budget
    if example.verdict == "broken":
        assert surface.allows(text, example.counterexample)
        assert (
            classifier.predict([example.counterexample])[0] == example.counterexample_prediction != example.prediction
        )
    return example


def strings(letters, lengths):
    return ["".join(found) for length in lengths for found in itertools.product(letters, repeat=length)]


def random_words(random, most=8):
    """The votes are small, so that ties are common."""
    classes = random.randint(2, 4)
    words = random.sample(strings("aé", (1, 2, 3, 4)), random.randint(0, most))
    words += [word for word in strings("aé", (1, 2)) if word not in words and random.random() < 0.4]
    table = {word: [random.randint(-2, 2) for _ in range(classes)] for word in words}
    return table, [random.randint(0, 9) * (random.random() < 0.5) for _ in range(classes)]


TOPICS = {
    "ham": "see you later lunch home tonight mother walk meeting thanks",
    "spam": "free cash prize claim winner urgent bonus offer reward voucher",
    "news": "senate votes budget storm coast market shares court ruling league",
}


def messages(count, classes=("ham", "spam"), seed=0):
    random, labels = Random(seed), [classes[index % len(classes)] for index in range(count)]
    words = {label: TOPICS[label].split() * 8 + " ".join(TOPICS.values()).split() for label in classes}
    return [" ".join(random.choices(words[label], k=random.randint(4, 14))) for label in labels], labels
