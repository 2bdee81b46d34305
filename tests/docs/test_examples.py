"""The manual's examples, as they are printed."""

import re
import runpy
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient
from torch.distributions import MultivariateNormal, kl_divergence

import disbench
from disbench.study.load import load_study

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_studies_page_shows_valid_studies(tmp_path):
    sizes = []
    for text in blocks(ROOT / "docs/studies.md", "yaml"):
        (tmp_path / "study.yaml").write_text(text)
        sizes.append(len(load_study(tmp_path / "study.yaml").runs))
    assert sizes == [12, 16]


def test_the_tuning_page_shows_a_valid_study(tmp_path):
    (tmp_path / "tuned.yaml").write_text(*blocks(ROOT / "docs/tuning.md", "yaml"))
    study = load_study(tmp_path / "tuned.yaml")
    assert (len(study.runs), [len(search.seeds) for search in study.searches]) == (32, [5, 5])


def test_the_documented_loss_and_network_train_stacked(project):
    (loss,) = blocks(ROOT / "docs/how-to/add-a-method.md", "python")
    network, _ = blocks(ROOT / "docs/extending.md", "python")
    assert (ROOT / "examples/my_loss.py").read_text().endswith(loss)
    (project.path / "my_loss.py").write_text(loss)
    (project.path / "my_net.py").write_text(network)
    model = {"name": "my_loss.py:MyVAE", "weight": [1, 1000], "architecture": "my_net.py:Linear"}
    project.write(model, seeds=1, metrics=["reconstruction"])
    assert not project.run_here(stack_size=2)
    assert project.sql("SELECT stack_size FROM trainings") == [(2,), (2,)]
    assert len({row[-1] for row in project.scores()}) == 2


def test_the_documented_teacher_is_a_moving_average_in_a_stack(lab):
    (source,) = blocks(ROOT / "docs/how-to/add-a-self-supervised-method.md", "python")
    assert (ROOT / "examples/my_teacher.py").read_text().endswith(source)
    method = runpy.run_path(str(ROOT / "examples/my_teacher.py"))["Student"]
    decays, settings = (0.5, 0.9), {"architecture": "mlp_small", "lr": 0.1}
    trainer = lab.trainer([lab.member(method, decay=decay, **settings) for decay in decays])
    trainer.advance(2)
    before = [trainer.checkpoint(run).weights() for run in range(2)]
    trainer.advance(3)
    for run, decay in enumerate(decays):
        old, new = before[run]["teacher.1.weight"], before[run]["student.1.weight"]
        assert not torch.allclose(old, new)
        expected = decay * old + (1 - decay) * new
        torch.testing.assert_close(trainer.weights(run)["teacher.1.weight"], expected)


def test_the_documented_regime_bars_the_right_of_the_documented_data(tmp_path):
    (tmp_path / "mine.py").write_text(blocks(ROOT / "docs/extending.md", "python")[1])
    study = {"dataset": f"{tmp_path}/mine.py:Dots", "regimes": f"{tmp_path}/mine.py:Left"}
    columns = {
        split: set(disbench.load_split(study, split=split)[:][0].amax((1, 3)).argmax(1).tolist())
        for split in ("train", "held_out")
    }
    assert columns == {"train": {0, 1, 2}, "held_out": {3, 4, 5}}


def test_the_python_page_shows_a_valid_study():
    page, scope = ROOT / "docs/python.md", {"__name__": "__main__"}
    exec(blocks(page, "python")[0].partition("scores = ")[0], scope)
    assert [run.model for run in load_study(scope["study"]).runs].count("Shrunk") == 3


@pytest.mark.slow
def test_the_notebook_runs_in_a_real_kernel(tmp_path):
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    scores = disbench.load_results(tmp_path / "results.db")
    assert scores.model_label.value_counts().to_dict() == {"Ours": 3, "β-VAE": 3}
    mean = scores.query("model == 'Shrunk'").reconstruction.mean()
    table = (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert any("Ours" in line and f"{mean:.2f}" in line for line in table.splitlines())
    assert (tmp_path / "spearman.pdf").read_bytes().startswith(b"%PDF")
    (shown,) = next(cell.outputs for cell in notebook.cells if "table.tex" in cell.source)
    assert "<table" in shown.data["text/html"]
    assert "data:image/png" in shown.data["text/html"]


def test_the_examples_gap_is_the_kl_divergence_to_the_true_posterior():
    example = runpy.run_path(str(ROOT / "examples/variational_bias.py"))
    for w in example["rotated"](30), example["shared"](0.5):
        precision = torch.tensor(np.eye(w.shape[1]) + w.T @ w / example["NOISE"])
        mean = torch.zeros(w.shape[1], dtype=torch.float64)
        diagonal = MultivariateNormal(mean, precision_matrix=precision.diag().diag())
        expected = kl_divergence(diagonal, MultivariateNormal(mean, precision_matrix=precision))
        assert example["gap"](w) == pytest.approx(expected.item())
        assert expected > 0.1
    assert example["gap"](example["rotated"](90)) == pytest.approx(0)
    assert example["gap"](example["shared"](0)) == pytest.approx(0)


def test_the_examples_objective_at_a_beta_of_one_is_the_elbo():
    example = runpy.run_path(str(ROOT / "examples/variational_bias.py"))
    w, covariance = example["rotated"](30), np.array([[2, 0.3], [0.3, 1]])
    elbo = example["log_likelihood"](w, covariance) - example["gap"](w)
    assert example["beta_elbo"](w, covariance, 1) == pytest.approx(elbo)
    for axes in example["draw"]().axes:
        depths = [line.get_ydata().min() for line in axes.lines]
        assert depths == sorted(depths, reverse=True)
