"""Envs that draw from global generators, keep state between episodes, share it, or can only exist once."""

import multiprocessing
import random
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core.errors import UsageError
from drlrun.envs import remote
from drlrun.envs.gym_envs import GymEnvs
from drlrun.envs.ids import hand_over
from drlrun.envs.probe import habits_of
from drlrun.launch.sizing import usable_workers
from tests.commands import drlrun
from tests.envs.plain import Plain, at_once, logged, replayed, score, weights

SHARED = random.Random()
DRAWS = {"numpy": np.random.normal, "python": random.random, "torch": lambda: torch.rand(()).item()}


def settings(env, *overrides):
    return compose_run([f"env.id={hand_over(env)}", *overrides]).env


class Drawing(Plain):
    def __init__(self, source="numpy"):
        self.draw = DRAWS[source]

    def look(self):
        return self.draw()

    def pay(self, action):
        return action * self.draw() + self.draw()


@pytest.mark.parametrize("source", DRAWS)
def test_global_generators_give_one_result_in_any_process_and_after_a_resume(source, train, caplog):
    overrides = f"env.kwargs.source={source}", "eval.episodes=3"
    here, apart = train(Drawing, *overrides), train(Drawing, *overrides, "env.subprocesses=true")
    halted = train(Drawing, *overrides, progress=at_once)
    run.resume(halted)
    assert weights(here) == weights(apart) == weights(halted) and not caplog.text
    returns = replayed(apart).returns
    assert len(set(returns)) == 3 and np.mean(returns) == score(apart) == score(here)


class Unseeded(Plain):
    """Its reset seeds nothing."""

    def __init__(self, source):
        self.rng, self.old, self.python = np.random.default_rng(), np.random.RandomState(0), random.Random()
        self.source = source

    def reset(self, *, seed=None, options=None):
        return super().reset()

    def pay(self, action):
        return (action + 1) * (
            self.observation_space.sample()[0] if self.source == "space" else getattr(self, self.source).random()
        )


@pytest.mark.parametrize("source", ["space", "np_random", "rng", "old", "python"])
def test_generators_that_an_env_holds_and_never_seeds_give_one_result(source, train, caplog):
    overrides = f"env.kwargs.source={source}", "eval.episodes=3"
    whole, halted = train(Unseeded, *overrides), train(Unseeded, *overrides, progress=at_once)
    run.resume(halted)
    assert weights(whole) == weights(halted) and not caplog.text
    returns = replayed(whole).returns
    assert len(set(returns)) == 3 and np.mean(returns) == score(whole)


class Weekly(Plain):
    day = -1

    def begin(self):
        self.day += 1

    def pay(self, action):
        return self.day % 7 / 5


def test_an_env_that_moves_on_is_evaluated_from_its_first_episode_in_order(train):
    folder = train(Weekly, "eval.episodes=7")
    assert replayed(folder).returns == pytest.approx(range(7))
    assert logged(folder, "eval/return") == pytest.approx([3, 3])


class Levels(Plain):
    """Nothing shows until it has played many episodes."""

    def __init__(self):
        self.log = {"played": 0}

    def begin(self):
        self.log["played"] += 1

    def pay(self, action):
        return float(self.log["played"] > 12)


def test_state_that_the_probe_cannot_see_still_scores_alike_in_the_run_and_later(train):
    folder = train(Levels, "eval.every=1", "total_steps=320")
    assert logged(folder, "eval/return")[-2] == 5 and score(folder) == np.mean(replayed(folder).returns) == 0


@pytest.mark.parametrize(("env", "notice"), [(Weekly, "did not come back"), (Levels, "in Levels.log")])
def test_a_resume_that_cannot_be_exact_says_so(env, notice, train, caplog):
    run.resume(train(env, progress=at_once))
    assert notice in caplog.text


def test_minatar_resumes_exactly(train, caplog):
    overrides = "MinAtar/Breakout-v1", "env.kwargs.sticky_action_prob=0.8", "eval.episodes=1", "env.num_envs=4"
    halted = train(*overrides, "total_steps=256", progress=lambda progress: progress.steps >= 128)
    run.resume(halted)
    assert weights(halted) == weights(train(*overrides, "total_steps=256")) and not caplog.text


class Centred(gym.ObservationWrapper):
    mean = 0

    def observation(self, observation):
        self.mean += 0.1 * (observation - self.mean)
        return observation - self.mean


@pytest.mark.parametrize("wrapper", [gym.wrappers.NormalizeObservation, Centred])
def test_a_wrapper_with_running_statistics_is_refused_with_the_key_to_use(wrapper, train):
    for env, overrides in (Plain, [f"env.wrappers=['{hand_over(wrapper)}']"]), (lambda: wrapper(Plain()), []):
        with pytest.raises(UsageError, match=r"env\.normalize_observations=true"):
            train(env, *overrides)


class Wandering(Plain):
    def look(self):
        return self.np_random.normal()


class NextGoal(gym.ObservationWrapper):
    episodes = 0

    def reset(self, **options):
        self.episodes += 1
        return super().reset(**options)

    def observation(self, observation):
        return observation - self.episodes % 5


def test_a_wrapper_that_counts_episodes_is_told_from_one_with_statistics():
    assert not habits_of(settings(lambda: NextGoal(Wandering()))).repeats
    with pytest.raises(UsageError, match=r"env\.normalize_observations=true"):
        habits_of(settings(lambda: Centred(gym.wrappers.MaxAndSkipObservation(Wandering(), 2))))


