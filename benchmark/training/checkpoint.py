"""One run's state at one step, as a safetensors file: no pickle, and no trace of its stack."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

FORMAT = 1


class DamagedCheckpoint(Exception):
    """The file was cut short or overwritten."""


def _checksum(tensors: dict[str, Tensor]) -> int:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(np.ascontiguousarray(tensors[name].numpy()).data, total)
    return total


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


@dataclass(frozen=True)
class Checkpoint:
    step: int
    state: dict[str, Tensor]  # `model.*` and `adam.*`
    curves: dict[str, np.ndarray]
    seconds: float  # this run's share of the training time so far

    def weights(self) -> dict[str, Tensor]:
        """The model's `state_dict`."""
        return _under("model.", self.state)

    def to_bytes(self) -> bytes:
        curves = {f"curve.{term}": torch.from_numpy(a) for term, a in self.curves.items()}
        tensors = self.state | curves
        header = {
            "format": FORMAT,
            "step": self.step,
            "seconds": self.seconds,
            "crc32": _checksum(tensors),
        }
        return safetensors.torch.save(tensors, {"disbench": json.dumps(header)})

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with safe_open(path, "pt") as file:
                header = json.loads((file.metadata() or {})["disbench"])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError, ValueError) as error:
            raise DamagedCheckpoint(f"{path} is damaged ({error})") from error
        if header["format"] > FORMAT:
            raise RuntimeError(f"{path} was written by a newer disbench: upgrade to use it")
        if header["crc32"] != _checksum(tensors):
            raise DamagedCheckpoint(f"{path} is damaged (wrong checksum)")
        state = {name: t for name, t in tensors.items() if not name.startswith("curve.")}
        curves = {term: t.numpy() for term, t in _under("curve.", tensors).items()}
        return cls(header["step"], state, curves, header["seconds"])
