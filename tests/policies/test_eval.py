import io
import json

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drlrun.config.jobs import compose_run
from drlrun.core.records import read_metrics, read_result
from drlrun.envs.grids import grid_of
from drlrun.envs.make import describe
from drlrun.envs.tabular import transition_table
from drlrun.evaluation.videos import GIF_FRAMES, Gif
from drlrun.tools.playback import Playback
from drlrun.tools.value_map import value_panels
from tests.commands import QUIZ, brief_run, drlrun, train

FADING = f"env.id={__name__}:Fading-v0"


class Fading(gym.Env):
    """Three steps with random rewards, drawn as a grey that starts at 0 and rises by 80 a step."""

    metadata = {"render_modes": ["rgb_array", "human"], "render_fps": 10}  # noqa: RUF012
    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def __init__(self, render_mode=None, bonus=0, states=4):
        self.render_mode, self.bonus, self.observation_space = render_mode, bonus, gym.spaces.Discrete(states)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        print("a step, shown as", self.render_mode)
        return self.time, self.bonus + self.np_random.random() + float(action), self.time == 3, False, {}

    def render(self):
        return np.full((201, 303, 3), 80 * self.time, np.uint8)


gym.register("Fading-v0", Fading)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = ["total_steps=160", "algo.lr=0.1", "eval.env_kwargs.bonus=10"]
    return brief_run(tmp_path_factory.mktemp("eval") / "run", FADING, "env.num_envs=1", *settings)


@pytest.fixture
def scores(run, capsys):
    def play(*arguments):
        capsys.readouterr()
        assert drlrun("eval", run, "--json", *arguments) == 0
        return json.loads(capsys.readouterr().out)  # the env's own printing must not be there

    return play


def test_it_repeats_the_runs_last_evaluation_or_its_best(run, scores):
    assert scores()["mean_return"] == pytest.approx(read_result(run)["eval_return"])
    assert scores("--best")["mean_return"] == pytest.approx(max(row.get("eval/return", 0) for row in read_metrics(run)))


def test_seed_episodes_and_env_kwargs(scores):
    returns = scores("--episodes", 12, "--seed", 1)["returns"]
    assert len(set(returns)) == 12 and set(returns).isdisjoint(scores("--seed", 2)["returns"])
    shifted = scores("--episodes", 12, "env.kwargs.bonus=0", "--seed", 1)["returns"]
    assert shifted == pytest.approx([total - 30 for total in returns])


def test_stochastic_samples_the_actions(tmp_path):
    playback = Playback(brief_run(tmp_path / "run", QUIZ), best=False)
    greedy, sampled = (playback.evaluate(30, 0, stochastic).returns for stochastic in (False, True))
    assert greedy != sampled == playback.evaluate(30, 0, True).returns


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["algo.lr=1"], "Cannot apply algo.lr=1"),
        (["env.kwargs.bonus=1,2"], "single values"),
        (["env.kwargs.bonsu=1"], "bonsu"),
        (["env.kwargs.states=5"], "other observations"),
        (["--episodes", "0"], "from 1 to"),
        (["--video", "film.txt"], "must end in .mp4 or .gif"),
        (["--values", "values.png"], "transition table"),
    ],
)
def test_refusals_leave_no_file(run, arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert drlrun("eval", run, *arguments) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_folder_of_runs_is_refused_where_one_policy_is_needed(run, tmp_path, capsys):
    assert drlrun("collect", run.parent, "--out", tmp_path / "steps.npz") == 2
    assert f"such as {run}" in capsys.readouterr().err


def greys(gif):
    with Image.open(gif) as film:
        return [film.seek(index) or film.convert("L").getpixel((9, 9)) for index in range(film.n_frames)]


def test_a_gif_shows_every_state_of_the_episodes_that_were_scored(scores, tmp_path):
    assert scores("--episodes", 2, "--video", tmp_path / "film.gif") == scores("--episodes", 2)
    assert greys(tmp_path / "film.gif") == [0, 80, 160, 240] * 2


def test_an_mp4_does_too(scores, tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    scores("--video", tmp_path / "film.mp4")
    header, *frames = ffmpeg.read_frames(tmp_path / "film.mp4")
    assert header["fps"] == 10 and [frame[0] for frame in frames] == pytest.approx([0, 80, 160, 240] * 3, abs=4)


def test_a_long_gif_is_thinned_and_reaches_the_end(tmp_path):
    gif = Gif(tmp_path / "long.gif")
    for step in range(5 * GIF_FRAMES):
        gif(np.full((10, 10, 3), step * 250 // (5 * GIF_FRAMES), np.uint8), 10)
    gif.close()
    assert len(gif.frames) <= GIF_FRAMES and greys(gif.path)[-1] == 249


def test_the_window_is_the_envs_own(run, capsys, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    assert drlrun("eval", run, "--window", "--episodes", 1) == 0
    assert capsys.readouterr().err.count("shown as human") == 3


def test_an_env_that_cannot_draw_is_refused_before_training(tmp_path, capsys):
    assert drlrun("train", QUIZ, "eval.animate=true", f"hydra.run.dir={tmp_path / 'run'}") == 2
    assert "render_modes" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_animations_reach_tensorboard_outlast_a_resume_and_change_no_weight(tmp_path):
    settings = [FADING, "env.num_envs=1", "total_steps=32", "eval.every=16"]
    plain, animated = brief_run(tmp_path / "a", *settings), brief_run(tmp_path / "b", *settings, "eval.animate=true")
    assert read_result(plain)["weights_sha256"] == read_result(animated)["weights_sha256"]
    assert drlrun("resume", animated, "total_steps=48") == 0
    images = EventAccumulator(str(animated)).Reload().Images("eval/episode")
    assert [(image.step, image.width) for image in images] == [(16, 303), (32, 303), (48, 303)]
    assert greys(io.BytesIO(images[0].encoded_image_string)) == [0, 80, 160, 240]


def test_the_picture_of_a_solved_lake_has_the_known_values(tmp_path):
    run = train(tmp_path / "run", "algo=policy_iteration", "env=frozen_lake", "eval.episodes=1", "eval.every=0")
    playback = Playback(run, best=False)
    panels = value_panels(playback, transition_table(playback.config.env, playback.spaces))
    assert [panel.values[0].item() for panel in panels] == pytest.approx([0.542026] * 3, abs=1e-5)
    assert panels[0].actions.tolist() == panels[-1].actions.tolist()
    assert drlrun("eval", run, "--values", tmp_path / "lake.png") == 0
    with Image.open(tmp_path / "lake.png") as picture:
        assert picture.width > 2 * picture.height


@pytest.mark.parametrize(
    "env", [["env=cliff_walking"], ["env=taxi"], ["env=frozen_lake", "env.kwargs.is_slippery=false"]]
)
def test_arrows_point_where_the_env_moves(env):
    config = compose_run(env).env
    grid, table = grid_of(config), transition_table(config, describe(config))
    row, column = 2, 2
    for arrow, (down, right) in {"←": (0, -1), "↑": (-1, 0)}.items():
        arrived = table.next_states[grid.states[row, column], grid.actions.index(arrow), 0]
        assert arrived == grid.states[row + down, column + right]
