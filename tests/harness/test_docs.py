"""The manual's examples, as they are printed."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.distributions import MultivariateNormal, kl_divergence

from disbench.study.load import load_study

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_studies_page_shows_valid_studies(tmp_path):
    sizes = []
    for text in blocks(ROOT / "docs/studies.md", "yaml"):
        (tmp_path / "study.yaml").write_text(text)
        sizes.append(len(load_study(tmp_path / "study.yaml").runs))
    assert sizes == [12, 16]


def test_the_documented_loss_and_network_train_stacked(project):
    loss, network = blocks(ROOT / "docs/extending.md", "python")
    assert (ROOT / "examples/my_loss.py").read_text().endswith(loss)
    (project.path / "my_loss.py").write_text(loss)
    (project.path / "my_net.py").write_text(network)
    model = {"name": "my_loss.py:MyVAE", "weight": [1, 1000], "architecture": "my_net.py:Linear"}
    project.write(model, seeds=1, metrics=["reconstruction"])
    project.run("--stack-size", "2")
    assert project.sql("SELECT stack_size FROM trainings") == [(2,), (2,)]
    assert len({row[-1] for row in project.scores()}) == 2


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
