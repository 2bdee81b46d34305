"""Why a VAE prunes latents and makes its decoder's columns orthogonal (Stühmer et al., appendix B).

In factor analysis, x = W z + noise, the likelihood depends on W only through W Wᵀ. The best ELBO
with a diagonal Gaussian posterior falls short of it by a gap that has a closed form, and that gap
does depend on W. So the ELBO chooses among models that explain the data equally well.

Given a file's name, it also draws how a larger β sharpens both preferences. Their figure 1 shows
that for another model: overcomplete ICA with Student-t sources, which has no closed form.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

NOISE = 0.1  # variance


def log_likelihood(w: np.ndarray, data_covariance: np.ndarray) -> float:
    """The expected log p(x), in nats, for data with this covariance."""
    covariance = w @ w.T + NOISE * np.eye(len(w))
    fit = np.trace(np.linalg.solve(covariance, data_covariance))
    return -(np.linalg.slogdet(2 * np.pi * covariance)[1] + fit) / 2


def gap(w: np.ndarray) -> float:
    """The KL divergence from the best diagonal Gaussian to the true posterior."""
    precision = np.eye(w.shape[1]) + w.T @ w / NOISE
    return (np.log(np.diag(precision)).sum() - np.linalg.slogdet(precision)[1]) / 2


def beta_elbo(w: np.ndarray, data_covariance: np.ndarray, beta: float) -> float:
    """The expected log p(x | z) − β KL under the diagonal Gaussian posterior that maximises it."""
    precision = beta * np.eye(w.shape[1]) + w.T @ w / NOISE
    explained = np.trace(np.linalg.solve(precision, w.T @ data_covariance @ w)) / NOISE
    fit = len(w) * np.log(2 * np.pi * NOISE) + (np.trace(data_covariance) - explained) / NOISE
    return -(fit + beta * np.log(np.diag(precision) / beta).sum()) / 2


def show(title: str, models: dict[str, np.ndarray]) -> None:
    first = next(iter(models.values()))
    data_covariance = first @ first.T + NOISE * np.eye(len(first))
    print(f"{title:<28}log p(x)     ELBO")
    for name, w in models.items():
        likelihood = log_likelihood(w, data_covariance)
        print(f"  {name:<26}{likelihood:8.3f} {likelihood - gap(w):8.3f}")


def rotated(degrees: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.diag([3.0, 1.0]) @ np.array([[cos, -sin], [sin, cos]])


def shared(alpha: float) -> np.ndarray:
    """Eq. 23: two of three latents share one direction of the data."""
    beta = np.sqrt(1 - alpha**2)
    return np.array([[alpha, beta, 0.5], [alpha, beta, -0.5]]) / np.sqrt(2)


def draw() -> Figure:
    figure = Figure((8, 3), layout="constrained")
    panels = [
        ("Orthogonalisation", "angle of the latents, in degrees", rotated, np.linspace(0, 90, 91)),
        ("Pruning", "weight of the spare latent", shared, np.linspace(0, 1, 101)),
    ]
    for axes, (title, label, model, steps) in zip(figure.subplots(1, 2), panels, strict=True):
        data_covariance = model(0) @ model(0).T + NOISE * np.eye(2)
        for beta in 0.5, 1, 2, 4:
            values = np.array([beta_elbo(model(step), data_covariance, beta) for step in steps])
            axes.plot(steps, values - values[0], label=f"β = {beta}")
        axes.set(title=title, xlabel=label, ylabel="change in the objective, in nats")
    axes.legend()
    return figure


if __name__ == "__main__":
    show("Orthogonalisation", {f"latents turned by {d}°": rotated(d) for d in (0, 15, 45, 75, 90)})
    show("Pruning", {f"spare latent's weight {a}": shared(a) for a in (0, 0.2, 0.5, 0.7)})
    for file in sys.argv[1:]:
        draw().savefig(file)
