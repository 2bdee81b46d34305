"""All that can be shown of one run. What the run folders or the model lack is said in a note."""

import json
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from disbench.base.errors import UsageError, listed
from disbench.reports.analyses.curves import training_curves
from disbench.reports.analyses.factors import of_one_run
from disbench.reports.analyses.overview import our_variants
from disbench.reports.document import (
    Analysis,
    Cell,
    Document,
    Plot,
    Tabular,
    number_format,
    plus_minus,
)
from disbench.reports.names import KINDS, assignments, slug
from disbench.reports.output import AnyPath
from disbench.reports.plots.run import draw_bars, draw_matrices, draw_responses
from disbench.reports.plots.style import look
from disbench.reports.results import Results
from disbench.reports.show.latents import MIXTURE_ROWS, Latents, information
from disbench.store import schema
from disbench.store.codes import CachedCodes, DamagedCodes
from disbench.store.plugins import UntrustedCode

_MOST_RESPONSES = 10


@dataclass(frozen=True)
class _Run:
    results: Results  # of this run alone
    row: pd.Series
    factor_names: list[str]
    learned: dict[str, list[float | None]]

    @property
    def title(self) -> str:
        regime = self.results.variants["regime"][self.row.regime_id].shown
        return f"{self.row.method}, {regime}, run {self.row.run_id[:8]}"

    @property
    def colour(self) -> str:
        return look(self.results, self.row.method).color


def describe_run(
    results: Results,
    index: int,
    notes: list[str],
    trust: bool,
    data: AnyPath | None,
    load: bool = True,
) -> Document:
    """The run's settings, scores and pictures. `trust` and `data` are as for `load_model`.

    Without `load`, it draws only what needs neither the model nor the data.
    """
    row, results = results.rows.loc[index], results.take(pd.Index([index]))
    if row.status == "planned":
        if failure := results.database.folder.run(row.run_id).failure():
            raise UsageError(
                f"run {row.run_id} failed: {failure['cause']}\n  log: {failure['log']}"
            )
        raise UsageError(f"run {row.run_id} has not finished. `bench status` says how far it is.")
    (stored,) = results.stored(schema.trainings, "factor_names", "learned", "notes")
    factor_names, learned, remarks = map(json.loads, stored)
    run = _Run(results, row, factor_names, learned)

    scores, pictures = _scores(run), Analysis("pictures", "Pictures", asked=False)
    files: dict[str, bytes] = {}
    latents = _latents(run, pictures.notes)
    if latents is not None and load:
        latents = _add_images(run, latents, pictures, files, trust, data)
    pictures.plots += _matrices(run, latents)
    if latents is not None:
        pictures.plots += _of_latents(run, latents)
    pictures.plots += _learned(run, scores)
    pictures.plots += [
        plot._replace(name="curves") for plot in training_curves(run.results, diverged=True).plots
    ]
    notes, analyses = notes + _settings(run) + remarks, [scores, *of_one_run(results), pictures]
    notes += our_variants(results, results.scores)
    return Document(f"Run {row.run_id}", notes, analyses, animations=files)


def _settings(run: _Run) -> list[str]:
    row, lines = run.row, []
    for kind in reversed(KINDS):
        found = run.results.variants[kind][row[f"{kind}_id"]]
        lines.append(" ".join([f"{kind}: {found.shown}", *assignments(found.in_full)]))
    return [*lines, f"seed {row.seed}, {row.status}, at step {row.step}, on the {row.split} split"]


def _scores(run: _Run) -> Analysis:
    analysis, results = Analysis("scores", "Scores"), run.results
    header = ["metric", "value", "better"]
    found = [(score.name, results[score].iloc[0], score.direction) for score in results.scores]
    analysis.data = pd.DataFrame(found, columns=header)
    rows = [
        [Cell(name), Cell(plus_minus(value, np.nan, number_format([value]))), Cell(better)]
        for name, value, better in found
    ]
    if rows:
        analysis.tables.append(Tabular("", header, rows))
    names = {score.column: score.name for score in results.scores}
    for (kind, text), group in results.remarks.groupby(["kind", "text"], sort=False):
        analysis.notes.append(
            f"{kind.title()}: {listed([names[c] for c in group.column], 6)}: {text}"
        )
    if not rows:
        analysis.notes.append("It has no scores at this step and split.")
    return analysis


def _latents(run: _Run, notes: list[str]) -> Latents | None:
    row = run.row
    path = run.results.database.folder.run(row.run_id).codes(row.step, row.split)
    problem = f"{path} is not there."
    if row.status != "trained":
        problem = f"its status is '{row.status}', so it has none."
    elif path.exists():
        try:
            cached = CachedCodes.read(path)
            if cached.is_finite():
                return Latents(cached, cached.arrays.get("logvar"))
            problem = "they are not finite."
        except DamagedCodes as error:
            problem = str(error)
    notes.append(f"Images and pictures of latents need the run's cached codes, and {problem}")
    return None


