import math

import pytest
import torch

from drlrun.maths import losses, schedules
from drlrun.maths.returns import td_target


def test_errors_on_literal_numbers():
    predictions, targets = torch.tensor([0.5, 4.0]), torch.tensor([0.0, 1.0])
    assert losses.squared_error(predictions, targets) == (0.25 + 9) / 2
    assert losses.huber_error(predictions, targets) == (0.125 + 2.5) / 2


def test_the_clip_removes_gains_but_never_losses():
    ratios = torch.tensor([1.5, 0.5, 1.5, 0.5], requires_grad=True)
    surrogate = losses.clipped_surrogate(ratios, torch.tensor([1.0, 1.0, -1.0, -1.0]), 0.25)
    surrogate.backward()
    assert surrogate == (1.25 + 0.5 - 1.5 - 0.75) / 4
    assert ratios.grad.tolist() == [0, 0.25, -0.25, 0]


def test_statistics():
    assert losses.approximate_kl(torch.tensor([2.0]).log()) == pytest.approx(1 - math.log(2))
    assert losses.explained_variance(torch.tensor([1.0, 3.0]), torch.tensor([0.0, 4.0])) == 0.75
    assert losses.explained_variance(torch.tensor([1.0, 3.0]), torch.zeros(2)) == 0
    assert losses.standardize(torch.tensor([1.0, 5.0])).tolist() == [-1, 1]
    assert losses.standardize(torch.tensor([7.0])).tolist() == [0]


@pytest.mark.parametrize(
    "formula",
    [
        losses.squared_error,
        losses.huber_error,
        losses.explained_variance,
        lambda a, b: losses.clipped_surrogate(a, b, 0.2),
        lambda a, b: td_target(a, b, a > 0, 0.9),
    ],
)
def test_a_column_against_a_row_is_refused(formula):
    with pytest.raises(ValueError, match="same shape"):
        formula(torch.zeros(3), torch.zeros(3, 1))


def test_schedules():
    progress = torch.tensor([0.0, 0.25, 1.0])
    assert schedules.decay("linear", progress).tolist() == [1, 0.75, 0]
    assert schedules.decay("cosine", progress).tolist() == pytest.approx([1, 0.853553, 0], abs=1e-6)
    assert schedules.ramp(1.0, 0.2, 0.5, progress).tolist() == pytest.approx([1, 0.6, 0.2])
    assert schedules.ramp(1.0, 0.2, 0.0, progress).tolist() == pytest.approx([0.2] * 3)
