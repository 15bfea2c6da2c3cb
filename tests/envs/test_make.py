import importlib.util
import multiprocessing
from contextlib import closing

import pytest

from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.run.state import weights_sha256
from tests.support import build, tiny, trained

NOISY = "env.id=tests.toy_envs:Noisy-v0"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["env.id=CartPol-v1"], "Did you mean CartPole-v1"),
        (["env.id=no_such_module:Env-v0"], "no module 'no_such_module'"),
        (["env=pendulum", "env.kwargs.gravity=3"], "gravity.*keys it takes: render_mode, g"),
        (["env.wrappers=[ClipRewrd]"], "Did you mean ClipReward"),
        (["env.wrappers=['os:system']"], "not a Gymnasium wrapper"),
        (["env.wrappers=[{ClipReward:{most:1}}]"], "keys it takes: min_reward, max_reward"),
        (["env.action_mask=true"], "gives no info"),
        (["env.id=tests.toy_envs:Counter-v0", "env.finite_horizon=true"], "no time limit"),
    ],
)
def test_mistakes_are_refused_with_the_remedy(overrides, message):
    with pytest.raises(UsageError, match=message):
        compose_run(overrides)


def test_a_missing_extra_is_named(monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "Box2D" else find_spec(name))
    with pytest.raises(UsageError, match=r"\[box2d\]"):
        compose_run(["env.id=BipedalWalker-v3"])


def test_wrappers_take_kwargs():
    agent = build("env.wrappers=[{ClipReward:{max_reward:0.25}}]")
    assert (agent.collect_steps(3).rewards == 0.25).all()


def test_a_finite_horizon_terminates_and_is_observed():
    agent = build("env.id=tests.toy_envs:Counter-v0", "env.max_episode_steps=4", "env.finite_horizon=true")
    episode = agent.collect_episodes(1)
    assert episode.observations.tolist() == [[0, 1], [1, 0.75], [2, 0.5], [3, 0.25]]
    assert episode.terminated.tolist() == [False, False, False, True]
    assert not episode.truncated.any()


def test_numbers_in_info_are_gathered_and_a_missing_key_is_noticed(caplog):
    agent = build(NOISY, "env.num_envs=1", "env.log_info=[steps,step]")
    agent.collect_steps(7)
    assert agent.experience.tally.info.take() == {"info/steps": [1, 2, 3, 4, 5, 6, 7]}
    assert caplog.text.count("reported no 'step'. Did you mean steps?") == 1


@pytest.mark.parametrize("algo", ["ppo", "reinforce"])
def test_subprocesses_give_the_same_weights_and_end(algo):
    overrides = *tiny(algo), "env.num_envs=2", "env.compiled=false"
    remote = trained(*overrides, "env.subprocesses=true")
    with closing(remote.experience):
        assert len(multiprocessing.active_children()) == 2
    assert weights_sha256(remote) == weights_sha256(trained(*overrides))
    assert not multiprocessing.active_children()


def test_an_exception_in_a_subprocess_keeps_its_traceback():
    agent = build(NOISY, "env.kwargs.quirk=masked", "env.action_mask=false", "env.probe=false", "env.subprocesses=true")
    with closing(agent.experience), pytest.raises(RuntimeError, match=r"(?s)toy_envs\.py.*a masked action was taken"):
        agent.iterate()


def test_mujoco_leaves_no_file_and_no_noise(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    build("env=half_cheetah", "env.num_envs=1").collect_steps(2)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
