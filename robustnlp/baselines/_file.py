"""An scRNN as one safetensors file: the weights of its networks, and a JSON header with all else."""

import json
import os
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import safetensors.torch
import torch

from robustnlp._files import PathLike, replacing
from robustnlp.baselines._network import Network

_KEY = "robustnlp scRNN"
_VERSION = 1


class Content(NamedTuple):
    """The first network corrects, and a second, if there is one, is its background."""

    networks: tuple[Network, ...]
    backoff: str
    error_rates: tuple[float, ...]

    @property
    def checksum(self) -> str:
        return _checksum(*_flattened(self))


def write(content: Content, path: PathLike) -> None:
    header, tensors = _flattened(content)
    metadata = {_KEY: json.dumps({"version": _VERSION, "checksum": content.checksum, "content": header})}
    with replacing(path) as stream:
        stream.write(safetensors.torch.save(tensors, metadata))


def read(path: PathLike) -> Content:
    name = os.fspath(path)
    with open(path, "rb"):
        pass  # For the usual errors, which name the file.
    try:
        with safetensors.safe_open(name, "pt") as file:
            stored = json.loads(file.metadata()[_KEY])
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        if stored["version"] <= _VERSION:
            if stored["checksum"] != _checksum(stored["content"], tensors):
                raise ValueError("its checksum is wrong")
            return _built(stored["content"], tensors)
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise ValueError(f"{name} is damaged, or is not a saved scRNN ({error!r:.100})") from None
    raise ValueError(f"{name} has format {stored['version']}, newer than this robustnlp reads: upgrade it")


def _flattened(content: Content) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    networks = [{"alphabet": network.alphabet, "words": network.words} for network in content.networks]
    state = torch.nn.ModuleList(content.networks).state_dict()
    tensors = {key: value.to("cpu", copy=True) for key, value in state.items()}
    return {"networks": networks, "backoff": content.backoff, "error_rates": content.error_rates}, tensors


def _built(header: dict[str, Any], tensors: dict[str, torch.Tensor]) -> Content:
    # On no device, the networks take no memory and draw no random numbers before their shapes are checked.
    with torch.device("meta"):
        networks = tuple(
            Network(network["alphabet"], network["words"], tensors[f"{index}.lstm.weight_hh_l0"].shape[1])
            for index, network in enumerate(header["networks"])
        )
    torch.nn.ModuleList(networks).load_state_dict(tensors, assign=True)
    if len(networks) != 1 + (header["backoff"] == "background"):
        raise ValueError("its networks are not those of its back-off")
    return Content(networks, header["backoff"], tuple(header["error_rates"]))


def _checksum(header: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]) -> str:
    checksum = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for key in sorted(tensors):
        checksum = zlib.crc32(tensors[key].numpy().tobytes(), checksum)
    return f"{checksum:08x}"
