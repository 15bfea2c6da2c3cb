"""The search against known optima, the imagined return against known values, and what the model may know."""

import pytest
import torch
from torch import nn

from drlrun.core.records import read_metrics, read_result
from drlrun.maths.search import elite_weights, one_hot_maxima, resample_numbers
from drlrun.nets.dynamics import Prediction
from drlrun.tools.playback import Playback
from tests.algos.every import on
from tests.commands import train
from tests.support import build, tiny, trained


def test_elites_are_the_highest_scores_and_their_ties():
    scores = torch.tensor([[3.0, 1, 4, 2], [5, 0, 0, 0]])
    assert elite_weights(scores, 2).tolist() == [[0.5, 0, 0.5, 0], [0.25] * 4]


def test_new_plans_have_the_elites_mean_and_spread_within_the_bounds():
    plans, normals = torch.tensor([[0.2, -1, 0.6], [0.0, -2, 9]]).view(2, 1, 3, 1, 1)
    new = resample_numbers(plans, torch.tensor([[0.5, 0, 0.5]]), normals)
    assert new.flatten().tolist() == pytest.approx([0.4, 0, 1], abs=1e-6)


def test_each_choice_gets_its_own_maximum():
    assert one_hot_maxima(torch.tensor([[1.0, 9, 3, 2, 2.5]]), (2, 3)).tolist() == [[0, 1, 1, 0, 0]]


class Savings(nn.Module):
    """Saving earns nothing now, and 1 at every later step. Spending earns 1.5 now."""

    def predict(self, member, features, actions):
        saves, spends = actions.T
        return Prediction(features + saves[:, None], features[:, 0] + 1.5 * spends, torch.zeros_like(saves))


@pytest.mark.parametrize(("horizon", "best"), [(1, 1), (2, 1), (3, 0), (4, 0)])
def test_the_planner_gives_up_a_reward_only_for_a_larger_one_within_its_horizon(horizon, best):
    planner = build("algo=mpc", "algo.action_repeat=1", f"algo.horizon={horizon}").policy
    planner.model = Savings()
    assert planner.greedy(torch.zeros(1, 4)).item() == best


class Bowl(nn.Module):
    def predict(self, member, features, actions):
        return Prediction(features, -(actions - features[:, :1]).square().sum(1), torch.zeros(len(actions)))


def test_more_iterations_come_closer_to_each_row_s_optimum():
    rows, errors = torch.linspace(-0.9, 0.9, 20)[:, None].expand(-1, 3), []
    for iterations in (1, 4):
        planner = build("algo=mpc", "env=pendulum", "algo.horizon=1", f"algo.iterations={iterations}").policy
        planner.model = Bowl()
        errors.append((planner.greedy(rows) - rows[:, :1]).abs().mean())
    assert errors[1] < min(errors[0] / 5, 0.01)


@pytest.mark.parametrize(("env", "values"), [("Delayed", [0.81, 0.9, 1]), ("Forever", [(1 - 0.9**8) / 0.1])])
def test_imagined_returns_are_discounted_and_stop_at_termination_but_not_at_a_time_limit(env, values):
    quick = "total_steps=400", "algo.gamma=0.9", "algo.horizon=8", "algo.lr_schedule=linear", "algo.lr=0.01"
    planner = trained("algo=mpc", *on(env, "mpc"), *quick, "network.hidden=[32]").policy
    features = planner.features(torch.tensor([[5.0], [6], [7]])[: len(values)])
    plans = torch.eye(3)[0].expand(len(values), 1, 4, 3)
    assert planner.imagine(features, plans).flatten().tolist() == pytest.approx(values, abs=0.05)


def test_errors_are_measured_on_steps_that_no_update_has_seen():
    """This env's observations are noise. A model can memorise those that it is fitted to, and predict no others."""
    few = "total_steps=40", "algo.rollout_steps=10", "algo.updates_per_train=300", "algo.ensemble=1"
    agent = build("algo=mpc", *on("Noisy", "mpc", observations="vector"), *few)
    metrics = [agent.iterate() for _ in range(4)][-1]
    assert metrics["loss/model"][-1] < 0.1 and metrics["model/observation_error"] > 0.5


def test_a_stored_planner_repeats_its_last_evaluation_and_its_errors_are_logged(tmp_path):
    run = train(tmp_path, *tiny("mpc"), "total_steps=96")
    returns = Playback(run, best=False).evaluate(None, None, False).returns
    assert sum(returns) / len(returns) == read_result(run)["eval_return"]
    assert {"model/observation_error", "model/reward_error", "eval/return"} <= set(read_metrics(run)[-1])
