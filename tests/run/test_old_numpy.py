"""`np.savez` before NumPy 2.2 stores `allow_pickle=False` as one more array, and drlrun 0.1.0 passed it."""

import zipfile

import numpy as np

from tests.commands import brief_run, drlrun, train


def add_stray(path):
    with zipfile.ZipFile(path, "a") as archive, archive.open("allow_pickle.npy", "w") as member:
        np.save(member, False)


def test_checkpoints_and_datasets_with_the_stray_array_open(tmp_path):
    run, steps = brief_run(tmp_path / "run"), tmp_path / "steps.npz"
    for checkpoint in run.glob("checkpoints/*.npz"):
        add_stray(checkpoint)
    assert drlrun("collect", run, "--episodes=2", "--out", steps) == 0
    assert drlrun("resume", run, "total_steps=400") == 0
    with np.load(steps) as archive:
        assert "allow_pickle" not in archive
    add_stray(steps)
    train(tmp_path / "clone", "algo=bc", f"algo.dataset={steps}", "total_steps=2", "eval.episodes=1", "engine=eager")
