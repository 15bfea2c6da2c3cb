"""Runs that the first release stored, each stopped halfway: every kind of checkpoint must open whole."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from drlrun import run
from drlrun.core.records import read_metrics
from drlrun.run import checkpoints
from drlrun.run.build import build_agent
from drlrun.run.inputs import load_inputs
from drlrun.run.state import agent_state, restore_agent
from tests.commands import drlrun

ARCHIVE = Path(__file__).with_name("samples") / "format_1.zip"
NAMES = sorted({name.split("/")[0] for name in zipfile.ZipFile(ARCHIVE).namelist()})


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    shutil.unpack_archive(ARCHIVE, folder)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_it_scores_what_it_scored(name, unpacked, capsys):
    assert drlrun("eval", unpacked / name, "--best", "--json") == 0
    stored = checkpoints.read(unpacked / name / "checkpoints" / "best.npz").header["eval_return"]
    assert json.loads(capsys.readouterr().out)["mean_return"] == pytest.approx(stored, rel=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_its_state_comes_back_and_it_resumes(name, unpacked, tmp_path):
    folder = shutil.copytree(unpacked / name, tmp_path / name)
    config, stored = run.load_config(folder), checkpoints.latest(folder).section("agent/")
    agent = build_agent(config, **load_inputs(config, folder))
    assert restore_agent(agent, stored) == []
    for key, array in agent_state(agent).items():
        np.testing.assert_array_equal(array, stored[key], err_msg=key)

    before = read_metrics(folder)
    assert run.resume(folder)["status"] == "finished"
    assert before and read_metrics(folder)[: len(before)] == before
    assert drlrun("compare", folder, "--json") == 0


def test_one_exports(unpacked, tmp_path):
    assert drlrun("export", unpacked / "sac", "--out", tmp_path / "policy.pt2") == 0
