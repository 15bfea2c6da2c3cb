import pytest
import torch
from scipy import stats
from torch import distributions as reference

from drlrun.maths.distributions import IMPOSSIBLE, Categorical, Gaussian, MultiCategorical, SquashedGaussian
from drlrun.maths.noise import CorrelatedNoise, Noise

DRAWS = 20_000


def test_noise_is_splitmix64():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]  # its first outputs from seed 1234567
    noise = Noise(1234567)
    assert [bits % 2**64 for bits in noise.bits(2).tolist() + noise.bits(1).tolist()] == published


def test_noise_has_the_stated_distributions():
    noise = Noise(0)
    assert stats.kstest(noise.uniform(DRAWS), "uniform").pvalue > 0.01
    assert stats.kstest(noise.normal(DRAWS), "norm").pvalue > 0.01
    assert stats.chisquare(noise.integers(7, DRAWS).bincount(minlength=7)).pvalue > 0.01


def test_correlated_noise_stays_standard_normal():
    noise = CorrelatedNoise(0, 0.8, DRAWS)
    first, second = noise.normal(DRAWS).clone(), noise.normal(DRAWS)
    assert second.std() == pytest.approx(1, abs=0.02)
    assert (first * second).mean() == pytest.approx(0.8, abs=0.03)


def categoricals(numbers):
    return Categorical(numbers), reference.Categorical(logits=numbers)


def multi_categoricals(numbers):
    return MultiCategorical(numbers, [2, 2]), reference.Independent(
        reference.Categorical(logits=numbers.view(-1, 2, 2)), 1
    )


def gaussians(numbers):
    mean, log_std = numbers.chunk(2, 1)
    return Gaussian(mean, log_std), reference.Independent(reference.Normal(mean, log_std.exp()), 1)


@pytest.mark.parametrize("pair", [categoricals, multi_categoricals, gaussians])
def test_distributions_agree_with_torch(pair):
    noise = Noise(1)
    (ours, theirs), (our_other, their_other) = pair(noise.normal(5, 4)), pair(noise.normal(5, 4))
    actions = ours.sample(noise)
    torch.testing.assert_close(ours.log_prob(actions), theirs.log_prob(actions))
    torch.testing.assert_close(ours.entropy(), theirs.entropy())
    torch.testing.assert_close(ours.kl(our_other), reference.kl_divergence(theirs, their_other))
    torch.testing.assert_close(ours.mode(), theirs.mode)


def test_categorical_samples_follow_the_probabilities_and_the_mask():
    logits = torch.tensor([0.1, 0.0, 0.6, 0.3]).log().clamp(min=IMPOSSIBLE)
    distribution = Categorical(logits.expand(DRAWS, 4))
    counts = distribution.sample(Noise(2)).bincount()
    assert counts[1] == 0
    assert (counts / DRAWS).tolist() == pytest.approx([0.1, 0, 0.6, 0.3], abs=0.01)
    assert distribution.entropy()[0] == pytest.approx(0.897946)


def test_squashed_gaussian_agrees_with_torch():
    mean, log_std = torch.tensor([[0.3, -0.5]]), torch.tensor([[-1.0, -0.3]])
    actions, log_prob = SquashedGaussian(mean, log_std).sample_with_log_prob(Noise(3))
    theirs = reference.TransformedDistribution(reference.Normal(mean, log_std.exp()), reference.TanhTransform())
    torch.testing.assert_close(log_prob, theirs.log_prob(actions).sum(1))


def test_a_saturated_squashed_gaussian_stays_finite():
    mean = torch.tensor([[20.0, -20.0]], requires_grad=True)
    _, log_prob = SquashedGaussian(mean, torch.zeros(1, 2)).sample_with_log_prob(Noise(4))
    log_prob.backward()
    assert log_prob.isfinite()
    assert mean.grad.tolist() == [pytest.approx([2, -2])]
