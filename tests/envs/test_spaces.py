import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from drlrun.core.errors import UsageError
from drlrun.envs.actions import Actions
from drlrun.envs.observations import Observations
from drlrun.nets.encoders import CNN, LayersConfig
from drlrun.nets.features import Features
from tests.support import build
from tests.toy_envs import ACTION_SPACES, ANSWERS, Noisy


def features(space, observation):
    layout = Observations(space)
    row = np.zeros((1, layout.size), layout.dtype)
    row[0] = layout.row(observation, {})
    return Features(layout, normalize=False)(torch.from_numpy(row))[0]


def test_box_actions_map_to_low_middle_and_high():
    agents = np.array([[-1, -1], [0, 0], [1, 1], [-7, 7]], np.float32)
    assert Actions(ACTION_SPACES["Box"]).to_env(agents).tolist() == [[0, -10], [0.5, 10], [1, 30], [0, 30]]


def test_unbounded_actions_pass_unchanged():
    assert Actions(ACTION_SPACES["Unbounded"]).to_env(np.array([[-70.0, 3.0]])).tolist() == [[-70, 3]]


@pytest.mark.parametrize("kind", ACTION_SPACES)
def test_actions_come_back_from_the_agents_units(kind):
    actions = Actions(ACTION_SPACES[kind])
    back = actions.to_env(actions.from_env(np.array(ANSWERS[kind])))
    assert back.tolist() == ANSWERS[kind]
    assert back.dtype == ACTION_SPACES[kind].dtype


def test_nested_observations_become_numbers_then_one_hots():
    space = spaces.Dict(
        a=spaces.Discrete(3, start=5), b=spaces.Tuple([spaces.Box(-9, 9, ()), spaces.MultiDiscrete([2, 2])])
    )
    assert features(space, {"b": (-4.0, np.array([1, 0])), "a": 6}).tolist() == [-4, 0, 1, 0, 0, 1, 1, 0]


def test_images_are_the_same_tensor_in_either_order_and_scaled_once():
    image = np.random.default_rng(0).integers(256, size=(3, 40, 60), dtype=np.uint8)
    first = features(spaces.Box(0, 255, (3, 40, 60), np.uint8), image)
    last = features(spaces.Box(0, 255, (40, 60, 3), np.uint8), image.transpose(1, 2, 0))
    assert torch.equal(first, last)
    assert torch.equal(first, torch.from_numpy(image).flatten() / 255)


@pytest.mark.parametrize("shape", [(3, 40, 60), (36, 36, 1), (4, 84, 84), (10, 10, 4), (20, 35), (2, 2, 1)])
def test_the_cnn_fits_any_image(shape):
    inputs = Features(Observations(spaces.Box(0, 255, shape, np.uint8)), normalize=False).inputs
    cnn = CNN(LayersConfig(name="cnn", hidden=[7], activation="relu", rms_norm=False), inputs)
    assert cnn(torch.zeros(2, inputs.size)).shape == (2, 7)


def test_spaces_without_a_fixed_size_are_refused():
    with pytest.raises(UsageError, match="Text observations"):
        Observations(spaces.Text(5))
    with pytest.raises(UsageError, match="Dict actions"):
        Actions(spaces.Dict(a=spaces.Discrete(2)))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_stacked_colour_frames_are_one_image_with_all_their_channels(order):
    stack = np.random.default_rng(0).integers(256, size=(4, 3, 8, 10), dtype=np.uint8)
    space = spaces.Box(0, 255, stack.transpose(order).shape, np.uint8)
    assert Observations(space).parts[0].image_shape == (12, 8, 10)
    assert torch.equal(features(space, stack.transpose(order)), torch.from_numpy(stack).flatten() / 255)


def test_categories_that_float32_cannot_tell_apart_are_refused():
    assert features(spaces.Discrete(3, start=2**24 - 3), 2**24 - 1).tolist() == [0, 0, 1]
    for space in (spaces.Discrete(3, start=2**24), spaces.MultiDiscrete([2, 2], start=[0, -(2**25)])):
        with pytest.raises(UsageError, match="within ±16,777,216"):
            Observations(space)


def test_a_scaled_image_that_is_declared_as_bytes_is_refused():
    class Scaled(Noisy):
        def observe(self):
            image, info = super().observe()
            return image / 255, info

    gym.register("ScaledImage-v0", Scaled)
    with pytest.raises(UsageError, match="declares an image of bytes"):
        build("env.id=ScaledImage-v0", "env.kwargs.observations=image")
