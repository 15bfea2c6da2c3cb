"""What the defaults add to the textbook's algorithms, and the way back to the earlier ones."""

import re
from pathlib import Path

import pytest
import torch

from drlrun.config.files import ConfigFiles
from drlrun.config.jobs import compose_run, plan
from drlrun.config.schema import to_plain
from drlrun.config.snapshot import format1
from drlrun.config.values import IgnoredKeyError, dotted, without
from tests.support import ALGOS, NEED_TABLES, NEED_TASKS, build

CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("overrides", "hidden"),
    [
        ("algo=ppo env=acrobot", [32, 32]),
        ("algo=ppo env=taxi", [64, 64]),
        ("algo=dqn env=taxi", [128, 128]),
        ("algo=dqn env=taxi network.hidden=[7]", [7]),
        ("algo=ppo env.id=tests.toy_envs:Noisy-v0 env.kwargs.observations=image_and_vector", [128]),
    ],
)
def test_the_spaces_choose_the_width(overrides, hidden):
    assert compose_run(overrides.split()).network.hidden == hidden


@pytest.mark.parametrize("stickiness", [0, 0.9])
def test_random_actions_repeat_at_the_rate_set_and_stay_uniform(stickiness):
    agent = build("algo=dqn", "preset=none", "env=acrobot", f"algo.stickiness={stickiness}")
    actions = agent.collect_steps(3000, agent.act_randomly).actions
    assert (actions[1:] == actions[:-1]).float().mean() == pytest.approx(stickiness + (1 - stickiness) / 3, abs=0.01)
    assert (actions.flatten().bincount() / actions.numel()).tolist() == pytest.approx([1 / 3] * 3, abs=0.04)


@pytest.mark.parametrize(("every", "estimates"), [("null", [0] * 5), (2, [0, 0, 1, 1, 2])])
def test_ppo_estimates_again_but_keeps_the_old_policy(every, estimates):
    agent = build("preset=none", "algo.rollout_steps=4", "algo.epochs=5", f"algo.estimate_every={every}")
    update, batches = agent.update, []
    agent.update = lambda batch: batches.append(batch) or update(batch)
    agent.iterate()
    targets = [tuple(batch.value_targets.sort().values.tolist()) for batch in batches]
    assert [list(dict.fromkeys(targets)).index(each) for each in targets] == estimates
    assert all(torch.equal(batch.log_probs.sort().values, batches[0].log_probs.sort().values) for batch in batches)


def composed_without_the_ignored(overrides):
    try:
        return compose_run(list(overrides.values())), []
    except IgnoredKeyError as error:
        config, ignored = composed_without_the_ignored(without(overrides, error.key))
        return config, [error.key, *ignored]


@pytest.mark.parametrize("algo", [algo for algo in ALGOS if algo not in NEED_TASKS])
def test_the_changelogs_overrides_bring_back_the_old_defaults(algo):
    env = "frozen_lake" if algo in NEED_TABLES else "pendulum" if "Box" in ALGOS[algo].action_kinds else "cartpole"
    asked = [f"algo={algo}", f"env={env}", "preset=none"]
    rows = re.findall(r"(?m)^\| (.*) \| `(\S+=.*)` \|$", CHANGELOG.partition("### Defaults")[2].partition("###")[0])
    back = [word for who, words in rows if who == "every one" or f"`{algo}`" in who for word in words.split()]
    now, ignored = composed_without_the_ignored(
        {word.partition("=")[0]: word for word in [*asked, "env.normalizer=classic", *back]}
    )
    then = plan(asked, files=ConfigFiles(snapshot=format1())).jobs[0].config
    sections = "total_steps", "algo", "network", "estimator", "env.num_envs", "env.normalize"
    ours, theirs = (
        {key: value for key, value in without(dotted(to_plain(config)), *ignored).items() if key.startswith(sections)}
        for config in (now, then)
    )
    assert ours == theirs
