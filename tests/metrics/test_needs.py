"""A metric gets what it declares, so that its number does not depend on the company it keeps."""

import numpy as np
import pytest

from disbench.metrics import METRICS, Metric, Result, evaluate, make_sample
from disbench.metrics.sample import OPTIONAL

QUICK = {"trees": 2, "max_depth": (2, 2, 2), "stages": 2, "train_groups": 100, "test_groups": 100}
QUICK |= {"sizes": (50,), "probe": "logistic", "draws": 100, "target": "c", "attributes": ("a",)}


def sample(seed=0, **parts):
    rng = np.random.default_rng(seed)
    factors = rng.integers((2, 3, 4), size=(300, 3))
    soft = np.eye(3)[factors[:, 1]] * 0.7 + 0.1
    codes = np.hstack([factors @ rng.random((3, 3)) + rng.normal(0, 0.2, (300, 3)), soft])
    return make_sample(codes, factors, factor_names=list("abc"), categorical=[1], **parts)


def everything(**more):
    rng = np.random.default_rng(1)
    return sample(
        logvar=rng.normal(-3, 0.1, (300, 6)),
        extras={"nll": rng.random(300), "kl": rng.random(300)},
        sensitive={"a": 2},
        training_factors=rng.integers((2, 3, 2), size=(300, 3)) * [1, 1, 3],
        tied_pairs=[("a", "c")],
        discrete=[(3, 4, 5)],
        **more,
    )


def build(kind, **more):
    settings = {key: value for key, value in (QUICK | more).items() if key in kind.model_fields}
    return kind(**settings).resolve(None, list("abc"))


class Vandal(Metric):
    def compute(self, sample, rng):
        sample.classes[:] = 0
        sample.extras.clear()
        sample.sensitive.clear()
        for array in (sample.codes, sample.factors, sample.logvar, sample.training_factors):
            with pytest.raises(ValueError, match="read-only"):
                array[:] = 0
        return Result(0)


@pytest.mark.parametrize("reduce", [{}, {"reduce": "pca", "reduce_to": 2}], ids=["", "pca"])
def test_every_metric_gives_one_number_alone_or_beside_all_others(reduce):
    shared = everything(training=sample(seed=5))
    evaluate("vandal", Vandal(), shared, 0)
    evaluate("downstream", build(METRICS["downstream"], fit_on="train"), shared, 0)
    scored = set()
    for name, kind in METRICS.items():
        metric = build(kind, **reduce)
        alone, beside = (evaluate(name, metric, rows, 0) for rows in (everything(), shared))
        assert (alone.values, alone.missing) == (beside.values, beside.missing), name
        scored |= {name} if alone.values else set()
    assert set(METRICS) - scored <= {
        "translation",
        "axis_translation",
        *(["class_recovery", "mig_sampling"] if reduce else []),
    }


@pytest.mark.parametrize("name", METRICS)
def test_a_built_in_declares_all_that_it_reads(name):
    kind = METRICS[name]
    assert "needs" in vars(kind)
    undeclared = type("Undeclared", (kind,), {"__module__": __name__})
    found, expected = (evaluate(name, build(k), everything(), 0) for k in (kind, undeclared))
    assert found.values == expected.values


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"needs": ("logvar",)}, {"logvar"}),
        ({"needs": (), "needs_decoder": True}, {"decoder"}),
        ({"needs": (), "fit_on": "train", "__annotations__": {"fit_on": str}}, {"training"}),
        ({}, set(OPTIONAL) - {"training", "partial_logvar"}),
    ],
)
def test_what_a_users_metric_gets(body, expected):
    given = set()

    def compute(self, sample, rng):
        parts = {name: getattr(sample, name) for name in OPTIONAL}
        given.update(n for n, v in parts.items() if v is not None and np.size(v) and str(v) != "{}")
        return Result(0)

    kind = type("Mine", (METRICS["mig"],), body | {"compute": compute, "__module__": __name__})
    evaluate("mine", kind(), everything(training=sample(seed=5), decoder=print), 0)
    assert given == expected
