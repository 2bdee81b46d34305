"""How hard each term of a run's loss pulls on its encoder and its decoder.

    python term_gradients.py RUN_ID STUDY [DB]

Prints the mean norm of each term's gradient, before its weight, over 50 batches of test rows.
"""

import sys

import pandas as pd
import torch

import disbench
from disbench.models import Batch, SeededNoise


def gradient_norms(model, images, factors):
    model.requires_grad_(True)
    noise, size, norms = SeededNoise(0), model.setup.batch_size, []
    for batch in zip(images.split(size), factors.split(size), strict=True):
        terms = model.loss(Batch(*batch, torch.tensor(float(model.setup.steps)), noise)).terms
        for term, value in terms.items():
            for module in ("encoder", "decoder"):
                weights = list(getattr(model, module).parameters())
                parts = torch.autograd.grad(
                    value, weights, retain_graph=True, materialize_grads=True
                )
                norms.append((term, module, torch.nn.utils.get_total_norm(parts).item()))
    return pd.DataFrame(norms, columns=["term", "module", "norm"]).pivot_table(
        "norm", "term", "module"
    )


if __name__ == "__main__":
    run_id, study, *db = sys.argv[1:]
    model = disbench.load_model(run_id, *db)
    rows = disbench.load_split(study, split="test")[: 50 * model.setup.batch_size]
    print(gradient_norms(model, *rows).round(2))
