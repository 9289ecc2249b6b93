"""The frozen image encoders of the semantic feature extractor, run straight from their published weights."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from tagrover.errors import InputError
from tagrover.learning.device import best_device, fast_dtype

FEATURES = 512
Weights = dict[str, Tensor]


def _clip(weights: Weights, images: Tensor) -> Tensor:
    """ViT-B/32 (Radford et al. 2021). For images of other than 224 px, the position embeddings are interpolated."""

    def norm(x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, (768,), weights[f"{name}.weight"], weights[f"{name}.bias"])

    def linear(x: Tensor, name: str) -> Tensor:
        return functional.linear(x, weights[f"{name}weight"], weights[f"{name}bias"])

    side, places = images.shape[-1] // 32, weights["positional_embedding"]
    patches = images.reshape(-1, 3, side, 32, side, 32).permute(0, 2, 4, 1, 3, 5).reshape(len(images), side**2, -1)
    grid = functional.interpolate(places[1:].T.reshape(1, -1, 7, 7).float(), side, mode="bicubic").flatten(2).mT
    tokens = functional.linear(patches, weights["conv1.weight"].flatten(1)) + grid.to(places.dtype)
    x = norm(torch.cat([(weights["class_embedding"] + places[0]).expand(len(images), 1, -1), tokens], 1), "ln_pre")
    for block in (f"transformer.resblocks.{number}" for number in range(12)):
        heads = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.in_proj_").unflatten(2, (3, 12, 64))
        attended = functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
        x = x + linear(attended.transpose(1, 2).flatten(2), f"{block}.attn.out_proj.")
        hidden = linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc.")
        x = x + linear(hidden * torch.sigmoid(1.702 * hidden), f"{block}.mlp.c_proj.")  # QuickGELU
    return norm(x[:, 0], "ln_post") @ weights["proj"]


def _resnet(weights: Weights, images: Tensor) -> Tensor:
    """ResNet-18 (He et al. 2016), up to its pooling."""

    def convolve(x: Tensor, name: str, stride: int = 1) -> Tensor:
        kernel = weights[f"{name}.convolution.weight"]
        keys = "running_mean", "running_var", "weight", "bias"
        mean, variance, scale, shift = (weights[f"{name}.normalization.{key}"] for key in keys)
        x = torch.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        return functional.batch_norm(x, mean, variance, scale, shift)

    images = images.contiguous(memory_format=torch.channels_last)
    x = functional.max_pool2d(convolve(images, "embedder.embedder", 2).relu(), 3, 2, 1)
    for stage, layer in np.ndindex(4, 2):
        block, stride = f"encoder.stages.{stage}.layers.{layer}", 2 if stage and not layer else 1
        shortcut = convolve(x, f"{block}.shortcut", stride) if stride > 1 else x
        x = (shortcut + convolve(convolve(x, f"{block}.layer.0", stride).relu(), f"{block}.layer.1")).relu()
    return x.mean((2, 3))


class Pretrained(NamedTuple):
    repository: str
    file: str
    prefix: str  # of the names of the weights
    forward: Callable[[Weights, Tensor], Tensor]
    mean: tuple[float, ...]
    deviation: tuple[float, ...]


PRETRAINED = {
    "clip": Pretrained(
        *("timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors", "visual.", _clip),
        mean=(0.48145466, 0.4578275, 0.40821073),
        deviation=(0.26862954, 0.26130258, 0.27577711),
    ),
    "resnet18": Pretrained(
        *("microsoft/resnet-18", "model.safetensors", "resnet.", _resnet),
        mean=(0.485, 0.456, 0.406),
        deviation=(0.229, 0.224, 0.225),
    ),
}


class Encoder:
    """Turns grey pictures of shape (..., pixels, pixels) into features of shape (..., FEATURES)."""

    def __init__(self, name: str, folder: Path | None = None, dtype: torch.dtype | None = None) -> None:
        self._model, self._device = PRETRAINED[name], best_device()
        self._dtype, self.path = dtype or fast_dtype(self._device), find_weights(name, folder)
        try:
            with safe_open(self.path, "pt") as file:
                self._weights = {
                    key.removeprefix(self._model.prefix): file.get_tensor(key).to(self._device, self._dtype)
                    for key in file.offset_keys()
                    if key.startswith(self._model.prefix)
                }
            self(np.zeros((1, 32, 32), np.uint8))
        except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            remedy = 'use fewer --workers, or hide the GPU with CUDA_VISIBLE_DEVICES=""'
            raise InputError(f"the GPU cannot run the encoder ({cause}); {remedy}") from None
        except (SafetensorError, KeyError, RuntimeError):
            raise InputError(f"is damaged, or not the weights of {self._model.repository}", self.path) from None

    @torch.no_grad()
    def __call__(self, pictures: np.ndarray) -> Tensor:
        grey = torch.tensor(pictures, device=self._device).reshape(-1, 1, *pictures.shape[-2:]) / 255
        mean, deviation = grey.new_tensor([self._model.mean, self._model.deviation])[..., None, None]
        features = self._model.forward(self._weights, ((grey - mean) / deviation).to(self._dtype))
        return features.float().reshape(*pictures.shape[:-2], FEATURES)


@cache
def load_encoder(name: str, folder: Path | None = None) -> Encoder:
    """One copy for each process."""
    return Encoder(name, folder)


def find_weights(name: str, folder: Path | None = None) -> Path:
    """In `folder`, else in Hugging Face's cache, else downloaded to it."""
    model = PRETRAINED[name]
    if folder is not None:
        if not (folder / model.file).is_file():
            raise InputError(f"has no {model.file}; copy it there from {model.repository} on Hugging Face", folder)
        return folder / model.file
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(model.repository, model.file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(model.repository, model.file))
    except OSError:
        cause = f"cannot download {model.file} of {model.repository} from Hugging Face"
        raise InputError(f"{cause}; name a folder that holds it as `encoder_folder` under [learning]") from None
