"""A vision model from a model hub or a folder, through the transformers library."""

from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from disbench.base.errors import first_line, listed, need_extra
from disbench.base.paths import file_hash, user_path
from disbench.models.encoders.base import Encoder, EncoderSettings, Examined
from disbench.models.method import Codes, Setup
from disbench.spec import digest

_BATCH = 32


class Pretrained(Encoder):
    """A vision model's features, after its own preprocessing. Needs the extra `pretrained`."""

    needs_images = True

    class Settings(EncoderSettings):
        source: str
        """A name on huggingface.co, or a folder."""
        revision: str | None = None
        """A branch, tag or commit. What is stored is the commit, or a hash of the folder."""
        pool: Literal["auto", "cls", "mean"] = "auto"
        """auto is the model's own pooled output, if that was trained, and else its first token."""
        batch_size: PositiveInt = Field(_BATCH, exclude_if=lambda size: size == _BATCH)

    @classmethod
    def examine(cls, settings: Any, setup: Setup, folder: Path) -> Examined:
        need_extra("transformers", "pretrained", "the model `pretrained`")
        from huggingface_hub import hf_hub_download

        home = (folder / user_path(settings.source)).resolve()
        local = home.is_dir()
        try:
            if local:
                found = {"source": home.name, "revision": _folder_hash(home)}
            else:
                config = hf_hub_download(settings.source, "config.json", revision=settings.revision)
                found = {"revision": Path(config).parent.name}
            if local and settings.revision:
                raise ValueError("a folder has no revisions")
            settings = settings.model_copy(update=found)
            # This downloads the weights, which workers then find without a network.
            cls(settings, setup, home if local else None).encode(torch.zeros(1, *setup.image_shape))
        except Exception as error:
            nor = "" if local else f", and there is no folder {home}"
            raise ValueError(f"cannot use {settings.source} ({first_line(error)}){nor}") from error
        return Examined(settings, home=home if local else None)

    def __init__(self, settings: Any, setup: Setup, home: Path | None = None) -> None:
        from transformers import AutoImageProcessor, AutoModel, logging

        super().__init__(settings, setup)
        if home and _folder_hash(home) != settings.revision:
            raise ValueError(f"the files in {home} are gone, or changed after this run was planned")
        logging.disable_progress_bar()
        logging.set_verbosity_error()  # what it would warn of is checked below
        source, at = home or settings.source, {} if home else {"revision": settings.revision}
        self.batch_size = settings.batch_size
        self.processor = AutoImageProcessor.from_pretrained(source, **at)
        network, loading = AutoModel.from_pretrained(
            source, output_loading_info=True, dtype=torch.float32, **at
        )
        untrained = sorted(loading["missing_keys"])
        if needed := [name for name in untrained if "pooler" not in name]:
            raise ValueError(f"its checkpoint lacks {listed(needed, 3)}")
        if hasattr(network.config, "mask_ratio"):  # a masked autoencoder would hide patches
            network.config.mask_ratio = 0
        self.pooled = settings.pool == "auto" and not untrained
        self.network = getattr(network, "vision_model", network).eval()

    @torch.no_grad()
    def encode(self, images: Tensor) -> Codes:
        pixels = (255 * images).round().byte().expand(-1, -1, -1, 3).cpu().numpy()
        inputs = self.processor(
            images=list(pixels), return_tensors="pt", input_data_format="channels_last"
        )
        output = self.network(pixel_values=inputs["pixel_values"].to(self.anchor.device))
        if self.pooled and output.get("pooler_output") is not None:
            return Codes(output["pooler_output"].flatten(1))
        states = output["last_hidden_state"]  # tokens [B, T, D], or a map [B, D, H, W]
        if states.ndim == 4 and self.settings.pool == "cls":
            raise ValueError("it is convolutional, and has no token for `pool: cls`")
        if states.ndim == 4:
            return Codes(states.mean((2, 3)))
        return Codes(states.mean(1) if self.settings.pool == "mean" else states[:, 0])


def _folder_hash(folder: Path) -> str:
    files = (f for f in folder.glob("*") if f.suffix in (".json", ".safetensors", ".bin"))
    return digest({file.name: file_hash(file) for file in files})
