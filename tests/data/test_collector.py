import statistics

import pytest

from drlrun.data import collector
from drlrun.data.minibatches import minibatches
from drlrun.evaluation.episodes import evaluate
from drlrun.run.state import agent_state, restore_agent
from tests.support import build
from tests.toy_envs import Counter

COUNTER = "env.id=tests.toy_envs:Counter-v0"


def test_every_row_is_a_real_transition():
    agent = build(COUNTER, "env.max_episode_steps=3", "env.num_envs=2")
    batch = agent.collect_steps(7).flat()
    assert batch.observations.flatten().tolist() == [0, 1, 2, 0, 1, 2, 0] * 2
    assert (batch.next_observations == batch.observations + 1).all()
    assert batch.truncated.nonzero().flatten().tolist() == [2, 5, 6, 9, 12, 13]
    assert not batch.terminated.any()
    assert agent.steps == 14


def test_logged_returns_span_rollouts_in_the_envs_units():
    overrides = "env.max_episode_steps=5", "algo.rollout_steps=3", "env.normalize_rewards=true", "algo.gamma=0.5"
    agent = build(COUNTER, "env.num_envs=2", *overrides)
    for _ in range(5):
        agent.iterate()
    episodes = agent.experience.tally.take_episodes()
    assert [episode[1:] for episode in episodes] == [(5, 5, 1.9375)] * 6
    assert agent.experience.reward_scale == pytest.approx(statistics.pstdev([1, 1.5, 1.75, 1.875, 1.9375]))


def test_a_batch_holds_the_episodes_that_started_first():
    agent = build(COUNTER, "env.kwargs.lengths=[1,9]", "env.num_envs=2")
    batch = agent.collect_episodes(2)
    assert sorted(batch.next_observations[batch.ends].flatten().tolist()) == [1, 9]
    assert agent.steps == len(batch.rewards) == 10


def test_a_batch_sized_in_steps_ends_its_episodes():
    batch = build(COUNTER, "env.max_episode_steps=4", "env.num_envs=2").collect_episodes(min_steps=10)
    assert batch.observations.flatten().tolist() == [0, 1, 2, 3] * 4


def test_evaluation_does_not_favour_short_episodes():
    agent = build(COUNTER, "env.kwargs.lengths=[1,100]")
    assert sorted(evaluate(agent.policy, agent.blueprint.env, 2, 0, 1).returns) == [1, 100]


def test_an_endless_env_stops_at_the_cap_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(collector, "EPISODE_CAP", 50)
    agent = build(COUNTER)
    assert agent.collect_episodes(2).truncated.nonzero().flatten().tolist() == [49, 99]
    evaluation = evaluate(agent.policy, agent.blueprint.env, 2, 0, 1)
    assert evaluation.returns == [50, 50]
    assert evaluation.capped
    assert "cap of 50 steps" in caplog.text


def test_no_env_stream_is_used_twice():
    seeds = []
    for seed in range(3):
        agent = build(COUNTER, "env.max_episode_steps=2", "env.num_envs=4", f"seed={seed}")
        seeds += Counter.seeds[-4:]
        Counter.seeds.clear()
        evaluate(agent.policy, agent.blueprint.env, 4, seed, 1)
        seeds += Counter.seeds[-8:]
    assert len(set(seeds)) == 3 * (4 + 8)


def test_an_env_that_cannot_be_restored_starts_afresh_and_says_so():
    overrides = "env.id=tests.toy_envs:Counter-v0", "env.num_envs=2"
    agent = build(*overrides)
    agent.collect_steps(5)
    same, different = build(*overrides), build(*overrides, "env.kwargs.lengths=[3]")
    assert restore_agent(same, agent_state(agent)) == []
    assert same.collect_steps(1).observations.flatten().tolist() == [5, 5]
    [notice] = restore_agent(different, agent_state(agent))
    assert "2 of 2 envs" in notice
    assert different.collect_episodes(1).observations.flatten().tolist() == [0, 1, 2]
    assert different.experience.tally.take_episodes()[0].total == 3


def test_minibatches_drop_no_row():
    agent = build(COUNTER, "env.num_envs=1")
    rows = minibatches(agent.collect_steps(9).flat(), 4, agent.learning_noise).observations
    assert rows.shape == (3, 4, 1)
    assert set(rows.flatten().tolist()) == set(range(9))
