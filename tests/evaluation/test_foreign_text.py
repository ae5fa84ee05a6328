"""An encoder hides a script that it cannot read, and a model that sees nothing cannot be fooled."""

import warnings

import pytest

import robustnlp as rn

ENGLISH = {"bad": 3, "film": 2, "cafe": 1}
CHINESE, RUSSIAN = "这部电影很糟糕", "это очень скучное кино"


def doubts(texts, run=rn.certify, weights=ENGLISH, **options):
    encoder = rn.Encoder.build(weights, decoder=None, **options)
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        result = run(rn.Classifier(lambda batch: [[1, 0]] * len(batch), encoder=encoder), texts, progress=False)
    assert result.warnings == tuple(str(warning.message) for warning in raised)
    return " ".join(result.warnings)


@pytest.mark.parametrize("run", [rn.certify, rn.attack])
@pytest.mark.parametrize("surface", [rn.Edits(1), rn.ED1()], ids=["dropped", "unknown"])
def test_texts_in_another_script_are_counted(run, surface):
    assert "2 of the 3 texts, first texts[1]" in doubts(["bad film", CHINESE, RUSSIAN], run, surface=surface)


def test_one_lost_text_of_a_pair_is_enough():
    assert "1 of the 1 texts" in doubts([("bad film", CHINESE)])


def test_latin_is_foreign_to_a_russian_encoder():
    assert "first texts[1], are mostly in letters that this Russian" in doubts(
        ["кино", "bad film"], weights={"кино": 1}, language="ru"
    )


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        (["", "😀 123", "CAFÉ", "ｂａｄ 𝐟𝐢𝐥𝐦", "bad film 糟糕"], {"surface": rn.Edits(1)}),
        (["кино"], {"weights": {"кино": 1}}),
        ([CHINESE], {"surface": rn.Substitutions({"bad": ["poor"]})}),
    ],
    ids=["own letters", "in the lexicon", "copied"],
)
def test_a_text_that_reaches_the_model_gets_no_warning(texts, options):
    assert doubts(texts, **options) == ""
