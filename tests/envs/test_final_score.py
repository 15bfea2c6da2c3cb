"""The last evaluation of a run, and the advice that comes with it."""

import re

import numpy as np
import pytest

from drlrun.core.records import read_result
from drlrun.envs.ids import hand_over
from drlrun.evaluation.advice import against_other_play, still_climbing
from tests.commands import train as train_in_a_shell
from tests.envs.plain import Plain, logged, replayed, score, weights


class Uneven(Plain):
    def __init__(self, longest=8):
        self.longest = longest

    def begin(self):
        self.length = int(self.np_random.integers(self.longest // 2, self.longest))

    def pay(self, action):
        return self.np_random.random()


def test_the_final_score_rests_on_more_episodes_and_eval_repeats_it(train):
    folder = train(Uneven)
    returns = replayed(folder).returns
    assert len(returns) == read_result(folder)["eval_episodes"] == 100 and returns == replayed(folder, 100).returns
    assert logged(folder, "eval/return") == [np.mean(returns[:10]), score(folder)] and score(folder) == np.mean(returns)


def test_long_episodes_are_fewer_and_a_given_number_is_kept(train):
    lengths = replayed(train(Uneven, "env.kwargs.longest=400", "eval.every=0", "eval.advice=false")).lengths
    assert 10 < len(lengths) < 100 and sum(lengths) < 11_000
    assert read_result(train(Uneven, "eval.episodes=10"))["eval_episodes"] == 10


def test_runs_with_one_eval_seed_play_the_same_episodes(train):
    first, second, third = train(Uneven, "seed=1", "eval.seed=7"), train(Uneven, "eval.seed=7"), train(Uneven)
    assert score(first) == score(second) == np.mean(replayed(first).returns) == np.mean(replayed(third, seed=7).returns)
    assert score(third) != score(second) and weights(third) == weights(second)


class Hidden(Plain):
    """Pays for changing the action, which a greedy policy that sees nothing cannot do. Action 2 always costs."""

    def begin(self):
        self.last = None

    def look(self):
        return 0

    def pay(self, action):
        changed, self.last = action != self.last, action
        return float(changed) - 3 * (action == 2)


class Easy(Plain):
    def pay(self, action):
        return float(action == 1)


@pytest.mark.parametrize(
    ("env", "overrides", "expected"),
    [
        (Uneven, [], "no better than random"),
        (Hidden, ["total_steps=1600", "algo.lr=3e-3"], "when it samples its actions"),
        (Hidden, ["total_steps=1600", "algo.lr=3e-3", "eval.stochastic=true", "eval.every=0"], "climbing|^$"),
        (Easy, ["total_steps=1600", "algo.lr=1e-3"], "^$"),
        (Uneven, ["env.solved_return=1"], "^$"),
    ],
)
def test_a_run_says_what_its_score_hides(env, overrides, expected, train):
    assert re.search(expected, "".join(read_result(train(env, "eval.every=160", *overrides))["advice"]))


def test_an_env_that_fails_in_the_checks_does_not_cost_the_run(train, caplog):
    class WornOut(Plain):
        episodes = 0

        def pay(self, action):
            self.episodes += self.time == 1
            assert self.episodes <= 10  # all that the final evaluation asks of each copy
            return 1.0

    assert score(train(WornOut, "env.probe=false", "total_steps=32")) == 5
    assert "failed under random" in caplog.text


def test_advice_is_shown_and_changes_nothing(tmp_path, capsys):
    overrides = f"env.id={hand_over(Uneven)}", "total_steps=1", "engine=eager"
    silent = read_result(train_in_a_shell(tmp_path / "silent", *overrides, "eval.advice=false"))
    assert "Advice" not in capsys.readouterr().out
    told = read_result(train_in_a_shell(tmp_path / "told", *overrides))
    assert f"Advice {told['advice'][0]}" in capsys.readouterr().out
    assert all(told[key] == silent[key] for key in ("weights_sha256", "eval_return"))


@pytest.mark.parametrize(
    ("episodes", "lead", "least", "most"), [(100, 0, 0.9, 1), (100, 1, 0, 0.002), (10, 1.5, 0, 0.01), (3, 0, 0, 0)]
)
def test_how_often_a_policy_is_called_no_better_than_random(episodes, lead, least, most):
    """`lead` is in standard deviations of an episode's return."""
    normal = np.random.default_rng(0).normal
    alarms = [against_other_play(normal(lead, 1, episodes), lambda n: normal(0, 1, n), None, []) for _ in range(1000)]
    assert least <= np.mean([bool(alarm) for alarm in alarms]) <= most


@pytest.mark.parametrize(
    ("training", "greedy", "least", "most"),
    [
        (lambda x: x, lambda x: x, 0.9, 1),
        (lambda x: np.minimum(2 * x, 1), lambda x: np.minimum(2 * x, 1), 0, 0.01),
        (lambda x: 0 * x, lambda x: 0 * x, 0, 0.01),
        (lambda x: x, lambda x: np.minimum(3 * x, 1), 0, 0.05),  # only the exploration fades
    ],
)
@pytest.mark.parametrize(("rows", "noise"), [(200, 0.1), (6, 0.03)])
def test_how_often_a_run_is_called_still_climbing(rows, noise, training, greedy, least, most):
    normal = np.random.default_rng(0).normal

    def curve(shape, points, noise):
        steps = np.arange(1, points + 1) * 1000 // points
        return list(zip(steps, shape(steps / 1000) + normal(0, noise, points), strict=True))

    alarms = [bool(still_climbing(curve(training, rows, noise), curve(greedy, 10, 0.03))) for _ in range(200)]
    assert least <= np.mean(alarms) <= most
