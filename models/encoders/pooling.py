"""From the output of a transformers or timm model to one vector for each image."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor

_CLASS_TOKENS = {
    **dict.fromkeys(["aimv2", "donut-swin", "focalnet", "hiera", "ijepa", "levit"], 0),
    **dict.fromkeys(["siglip", "siglip2", "swin", "swinv2"], 0),
    **dict.fromkeys(["beit", "clip", "data2vec-vision", "dinov2", "dinov2_with_registers"], 1),
    **dict.fromkeys(["dinov3_convnext", "dinov3_vit", "vit", "vit_mae", "vit_msn"], 1),
    "deit": 2,  # the second is for distillation
}


class Layout(NamedTuple):
    """What a model's last hidden state holds."""

    family: str
    leading: int | None  # the class and register tokens before the patches; None if unknown
    has_class: bool = True  # whether the first of those is a class token
    channels_last: bool = False  # of a map

    @classmethod
    def of(cls, model: Any) -> "Layout":
        config = model.config
        if (timm := getattr(model, "timm_model", None)) is not None:
            return cls(
                config.architecture,
                getattr(timm, "num_prefix_tokens", None),
                getattr(timm, "cls_token", True) is not None,
                getattr(timm, "output_fmt", None) == "NHWC",
            )
        family = config.model_type.removesuffix("_vision_model")
        if family not in _CLASS_TOKENS:
            return cls(family, None)
        return cls(family, _CLASS_TOKENS[family] + getattr(config, "num_register_tokens", 0))


def pooled(output: Mapping[str, Any], pool: str, layout: Layout, trained_pooler: bool) -> Tensor:
    """[B, D], from tokens [B, T, D] or a map [B, D, H, W]."""
    usable = trained_pooler and layout.family != "ijepa"  # whose pooler reads the top-left patch
    if pool == "auto" and usable and output.get("pooler_output") is not None:
        return output["pooler_output"].flatten(1)
    states = output["last_hidden_state"]
    no_class = states.ndim == 4 or layout.leading == 0 or not layout.has_class
    if pool == "cls" and no_class:
        raise ValueError(f"{layout.family} has no class token: set `pool: mean`")
    if states.ndim == 4:
        return states.mean((1, 2) if layout.channels_last else (2, 3))
    if pool != "cls" and layout.leading is None:
        raise ValueError(
            f"it is not known which tokens of {layout.family} are patches: set `leading_tokens` to "
            "the number of class and register tokens before them"
        )
    if pool != "mean" and not no_class:
        return states[:, 0]
    if not (patches := states[:, layout.leading :]).numel():
        raise ValueError(f"it has only {states.shape[1]} tokens: lower `leading_tokens`")
    return patches.mean(1)


def first_pooled(output: Mapping[str, Any], pool: str, trained_pooler: bool) -> Tensor:
    """Version 1, which took any first token for a class token, and all tokens for patches."""
    if pool == "auto" and trained_pooler and output.get("pooler_output") is not None:
        return output["pooler_output"].flatten(1)
    states = output["last_hidden_state"]
    if states.ndim == 4:
        return states.mean((2, 3))
    return states.mean(1) if pool == "mean" else states[:, 0]
