"""Where each built-in method, network and metric departs from its source.

These are plain tables by name, so that a report can read them for a stored run of any release,
and need not load torch. Every built-in has an entry, which is empty where we know of none.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

VARIANT = "(disbench variant)"
"""Follows the name of a run or a score that is not its source's, in every title."""

Settings = Mapping[str, Any]


class Departure(NamedTuple):
    """A variant changes what its source specifies: the objective, the layers or the score.

    Any other departure settles what the source leaves open, or reaches the same quantity by other
    means. `when` is given the stored settings, with a run's `model` and `dataset`, or a
    score's `part`.
    """

    text: str
    variant: bool
    when: Callable[[Settings], Any]


def _variant(text: str, when: Callable[[Settings], Any] = lambda _: True) -> Departure:
    return Departure(text, True, when)


def _detail(text: str, when: Callable[[Settings], Any] = lambda _: True) -> Departure:
    return Departure(text, False, when)


def _is(key: str, *values: Any) -> Callable[[Settings], bool]:
    return lambda settings: settings.get(key) in values


def _amplifies_logits(settings: Settings) -> bool:
    discrete = settings.get("concrete") or settings.get("bernoulli")
    return bool(discrete) and (settings.get("logit_gain") or 1) > 1


def _spares_weights(settings: Settings) -> bool:
    decays = settings.get("train.optimizer") == "adamw" and settings.get("train.weight_decay") != 0
    return not (decays or settings.get("weight_decay") or settings.get("lambda_weights"))


CHANGING_CATEGORIES: dict[str, tuple[str, ...]] = {
    "dsprites": (),
    "shapes3d": (),
    "cars3d": (),
    "mpi3d": ("object_color", "background_color"),
    "smallnorb": ("lighting",),
}
"""Of the data sets of Klindt et al. (2021), the categorical factors that their pairs change."""


def _steps_other_factors(settings: Settings) -> bool:
    ours: tuple[str, ...] = tuple(settings.get("changing_categories", ()))
    theirs = CHANGING_CATEGORIES.get(str(settings.get("dataset")), ours)
    return settings.get("pairing") == "laplace" and set(ours) != set(theirs)


def _has_first_network(settings: Settings) -> bool:
    """A run's version includes its network's rises, and release 2 had these methods at 2."""
    second = settings.get("model") in ("hfvae", "infogan", "infogan_cr", "intervention", "qlae")
    return settings.get("version") == (2 if second else 1)


def implied_translator(params: Settings) -> dict[str, str]:
    """Of an intervention run that stores none: version 1 had one, and `pixels` keeps its ids."""
    return {"translator": "logits" if params.get("version") == 1 else "pixels"}


AXIS_BIAS = "prefers the entangled code on colours and on diagonal motion"

_SAME_BATCH = _detail("the critic learns from the same batch's codes, and not from a second batch")
_BY_CLASS = _detail(
    "the density of a relaxed sample is that of its class, and not the Concrete density",
    _is("density", "categorical"),
)
_TEMPERATURE = _detail("the paper gives no temperature")
_ISA = (_detail("the paper gives no scale s, and |z| is floored at 1e-20"),)
_NO_NOISE = (_detail("images are decoded for scores and pictures with the noise at 0"),)
_PAIRS = (
    _variant(
        "its pairs change other categorical factors than those of Klindt et al., which change "
        "MPI3D's two colours and SmallNORB's lighting",
        _steps_other_factors,
    ),
    _detail(
        "the second row of a pair is never a test row or a withheld row, and always differs from "
        "the first",
        _is("pairing", "observational", "interventional", "laplace"),
    ),
)
_DOUBLED = _detail(
    "the merged variance is twice that of the product of the two Gaussians, as in "
    "disentanglement_lib"
)
_PER_PIXEL = _detail(
    "the penalties are multiplied by the number of pixels, over which the reconstruction loss sums"
)

