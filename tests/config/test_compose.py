import importlib.util

import numpy as np
import pytest
import yaml

from drlrun.config.catalog import option_files
from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import compose_run
from drlrun.config.schema import parse, to_plain
from drlrun.config.values import dotted, under
from drlrun.core.errors import UsageError

TUNED = """\
# @package _global_
default_estimator: gae
total_steps: 111
algo: {lr: 0.111, gamma: 0.111}
network: {hidden: [11]}
estimator: {normalize: true, lam: 0.111}
"""


def run(line, *folders):
    return compose_run(line.split(), folders)


@pytest.fixture
def tuned(write):
    write("conf/preset/ppo_cartpole.yaml", TUNED)
    return lambda line="": run(line, "conf")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("total_steps=1e5", "total_steps=100000"),
        ("total_steps=100_000", "total_steps=100000"),
        ("algo.lr='1e-2' seed='3' eval.stochastic='true'", "algo.lr=0.01 seed=3 eval.stochastic=true"),
        ("algo=PPO", ""),
        ("algo.name=dqn", "algo=dqn"),
        ("env=CartPole-v1", ""),
        ("env=MountainCar", "env=mountain_car"),
        ("env=CartPole-v0", "env=gym env.id=CartPole-v0"),
        ("env.id=CartPole-v1", "env=gym env.id=CartPole-v1"),
        ("estimator=reward-to-go", "estimator=reward_to_go"),
        ("network.hidden=8", "network.hidden=[8]"),
        ("network.activation=ReLU", "network.activation=relu"),
        ("+algo.lr=1", "algo.lr=1.0"),
        ("algo.max_grad_norm=None", "algo.max_grad_norm=null"),
        ("~preset", "preset=none"),
        ("network=auto estimator=auto preset=auto", ""),
        ("seed=4 total_steps=${seed}", "seed=4 total_steps=4"),
    ],
)
def test_spellings_mean_the_same(typed, meant):
    assert run(typed) == run(meant)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("algo=pop", "Did you mean ppo"),
        ("env=cartpol", "Did you mean cartpole"),
        ("env=CartPol-v1", "Did you mean CartPole-v1"),
        ("preset=ppo_cartpol", "Did you mean ppo_cartpole"),
        ("preset=typo", "Unknown preset"),
        ("experiment=typo", "Unknown experiment"),
        ("algo.lrr=1", r"Did you mean algo\.lr\?"),
        ("+algo.lrr=1", r"Did you mean algo\.lr\?"),
        ("lr=1", r"Did you mean algo\.lr\?"),
        ("sed=1", r"Did you mean seed\?"),
        ("evl.every=1", r"eval\.every"),
        ("engine=tap", "Did you mean tape"),
        ("algo.gamma=1.5", "from 0 to 1, not 1.5"),
        ("algo.lr=-1", "above 0"),
        ("algo.lr=nan", "not nan"),
        ("total_steps=1.5", "whole number"),
        ("seed=true", "not true"),
        ("eval=3", "is a section"),
        ("~seed", "seed has no value"),
        ("seed=1,2", "Add -m"),
        ("env=gym", r"env\.id has no value"),
        ("algo=dqn env=pendulum", "Discrete"),
        ("algo=dqn estimator=gae", "no estimator"),
        ("algo=dqn estimator.lam=0.5", "no estimator"),
        ("algo=dqn algo.epochs=2", "for algo dqn"),
        ("estimator=td estimator.lam=0.5", "no effect"),
        ("network=linear network.hidden=[3]", "for network linear"),
        ("algo.initial_std=1", "no effect"),
        ("env=frozen_lake env.kwargs.map_name=5x5", "5x5"),
        ("env.wrappers=[ClipAction]", "env.wrappers"),
        ("preset.lr=1", "preset must be"),
        ("eval.env_kwargs.typo=1", "typo"),
        ("init_from=nowhere", "not a run's folder"),
        ("plugins=[nowhere]", "Cannot find the plugin"),
        ("seed=${typo}", "typo"),
        ("algo=null", "algo is null"),
        ("reward_from=", "must be a path"),
        ("env.kwargs.folder=${hydra:runtime.output_dir}", r"Set hydra\.run\.dir"),
    ],
)
def test_mistakes_are_refused_with_the_remedy(typed, message):
    with pytest.raises(UsageError, match=message):
        run(typed)


def test_the_command_line_beats_the_experiment_which_beats_the_preset(write, tuned):
    write("conf/experiment/e.yaml", "total_steps: 222\nalgo.lr: 0.222\n")
    config = tuned("experiment=e total_steps=333")
    assert (config.total_steps, config.algo.lr, config.algo.gamma) == (333, 0.222, 0.111)
    assert config.preset == "ppo_cartpole"
    assert config.preset_keys == ["algo.gamma", "network.hidden", "estimator.normalize", "estimator.lam"]
    assert tuned("preset=none").algo.gamma != 0.111


