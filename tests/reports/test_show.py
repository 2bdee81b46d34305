"""`bench show` on briefly trained models, and how it picks a run."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from projects import work_at_once

import disbench
from disbench.launch.workers import Worker
from disbench.reports.show.images import Painter, traversal
from disbench.reports.show.latents import Latents
from disbench.store.codes import CachedCodes


def test_every_picture_is_drawn(trained, bench, tmp_path):
    db, ids = trained
    assert "Learned exponents" in bench("show", ids["isa_vae"][:6], "--db", db).out
    folder = tmp_path / f"run-{ids['isa_vae']}"
    pictures = ["reconstructions", "samples", "traversals", "neighbours", "matrix", "latents"]
    pictures += ["information", "learned-exponents", "curves"]
    expected = {"index.html", "traversals.gif", *(f"{name}.png" for name in pictures)}
    assert {path.name for path in folder.iterdir()} == expected
    with Image.open(folder / "traversals.gif") as animation:
        assert animation.n_frames > 1
    assert (folder / "index.html").read_text("utf-8").count("data:image/png") == len(pictures)


def _pixels(figure):
    """The images of a figure's first sheet, as [lines, columns, 8, 8, 3]."""
    sheet = np.pad(figure.axes[0].images[0].get_array(), [(0, 1), (0, 1), (0, 0)])
    return sheet.reshape(-1, 9, sheet.shape[1] // 9, 9, 3)[:, :8, :, :8].swapaxes(1, 2)


def test_the_pictures_show_this_runs_data_model_and_scores(trained):
    db, ids = trained
    shown, model = disbench.show(ids["isa_vae"], db), disbench.load_model(ids["isa_vae"], db)
    scores = disbench.load_results(db).set_index("run_id").loc[ids["isa_vae"]]
    values = shown.tables["scores"].set_index("metric").value
    assert values.to_dict() == scores[["irs", "reconstruction"]].to_dict()

    originals, decoded = _pixels(shown.figures["reconstructions"])
    assert (originals.sum(axis=(1, 2, 3)) == 8 * 255).all()  # one bar each
    codes = model.encode(torch.from_numpy(originals / 255).float()).mean
    np.testing.assert_allclose(decoded, 255 * model.decode(codes).sigmoid(), atol=0.51)
    assert np.ptp(decoded, axis=0).max() > 50

    with np.load(f"{db}.runs/runs/{ids['isa_vae']}/codes-{scores.step}-test.npz") as cached:
        ends = np.tile(cached["codes"][0], (2, 1))
        ends[:, 0] = np.quantile(cached["codes"][:, 0], [0.01, 0.99])
    expected = 255 * model.decode(torch.from_numpy(ends)).sigmoid()
    np.testing.assert_allclose(
        _pixels(shown.figures["traversals"])[0, [0, -1]], expected, atol=0.51
    )

    bars = [
        bar.get_y() + bar.get_height() for bar in shown.figures["learned-exponents"].axes[0].patches
    ]
    assert bars == pytest.approx(model.learned()["exponents"])


def test_without_checkpoints_the_rest_is_drawn(trained, bench, tmp_path):
    db, _ = trained
    copy = shutil.copytree(db.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("checkp*"))
    printed = bench("show", "best", "--model", "hfvae", "--db", copy / db.name, "--out", "out")
    assert "need the model" in printed.words
    assert (tmp_path / "out" / "neighbours.png").exists()
    assert not (tmp_path / "out" / "traversals.png").exists()


def test_a_lone_database_gives_what_it_holds(trained, bench, tmp_path):
    db, ids = trained
    shutil.copy(db, tmp_path)
    assert (
        "need the run's cached codes" in bench("show", ids["hfvae"], "--out", "out", "--pdf").words
    )
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        *("matrix.png", "matrix.pdf", "curves.png", "curves.pdf", "index.html")
    }


def test_the_variances_of_a_partly_gaussian_model_are_found(trained):
    db, ids = trained
    images = np.random.default_rng(0).integers(256, size=(5, 8, 8, 3), dtype=np.uint8)
    gaussian, mixed = (disbench.load_model(ids[name], db) for name in ("isa_vae", "hfvae"))
    assert Painter(gaussian).logvar(images) is None  # its cached codes have them
    outputs = mixed.encoder(torch.from_numpy(images) / 255)  # one mean, then its log-variance
    np.testing.assert_allclose(Painter(mixed).logvar(images), outputs[:, 1:2])


def test_a_traversal_moves_one_block_and_neighbours_look_at_one():
    codes = np.random.default_rng(0).normal(size=(1000, 4)) * [1, 3, 0.01, 0.01]
    codes[7, 1:3] = codes[0, 1:3]
    cached = CachedCodes({"codes": codes}, {"blocks": [[0], [1, 2], [3]]})
    latents = Latents(cached, np.zeros_like(codes))
    assert latents.active(latents.blocks, 9) == [[0], [1, 2]]
    assert latents.neighbours([1, 2], 1, 3)[0, 0] == 7

    moved = traversal(latents, [1, 2], 5, 9)
    assert (moved[:, [0, 3]] == codes[5, [0, 3]]).all()
    assert np.isin(moved[:, 1:3], codes).all()
    assert abs(np.diff(moved[:, 1]).sum()) == pytest.approx(2 * 2.33 * 3, rel=0.15)
    assert traversal(latents, [0], 5, 3)[[0, 2], 0] == pytest.approx([-2.33, 2.33], abs=0.3)


