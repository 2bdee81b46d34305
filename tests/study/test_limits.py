"""A run that cannot fit is refused before any work, by the name of the setting."""

import pytest
import torch

import disbench
from disbench.models import ARCHITECTURES, METHODS, Setup
from disbench.study.load import load_study
from disbench.training.footprint import least_bytes


def study(**model):
    return {"dataset": "dsprites", "models": [model]}


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("vae", "latents", 10**9),
        ("vae", "latents", 10**18),
        ("factor_vae", "critic_width", 10**6),
        ("beta_tcvae", "batch_size", 65_536),
        ("hfvae", "classes", 10**9),
        ("infogan", "noise_size", 10**9),
        ("qlae", "levels", 10**9),
    ],
)
def test_the_setting_that_is_too_large_is_named(name, key, value):
    with pytest.raises(disbench.UsageError, match=rf"\['{key}'\].*with {key} {value:,}.*Lower"):
        load_study(study(name=name, **{key: value}), memory=128e9)


def test_the_limit_is_the_machines(monkeypatch, tmp_path):
    monkeypatch.setattr("disbench.api.run.most_memory", lambda device: 2e9)
    with pytest.raises(disbench.UsageError, match="the 2 GB that this machine has"):
        disbench.run_study(study(name="beta_tcvae", batch_size=8192), tmp_path / "results.db")
    assert not list(tmp_path.iterdir())
    assert load_study(study(name="beta_tcvae", batch_size=8192)).runs


def test_the_estimate_counts_weights_and_the_table_of_densities():
    def estimate(batch):
        setup = Setup(ARCHITECTURES["mlp_small"](), (4, 4, 1), (), (), 10**6, batch, 1)
        with torch.device("meta"):
            model = METHODS["beta_tcvae"](METHODS["beta_tcvae"].Settings(), setup)
        return least_bytes(model)

    weights = (16 + 10 + 2) * 256 + 2 * 257 * 256 + 257 * (20 + 16)
    assert estimate(2) == pytest.approx(4 * 4 * weights, rel=0.02)
    assert 1 < estimate(10_000) / (4 * 10_000**2 * 10) < 6  # a few [B, B, D] of float32
