"""A trained model's folder has the certificate's figures, and none of its texts."""

import pytest

import robustnlp as rn
from robustnlp.results._model_certificate import save_certificate
from tests.worlds import figure_two


@pytest.mark.filterwarnings("ignore:the model does no better")
@pytest.mark.parametrize("texts", [["abet, Zebedee", "at-at Zebedee", ""], [("Zebedee", "abet"), ("at", "Zebedee")]])
def test_no_word_of_a_text_or_a_counterexample_is_saved(texts, tmp_path):
    classifier = rn.Classifier(lambda items: [[0.5, "about" in str(item)] for item in items], encoder=figure_two())
    certificate = rn.certify(classifier, texts, [0] * len(texts), progress=False)
    assert certificate.counts["broken"] == 1
    save_certificate(certificate, tmp_path)
    for name in ("certificate.json", "certificate.html"):
        saved = (tmp_path / name).read_text(encoding="utf-8").lower()
        assert "zebedee" not in saved
        assert "abet" not in saved
    whole, loaded = certificate.to_dict(), rn.CertificationResult.load(tmp_path / "certificate.json").to_dict()
    assert {name for name in whole if whole[name] != loaded[name]} == {"examples", "breaking_words"}
