"""The natural policy gradient (Kakade, 2001). With a line search, it is TRPO (Schulman et al., 2015)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor

from drlrun.algos.agent import Blueprint, Metrics
from drlrun.algos.on_policy import OnPolicy, OnPolicyConfig
from drlrun.core.errors import require
from drlrun.core.registry import register
from drlrun.core.settings import Count, NonNegative, Positive, Range
from drlrun.data.transitions import Transitions
from drlrun.estimators.gradient import policy_gradient
from drlrun.maths.gradients import flat_gradient
from drlrun.maths.natural import Product, conjugate_gradients, step_size_for
from drlrun.maths.schedules import decay
from drlrun.parts.optimizer import Optimizer
from drlrun.parts.target import Target
from drlrun.tape import tape

SHRINK = 0.8  # what each try of the line search leaves of the step


@dataclass(frozen=True, kw_only=True)
class NPGConfig(OnPolicyConfig):
    rollout_steps: Count
    episodes_per_batch: Count | None
    steps_per_batch: Count | None
    max_kl: Positive | None
    damping: NonNegative
    cg_iterations: Annotated[int, Range(1, 200, "a whole number from 1 to 200")]
    line_search_steps: Annotated[int, Range(0, 100, "a whole number from 0 to 100")]
    value_lr: Positive
    value_epochs: Count
    value_batch_size: Count

    def __post_init__(self) -> None:
        require(self.max_kl or not self.line_search_steps, "A line search needs algo.max_kl. Choose algo=npg for none.")

    def needs_advantages(self) -> bool:
        return self.line_search_steps > 0

    def unused(self) -> dict[str, str]:
        return super().unused() | ({"algo.lr": "algo.max_kl sets the step size, unless null"} if self.max_kl else {})


@register("algo", "npg", "trpo")
class NPG(OnPolicy):
    """θ += α F⁻¹∇J: the steepest ascent when distance is the KL between policies."""

    config: NPGConfig

    def __init__(self, blueprint: Blueprint[NPGConfig]) -> None:
        super().__init__(blueprint)
        self.old = Target(self.policy)
        self.optimizer = Optimizer(self.policy.parameters(), lambda: 1.0, "sgd")
        config = self.config
        self.fit_critic = self.make_critic_fit(config.value_lr, config.value_epochs, config.value_batch_size)

    def learn(self) -> Metrics:
        batch = self.collect()
        with self.modes(training=False):  # dropout would pass for a change of policy
            if self.config.line_search_steps:
                estimates, _ = self.estimate(batch)
                start = self.optimizer.weights.clone()
                metrics = self.update(batch) | self.line_search(batch, estimates.log_probs, estimates.advantages, start)
            else:
                metrics = self.update(batch)
        return metrics | self.fit_critic(batch)

    @tape
    def update(self, batch: Transitions) -> Metrics:
        config, schedule = self.config, decay(self.config.lr_schedule, self.progress)
        self.old.follow(self.policy)
        gradient, metrics = policy_gradient(self.sample(batch))
        fisher = self.fisher(batch.observations)
        direction = conjugate_gradients(fisher, gradient, config.cg_iterations)
        alpha = schedule * (step_size_for(config.max_kl, direction, fisher) if config.max_kl else config.lr)
        self.optimizer.descend(-alpha * direction)
        metrics |= {"gradient/norm": gradient.dot(gradient).sqrt(), "policy/step_size": alpha}
        return metrics | {"policy/kl": self.kl(batch.observations).detach()}

    def kl(self, observations: Tensor) -> Tensor:
        """The mean KL(π_old ‖ π) over these states."""
        return self.old.network(observations).kl(self.policy(observations)).mean()

    def fisher(self, observations: Tensor) -> Product:
        """v ↦ (F + damping · I) v. While π is π_old, the KL's Hessian is F = E_s E_a[g gᵀ]."""
        parameters = self.optimizer.trained
        slope = flat_gradient(self.kl(observations), parameters, create_graph=True)
        return lambda v: flat_gradient(slope.dot(v), parameters, retain_graph=True) + self.config.damping * v

    def line_search(self, batch: Transitions, old_log_probs: Tensor, advantages: Tensor, start: Tensor) -> Metrics:
        """Shorten the step just taken until it keeps to the budget and improves the surrogate, or else undo it."""
        weights = self.optimizer.weights
        for tries in range(self.config.line_search_steps):
            kl, accepted = self.judge(batch, old_log_probs, advantages)
            if accepted:
                return {"policy/kl": kl, "policy/step_kept": torch.tensor(SHRINK**tries)}
            weights.lerp_(start, 1 - SHRINK)
        weights.copy_(start)
        return {"policy/kl": torch.tensor(0.0), "policy/step_kept": torch.tensor(0.0)}

    @tape
    @torch.no_grad()
    def judge(self, batch: Transitions, old_log_probs: Tensor, advantages: Tensor) -> tuple[Tensor, Tensor]:
        ratios = (self.policy(batch.observations).log_prob(batch.actions) - old_log_probs).exp()
        kl = self.kl(batch.observations)
        assert self.config.max_kl
        return kl, (kl <= self.config.max_kl) & ((ratios - 1).dot(advantages) > 0)

    @classmethod
    def unused(cls, blueprint: Blueprint[NPGConfig]) -> dict[str, str]:
        unused = super().unused(blueprint)
        if reason := unused.get("algo.value_lr"):  # only the critic has an optimiser to choose
            unused |= dict.fromkeys(["algo.optimizer", "algo.max_grad_norm", "algo.weight_decay"], reason)
        return unused
