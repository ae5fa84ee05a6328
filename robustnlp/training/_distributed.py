"""Keeping an adversary's own state equal on all ranks. DistributedDataParallel looks after the model's alone."""

from collections.abc import Iterable

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel


class Ranks:
    """The processes that train one model together. With a single process every method does nothing."""

    def __init__(self, wrapper: DistributedDataParallel | None) -> None:
        # Lightning keeps its wrapper to itself, and uses the default group.
        self._group = None if wrapper is None else wrapper.process_group
        running = distributed.is_available() and distributed.is_initialized()
        self.count = distributed.get_world_size(self._group) if running else 1

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        if self.count > 1:
            first = 0 if self._group is None else distributed.get_global_rank(self._group, 0)
            for tensor in tensors:
                distributed.broadcast(tensor.detach(), first, self._group)

    def add_up(self, tensor: Tensor) -> None:
        if self.count > 1:
            distributed.all_reduce(tensor, group=self._group)

    @torch.no_grad()
    def average(self, tensors: Iterable[Tensor]) -> None:
        if self.count > 1:
            for tensor in tensors:
                self.add_up(tensor.div_(self.count))
