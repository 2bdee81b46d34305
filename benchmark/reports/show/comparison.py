"""Several runs on the same images: their reconstructions, and traversals along one factor."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from disbench.base.errors import UsageError, listed, suggest
from disbench.datasets import Dataset
from disbench.datasets.splits import Split
from disbench.reports.choosing import by_id
from disbench.reports.document import Analysis, Cell, Document, Plot, Tabular
from disbench.reports.names import KINDS, slug
from disbench.reports.output import AnyPath
from disbench.reports.plots.run import draw_histograms, draw_sheets
from disbench.reports.results import Results
from disbench.reports.show.images import QUANTILES, SHOWN, STILLS, Gallery, Painter
from disbench.runs.trained import TrainedRun, open_run

_MOST_RUNS, _MOST_LINES, _LINES, _ROWS = 12, 12, 4, 2000


@dataclass(frozen=True)
class _Side:
    title: str
    run: TrainedRun
    model: Painter
    gallery: Gallery | None  # stands in where the model has no decoder

    @property
    def label(self) -> str:
        """For its images."""
        return f"{self.title} (nearest images)" if self.gallery else self.title

    def reconstruct(self, images: np.ndarray, rows: np.ndarray) -> np.ndarray:
        codes = self.model.encode(images)
        return self.gallery.nearest(codes, rows) if self.gallery else self.model.decode(codes)

    def traverse(self, images: np.ndarray, latent: int, values: np.ndarray) -> np.ndarray:
        moved = self.model.encode(images)[:, None].repeat(len(values), 1)
        moved[..., latent] = values
        return self.gallery.along(moved, latent) if self.gallery else self.model.decode(moved)


@dataclass(frozen=True)
class _Direction:
    """A factor or a latent such as z3, and the values that the latent moves between."""

    name: str
    ends: tuple[float, float] | None

    @classmethod
    def parse(cls, text: str) -> "_Direction":
        name, colon, ends = text.partition(":")
        try:
            start, end = map(float, ends.split(":")) if colon else (0, 1)
        except ValueError:
            start = end = 0
        if start == end or not np.isfinite([start, end]).all():
            raise UsageError(f"along takes NAME or NAME:FROM:TO, as in scale:-3:3, not '{text}'")
        return cls(name, (start, end) if colon else None)


def compare_runs(
    results: Results,
    runs: Sequence[str],
    along: Sequence[str],
    each: str | None,
    split: str,
    trust: bool,
    data: AnyPath | None,
) -> Document:
    directions, sides = [*map(_Direction.parse, along)], _sides(results, runs, trust, data)
    dataset = sides[0].run.data.load()
    owner = _owner(sides, split)
    rows = getattr(owner, split)
    shown = _one_of_each(dataset, rows, each) if each else None
    lines = [] if shown is None else list(shown.index)
    rows = rows[:SHOWN] if shown is None else shown.to_numpy()
    images, analysis = dataset.images(rows), Analysis("comparison", "Runs side by side")
    decoded = [side.reconstruct(images, rows) for side in sides]
    names = ["image", *(side.label for side in sides)]
    if lacking := [side.title for side in sides if side.gallery]:
        analysis.notes.append(
            f"With no decoder, real test images are shown for {listed(lacking)}. In place of a "
            "reconstruction stands the other image whose code is nearest. Each step of a "
            "traversal takes the 2% of images that are nearest in the moved latent, and shows "
            "the one that is nearest in the other latents."
        )
    draw = partial(draw_sheets, f"{split} images", {"": np.stack([images, *decoded])}, names)
    analysis.plots.append(Plot("reconstructions", "Images, and each run's reconstruction.", draw))

    test = sides[0].run.split().test[:_ROWS]
    factors = pd.DataFrame(dataset.factors[test], columns=dataset.info.factor_names)
    codes = [side.model.encode(dataset.images(test)) for side in sides] if directions else []
    records = []
    for direction in directions:
        sheets, followed = {}, []
        for side, own in zip(sides, codes, strict=True):
            latent, rho = _latent(direction.name, own, factors.where(factors >= 0), side)
            start, end = direction.ends or np.quantile(own[:, latent], QUANTILES)
            if rho < 0:  # so that every run moves the factor the same way
                start, end = (0 - start, 0 - end) if direction.ends else (end, start)
            sheets[f"{side.label}\nz{latent} ({start:.3g}, {end:.3g})"] = side.traverse(
                images[: len(lines) or _LINES], latent, np.linspace(start, end, STILLS)
            )
            followed.append(latent)
            records.append((direction.name, side.title, side.run.spec.id, latent, rho, start, end))
        caption = "Each line moves one latent of one image, over the range in brackets."
        draw = partial(draw_sheets, direction.name, sheets, lines)
        analysis.plots.append(Plot(slug("along", direction.name), caption, draw))
        if split == "held_out":
            analysis.plots.append(_histograms(direction.name, sides, followed, owner, each, shown))
    columns = ["along", "model", "run_id", "latent", "spearman", "start", "end"]
    analysis.data = pd.DataFrame(records, columns=columns)
    if records:
        cells = [
            [*map(Cell, (name, title, f"z{latent}", "" if np.isnan(rho) else f"{rho:.2f}"))]
            for name, title, _, latent, rho, *_ in records
        ]
        analysis.tables.append(Tabular("", ["along", "run", "latent", "Spearman"], cells, stubs=2))
    notes = [f"{side.title}: run {side.run.spec.id}" for side in sides]
    return Document("Comparison", notes, [analysis])


def _sides(results: Results, runs: Sequence[str], trust: bool, data: AnyPath | None) -> list[_Side]:
    """The named runs, or each setting's lowest seed, which no score has chosen."""
    trained = results.rows[results.rows.status == "trained"]
    keys = [f"{kind}_id" for kind in KINDS]
    first = trained.sort_values([*keys, "seed"]).drop_duplicates(keys).index
    chosen = results.take(
        pd.Index([by_id(results, run) for run in runs]).unique() if runs else first
    )
    if not 0 < len(chosen) <= _MOST_RUNS:
        raise UsageError(
            f"1 to {_MOST_RUNS} finished runs can be compared, and {len(chosen)} are selected. "
            "Give their ids, or choose with --study, --model, --regime or --where."
        )
    if len(datasets := chosen.titles("dataset")) > 1:
        raise UsageError(
            "these runs have different data. Narrow them with --dataset or --where to one of: "
            f"{', '.join(datasets.values())}."
        )
    models, regimes, sides = chosen.titles("model"), chosen.titles("regime"), []
    repeats = chosen.rows.duplicated(keys).any()
    for row in chosen.rows.itertuples():
        title = models[row.model_id]
        if len(regimes) > 1 or results.variants["regime"][row.regime_id].old:
            title += f", {regimes[row.regime_id]}"
        if repeats:
            title += f", seed {row.seed}"
        run = open_run(results.database, row.run_id, trust, data)
        model = Painter(run.model(int(row.step)))
        dataset, test, gallery = run.data.load(), run.split().test[:_ROWS], None
        if dataset.info.vectors:
            raise UsageError("the data is vectors, so there are no images to draw")
        if not model.draws(dataset.images(test[:1])):
            gallery = Gallery(dataset, test, model.encode(dataset.images(test)))
        sides.append(_Side(title, run, model, gallery))
    return sides


