"""The normaliser of observations, the scale of rewards, and the networks' own normalisation."""

import numpy as np
import pytest
import torch
from gymnasium import spaces

from drlrun.data.tally import Tally
from drlrun.envs.observations import Observations
from drlrun.maths.noise import Noise
from drlrun.nets import features
from drlrun.nets.encoders import RMSNorm
from drlrun.nets.normalizer import Normalizer


def fitted(values, classic=False):
    normalizer = Normalizer(values.shape[1], classic=classic)
    normalizer.observe(values)
    normalizer.refresh()
    return normalizer


@pytest.mark.parametrize("classic", [False, True])
def test_batches_merge_exactly_and_take_effect_only_on_refresh(classic):
    values = 1000 + torch.tensor([0.1, 3.0]) * Noise(0).normal(60, 2)
    normalizer = Normalizer(2, classic=classic)
    for batch in values.split([1, 40, 19]):
        normalizer.observe(batch)
    assert normalizer(torch.full([2], 7.0)).tolist() == [7, 7]
    normalizer.refresh()
    z = (values - values.mean(0)) / values.std(0, correction=0)
    torch.testing.assert_close(normalizer(values), z if classic else 5 * z / (25 + z * z).sqrt(), atol=2e-3, rtol=0)


@pytest.mark.parametrize("factor", [1e-20, 1e-6, 1e20])
def test_no_unit_is_too_small_or_too_large(factor):
    values = 100 + Noise(0).normal(60, 2)
    torch.testing.assert_close(fitted(factor * values)(factor * values), fitted(values)(values), atol=1e-4, rtol=0)


@pytest.mark.parametrize("constant", [0.0, 0.1, -3e9])
def test_a_feature_counts_only_once_it_has_varied(constant):
    normalizer, other = fitted(torch.full((7, 1), constant)), torch.tensor([[2 * constant + 1]])
    assert normalizer(other) == 0
    assert normalizer.restored(torch.ones(1)) == torch.tensor(constant)
    normalizer.observe(other)
    normalizer.refresh()
    assert normalizer(other).abs().item() == pytest.approx(5 * (7 / 32) ** 0.5, rel=1e-4)  # it lies √7 spreads out


def test_outliers_are_bounded_and_keep_their_order():
    outputs = fitted(torch.tensor([[-1.0], [1.0]]))(torch.tensor([[10.0], [30.0], [1e30]]))[:, 0]
    assert 4 < outputs[0] < outputs[1] < outputs[2] < 5.001


@pytest.mark.parametrize("shape", [(7, 7, 3), (3, 7, 7)])
def test_each_channel_of_an_image_is_normalised_by_itself(shape, monkeypatch):
    monkeypatch.setattr(features, "PIXELS_AT_ONCE", 1000)
    codes = np.random.default_rng(0).integers(0, 2, (40, 3, 7, 7)) * np.reshape([1, 10, 200], (3, 1, 1))
    rows = torch.tensor(codes if shape[0] == 3 else np.moveaxis(codes, 1, -1)).flatten(1).byte()
    seen = features.Features(Observations(spaces.Box(0, 255, shape, np.uint8)), normalize=True)
    seen.observe(rows)
    seen.refresh()
    np.testing.assert_allclose(seen(rows), np.sign(codes - 0.5).reshape(40, -1), atol=0.1)


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [([1, -1] * 500, 1), ([3] * 1000, 0.3), ([0] * 999 + [1], 0.1)],
    ids=["varied", "constant", "rare"],
)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_scale_of_rewards_follows_their_unit(rewards, expected, unit):
    tally, ends = Tally(1, gamma=0.9), torch.ones(1000, 1, dtype=torch.bool)
    tally.add(unit * torch.tensor(rewards)[:, None], ends, ~ends)
    tally.settle()
    assert tally.spread().item() / unit == pytest.approx(expected, rel=1e-5)


def test_rms_norm_is_torchs():
    rows = Noise(0).normal(5, 16)
    torch.testing.assert_close(RMSNorm()(rows), torch.nn.functional.rms_norm(rows, [16], eps=1e-5))
