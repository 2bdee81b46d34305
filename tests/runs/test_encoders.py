"""Models that are not trained here: users' functions and networks, baselines and hub models."""

import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.decomposition import PCA

import disbench
from disbench.models.encoders.linear import principal_axes

CENTRE = """
import torch

def centre(images, power=1.0):
    mass, place = images[..., 0], torch.arange(8.0)
    return torch.stack([mass.sum(2) @ place, mass.sum(1) @ place], 1) ** power / 9
"""
FILES = {
    "at import, by __file__": """
import pathlib, torch
W = torch.load(pathlib.Path(__file__).parent / "w.pt")["w"]
def encode(images): return images.flatten(1) @ W
""",
    "at each call, by a name that is put together": """
import torch
def encode(images): return images.flatten(1) @ torch.load("w" + chr(46) + "pt")["w"]
""",
    "by a native reader": """
from safetensors.torch import load_file
def encode(images): return (images.flatten(1) @ load_file("w.safetensors")["w"]).numpy()
""",
    "into a cached network": """
import functools, safetensors.torch, torch
@functools.cache
def network():
    layer = torch.nn.Linear(64, 3, bias=False)
    layer.weight.data = safetensors.torch.load_file(f"{chr(119)}.safetensors")["w"].T
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(), layer)
def encode(images): return network().eval()(images)
""",
}


def study(project, source, *models, **changes):
    (project.path / "mine.py").write_text(source)
    project.write(models=list(models), **{"seeds": 3, "metrics": ["mig"]} | changes)


def save(project, seed):
    weights = {"w": torch.randn(64, 3, generator=torch.Generator().manual_seed(seed))}
    torch.save(weights, project.path / "w.pt")
    safetensors.torch.save_file(weights, project.path / "w.safetensors")
    return weights["w"]


def test_a_function_is_a_model_with_one_run_for_each_regime_and_argument(project):
    model = {"name": "mine.py:centre", "power": [1, 2]}
    study(project, CENTRE, model, "pca", "ica", regimes=["independent", "correlated"])
    project.spawn_run()
    rows = disbench.load_results(project.db)
    assert rows.groupby("model").size().to_dict() == {"mine.py:centre": 4, "pca": 2, "ica": 6}
    assert rows.query("model == 'mine.py:centre'").mig.min() > 0.95
    assert "power=2" in project.here("report")
    assert "0 to train, 12 done" in project.run()


@pytest.mark.parametrize("how", FILES)
def test_a_runs_id_follows_the_weights_that_it_reads(project, how):
    study(project, FILES[how], "mine.py:encode")
    save(project, 0)
    project.run()
    [first] = disbench.load_results(project.db).run_id
    save(project, 0)
    assert "0 to train, 1 done" in project.run()
    weights = save(project, 1)
    assert "1 to train" in project.run()
    [second] = {run_id for (run_id,) in project.sql("select run_id from runs")} - {first}
    images = torch.rand(5, 8, 8, 1)
    codes = disbench.load_model(second, project.db).encode(images).mean
    torch.testing.assert_close(codes, images.flatten(1) @ weights)
    with pytest.raises(disbench.UsageError, match="weights that encode reads changed"):
        disbench.load_model(first, project.db)


@pytest.mark.parametrize(
    "source",
    [
        "import torch\ndef f(x): return x.flatten(1)[:, :9] + torch.randn(len(x), 9)",
        "import numpy\ndef f(x): return x.flatten(1).numpy() @ numpy.random.randn(64, 3)",
        "from torch import nn\nf = nn.Sequential(nn.Flatten(), nn.Linear(64, 3))",
    ],
)
def test_a_random_encoder_has_every_seed_and_each_is_reproducible(project, source):
    study(project, source, "mine.py:f")
    project.run()
    project.run("--db", "again.db")
    first, again = (disbench.load_results(project.path / db) for db in ("results.db", "again.db"))
    assert first.mig.nunique() == 3 and sorted(first.mig) == sorted(again.mig)


def test_a_decoder_enables_translation_and_pictures(project):
    decode = """
def encode(images): return centre(images)
def decode(codes):
    near = (1.5 - (torch.arange(8.0) - codes[..., None]).abs()).clamp(0, 1)
    return (near[:, 0, :, None] * near[:, 1, None, :])[..., None]
"""
    study(project, CENTRE + decode, "mine.py:encode", "mine.py:centre", metrics=["translation"])
    assert "translation for 1 run: needs a decoder" in project.run()
    [run_id] = disbench.load_results(project.db).dropna(subset="translation").run_id
    project.here("show", run_id, "--out", "shown")
    assert list(project.path.glob("shown/**/traversals.gif"))


