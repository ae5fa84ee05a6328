"""What a guard did on held-out rows when it was built. It holds figures and no texts, so it is saved with the guard."""

import dataclasses
import json
from typing import Any

from robustnlp._files import PathLike, replacing
from robustnlp.results._statistics import wilson_interval
from robustnlp.results.views import _html, _terminal
from robustnlp.results.views._report import Fact, Headline, Report, Table, counted, percent, percent_range

_READS = {
    "typed": "The text as typed, by your model",
    "skeleton": "The words of its skeleton, by your model",
    "stretches": "The skeleton's best stretch, by votes",
}


@dataclasses.dataclass(frozen=True)
class ViewFigures:
    """The shares of the texts of the protected class, and of the harmless ones, that one view flags."""

    recall: float
    false_positives: float


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class GuardReport:
    """Shares are fractions, and each recall is of the same held-out rows.

    Attributes:
        model: The guard, in words.
        protect: The class that it flags.
        false_positive_rate: The rate that its cutoff was chosen for.
        training_rows, flagged_rows, harmless_rows: How many it learnt from, was measured on, and set its cutoff on.
        recall: With no attacker.
        bare_recall: The model's alone, with a cutoff for the same rate.
        certified_recall: Against `Obfuscations`.
        padded_recall: Certified against `Padding` around that.
        views: A `ViewFigures` for each name.
        warnings: Reasons to doubt the figures.
    """

    model: str
    protect: str
    false_positive_rate: float
    training_rows: int
    flagged_rows: int
    harmless_rows: int
    recall: float
    bare_recall: float
    certified_recall: float
    padded_recall: float
    views: dict[str, ViewFigures]
    warnings: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, by name, as data that `json` can write."""
        return dict(json.loads(json.dumps(self, default=vars)))

    def save_html(self, path: PathLike) -> None:
        """Write the report as one self-contained page."""
        with replacing(path) as stream:
            stream.write(_html.page(self._report()).encode())

    def __repr__(self) -> str:
        return _terminal.summary(self._report())

    def _repr_html_(self) -> str:
        return _html.fragment(self._report())

    def _report(self) -> Report:
        def headline(name: str, share: float, remark: str) -> Headline:
            interval = wilson_interval(round(share * self.flagged_rows), self.flagged_rows)
            return Headline(name, percent(share), f"95% interval {percent_range(interval)}{remark}")

        rate = f"{100 * self.false_positive_rate:g}%"
        rows = [(_READS[name], percent(one.recall), percent(one.false_positives)) for name, one in self.views.items()]
        return Report(
            title=f"A guard for {self.protect!r}, at {rate} false positives",
            headlines=[
                headline("Recall", self.recall, f"; the model alone has {percent(self.bare_recall)}"),
                headline("Proved against obfuscation", self.certified_recall, ""),
                headline("And against padding", self.padded_recall, ""),
            ],
            warnings=self.warnings,
            facts=[
                Fact("Model", self.model),
                Fact("Recall", f"of {counted(self.flagged_rows, 'held-out text')} of the class {self.protect!r}"),
                Fact("Cutoff", f"set on {self.harmless_rows:,} harmless texts; the rate holds for new ones like those"),
                Fact("Learnt from", counted(self.training_rows, "other row")),
                Fact("Not proved", "masks such as f*ck, dropped or swapped letters, other words and other languages"),
            ],
            tables=[
                Table(
                    title="Views",
                    header=("View", "Recall", "False positives"),
                    rows=rows,
                    note="A text is flagged if any view flags it.",
                )
            ],
        )
