"""Disentanglement, completeness and informativeness, under three predictors.

Eastwood and Williams (2018). One predictor per factor gives the importances R [D, K].
The two entropy scores are finished as in disentanglement_lib, so an unused latent has weight 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from disbench.base.errors import listed
from disbench.base.text import known_name
from disbench.metrics import diagnostics
from disbench.metrics.base import Direction, Result
from disbench.metrics.errors import InputError, NotApplicable
from disbench.metrics.numerics import (
    draw_folds,
    draw_seed,
    entropy,
    fit_capped,
    fit_forest,
    standardise,
    varies,
)
from disbench.metrics.progress import counted
from disbench.metrics.sample import Sample
from disbench.metrics.supervised import ALL_CONSTANT, ONE_FACTOR, SupervisedMetric

# Lin et al. (2020), who take them from IB-GAN.
DSPRITES_DEPTHS = {"shape": 4, "scale": 2, "orientation": 4, "pos_x": 2, "pos_y": 2}
_DSPRITES = ("dsprites", "color_dsprites", "noisy_dsprites", "scream_dsprites")
DEEPEST, FOLDS, SEARCH_TREES = 12, 3, 10

Depth = Annotated[int, Field(ge=1, le=100)]


def concentration(importance: np.ndarray) -> tuple[float, np.ndarray]:
    """One minus the entropy of each row, in base row length, and the mean weighted by row sum."""
    scores = np.maximum(0, 1 - entropy(importance + 1e-11, axis=1) / np.log(importance.shape[1]))
    weights = importance.sum(axis=1)
    return (float(np.average(scores, weights=weights)) if weights.any() else 0.0), scores


def _finish(
    sample: Sample,
    importance: np.ndarray,
    informativeness: np.ndarray,
    used: np.ndarray,
    gains: np.ndarray,
) -> Result:
    """The three scores from importances [D, K], over the blocks with a latent in `used` [D].

    Two are shares of importance, which say nothing if no predictor `gains` [K] on guessing.
    """
    matrix = np.array([importance[unit].sum(axis=0) for unit in sample.units])
    warnings = diagnostics.unpredicted(gains, "disentanglement and completeness")
    return replace(_of_blocks(sample, matrix, informativeness, used), warnings=warnings)


def _of_blocks(
    sample: Sample, matrix: np.ndarray, informativeness: np.ndarray, used: np.ndarray
) -> Result:
    counted = matrix[[used[unit].any() for unit in sample.units]]
    values = {"informativeness": float(informativeness.mean())}
    per_factor, missing = {"informativeness": informativeness}, {}
    if counted.shape[1] > 1:
        values["disentanglement"] = concentration(counted)[0]
    else:
        missing["disentanglement"] = ONE_FACTOR
    if counted.shape[0] > 1:
        values["completeness"], per_factor["completeness"] = concentration(counted.T)
    else:
        missing["completeness"] = "needs two latents or blocks that vary, and there is one"
    return Result(values, matrix, per_factor, missing)


def _live_latents(sample: Sample) -> np.ndarray:
    live = varies(sample.codes[: sample.train_rows])
    if not live.any():
        raise NotApplicable(ALL_CONSTANT)
    return live


def _regress(
    sample: Sample, fit: Callable[[int, np.ndarray, np.ndarray], tuple[Any, np.ndarray]]
) -> Result:
    """DCI from `fit(k, inputs, target) -> (regressor, importances)`, on standardised data."""
    live = _live_latents(sample)
    train, test = sample.split(standardise(sample.codes[:, live], sample.train_rows))
    seen, asked = sample.split(standardise(sample.labels, sample.train_rows))
    importance, errors = np.zeros((len(live), seen.shape[1])), np.zeros(seen.shape[1])
    for k in counted(range(seen.shape[1])):
        regressor, importance[live, k] = fit(k, train, seen[:, k])
        errors[k] = np.sqrt(np.mean(np.square(regressor.predict(test) - asked[:, k])))
    informativeness = 1 - errors / asked.std(axis=0)
    return _finish(sample, importance, informativeness, live, informativeness)


def predictions_by_depth(tree: Any, inputs: np.ndarray, deepest: int) -> np.ndarray:
    """[deepest, n] predictions of a fitted regression tree cut off at depths 1, 2, ..."""
    nodes, left, right = tree.tree_, tree.tree_.children_left, tree.tree_.children_right
    inputs = inputs.astype(np.float32)  # as scikit-learn compares them
    rows, at, levels = np.arange(len(inputs)), np.zeros(len(inputs), dtype=int), []
    for _ in range(deepest):
        goes_left = inputs[rows, np.maximum(nodes.feature[at], 0)] <= nodes.threshold[at]
        at = np.where(left[at] < 0, at, np.where(goes_left, left[at], right[at]))
        levels.append(nodes.value[at, 0, 0])
    return np.array(levels)


def cross_validated_depth(
    inputs: np.ndarray,
    target: np.ndarray,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> int:
    """The depth at which a small forest has the least squared error on held-out folds.

    Trees grow greedily, so one deep forest per fold holds the forests of all smaller depths.
    """
    from sklearn.ensemble import RandomForestRegressor

    folds, errors = draw_folds(len(target), groups, FOLDS, rng), np.zeros(DEEPEST)
    for held in (folds == fold for fold in np.unique(folds)):
        forest = RandomForestRegressor(SEARCH_TREES, max_depth=DEEPEST, random_state=draw_seed(rng))
        fit_forest(forest, inputs[~held], target[~held])
        total = sum(predictions_by_depth(tree, inputs[held], DEEPEST) for tree in forest)
        errors += np.square(total / SEARCH_TREES - target[held]).sum(axis=1)
    return int(np.argmin(errors)) + 1


class _DciFamily(SupervisedMetric):
    by_factor = True
    outputs: ClassVar[dict[str, Direction]] = {
        "disentanglement": "higher",
        "completeness": "higher",
        "informativeness": "higher",
    }
    fits_on_split = True

    def counted(self, sample: Sample) -> np.ndarray:
        """A mask [D] of the latents that count towards the base of completeness."""
        return _live_latents(sample)

    def join(self, sample: Sample, columns: Result) -> Result:
        matrix, informativeness = np.asarray(columns.matrix), columns.per_factor["informativeness"]
        return _of_blocks(sample, matrix, informativeness, self.counted(sample))


class Dci(_DciFamily):
    """Disentanglement, completeness and informativeness (DCI), from random forests.

    A regressor for each factor is fitted on the training rows, with standardised codes and factors
    (Eastwood and Williams 2018). The matrix holds the importance of each latent for each factor,
    summed within a block. Scores compare with those of InfoGAN-CR and of "Unsupervised
    Disentanglement Learning by Intervention".

    - `dci.disentanglement`, the headline, is 1 minus the entropy of a latent's importances, in base
      K. It is averaged over latents, each weighted by its total importance.
    - `dci.completeness` is 1 minus the entropy of a factor's importances, in base D, averaged
      likewise over factors. Constant latents do not count towards D.
    - `dci.informativeness` is 1 − RMSE / sd on the test rows. Papers that report the error itself
      show 1 minus this.

    On dSprites and its variants, the trees have the published depths 4, 2, 4, 2 and 2. Elsewhere
    each factor gets the depth from 1 to 12 at which 10 trees have the least squared error in
    three-fold cross-validation. That search is our own, and the stored settings say whether it ran.

    Shallow trees use few latents and so flatter a code. Do not compare scores at published depths
    with scores at searched ones. The regressors treat a factor's classes as ordered numbers. If no
    latent has any importance, disentanglement and completeness are 0.
    """

    needs = ()
    checks = (diagnostics.outliers, diagnostics.ordered_labels)

    trees: int = Field(100, ge=1, le=10_000)
    """The number of trees in each factor's forest. The time is roughly proportional to it."""
    max_depth: tuple[Depth, ...] | None = Field(None, min_length=1)
    """The trees' depth for each factor. On dSprites, the default is the published depths."""
    cross_validate: bool = False
    """Search for each factor's depth. Except on dSprites, this happens unless you give `max_depth`.
    """

    @model_validator(mode="after")
    def _one_source_of_depths(self) -> Self:
        if self.cross_validate and self.max_depth is not None:
            raise ValueError("give max_depth or cross_validate, not both")
        return self

    def resolve(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        return super().resolve(dataset, factor_names)._with_depths(dataset, factor_names)

    def _with_depths(self, dataset: str | None, factor_names: Sequence[str]) -> Self:
        if self.max_depth is not None:
            if factor_names and len(self.max_depth) != len(factor_names):
                raise InputError(
                    f"max_depth has {len(self.max_depth)} depths, but needs one for each of "
                    f"the {len(factor_names)} factors ({listed(factor_names)})"
                )
            return self
        if dataset not in _DSPRITES or self.cross_validate or self.per_class:
            return self.model_copy(update={"cross_validate": True})
        names = [known_name(name, DSPRITES_DEPTHS) for name in factor_names]
        if names and set(names) <= set(DSPRITES_DEPTHS):
            depths = tuple(DSPRITES_DEPTHS[name] for name in names)
        else:
            depths = tuple(DSPRITES_DEPTHS.values())
        return self.model_copy(update={"max_depth": depths})._with_depths(dataset, factor_names)

    def compute(self, sample: Sample, rng: np.random.Generator) -> Result:
        metric = self.resolve(None, sample.factor_names)
        if metric.max_depth is not None:
            # The depth of a factor that is left out goes with it.
            depths = tuple(compress(metric.max_depth, self.usable_factors(sample)))
            metric = metric.model_copy(update={"max_depth": depths})
        return super(Dci, metric).compute(sample, rng)

    def expected_seconds(self, sample: Sample) -> float:
        depths = self.max_depth or [DEEPEST * 0.75] * len(sample.factor_names)
        search = 0 if self.max_depth else len(depths) * DEEPEST * SEARCH_TREES * (FOLDS - 1)
        return 5e-8 * sample.codes.size * (self.trees * sum(depths) + search)

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from sklearn.ensemble import RandomForestRegressor

        groups = None if sample.groups is None else sample.split(sample.groups)[0]

        def fit(k: int, inputs: np.ndarray, target: np.ndarray) -> tuple[Any, np.ndarray]:
            depth = (
                self.max_depth[k]
                if self.max_depth
                else cross_validated_depth(inputs, target, rng, groups)
            )
            forest = RandomForestRegressor(self.trees, max_depth=depth, random_state=draw_seed(rng))
            return fit_forest(forest, inputs, target), forest.feature_importances_

        return _regress(sample, fit)


class DciLasso(_DciFamily):
    """DCI from the coefficients of a lasso.

    The three parts are those of `dci`, with the absolute coefficients as importances. Scores
    compare with Eastwood and Williams' code, except for completeness, which that code averages
    without weights.

    The lasso sees only linear relations. Noise can score high in disentanglement, because the lasso
    keeps a few chance coefficients and each of them looks like a pure latent. The metric warns when
    it predicts no factor.
    """

    needs = ()
    checks = (diagnostics.outliers, diagnostics.ordered_labels)

    alpha: float = Field(0.02, gt=0, le=1)
    """The weight of the L1 penalty, on standardised codes and factors."""

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from sklearn.linear_model import Lasso

        def fit(k: int, inputs: np.ndarray, target: np.ndarray) -> tuple[Any, np.ndarray]:
            lasso = fit_capped(Lasso(alpha=self.alpha), inputs, target)
            return lasso, np.abs(lasso.coef_)

        return _regress(sample, fit)


class DciBoosted(_DciFamily):
    """DCI from gradient-boosted classifiers, as in disentanglement_lib. It is slow.

    The three parts are those of `dci`, except that informativeness is the accuracy on the test
    rows, and that constant latents count towards D. Each factor's classifier has trees of depth 3
    and a learning rate of 0.1.
    """

    needs = ()
    checks = (diagnostics.outliers, diagnostics.binned_factors)

    stages: int = Field(100, ge=1, le=10_000)
    """The number of boosting stages for each factor."""

    def expected_seconds(self, sample: Sample) -> float:
        return 1e-6 * self.stages * sample.codes.size * sample.class_count

    def measure(self, sample: Sample, rng: np.random.Generator) -> Result:
        from sklearn.ensemble import GradientBoostingClassifier

        used = self.counted(sample)
        # Trees ignore scale, except that scikit-learn's do not split values closer than 1e-7.
        train, test = sample.split(standardise(sample.codes, sample.train_rows))
        columns, accuracies = [], []
        for seen, asked in map(sample.split, counted(sample.classes.T)):
            model = GradientBoostingClassifier(
                n_estimators=self.stages, random_state=draw_seed(rng)
            )
            fit_capped(model, train, seen)
            with np.errstate(invalid="ignore"):  # 0 / 0 when no split gains anything
                columns.append(np.nan_to_num(np.abs(model.feature_importances_)))
            accuracies.append(model.score(test, asked))
        gains = diagnostics.accuracy_gains(sample, accuracy := np.array(accuracies))
        return _finish(sample, np.transpose(columns), accuracy, used, gains)

    def counted(self, sample: Sample) -> np.ndarray:
        """Unlike the regressors' reference, this one counts constant latents."""
        return np.ones_like(_live_latents(sample))
