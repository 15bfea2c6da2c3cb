import itertools
from pathlib import Path

import pytest

from drlrun.config import hydra_node
from drlrun.config.files import ConfigFiles
from drlrun.config.folders import run_folder, sweep_folders
from drlrun.config.jobs import compose_run, plan
from drlrun.config.overrides import Override
from drlrun.core.errors import UsageError

STUDY = """\
defaults:
  - override /algo: reinforce
  - override /hydra/launcher: basic
arms:
  plain: {estimator: vanilla, algo.lr: 0.001}
  lam0.5:
    estimator: gae
    estimator.lam: 0.5
    algo: {lr: 0.02}
hydra:
  sweeper:
    params:
      seed: range(2)
"""


def sweep(line, *folders, multirun=True):
    return plan(line.split(), multirun, ConfigFiles(folders))


def labels(planned):
    return [job.label for job in planned.jobs]


def test_a_job_in_a_sweep_is_the_same_job_alone():
    planned = sweep("algo=ppo,dqn total_steps=9 seed=range(2)")
    assert labels(planned) == ["algo=ppo,seed=0", "algo=ppo,seed=1", "algo=dqn,seed=0", "algo=dqn,seed=1"]
    for job in planned.jobs:
        assert job.config == compose_run([*job.label.split(","), "total_steps=9"])


def test_a_sweep_over_algorithms_may_set_keys_that_only_some_have():
    planned = sweep("algo=ppo,dqn algo.epochs=1,2 estimator=td algo.double=false")
    assert labels(planned) == ["algo=ppo,algo.epochs=1", "algo=ppo,algo.epochs=2", "algo=dqn"]
    assert [job.config for job in planned.jobs[1:]] == [
        compose_run(["algo.epochs=2", "estimator=td"]),
        compose_run(["algo=dqn", "algo.double=false"]),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("algo=ppo,dqn algo.lrr=1", r"Did you mean algo\.lr"),
        ("estimator=gae,td estimator.lam=0.5", "job with estimator=td"),
        ("algo=ppo,dqn env=cartpole,pendulum", "job with algo=dqn, env=pendulum"),
        ("seed=range(200) total_steps=range(1,201)", "40,000 jobs"),
        ("hydra.job.name=a,b", "cannot be swept"),
    ],
)
def test_one_bad_job_refuses_the_whole_sweep(line, message):
    with pytest.raises(UsageError, match=message):
        sweep(line)
    assert not list(Path().iterdir())


def test_an_experiment_sweeps_its_arms_and_the_command_line_narrows_it(write):
    write("conf/experiment/study.yaml", STUDY)
    planned = sweep("experiment=study", "conf", multirun=False)
    assert planned.multirun
    assert hydra_node.launcher_name(planned) == "basic"
    seen = [(job.config.estimator.name, job.config.algo.lr, job.config.seed) for job in planned.jobs]
    assert seen == [("vanilla", 0.001, 0), ("vanilla", 0.001, 1), ("gae", 0.02, 0), ("gae", 0.02, 1)]
    assert labels(sweep("experiment=study seed=7", "conf")) == ["arm=plain", "arm=lam0.5"]
    config = compose_run(["experiment=study", "arm=lam0.5", "algo.lr=0.3"], ["conf"])
    assert (config.experiment, config.arm, config.estimator.lam, config.algo.lr) == ("study", "lam0.5", 0.5, 0.3)


def test_an_experiment_can_sweep_a_group_of_the_users_own(write):
    for name, width in {"narrow": 3, "wide": 30}.items():
        write(f"conf/size/{name}.yaml", f"# @package network\nhidden: [{width}]\n")
    write("conf/experiment/e.yaml", "hydra: {mode: MULTIRUN, sweeper: {params: {+size: 'glob(*)'}}}")
    for line in ("experiment=e", "+size=narrow,wide"):
        assert [job.config.network.hidden for job in sweep(line, "conf").jobs] == [[3], [30]]


