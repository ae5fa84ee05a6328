"""A tokenized text in a form that can be hashed, and batches of those that need no padding."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

NO_LIMIT = 10**9  # Tokenizers write 1e30 for "not set".
CPU_BATCH_TOKENS = 2048

# The tokenizer's fields, and their values as rows of int32.
Request = tuple[tuple[str, ...], bytes]


def as_request(fields: Mapping[str, Sequence[int]]) -> Request:
    return tuple(fields), np.array(list(fields.values()), dtype=np.int32).tobytes()


def token_count(request: Request) -> int:
    names, data = request
    return len(data) // 4 // len(names)


def batches_of(
    requests: Sequence[Request], size_at: Callable[[int], int], end_token: int | list[int] | None = None
) -> Iterator[tuple[list[int], dict[str, NDArray[np.int64]]]]:
    """Only inputs of one length share a batch. Nothing is ever padded, so padding cannot change an answer.

    Args:
        size_at: The most inputs in a batch, from their length.
        end_token: BART and T5 refuse a batch whose texts have different numbers of this.
    """
    by_shape = defaultdict(list)
    for index, request in enumerate(requests):
        ends = None if end_token is None else _occurrences(end_token, request)
        by_shape[request[0], token_count(request), ends].append(index)
    for (names, length, _), indices in by_shape.items():
        size = max(1, size_at(max(1, length)))
        for start in range(0, len(indices), size):
            batch = indices[start : start + size]
            values = np.frombuffer(b"".join(requests[index][1] for index in batch), dtype=np.int32)
            rows = values.reshape(len(batch), len(names), length)
            yield batch, {name: rows[:, place].astype(np.int64) for place, name in enumerate(names)}


def _occurrences(token: int | list[int], request: Request) -> int:
    names, data = request
    ids = np.frombuffer(data, np.int32).reshape(len(names), -1)[names.index("input_ids")]
    return int(np.isin(ids, token).sum())
