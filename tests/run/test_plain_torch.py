"""PyTorch and Python as people write them: it trains, and it resumes exactly or says what it cannot keep."""

import copy
import itertools
import random
import sys
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from drlrun import run
from drlrun.algos.agent import Agent, GradientConfig
from drlrun.algos.dqn import DQN
from drlrun.algos.ppo import PPO
from drlrun.core.records import read_metrics, read_result
from drlrun.core.registry import register
from drlrun.nets.encoders import Encoder
from drlrun.run.state import weights_sha256
from tests.support import build, tiny, trained

TOTAL = {"episodes": 0}


@dataclass
class Running:
    mean: float = 0.0


def make_counter():
    count = 0

    def next_count():
        nonlocal count
        count += 1
        return count

    return next_count


@register("algo", "homemade")
class Homemade(Agent):
    """REINFORCE with nothing of drlrun's but the policy, and each kind of state in its loss."""

    config: GradientConfig
    calls = 0

    def __init__(self, blueprint):
        super().__init__(blueprint)
        TOTAL["episodes"] = Homemade.calls = 0
        self.log_weight = torch.zeros(1, requires_grad=True)
        self.baselines = [nn.Linear(4, 1)]  # in a list, so not a submodule
        self.adam = torch.optim.Adam([*self.policy.parameters(), self.log_weight], 0.01)
        self.others = {"baseline": torch.optim.SGD(self.baselines[0].parameters(), 0.01, momentum=0.9)}
        self.schedule = torch.optim.lr_scheduler.MultiStepLR(self.adam, [3, 9])
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(self.others["baseline"], patience=1)
        self.generators = np.random.default_rng(0), random.Random(0), torch.Generator().manual_seed(0)
        self.recent, self.visits, self.table = deque(maxlen=3), defaultdict(int), np.zeros(100)
        self.running, self.count, self.rounds = Running(), make_counter(), 0

    def learn(self):
        batch = self.collect_episodes(1)
        length, (by_numpy, by_python, by_torch) = len(batch.rewards), self.generators
        self.rounds, type(self).calls, TOTAL["episodes"] = self.rounds + 1, self.calls + 1, TOTAL["episodes"] + 1
        self.recent.append((length, np.float32(length)))
        self.visits[length] += 1
        self.table[length] += 1
        self.running.mean += 0.1 * (length - self.running.mean)
        self.last = getattr(self, "last", torch.zeros(4)) / 2 + batch.observations[0]
        counts = self.rounds + self.calls + TOTAL["episodes"] + self.count() + len(self.visits) + self.table.max()
        draws = by_numpy.normal() + by_python.random() + torch.rand((), generator=by_torch)
        weight = length - self.running.mean + self.recent[0][1] + counts + draws + self.last.sum()

        errors = weight - self.baselines[0](batch.observations)[:, 0]
        chosen = torch.distributions.Categorical(logits=self.policy(batch.observations).logits).log_prob(batch.actions)
        loss = -(chosen * errors.detach()).mean() * self.log_weight.exp() + errors.square().mean()
        loss.backward()
        if self.rounds % 3 == 0:  # gradients add up over three episodes
            for optimizer in (self.adam, self.others["baseline"]):
                optimizer.step()
                optimizer.zero_grad()
            self.schedule.step()
            self.plateau.step(loss.item())
        return {"loss/all": loss.item(), "rounds": self.rounds, "lengths": [n for n, _ in self.recent]}


@pytest.mark.parametrize(("stop", "engine"), [(100, "eager"), (300, "tape")])
def test_optimisers_schedulers_counters_and_generators_resume_exactly(stop, engine, train, outcome, caplog):
    overrides = "algo=homemade", "total_steps=700", "checkpoint.every=0", "eval.episodes=1", f"engine={engine}"
    straight = train("straight", *overrides)
    stopped = train("stopped", *overrides, progress=lambda progress: progress.steps >= stop)
    assert run.resume(stopped)["updates"] == read_metrics(straight)[-1]["rounds"] // 3 > 3
    assert outcome(stopped) == outcome(straight)
    assert not caplog.records


