"""`init_from`: what is loaded, what stays frozen, and what is refused."""

import shutil

import pytest
import torch

from drlrun import run
from drlrun.config.jobs import compose_run
from drlrun.core.records import read_result
from drlrun.nets.network import Network
from drlrun.parts.target import Target
from drlrun.run.build import build_agent
from drlrun.run.inputs import load_inputs
from drlrun.run.stored import new_policy
from drlrun.run.transfer import starting_weights
from tests.commands import drlrun, train
from tests.support import ALGOS, tiny

WITH_ENCODERS = [name for name in ALGOS if isinstance(new_policy(compose_run(tiny(name))), Network)]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Cloned policies, with a network and a normaliser that no algorithm has by default."""
    unusual = "network.hidden=[12]", "network.activation=elu", "env.normalize_observations=true"
    brief = "algo=bc", "total_steps=50", "algo.expert_episodes=1", "eval.every=0", "eval.episodes=1"
    root = tmp_path_factory.mktemp("sources")
    return {env: train(root / env, *brief, *unusual, f"env={env}") for env in ("cartpole", "pendulum")}


def starting_from(sources, algo, *overrides):
    """A tiny run on its source's env, with the network left to be taken over."""
    own = [text for text in tiny(algo) if not text.startswith("network")]
    source = sources["pendulum" if "env=pendulum" in own else "cartpole"]
    return source, [*own, f"init_from={source}", *overrides]


@pytest.mark.parametrize("algo", WITH_ENCODERS)
def test_any_algorithm_trains_its_head_on_a_frozen_encoder(algo, sources):
    source, overrides = starting_from(sources, algo, "init.part=encoder", "init.freeze=true", "total_steps=100")
    config, theirs = compose_run(overrides), run.load_policy(source)
    inputs = load_inputs(config) | {"weights": starting_weights(config)}
    agent = build_agent(config, **inputs)
    head = agent.policy.head.weight.clone()
    for target in agent.modules():
        if isinstance(target, Target) and type(target.network) is type(agent.policy):
            torch.testing.assert_close(target.network.encoder.state_dict(), theirs.encoder.state_dict())
    while agent.steps < config.total_steps:
        agent.iterate()

    rows = torch.linspace(-1, 1, agent.blueprint.spaces.observations.size)[None]
    assert torch.equal(agent.policy.encoder(agent.policy.features(rows)), theirs.encoder(theirs.features(rows)))
    assert not torch.equal(agent.policy.head.weight, head)


def test_ppo_starts_as_the_clone_acts_on_a_variant_of_its_env_and_says_so(sources, tmp_path, caplog):
    source = sources["pendulum"]
    still = "algo.lr=1e-30", "total_steps=16", "algo.rollout_steps=2", "eval.episodes=1", "init.freeze=true"
    tuned = train(tmp_path / "run", "algo=ppo", "env=pendulum", "env.kwargs.g=12", f"init_from={source}", *still)
    theirs = run.load_policy(source).state_dict()
    torch.testing.assert_close(run.load_policy(tuned).state_dict(), theirs)
    assert read_result(tuned)["loaded"] == list(theirs)
    assert "log_std, normaliser, encoder, head. Frozen: normaliser, encoder. Fresh: any critics" in caplog.text


@pytest.mark.parametrize("freeze", [False, True])
def test_a_resume_needs_no_source(freeze, sources, tmp_path):
    copies = {"cartpole": shutil.copytree(sources["cartpole"], tmp_path / "source")}
    _, overrides = starting_from(copies, "dqn", "init.part=encoder", f"init.freeze={freeze}", "total_steps=100")
    config = compose_run([*overrides, "eval.every=0"])
    straight = run.train(config, tmp_path / "straight")
    assert run.train(config, tmp_path / "stopped", lambda progress: progress.steps > 60)["status"] == "interrupted"
    same = torch.equal(*(run.load_policy(tmp_path / x).encoder.layers[0].weight for x in ("source", "straight")))
    assert same == freeze
    shutil.rmtree(tmp_path / "source")
    assert run.resume(tmp_path / "stopped")["weights_sha256"] == straight["weights_sha256"]


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("algo=dqn", "init.part=encoder"),
        ("env=acrobot", "other observations"),
        ("network.hidden=[13]", "network.hidden is [12]"),
        ("network.activation=relu", "network.activation is elu"),
        ("network=linear", "network.name is mlp"),
        ("env.normalize_observations=false", "env.normalize_observations is True"),
        ("algo=policy_evaluation init.part=encoder", "has no encoder"),
        ("-m seed=0,1 algo=ppo,dqn", "init.part=encoder"),
    ],
)
def test_a_mismatch_is_refused_before_there_is_a_folder(overrides, reason, sources, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert drlrun("train", f"init_from={sources['cartpole']}", *overrides.split()) == 2
    assert reason in " ".join(capsys.readouterr().err.split())
    assert not list(tmp_path.iterdir())


def test_other_actions_leave_only_the_encoder_to_load(tmp_path, capsys):
    quiz = "env.id=tests.toy_envs:Quiz-v0", "total_steps=8", "algo.rollout_steps=1", "eval.episodes=1"
    source = train(tmp_path / "source", *quiz, "env.kwargs.actions=Discrete")
    other = *quiz, "env.kwargs.actions=Box", f"init_from={source}"
    assert drlrun("train", *other, f"hydra.run.dir={tmp_path / 'whole'}") == 2
    assert "other actions" in " ".join(capsys.readouterr().err.split())
    loaded = read_result(train(tmp_path / "part", *other, "init.part=encoder"))["loaded"]
    assert {name.partition(".")[0] for name in loaded} == {"encoder"}


def test_init_settings_without_a_source_are_refused(capsys):
    assert drlrun("train", "init.freeze=true") == 2
    assert "init_from is not set" in capsys.readouterr().err
