"""What a whole iteration of each algorithm does to the weights, against the exact gradient."""

import copy

import pytest
import torch

from drlrun.core.errors import UsageError
from tests.ground_truth import tiny_mdp as mdp
from tests.ground_truth.tiny_mdp import assert_differs, assert_equal, expectation, true_gradient
from tests.support import build

PLAIN = "algo.optimizer=sgd", "algo.lr=0.5", "algo.gamma=0.9", "estimator.discount_gradient=true"


def stepper(agent):
    """batch -> the change in the policy's weights from one iteration on it, always from the same start."""
    start, weights = copy.deepcopy(agent.state_dict()), agent.optimizer.weights.clone()

    def step(batch):
        mdp.iterate_on(agent, batch)
        change = (agent.optimizer.weights - weights)[: sum(p.numel() for p in agent.policy.parameters())]
        agent.load_state_dict(start)
        return change

    return step


@pytest.mark.parametrize(("algo", "unbiased"), [("reinforce", True), ("actor_critic", False)])
def test_a_value_baseline_is_unbiased_only_if_it_is_fitted_after_the_step(algo, unbiased):
    agent = mdp.make_agent(f"algo={algo}", "estimator=value_baseline", "algo.value_lr=0.1", *PLAIN)
    compare = assert_equal if unbiased else assert_differs
    compare(expectation(stepper(agent), agent.policy, size=2), 0.5 * true_gradient(agent.policy, 0.9))


def test_a2c_steps_along_the_mean_over_steps():
    agent = mdp.make_agent("algo=a2c", "algo.max_grad_norm=null", *PLAIN)
    step = stepper(agent)
    summed = expectation(lambda batch: len(batch.rewards) * step(batch), agent.policy, size=1)
    assert_equal(summed, 0.5 * true_gradient(agent.policy, 0.9))


@pytest.mark.parametrize("algo", ["actor_critic", "online_actor_critic"])
def test_the_actor_critics_step_by_the_td_error_of_the_new_fit(algo):
    agent = mdp.make_agent(f"algo={algo}", "algo.value_lr=0.1", "algo.lr_schedule=constant", *PLAIN[:3])
    first_step = mdp.episodes(horizon=1)[0]  # from state 0 by action 0 to state 1, with reward 1
    score = mdp.gradient(mdp.table_of(agent.policy)[0, 0].log(), agent.policy)
    before, stale = agent.optimizer.weights.clone(), agent.value(mdp.STATES)
    mdp.iterate_on(agent, mdp.as_batch([first_step]))
    values = agent.value(mdp.STATES)
    assert_differs(values, stale)
    assert_equal(agent.optimizer.weights - before, 0.5 * score * (1 + 0.9 * values[1] - values[0]))


def test_the_online_actor_critic_updates_after_every_env_step():
    agent = build("algo=online_actor_critic", "preset=none")
    for count in range(1, 30):
        agent.iterate()
        assert agent.steps == agent.updates == count


@pytest.mark.parametrize("importance", ["step", "trajectory", "per_decision"])
def test_offpolicy_pg_weights_its_second_step_by_the_policy_that_collected(importance):
    overrides = (
        "algo=offpolicy_pg",
        "estimator=reward_to_go",
        f"algo.importance={importance}",
        *PLAIN[:2],
        "algo.gamma=1",
    )
    agent, episode = mdp.make_agent(*overrides, "algo.epochs=2"), mdp.episodes()[0]
    change = stepper(agent)(mdp.as_batch([episode]))

    def log_probs():
        return torch.stack([mdp.table_of(agent.policy)[state, action].log() for state, action, *_ in episode])

    rewards, old, start = torch.tensor([1, 0.5, 4]).double(), log_probs().detach(), agent.optimizer.weights.clone()
    later = torch.ones(3, 3).double().triu()
    for _ in range(2):
        ratios = (log_probs().detach() - old).exp()
        credit = {
            "step": ratios * (later @ rewards),
            "trajectory": ratios.prod() * (later @ rewards),
            "per_decision": later @ (ratios.cumprod(0) * rewards),
        }
        agent.optimizer.weights.add_(0.5 * mdp.gradient(log_probs() @ credit[importance], agent.policy))
    assert_equal(change, agent.optimizer.weights - start)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("algo=reinforce estimator=mean_baseline algo.episodes_per_batch=1", "2 or more"),
        ("algo=npg estimator=optimal_baseline algo.episodes_per_batch=1", "2 or more"),
        ("algo=reinforce algo.episodes_per_batch=null", "Size the batch"),
        ("algo=npg algo.episodes_per_batch=4 algo.rollout_steps=8", "sizes the batch"),
        ("algo=npg algo.lr=0.1", "max_kl sets the step size"),
        ("algo=trpo algo.max_kl=null", "line search needs"),
        *((f"algo={algo} estimator=optimal_per_parameter", "an advantage for each") for algo in ("a2c", "ppo", "trpo")),
        ("algo=reinforce estimator=optimal_per_parameter estimator.normalize=true", "no advantages"),
        ("algo=actor_critic estimator=vanilla", "uses none"),
        ("algo=online_actor_critic estimator=gae", "after every step"),
        ("algo=online_actor_critic estimator=value_baseline", "after every step"),
        ("algo=online_actor_critic estimator.normalize=true", "advantage of 0"),
    ],
)
def test_what_cannot_work_is_refused(overrides, message):
    with pytest.raises(UsageError, match=message):
        build("preset=none", *overrides.split())


@pytest.mark.parametrize("algo", ["reinforce", "offpolicy_pg", "npg", "trpo", "a2c"])
@pytest.mark.parametrize("estimator", ["vanilla", "mean_baseline", "optimal_baseline", "value_baseline", "n_step"])
def test_each_algorithm_takes_each_kind_of_estimator(algo, estimator):
    size = "algo.rollout_steps=16" if algo in ("npg", "trpo", "a2c") else "algo.steps_per_batch=16"
    agent = mdp.make_agent(f"algo={algo}", f"estimator={estimator}", size)
    before = agent.optimizer.weights.clone()
    assert all(metric.isfinite().all() for metric in agent.iterate().values())
    assert_differs(agent.optimizer.weights, before)