MODELS: dict[str, tuple[Departure, ...]] = {
    "vae": (),
    "beta_vae": (),
    "annealed_vae": (),
    "dip_vae": (),
    "hfs": (),
    "beta_tcvae": (
        _detail(
            "the total correlation is estimated as by Esmaeili et al., eq. 13",
            _is("estimator", "stratified"),
        ),
        _detail("each step of the prior is a planar flow on one latent", _is("prior", "flow")),
    ),
    "factor_vae": (_SAME_BATCH,),
    "ffvae": (
        _SAME_BATCH,
        _detail(
            "the sensitive latents b are deterministic and have no KL term; we could check the "
            "objective only against the paper's appendix"
        ),
    ),
    "beta_svae": (_BY_CLASS, _TEMPERATURE),
    "hfvae": (
        _variant(
            "a fading penalty on the Gaussians gives the discrete variables a head start",
            lambda settings: settings.get("head_start"),
        ),
        _variant("the discrete logits are amplified", _amplifies_logits),
        _BY_CLASS,
        _detail("the logits' gradient is summed over the classes", _is("density", "categorical")),
        _TEMPERATURE,
    ),
    "isa_vae": _ISA,
    "isa_tcvae": _ISA,
    "intervention": (
        _variant(
            "the translation loss L_diff is the pixel error of a least-squares convolution, in a "
            "form that we tuned on dSprites, and not the paper's algorithm 1",
            _is("translator", "pixels"),
        ),
        _variant(
            "the translator is a linear convolution that restarts from a least-squares fit at "
            "every step, and not the paper's network",
            _is("translator", "logits"),
        ),
        _detail(
            "the paper gives no layers, steps or rate for the translator; ours has a convolution "
            "and a transposed one, and is never reset",
            _is("translator", "network"),
        ),
        _detail(
            "the target of the translation gets no gradient, and the translator's steps get one "
            "only with second_order",
            _is("translator", "network", "logits"),
        ),
        _detail("W is normalised within the batch"),
    ),
    "infogan": _NO_NOISE,
    "infogan_cr": _NO_NOISE,
    "qlae": (_PER_PIXEL,),
    "bioae": (
        _variant(
            "nothing keeps the weights small, whereas Hsu et al. use weight decay", _spares_weights
        ),
        _detail(
            "Hsu et al. use the network qlae at batch 128, and a lambda_activity of 0.01 on "
            "Shapes3D, MPI3D and Falcor3D"
        ),
        _PER_PIXEL,
    ),
    "tripod": (_PER_PIXEL,),
    "gvae": _PAIRS,
    "mlvae": (*_PAIRS, _DOUBLED),
    "ada_gvae": _PAIRS,
    "ada_mlvae": (*_PAIRS, _DOUBLED),
    "slow_vae": _PAIRS,
    "s2_vae": (),
    "sae": (
        _detail(
            "the first batch gives the loss its scale, and its mean starts the bias, where Gao et "
            "al. take a larger sample and its geometric median"
        ),
        _detail("Adam's epsilon is 1e-8 and not 6.25e-10, and the weights are not averaged"),
        _detail("the auxiliary error is normalised by the batch, as in the authors' code"),
        _detail(
            "the inputs are not normalised, which the authors' code allows, but their paper always "
            "normalises them",
            _is("normalise", False),
        ),
    ),
    "contrastive": (
        *_PAIRS[1:],
        _detail(
            "a row's negatives are the batch's other rows; the authors' code counts the row itself "
            "too"
        ),
    ),
    "pca": (),
    "ica": (),
    "pretrained": (),
}

_OUR_OWN = (_detail("it is a small network of our own, for a CPU"),)

NETWORKS: dict[str, tuple[Departure, ...]] = {
    "conv": (),
    "mlp": (),
    "linear": (),
    "mlp_small": _OUR_OWN,
    "mlp_smooth": _OUR_OWN,
    "infogan_small": _OUR_OWN,
    "hfvae_mnist": (),
    "hfvae_dsprites": (),
    "hfvae_celeba": (),
    "intervention_mnist": (
        _detail("the decoder starts at 7 × 7, since the printed 4 × 4 cannot lead to 28 × 28"),
    ),
    "intervention_flowers": (),
    "infogan": (),
    "locatello": (),
    "ffvae": (),
    "tcvae_mlp": (),
    "tcvae_conv": (),
    "qlae": (
        _detail("dense layers start Glorot-uniform, and not as the authors' library has them"),
    ),
    "styled": (
        _variant(
            "unlike the authors' network, qlae, this normalises before the decoder's activations, "
            "styles by (1 + scale) h + shift, and has slopes of 0.3, plain norms, biases in its "
            "convolutions and inputs from −1 to 1"
        ),
    ),
    "tripod": (
        _variant(
            "version 1 of the network has a stem convolution and plain norms in its encoder, where "
            "the authors' has no stem and affine norms",
            _has_first_network,
        ),
        _detail("GELUs are exact, where the authors' library approximates them"),
    ),
}

