"""`load_policy`: from the run's folder alone, on single observations and batches."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector.utils import concatenate, create_empty_array

import drlrun
from drlrun.core import layout
from drlrun.core.errors import UsageError
from drlrun.envs.actions import Actions
from drlrun.envs.make import Spaces
from drlrun.envs.observations import Observations
from drlrun.envs.plain import spaces_from_plain, spaces_to_plain
from tests.api.cells import SMALL, run_cell
from tests.support import tiny_algo
from tests.toy_envs import ACTION_SPACES, OBSERVATION_SPACES

BRIEF = {"engine": "eager", "total_steps": 16, "eval.episodes": 1}


def brief(*settings, **keys):
    return drlrun.train(*tiny_algo("ppo"), BRIEF, *settings, quiet=True, **keys)


@pytest.mark.parametrize(
    "observations", [*OBSERVATION_SPACES.values(), gym.spaces.Box(-np.inf, np.float32([1, np.inf]))]
)
@pytest.mark.parametrize("actions", ACTION_SPACES.values())
def test_spaces_come_back_from_json(observations, actions):
    spaces = Spaces(Observations(observations), Actions(actions), 7, None)
    back = spaces_from_plain(json.loads(json.dumps(spaces_to_plain(spaces), allow_nan=False)))
    assert (back.observations.space, back.actions.space, back.time_limit) == (observations, actions, 7)
    assert back.observations.parts == spaces.observations.parts


@pytest.mark.parametrize("name", OBSERVATION_SPACES)
def test_a_batch_gets_the_actions_of_its_observations(name):
    policy = drlrun.load_policy(
        brief(env={"id": "tests.toy_envs:Noisy-v0", "kwargs": {"observations": name, "actions": "Box"}})
    )
    space = policy.spaces.observations.space
    space.seed(0)
    for count in 1, 2, 3:
        listed = [space.sample() for _ in range(count)]
        singly = np.stack([policy(observation) for observation in listed])
        assert all(policy.spaces.actions.space.contains(action) for action in singly)
        for batch in listed, concatenate(space, listed, create_empty_array(space, count)):
            np.testing.assert_allclose(policy(batch), singly, atol=1e-5, strict=True)
    with pytest.raises(UsageError, match="takes one observation"):
        policy(np.zeros((7, 11)))


def test_samples_follow_the_distribution_and_the_seed():
    run, observations = brief(), np.zeros((4000, 4))
    policy = drlrun.load_policy(run, seed=1)
    with torch.no_grad():
        policy.module.head.bias.copy_(torch.tensor([0.2, 0.8]).log())
        policy.module.head.weight.zero_()
    assert policy.sample(observations).mean() == pytest.approx(0.8, abs=0.03)
    assert policy(observations).all()
    first, again, other = (drlrun.load_policy(run, seed=seed).sample(observations).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_a_masking_policy_needs_its_masks():
    policy, masks = drlrun.load_policy(brief(env="taxi")), np.eye(6)[[4, 1]]
    assert policy(3, {"action_mask": masks[0]}) == policy.sample(3, mask=masks[0]) == 4
    assert policy([3, 3], {"action_mask": masks}).tolist() == [4, 1]
    assert policy([3, 3], [{"action_mask": mask} for mask in masks]).tolist() == [4, 1]
    with pytest.raises(UsageError, match="pass the env's info"):
        policy(3)


def test_only_a_custom_network_needs_its_class(session):
    walk, boosted, wave = run_cell()
    plain, custom = (
        drlrun.train(SMALL, BRIEF, env=walk, algo=boosted, network=net, quiet=True) for net in ("mlp", wave)
    )
    weights = [drlrun.load_policy(run).module.state_dict() for run in (plain, custom)]
    session()
    torch.testing.assert_close(drlrun.load_policy(plain.folder).module.state_dict(), weights[0])
    with pytest.raises(UsageError, match="Unknown network 'wave'"):
        drlrun.load_policy(custom.folder)
    run_cell()
    torch.testing.assert_close(drlrun.load_policy(custom.folder).module.state_dict(), weights[1])


def test_another_run_learns_from_one_whose_env_is_gone(session):
    walk = run_cell()[0]
    first = brief(env=walk)
    session()
    assert brief(env=lambda: walk(), init_from=first.folder).finished
    assert drlrun.train(*tiny_algo("bc"), BRIEF, {"algo.expert": first.folder}, env=lambda: walk(), quiet=True).finished


def test_an_older_run_takes_its_spaces_from_the_env(session):
    walk = run_cell()[0]
    run = brief(env=walk)
    session()
    Path(run.folder, layout.POLICY).write_text("{")
    with pytest.raises(UsageError, match="Delete it"):
        drlrun.load_policy(run)
    Path(run.folder, layout.POLICY).unlink()
    assert drlrun.load_policy(run, env=walk)([0, 0]) in (0, 1)