def test_a_dict_study_takes_live_functions_and_networks(project, monkeypatch):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(64, 4))

    def halves(images):
        return images.flatten(1).unflatten(1, (2, 32))

    def decode(codes):
        return codes.reshape(-1, 8, 8, 1)

    given = {
        "dataset": {"path": project.path / "dots.npz", "test_size": 300},
        "models": [network, {"name": halves, "decoder": decode}],
        "metrics": ["irs"],
        "seeds": 2,
    }
    rows = disbench.run_study(given, project.db, device="cpu", quiet=True).set_index("model")
    assert sorted(rows.index) == ["Sequential", "halves"] and rows.irs.notna().all()
    model = disbench.load_model(rows.run_id["halves"], project.db)
    assert model.blocks() == (tuple(range(32)), tuple(range(32, 64))) and model.decodes


@pytest.mark.parametrize(
    "source, entry, message",
    [
        ("def f(x): return x", {}, "must return [3, D]"),
        ("def f(x): return x[:, 0, 0], x[:, 0, 0]", {}, "not a tuple"),
        (
            "import torch\nf = torch.nn.Conv2d(1, 2, 3)",
            {},
            "failed on a batch of shape [3, 8, 8, 1]",
        ),
        ("def f(x):\n  return y", {}, "(mine.py, line 2): NameError"),
        ("def g(x): return x", {}, "no class or function called 'f'"),
        ("def f(x): return x.flatten(1)", {"steps": 5}, "is not trained, so it takes no `steps`"),
        ("def f(x, layer=1): return x.flatten(1)", {"layr": 2}, "Did you mean 'layer'?"),
        (
            "def f(x): return x.flatten(1)\ndef d(z): return 9 * z.view(-1, 8, 8, 1) - 4",
            {"decoder": "d"},
            "If those are logits, take a sigmoid",
        ),
    ],
)
def test_a_wrong_encoder_is_refused_before_any_work(project, source, entry, message):
    study(project, source, {"name": "mine.py:f"} | entry)
    assert message in project.run(status=2)


@pytest.mark.parametrize("features", [30, 1500])
def test_principal_axes_equal_scikit_learns(features):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, features)) / np.arange(1, features + 1) + 3
    _, variances, axes = principal_axes(lambda: torch.from_numpy(rows).split(100), 5)
    exact = PCA(5, svd_solver="full").fit(rows)
    np.testing.assert_allclose(variances, exact.explained_variance_ * 599 / 600, rtol=1e-4)
    np.testing.assert_allclose(axes, exact.components_, atol=2e-3)


def test_pca_is_fitted_on_the_regimes_training_rows(project):
    regimes = [{"name": "correlated", "sigma": 0.1}]
    study(project, "", {"name": "pca", "latents": 2}, regimes=regimes, checkpoints={"keep": "none"})
    project.run()
    [run_id] = disbench.load_results(project.db).run_id
    images = disbench.load_split(project.path / "study.yaml")[:][0]
    codes = disbench.load_model(run_id, project.db).encode(images).mean
    np.testing.assert_allclose(codes, PCA(2).fit_transform(images.flatten(1)), atol=1e-3)


@pytest.mark.parametrize("pooler", [True, False])
def test_a_pretrained_folder_gives_its_makers_features(project, pooler):
    from transformers import ViTConfig, ViTImageProcessorPil, ViTModel

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 16}
    network = ViTModel(ViTConfig(patch_size=8, intermediate_size=8, **sizes), pooler).eval()
    processor = ViTImageProcessorPil(size={"height": 16, "width": 16}, image_mean=[0.1, 0.2, 0.3])
    for part in network, processor:
        part.save_pretrained(project.path / "vit")
    study(project, "", {"name": "pretrained", "source": "vit"})
    project.run()
    [row] = disbench.load_results(project.db).itertuples()
    assert row.source == "vit" and len(row.revision) == 16
    pixels = np.load(project.path / "dots.npz")["images"][:4, ..., None]
    output = network(**processor(list(pixels.repeat(3, axis=3)), return_tensors="pt"))
    expected = output.pooler_output if pooler else output.last_hidden_state[:, 0]
    codes = disbench.load_model(row.run_id, project.db).encode(pixels).mean
    torch.testing.assert_close(codes, expected, atol=1e-5, rtol=1e-5)
