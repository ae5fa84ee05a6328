"""Past a limit of docs/limits.md there is a refusal, which needs little memory. At the limit there is none."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

import robustnlp as rn
from robustnlp import _core
from robustnlp._texts import MAX_MODEL_TEXT_LENGTH

# The cap is set once the inputs exist, and leaves room for no copy of the larger ones.
REFUSALS = """
import collections.abc, itertools, os, resource, sys
import robustnlp as rn

class TooMany(collections.abc.Mapping):
    def __len__(self): return 10_000_001
    def __iter__(self): raise AssertionError("the words were read")
    def __getitem__(self, word): return 1

small = rn.Encoder.build({"at": 2, "aunt": 1}, decoder=None)
classifier = rn.Classifier(lambda texts: [[1, 0]] * len(texts), encoder=small)
certify, attack, huge = rn.certify, rn.attack, "a" * 100_000_000
anagrams = {"s" + "".join(letters) + "s": 1 for letters in itertools.permutations("abcdefgh")}
small.save(sys.argv[1])
os.truncate(sys.argv[1], 2**31 + 1)
calls = {
    "word": lambda: rn.Encoder.build({huge: 1}),
    "kept word": lambda: rn.Encoder.build({"at": 1}, keep=[huge]),
    "size": lambda: rn.Encoder.build(size=10_000_001),
    "weights": lambda: rn.Encoder.from_clusters([], TooMany()),
    "anagrams": lambda: rn.Encoder.build(anagrams, surface=rn.Permutation(), threads=1),
    "file": lambda: rn.Encoder.load(sys.argv[1]),
    "predict": lambda: classifier.predict(["at", huge]),
    "certify": lambda: certify(classifier, [("at", huge)]),
    "attack": lambda: attack(classifier, [huge]),
    "reach": lambda: small.reach("rock'n'" + "ab" * 100_000),
}
with open("/proc/self/statm") as stream:
    cap = int(stream.read().split()[0]) * resource.getpagesize() + (80 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name, call in calls.items():
    try:
        call()
        print(name, "was accepted", sep="\\t")
    except (ValueError, MemoryError) as error:
        print(name, f"{type(error).__name__}: {error}", sep="\\t")
"""


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux enforces RLIMIT_AS")
    command = [sys.executable, "-c", REFUSALS, tmp_path_factory.mktemp("limits") / "encoder"]
    output = subprocess.run(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True, check=True)
    return dict(line.split("\t") for line in output.stdout.splitlines())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("word", "limit of 128 characters"),
        ("kept word", "limit of 128 characters"),
        ("size", "at most 10,000,000 words"),
        ("weights", "at most 10,000,000 words"),
        ("anagrams", "more than 1,000 words"),
        ("file", "larger than 2 GiB"),
        ("predict", "texts[1] has 100,000,000 characters"),
        ("certify", "may have 16,777,216"),
        ("attack", "may have 16,777,216"),
        ("reach", "too many spellings"),
    ],
)
def test_past_a_limit_the_refusal_fits_under_a_cap_on_memory(refusals, name, message):
    assert refusals[name].startswith("ValueError")
    assert message in refusals[name]
    assert len(refusals[name]) < 200


def test_the_longest_word_is_accepted():
    longest = "a" * _core.MAX_WORD_LENGTH
    encoder = rn.Encoder.build({longest: 2, longest[1:]: 1}, decoder=None)
    assert encoder.clusters() == [[longest, longest[1:]]]
    assert encoder.encode(f"{longest}a {longest}aa") == f"{longest} [MASK]"


def test_the_longest_text_is_accepted():
    classifier = rn.Classifier(lambda texts: [[0, len(text)] for text in texts])
    assert classifier.scores(["a" * MAX_MODEL_TEXT_LENGTH])[0, 1] == MAX_MODEL_TEXT_LENGTH
    with pytest.raises(ValueError, match="cut it or split it"):
        classifier.scores(["a" * (MAX_MODEL_TEXT_LENGTH + 1)])


def test_the_most_anagrams_are_accepted():
    words = ["s" + "".join(letters) + "s" for letters in itertools.islice(itertools.permutations("abcdefg"), 1001)]
    options = {"surface": rn.Permutation(), "gamma": 0, "decoder": None}
    assert len(rn.Encoder.build(dict.fromkeys(words[:-1], 1), **options).clusters()) == 1
    with pytest.raises(ValueError, match="permutations of each other"):
        rn.Encoder.build(dict.fromkeys(words, 1), **options)
