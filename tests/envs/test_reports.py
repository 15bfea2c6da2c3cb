"""What an env says: its rewards, masks, successes and categories, and how it may say them wrongly."""

import sys
import types

import gymnasium as gym
import numpy as np
import pytest
import torch

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core.errors import RunError, UsageError
from drlrun.core.records import read_config, read_result
from drlrun.envs.ids import hand_over
from tests.envs.plain import Plain, at_once, logged, replayed, score, weights
from tests.support import build, tiny_algo


class Shaped(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + 1, *rest


class Reaching(gym.Wrapper):
    """Takes the env beneath it to be the env itself."""

    def step(self, action):
        self.env.length = 4
        observation, reward, *rest = self.unwrapped.step(action)
        return observation, reward + self.env.time, *rest


def shaped_in_a_function():
    return Shaped(Plain())


gym.register("ClippedPlain-v0", Plain, additional_wrappers=(gym.wrappers.ClipReward.wrapper_spec(max_reward=1),))


@pytest.mark.parametrize(
    ("env", "overrides", "wrapped"),
    [
        (Plain, ["env.wrappers=[{ClipReward:{max_reward:1}}]"], 5),
        (Plain, ["env.wrappers=[{ClipReward:{max_reward:1}},{MaxAndSkipObservation:{skip:2}}]"], 5),
        (shaped_in_a_function, ["env.subprocesses=true", "eval.episodes=2"], 15),
        (shaped_in_a_function, ["algo=reinforce", "algo.epochs=", "algo.batch_size=", "algo.rollout_steps="], 15),
        ("ClippedPlain-v0", [], 5),
    ],
)
def test_returns_are_the_envs_own_and_the_wrapped_one_is_beside_them(env, overrides, wrapped, train):
    folder = train(env, *overrides)
    assert {score(folder), *logged(folder, "train/return"), *replayed(folder).returns} == {10}
    assert {*logged(folder, "train/wrapped_return"), *logged(folder, "eval/wrapped_return")} == {wrapped}


def test_a_wrapper_still_reaches_the_env_beneath_it(train):
    for folder in train(lambda: Reaching(Plain())), train(Plain, f"env.wrappers=['{hand_over(Reaching)}']"):
        assert (score(folder), logged(folder, "eval/wrapped_return")[-1]) == (8, 18)


def test_the_wrapped_reward_is_learned_from_and_can_be_the_one_reported(train):
    assert (build(f"env.id={hand_over(shaped_in_a_function)}").collect_steps(2).rewards == 3).all()
    assert score(train(shaped_in_a_function, "env.own_returns=false")) == 15


def test_a_reward_that_only_a_wrapper_makes_one_number_is_reported_as_that(train):
    class Pair(Plain):
        def pay(self, action):
            return np.array([1.0, 3.0])

    assert score(train(lambda: gym.wrappers.TransformReward(Pair(), sum))) == 20
    with pytest.raises(UsageError, match=r"reward array\(\[1., 3.\]\), which is not one number"):
        train(Pair)


def test_normalized_rewards_resume_exactly(train, caplog):
    overrides = "Pendulum-v1", "env.wrappers=[NormalizeReward]", "env.max_episode_steps=20", "eval.episodes=1"
    halted = train(*overrides, progress=at_once)
    run.resume(halted)
    assert weights(halted) == weights(train(*overrides)) and not caplog.text


class Takes(Plain):
    def __init__(self, settings):
        self.rate = settings["rates"].pop() * settings.pop("factor", 0)

    def pay(self, action):
        return self.rate


def test_a_constructor_may_use_up_its_arguments(train):
    folder = train(Takes, "env.kwargs.settings={rates:[2],factor:3}", "eval.env_kwargs.settings.factor=4")
    assert set(logged(folder, "train/return")) == {30} and score(folder) == 40
    assert read_config(folder)["env"]["kwargs"] == {"settings": {"rates": [2], "factor": 3}}


class OneLegal(Plain):
    def legal(self):
        return np.arange(3) == self.time % 3

    def pay(self, action):
        return float(action == (self.time - 1) % 3)


class ByMethod(OneLegal):
    def action_masks(self):
        return self.legal().tolist()


class ByInfo(OneLegal):
    def info(self):
        return {"action_mask": self.legal().astype(np.int8)} if self.time < self.length else {}


def by_observation():
    env, space = OneLegal(), gym.spaces.Dict(seen=Plain.observation_space, action_mask=gym.spaces.MultiBinary(3))
    return gym.wrappers.TransformObservation(env, lambda x: {"seen": x, "action_mask": env.legal()}, space)


@pytest.mark.parametrize("env", [ByMethod, ByInfo, by_observation])
def test_an_env_that_offers_a_mask_is_masked(env, train):
    folder = train(env)
    assert {score(folder), *logged(folder, "train/return")} == {5}
    assert read_config(folder)["env"]["action_mask"] is True


@pytest.mark.parametrize(
    "members",
    [
        {"info": lambda self: {"action_mask": [0, 1, 2]}},
        {"info": lambda self: {"action_mask": {"left": True}}},
        {"action_masks": lambda self, player: [True, False, True]},
    ],
)
def test_what_only_has_the_name_of_a_mask_is_not_used(members):
    assert not compose_run([f"env.id={hand_over(type('Odd', (Plain,), members))}"]).env.action_mask


@pytest.mark.parametrize("wrapper", ["FlattenObservation", "{FrameStackObservation:{stack_size:2}}"])
def test_a_mask_in_the_observation_outlives_its_wrappers(wrapper, train):
    assert score(train(by_observation, f"env.wrappers=[{wrapper}]")) == 5


def test_an_observation_may_be_a_tensor_but_must_keep_its_size(train):
    def shown_as(change):
        return lambda: gym.wrappers.TransformObservation(Plain(), change, Plain.observation_space)

    assert weights(train(shown_as(torch.tensor))) == weights(train(Plain))
    with pytest.raises(UsageError, match="observation of 2 numbers"):
        train(type("Growing", (Plain,), {"look": lambda self: [1, 2] if self.time else 0}))


def test_a_success_counts_once_whatever_its_number(train):
    counting = type("Counting", (Plain,), {"info": lambda self: {"success": self.time}})
    assert read_result(train(counting))["eval_success"] == 1


def test_a_mask_can_be_turned_off_and_stays_off(train):
    folder = train(ByMethod, "env.action_mask=false")
    assert max(logged(folder, "train/return")) < 5
    assert not run.load_policy(folder).features.mask_size


@pytest.mark.parametrize(("last", "ends_task"), [(np.zeros(3), True), (None, False)])
def test_no_legal_move_means_no_future_and_no_mask_rules_nothing_out(last, ends_task):
    class Runs(Plain):
        def info(self):
            return {"action_mask": last if self.time == 2 else np.eye(3)[0]}

    batch = build(f"env.id={hand_over(Runs)}", "env.max_episode_steps=2", "env.num_envs=1").collect_episodes(1)
    assert batch.next_observations[-1, 1:].tolist() == [1, 1, 1]
    assert (batch.terminated[-1], batch.truncated[-1]) == (ends_task, not ends_task)


def test_a_mask_may_come_in_a_piece_for_each_part_of_the_action():
    class Parts(Plain):
        action_space = gym.spaces.MultiDiscrete([2, 3])

        def action_masks(self):
            return np.array([0, 1]), np.array([0, 0, 1])

    assert build(f"env.id={hand_over(Parts)}").collect_steps(3).actions.flatten(0, 1).unique(dim=0).tolist() == [[1, 2]]


@pytest.mark.parametrize("failures_say_so", [True, False])
def test_success_is_counted_by_episode(failures_say_so, train):
    class Lucky(Plain):
        def begin(self):
            self.lucky = self.np_random.random() < 0.3

        def pay(self, action):
            return float(self.lucky and self.time == 5)

        def info(self):
            won = self.lucky and self.time == 5
            return {"time": self.time} | ({"is_success": won} if won or failures_say_so else {})

    folder = train(Lucky, "env.log_info=[time]", "total_steps=320")
    successes = logged(folder, "train/success")
    assert len(successes) > 5 and successes == logged(folder, "train/return")[-len(successes) :]
    assert 0 < read_result(folder)["eval_success"] == logged(folder, "eval/success")[-1] == score(folder) < 1
    assert set(logged(folder, "eval/info/time")) == {3}


@pytest.mark.parametrize(("value", "at"), [(3, 2), (-1, 0), (1.5, 1)])
def test_a_category_outside_its_space_stops_the_run(value, at, train):
    def make():
        space = gym.spaces.Dict(level=gym.spaces.MultiDiscrete([9, 3]))
        return gym.wrappers.TransformObservation(Plain(), lambda x: {"level": [8, value if x == at else 0]}, space)

    with pytest.raises(RunError, match=rf"step {at}, .*\['level'\] held {value}, .*MultiDiscrete\(\[9 3\]\).* 0 to 2"):
        train(make, "env.num_envs=1")


def test_the_state_after_a_termination_may_be_outside_the_space(train):
    assert score(train(lambda: gym.wrappers.TransformObservation(Plain(), np.sum, gym.spaces.Discrete(5)))) == 10


@pytest.mark.parametrize("overrides", [[], ["env.max_episode_steps=9"], ["env.probe=false", "env.subprocesses=true"]])
@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"reset": lambda self: np.zeros(1)}, r"reset\(\) takes no"),
        ({"reset": lambda self, seed=None, options=None: np.zeros(1)}, r"reset\(\) must return two values"),
        ({"step": lambda self, action: (np.zeros(1), 0.0, False, {})}, r"step\(\) must return five values"),
    ],
)
def test_the_old_api_is_explained(methods, message, overrides, train):
    with pytest.raises(UsageError, match=message):
        train(type("Old", (Plain,), methods), *overrides)


