"""What every kind of result can do: give its clean accuracy, and be saved, loaded and shown."""

import abc
import dataclasses
from typing import Any, ClassVar, Self

from robustnlp._files import PathLike, replacing
from robustnlp.results import _file, _html, _text
from robustnlp.results._edits import respelt_words
from robustnlp.results._frame import frame
from robustnlp.results._report import NOTEBOOK, PAGE, TERMINAL, Detail, Report
from robustnlp.results._statistics import Interval, wilson_interval


class Result(abc.ABC):
    """The base of a dataclass with `examples` and `classes`, whose `_figures` name the properties to save."""

    kind: ClassVar[str]
    format_version: ClassVar[int]
    _figures: ClassVar[tuple[str, ...]]
    _example_type: ClassVar[type]

    examples: tuple[Any, ...]
    classes: tuple[str, ...]
    protect: tuple[str, ...] | None

    @property
    def labelled(self) -> bool:
        return self.examples[0].label is not None

    @property
    def clean_accuracy(self) -> float | None:
        """Accuracy with no attacker, through any defence. None without labels."""
        return self._clean_count / len(self.examples) if self.labelled else None

    @property
    def clean_interval(self) -> Interval | None:
        """Its 95% (Wilson) interval, taking the examples as a random sample."""
        return wilson_interval(self._clean_count, len(self.examples)) if self.labelled else None

    @property
    @abc.abstractmethod
    def counts(self) -> dict[str, int]: ...

    @property
    def breaking_words(self) -> dict[str, int]:
        """How many counterexamples change each word, in lower case, most often first."""
        return respelt_words((e.text, e.counterexample) for e in self.examples if e.counterexample is not None)

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, by name, as data that `json` can write."""
        settings = [name for name in vars(self) if name != "examples"]
        names = ("kind", "format_version", *self._figures, *settings, "examples")
        return {name: _plain(getattr(self, name)) for name in names}

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each example, and classes by name. A pair's second text is in `text_pair`."""
        return frame(self.examples, self.classes)

    def save(self, path: PathLike) -> None:
        """Write `to_dict` as JSON, which `load` reads back whole."""
        _file.write(self.to_dict(), path)

    def save_html(self, path: PathLike) -> None:
        """Write the report as one self-contained page. It quotes texts that were broken."""
        with replacing(path) as stream:
            stream.write(_html.page(self._report(PAGE)).encode())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save`, ``--output`` or ``--json`` wrote. The figures are worked out again from the examples."""
        return _file.read(path, cls.kind, cls.format_version, cls._from_dict)

    def __repr__(self) -> str:
        return _text.summary(self._report(TERMINAL))

    def _repr_html_(self) -> str:
        return _html.fragment(self._report(NOTEBOOK))

    @property
    @abc.abstractmethod
    def _clean_count(self) -> int: ...

    @abc.abstractmethod
    def _report(self, detail: Detail) -> Report: ...

    @abc.abstractmethod
    def _check_stored(self) -> None:
        """Refuse settings and examples that have the right types, and still cannot be true."""

    @classmethod
    def _from_dict(cls, data: dict[str, Any]) -> Self:
        """From JSON data that nothing has checked."""
        fields = _file.checked_fields(cls, data)
        fields["examples"] = tuple(
            cls._example_type(**_file.checked_fields(cls._example_type, example, f"examples[{index}]."))
            for index, example in enumerate(fields["examples"])
        )
        result = cls(**fields)
        if not result.examples:
            raise ValueError("it has no examples")
        if not set(result.protect or ()) <= set(result.classes):
            raise ValueError("protect names a class that the model lacks")
        result._check_stored()
        if data.get("counts") != result.counts:
            raise ValueError("its counts are not those of its examples")
        return result


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
