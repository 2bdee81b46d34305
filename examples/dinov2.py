"""DINOv2 on small images: far quicker than `pretrained`, which takes 224 × 224, and no crop."""

import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModel

network = AutoModel.from_pretrained("facebook/dinov2-small")


def encode(images: Tensor, size: int = 56) -> Tensor:
    """[B, H, W, C] images -> [B, 384], the class token. `size` is a multiple of 14."""
    mean, sd = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    pixels = ((images - mean) / sd).permute(0, 3, 1, 2)
    return network(F.interpolate(pixels, size, mode="bicubic")).pooler_output
