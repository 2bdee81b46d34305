"""One stage, in a process of its own: `STAGE DEVICE`. Prints each check as soon as it is made."""

import sys
from importlib import import_module

import torch

from disbench.speed.accept.stages import MARK
from disbench.training.device import training_on

stage, device = sys.argv[1], torch.device(sys.argv[2])
with training_on(device):
    for found in import_module(f"disbench.speed.accept.{stage}").checks(device):
        print(f"\n{MARK}{found.model_dump_json()}", flush=True)