def test_the_old_package_is_explained(project, monkeypatch):
    (project / "old.py").write_text("import gym\ngym.register('Old-v0')")
    for gym_module in (None, types.SimpleNamespace(register=id)):
        monkeypatch.setitem(sys.modules, "gym", gym_module)
        with pytest.raises(UsageError, match=r"old gym package.*import gymnasium as gym"):
            compose_run(["env.id=old:Old-v0"])


def test_a_function_must_return_an_env():
    with pytest.raises(UsageError, match="SyncVectorEnv is not one Gymnasium env"):
        compose_run([f"env.id={hand_over(lambda: gym.vector.SyncVectorEnv([Plain]))}"])


class Screen(Plain):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    render_mode, observation_space = "rgb_array", gym.spaces.Box(-9, 9, (1,))

    def render(self):
        return np.zeros((8, 12, 3), np.uint8)


PIXELS = "AddRenderObservation"


@pytest.mark.parametrize(
    ("env", "wrappers"),
    [
        (Screen, f"{PIXELS},{{ResizeObservation:{{shape:[4,6]}}}},GrayscaleObservation"),
        (Screen, "{AddRenderObservation:{render_only:false}},{FilterObservation:{filter_keys:[state]}}"),
        (Screen, f"{{AddWhiteNoise:{{probability_of_noise_per_pixel:0.1}}}},{PIXELS},FlattenObservation"),
        (Screen, f"{{ObstructView:{{obstructed_pixels_ratio:0.1,obstruction_width:2}}}},{PIXELS}"),
        (Screen, "RenderCollection,Autoreset,OrderEnforcing,RecordEpisodeStatistics,PassiveEnvChecker"),
        (Screen, "{StickyAction:{repeat_action_probability:0.5,repeat_action_duration:[1,2]}}"),
        (Screen, "{TimeLimit:{max_episode_steps:3}},{TimeAwareObservation:{flatten:false}}"),
        ("Pendulum-v1", "{TimeAwareObservation:{normalize_time:true}},{ReshapeObservation:{shape:[2,2]}}"),
        ("Pendulum-v1", "{RescaleObservation:{min_obs:[0,0,-1],max_obs:2}},{DelayObservation:{delay:2}}"),
        ("Pendulum-v1", "{DtypeObservation:{dtype:float64}},{RescaleAction:{min_action:0,max_action:[3]}},ClipAction"),
        ("Pendulum-v1", "{DiscretizeObservation:{bins:[2,3,4],multidiscrete:true}},{DiscretizeAction:{bins:[3]}}"),
        ("Pendulum-v1", "{FrameStackObservation:{stack_size:2,padding_type:[0,0,0]}}"),
    ],
)
def test_gymnasiums_wrappers_work_from_a_config(env, wrappers):
    name = env if isinstance(env, str) else hand_over(env)
    agent = build(*tiny_algo("ppo")[:-1], f"env.id={name}", f"env.wrappers=[{wrappers}]", "network=mlp", "engine=eager")
    assert agent.collect_steps(7).observations.isfinite().all()


@pytest.mark.parametrize("choice", ["env=ALE/Pong-v5", "env.id=ALE/Pong-v5", "env=PongNoFrameskip-v4"])
def test_every_atari_game_gets_one_protocol(choice):
    breakout, pong = (compose_run([game]).env for game in ("env=ALE/Breakout-v5", choice))
    assert vars(pong) | {"id": breakout.id} == vars(breakout) and pong.wrappers
