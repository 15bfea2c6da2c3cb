"""Stored runs and searches keep their behaviour when keys are added and defaults change."""

import dataclasses
import shutil
from pathlib import Path

import pytest
import yaml

from drlrun.cli.main import main
from drlrun.config import catalog, files, hydra_adapter, older
from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import compose_run, plan
from drlrun.config.older import absent, parse_stored
from drlrun.config.schema import to_plain
from drlrun.config.snapshot import format1
from drlrun.config.values import DELETE, dotted, nest
from drlrun.core.added_keys import ADDED
from drlrun.core.records import read_config
from drlrun.launch.space import check, compose, read_space, recall, remember

HERE = Path(__file__).parent
STORED = read_config(HERE.parent / "run" / "sample")
PLUGIN = """
from drlrun.algos.npg import NPG
from drlrun.algos.ppo import PPO
from drlrun.core.registry import register

@register("algo", "child")
class Child(PPO):
    pass

@register("algo", "natural")
class Natural(NPG):
    pass
"""


def format1_values(algo, network):
    then = ConfigFiles(snapshot=format1())
    values = then.base | then.read("estimator", "gae") | then.read("network", network) | then.read("algo", algo)
    return nest({key: value for key, value in values.items() if key not in catalog.GROUPS})


@pytest.fixture(autouse=True)
def every_notice(monkeypatch):
    monkeypatch.setattr(older, "_notice_once", older._notice_once.__wrapped__)


@pytest.fixture
def upgrade(tmp_path, monkeypatch):
    """Call it to make PPO's defaults other ones, with no presets."""

    def change():
        folder = shutil.copytree(catalog.BUILT_IN, tmp_path / "upgraded", ignore=shutil.ignore_patterns("preset"))
        values = ConfigFiles().read("algo", "ppo") | {"algo.gamma": 0.5, "algo.lr": 0.5, "algo.initial_std": 9.0}
        (folder / "algo/ppo.yaml").write_text("# @package _global_\n" + yaml.safe_dump(nest(values)))
        for module in (catalog, files, hydra_adapter):
            monkeypatch.setattr(module, "BUILT_IN", folder)
        assert compose_run([]).algo.gamma == 0.5

    return change


@pytest.fixture
def newer_key(monkeypatch):
    """Pretends that algo.clip and network.activation came after format 1."""
    then = format1()
    texts = {
        name: text.replace("clip: 0.2, ", "").replace(", activation: tanh", "") for name, text in then.built_in.items()
    }
    snapshot = dataclasses.replace(then, built_in=texts)
    monkeypatch.setattr(older, "_format1_files", lambda: ConfigFiles(snapshot=snapshot))
    monkeypatch.setitem(ADDED, "algo.clip", lambda stored: stored["algo.gamma"] / 2)
    monkeypatch.setitem(ADDED, "network.activation", "elu")
    return snapshot


def test_every_new_key_says_what_a_config_without_it_means():
    then = ConfigFiles(snapshot=format1())
    pairs = [(algo, "mlp") for algo in then.options("algo")] + [("ppo", name) for name in then.options("network")]
    keys = dict(key for pair in pairs for key in absent(format1_values(*pair)))
    new = keys.keys() - {"experiment", "arm", "preset", "preset_keys"}
    assert not new - ADDED.keys(), "Add these keys to ADDED in drlrun/core/added_keys.py."
    assert not [key for key in new if keys[key]], "Give these their default in configs/, not in the dataclass."


def test_a_format_1_run_opens_without_a_notice(caplog):
    assert dotted(to_plain(parse_stored(STORED))).items() >= dotted(STORED).items()
    assert not caplog.text


def test_a_lost_key_takes_the_default_of_its_day(upgrade, caplog):
    upgrade()
    assert parse_stored(nest(STORED, {"algo.gamma": DELETE})).algo.gamma == 0.99
    assert "no algo.gamma" in caplog.text