def _add_images(
    run: _Run,
    latents: Latents,
    pictures: Analysis,
    files: dict[str, bytes],
    trust: bool,
    data: AnyPath | None,
) -> Latents:
    """Returns the latents, with the variances that only the model could give."""
    from disbench.reports.show import images
    from disbench.runs.trained import open_run

    dataset, model, title = None, None, run.title
    try:
        trained = open_run(run.results.database, run.row.run_id, trust, data)
    except UsageError as error:
        if data or isinstance(error, UntrustedCode):
            raise
        pictures.notes.append(f"Images need the run's model and data: {error}")
        return latents
    try:
        trained.split()  # refuses data that has changed since the run
        dataset = trained.data.load()
        if dataset.info.vectors:
            pictures.notes.append("The data is vectors, so there are no images to draw.")
            return latents
    except UsageError as error:
        pictures.notes.append(f"Reconstructions and neighbours need the data: {error}")
    try:
        model = images.Painter(trained.model(int(run.row.step)))
    except UsageError as error:
        pictures.notes.append(f"Reconstructions, traversals and samples need the model: {error}")

    if model and dataset and latents.logvar is None:
        rows = latents.cached.arrays["rows"][:MIXTURE_ROWS]
        latents = replace(latents, logvar=model.logvar(dataset.images(rows)))
    try:
        if model and dataset:
            pictures.plots.append(images.reconstructions_plot(title, latents, dataset, model))
        if model:
            pictures.plots.append(images.traversals_plot(title, latents, model))
            files["traversals.gif"] = images.traversals_gif(latents, model)
            pictures.plots.append(images.samples_plot(title, model))
    except NotImplementedError:
        lacks = "prior to sample" if "traversals.gif" in files else "decoder"
        pictures.notes.append(f"{run.row.method} has no {lacks}.")
    if dataset:
        pictures.plots.append(images.neighbours_plot(title, latents, dataset))
    return latents


def _matrices(run: _Run, latents: Latents | None) -> list[Plot]:
    found = run.results.stored(schema.evaluations, "estimator_id", "matrix", "step", "split")
    here = [run.row.step, run.row.split]
    stored = {key: np.array(json.loads(m), float) for key, m, *at in found if m and at == here}
    matrices = {}
    for score in run.results.chosen([]):
        matrix = stored.get(score.estimator.key)
        if matrix is not None and matrix.shape[1:] == (len(run.factor_names),):
            names = [str(j) for j in range(len(matrix))]
            if latents is not None:
                names = [latents.name(unit) for unit in latents.lines(len(matrix))]
            matrices[score.name.replace(score.metric, score.estimator.name, 1)] = matrix, names
    caption = "Each metric's matrix of latents or blocks against factors, on a scale of its own."
    draw = partial(draw_matrices, run.title, matrices, run.factor_names)
    return [Plot("matrix", caption, draw)] if matrices else []


def _of_latents(run: _Run, latents: Latents) -> list[Plot]:
    singles, plots = [[j] for j in range(latents.codes.shape[1])], []
    names, arrays = [latents.name(single) for single in singles], latents.cached.arrays
    if "factors" in arrays:
        shown = [j for (j,) in latents.active(singles, _MOST_RESPONSES)]
        codes = pd.DataFrame(latents.codes, columns=names).iloc[:, shown]
        factors = pd.DataFrame(arrays["factors"], columns=run.factor_names)
        factors = factors.where(factors >= 0)  # missing labels
        categorical = [run.factor_names[k] for k in latents.cached.layout.get("categorical") or ()]
        caption = (
            f"The mean of {len(shown)} of the {len(singles)} latents at each value of a factor. "
            "Bars are standard deviations. On a map, blue is high and red is low."
        )
        draw = partial(draw_responses, run.title, codes, factors, categorical)
        plots.append(Plot("latents", caption, draw))
    if latents.logvar is None:
        values, axis = latents.codes.std(axis=0), "standard deviation"
        caption = (
            "The standard deviation of each latent. The mutual information with the input is not "
            "shown, since it needs a Gaussian posterior."
        )
    else:
        count, axis = latents.logvar.shape[1], "I(x; z) in nats"
        values = information(latents.codes[:, :count], latents.logvar)
        caption = (
            "The mutual information of each Gaussian latent with the input. It is 0 for an "
            "unused latent."
        )
    bars = pd.Series(values, names[: len(values)]).sort_values(ascending=False, kind="stable")
    return [
        *plots,
        Plot("information", caption, partial(draw_bars, run.title, bars, axis, run.colour)),
    ]


def _learned(run: _Run, scores: Analysis) -> list[Plot]:
    plots = []
    for name, values in run.learned.items():
        bars = pd.Series(values, [str(i + 1) for i in range(len(values))], float).dropna()
        if bars.empty:
            continue
        scores.notes.append(f"Learned {name}: {listed([f'{value:.4g}' for value in bars], 20)}.")
        isa = name == "exponents"
        axis = "exponent of each subspace" if isa else name
        draw = partial(
            draw_bars, run.title, bars, axis, run.colour, (2, "spherical") if isa else None
        )
        plots.append(Plot(slug("learned", name), f"The learned {name}.", draw))
    return plots
