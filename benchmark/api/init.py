"""Start a study file."""

import json
import os
from pathlib import Path

from disbench.base.errors import UsageError
from disbench.study.locate import find_study
from disbench.study.schema import study_schema

SCHEMA_FILE = "study.schema.json"
_STARTER = f"""\
# yaml-language-server: $schema={SCHEMA_FILE}
# A study is data sets x regimes x models x seeds. `bench list` shows every name and setting, and
# `bench run FILE --dry-run` the runs. Running it again does only what is new.

# Or your own images: {{path: mine.npz}}
dataset: {{name: dsprites, resolution: 32, train_size: 20000, test_size: 6000}}

# How the training rows are drawn. The test rows are balanced, and the same for all.
regimes:
  - independent
  - {{name: correlated, factors: [scale, pos_x], sigma: 0.2}}

# A list in place of one value is a grid axis. Your own loss: {{name: my_loss.py:MyVAE}}
models:
  - {{name: beta_tcvae, beta: [1, 4], architecture: mlp_small, lr: 1e-3}}

seeds: 2 # a count, or a list such as [0, 7]
train: {{steps: 1000, batch_size: 64}}
metrics: [mig, dci, sap, irs, reconstruction]

# Changes that `--profile NAME` applies. For one value, there is `--set train.steps=500`.
profiles:
  gpu:
    dataset: {{resolution: 64, train_size: 200000, test_size: 50000}}
    models:
      - {{name: beta_tcvae, beta: [1, 2, 4, 8]}}
    seeds: 8
    train: {{steps: 150000}}
"""


def init_study(path: str | os.PathLike[str] = "study.yaml", source: str | None = None) -> Path:
    """Write a commented starter study, or a copy of `source`, and its schema beside it."""
    path = Path(path)
    if path.exists():
        raise UsageError(f"{path} exists already, and was left as it is. Name another file.")
    text = _STARTER
    if source:
        text = f"{_STARTER.splitlines()[0]}\n{find_study(source).read_text(encoding='utf-8')}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    path.with_name(SCHEMA_FILE).write_text(json.dumps(study_schema()), encoding="utf-8")
    return path