@pytest.mark.parametrize("name", sorted(set(option_files("estimator")) - {"gae"}))
def test_a_chosen_estimator_is_exactly_its_file(tuned, name):
    config = tuned(f"algo=reinforce preset=ppo_cartpole estimator={name}")
    assert to_plain(config)["estimator"] == under(ConfigFiles().read("estimator", name), "estimator")
    assert config.algo.lr == 0.111


def test_naming_the_default_estimator_keeps_its_tuning_but_not_another_target(write, tuned):
    assert tuned("estimator=gae") == tuned()
    write("conf/preset/ppo_cartpole.yaml", "estimator: {target: td}")
    assert (tuned().estimator.target, tuned("estimator=gae").estimator.target) == ("td", "gae")


def test_a_chosen_network_drops_only_the_sizes_meant_for_another(tuned):
    assert to_plain(tuned("network=linear"))["network"] == {"name": "linear"}
    assert tuned("network=mlp").network.hidden == [11]


def test_a_choice_on_the_command_line_is_not_undone_by_the_experiment(write, tuned):
    write("conf/experiment/e.yaml", "env: {id: Pendulum-v1, kwargs: {g: 3}}\nestimator: {target: td}\n")
    assert (tuned("experiment=e").env.kwargs, tuned("experiment=e").estimator.target) == ({"g": 3}, "td")
    config = tuned("experiment=e env=acrobot estimator=n_step")
    assert (config.env.id, config.env.kwargs, config.estimator.target) == ("Acrobot-v1", {}, "n_step")


def test_a_batch_sized_in_episodes_displaces_the_presets_size_in_steps(write, tuned):
    write("conf/preset/reinforce_cartpole.yaml", "algo: {steps_per_batch: 99}")
    assert tuned("algo=reinforce algo.episodes_per_batch=3").algo.steps_per_batch is None
    with pytest.raises(UsageError, match="no effect"):
        tuned("algo=reinforce algo.episodes_per_batch=3 algo.steps_per_batch=50")


def test_an_id_alone_inherits_nothing_from_cartpole(write, tuned):
    write("conf/env/cartpole.yaml", "id: CartPole-v0\nmax_episode_steps: 7\n")
    assert (tuned().env.id, tuned().env.max_episode_steps) == ("CartPole-v0", 7)
    config = tuned("env.id=Pendulum-v1 env.kwargs.g=2")
    assert (config.preset, config.env.max_episode_steps, config.env.kwargs) == (None, None, {"g": 2})


@pytest.mark.parametrize(
    "mangle",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "# Mine, für später\n\n" + text,
        lambda text: "---\n" + text,
        lambda text: f"# {'long ' * 200}\n" + text,
    ],
)
def test_a_file_saved_by_any_editor_reads_as_a_clean_one(write, mangle):
    write("conf/algo/mine.yaml", mangle("# @package _global_\ndefaults: [ppo, _self_]\nalgo:\n  lr: 7e-3\n"))
    assert run("algo=mine", "conf") == run("algo.lr=0.007")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [1", "e.yaml"),
        ("- 1", "not a list"),
        ("seed: 1\nseed: 2", "duplicate"),
        ("algo: {lrr: 1}", r"in the experiment file\. Did you mean algo\.lr"),
        ("defaults: [{override /algo: pop}]", "Did you mean ppo"),
        ("defaults: [missing]", "missing"),
        ("arms: [a, b]", "arms must map"),
        ("seed: 1\nalgo:\n", "algo is left empty, on line 2"),
        ("algo:\nlr: 0.1", "algo is left empty, on line 1"),
        ("algo:\n  max_grad_norm:  # to do", r"algo\.max_grad_norm is left empty"),
        ("arms:\n  a:\n    estimator:\n", r"arms\.a\.estimator is left empty"),
        ("defaults:\n  - override /algo:\n", "algo is left empty"),
        ("algo: null", "algo is null"),
        ("\n", "is empty"),
        ("algo:\n\tlr: 1", r"line 2: '\\tlr: 1'"),
        ("env: {kwargs: {a: &a {b: *a}}}", r"alias \*a"),
        ("a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(20)), "aliases"),
        ("a: " + "[" * 500 + "]" * 500, "nested"),
    ],
    ids=lambda text: text[:30],
)
def test_a_broken_file_is_named(write, text, message):
    write("conf/experiment/e.yaml", text)
    with pytest.raises(UsageError, match=message):
        run("experiment=e", "conf")


@pytest.mark.parametrize("name", sorted(set(option_files("env")) - {"gym"}))
def test_every_env_file_makes_its_env(name):
    config = run(f"env={name}")
    assert config.network.name == ("cnn" if "atar" in name else "mlp")


