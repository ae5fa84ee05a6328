"""The command, or the Python, that builds a defence as the audit did, and certifies it."""

import abc
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

from robustnlp._platform import SHELL_IS_CMD
from robustnlp.workflows.audit._defences import Defence, Encoded, Voted
from robustnlp.workflows.audit._quoting import quoted_for_bash, quoted_for_cmd


class Writer(abc.ABC):
    purpose: str
    """The start of a sentence that leads up to the command."""

    def command(self, defence: Defence, size: list[int]) -> str:
        if isinstance(defence, Voted):
            return self._votes(defence, size[0])
        assert isinstance(defence, Encoded)
        return self._encoder(defence, size[0], defence.limit_in(size))

    @abc.abstractmethod
    def _encoder(self, defence: Encoded, rows: int, limit: int | None) -> str: ...

    @abc.abstractmethod
    def _votes(self, defence: Voted, rows: int) -> str: ...


class ShellWriter(Writer):
    """`model` and `data` are the flags that the audit was given for them, by their names in Python."""

    purpose = "This command builds, saves and certifies it"

    def __init__(self, model: Mapping[str, Any], data: Mapping[str, Any]) -> None:
        self._model, self._data = model, data

    def _encoder(self, defence: Encoded, rows: int, limit: int | None) -> str:
        proof = {"budget": defence.budget, "limit": limit, "protect": defence.job.workload.protected_names}
        flags = {**self._model, **self._data, **defence.built_for.flags, **_drawn(defence, rows), **proof}
        return _line("certify", flags | {"save": _new_folder()})

    def _votes(self, defence: Voted, rows: int) -> str:
        classes = {"classes": defence.job.workload.classes, "protect": defence.protect}
        flags = {"method": "votes", **self._data, **defence.built_for.flags, **_drawn(defence, rows), **classes}
        return _line("train", flags | {"output": _new_folder()})


class PythonWriter(Writer):
    """`name` is the model's, if it was given by name."""

    purpose = "This code builds it, as `defended`, and certifies it"

    def __init__(self, name: str | None) -> None:
        self._model = "classifier" if name is None else f"rn.Classifier.from_pretrained({name!a})"

    def _encoder(self, defence: Encoded, rows: int, limit: int | None) -> str:
        job = defence.job
        corpus = "corpus=[text for text, _ in train], " if rows else ""
        language = "" if job.language == "en" else f", language={job.language!r}"
        proof = "".join(f", {name}={value}" for name, value in (("budget", defence.budget), ("limit", limit)) if value)
        lines = [
            *(self._draw(defence, rows) if rows else ()),
            f"encoder = rn.Encoder.build({corpus}surface={defence.built_for.python}{language})",
            f"defended = {self._model}.with_encoder(encoder)",
            f"print(rn.certify(defended, {'*zip(*test)' if rows else 'texts, labels'}{proof}{self._protect(defence)}))",
        ]
        return "\n".join(lines)

    def _votes(self, defence: Voted, rows: int) -> str:
        job = defence.job
        options = f"classes={list(job.workload.classes)!a}" + (self._protect(defence) if defence.protect else "")
        options += f", seed={job.seed}" if job.seed else ""
        lines = [
            *self._draw(defence, rows),
            f"surface = {defence.built_for.python}",
            f"defended = rn.VoteClassifier.train(*zip(*train), surface, {options})",
            f"print(rn.certify(defended, *zip(*test){self._protect(defence)}))",
        ]
        return "\n".join(lines)

    def _draw(self, defence: Defence, rows: int) -> list[str]:
        """`split_rows`, written out."""
        measured = len(defence.job.measured)
        key = "{}" if isinstance(defence.job.texts[0], str) else "tuple({})"
        return [
            "import random",
            f"rows = random.Random({defence.job.seed}).sample(list(zip(texts, labels)), len(texts))",
            f"test, taken = rows[:{measured}], {{{key.format('text')} for text, _ in rows[:{measured}]}}",
            f"train = [row for row in rows[{measured}:] if {key.format('row[0]')} not in taken][:{rows}]",
        ]

    def _protect(self, defence: Defence) -> str:
        names = defence.job.workload.protected_names
        return "" if names is None else f", protect={names[0] if len(names) == 1 else list(names)!a}"


def _drawn(defence: Defence, rows: int) -> dict[str, Any]:
    return {"rows": (rows, len(defence.job.measured)), "seed": defence.job.seed or None} if rows else {}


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
