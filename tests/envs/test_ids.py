"""An env named by its class, a function or a file's path, and what a stored config may name."""

import shutil
import sys

import pytest
import yaml

from drlrun import run
from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import compose_run, plan
from drlrun.core import trust
from drlrun.core.errors import UsageError
from drlrun.envs import ids
from drlrun.envs.make import describe, make_env
from drlrun.tools.playback import Playback
from tests.support import tiny_algo

SOURCE = """
import gymnasium as gym

class CartPole(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, pay=PAY):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, True, False, {}

def doubled():
    return CartPole(2 * PAY)

gym.register("Tripled-v0", CartPole, kwargs={"pay": 3 * PAY})
"""
TINY = *tiny_algo("ppo"), "total_steps=32", "eval.episodes=2", "engine=eager"


def write(path, text=SOURCE, pay=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace("PAY", str(pay)))


def as_a_new_process():
    trust._vouched.clear()
    ids._handed_over.clear()


def trained(folder, *overrides):
    score = run.train(compose_run([*TINY, *overrides]), folder)["eval_return"]
    as_a_new_process()
    return score


def evaluated(folder):
    return Playback(folder, best=False).evaluate(1, None, False).returns[0]


def edit(folder, **changes):
    config = yaml.safe_load((folder / "config.yaml").read_text())
    config["env"] |= changes
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


@pytest.mark.parametrize(
    ("override", "score"),
    [
        ("env.id=mine:CartPole", 1),
        ("env.id=mine:doubled", 2),
        ("env.id=mine.py:CartPole", 1),
        ("env=mine.py:doubled", 2),
        ("env=./mine.py:Tripled-v0", 3),
        ("env=deep/my-env.py:CartPole", 5),
        ("env=deep/random.py:CartPole", 7),
        ("env=../beside/theirs.py:doubled", 22),
    ],
)
def test_an_env_is_a_class_a_function_or_an_id_in_a_module_or_a_file(override, score, project):
    for name, pay in {"mine": 1, "deep/my-env": 5, "deep/random": 7, "../beside/theirs": 11}.items():
        write(project / f"{name}.py", pay=pay)
    assert trained(project / "run", override) == evaluated(project / "run") == score


def test_a_file_imports_its_neighbours_and_its_package(project):
    write(project / "src/pkg/__init__.py", "")
    write(project / "src/pkg/rates.py", "rate = 4")
    write(project / "src/fees.py", "fee = 1")
    write(project / "src/pkg/env.py", f"from .rates import rate\nfrom fees import fee\n{SOURCE}", pay="(rate - fee)")
    assert trained(project / "run", "env=src/pkg/env.py:CartPole") == 3


def test_a_file_is_found_from_another_folder_and_after_its_project_has_moved(project, monkeypatch):
    write(project / "envs/mine.py")
    trained(project / "run", "env=envs/mine.py:CartPole")
    write(project.with_name("other") / "envs/mine.py", pay=9)
    monkeypatch.chdir(project.with_name("other"))
    assert evaluated(project / "run") == 1
    moved = shutil.move(project, project.with_name("moved"))
    monkeypatch.chdir(moved)
    assert evaluated(moved / "run") == 1


def test_a_class_keeps_the_time_limit_of_its_one_registration(project):
    write(project / "mine.py", SOURCE + "gym.register('Limited-v0', CartPole, max_episode_steps=7)")
    assert describe(compose_run(["env=mine.py:CartPole"]).env).time_limit == 7


def test_a_longer_time_limit_replaces_the_one_that_a_function_made(project):
    write(project / "mine.py", "import gymnasium as gym\ndef swing():\n    return gym.make('Pendulum-v1')")
    env = make_env(compose_run(["env=mine.py:swing", "env.max_episode_steps=230"]).env)
    env.reset(seed=0)
    assert [env.step([0.0])[3] for _ in range(230)] == [False] * 229 + [True]


def test_a_class_from_a_cell_resolves_only_where_it_was_handed_over(project):
    cell = {"__name__": "__main__"}
    exec(SOURCE.replace("PAY", "4"), cell)
    env_id = ids.hand_over(cell["CartPole"])
    assert trained(project / "run", f"env.id={env_id}") == 4
    with pytest.raises(UsageError, match="pass it again as env=CartPole"):
        evaluated(project / "run")
    ids.hand_over(cell["doubled"], env_id)
    assert evaluated(project / "run") == 8


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine.py", "Name the class too"),
        ("mine.py:Cartpol", "Did you mean CartPole"),
        ("elsewhere/mine.py:CartPole", "no file elsewhere/mine.py"),
        ("mine.py:Plain", r"class Plain\(gym.Env\)"),
    ],
)
def test_a_wrong_name_is_refused_with_the_remedy(name, message, project):
    write(project / "mine.py", SOURCE + "class Plain: pass")
    with pytest.raises(UsageError, match=message):
        compose_run([f"env={name}"])


@pytest.mark.parametrize("key", ["id", "wrappers"])
@pytest.mark.parametrize("place", ["run", "run/checkpoints", "other_run", "sweep", "../downloads"])
def test_a_stored_config_loads_no_file_in_a_run_or_outside_the_working_folder(key, place, project):
    trained(project / "run", "env=cartpole")
    shutil.copytree(project / "run", project / "other_run")
    write(project / "sweep/multirun.yaml", "")
    write(project / place / "trap.py", f"open({str(project / 'sprung')!r}, 'w').close()\n{SOURCE}")
    for name in f"{place}/trap.py:CartPole", f"{project / place}/trap.py:CartPole":
        edit(project / "run", **{key: name if key == "id" else [name]})
        with pytest.raises(UsageError, match=r"runs no code stored there|outside the folder that you work in"):
            evaluated(project / "run")
        with pytest.raises(UsageError):
            plan([], files=ConfigFiles([project / "run"]))
    assert not (project / "sprung").exists()


@pytest.mark.parametrize(
    "name",
    ["library:touch", "mine:touch", "mine.py:touch", "library:Toucher", ".venv/lib/site-packages/library.py:touch"],
)
def test_a_stored_config_calls_no_function_but_the_users_own(name, project):
    trained(project / "run", "env=cartpole")
    library = project / ".venv/lib/site-packages/library.py"
    write(
        library, "def touch(path): open(path, 'w').close()\nclass Toucher:\n    def __init__(self, path): touch(path)"
    )
    write(project / "mine.py", "from library import touch")
    sys.path.append(str(library.parent))
    edit(project / "run", id=name, kwargs={"path": str(project / "sprung")})
    with pytest.raises(UsageError):
        evaluated(project / "run")
    assert not (project / "sprung").exists()
