"""From a row of raw observation values to the floats that an encoder reads."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from drlrun.envs.observations import Observations
from drlrun.maths.distributions import IMPOSSIBLE
from drlrun.nets.normalizer import Normalizer

PIXELS_AT_ONCE = 2**21  # whose moments are taken, in float64


@dataclass(frozen=True)
class Inputs:
    """What a row of features holds: flattened (channels, height, width) images, then a vector."""

    images: tuple[tuple[int, ...], ...]
    vector: int
    memory: slice | None = None  # the columns that hold the policy's memory, if it has one

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.images)) + self.vector


class Features(nn.Module):
    """Scales images to [0, 1], and makes categories one-hot. Any memory comes last.

    If asked, it normalises each number and, unless `classic`, each channel of an image.
    """

    def __init__(self, layout: Observations, normalize: bool, memory_size: int = 0, classic: bool = False) -> None:
        super().__init__()
        self.images, self.classic = tuple(layout.of_kind("image")), classic
        normalized = self.images if normalize and not classic else ()
        self.channels = nn.ModuleList(Normalizer(part.image_shape[0], 1) for part in normalized)
        categories = layout.of_kind("categories")
        self.ranges = tuple(pair for part in categories for pair in zip(part.starts, part.counts, strict=True))
        first_number = sum(part.size for part in self.images)
        self.number_count = sum(part.size for part in layout.of_kind("numbers"))
        self.numbers = slice(first_number, first_number + self.number_count)
        self.mask_size, self.mask, self.memory_size = layout.mask_size, layout.mask, memory_size
        self.normalizer = Normalizer(self.number_count, classic=classic) if normalize and self.number_count else None
        self.frozen = False
        one_hot_size = sum(count for _, count in self.ranges)
        seen = Inputs(tuple(part.image_shape for part in self.images), self.number_count + one_hot_size)
        memory = slice(seen.size, seen.size + memory_size) if memory_size else None
        self.inputs = Inputs(seen.images, seen.vector + memory_size, memory)

    def forward(self, rows: Tensor) -> Tensor:
        images = self._images(rows)
        if self.channels:
            images = [normalizer(image) for normalizer, image in zip(self.channels, images, strict=True)]
        pieces = [image.flatten(1) for image in images]
        if self.number_count:
            numbers = rows[:, self.numbers]
            pieces.append(self.normalizer(numbers) if self.normalizer else numbers)
        for column, (start, count) in enumerate(self.ranges, start=self.numbers.stop):
            pieces.append((rows[:, column, None] == torch.arange(start, start + count, device=rows.device)).float())
        if self.memory_size:
            pieces.append(rows[:, -self.memory_size :])
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1)

    def masked(self, rows: Tensor, scores: Tensor) -> Tensor:
        """Logits or Q-values, with those of masked actions out of reach."""
        return torch.where(rows[:, self.mask] > 0, scores, IMPOSSIBLE) if self.mask_size else scores

    def observe(self, rows: Tensor) -> None:
        if self.frozen:
            return
        rows = rows.flatten(0, -2)
        if self.normalizer:
            self.normalizer.observe(rows[:, self.numbers])
        for some in rows.split(PIXELS_AT_ONCE // rows.shape[1] + 1) if self.channels else ():
            for normalizer, image in zip(self.channels, self._images(some), strict=True):
                normalizer.observe(image.transpose(1, 2).flatten(0, 1))  # type: ignore[operator]

    def refresh(self) -> None:
        for normalizer in self.modules():
            if isinstance(normalizer, Normalizer) and not self.frozen:
                normalizer.refresh()

    def follow(self, source: "Features") -> None:
        for own, new in () if self.frozen else zip(self.buffers(), source.buffers(), strict=True):
            own.copy_(new)

    def _images(self, rows: Tensor) -> list[Tensor]:
        """Each as [row, channel, pixel]."""
        images = []
        columns = rows[:, : self.numbers.start].split([part.size for part in self.images], 1) if self.images else ()
        for part, pixels in zip(self.images, columns, strict=True):
            if part.channels_last:
                pixels = pixels.unflatten(1, part.shape).movedim(-1, -3).flatten(1)
            images.append((pixels.float() / (part.pixel_max or 1)).unflatten(1, (part.image_shape[0], -1)))
        return images
