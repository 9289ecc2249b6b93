"""The real weights, against Hugging Face's own implementations."""

import numpy as np
import pytest

from tagrover.errors import InputError

torch = pytest.importorskip("torch")
from safetensors.torch import load_file  # noqa: E402

from tagrover.learning.paper.encoders import Encoder, find_weights, load_encoder  # noqa: E402

_RENAMED = {
    "transformer.resblocks": "encoder.layers",
    "class_embedding": "embeddings.class_embedding",
    "conv1": "embeddings.patch_embedding",
    "positional_embedding": "embeddings.position_embedding.weight",
    "ln_pre": "pre_layrnorm",
    "ln_post": "post_layernorm",
    "ln_": "layer_norm",
    "attn": "self_attn",
    "c_fc": "fc1",
    "c_proj": "fc2",
}


def pictures(pixels):
    blocks = np.random.default_rng(0).choice([0, 128, 191, 255], (2, pixels // 8, pixels // 8))
    return blocks.repeat(8, 1).repeat(8, 2).astype(np.uint8)


def normalized(grey, mean, deviation):
    return (torch.tensor(grey)[:, None] / 255 - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(deviation).view(
        3, 1, 1
    )


def reference_clip():
    from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

    weights = {name[7:]: value for name, value in load_file(find_weights("clip")).items() if name.startswith("visual.")}
    state = {"visual_projection.weight": weights.pop("proj").T}
    for name, value in weights.items():
        for old, new in _RENAMED.items():
            name = name.replace(old, new)
        parts = {
            name.replace("in_proj_", f"{kind}_proj."): part for kind, part in zip("qkv", value.chunk(3), strict=True)
        }
        state |= {f"vision_model.{key}": part for key, part in (parts if "in_proj" in name else {name: value}).items()}
    return CLIPVisionModelWithProjection.from_pretrained(None, config=CLIPVisionConfig(), state_dict=state).eval()


@torch.no_grad()
def test_clip_equals_the_reference_at_both_presets_sizes():
    from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

    ours, theirs = Encoder("clip", dtype=torch.float32), reference_clip()
    for pixels in 224, 64:
        images = normalized(pictures(pixels), OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
        expected = theirs(images, interpolate_pos_encoding=True).image_embeds
        torch.testing.assert_close(ours(pictures(pixels)).cpu(), expected, atol=2e-3, rtol=0)
    quick = load_encoder("clip")(pictures(64)).cpu()
    assert torch.cosine_similarity(quick[0] - quick[1], expected[0] - expected[1], dim=0) > 0.99


@torch.no_grad()
def test_resnet_equals_the_reference_and_loads_from_a_folder():
    from transformers import ResNetModel
    from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    theirs = ResNetModel.from_pretrained("microsoft/resnet-18").eval()
    expected = theirs(normalized(pictures(64), IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)).pooler_output.flatten(1)
    ours = Encoder("resnet18", find_weights("resnet18").parent, torch.float32)
    torch.testing.assert_close(ours(pictures(64)).cpu(), expected, atol=2e-3, rtol=0)


def test_a_folder_without_the_right_weights_is_named(tmp_path):
    with pytest.raises(InputError, match=r"has no open_clip_model\.safetensors"):
        Encoder("clip", tmp_path)
    (tmp_path / "open_clip_model.safetensors").symlink_to(find_weights("resnet18"))
    with pytest.raises(InputError, match="not the weights of timm/"):
        Encoder("clip", tmp_path)


@pytest.mark.parametrize("fault", [torch.OutOfMemoryError, torch.AcceleratorError])
def test_a_failing_gpu_is_not_blamed_on_the_weights(fault, monkeypatch):
    def fail(*_):
        raise fault("CUDA out of memory. Tried to allocate 20 MiB.\nSee the manual")

    monkeypatch.setattr(Encoder, "__call__", fail)
    with pytest.raises(InputError, match=r"^the GPU cannot run the encoder \(CUDA out of memory\); use fewer"):
        Encoder("resnet18")