def _owner(sides: list[_Side], split: str) -> Split:
    """The rows of the first run that has the split, so that one which saw them can stand by."""
    if split not in (known := ("test", "train", "held_out")):
        raise UsageError(f"there is no split '{split}'. {suggest(split, known)}")
    for side in sides:
        if len(getattr(rows := side.run.split(), split)):
            return rows
    raise UsageError(f"none of these runs has rows in the split '{split}'")


def _histograms(
    name: str,
    sides: list[_Side],
    latents: list[int],
    rows: Split,
    each: str | None,
    shown: pd.Series | None,
) -> Plot:
    """Each run's latent on the same training and withheld rows (Esmaeili et al. 2018, figure 9)."""
    dataset, groups = sides[0].run.data.load(), {"": (rows.train, rows.held_out)}
    if each and shown is not None:
        values = dataset.factors[:, dataset.info.factor_names.index(each)]
        groups = {
            f", {line}": (
                rows.train[values[rows.train] == values[row]],
                rows.held_out[values[rows.held_out] == values[row]],
            )
            for line, row in shown.items()
        }
    panels = {
        f"{side.title}{line}: z{latent}": {
            kind: side.model.encode(dataset.images(some[:_ROWS]))[:, latent]
            for kind, some in zip(("training rows", "withheld rows"), pair, strict=True)
            if len(some)
        }
        for line, pair in groups.items()
        for side, latent in zip(sides, latents, strict=True)
    }
    caption = "The latent's values on the rows that the regime keeps, and on those it withholds."
    return Plot(slug("values", name), caption, partial(draw_histograms, name, panels, len(sides)))


def _one_of_each(dataset: Dataset, rows: np.ndarray, factor: str) -> pd.Series:
    """A row for each of the factor's values, or for some that are evenly spread."""
    if factor not in (names := dataset.info.factor_names):
        raise UsageError(f"the data has no factor '{factor}'. {suggest(factor, names)}")
    values, first = np.unique(dataset.factors[rows, names.index(factor)], return_index=True)
    found = pd.Series(rows[first], [f"{factor} {value}" for value in values])[values >= 0]
    return found.iloc[np.linspace(0, len(found) - 1, min(len(found), _MOST_LINES)).astype(int)]


def _latent(name: str, codes: np.ndarray, factors: pd.DataFrame, side: _Side) -> tuple[int, float]:
    """The named latent, or the continuous one that follows the factor best, with Spearman's ρ."""
    if name in factors:
        discrete = [j for group in side.model.method.discrete_variables() or () for j in group]
        latents = pd.DataFrame(codes).drop(columns=discrete)
        rho = latents.loc[:, latents.std() > 0].corrwith(factors[name], method="spearman").dropna()
        if rho.empty:
            raise UsageError(f"no latent of {side.title} varies with {name}")
        return int(rho.abs().idxmax()), rho[rho.abs().idxmax()]
    if re.fullmatch(r"z\d+", name) and int(name[1:]) < codes.shape[1]:
        return int(name[1:]), np.nan
    raise UsageError(
        f"'{name}' is neither a factor nor one of the latents z0 to z{codes.shape[1] - 1}. "
        f"{suggest(name, list(factors))}"
    )