@pytest.mark.parametrize("algo", [{}, {"algo.name": "child", "plugins": ["older_plugin"]}])
def test_a_new_key_means_what_was_done_without_it(newer_key, write, caplog, algo):
    write("older_plugin.py", PLUGIN)
    stored = nest(STORED, algo, {"algo.gamma": 0.5, "algo.clip": DELETE, "network.activation": DELETE})
    write("run/config.yaml", yaml.safe_dump(stored))
    for config in (parse_stored(stored), compose_run([], ["run"])):
        assert (config.algo.clip, config.network.activation) == (0.25, "elu")
    assert compose_run(["init_from=run"]).network.activation == "elu"
    assert not caplog.text


def test_a_snapshot_gives_a_new_key_its_old_meaning(newer_key):
    config = plan(["algo.gamma=0.5"], files=ConfigFiles(snapshot=newer_key)).jobs[0].config
    assert (config.algo.clip, config.network.activation) == (0.25, "elu")


def test_a_run_is_repeated_with_its_own_values_after_its_preset_has_gone(upgrade, write):
    stored = nest(STORED, {"preset": "ppo_cartpole"})
    write("run/config.yaml", yaml.safe_dump(stored))
    upgrade()
    assert compose_run([], ["run"]) == dataclasses.replace(parse_stored(stored), preset=None, preset_keys=[])


def test_a_search_keeps_the_built_in_files_and_the_users(upgrade, write, tmp_path):
    write("conf/algo/mine.yaml", "# @package _global_\ndefaults: [ppo, _self_]\nalgo: {epochs: 3}")
    write("conf/preset/mine_cartpole.yaml", "algo: {lr: 0.123}")
    write("conf/notes.yaml", "token: private")
    overrides, own = ["algo=mine", "algo.lr=interval(0.1,0.2)"], ConfigFiles(["conf"])
    space, root = read_space(overrides), tmp_path / "search"
    check(space, own)
    root.mkdir()
    remember(root, overrides, own)
    untuned = compose(space, {}, own).jobs[0].config

    upgrade()
    shutil.rmtree("conf")
    for _ in range(2):
        kept = recall(root)[1]
        remember(root, overrides, kept)
        assert compose(space, {}, kept).jobs[0].config == untuned == compose_run(["algo=mine"], [root])
    assert (untuned.algo.lr, untuned.algo.epochs) == (0.123, 3)
    assert "private" not in (root / "multirun.yaml").read_text("utf-8")


def test_a_format_1_search_resumes_with_the_defaults_and_preset_of_its_day(upgrade, tmp_path):
    root = shutil.copytree(HERE / "format1_search", tmp_path / "search")
    upgrade()
    assert main(["resume", str(root), "tune.trials=2"]) == 0
    runs = {file.parents[1].name: dotted(read_config(file.parent)) for file in root.glob("*/*/seed=*/config.yaml")}
    assert runs.keys() == {"trial=1", "tuned", "untuned"}
    assert runs["untuned"]["algo.lr"] == 0.006
    from_file = dotted(to_plain(compose_run(["experiment=tuned"], [root])))
    assert from_file["algo.lr"] == runs["tuned"]["algo.lr"]
    for config in (*runs.values(), from_file):
        assert (config["preset"], config["algo.gamma"], config["algo.rollout_steps"]) == ("ppo_cartpole", 0.99, 32)


def test_a_variant_in_a_format_1_search_goes_on_as_it_began(write):
    write("unaided_plugin.py", PLUGIN)
    overrides = ["plugins=unaided_plugin", "algo=child,natural"]
    child, natural = (job.config for job in plan(overrides, True, ConfigFiles(snapshot=format1())).jobs)
    assert (child.preset, natural.preset, natural.algo.line_search_steps) == (None, None, 10)
    assert plan(overrides, True).jobs[1].config.algo.line_search_steps == 0
