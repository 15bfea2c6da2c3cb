"""How keywords, dicts and strings become jobs."""

import functools

import gymnasium as gym
import numpy as np
import pytest

import drlrun
from drlrun.api.keywords import as_overrides
from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import plan
from drlrun.config.schema import to_plain
from drlrun.config.values import dotted
from drlrun.core.errors import UsageError
from tests.api.cells import run_cell


def swept(key, *settings, **keywords):
    """The key's value in each job of the sweep."""
    files = ConfigFiles()
    jobs = plan(as_overrides(settings, keywords, files, sweep=True), True, files).jobs
    return [dotted(to_plain(job.config))[key] for job in jobs]


@pytest.mark.parametrize(
    ("key", "value", "jobs"),
    [
        ("seed", range(3), [0, 1, 2]),
        ("seed", (seed for seed in (4, 5)), [4, 5]),
        ("seed", np.int64(3), [3]),
        ("algo.lr", np.array([0.5, 0.25]), [0.5, 0.25]),
        ("algo.lr", (0.5, 0.25), [0.5, 0.25]),
        ("network.hidden", [8, 8], [[8, 8]]),
        ("network.hidden", [], [[]]),
        ("network.hidden", [[8], (4, 4)], [[8], [4, 4]]),
        ("plugins", ["tests.toy_envs"], [["tests.toy_envs"]]),
        ("env.wrappers", ["FlattenObservation", "OrderEnforcing"], [["FlattenObservation", "OrderEnforcing"]]),
        ("env.wrappers", [[], ["FlattenObservation"]], [[], ["FlattenObservation"]]),
        ("env.kwargs.sutton_barto_reward", [True, False], [True, False]),
        ("env.kwargs.sutton_barto_reward", (1, 2), [[1, 2]]),
    ],
)
def test_a_list_is_swept_unless_the_key_takes_one(key, value, jobs):
    assert swept(key, {key: value}) == jobs


def test_the_lists_of_a_cells_algorithm_and_of_task_ranges_stay_whole():
    _, boosted, _ = run_cell()
    assert swept("algo.boosts", {"algo.boosts": [1, 2]}, algo=boosted) == [[1, 2]]
    assert swept("algo.tasks.g", {"algo.tasks.g": [5, 15]}, algo="maml", env="pendulum") == [[5, 15]]


def test_strings_dicts_and_keywords_mix_and_the_keyword_wins():
    settings = "seed=1,2", {"algo": {"lr": 0.5}, "total_steps": 1}
    assert swept("algo.lr", *settings, algo=["a2c", "dqn"], total_steps=7) == [0.5] * 4
    assert swept("total_steps", *settings, total_steps=7) == [7, 7]
    assert swept("algo.gamma", algo=[{"name": "dqn", "gamma": 0.5}, {"name": "ppo", "gamma": 0.25}]) == [0.5, 0.25]


def test_an_experiment_brings_its_own_jobs():
    assert len(set(swept("estimator.lam", experiment="gae_lambda", seed=0))) > 1


def test_envs_as_ids_classes_and_functions_get_distinct_names():
    walk, _, _ = run_cell()
    envs = ["CartPole-v1", walk, functools.partial(walk, pay=2), functools.partial(walk, pay=3)]
    names = swept("env.id", env=[*envs, *(lambda pay=pay: walk(pay) for pay in (2, 3))])
    assert names[:3] == ["CartPole-v1", "__main__:Walk", "__main__:Walk(pay=2)"]
    assert len(set(names)) == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: drlrun.train(env=gym.make("CartPole-v1")), "as in env=CartPoleEnv"),
        (lambda: drlrun.train(gym.Env), "its keyword"),
        (lambda: drlrun.train(algo=dict), "extends Agent"),
        (lambda: drlrun.train(seed=range(3)), r"drlrun\.sweep"),
        (lambda: drlrun.train("seed=0,1"), r"drlrun\.sweep"),
        (lambda: drlrun.train(experiment="gae_lambda"), r"drlrun\.sweep"),
        (lambda: drlrun.train(lr=0.1), r"algo\.lr"),
        (lambda: drlrun.sweep(env=[run_cell()[0], run_cell()[0]]), "both called"),
        (lambda: drlrun.sweep(callback=print), r"stop\.score"),
        (lambda: drlrun.sweep(seed=[]), "no values"),
    ],
)
def test_a_wrong_call_names_the_remedy_and_writes_nothing(call, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        call()
    assert not list(tmp_path.iterdir())
