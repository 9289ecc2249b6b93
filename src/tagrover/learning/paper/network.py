"""The trained part of CMRM (Wu et al., sections III-B and III-C), its ablations, and the RIRL baseline."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from tagrover.learning.paper.encoders import FEATURES
from tagrover.learning.paper.observer import RAW_SIZE
from tagrover.learning.settings import LOCAL_GRID, ModelSettings
from tagrover.learning.weights import Trained

_RIRL_HIDDEN = 128


class Attention(nn.Module):
    """Equation 2, with several heads. At these sizes it trains twice as fast as the fused call."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.query, self.key_value, self.out = (nn.Linear(width, n * width) for n in (1, 2, 1))

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        normed = self.norm(tokens)
        query = self.query(normed).unflatten(2, (self.heads, -1)).transpose(1, 2)
        pairs = self.key_value(normed if context is None else context)
        key, value = pairs.unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (query @ key.mT / math.sqrt(key.shape[-1])).softmax(-1)
        return tokens + self.out((weights @ value).transpose(1, 2).flatten(2))


class Layer(nn.Module):
    """Attention, to a context or else to the tokens themselves, and then a feed-forward network."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        width, hidden = settings.width, settings.hidden
        self.attention = Attention(width, settings.heads)
        self.forward_net = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )

    def forward(self, tokens: Tensor, context: Tensor | None = None) -> Tensor:
        tokens = self.attention(tokens, context)
        return tokens + self.forward_net(tokens)


class Reasoner(nn.Module):
    """From both maps' features at T steps to the abstract action: equations 1 and 3."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        # The features of unrelated maps have a cosine of 0.95 until they are standardized.
        self.register_buffer("mean", torch.zeros(2, FEATURES))
        self.register_buffer("deviation", torch.ones(2, FEATURES))
        self.project = nn.Linear(FEATURES, settings.width)
        self.space = nn.Parameter(0.2 * torch.randn(2, settings.width))
        self.step = nn.Parameter(0.2 * torch.randn(settings.steps, 1, settings.width))
        layers = (Layer(settings) for _ in range(settings.reasoner_layers))
        self.layers = nn.Sequential(nn.Dropout(settings.dropout), *layers, nn.LayerNorm(settings.width))

    def forward(self, features: Tensor) -> Tensor:
        """(batch, T, 2, FEATURES) to (batch, 2 T, width)."""
        tokens = self.project((features - self.mean) / self.deviation) + self.space + self.step
        return self.layers(tokens.flatten(1, 2))


class LocalFeatures(nn.Module):
    """The spatial feature extractor: an FCN for each map, whose outputs are joined place by place into tokens."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        channels, patch = settings.channels, settings.pixels // LOCAL_GRID >> len(settings.channels)
        # Two groups of channels are two networks of the same shape.
        stages = [nn.Conv2d(2 * len(settings.views_m), 2 * channels[0], patch, patch, groups=2)]
        stages += [nn.Conv2d(2 * before, 2 * after, 3, 2, 1, groups=2) for before, after in pairwise(channels)]
        stages += [nn.Conv2d(2 * channels[-1], 2 * channels[-1], 1)]
        stages += [nn.Conv2d(2 * channels[-1], settings.width, 3, 2, 1)]
        for stage in stages:
            nn.init.kaiming_normal_(stage.weight)
        self.stages = nn.Sequential(*(part for stage in stages for part in (stage, nn.ReLU())))
        self.place = nn.Parameter(0.2 * torch.randn(LOCAL_GRID**2, settings.width))

    def forward(self, pictures: Tensor) -> Tensor:
        """Bytes of shape (batch, 2, views, pixels, pixels) to (batch, 16, width)."""
        marks = torch.cat([255 - pictures[:, 0], pictures[:, 1]], 1)  # free floor that was never swept is 0
        return self.stages(marks.contiguous(memory_format=torch.channels_last) / 128).flatten(2).mT + self.place


class Cmrm(nn.Module):
    """The action decoder (equation 4) over the two extractors, either of which an ablation leaves out."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.reasoner = Reasoner(settings) if settings.uses_encoder else None
        self.local = LocalFeatures(settings) if settings.uses_fcns else None
        layers = settings.decoder_layers if settings.uses_encoder else 0
        self.decoder = nn.ModuleList(Layer(settings) for _ in range(layers))
        inputs = settings.width * (LOCAL_GRID**2 if settings.uses_fcns else 2)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 2))

    def recall(self, history: Tensor) -> Tensor | None:
        return None if self.reasoner is None else self.reasoner(history)

    def forward(self, pictures: Tensor, abstract: Tensor | None) -> Tensor:
        tokens, context = (abstract, None) if self.local is None else (self.local(pictures), abstract)
        for layer in self.decoder:
            tokens = layer(tokens, context)
        assert tokens is not None
        return self.head((tokens[:, -2:] if self.local is None else tokens).flatten(1))


class Rirl(nn.Module):
    """A recurrent network on raw scans and RF observations, after the paper's baseline."""

    def __init__(self) -> None:
        super().__init__()
        self.sense = nn.Sequential(nn.Linear(RAW_SIZE, _RIRL_HIDDEN), nn.ReLU())
        self.memory = nn.GRU(_RIRL_HIDDEN, _RIRL_HIDDEN, batch_first=True)
        self.head = nn.Sequential(nn.Linear(_RIRL_HIDDEN, _RIRL_HIDDEN), nn.ReLU(), nn.Linear(_RIRL_HIDDEN, 2))

    def recall(self, history: Tensor) -> Tensor:
        return self.memory(self.sense(history))[0][:, -1]

    def forward(self, pictures: Tensor, state: Tensor) -> Tensor:
        return self.head(state)


Network = Cmrm | Rirl
"""The action is `network(pictures, network.recall(history))`. What is recalled holds until the history moves on."""


def make_network(settings: ModelSettings) -> Network:
    return Rirl() if settings.network == "rirl" else Cmrm(settings)


def restore(trained: Trained) -> Network:
    with torch.device("meta"):  # so that nothing is allocated for a policy.json that does not fit its weights
        network = make_network(trained.settings)
    weights = trained.fitting({name: tuple(each.shape) for name, each in network.state_dict().items()})
    network.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()}, assign=True)
    return network.eval()