class Arm(Plain):
    """All copies move one arm, whose sensor is noisy."""

    position, noise = 0, 0.0

    def begin(self):
        Arm.position = 0

    def look(self):
        return Arm.position + self.noise * np.random.default_rng().normal()

    def pay(self, action):
        Arm.position += 1
        return float(Arm.position == self.time)


class NoisyArm(Arm):
    noise = 0.01

    def pay(self, action):
        return super().pay(action) * 0


class SharedGoal(Plain):
    def begin(self):
        SharedGoal.goal = self.np_random.random()

    def pay(self, action):
        return self.goal


class Locked(Arm):
    open_copies = made = 0

    def __init__(self):
        if Locked.open_copies:
            raise OSError("busy")
        Locked.open_copies, Locked.made = 1, Locked.made + 1

    def close(self):
        Locked.open_copies = 0


@pytest.mark.parametrize("env", [Arm, NoisyArm, SharedGoal, Locked])
def test_copies_that_disturb_each_other_are_refused_with_the_mode_to_use(env, train):
    with pytest.raises(UsageError, match=r"env\.single=true"):
        train(env, "env.num_envs=1")


def test_copies_in_their_own_processes_share_no_global(train):
    assert score(train(Arm, "env.subprocesses=true", "eval.episodes=2")) == 5


class Reseeded(Plain):
    def begin(self):
        seed = int(self.np_random.integers(2**31))
        Reseeded.rng = np.random.default_rng(seed)
        SHARED.seed(seed), np.random.seed(seed), self.observation_space.seed(seed)

    def look(self):
        return SHARED.random() + self.rng.random() + np.random.rand() + self.observation_space.sample()[0] / 2


@pytest.mark.parametrize(
    "look",
    [
        lambda self: np.random.default_rng().normal(),
        lambda self: np.random.default_rng().random() < 0.1,
        lambda self: random.SystemRandom().random() < 0.5,
        lambda self: time.perf_counter() % 50,
        lambda self: SHARED.random(),
    ],
)
def test_an_env_that_is_merely_random_is_not_refused(look):
    for _ in range(5):
        habits_of(settings(type("Random", (Plain,), {"look": look})))


def test_copies_may_share_a_generator_that_each_reset_seeds():
    assert habits_of(settings(Reseeded)).streams == ("numpy",)


def test_the_probe_is_brief():
    class Counted(Plain):
        steps = 0

        def pay(self, action):
            Counted.steps += 1
            return 0.0

    habits_of(settings(Counted))
    assert 0 < Counted.steps < 100


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_single_env_is_made_once_by_each_command(algo, tmp_path):
    folder, env = tmp_path / "run", [f"env.id={hand_over(Locked)}", "env.single=true", f"algo={algo}", "engine=eager"]
    for command in (
        ["train", *env, "total_steps=256", "eval.every=64", f"hydra.run.dir={folder}"],
        ["resume", folder, "total_steps=384"],
        ["eval", folder],
        ["collect", folder, "--out", tmp_path / "steps.npz"],
    ):
        Locked.made = 0
        assert drlrun(*command) == 0
        assert (Locked.made, Locked.open_copies) == (1, 0), command
    assert {*logged(folder, "train/return"), *logged(folder, "eval/return")} == {5}


def test_a_sweep_of_a_single_env_runs_one_job_at_a_time(tmp_path):
    env = f"env.id={hand_over(Locked)}", "env.single=true", "engine=eager", "total_steps=1", "eval.episodes=1"
    assert usable_workers([compose_run(list(env))]) == 1
    assert drlrun("train", "-m", "seed=0,1", *env, f"hydra.sweep.dir={tmp_path}") == 0


class Simulated(Plain):
    """Starts a process of its own, and gets stuck on action 2."""

    def __init__(self):
        self.child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(600,), daemon=True)
        self.child.start()

    def pay(self, action):
        time.sleep(600 * (action == 2))
        return self.child.pid

    def close(self):
        self.child.terminate()


def test_a_stuck_env_process_is_ended_with_what_it_started(monkeypatch):
    monkeypatch.setattr(remote, "CLOSE_SECONDS", 600)
    envs = GymEnvs(settings(Simulated, "env.subprocesses=true", "env.num_envs=1", "env.probe=false"), 0)
    simulator = psutil.Process(int(envs.step(np.array([0])).rewards[0]))
    envs.copies[0].start_step(2)
    envs.close()
    psutil.wait_procs([simulator], 1)
    assert not envs.copies[0].process.is_alive()
    assert not simulator.is_running() or simulator.status() == psutil.STATUS_ZOMBIE


@pytest.mark.usefixtures("spawning")
@pytest.mark.parametrize("origin", ["cell", "plugin", "file"])
def test_a_spawned_process_can_make_any_env(origin, project):
    source = "import gymnasium as gym\nfrom drlrun.envs.compass import Compass\nclass Mine(Compass): pass\n"
    (project / "mine.py").write_text(source + "gym.register('Mine-v0', Mine)")
    exec(source, cell := {"__name__": "__main__"})
    names = {"cell": [f"env.id={hand_over(cell['Mine'])}"], "plugin": ["plugins=[mine]", "env.id=Mine-v0"]}
    env = names.get(origin, ["env.id=mine.py:Mine"])
    rows = []
    for apart in (True, False):
        envs = GymEnvs(compose_run([*env, "env.num_envs=1", "env.probe=false", f"env.subprocesses={apart}"]).env, 0)
        rows.append(envs.step(np.array([1])).next_observations.tolist())
        envs.close()
    assert rows[0] == rows[1]
