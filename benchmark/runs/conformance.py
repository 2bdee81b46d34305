"""What the engine assumes of a model, a regime and a metric, tried on a user's own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple
from unittest.mock import patch

import numpy as np
import torch

from disbench.base.errors import first_line, listed
from disbench.datasets import DatasetSpec, Regime, split
from disbench.metrics import Metric, evaluate, make_sample
from disbench.models import Method, as_floats
from disbench.runs.features import Features
from disbench.runs.restore import Splits, model_at, untrained_model
from disbench.spec import RunSpec
from disbench.store.folders import ResultsFolder
from disbench.training.checkpoint import Checkpoint
from disbench.training.feed import ImagePool
from disbench.training.modes import Mode
from disbench.training.plain import train_plainly, worst_difference
from disbench.training.recipe import Recipe
from disbench.training.trainer import CannotStack, Member, Trainer

_STEPS, _ROWS, _CPU = 6, 500, torch.device("cpu")


class Finding(NamedTuple):
    """The outcome of one check.

    The verdict `slow` means that the results are right, but take longer than they need to.
    """

    subject: str
    check: str
    verdict: Literal["ok", "slow", "failed"]
    detail: str = ""


class _Slow(Exception):
    pass


def _findings(subject: str, checks: dict[str, Callable[[], str | None]]) -> Iterator[Finding]:
    """A check returns what is wrong, if anything is."""
    for name, check in checks.items():
        try:
            problem = check()
            yield Finding(subject, name, "failed" if problem else "ok", problem or "")
        except (CannotStack, _Slow) as reason:
            yield Finding(subject, name, "slow", str(reason))
        except Exception as error:
            yield Finding(subject, name, "failed", first_line(error))


def _differs(found: Checkpoint, exact: Checkpoint, advice: str) -> str | None:
    excess, where = worst_difference(found, exact)
    return f"{where} differs. {advice}" if excess > 1 else None


class _Trial:
    """A few steps of a run in float64, on a few of its own rows."""

    def __init__(self, run: RunSpec, data: DatasetSpec, results: ResultsFolder) -> None:
        short = {"steps": _STEPS} if run.trains else {}
        self.run, self.data, self.results = replace(run, params=run.params | short), data, results
        self.splits = splits = Splits(data, results)
        self.rows, self.recipe = splits.of(run).train[:_ROWS], Recipe.of(run.params)
        fed = splits.dataset(run)
        if run.input:
            fed = Features(run, data, splits, results, _CPU).dataset(self.rows)
        self.pool = ImagePool(fed, [self._fed_rows()], _CPU, budget=0)

    def _fed_rows(self) -> np.ndarray:
        model = untrained_model(self.run, self.data, self.results)
        return self.splits.supervision(self.run, model).rows(self.splits.of(self.run).train)

    def member(self, other: bool = False, resume: Checkpoint | None = None) -> Member:
        """The `other` differs in its seed and in each setting that may differ within a stack."""
        run = self.run
        if other:
            floats = untrained_model(run, self.data, self.results).settings.named_buffers()
            changed = {name: 0.9 * float(value) for name, value in floats if name in run.params}
            run = replace(run, params=run.params | changed, seed=run.seed + 1)
        model = untrained_model(run, self.data, self.results)
        return Member(model, run.seed, self.rows, resume, self.splits.supervision(run, model))

    def train(self, *members: Member, until: int = _STEPS, compiled: bool = False) -> Trainer:
        trainer = Trainer(members, self.pool, "float64", Mode(compiled=compiled), 0, self.recipe)
        trainer.advance(until)
        if trainer.diverged:
            raise ValueError(f"it diverged {next(iter(trainer.causes.values()))}")
        return trainer

    def phases_cover_weights(self) -> str | None:
        model = self.member().model
        idle = set(model.trainable()) - {name for phase in model.phases() for name in phase.trains}
        idle &= {name.split(".")[0] for name, w in model.named_parameters() if w.requires_grad}
        return f"no phase trains {listed(sorted(idle))}" if idle else None

    def is_seeded(self) -> str | None:
        first, second = (self.train(self.member()).checkpoint(0) for _ in range(2))
        return _differs(first, second, "Draw random numbers from batch.noise.")

    def equals_plain_loop(self) -> str | None:
        exact = train_plainly(self.member(), self.pool, _STEPS, torch.float64, recipe=self.recipe)
        advice = "Draw random numbers from batch.noise, and keep state in buffers."
        return _differs(self.train(self.member()).checkpoint(0), exact, advice)

    def stacks(self) -> str | None:
        if reason := self.member().model.unstackable:
            raise _Slow(reason)
        stacked = self.train(self.member(), self.member(other=True)).checkpoint(1)
        alone = self.train(self.member(other=True)).checkpoint(0)
        return _differs(stacked, alone, "Read float settings from self.settings, in the loss.")

    def resumes(self) -> str | None:
        half = self.train(self.member(), until=_STEPS // 2).checkpoint(0)
        resumed, whole = self.train(self.member(resume=half)), self.train(self.member())
        advice = "Whatever a step changes must be a parameter or a buffer."
        return _differs(resumed.checkpoint(0), whole.checkpoint(0), advice)

    def compiles(self) -> str | None:
        # This traces as on a GPU, and leaves out only the generation of code.
        with patch.object(torch, "compile", partial(torch.compile, backend="aot_eager")):
            traced = self.train(self.member(), until=2, compiled=True)
        if not traced.mode.compiled:
            raise _Slow(traced.notes[-1])
        return _differs(traced.checkpoint(0), self.train(self.member(), until=2).checkpoint(0), "")

    @torch.no_grad()
    def rows_are_independent(self) -> str | None:
        model: Method = model_at(self.run, 0, self.data, self.results, _CPU)
        stored = torch.from_numpy(self.pool.dataset.images(self.rows[:6]))
        images = as_floats(stored, next(model.parameters()).dtype)
        together, again, apart = (model.encode(part).mean for part in (images, images, images[4:]))
        if together.ndim != 2 or len(together) != len(images):
            return f"encode must give [{len(images)}, D], and gave {[*together.shape]}"
        close = partial(torch.allclose, atol=1e-4 * float(together.abs().max()))
        if not close(together, again):
            return "encode gives different codes each time. Return the mean, not a sample."
        if not close(together[4:], apart):
            return "a row's code depends on the other rows of its batch, or is drawn at random"
        return None


def check_model(run: RunSpec, data: DatasetSpec, results: ResultsFolder) -> Iterator[Finding]:
    trial = _Trial(run, data, results)
    training = {
        "every weight has a phase": trial.phases_cover_weights,
        "a seed gives one result": trial.is_seeded,
        "equals a plain torch loop": trial.equals_plain_loop,
        "stacked equals alone": trial.stacks,
        "resumes exactly": trial.resumes,
        "compiles": trial.compiles,
    }
    always = {"encodes each row on its own": trial.rows_are_independent}
    return _findings(run.model, (training if run.trains else {}) | always)


def check_regime(name: str, regime: Regime, data: DatasetSpec) -> Iterator[Finding]:
    def is_seeded() -> str | None:
        same = np.array_equal(split(data, regime).train, split(data, regime).train)
        return None if same else "the rows differ each time. Draw them with `rng`."

    def fills_train_size() -> str | None:
        rows, wanted = len(split(data, regime).train), data.sizes()[0]
        return None if rows == wanted else f"draw gave {rows:,} rows, for a size of {wanted:,}"

    return _findings(
        name, {"a seed gives one split": is_seeded, "fills train_size": fills_train_size}
    )


def check_metric(name: str, metric: Metric, data: DatasetSpec) -> Iterator[Finding]:
    dataset, rng = data.load(), np.random.default_rng(0)
    factors = dataset.factors[rng.permutation(len(dataset))[:2000]]
    noise = rng.normal(size=(len(factors), factors.shape[1] + 1))
    ideal = noise / 10 + np.pad(factors, [(0, 0), (0, 1)])
    headline, direction = next(iter(metric.all_outputs().items()))

    def score(codes: np.ndarray) -> float:
        names = dataset.info.factor_names
        sample = make_sample(codes, factors if names else None, factor_names=names)
        values = evaluate(name, metric, sample, 0).values
        return values.get(f"{name}.{headline}".rstrip("."), np.nan)

    def is_seeded() -> str | None:
        same = np.array_equal(score(ideal), score(ideal), equal_nan=True)
        return None if same else "the score differs each time. Draw with `rng`."

    def has_its_direction() -> str | None:
        good, bad = score(ideal), score(noise)
        wrong = good < bad if direction == "higher" else good > bad
        found = f"the factors themselves score {good:.3g}, and noise {bad:.3g}"
        return f"{found}, but `outputs` says that {direction} is better" if wrong else None

    checks = {
        "a seed gives one score": is_seeded,
        "prefers the factors to noise": has_its_direction,
    }
    return _findings(name, dict(list(checks.items())[: 1 if metric.label_free else 2]))
