"""Every command and Python example in the docs runs, on a small budget."""

import importlib
import re
import shlex
import shutil
import sys
from operator import attrgetter
from pathlib import Path

import pytest

from drlrun import api, load_results
from tests.commands import drlrun, train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GUIDE = ROOT / "docs" / "own_env.md"
# These need a cluster, a GPU or a server, serve until they are stopped, or only print shell code.
NOT_RUN = re.compile(r"launcher=(submitit_slurm|ray)|device=cuda|trackers=|^drlrun board|-sc ")
BUDGETS = {
    "train": ["seed=0", "total_steps=1", "eval.episodes=1"],
    "eval": ["--episodes=1"],
    "collect": ["--episodes=2"],
    "variance": ["--batches=10", "total_steps=50"],
    "tune": ["tune.trials=2", "tune.seeds=1", "tune.fresh_seeds=2", "total_steps=1", "eval.episodes=1"],
}


def blocks(page, languages):
    fenced = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text("utf-8"))
    return [text for language, text in fenced if language in languages]


def commands(page):
    """Those in shell blocks, and in the last column of the table of formulas."""
    lines = [line for block in blocks(page, ("sh", "bash", "")) for line in block.splitlines()]
    if page.name == "algorithms.md":
        rows = [line.split(" | ")[-1] for line in page.read_text("utf-8").splitlines() if line.startswith("|")]
        lines += [f"drlrun train {overrides}" for row in rows for overrides in re.findall(r"`(algo=[^`]+)`", row)]
    return [line for line in dict.fromkeys(lines) if line.startswith("drlrun ") and not NOT_RUN.search(line)]


def shrunk(command, *words):
    """With the least work that the command will take. The budget's keys replace those that were typed."""
    budget = BUDGETS.get(command, [])
    keys = {word.partition("=")[0] for word in budget if not word.startswith("--")}
    return [command, *(word for word in words if word.partition("=")[0] not in keys), *budget]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """What the docs call RUN and SWEEP."""
    folder, brief = tmp_path_factory.mktemp("docs"), ["total_steps=512", "eval.episodes=1"]
    train(folder / "RUN", *brief)
    assert drlrun("train", "-m", "seed=0,1", f"hydra.sweep.dir={folder / 'SWEEP'}", *brief) == 0
    return folder


@pytest.fixture
def workplace(tmp_path, monkeypatch, stand_ins):
    for source in (ROOT / "examples", stand_ins):
        shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    (tmp_path / "parking.py").write_text(blocks(GUIDE, ["python"])[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_the_commands_run(page):
    for line in commands(page):
        assert drlrun(*shrunk(*shlex.split(line, comments=True)[1:])) == 0, line


@pytest.mark.usefixtures("workplace")
def test_the_python_page_runs(monkeypatch):
    def shrink(name, **budget):
        function = getattr(api, name)
        monkeypatch.setattr(api, name, lambda *settings, **keys: function(*settings, **keys | budget))

    brief = {"total_steps": 512, "engine": "eager", "eval": {"episodes": 1, "every": 0}}
    shrink("train", **brief)
    shrink("sweep", **brief, seed=0)
    shrink("resume", total_steps=2048)
    shrink("evaluate", episodes=2)
    names = {}
    exec("\n".join(blocks(ROOT / "docs" / "python.md", ["python"])), names)
    assert len(names["steps"]) == len(names["returns"]) > 0


@pytest.mark.usefixtures("workplace")
def test_the_variant_of_ppo_changes_what_is_learned(tmp_path):
    [code] = blocks(ROOT / "docs" / "extending.md", ["python"])
    (tmp_path / "robust_ppo.py").write_text(code)
    variant = "plugins=[robust_ppo]", "algo=robust_ppo"
    runs = [(), (*variant, "algo.advantage_limit=1e9"), variant]
    plain, unlimited, limited = (
        api.train(*overrides, "total_steps=1024", "eval.episodes=1").result["weights_sha256"] for overrides in runs
    )
    assert plain == unlimited != limited


@pytest.mark.usefixtures("workplace")
def test_the_example_algorithm_learns_the_example_env_and_resumes_exactly():
    overrides = "plugins=[cross_entropy]", "algo=cross_entropy", "env.id=corridor:Corridor-v0"
    straight, halted = (api.train(*overrides, f"total_steps={steps}") for steps in (3000, 500))
    assert drlrun("resume", halted.folder, "total_steps=3000") == 0
    assert load_results(halted.folder)[0].result["weights_sha256"] == straight.result["weights_sha256"]
    assert straight.result["eval_return"] >= -5


@pytest.mark.usefixtures("workplace")
def test_the_guide_leads_from_an_empty_file_to_a_policy_that_parks(capsys):
    assert drlrun(*shlex.split(commands(GUIDE)[0])[1:]) == 0
    assert load_results("outputs/parking")[0].result["eval_success"] > 0.9
    exec(blocks(GUIDE, ["python"])[1], {})
    assert capsys.readouterr().out.endswith("Parked\n")


def test_the_functions_and_files_that_are_named_exist():
    for name in re.findall(r"\| `(\w+\.\w+\.[\w.]+)` \|", (ROOT / "docs" / "algorithms.md").read_text("utf-8")):
        folder, module, *path = name.split(".")
        assert attrgetter(".".join(path))(importlib.import_module(f"drlrun.{folder}.{module}"))
    for page in PAGES:
        for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name} links to {link}"
