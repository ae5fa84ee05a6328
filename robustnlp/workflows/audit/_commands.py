"""The command, or the Python, that builds a defence as the audit did, and certifies it."""

import abc
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from robustnlp._platform import SHELL_IS_CMD
from robustnlp.evaluation._checkpoint import Record
from robustnlp.workflows.audit._defences import Defence, Encoded, Guarded
from robustnlp.workflows.audit._job import Job
from robustnlp.workflows.audit._quoting import quoted_for_bash, quoted_for_cmd

RULE_FLAGS = ("cutoff", "flag", "thresholds", "window", "combine")
"""They turn scores into an answer. A guard has its own way."""


class Writer(abc.ABC):
    purpose: str
    """The start of a sentence that leads up to the command."""

    def command(self, defence: Defence, prepared: Mapping[str, Record]) -> str:
        """`prepared` has each part's size and settings."""
        step = prepared[defence.name]
        rate = prepared[defence.point.name]["rate"] if defence.needs_rate else None
        if isinstance(defence, Guarded):
            return self._guard(defence.job, rate)
        # A corpus is used whole, and the whole file is then certified.
        rows = 0 if defence.examples is defence.job.corpus else step["size"][0]
        if isinstance(defence, Encoded):
            return self._encoder(defence, rows, defence.limit_in(step["size"]), step.get("cutoff"))
        return self._votes(defence, rows, rate)

    @abc.abstractmethod
    def _guard(self, job: Job, rate: float | None) -> str: ...

    @abc.abstractmethod
    def _encoder(self, defence: Encoded, rows: int, limit: int | None, cutoff: float | None) -> str: ...

    @abc.abstractmethod
    def _votes(self, defence: Defence, rows: int, rate: float | None) -> str: ...


class ShellWriter(Writer):
    """`given` has the audit's flags, by their names in Python. `model` and `layout` name those that are handed on."""

    purpose = "This command builds, saves and certifies it"

    def __init__(self, given: Mapping[str, Any], model: Iterable[str], layout: Iterable[str]) -> None:
        self._given = given
        self._model, self._layout = ({name: given[name] for name in names} for names in (model, layout))

    def _guard(self, job: Job, rate: float | None) -> str:
        model = {name: value for name, value in self._model.items() if name not in RULE_FLAGS}
        flags = {
            **model,
            **self._files(job.has_labelled_corpus),
            "protect": job.flag,
            "flagged": self._given["flagged"],
        }
        return _line("guard", flags | {"false_positive_rate": rate, **_unusual(job), "output": _new_folder()})

    def _encoder(self, defence: Encoded, rows: int, limit: int | None, cutoff: float | None) -> str:
        job = defence.job
        rule = {} if cutoff is None else {"thresholds": None, "cutoff": cutoff, "flag": job.flag}
        flags = {
            **self._model,
            **rule,
            **self._files(False),
            "corpus": self._given["corpus"],
            **defence.built_for.flags,
        }
        proof = {"budget": defence.budget, "limit": limit, "protect": job.workload.protected_names}
        return _line("certify", flags | _drawn(job, rows) | proof | {"save": _new_folder()})

    def _votes(self, defence: Defence, rows: int, rate: float | None) -> str:
        job = defence.job
        flags = {"method": "votes", **self._files(not rows), **defence.built_for.flags, **_drawn(job, rows)}
        classes = {"classes": job.workload.classes, "protect": rate and job.flag, "false_positive_rate": rate}
        return _line("train", flags | classes | {"seed": job.seed or None, "output": _new_folder()})

    def _files(self, learns_from_corpus: bool) -> dict[str, Any]:
        data, labels, corpus, corpus_labels = map(
            self._given.get, ("data", "labels_file", "corpus", "corpus_labels_file")
        )
        if not learns_from_corpus:
            return {"data": data, "labels_file": labels, **self._layout}
        return {
            "data": corpus,
            "labels_file": corpus_labels,
            "held_out": data,
            "held_out_labels_file": labels,
            **self._layout,
        }