@register("algo", "hoarding_ppo")
class Hoarding(PPO):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.ticks, self.pool, self.fine = itertools.count(), nn.ModuleList(), [1]
        self.decay_steps = blueprint.total_steps

    def learn(self):
        self.pool.append(nn.Linear(1, 1))
        self.fine.append(next(self.ticks))
        return super().learn() | {"decay_steps": self.decay_steps}


def test_what_cannot_be_saved_is_named_and_the_run_still_resumes(train, caplog):
    folder = train("run", *tiny("hoarding_ppo"), progress=lambda progress: True)
    first, second = (record.getMessage() for record in caplog.records if "cannot hold" in record.getMessage())
    assert "self.ticks (count)" in first and "self.pool (Linear)" in second and "fine" not in caplog.text
    run.change([folder], {"total_steps": 1024})
    assert run.resume(folder)["status"] == "finished" and "Not restored: self.pool" in caplog.text
    assert read_metrics(folder)[-1]["decay_steps"] == 1024  # what never changed follows the new config


@register("algo", "changing_ppo")
class Changing(PPO):
    """It keeps a batch, counts states by their bytes, anneals its config and freezes a layer."""

    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.previous, self.visits, self.policy.weight = None, defaultdict(int), 1.0

    def learn(self):
        if self.previous is not None:
            self.update(self.previous._replace(advantages=self.previous.bonus))
        else:
            self.policy.encoder.requires_grad_(False)
        batch = self.collect()
        self.visits[batch.observations[0].sign().numpy().tobytes()] += 1
        self.policy.weight /= 2
        self.config = replace(self.config, entropy_weight=self.config.entropy_weight + 0.1)
        bonus = batch.actions * self.policy.weight * len(self.visits)
        self.previous, metrics = self.estimate(batch.with_extras(bonus=bonus))
        return metrics

    def diagnostics(self):
        return {"visits/most": torch.tensor(max(self.visits.values())), "visits/all": np.float32(len(self.visits))}


def test_batches_configs_bytes_and_frozen_layers_resume_exactly(train, outcome, caplog):
    overrides = *tiny("changing_ppo"), "env.num_envs=2", "total_steps=160", "engine=eager"
    stopped = train("stopped", *overrides, progress=lambda progress: progress.steps >= 64)
    run.resume(stopped)
    assert outcome(stopped) == outcome(train("straight", *overrides))
    assert not caplog.records


@register("algo", "shaking_dqn")
class Shaking(DQN):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        count, draw = make_counter(), partial(random.Random(0).random)
        self.periodic[20] = lambda: {"shaken": self.policy.head.bias.data.add_(count() * draw())}


def test_what_only_a_periodic_task_holds_is_saved(train, outcome):
    overrides = *tiny("shaking_dqn"), "total_steps=120", "engine=eager"
    stopped = train("stopped", *overrides, progress=lambda progress: progress.steps >= 64)
    run.resume(stopped)
    assert outcome(stopped) == outcome(train("straight", *overrides))


@register("algo", "copying_dqn")
class Copying(DQN):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.copy, self.anchor = copy.deepcopy(self.policy), copy.deepcopy(self.policy)
        self.anchor.features.frozen = True


def test_a_deepcopy_scales_observations_as_its_source_does_unless_it_is_frozen(caplog):
    agent, rows = trained(*tiny("copying_dqn"), "total_steps=100"), torch.rand(3, 4)
    assert torch.equal(agent.copy.features(rows), agent.policy.features(rows))
    assert torch.equal(agent.anchor.features(rows), rows) and not torch.equal(agent.policy.features(rows), rows)
    assert not caplog.records


def test_one_of_torchs_optimisers_may_replace_ours():
    agent = build(*tiny("ppo"))
    agent.optimizer = adam = torch.optim.Adam(agent.parameters())
    assert agent.optimizer is adam and "optimizer.count" not in agent.state_dict()


@register("algo", "sharing_ppo")
class Sharing(PPO):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.second = self.make_optimizer(self.critic.encoder, self.policy.head)


