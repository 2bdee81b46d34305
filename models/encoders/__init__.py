"""Models that the engine does not train: baselines, and networks that were trained elsewhere."""

from disbench.models.encoders.base import Encoder, EncoderSettings, Examined
from disbench.models.encoders.linear import ICA, PCA
from disbench.models.encoders.pretrained import Pretrained

ENCODERS: dict[str, type[Encoder]] = {"pca": PCA, "ica": ICA, "pretrained": Pretrained}

__all__ = ["ENCODERS", "ICA", "PCA", "Encoder", "EncoderSettings", "Examined", "Pretrained"]
