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
# A study trains one run for each combination of data set, regime, model and seed.
#   bench list                  shows every built-in name and its settings
#   bench run FILE --dry-run    shows the runs of this study
#   bench run FILE              trains and scores them, and skips those that are done

# To use your own images, write {{path: mine.npz}} instead.
dataset: {{name: dsprites, resolution: 32, train_size: 20000, test_size: 6000}}

# A regime says how the training images are drawn. The second one here correlates two factors, and
# a smaller sigma correlates them more strongly. All regimes share the same balanced test images.
regimes:
  - independent
  - {{name: correlated, factors: [scale, pos_x], sigma: 0.2}}

# A list in place of one value makes a grid, so this line gives two models.
# To use a method of your own, write {{name: my_loss.py:MyVAE}}.
models:
  - {{name: beta_tcvae, beta: [1, 4], architecture: mlp_small, lr: 1e-3}}

seeds: 2 # the number of seeds, or a list of them such as [0, 7]
train: {{steps: 1000, batch_size: 64}}
metrics: [mig, dci, sap, irs, reconstruction]

# A profile is a named set of changes, which you apply with `bench run FILE --profile gpu`.
# To change a single value, use an option such as `--set train.steps=500`.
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