def test_two_optimisers_both_move_the_weights_that_they_share():
    agent, plain = (trained(*tiny(algo), "total_steps=256") for algo in ("sharing_ppo", "ppo"))
    torch.testing.assert_close(dict(agent.named_parameters()), dict(plain.named_parameters()))
    before = agent.policy.head.bias.clone()
    agent.second.minimize(agent.policy.head.bias.sum())
    assert (agent.policy.head.bias < before).all()


def test_weights_that_were_given_other_memory_are_still_trained():
    agent = build(*tiny("ppo"))
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(agent.parameters()).detach(), agent.parameters())
    before = weights_sha256(agent)
    agent.iterate()
    assert weights_sha256(agent) != before


@register("network", "moody")
class Moody(Encoder):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.calls = nn.Buffer(torch.zeros(2, 2))  # by whether it was training, and whether gradients were wanted
        self.layer = nn.utils.parametrizations.weight_norm(nn.Linear(inputs.size, inputs.size))

    def forward(self, features):
        self.calls[int(self.training), int(torch.is_grad_enabled())] += 1
        return nn.functional.dropout(self.layer(features), 0.5, self.training)


@register("network", "lazy")
class Lazy(Encoder):
    def __init__(self, config, inputs):
        super().__init__(config, inputs)
        self.layers, self.width = nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()), 3

    def forward(self, features):
        return self.layers(features)


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_lazy_layers_are_sized_and_trained(algo):
    overrides = *(text for text in tiny(algo) if not text.startswith("network")), "network=lazy", "total_steps=256"
    before, after = (make(*overrides).policy.encoder.layers for make in (build, trained))
    assert before[0].weight.shape == (3, 4) and not torch.equal(before[0].weight, after[0].weight)
    assert before[1].num_batches_tracked == 0 < after[1].num_batches_tracked


def test_ppo_trains_in_training_mode_and_acts_and_estimates_out_of_it():
    overrides = [text for text in tiny("ppo") if not text.startswith("network")]
    agent = trained(*overrides, "network=moody", "total_steps=256")
    for network in (agent.policy, agent.critic):
        [[acting, _], [estimating_in_training, updating]] = network.encoder.calls.tolist()
        assert acting > 0 == estimating_in_training and updating == agent.updates
    batch = agent.collect()
    with agent.modes(training=True):
        assert torch.equal(agent.estimate(batch)[0].log_probs, agent.estimate(batch)[0].log_probs)


def test_a_target_network_is_never_in_training_mode():
    overrides = [text for text in tiny("dqn") if not text.startswith("network")]
    agent = trained(*overrides, "network=moody", "total_steps=100", "algo.target_every=1000")
    assert agent.target.network.encoder.calls.tolist() == [[agent.updates, 0], [0, 0]]


def test_the_losses_cover_every_update_of_an_iteration(monkeypatch):
    monkeypatch.setattr("drlrun.data.minibatches.BYTES_AT_ONCE", 1)
    agent = build(*tiny("ppo"))
    assert len(agent.iterate()["policy/kl"]) == agent.updates == 16


PLUGIN = """
from drlrun import register
from drlrun.algos.ppo import PPO
from {name}_settings import WEIGHT

@register("algo", "{name}")
class Edited(PPO):  {comment}
    pass
"""


def test_a_run_records_its_own_code_and_what_that_imports(train, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("drlrun.core.registry.require", lambda *_: None)
    hashes = []
    for number, (comment, weight) in enumerate([("", 1), ("# a remark", 1), ("", 2)]):
        (tmp_path / "edited.py").write_text(PLUGIN.format(name="edited", comment=comment))
        (tmp_path / "edited_settings.py").write_text(f"WEIGHT = {weight}")
        folder = train(
            str(number), "plugins=[edited]", "algo=edited", "total_steps=1", "eval.episodes=1", "engine=eager"
        )
        hashes.append(read_result(folder)["code_sha256"])
        del sys.modules["edited"], sys.modules["edited_settings"]
    assert hashes[0] == hashes[1] != hashes[2] and list(hashes[0]) == ["edited", "edited_settings"]
    assert read_result(train("plain", "total_steps=1", "eval.episodes=1", "engine=eager"))["code_sha256"] == {}
