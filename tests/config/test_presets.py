import dataclasses

import pytest

from drlrun.config.jobs import compose_run

PLUGIN = """
from dataclasses import dataclass

from drlrun.algos.ppo import PPO, PPOConfig
from drlrun.core.registry import register

@register("algo", "same")
class Same(PPO):
    pass

@dataclass(frozen=True, kw_only=True)
class LongerConfig(PPOConfig):
    epochs: int = 77

@register("algo", "longer")
class Longer(Same):
    config: LongerConfig
"""
PRESET = "total_steps: 111\nalgo: {lr: 0.111, epochs: 11}\nnetwork: {hidden: [11]}\n"


@pytest.fixture
def run(write, request):
    module = f"variants_{abs(hash(request.node.name))}"  # imported anew, into this test's registry
    write(f"{module}.py", PLUGIN)
    write("conf/preset/ppo_cartpole.yaml", PRESET)
    return lambda line: compose_run([f"plugins={module}", *line.split()], ["conf"])


def variant(write, name, parent, values):
    write(f"conf/algo/{name}.yaml", f"# @package _global_\ndefaults: [{parent}, _self_]\n{values}")


def test_a_subclass_is_tuned_as_its_parent_is(run):
    parent, child = run("algo=ppo"), run("algo=same")
    assert parent.algo.lr == 0.111
    assert dataclasses.replace(child, algo=dataclasses.replace(child.algo, name="ppo")) == parent


def test_what_a_variant_sets_itself_beats_its_parents_preset(run, write):
    longer = run("algo=longer")
    assert (longer.algo.epochs, longer.algo.lr) == (77, 0.111) and "algo.epochs" not in longer.preset_keys

    usual = run("preset=none").algo.lr
    variant(write, "slow", "ppo", f"algo: {{lr: {usual:f}}}")
    variant(write, "flat", "slow", "network: linear")
    slow, flat = run("algo=slow"), run("algo=flat")
    assert (slow.algo.lr, slow.algo.epochs, slow.network.hidden) == (usual, 11, [11])
    assert (flat.algo.lr, flat.algo.epochs, flat.network.name) == (usual, 11, "linear")


def test_the_nearest_preset_wins(run, write):
    write("conf/preset/same_cartpole.yaml", "total_steps: 222")
    assert [run(f"algo={name}").total_steps for name in ("ppo", "same", "longer")] == [111, 222, 222]
    assert run("algo=longer preset=none").preset is None


def test_a_variants_batch_size_displaces_its_parents_other_one(run, write):
    write("conf/preset/reinforce_cartpole.yaml", "algo: {steps_per_batch: 99, lr: 0.111}")
    variant(write, "few", "reinforce", "algo: {episodes_per_batch: 3}")
    algo = run("algo=few").algo
    assert (algo.steps_per_batch, algo.episodes_per_batch, algo.lr) == (None, 3, 0.111)


def test_a_built_in_algorithm_takes_no_others_preset(run, write):
    write("conf/preset/td3_my_env.yaml", "total_steps: 111")
    write("conf/env/my_env.yaml", "id: Pendulum-v1")
    variant(write, "my_ddpg", "ddpg", "")
    assert [run(f"algo={name} env=my_env").preset for name in ("td3", "ddpg", "my_ddpg")] == ["td3_my_env", None, None]
