import pytest

from drlrun.config import plugins
from drlrun.config.jobs import compose_run
from drlrun.core import registry
from drlrun.core.errors import UsageError

PLUGIN = """
from dataclasses import dataclass

from drlrun.core.registry import lookup, register
from drlrun.core.settings import Count, Fraction
from drlrun.nets.encoders import Encoder, NetworkConfig

PPO = lookup("algo", "ppo")

@dataclass(frozen=True, kw_only=True)
class MineConfig(PPO.Config):
    bonus: Fraction = 0.25
    epochs: Count = 77

@register("algo", "mine")
class Mine(PPO):
    config: MineConfig

@dataclass(frozen=True, kw_only=True)
class WavesConfig(NetworkConfig):
    count: Count = 3

@register("network", "waves")
class Waves(Encoder):
    config: WavesConfig
"""


def test_a_plugin_with_defaults_needs_no_yaml(write):
    write("no_yaml_plugin.py", PLUGIN)
    config = compose_run(["plugins=[no_yaml_plugin]", "algo=mine", "network=waves", "network.count=5"])
    assert (config.algo.name, config.algo.bonus, config.algo.epochs, config.network.count) == ("mine", 0.25, 77, 5)
    assert config.algo.lr == compose_run([]).algo.lr
    with pytest.raises(UsageError, match="from 0 to 1"):
        compose_run(["algo=mine", "algo.bonus=2"])


def test_an_unknown_algorithm_is_reminded_of_plugins():
    with pytest.raises(UsageError, match=r"plugins=\[MODULE\]"):
        compose_run(["algo=never_loaded"])


def test_an_algorithm_that_extends_no_built_in_one_gets_the_shared_defaults(write):
    source = """
from drlrun.algos.agent import Agent, GradientConfig
from drlrun.core.registry import register

@register("algo", "fresh")
class Fresh(Agent):
    config: GradientConfig
"""
    write("fresh_plugin.py", source)
    config = compose_run(["plugins=fresh_plugin", "algo=fresh", "algo.lr=0.5"])
    assert (config.algo.gamma, config.algo.lr, config.estimator) == (0.99, 0.5, None)


def test_an_experiment_can_load_the_plugin_that_it_chooses(write):
    write("experiment_plugin.py", PLUGIN)
    write("conf/experiment/e.yaml", "defaults: [{override /algo: mine}]\nplugins: [experiment_plugin]\n")
    assert compose_run(["experiment=e"], ["conf"]).algo.name == "mine"


def test_an_entry_point_is_loaded_unasked(write, monkeypatch, tmp_path):
    write("site/installed_plugin.py", PLUGIN)
    write("site/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    write("site/mine-1.dist-info/entry_points.txt", "[drlrun.plugins]\nmine = installed_plugin\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    plugins._load_installed.cache_clear()
    assert compose_run(["algo=mine"]).algo.bonus == 0.25


def test_a_fault_inside_the_users_env_keeps_its_traceback(write):
    write("faulty_env.py", "import gymnasium\ngymnasium.register('Faulty-v0', lambda size: 1 / size)")
    with pytest.raises(ZeroDivisionError):
        compose_run(["env.id=faulty_env:Faulty-v0", "env.kwargs.size=0"])


def test_a_fault_inside_a_plugin_keeps_its_traceback(write):
    write("faulty_plugin.py", "import no_such_library")
    with pytest.raises(ModuleNotFoundError, match="no_such_library"):
        compose_run(["plugins=[faulty_plugin]"])


def test_a_definition_that_runs_again_replaces_its_entry(monkeypatch):
    monkeypatch.setitem(registry._entries, "expert", {})

    def define(module, function):
        names = {"__name__": module, "register": registry.register}
        exec(f"@register('expert', 'mine')\ndef {function}(): pass", names)
        return names[function]

    define("my_file", "first")
    assert define("my_file", "first") is registry.lookup("expert", "mine")
    for module, function in ("my_file", "second"), ("other_file", "first"), ("__main__", "first"):
        with pytest.raises(UsageError, match="already expert 'mine'"):
            define(module, function)
    registry._entries["expert"].clear()
    define("__main__", "first")
    assert define("__main__", "renamed") is registry.lookup("expert", "mine")