class PythonWriter(Writer):
    """`name` is the model's, if it was given by name."""

    purpose = "This code builds it, as `defended`, and certifies it"

    def __init__(self, name: str | None, flagged: Any, corpus_is_as_read: bool) -> None:
        self._name, self._flagged = name, flagged
        self._corpus_texts = "corpus[0]" if corpus_is_as_read else "corpus"

    def _guard(self, job: Job, rate: float | None) -> str:
        options = _keywords(protect=job.flag, false_positive_rate=rate, flagged=self._flagged, **_unusual(job))
        examples = (
            f"*corpus{options}, held_out=(texts, labels)" if job.has_labelled_corpus else f"texts, labels{options}"
        )
        model = "classifier" if self._name is None else ascii(self._name)
        return f"defended = rn.Guard.build({model}, {examples})\nprint(defended.report)"

    def _encoder(self, defence: Encoded, rows: int, limit: int | None, cutoff: float | None) -> str:
        job = defence.job
        model = "classifier" if self._name is None else f"rn.Classifier.from_pretrained({self._name!a})"
        corpus = "corpus=[text for text, _ in train], " if rows else ""
        if job.corpus:
            corpus = f"corpus={self._corpus_texts}, "
        language = _keywords(language=_unusual(job)["language"])
        spare = f"*zip(*rows[{len(job.measured)}:][{rows}:])" if rows else "texts, labels"
        lines = [
            *self._draw(job, rows),
            f"encoder = rn.Encoder.build({corpus}surface={defence.built_for.python}{language})",
            f"defended = {model}.with_encoder(encoder)",
            f"defended = defended.with_false_positive_rate({job.rate}, {spare}, flag={job.flag!a})" if cutoff else "",
            _certifying(job, rows, budget=defence.budget, limit=limit),
        ]
        return "\n".join(filter(None, lines))

    def _votes(self, defence: Defence, rows: int, rate: float | None) -> str:
        job, classes = defence.job, list(defence.job.workload.classes)
        options = _keywords(classes=classes, protect=rate and job.flag, false_positive_rate=rate, seed=job.seed or None)
        lines = [
            *self._draw(job, rows),
            f"surface = {defence.built_for.python}",
            f"defended = rn.VoteClassifier.train({'*zip(*train)' if rows else '*corpus'}, surface{options})",
            _certifying(job, rows),
        ]
        return "\n".join(lines)

    def _draw(self, job: Job, rows: int) -> list[str]:
        """`split_rows`, written out."""
        measured = len(job.measured)
        key = "{}" if isinstance(job.texts[0], str) else "tuple({})"
        lines = [
            "import random",
            f"rows = random.Random({job.seed}).sample(list(zip(texts, labels)), len(texts))",
            f"test, taken = rows[:{measured}], {{{key.format('text')} for text, _ in rows[:{measured}]}}",
            f"train = [row for row in rows[{measured}:] if {key.format('row[0]')} not in taken][:{rows}]",
        ]
        return lines if rows else []


def _unusual(job: Job) -> dict[str, Any]:
    return {"language": None if job.language == "en" else job.language, "seed": job.seed or None}


def _certifying(job: Job, rows: int, **proof: int | None) -> str:
    names = job.workload.protected_names
    options = _keywords(**proof, protect=names and (names[0] if len(names) == 1 else list(names)))
    return f"print(rn.certify(defended, {'*zip(*test)' if rows else 'texts, labels'}{options}))"


def _keywords(**values: Any) -> str:
    return "".join(f", {name}={value!a}" for name, value in values.items() if value is not None)


def _drawn(job: Job, rows: int) -> dict[str, Any]:
    return {"rows": (rows, len(job.measured)), "seed": job.seed or None} if rows else {}


def _new_folder() -> str:
    """The command must not write over a model that is there."""
    names = (f"defended-{number}" if number > 1 else "defended" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _line(command: str, flags: Mapping[str, Any]) -> str:
    words = ["robustnlp", command, *(word for name, value in flags.items() for word in _words(name, value))]
    return " ".join(map(quoted_for_cmd if SHELL_IS_CMD else quoted_for_bash, words))


def _words(name: str, value: Any) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        yield f"--{flag}" if value else f"--no-{flag}"
    elif values := [str(one) for one in (value if isinstance(value, list | tuple) else [value]) if one is not None]:
        # On its own, such a value would be taken for a flag. A flag that is repeated collects its values.
        is_like_flag = any(one.startswith("-") for one in values)
        yield from (f"--{flag}={one}" for one in values) if is_like_flag else (f"--{flag}", *values)
