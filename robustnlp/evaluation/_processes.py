"""The processes that share a job."""

import atexit
import datetime
import os
import sys
from typing import Any, TypeVar

_T = TypeVar("_T")

# One process can finish its share hours before another.
_PATIENCE = datetime.timedelta(days=30)


def launched_with_others() -> bool:
    """Whether torchrun, or the program itself, has made this one of several processes."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_world_size() > 1)
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and {"RANK", "MASTER_ADDR"} <= os.environ.keys()


def is_first_process() -> bool:
    return not launched_with_others() or os.environ.get("RANK", "0") == "0"


class Processes:
    """This process alone, or all those of torch.distributed. Only small records travel, so they go by Gloo."""

    def __init__(self, together: bool) -> None:
        self.rank, self.count = 0, 1
        self._group: Any = None
        if together and launched_with_others():
            import torch.distributed as distributed

            if not distributed.is_initialized():
                distributed.init_process_group("gloo", timeout=_PATIENCE)
                atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
            self._group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
            self.rank, self.count = distributed.get_rank(), distributed.get_world_size()

    def exchange(self, value: _T) -> list[_T]:
        """Every process's value. It returns once all have called it."""
        if self._group is None:
            return [value]
        import torch.distributed as distributed

        values = [value] * self.count
        distributed.all_gather_object(values, value, group=self._group)
        return values

    def close(self) -> None:
        if self._group is not None:
            import torch.distributed as distributed

            distributed.destroy_process_group(self._group)
