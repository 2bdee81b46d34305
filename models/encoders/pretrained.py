"""A vision model from a model hub or a folder, through transformers, timm or diffusers."""

import json
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from disbench.base.errors import first_line, listed, need_extra
from disbench.base.paths import file_hash, user_path
from disbench.models.encoders.base import Encoder, EncoderSettings, Examined
from disbench.models.encoders.pooling import Layout, first_pooled, pooled
from disbench.models.method import Codes, Setup
from disbench.spec import digest

_BATCH = 32


class Pretrained(Encoder):
    """A vision model from transformers, timm or diffusers. It needs the extra `pretrained`.

    For example, `{name: pretrained, source: timm/resnet18.a1_in1k}` scores the pooled features of
    that ResNet. `pool` says how the model's output becomes one vector for each image:

    - `auto` takes the model's pooled output if that was trained, or else its class token, or else
      `mean`. I-JEPA always gets `mean`. CLIP's pooled output is the one before its projection.
    - `cls` takes the class token. A model that has none, such as I-JEPA, SigLIP, Swin or a ResNet,
      is refused.
    - `mean` takes the mean of the patches, without the class and register tokens.
    - `projection` takes CLIP's image embedding, as `get_image_features` gives it.

    **Images go through the model's own preprocessing, which may crop them.** DINOv2 and
    `microsoft/resnet-50` keep the central 224 of 256 pixels each way. That drops 23% of the image,
    and can hide an object near the edge. Grey images are repeated for a model with three channels,
    and colour images become grey for a model with one. A masked autoencoder sees all its patches.

    An `AutoencoderKL` from diffusers gets the images at their own size. Its code is the posterior
    mean, flattened and without `scaling_factor`, and `pool: mean` averages that over the positions.
    """

    needs_images = True

    class Settings(EncoderSettings):
        source: str
        """The model's name on huggingface.co, or a folder that holds it."""
        revision: str | None = None
        """A branch, tag or commit. The run stores the commit that it used, or a hash of the folder.
        """
        subfolder: str = Field("", exclude_if=lambda name: not name)
        """The model's folder within the source, such as `vae` in a diffusion pipeline."""
        pool: Literal["auto", "cls", "mean", "projection"] = "auto"
        """How the model's output becomes one vector for each image."""
        leading_tokens: NonNegativeInt | None = Field(None, exclude_if=lambda n: n is None)
        """How many class and register tokens come before the patches. An error message asks for
        this if disbench does not know the model's family.
        """
        batch_size: PositiveInt = Field(_BATCH, exclude_if=lambda size: size == _BATCH)
        """The number of images that are encoded at once."""

    @classmethod
    def examine(cls, settings: Any, setup: Setup, folder: Path) -> Examined:
        need_extra("transformers", "pretrained", "the model `pretrained`")
        place = (folder / user_path(settings.source)).resolve()
        home = place if place.is_dir() else None
        try:
            if home and settings.revision:
                raise ValueError("a folder has no revisions, so leave `revision` out")
            config = _config_file(settings, home)
        except Exception as error:
            nor = "" if home else f", and there is no folder {place}"
            raise ValueError(f"cannot use {settings.source} ({first_line(error)}){nor}") from error
        if home:
            found = {"source": home.name, "revision": _folder_hash(config.parent)}
        else:
            found = {"revision": config.parents[len(Path(settings.subfolder).parts)].name}
        complete = settings.model_copy(update=found)
        probe = torch.rand(1, *setup.image_shape, generator=torch.Generator().manual_seed(0))
        try:
            # This downloads the weights, which workers then find without a network.
            model = cls(complete, setup, home)
            codes = model.encode(probe).mean
            # A model keeps its first version, and so its ids, if that gave the same features.
            same = cls is not Pretrained or model.is_vae or codes.equal(model._first_codes(probe))
        except Exception as error:
            raise ValueError(f"cannot use {settings.source} ({first_line(error)})") from error
        return Examined(complete, home=home, rises=0 if same else 1)

    def __init__(self, settings: Any, setup: Setup, home: Path | None = None) -> None:
        super().__init__(settings, setup)
        if home and _folder_hash(home / settings.subfolder) != settings.revision:
            raise ValueError(f"the files in {home} are gone, or changed after this run was planned")
        self.batch_size = settings.batch_size
        config = json.loads(_config_file(settings, home).read_bytes())
        self.is_vae = "_diffusers_version" in config
        load = self._load_diffusers if self.is_vae else self._load_transformers
        if home:
            self.channels = load(config, home / settings.subfolder)
        else:
            at = {"revision": settings.revision, "subfolder": settings.subfolder}
            self.channels = load(config, settings.source, **at)
        if not {self.channels, given := setup.image_shape[-1]} <= {1, 3}:
            raise ValueError(
                f"it takes {self.channels} channels and the data has {given}: each must be 1 or 3"
            )

    def _load_transformers(self, config: dict[str, Any], source: str | Path, **at: Any) -> int:
        """Returns the number of channels that it takes."""
        from transformers import AutoImageProcessor, AutoModel, logging

        options = dict(at)
        if timm := config.get("pretrained_cfg"):
            need_extra("timm", "pretrained", "a timm model")
            # timm saves `num_classes` among these, and transformers passes it a second time.
            options["model_args"] = dict(config.get("model_args") or {})
            options["model_args"].pop("num_classes", None)
        logging.disable_progress_bar()
        logging.set_verbosity_error()  # what it would warn of is checked below
        model, loading = AutoModel.from_pretrained(
            source, output_loading_info=True, dtype=torch.float32, **options
        )
        _require_none([name for name in loading["missing_keys"] if "pooler" not in name])
        self.trained_pooler = not loading["missing_keys"]
        self.network = getattr(model, "vision_model", model).eval()
        self.layout = Layout.of(model)
        if self.settings.leading_tokens is not None:
            self.layout = self.layout._replace(leading=self.settings.leading_tokens)
        if self.layout.family == "vit_mae":
            self.network.config.mask_ratio = 0.0
        if self.settings.pool == "projection":
            if not hasattr(model, "visual_projection"):
                raise ValueError("`pool: projection` needs a whole CLIP, with its text model")
            self.projection = model.visual_projection
        # Left to choose, it would resize with torchvision where that is installed, to other pixels.
        self.processor = AutoImageProcessor.from_pretrained(source, backend="pil", **at)
        self.processor.do_convert_rgb = False
        return timm["input_size"][0] if timm else getattr(self.network.config, "num_channels", 3)

    def _load_diffusers(self, config: dict[str, Any], source: str | Path, **at: Any) -> int:
        if (kind := config.get("_class_name")) != "AutoencoderKL":
            raise ValueError(f"of diffusers' models only AutoencoderKL is read, and not {kind}")
        if self.settings.pool not in ("auto", "mean"):
            raise ValueError(f"a VAE takes `pool: auto` or `mean`, not `{self.settings.pool}`")
        need_extra("diffusers", "pretrained", "a diffusers VAE")
        from diffusers import AutoencoderKL

        self.network, loading = AutoencoderKL.from_pretrained(
            source, output_loading_info=True, low_cpu_mem_usage=False, **at
        )
        _require_none(loading["missing_keys"])
        return self.network.config.in_channels

    @torch.no_grad()
    def encode(self, images: Tensor) -> Codes:
        pool = self.settings.pool
        if self.is_vae:
            pixels = 2 * _with_channels(images, self.channels).permute(0, 3, 1, 2) - 1
            posterior = self.network.encode(pixels.to(self.anchor.device)).latent_dist
            if pool == "mean":
                return Codes(posterior.mean.mean((2, 3)))
            return Codes(posterior.mean.flatten(1), posterior.logvar.flatten(1))
        output = self._output(images)
        if pool == "projection":
            return Codes(self.projection(output["pooler_output"]))
        return Codes(pooled(output, pool, self.layout, self.trained_pooler))

    @torch.no_grad()
    def _first_codes(self, images: Tensor) -> Tensor:
        return first_pooled(self._output(images), self.settings.pool, self.trained_pooler)

    def _output(self, images: Tensor) -> dict[str, Any]:
        from PIL import Image

        pixels = (255 * _with_channels(images, self.channels)).round().byte().squeeze(3)
        pictures = [Image.fromarray(picture) for picture in pixels.cpu().numpy()]
        given = self.processor(images=pictures, return_tensors="pt").to(self.anchor.device)
        if self.layout.family == "siglip2":  # which pads its patches, alike in all images
            output = dict(self.network(**given))
            real = given["pixel_attention_mask"][0].bool()
            return output | {"last_hidden_state": output["last_hidden_state"][:, real]}
        inputs = {"pixel_values": given["pixel_values"]}
        if self.layout.family == "vit_mae":  # which shuffles its patches by this noise
            order = torch.arange(self.network.embeddings.patch_embeddings.num_patches)
            inputs["noise"] = order.to(self.anchor).expand(len(images), -1)
        return dict(self.network(**inputs))


