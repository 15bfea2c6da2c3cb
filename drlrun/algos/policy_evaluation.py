"""Fit V for a policy that stays fixed, by Monte Carlo or bootstrapped targets."""

from dataclasses import dataclass

from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint, GradientConfig, Metrics
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.settings import Count, ExpertSource
from drlrun.data.experts import Expert
from drlrun.data.metrics import joined
from drlrun.data.minibatches import update_in_epochs
from drlrun.envs.settings import EnvConfig
from drlrun.estimators.gradient import value_targets
from drlrun.estimators.sample import Sample
from drlrun.evaluation.episodes import Evaluator
from drlrun.maths.distributions import Deterministic
from drlrun.maths.losses import squared_error
from drlrun.nets.network import Value
from drlrun.nets.policies import Policy
from drlrun.nets.value_policies import FixedPolicy
from drlrun.parts.critic_fit import Labelled
from drlrun.tape import tape


@dataclass(frozen=True, kw_only=True)
class EvaluationConfig(GradientConfig):
    expert: ExpertSource | None
    steps_per_batch: Count
    epochs: Count
    batch_size: Count


@register("algo", "policy_evaluation")
class PolicyEvaluation(Agent):
    """The policy is `algo.expert`, or uniform. `estimator.value_target` chooses the targets."""

    config: EvaluationConfig
    uses_estimator = True
    scaled_values = True
    judged_greedily = False

    def __init__(self, blueprint: Blueprint[EvaluationConfig]) -> None:
        super().__init__(blueprint)
        self.critic = Value(self.architecture)
        self.optimizer = self.make_optimizer(self.critic)

    @classmethod
    def check(cls, blueprint: Blueprint[EvaluationConfig]) -> None:
        super().check(blueprint)
        assert blueprint.estimator
        require(
            blueprint.estimator.baseline == "value" and "n" not in blueprint.estimator.needs,
            "policy_evaluation takes no policy gradient. Choose estimator.value_target=monte_carlo, td or lambda.",
        )

    @classmethod
    def unused(cls, blueprint: Blueprint[EvaluationConfig]) -> dict[str, str]:
        assert blueprint.estimator
        keys = ["target", "baseline", "normalize", "discount_gradient"]
        keys += [] if blueprint.estimator.value_target == "lambda" else ["lam"]
        reason = "policy_evaluation only fits V, to estimator.value_target"
        return super().unused(blueprint) | {f"estimator.{key}": reason for key in keys}

    @classmethod
    def make_policy(cls, blueprint: Blueprint[EvaluationConfig]) -> FixedPolicy:
        name, expert = blueprint.algo.expert, blueprint.expert
        require(expert or not name, f"A policy_evaluation run has no policy of its own. Its policy is {name}.")
        given = expert and (lambda rows: expert.policy(rows) if expert.policy else Deterministic(expert(rows)))
        return FixedPolicy(blueprint.architecture(), given)

    @classmethod
    def make_evaluator(
        cls, policy: Policy, blueprint: Blueprint[EvaluationConfig], env: EnvConfig, episodes: int, stochastic: bool
    ) -> Evaluator:
        evaluator = super().make_evaluator(policy, blueprint, env, episodes, stochastic)
        evaluator.act = _function(blueprint) or evaluator.act
        return evaluator

    def value(self, observations: Tensor) -> Tensor:
        return self.critic(observations)

    def learn(self) -> Metrics:
        config, estimator = self.config, self.blueprint.estimator
        assert estimator
        batch = self.scaled(self.collect_episodes(min_steps=config.steps_per_batch, act=_function(self.blueprint)))
        metrics = []
        for _ in range(config.epochs):  # each bootstraps from the one before
            targets = value_targets(Sample(batch, estimator, config.gamma, self.policy, self.critic))
            rows = Labelled(batch.observations, targets)
            metrics.append(update_in_epochs(self.update, rows, config.batch_size, self.learning_noise, epochs=1))
        return joined(metrics)

    @tape
    def update(self, rows: Labelled) -> Metrics:
        loss = squared_error(self.critic(rows.observations), rows.targets)
        self.optimizer.minimize(loss)
        return {"loss/value": loss}


def _function(blueprint: Blueprint[EvaluationConfig]) -> Expert | None:
    """The expert if it is a plain function, which must act outside the tape."""
    return blueprint.expert if blueprint.expert and not blueprint.expert.policy else None
