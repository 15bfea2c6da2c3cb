import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drlrun.maths import returns

T, F = True, False
# Three stretches: terminated after two steps, truncated after two, and cut after one.
REWARDS = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0])
NEXT_VALUES = torch.tensor([10.0, 20.0, 30.0, 40.0, 50.0])
TERMINATED = torch.tensor([F, T, F, F, F])
ENDS = torch.tensor([F, T, F, T, T])


def test_discounted_sums_stop_at_each_end():
    assert returns.discounted_sums(REWARDS, ENDS, 0.5).tolist() == [2, 2, 5, 4, 5]


def test_td_target_bootstraps_unless_terminated():
    assert returns.td_target(REWARDS, NEXT_VALUES, TERMINATED, 0.5).tolist() == [6, 2, 18, 24, 30]


def test_two_step_return():
    assert returns.n_step_return(REWARDS, NEXT_VALUES, TERMINATED, ENDS, 0.5, 2).tolist() == [2, 2, 15, 24, 30]


def test_lambda_return_mixes_the_n_step_returns():
    mixed = returns.lambda_return(REWARDS, NEXT_VALUES, TERMINATED, ENDS, 0.5, 0.25)
    assert mixed.tolist() == [0.75 * 6 + 0.25 * 2, 2, 0.75 * 18 + 0.25 * 15, 24, 30]


def test_positions_within_episodes():
    assert returns.episode_numbers(ENDS).tolist() == [0, 0, 1, 1, 2]
    assert returns.times(ENDS).tolist() == [0, 1, 0, 1, 0]


def test_a_later_episode_never_changes_an_earlier_one():
    rich = torch.tensor([1.0, 2.0, 1000.0, 1000.0, 1000.0])
    plain, changed = (returns.lambda_return(r, NEXT_VALUES, TERMINATED, ENDS, 0.99, 0.95) for r in (REWARDS, rich))
    assert torch.equal(plain[:2], changed[:2])


@given(st.lists(st.tuples(st.floats(-9, 9), st.booleans()), min_size=1, max_size=70), st.floats(0, 1))
def test_discounted_sums_equal_the_backward_loop(steps, discount):
    expected, following = [], 0.0
    for term, end in reversed(steps):
        following = term + (0 if end else discount * following)
        expected.insert(0, following)
    terms, ends = zip(*steps, strict=True)
    sums = returns.discounted_sums(torch.tensor(terms, dtype=torch.float64), torch.tensor(ends), discount)
    assert sums.tolist() == pytest.approx(expected, abs=1e-9)
