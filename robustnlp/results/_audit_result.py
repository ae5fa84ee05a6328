"""The result of an audit."""

import dataclasses
import json
from typing import Any, ClassVar

from robustnlp._files import PathLike, replacing
from robustnlp.results import _result_file
from robustnlp.results._audit_findings import AuditFindings
from robustnlp.results.views import _html, _terminal
from robustnlp.results.views._audit_wording import audit_report
from robustnlp.results.views._report import NOTEBOOK, PAGE, TERMINAL


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class AuditResult(AuditFindings):
    """How exposed a model is, and what to do about it. A figure is None if it was not measured.

    Attributes:
        recommendation: A `Recommendation`.
        attackers: An `AuditedAttacker` for each name.
        defences: An `AuditedDefence` for each name, tried or not.
        clean: The model's accuracy with no attacker, as an `Estimate`.
        recall: With `protect`, its accuracy on the protected rows, with no attacker.
        false_positives: With `protect`, the share of the other rows that it puts in a protected class.
        milliseconds: Its time for one text, in batches.
        model: Its name.
        classes: The classes' names, by index.
        protect: The classes that were attacked, or None for all.
        rows: How many the data has.
        minutes: The time that was allowed.
        seconds: The time that was taken, over all the runs of a checkpoint.
        seed: The seed.
        warnings: Reasons to doubt the figures, and what was skipped for time.
        false_positive_rate: The rate that was asked for, to which the model and every defence were set.
        own_rate: If none was, the model's own on rows that were not measured. The guard and one-sided votes got that.
        false_positives_by_length: With `protect`, those of short, long and joined texts, by a name for each group.
    """

    kind: ClassVar[str] = "audit"
    format_version: ClassVar[int] = 1

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, by name, as data that `json` can write."""
        data = {"kind": self.kind, "format_version": self.format_version, **vars(self)}
        return dict(json.loads(json.dumps(data, default=vars)))

    def save(self, path: PathLike) -> None:
        """Write `to_dict` as JSON."""
        _result_file.write(self.to_dict(), path)

    def save_html(self, path: PathLike) -> None:
        """Write the report as one self-contained page. It quotes texts that were broken."""
        with replacing(path) as stream:
            stream.write(_html.page(audit_report(self, PAGE)).encode())

    def __repr__(self) -> str:
        return _terminal.summary(audit_report(self, TERMINAL))

    def _repr_html_(self) -> str:
        return _html.fragment(audit_report(self, NOTEBOOK))
