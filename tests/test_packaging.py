import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_trains_in_another_folder(tmp_path):
    [sdist] = SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    [source] = (tmp_path / "source").iterdir()
    [wheel] = WheelBuilder(str(source)).build(directory=str(tmp_path), versions=["standard"])
    site, work = tmp_path / "site", tmp_path / "work"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site]
    subprocess.run([*install, wheel], check=True)
    shipped = {name.removeprefix("drlrun/") for name in zipfile.ZipFile(wheel).namelist() if name.endswith(".yaml")}
    configs = {file.relative_to(ROOT).as_posix() for file in (ROOT / "configs").rglob("*.yaml")}
    assert shipped == {*configs, "config/format1.yaml"}

    # Only the installed copy has this seed, so the result shows that the checkout's configs were not the ones read.
    base = site / "drlrun/configs/config.yaml"
    base.write_text(base.read_text(encoding="utf-8").replace("seed: 0", "seed: 17"), encoding="utf-8")
    work.mkdir()
    command = [site / "bin/drlrun", "train", "total_steps=256", "eval.every=0", "engine=eager"]
    subprocess.run(command, cwd=work, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    [result] = (json.loads(file.read_text()) for file in work.glob("outputs/**/result.json"))
    assert (result["status"], result["seed"]) == ("finished", 17)
