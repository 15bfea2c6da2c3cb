"""Value iteration (Bellman, 1957): V(s) ← max_a Σ p(s′, r | s, a) (r + γ V(s′)), until nothing changes."""

from drlrun.algos.agent import Metrics
from drlrun.algos.planning import Planning
from drlrun.core.registry import register
from drlrun.maths.exact import action_values, best_values, within_rounding


@register("algo", "value_iteration")
class ValueIteration(Planning):
    """Policy iteration with one backup in place of the exact evaluation."""

    def learn(self) -> Metrics:
        q = action_values(self.table, self.values, self.config.gamma)
        values, before = best_values(self.table, q), self.values.clone()
        self.values.copy_(values)
        self.converged.copy_(within_rounding(values, before).all())
        return {"policy/changes": self.improve(q), "value/largest_change": (values - before).abs().max()}
