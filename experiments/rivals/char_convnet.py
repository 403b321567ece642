"""Zhang and LeCun's character ConvNet (2015).

Theirs trains by momentum for days. In minutes, Adam and batch normalisation get much further. The
latter is a fixed scale and shift once trained, which the paper's convolutions could hold.
"""

import math
import string

import torch
from torch import Tensor, nn

from rivals.neural import Neural
from rivals.thesaurus import Thesaurus

LARGE = {"maps": 1024, "units": 2048}

_ALPHABET = string.ascii_lowercase + string.digits + string.punctuation + "\n"
_NUMBERS = {character: number for number, character in enumerate(_ALPHABET, 1)}  # 0: all zeros
# The last convolution gives 34 frames. Frame j sees 123 characters, from character 27 j on.
FRAMES, _STRIDE, _REACH = 34, 27, 123
_LENGTH = (FRAMES - 1) * _STRIDE + _REACH  # 1,014


class Network(nn.Module):
    def __init__(self, maps: int, units: int, classes: int) -> None:
        super().__init__()
        self.convolutions, depth = nn.Sequential(), len(_ALPHABET)
        for layer, width in enumerate((7, 7, 3, 3, 3, 3), 1):
            self.convolutions.append(nn.Conv1d(depth, maps, width))
            if layer in (1, 2, 6):
                self.convolutions.append(nn.MaxPool1d(3))
            self.convolutions.extend([nn.BatchNorm1d(maps), nn.ReLU()])
            depth = maps
        self.dense = nn.Sequential(
            *(nn.Flatten(), nn.Linear(FRAMES * maps, units), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(units, units), nn.ReLU(), nn.Dropout(0.5), nn.Linear(units, classes)),
        )

    def forward(self, texts: list[list[int]], frames: int | None = None) -> Tensor:
        # Frames that see only padding are all alike, so one is computed: half the time, exactly.
        frames = frames or min(math.ceil(max(map(len, texts)) / _STRIDE) + 1, FRAMES)
        length = (frames - 1) * _STRIDE + _REACH
        numbers = torch.tensor([text + [0] * (length - len(text)) for text in texts])
        one_hot = nn.functional.one_hot(numbers, len(_ALPHABET) + 1)[:, :, 1:]
        maps = self.convolutions(one_hot.transpose(1, 2).float())  # (texts, maps, frames)
        return self.dense(nn.functional.pad(maps, (0, FRAMES - frames), mode="replicate"))


class CharConvNet(Neural):
    maps, units = 256, 1024  # the small network
    thesaurus: Thesaurus | None = None
    epochs, checks_an_epoch, learning_rate = 30, 1, 1e-3

    def build(self, texts: list[str], classes: int) -> nn.Module:
        return Network(self.maps, self.units, classes)

    def encode(self, text: str) -> list[int]:
        """Backwards, as the paper reads it."""
        return [_NUMBERS.get(character, 0) for character in text.lower()[::-1][:_LENGTH]]

    def group(self, item: list[int]) -> int:
        return len(item) // (4 * _STRIDE)

    def varied(self, text: str) -> str:
        return self.thesaurus.reworded(text) if self.thesaurus else text

    def optimizer(self) -> torch.optim.Optimizer:
        first, *others = self.network.convolutions.parameters()
        groups = [
            {"params": [first], "lr": 3 * self.learning_rate},  # its inputs are sparse
            {"params": others},
            {"params": self.network.dense.parameters(), "lr": self.learning_rate / 5},
        ]
        return torch.optim.Adam(groups, self.learning_rate, fused=True)

    def rate_share(self, progress: float) -> float:
        return min(progress / 0.05, (1 - progress) / 0.95)
