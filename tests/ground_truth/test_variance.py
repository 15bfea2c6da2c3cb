"""`drlrun variance`, against variances and biases that are known exactly."""

import json

import numpy as np
import pytest

from drlrun.analysis.spread import Spread
from drlrun.cli.variance import main
from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.estimators.gradient import policy_gradient
from drlrun.run import load_policy, train
from drlrun.tools.variance import exact_gradient, measure
from drlrun.tools.variance_setup import set_up
from tests.ground_truth import tiny_mdp as mdp
from tests.support import build

TINY = ["env.id=TinyMDP-v0", "network=linear", "algo.gamma=0.9", "algo.episodes_per_batch=2"]


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(text):
    return set_up(text.split(), ConfigFiles()).estimators


@pytest.mark.parametrize("horizon", [2, 3])
@pytest.mark.parametrize("gamma", [1.0, 0.9])
def test_the_exact_gradient_from_the_table_is_the_one_from_listing_episodes(gamma, horizon):
    agent = mdp.make_agent("algo=reinforce", f"algo.gamma={gamma}", f"env.max_episode_steps={horizon}")
    assert exact_gradient(agent) == pytest.approx(mdp.true_gradient(agent.policy, gamma, horizon).numpy(), abs=1e-6)


def test_the_measured_variance_and_bias_are_within_noise_of_the_true_ones():
    setup = set_up([*TINY, "estimator=vanilla,mean_baseline", "estimator.leave_one_out=false"], ConfigFiles())
    for row in measure(setup, batches=500).estimators:
        agent = build(
            "algo=reinforce",
            *TINY,
            f"estimator={row.name}",
            *["estimator.leave_one_out=false"] * (row.name != "vanilla"),
        )

        def estimate(batch, agent=agent):
            return policy_gradient(agent.sample(batch))[0]

        mean = mdp.expectation(estimate, agent.policy, 2)
        variance = mdp.expectation(lambda batch: estimate(batch).square(), agent.policy, 2).sum() - mean @ mean
        width = row.variance_ci[1] - row.variance_ci[0]  # four standard errors
        assert abs(row.variance - variance) < width < 0.5 * variance
        bias = (mean - mdp.true_gradient(agent.policy, 0.9)).norm()
        assert abs(row.bias - bias) < row.bias_ci[1] - row.bias
        assert (row.bias_ci[0] > 0) == (row.name == "mean_baseline")


@pytest.mark.parametrize("scales", [[1.0], [3.0, 1.0, 1.0, 0.5, 0.1]])
def test_the_intervals_cover_the_truth_about_as_often_as_they_say(scales):
    generator, covered = np.random.default_rng(0), []
    for _ in range(300):
        spread, draws = Spread(), 7 + scales * generator.laplace(size=(200, len(scales)))
        for draw in draws:
            spread.add(draw)
        row = spread.summary("", exact=np.full(len(scales), 7.0))
        assert row.variance == pytest.approx(draws.var(0, ddof=1).sum())
        covered.append((row.variance_ci[0] < 2 * np.square(scales).sum() < row.variance_ci[1], row.bias_ci[0] == 0))
    assert (np.mean(covered, axis=0) >= 0.9).all()


def test_json_lists_every_estimator_and_the_figure_is_written(capsys, tmp_path):
    assert main([*TINY, "total_steps=100", "--batches", "10", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["estimators"]
    assert sorted(row["name"] for row in found) == sorted(ConfigFiles().options("estimator"))
    assert all(row["variance"] > 0 and row["bias"] > 0 for row in found)
    assert (tmp_path / "outputs/variance/TinyMDP-v0.png").stat().st_size > 0


def test_without_any_reward_the_table_says_that_nothing_varied(capsys):
    main(["env=frozen_lake", "env.max_episode_steps=2", "estimator=vanilla", "--batches", "10", "--out", "a/b.svg"])
    assert "no spread observed" in capsys.readouterr().out


def test_init_from_brings_the_policy_with_its_env_and_network(tmp_path):
    overrides = ["algo=a2c", *TINY[:3], "algo.lr=0.1", "total_steps=400", "eval.every=0"]
    train(compose_run(overrides), tmp_path / "run")
    found = measure(set_up([f"init_from={tmp_path / 'run'}", "estimator=vanilla"], ConfigFiles()), batches=10)
    expected = mdp.true_gradient(load_policy(tmp_path / "run"), 0.9).norm().item()
    assert found.exact_gradient_norm == pytest.approx(expected, rel=1e-4)


def test_a_key_applies_to_the_estimators_that_read_it():
    found = rows("estimator=vanilla,gae estimator.lam=0,0.5")
    assert list(found) == ["vanilla", "gae lam=0", "gae lam=0.5"]
    assert found["gae lam=0.5"].lam == 0.5
    assert all(estimator.discount_gradient for estimator in found.values())
    assert not rows("estimator=td estimator.discount_gradient=false")["td"].discount_gradient
    assert list(rows("estimator.target=td estimator.baseline=none,mean")) == ["td-none", "td-mean"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("algo=ppo", "leave algo=ppo out"),
        ("algo=dqn", "leave algo=dqn out"),
        ("algo.lr=0.1", "no effect"),
        ("estimator=vanilla estimator.lam=0.5", "no effect"),
        ("estimator.lamb=0.5", "Did you mean estimator.lam"),
        ("algo.episodes_per_batch=1", "2 or more"),
        ("seed=1,2", "several values"),
        ("estimator.n=range(1,100)", "the limit is 50"),
        ("init_from=nowhere", "nowhere"),
    ],
)
def test_bad_input_is_refused(overrides, message):
    with pytest.raises(UsageError, match=message):
        rows(overrides)