@pytest.mark.parametrize("name", option_files("preset"))
def test_every_preset_is_found_and_fits(name):
    algo = max((algo for algo in option_files("algo") if name.startswith(f"{algo}_")), key=len)
    assert name.removeprefix(f"{algo}_") in option_files("env")
    known = {key.split(".")[0] for key in dotted(to_plain(run("")))} | {"default_estimator", "default_network"}
    assert {key.split(".")[0] for key in ConfigFiles().read("preset", name)} <= known


def test_a_missing_extra_is_named(monkeypatch):
    real = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "Box2D" else real(name))
    with pytest.raises(UsageError, match="box2d extra"):
        run("env=lunar_lander")


@pytest.mark.parametrize("line", ["", "algo=dqn", "algo=reinforce estimator=vanilla network=linear env=taxi"])
def test_a_stored_config_gives_the_same_run(write, line):
    config = run(line)
    write("stored/config.yaml", yaml.safe_dump(to_plain(config)))
    assert parse(yaml.safe_load(yaml.safe_dump(to_plain(config)))) == config
    assert to_plain(run("", "stored")) == to_plain(config) | {"preset_keys": []}


@pytest.mark.parametrize("name", ["e.yml", "e.yaml.txt"])
def test_a_file_with_another_ending_is_pointed_out(write, name):
    write(f"conf/experiment/{name}", "seed: 1")
    with pytest.raises(UsageError, match=rf"Rename .*{name} to e\.yaml"):
        run("experiment=e", "conf")


def test_an_arm_may_be_empty_and_may_share_values_by_alias(write):
    write("conf/experiment/e.yaml", "arms:\n  plain:\n  a: &fast {algo.lr: 0.5}\n  b: {<<: *fast, seed: 3}\n")
    assert run("experiment=e arm=plain", "conf").algo == run("").algo
    assert (run("experiment=e arm=b", "conf").algo.lr, run("experiment=e arm=b", "conf").seed) == (0.5, 3)


def test_an_options_file_cannot_choose_what_was_chosen_before_it(write):
    write("conf/algo/mine.yaml", "# @package _global_\ndefaults: [ppo, _self_]\nenv: acrobot")
    with pytest.raises(UsageError, match="algo file sets `env`"):
        run("algo=mine", "conf")


@pytest.fixture
def any_kwargs(write):
    write("open_env.py", "import gymnasium as g\ng.register('Open-v0', lambda **_: g.make('CartPole-v1').unwrapped)")
    write("conf/env/open.yaml", "id: open_env:Open-v0\nkwargs: {market: {price: 7, fee: 1, by_day: {0: a}}}")
    return lambda line: run(f"env=open {line}", "conf")


def test_nested_mappings_merge_key_by_key(any_kwargs):
    config = any_kwargs("env.kwargs.market={fee:2,tax:3} env.kwargs.market.tax=4 eval.env_kwargs.market.fee=5")
    assert config.env.kwargs == {"market": {"price": 7, "fee": 2, "by_day": {0: "a"}, "tax": 4}}
    assert config.evaluation_env.kwargs == {"market": {"price": 7, "fee": 5, "by_day": {0: "a"}, "tax": 4}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${hydra:runtime.cwd}/data", "CWD/data"),
        ("${hydra:runtime.output_dir}", "CWD/out/ppo"),
        ("${hydra:run.dir}", "out/ppo"),
        ("${hydra:job.name}_${hydra:runtime.choices.algo}", "train_ppo"),
    ],
)
def test_values_may_read_hydras(any_kwargs, tmp_path, text, value):
    config = any_kwargs(f"env.kwargs.text={text} hydra.run.dir=out/${{algo.name}}")
    assert config.env.kwargs["text"] == value.replace("CWD/out", f"{tmp_path.as_posix()}/out").replace(
        "CWD", str(tmp_path)
    )


def test_python_values_need_no_printing(any_kwargs, tmp_path):
    kwargs = {"text": "a,b", "digits": "007", "shape": (2, 3), "folder": tmp_path, "none": None}
    given = {"env": "open", "env.kwargs": kwargs, "algo": {"lr": np.float32(0.5)}, "seed": np.int64(3)}
    config = compose_run(["algo=dqn", given], ["conf"])
    assert (config.algo.name, config.algo.lr, config.seed) == ("dqn", 0.5, 3)
    assert config.env.kwargs.items() >= (kwargs | {"shape": [2, 3], "folder": str(tmp_path)}).items()
    assert compose_run({"algo": "dqn", "total_steps": 5e4}) == run("algo=dqn total_steps=50000")
    with pytest.raises(UsageError, match=r"env\.kwargs\.f is given a function"):
        compose_run({"env.kwargs.f": run})


def test_a_stored_config_is_never_interpolated(monkeypatch):
    monkeypatch.setenv("SECRET", "leaked")
    plain = to_plain(run(""))
    plain["env"]["kwargs"] = {"text": "${oc.env:SECRET}", "call": {"_target_": "os.getcwd"}}
    assert parse(plain).env.kwargs == {"text": "${oc.env:SECRET}", "call": {"_target_": "os.getcwd"}}
