"""The built-in metrics by name."""

from disbench.base.errors import unknown
from disbench.base.text import fold, known_name
from disbench.metrics.base import Metric
from disbench.metrics.class_recovery import ClassRecovery
from disbench.metrics.dci import Dci, DciBoosted, DciLasso
from disbench.metrics.downstream import Downstream
from disbench.metrics.errors import InputError
from disbench.metrics.fairness import Fairness
from disbench.metrics.fixed_factor import Higgins, KimMnih
from disbench.metrics.infomec import InfoMec
from disbench.metrics.information import Med, Minimality, Sufficiency
from disbench.metrics.irs import Irs
from disbench.metrics.likelihood import Elbo, Reconstruction
from disbench.metrics.mcc import Mcc
from disbench.metrics.mig import Mig
from disbench.metrics.mig_sampling import MigSampling
from disbench.metrics.modularity import Explicitness, Modularity
from disbench.metrics.pairwise import PairwiseEntanglement
from disbench.metrics.r2 import R2
from disbench.metrics.sap import Sap, SapR2, SapSvc
from disbench.metrics.tad import Tad
from disbench.metrics.total_correlation import TotalCorrelation
from disbench.metrics.translation import AxisTranslation, Translation

METRICS: dict[str, type[Metric]] = {
    "mig": Mig,
    "mig_sampling": MigSampling,
    "kim_mnih": KimMnih,
    "higgins": Higgins,
    "dci": Dci,
    "dci_lasso": DciLasso,
    "dci_boosted": DciBoosted,
    "sap": Sap,
    "sap_r2": SapR2,
    "sap_svc": SapSvc,
    "irs": Irs,
    "translation": Translation,
    "axis_translation": AxisTranslation,
    "modularity": Modularity,
    "explicitness": Explicitness,
    "infomec": InfoMec,
    "mcc": Mcc,
    "r2": R2,
    "minimality": Minimality,
    "sufficiency": Sufficiency,
    "med": Med,
    "tad": Tad,
    "pairwise_entanglement": PairwiseEntanglement,
    "downstream": Downstream,
    "class_recovery": ClassRecovery,
    "fairness": Fairness,
    "reconstruction": Reconstruction,
    "elbo": Elbo,
    "total_correlation": TotalCorrelation,
}

_USUAL_NAMES = {"factorvae": "kim_mnih", "betavae": "higgins", "βvae": "higgins"}


def usual_name(given: str) -> str:
    """Our name for what papers call the FactorVAE or the β-VAE score, or else `given`."""
    return _USUAL_NAMES.get(fold(given).removesuffix("score").removesuffix("metric"), given)


def metric_name(given: str) -> str:
    """The built-in metric that `given` spells."""
    if (name := known_name(usual_name(given), METRICS)) not in METRICS:
        raise InputError(unknown("metric", given, METRICS))
    return name