def test_runs_started_together_get_folders_of_their_own():
    planned = sweep("env=acrobot", multirun=False)
    folders = {run_folder(planned) for _ in range(3)}
    assert len(folders) == 3
    assert {folder.parent for folder in folders} == {Path("outputs/acrobot/ppo")}


@pytest.mark.parametrize("subdir", [[], ["hydra.sweep.subdir=${env.kwargs.note}"]])
def test_swept_text_stays_inside_the_sweeps_folder(write, subdir):
    env = "import gymnasium as g\ng.register('Noted-v0', lambda note: g.make('CartPole-v1').unwrapped)"
    write("noted_env.py", env)
    notes = ["a/b", "..", "../../x", "/abs", "[red]", "$x$", "=1+1", "x" * 300, "x" * 301, "é", "è", "A", "a"]
    swept = f"env.kwargs.note={','.join(map(repr, notes))}"
    planned = plan(["env.id=noted_env:Noted-v0", swept, *subdir], multirun=True)
    root, folders = sweep_folders(planned)
    assert [job.config.env.kwargs["note"] for job in planned.jobs] == notes
    for folder in folders:
        folder.mkdir(parents=True)
        assert root.resolve() in folder.resolve().parents
    assert len({str(folder).lower() for folder in folders}) == len(notes)


def test_hydras_folder_settings_are_followed():
    assert run_folder(sweep("seed=3 hydra.run.dir=a=1,b=2/${algo.name}_${seed}")) == Path("a=1,b=2/ppo_3")
    planned = sweep("seed=4,5 hydra.sweep.dir=out hydra.sweep.subdir=${hydra.job.num}/${hydra.job.override_dirname}")
    assert sweep_folders(planned) == (Path("out"), [Path("out/0/seed=4"), Path("out/1/seed=5")])


@pytest.mark.parametrize(
    ("settings", "single", "swept"),
    [
        ("", "+algo.lr=1e-3,env=acrobot,seed=4", "+algo.lr=0.001,env=acrobot,seed=5"),
        ("exclude_keys=[seed,algo.lr]", "env=acrobot", "env=acrobot"),
        ("kv_sep=- item_sep=/", "+algo.lr-1e-3/env-acrobot/seed-4", "+algo.lr-0.001/env-acrobot/seed-5"),
    ],
)
def test_override_dirname_is_hydras(settings, single, swept):
    line = " ".join(
        ["env=acrobot +algo.lr=1e-3", *(f"hydra.job.config.override_dirname.{x}" for x in settings.split())]
    )
    planned = sweep(
        f"seed=4 {line} hydra.run.dir=${{hydra:runtime.cwd}}/${{hydra.job.override_dirname}}", multirun=False
    )
    hydra_node.apply_settings(planned)
    assert run_folder(planned) == Path.cwd() / single
    planned = sweep(f"seed=5,4 {line} hydra.sweep.dir=out hydra.sweep.subdir=${{hydra.job.override_dirname}}")
    assert sweep_folders(planned)[1][0] == Path("out", swept)


def test_a_sweep_may_be_given_as_python_values():
    axes = [Override.of("algo", ["ppo", "dqn"], sweep=True), Override.of("seed", range(2), sweep=True)]
    planned = plan([*axes, {"network.hidden": (8, 8), "hydra": {"sweep": {"dir": Path("out")}}}], multirun=True)
    typed = sweep("algo=ppo,dqn seed=0,1 network.hidden=[8,8] hydra.sweep.dir=out")
    assert (planned.jobs, planned.overrides) == (typed.jobs, typed.overrides)
    with pytest.raises(UsageError, match="limit"):
        Override.of("seed", itertools.count(), sweep=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hydra.run.dri=x", r"Did you mean hydra\.run\.dir"),
        ("hydra/launcher=basik", "Did you mean basic"),
        ("hydra.launcher.job=2", r"Did you mean hydra\.launcher\.jobs"),
        ("hydra.job.chdir=true", "current folder"),
    ],
)
def test_hydra_settings_are_never_silently_ignored(line, message):
    with pytest.raises(UsageError, match=message):
        hydra_node.apply_settings(sweep(line))