_FROM_ROWS = (_detail("groups are drawn with replacement from the scored rows, not from a grid"),)
_WEIGHTED = _detail("completeness is a weighted mean, as in disentanglement_lib")

_OF_ANY_METRIC = (
    _variant("each class is scored against the rest", _is("per_class", True)),
    _detail(
        "for a continuous factor, latents are cut into bins of equal count",
        _is("continuous_bins", "count"),
    ),
)
METRICS: dict[str, tuple[Departure, ...]] = {
    "mig": (_detail("information comes from histograms of the means, as in disentanglement_lib"),),
    "mig_sampling": (
        _detail("a deterministic latent's information is estimated from nearest neighbours"),
    ),
    "kim_mnih": _FROM_ROWS,
    "higgins": _FROM_ROWS,
    "dci": (
        _detail("the search for the trees' depths is ours", _is("cross_validate", True)),
        _WEIGHTED,
    ),
    "dci_lasso": (_WEIGHTED,),
    "dci_boosted": (),
    "sap": (_detail("the predictors are our reading of the intervention paper's appendix D"),),
    "sap_r2": (),
    "sap_svc": (),
    "irs": (_detail("categorical factors are not binned, whereas disentanglement_lib bins them"),),
    "translation": (
        _variant(
            "it is the cross-entropy above the target's entropy, as a share of the same excess for "
            "copying the image",
            _is("part", "relative"),
        ),
        _detail(
            "the paper gives no translator; ours is a circular convolution of the logits, which "
            "descends from a least-squares fit"
        ),
        _detail("only the latents that change the decoded image are counted"),
    ),
    "axis_translation": (
        _variant(f"a score of our own, which rewards motion along the axes and {AXIS_BIAS}"),
    ),
    "modularity": (),
    "explicitness": (),
    "infomec": (_detail("a latent or factor with no information scores 0, and not NaN"),),
    "mcc": (
        _detail(
            "the correlation is Spearman's, as for Klindt et al., where others take Pearson's",
            _is("correlation", None, "spearman"),
        ),
    ),
    "r2": (_detail("the grid of the kernel regression is ours", _is("part", "nonlinear")),),
    "minimality": (),
    "sufficiency": (),
    "med": (),
    "tad": (_detail("the AUROC is exact, where the authors' code takes 101 thresholds"),),
    "pairwise_entanglement": (
        _detail(
            "the score is the weight of the edge that connects the two factors, whereas "
            "disentanglement_lib stores that edge's rank"
        ),
    ),
    "downstream": (
        _variant(
            "the classifier is a random forest, where Locatello et al. use boosted trees or a "
            "logistic regression",
            _is("probe", "forest"),
        ),
        _detail("the codes are standardised"),
    ),
    "class_recovery": (),
    "fairness": (
        _detail("test rows are weighted to the training rows' bias"),
        _detail("where no latent is trained on an attribute, the most correlated one is hidden"),
    ),
    "reconstruction": (),
    "elbo": (),
    "total_correlation": (_detail("the estimator is ours"),),
}


def _applying(declared: tuple[Departure, ...], settings: Settings) -> tuple[Departure, ...]:
    return tuple(departure for departure in declared if departure.when(settings))


def of_run(model: str, params: Settings, dataset: str = "") -> tuple[Departure, ...]:
    """Those of its method, then those of its network. A user's own part has none."""
    parts = (MODELS, model), (NETWORKS, params.get("architecture"))
    own, settings = params.get("plugins", {}), {**params, "model": model, "dataset": dataset}
    declared = (table.get(str(name), ()) for table, name in parts if name not in own)
    return _applying(sum(declared, ()), settings)


def of_score(name: str, params: Settings) -> tuple[Departure, ...]:
    """Of a built-in metric's score, such as `translation.relative`."""
    metric, _, part = name.partition(".")
    declared = (*METRICS[metric], *_OF_ANY_METRIC) if metric in METRICS else ()
    return _applying(declared, {**params, "part": part})


def variants(found: tuple[Departure, ...]) -> list[str]:
    """The texts of those that earn the mark."""
    return [departure.text for departure in found if departure.variant]
