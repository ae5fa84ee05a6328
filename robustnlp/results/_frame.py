"""Examples as a pandas DataFrame."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from robustnlp._texts import parts_of
from robustnlp.results._example import Prediction, class_names

# Without these, a column with gaps would turn to floats or to objects, depending on the data.
_TYPES = {
    "words_changed": "Int64",
    "certified_budget": "Int64",
    "encodings": "Int64",
    "log10_encodings": "float64",
    "changed_share": "float64",
}


def frame(examples: Sequence[Any], classes: Sequence[str]) -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError("to_pandas needs pandas: pip install pandas") from None

    has_pairs = any(isinstance(example.text, tuple) for example in examples)
    columns: dict[str, Any] = {}
    for name in (field.name for field in dataclasses.fields(examples[0])):
        values = [getattr(example, name) for example in examples]
        if name in ("text", "counterexample"):
            parts = [(None, None) if value is None else (*parts_of(value), None) for value in values]
            columns[name] = [part[0] for part in parts]
            if has_pairs:
                columns[f"{name}_pair"] = [part[1] for part in parts]
        elif name in ("label", "prediction", "counterexample_prediction"):
            columns[name] = [_named(value, classes) for value in values]
        elif name == "certified_classes":
            columns[name] = [tuple(classes[index] for index in value) for value in values]
        else:
            columns[name] = pandas.Series(values, dtype=_TYPES.get(name))
    return pandas.DataFrame(columns)


def _named(prediction: Prediction | None, classes: Sequence[str]) -> str | tuple[str, ...] | None:
    names = None if prediction is None else class_names(prediction, classes)
    return names[0] if names and isinstance(prediction, int) else names