@pytest.mark.parametrize(
    ("arguments", "seed"),
    [
        (["best"], 5),
        (["best", "--metric", "reconstruction"], 0),
        (["best", "--rule", "translation"], 2),
        (["best", "--where", "seed=1,3"], 3),
        (["worst"], 0),
        (["worst", "--metric", "reconstruction"], 5),
        (["worst", "--rule", "translation"], 5),
        (["worst", "--where", "mig>0.15"], 2),
        (["representative"], 4),
    ],
)
def test_picking(made_up, bench, arguments, seed):
    for n in range(6):
        made_up.run({"translation": abs(n - 2), "mig": n / 10, "reconstruction": 30 + n}, seed=n)
    made_up.study()
    assert bench("show", *arguments).out.startswith(f"Run {made_up.runs[seed].id}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bset"], "Did you mean 'best'"),
        ([""], "Give more of it"),
        (["best"], "Narrow the runs with --dataset"),
        (["best", "--dataset", "cars3d"], "none of these runs has a score"),
        (["best", "--dataset", "dsprites", "--rule", "udr"], "two or more seeds"),
        (["best", "--rule", "orcale"], "Did you mean 'oracle'"),
        (["representative", "--rule", "udr"], "Leave it out"),
        (["", "--dataset", "cars3d"], "has not finished"),
    ],
)
def test_a_run_that_cannot_be_shown_is_refused_with_the_cause(made_up, bench, arguments, message):
    made_up.run({"mig": 0.1})
    made_up.run(dataset="cars3d", status="planned")
    made_up.study()
    assert message in bench("show", *arguments, status=2).words


def test_runs_are_compared_on_the_same_images(trained):
    db, ids = trained
    found = disbench.compare(db=db, along=["place", "z0:0:6"], each="hue")
    originals, *decoded = _pixels(found.figures["reconstructions"])
    assert originals.sum(axis=(1, 2)).argmax(1).tolist() == [0, 1, 2]  # one of each hue
    models = [disbench.load_model(ids[name], db) for name in ("isa_vae", "hfvae")]
    codes = [model.encode(torch.from_numpy(originals / 255).float()).mean for model in models]
    for model, own, drawn in zip(models, codes, decoded, strict=True):
        np.testing.assert_allclose(drawn, 255 * model.decode(own).sigmoid(), atol=0.51)
    codes[0][:, 0] = 6
    ends = _pixels(found.figures["along-z0"])[:, -1]
    np.testing.assert_allclose(ends, 255 * models[0].decode(codes[0]).sigmoid(), atol=0.51)
    along = found.tables["comparison"].query("along == 'place'").set_index("model")
    assert along.latent["Hierarchical"] == 0  # its only continuous one
    assert (np.sign(along.end - along.start) == np.sign(along.spearman)).all()


def test_withheld_rows_get_histograms_of_the_latent_that_follows_a_factor(tiny):
    withheld = "regimes=[{name: held_out, combinations: [{place: [6, 7], hue: 1}]}]"
    changes, db = [withheld, "models=[{name: vae, architecture: mlp_small}]"], tiny.parent / "h.db"
    run = disbench.run_study(tiny, db, overrides=changes, device="cpu", workers=1).run_id[0]
    found = disbench.compare(db=db, along="place", each="hue", split="held_out")
    images = torch.zeros(8, 8, 8, 3)
    images[range(8), :, range(8), 1] = 1
    latent = found.tables["comparison"].latent[0]
    values = disbench.load_model(run, db).encode(images).mean[:, latent].numpy()
    (axes,) = found.figures["values-place"].axes
    for bars, own in zip(axes.containers, (values[:6], values[6:]), strict=True):
        expected = np.histogram(own, 30, (values.min(), values.max()))[0]
        assert [bar.get_height() > 0 for bar in bars] == list(expected > 0)


def test_a_model_with_no_decoder_is_compared_by_real_images(trained, tmp_path):
    shutil.copytree(trained[0].parent, tmp_path, dirs_exist_ok=True)
    study = {"dataset": {"path": str(tmp_path / "bars.npz"), "test_size": 200}, "metrics": ["irs"]}
    study |= {"name": "own", "models": [{"name": f"{tmp_path}/where.py:where"}], "seeds": 1}
    (tmp_path / "where.py").write_text(
        "import torch\n"
        "def where(x):\n"
        "    place = x.sum((1, 3)) @ torch.arange(8.0) / 8\n"
        "    return torch.stack([place, x.sum((1, 2)) @ torch.arange(3.0)], 1)\n"
    )
    db = tmp_path / "results.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Worker, "submit", work_at_once)
        own = disbench.run_study(study, db, device="cpu", workers=1, quiet=True).run_id[0]
    found = disbench.compare([own, trained[1]["isa_vae"]], db, along="place", each="hue")
    originals, nearest, _ = _pixels(found.figures["reconstructions"])
    assert (nearest == originals).all()  # other rows have the same bar
    lines = _pixels(found.figures["along-place"])
    places = lines.sum(axis=(2, 4)).argmax(-1)
    assert (abs(places - np.linspace(0, 7, 9)) <= 0.5).all()
    assert found.figures["along-place"].axes[0].get_title().count("(nearest images)") == 1
    assert "With no decoder" in found.text()


def test_a_comparison_takes_a_bare_name_as_a_folder(trained, bench, tmp_path):
    bench("compare", "--db", trained[0], "--out", tmp_path / "pictures")
    assert (tmp_path / "pictures/reconstructions.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("--along=plaice", "'place'"),
        ("--along=z9", "z0 to z1"),
        ("--along=place:3", "FROM:TO"),
        ("--each=z0", "no factor 'z0'"),
        ("--split=held_out", "none of these runs has rows"),
    ],
)
def test_a_comparison_names_what_is_wrong(trained, bench, wrong, cause):
    assert cause in bench("compare", "--db", trained[0], wrong, status=2).words
