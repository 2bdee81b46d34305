"""`pretrained` on a tiny model of each family, against the features of the model's own library."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers as hf
from PIL import Image

import disbench
from disbench.models.encoders import Pretrained
from disbench.models.method import Setup
from disbench.models.networks import Architecture
from disbench.models.versions import stored_encoder

PIXELS = np.random.default_rng(0).integers(256, size=(3, 20, 20, 3), dtype=np.uint8)
PICTURES = [Image.fromarray(pixels) for pixels in PIXELS]
TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
VIT = TEXT | {"image_size": 16, "patch_size": 8}  # four patches
WORDS = TEXT | {"vocab_size": 4, "bos_token_id": 0, "eos_token_id": 1}
BOTH = {"vision_config": VIT, "text_config": WORDS}
SWIN = {"image_size": 16, "patch_size": 4, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1]}
SWIN |= {"window_size": 2}
HIERA = {"image_size": [16, 16], "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1]}
HIERA |= {"masked_unit_size": [2, 2], "num_query_pool": 1, "masked_unit_attention": [True, False]}
STAGES = {"hidden_sizes": [4, 8], "depths": [1, 1]}
REGISTERS = VIT | {"num_register_tokens": 3}
NO_POOLER = {"add_pooling_layer": False}
HALVES = {"down": "DownEncoder", "up": "UpDecoder"}

# model type, config, options of the model, what `auto` gives, whether it has a class token
FAMILIES = {
    "vit": ("vit", VIT, {}, "pooler", True),
    "vit classifier": ("vit", VIT, NO_POOLER, "cls", True),
    "deit": ("deit", VIT, NO_POOLER, "cls", True),
    "beit": ("beit", VIT, {}, "pooler", True),
    "data2vec": ("data2vec-vision", VIT, NO_POOLER, "cls", True),
    "dinov2": ("dinov2", VIT, {}, "pooler", True),
    "dinov2 with registers": ("dinov2_with_registers", REGISTERS, {}, "pooler", True),
    "dinov3": ("dinov3_vit", REGISTERS, {}, "pooler", True),
    "mae": ("vit_mae", VIT, {}, "cls", True),
    "msn": ("vit_msn", VIT, {}, "cls", True),
    "clip": ("clip", BOTH, {}, "pooler", True),
    "clip's vision half": ("clip_vision_model", VIT, {}, "pooler", True),
    "ijepa": ("ijepa", VIT, NO_POOLER, "mean", False),
    "ijepa with a pooler": ("ijepa", VIT, {"add_pooling_layer": True}, "mean", False),
    "siglip": ("siglip", BOTH, {}, "pooler", False),
    "headless siglip": ("siglip_vision_model", VIT | {"vision_use_head": False}, {}, "mean", False),
    "aimv2": ("aimv2_vision_model", VIT | {"use_head": False}, {}, "mean", False),
    "swin": ("swin", SWIN, {}, "pooler", False),
    "swinv2": ("swinv2", SWIN, {}, "pooler", False),
    "hiera": ("hiera", HIERA | {"mask_ratio": 0.6}, {}, "pooler", False),
    "hiera's autoencoder": ("hiera", HIERA, NO_POOLER, "mean", False),
    "resnet": ("resnet", STAGES | {"embedding_size": 4}, {}, "pooler", False),
    "convnext": ("convnext", STAGES | {"num_stages": 2}, {}, "pooler", False),
}


def randomised(network):
    """Tokens that start at zero, and weights that start small, would hide a wrong choice."""
    generator = torch.Generator().manual_seed(0)
    for weight in network.parameters():
        weight.data = torch.randn(weight.shape, generator=generator) / 3
    return network.eval()


def saved(folder, kind, config, options=None, processor=None):
    network = hf.AutoModel.from_config(hf.AutoConfig.for_model(kind, **config), **options or {})
    size = {"height": 16, "width": 16}
    processor = processor or hf.ViTImageProcessorPil(size=size, image_mean=[0.1, 0.2, 0.3])
    for part in randomised(network), processor:
        part.save_pretrained(folder)
    return network, processor


def ours(folder, pixels=PIXELS, **settings):
    """As a worker builds it, from what planning found."""
    setup = Setup(Architecture(), pixels.shape[1:], (), (), 1, 1, 1)
    given = Pretrained.Settings(**{"source": str(folder)} | settings)
    found = Pretrained.examine(given, setup, folder)
    version = Pretrained.version + found.rises
    codes = stored_encoder(Pretrained, version)(found.settings, setup, found.home).encode(pixels)
    return SimpleNamespace(**codes._asdict(), version=version, settings=found.settings)


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_its_librarys_features(tmp_path, family):
    kind, config, options, auto, has_class = FAMILIES[family]
    network, processor = saved(tmp_path, kind, config, options)
    if kind == "vit_mae":
        network.config.mask_ratio = 0.0
    output = getattr(network, "vision_model", network)(**processor(PICTURES, return_tensors="pt"))
    states = output.last_hidden_state
    expected = {"mean": states.mean((2, 3)) if states.ndim == 4 else states[:, -4:].mean(1)}
    expected["cls"] = states[:, 0]
    expected["auto"] = output.pooler_output.flatten(1) if auto == "pooler" else expected[auto]
    # Version 1 averaged all tokens, and took the first where there was no pooled output.
    versions = {"auto": 1 + (auto == "mean"), "mean": 1 + has_class, "cls": 1}
    for pool in ["auto", "mean", "cls"] if has_class else ["auto", "mean"]:
        found = ours(tmp_path, pool=pool)
        assert_close(found.mean, expected[pool])
        assert found.version == versions[pool]
    if not has_class:
        with pytest.raises(ValueError, match="has no class token: set `pool: mean`"):
            ours(tmp_path, pool="cls")


def test_a_masked_autoencoder_gives_the_same_bits_each_time(tmp_path):
    saved(tmp_path, "vit_mae", VIT | {"patch_size": 2})
    assert ours(tmp_path, pool="mean").mean.equal(ours(tmp_path, pool="mean").mean)


def test_clips_projection_is_its_image_embedding(tmp_path):
    network, processor = saved(tmp_path, "clip", BOTH | {"projection_dim": 5})
    output = network.get_image_features(**processor(PICTURES, return_tensors="pt"))
    assert_close(ours(tmp_path, pool="projection").mean, output.pooler_output)
    saved(tmp_path, "vit", VIT)
    with pytest.raises(ValueError, match="needs a whole CLIP"):
        ours(tmp_path, pool="projection")


def test_siglip2s_padding_is_no_patch(tmp_path):
    processor = hf.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=6)
    config = TEXT | {"patch_size": 8, "num_patches": 4}
    network, _ = saved(tmp_path, "siglip2_vision_model", config, processor=processor)
    output = network(**processor(PICTURES, return_tensors="pt"))
    assert_close(ours(tmp_path).mean, output.pooler_output)
    assert_close(ours(tmp_path, pool="mean").mean, output.last_hidden_state[:, :4].mean(1))


def test_an_unknown_familys_tokens_are_not_guessed(tmp_path):
    network, processor = saved(tmp_path, "pixio", VIT | {"n_cls_tokens": 3})
    output = network(**processor(PICTURES, return_tensors="pt"))
    assert_close(ours(tmp_path).mean, output.pooler_output)
    with pytest.raises(ValueError, match="tokens of pixio are patches: set `leading_tokens`"):
        ours(tmp_path, pool="mean")
    found = ours(tmp_path, pool="mean", leading_tokens=3)
    assert_close(found.mean, output.last_hidden_state[:, -4:].mean(1))
    with pytest.raises(ValueError, match="only 7 tokens"):
        ours(tmp_path, pool="mean", leading_tokens=7)


def test_a_one_channel_model_takes_grey_and_colour(tmp_path):
    grey = {"image_mean": [0.3], "image_std": [0.2], "do_convert_rgb": True}
    processor = hf.ViTImageProcessorPil(size={"height": 16, "width": 16}, **grey)
    network, _ = saved(tmp_path, "vit", VIT | {"num_channels": 1}, processor=processor)
    pixels = np.stack([picture.convert("L") for picture in PICTURES])[..., None]
    inputs = processor(list(pixels), do_convert_rgb=False, return_tensors="pt")
    assert_close(ours(tmp_path, pixels).mean, network(**inputs).pooler_output)
    torch.testing.assert_close(ours(tmp_path).mean, ours(tmp_path, pixels).mean, atol=1e-2, rtol=0)
    with pytest.raises(ValueError, match="the data has 2"):
        ours(tmp_path, PIXELS[..., :2])


def test_the_pixels_are_pillows_whatever_is_installed(tmp_path):
    pytest.importorskip("torchvision")
    processor = hf.BitImageProcessorPil(size={"shortest_edge": 37}, crop_size=16)
    network, _ = saved(tmp_path, "dinov2", VIT, processor=processor)
    expected = network(**processor(PICTURES, return_tensors="pt")).pooler_output
    assert_close(ours(tmp_path).mean, expected)


def test_what_cannot_be_read_is_named(tmp_path):
    saved(tmp_path / "part", "vit", VIT)
    with pytest.raises(ValueError, match=r"has no config\.json.*set `subfolder`"):
        ours(tmp_path)
    assert ours(tmp_path, subfolder="part").mean.equal(ours(tmp_path / "part").mean)
    weights = safetensors.torch.load_file(path := tmp_path / "part" / "model.safetensors")
    safetensors.torch.save_file({k: v.clone() for k, v in weights.items() if "cls" not in k}, path)
    with pytest.raises(ValueError, match=r"lacks embeddings\.cls_token"):
        ours(tmp_path / "part")
    unet = {"_class_name": "UNet2DModel", "_diffusers_version": "0.30.0"}
    (tmp_path / "config.json").write_text(json.dumps(unet))
    with pytest.raises(ValueError, match="only AutoencoderKL is read, and not UNet2DModel"):
        ours(tmp_path)


def test_runs_whose_features_changed_are_old_and_the_others_stand(project, monkeypatch):
    saved(project.path / "dino", "dinov2", VIT)
    saved(project.path / "jepa", "ijepa", VIT, NO_POOLER)
    models = [{"name": "pretrained", "source": "dino", "pool": ["auto", "mean"]}]
    project.write(models=[*models, {"name": "pretrained", "source": "jepa"}], metrics=["mig"])
    with monkeypatch.context() as then:
        examine = Pretrained.examine
        then.setattr(Pretrained, "examine", lambda *given: examine(*given)._replace(rises=0))
        project.run()
    assert "2 to train, 1 done" in project.run()
    rows = disbench.load_results(project.db)
    stale = rows[~rows.current_code]
    assert sorted(stale.source + " " + stale.pool) == ["dino mean", "jepa auto"]
    assert set(stale.version) == {1} and "(old)" in project.here("report")
    old, new = (
        disbench.load_model(run_id, project.db)
        for run_id in rows.query("source == 'jepa'").sort_values("version").run_id
    )
    pixels = PIXELS[:, :8, :8, :1]
    inputs = old.processor(list(pixels.repeat(3, axis=3)), return_tensors="pt")
    states = old.network(**inputs).last_hidden_state
    assert_close(old.encode(pixels).mean, states[:, 0])
    assert_close(new.encode(pixels).mean, states.mean(1))


@pytest.mark.parametrize("channels", [1, 3])
def test_a_diffusers_vae_gives_its_posterior(tmp_path, channels):
    diffusers = pytest.importorskip("diffusers")
    from diffusers.image_processor import VaeImageProcessor

    blocks = {f"{w}_block_types": [f"{n}Block2D"] * 2 for w, n in HALVES.items()}
    sizes = {"block_out_channels": [4, 4], "norm_num_groups": 2, "latent_channels": 2}
    vae = randomised(diffusers.AutoencoderKL(channels, channels, **blocks, **sizes))
    vae.save_pretrained(tmp_path / "vae")
    pixels = PIXELS[..., :channels]
    pictures = [Image.fromarray(picture.squeeze()) for picture in pixels]
    posterior = vae.encode(VaeImageProcessor(vae_scale_factor=2).preprocess(pictures)).latent_dist
    found = ours(tmp_path, pixels, subfolder="vae")
    assert_close(found.mean, posterior.mode().flatten(1))
    assert_close(found.logvar, posterior.logvar.flatten(1))
    assert_close(ours(tmp_path / "vae", pixels, pool="mean").mean, posterior.mode().mean((2, 3)))
    with pytest.raises(ValueError, match="a VAE takes"):
        ours(tmp_path / "vae", pool="cls")


def timms_input(timm, network, pictures):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return torch.stack([transform(picture) for picture in pictures])


TIMM_VIT = {"img_size": 32, "embed_dim": 8, "depth": 1, "num_heads": 1}  # four patches
TIMM_SWIN = {"img_size": 32, "embed_dim": 4, "depths": [1, 1], "num_heads": [1, 1]}
TIMM = {
    "vit": ("vit_tiny_patch16_224", TIMM_VIT | {"reg_tokens": 2}),
    "registers alone": (
        "vit_tiny_patch16_224",
        TIMM_VIT | {"reg_tokens": 2, "class_token": False, "global_pool": "avg"},
    ),
    "swin": ("swin_tiny_patch4_window7_224", TIMM_SWIN | {"window_size": 4}),
    "grey resnet": ("test_resnet", {"in_chans": 1}),
}


@pytest.mark.parametrize("family", TIMM)
def test_a_timm_model_gives_timms_features(tmp_path, family):
    timm = pytest.importorskip("timm")
    name, arguments = TIMM[family]
    channels = arguments.get("in_chans", 3)
    data = {"input_size": (channels, 32, 32), "mean": [0.4] * channels, "std": [0.3] * channels}
    network = randomised(timm.create_model(name, num_classes=0, **arguments))
    network.pretrained_cfg |= data
    timm.models.save_for_hf(network, tmp_path, model_args=arguments, safe_serialization=True)
    pixels = PIXELS[..., :channels]
    inputs = timms_input(timm, network, [Image.fromarray(picture.squeeze()) for picture in pixels])
    assert_close(ours(tmp_path, pixels).mean, network(inputs))
    states = network.forward_features(inputs)
    mean = states[:, -4:].mean(1) if states.ndim == 3 else network(inputs)
    assert_close(ours(tmp_path, pixels, pool="mean").mean, mean)
    if family == "vit":
        assert_close(ours(tmp_path, pool="cls").mean, states[:, 0])
    else:
        with pytest.raises(ValueError, match="has no class token"):
            ours(tmp_path, pixels, pool="cls")


@pytest.mark.slow
def test_a_real_timm_checkpoint_gives_timms_features(tmp_path):
    """It downloads 47 MB."""
    timm = pytest.importorskip("timm")
    source = "timm/resnet18.a1_in1k"
    network = timm.create_model(f"hf-hub:{source}", pretrained=True, num_classes=0).eval()
    found = ours(tmp_path, source=source)
    assert_close(found.mean, network(timms_input(timm, network, PICTURES)))
    assert len(found.settings.revision) == 40
