"""The certificate in a trained model's folder. Such folders are published, so it quotes none of the held-out texts."""

import dataclasses
from pathlib import Path

from robustnlp._texts import from_parts, parts_of
from robustnlp.results._examples import CertifiedExample
from robustnlp.results._result import CertificationResult
from robustnlp.results.views import _html
from robustnlp.results.views._report import PAGE
from robustnlp.results.views._wording import certification_report


def save_certificate(certificate: CertificationResult, folder: Path) -> None:
    """`folder` is still being made, so a failure here leaves nothing behind."""
    blank = dataclasses.replace(certificate, examples=tuple(map(_blanked, certificate.examples)))
    blank.save(folder / "certificate.json")
    report = certification_report(blank, PAGE._replace(counterexamples=0))
    (folder / "certificate.html").write_bytes(_html.page(report).encode())


def _blanked(example: CertifiedExample) -> CertifiedExample:
    """A dot for each word, padded to the text's length: the figures, and the checks on loading, need both counts."""
    text = from_parts([" ".join("•" * len(part.split())).ljust(len(part)) for part in parts_of(example.text)])
    return dataclasses.replace(example, text=text, counterexample=None if example.counterexample is None else text)
