"""The results that users are handed: findings that can also be saved, loaded and shown."""

import dataclasses
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from robustnlp._files import PathLike, replacing
from robustnlp._texts import parts_of
from robustnlp.results import _result_file
from robustnlp.results._examples import Prediction, class_names
from robustnlp.results._statistics import AttackFindings, CertificationFindings, Findings
from robustnlp.results.views import _html, _terminal
from robustnlp.results.views._report import NOTEBOOK, PAGE, TERMINAL, Detail, Report
from robustnlp.results.views._wording import attack_report, certification_report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Without these, a DataFrame's column with gaps would turn to floats or to objects, depending on the data.
_COLUMN_TYPES = {
    **dict.fromkeys(("words_changed", "certified_budget", "radius", "encodings"), "Int64"),
    **dict.fromkeys(("log10_encodings", "changed_share"), "float64"),
}


class Result(Findings):
    """What every result can do. A subclass sets `_findings`, whose properties are saved, and `_report`."""

    kind: ClassVar[str]
    format_version: ClassVar[int]
    _findings: ClassVar[type[Findings]]
    _report: ClassVar[Callable[[Any, Detail], Report]]

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, by name, as data that `json` can write."""
        settings = [name for name in vars(self) if name != "examples"]
        own = [name for name, member in vars(self._findings).items() if isinstance(member, property)]
        figures = ("labelled", "clean_accuracy", "clean_interval", *own, "breaking_words")
        data = {name: getattr(self, name) for name in ("kind", "format_version", *figures, *settings, "examples")}
        return dict(json.loads(json.dumps(data, default=vars)))

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each example, and classes by name. A pair's second text is in `text_pair`."""
        try:
            import pandas
        except ImportError:
            raise ImportError("to_pandas needs pandas: pip install pandas") from None

        has_pairs = any(isinstance(example.text, tuple) for example in self.examples)
        columns: dict[str, Any] = {}
        for name in (field.name for field in dataclasses.fields(self.examples[0])):
            values = [getattr(example, name) for example in self.examples]
            if name in ("text", "counterexample"):
                parts = [(None, None) if value is None else (*parts_of(value), None) for value in values]
                columns[name] = [part[0] for part in parts]
                if has_pairs:
                    columns[f"{name}_pair"] = [part[1] for part in parts]
            elif name in ("label", "prediction", "counterexample_prediction"):
                columns[name] = [self._named(value) for value in values]
            elif name == "certified_classes":
                columns[name] = [tuple(self.classes[index] for index in value) for value in values]
            else:
                columns[name] = pandas.Series(values, dtype=_COLUMN_TYPES.get(name))
        return pandas.DataFrame(columns)

    def save(self, path: PathLike) -> None:
        """Write `to_dict` as JSON, which `load` reads back whole."""
        _result_file.write(self.to_dict(), path)

    def save_html(self, path: PathLike) -> None:
        """Write the report as one self-contained page. It quotes texts that were broken."""
        with replacing(path) as stream:
            stream.write(_html.page(self._report(PAGE)).encode())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save`, ``--output`` or ``--json`` wrote. The figures are worked out again from the examples."""
        return _result_file.read(path, cls, cls.kind, cls.format_version)

    def __repr__(self) -> str:
        return _terminal.summary(self._report(TERMINAL))

    def _repr_html_(self) -> str:
        return _html.fragment(self._report(NOTEBOOK))

    def _named(self, prediction: Prediction | None) -> str | tuple[str, ...] | None:
        names = None if prediction is None else class_names(prediction, self.classes)
        return names[0] if names and isinstance(prediction, int) else names


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class CertificationResult(CertificationFindings, Result):
    """Verdicts for a data set, what they were reached under, and the figures that follow. Shares are fractions.

    Attributes:
        examples: One for each text, in order.
        classes: The classes' names, by index.
        model: The model's name.
        encoder: The encoder, in words.
        encoder_fingerprint: Its `Encoder.fingerprint`.
        words_recovered: How many words the encoder gave back as they were typed, and out of how many, in a sample of
            the clean texts. None with no encoder.
        surface: What the attacker could do, in words.
        unit: What `accuracy_by_budget` and each example's costs count: words respelt, edits against `Edits`, or word
            edits against `WordEdits`. None against disguises, obfuscations or padding alone, which cost nothing.
        budget: The most words that the attacker could respell, or None for all.
        limit: The most encodings that were tried for one example.
        protect: The classes that were attacked, or None for all.
        exhaustive: Whether the search went on past each first break.
        warnings: Reasons to doubt the model.
        proof: Whether the verdicts come from a listing of encodings, from sums of votes, from windows, or from a
            guard's views.
    """

    kind: ClassVar[str] = "certification"
    format_version: ClassVar[int] = 1
    _findings = CertificationFindings
    _report = certification_report

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Draw `accuracy_by_radius`, and save it if given a path, in the format of its suffix."""
        from robustnlp.results.views._radius_plot import draw

        return draw(self, path)


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class AttackResult(AttackFindings, Result):
    """An attack's outcomes for a data set, what they were reached under, and the figures. Shares are fractions.

    Attributes:
        examples: One for each text, in order.
        classes: The classes' names, by index.
        model: The model's name.
        defence: The encoder or corrector before it, in words, or None.
        method: The attack and its settings, in words.
        surface: The surface that it stayed inside, in words, or None if it was confined to none.
        budget: The most words that it could respell, if it had such a limit.
        resources: The synonyms, models and the like that it used, by their role. Others give other figures.
        max_queries: The most queries for one example, or None for no limit.
        protect: The classes that were attacked, or None for all.
        seed: The seed.
        warnings: Reasons to doubt the figures.
    """

    kind: ClassVar[str] = "attack"
    format_version: ClassVar[int] = 1
    _findings = AttackFindings
    _report = attack_report
