"""Opening a run that someone else made."""

import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from drlrun import run
from drlrun.cli import resume as resume_command
from drlrun.core.errors import UsageError
from drlrun.core.records import read_metrics, read_result
from drlrun.core.trust import fence
from drlrun.run import checkpoints
from drlrun.tools.playback import Playback
from tests.run.make_sample import SAMPLE, make_sample

TRAP = "import pathlib; pathlib.Path({!r}).touch()"


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    return make_sample(tmp_path_factory.mktemp("theirs"))


@pytest.fixture
def received(theirs, tmp_path, monkeypatch):
    """Someone's run, in a sweep's folder, in the folder that the user works in."""
    monkeypatch.setattr(fence, "folders", set())
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(theirs, tmp_path / "sweep" / "theirs")
    (tmp_path / "sweep" / "multirun.yaml").touch()
    yield folder
    for name in [name for name in sys.modules if name.split(".")[0] in ("sweep", "my_module")]:
        del sys.modules[name]


def edit(folder, **changes):
    config = yaml.safe_load((folder / "config.yaml").read_text())
    for key, value in changes.items():
        (config if key in config else config["env"])[key] = value
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def test_the_sample_run_of_format_1_opens_and_resumes(tmp_path):
    received = shutil.copytree(SAMPLE, tmp_path / "sample")
    assert read_result(received)["format"] == 1
    assert run.load_policy(received, best=True).greedy(torch.zeros(3, 4)).shape == (3,)
    before = read_metrics(received)
    assert run.resume(received)["status"] == "finished"
    assert before and read_metrics(received)[: len(before)] == before


@pytest.mark.parametrize("key", ["plugins", "id", "wrappers"])
@pytest.mark.parametrize(
    ("working_folder", "file", "module"),
    [
        ("sweep/theirs", "sweep/theirs/trap.py", "trap"),
        ("sweep/theirs/checkpoints", "sweep/theirs/checkpoints/trap.py", "trap"),
        ("sweep", "sweep/trap.py", "trap"),
        (".", "sweep/theirs/trap.py", "sweep.theirs.trap"),
        (".", "sweep/theirs/__init__.py", "sweep.theirs"),
    ],
)
def test_no_module_is_imported_from_inside_a_run(key, working_folder, file, module, received, tmp_path, monkeypatch):
    (tmp_path / file).write_text(TRAP.format(str(tmp_path / "sprung")))
    edit(received, **{key: {"plugins": [module], "id": f"{module}:CartPole-v1", "wrappers": [f"{module}:W"]}[key]})
    monkeypatch.chdir(tmp_path / working_folder)
    run.load_policy(received)  # which needs neither the env nor the plugins
    for open_run in (lambda folder: Playback(folder, best=False), run.resume):
        with pytest.raises(UsageError, match="runs no code stored there"):
            open_run(received)
    assert not (tmp_path / "sprung").exists()


def test_resuming_many_runs_fences_them_all_before_opening_one(received, tmp_path, monkeypatch):
    (tmp_path / "sweep" / "multirun.yaml").unlink()
    neighbour = shutil.copytree(received, received.with_name("zz"))
    (neighbour / "trap.py").write_text(TRAP.format(str(tmp_path / "sprung")))
    edit(received, plugins=["trap"])
    monkeypatch.chdir(neighbour)
    with pytest.raises(UsageError, match="runs no code stored there"):
        resume_command.main(["..", "total_steps=999"])


def test_a_link_does_not_lead_round_the_fence(received, tmp_path):
    (received / "trap.py").write_text(TRAP.format(str(tmp_path / "sprung")))
    (tmp_path / "trap.py").symlink_to(received / "trap.py")
    edit(received, plugins=["trap"])
    with pytest.raises(UsageError, match="runs no code stored there"):
        run.load_config(received)