class FirstPretrained(Pretrained):
    """For the runs that stored version 1."""

    def encode(self, images: Tensor) -> Codes:
        return super().encode(images) if self.is_vae else Codes(self._first_codes(images))


def _with_channels(images: Tensor, channels: int) -> Tensor:
    """Grey is repeated, and colour becomes its luma (ITU-R BT.601)."""
    if images.shape[-1] > channels:
        return images @ images.new_tensor([[0.299], [0.587], [0.114]])
    return images.expand(-1, -1, -1, channels)


def _require_none(missing: list[str]) -> None:
    if missing:
        raise ValueError(f"its checkpoint lacks {listed(sorted(missing), 3)}")


def _config_file(settings: Any, home: Path | None) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    name = Path(settings.subfolder, "config.json").as_posix()
    absent = ValueError(f"it has no {name}. If the model is in a folder of it, set `subfolder`")
    if home:
        if not (home / name).is_file():
            raise absent
        return home / name
    try:
        return Path(hf_hub_download(settings.source, name, revision=settings.revision))
    except RemoteEntryNotFoundError:
        raise absent from None


def _folder_hash(folder: Path) -> str:
    files = (f for f in folder.glob("*") if f.suffix in (".json", ".safetensors", ".bin"))
    return digest({file.name: file_hash(file) for file in files})