def test_the_users_own_module_loads_from_the_folder_they_work_in(received, tmp_path):
    (tmp_path / "my_module.py").write_text(TRAP.format(str(tmp_path / "imported")))
    edit(received, plugins=["my_module"])
    assert run.resume(received)["status"] == "finished" and (tmp_path / "imported").exists()
    edit(received, plugins=[], id="my_module:CartPole-v1")
    assert Playback(received, best=False).policy.greedy(torch.zeros(1, 4)).shape == (1,)


def test_a_config_from_before_a_key_was_added_opens_with_its_default(received, caplog):
    whole = run.load_config(received)
    config = yaml.safe_load((received / "config.yaml").read_text())
    del config["init"], config["env"]["wrappers"], config["algo"]["gamma"], config["network"]["activation"]
    (received / "config.yaml").write_text(yaml.safe_dump(config))
    older = run.load_config(received)
    assert (older.init, older.env, older.algo.gamma) == (whole.init, whole.env, 0.99)
    assert "no algo.gamma" in caplog.text
    assert run.resume(received)["status"] == "finished"

    del config["env"]["id"]
    (received / "config.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(UsageError, match=r"env\.id has no value"):
        run.load_config(received)


def test_a_config_edited_beyond_its_checkpoint_is_refused(received):
    edit(received, id="Acrobot-v1")
    with pytest.raises(UsageError, match=r"Undo the edit of env\.id"):
        run.resume(received)


@pytest.mark.parametrize(
    "changes",
    [
        {"plugins": ["this"]},
        {"plugins": ["pytest.__main__"]},
        {"id": "this:CartPole-v1"},
        {"wrappers": [{"builtins:print": {"end": "sprung"}}]},
        {"wrappers": [{"rich:print": {"end": "sprung"}}]},
    ],
)
def test_a_config_names_no_arbitrary_module_or_callable(changes, received, capsys):
    edit(received, **changes)
    with pytest.raises(UsageError):
        Playback(received, best=False)
    assert capsys.readouterr().out == ""


def test_yaml_builds_no_objects(received, tmp_path):
    (received / "config.yaml").write_text(f"seed: !!python/object/apply:os.mkdir [{tmp_path / 'sprung'}]")
    with pytest.raises(UsageError, match="Could not read"):
        run.load_config(received)
    assert not (tmp_path / "sprung").exists()


def test_a_pickle_in_a_checkpoint_is_not_loaded(received, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    path = checkpoints.saved(received)[-1]
    arrays = dict(np.load(path))
    np.savez(path, **arrays | {next(iter(arrays)): np.array([Trap()])})
    assert zipfile.ZipFile(path).testzip() is None
    with pytest.raises(checkpoints.DamagedError):
        checkpoints.read(path)
    assert not (tmp_path / "sprung").exists()


def test_resuming_writes_through_no_link(received, tmp_path):
    (tmp_path / "mine").write_text("mine")
    for name in ("metrics.jsonl", ".partial", "checkpoints/.partial", "checkpoints/best.npz"):
        (received / name).unlink(missing_ok=True)
        (received / name).symlink_to(tmp_path / "mine")
    run.resume(received)
    assert (tmp_path / "mine").read_text() == "mine"


def test_init_from_takes_the_policy_and_a_resume_no_longer_needs_it(small, train, tmp_path, outcome):
    source = train("source", *small, "seed=1", "env.normalize_observations=false")  # whose statistics would move
    frozen = train("frozen", *small, f"init_from={source}", "algo.lr=1e-30")
    torch.testing.assert_close(run.load_policy(frozen).state_dict(), run.load_policy(source).state_dict())
    with pytest.raises(UsageError, match="does not fit"):
        train("wider", *small, f"init_from={source}", "network.hidden=[7]")
    assert not (tmp_path / "wider").exists()

    straight = train("straight", *small, f"init_from={source}")
    stopped = train("stopped", *small, f"init_from={source}", progress=lambda progress: True)
    shutil.rmtree(source)
    run.resume(stopped)
    assert outcome(stopped) == outcome(straight)
