"""Evaluating the policy as it trains, and keeping the best one."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from drlrun.algos.agent import Agent
from drlrun.config.schema import RunConfig
from drlrun.core import layout
from drlrun.core.seeds import child_seed
from drlrun.run import checkpoints
from drlrun.run.animations import film_first_episode
from drlrun.run.diagnostics import exact_scores, predicted_returns
from drlrun.run.generators import globals_aside
from drlrun.run.stored import policy_checkpoint


class Evaluations:
    """Every evaluation of a run plays the same starts, which no training env ever gets."""

    def __init__(self, config: RunConfig, folder: Path, agent: Agent, scores: dict[str, Any]) -> None:
        self.config, self.folder, self.agent = config, folder, agent
        self.scores = {"step": None, "latest": None, "best": None} | scores
        self.seed = child_seed(config.seed, "eval")
        self.env = env = config.evaluation_env
        with globals_aside(self.seed):
            self.evaluator = agent.make_evaluator(
                agent.policy, agent.blueprint, env, config.eval.episodes, config.eval.stochastic
            )

    def run(self) -> dict[str, float]:
        with globals_aside(self.seed), torch.no_grad():
            evaluation = self.evaluator.run(self.seed)
            start_values = predicted_returns(self.agent, evaluation.first_observations)
            tags = exact_scores(self.agent) | self.agent.diagnostics()
            if self.config.eval.animate:
                film_first_episode(self.evaluator, self.env, self.seed, self.folder, self.agent.steps)
        score = float(np.mean(evaluation.returns))
        self._keep(score)
        if start_values is not None:
            tags["eval/start_value"] = start_values.mean().item()
        if evaluation.returns_before:
            tags["eval/return_before"] = float(np.mean(evaluation.returns_before))
        return tags | {
            "eval/return": score,
            "eval/discounted_return": float(np.mean(evaluation.discounted)),
            "eval/episode_length": float(np.mean(evaluation.lengths)),
        }

    def close(self) -> None:
        self.evaluator.close()

    def _keep(self, score: float) -> None:
        self.scores |= {"step": self.agent.steps, "latest": score}
        if self.scores["best"] is None or score >= self.scores["best"]:  # of equals, the longer trained
            self.scores["best"] = score
            header = {"step": self.agent.steps, "eval_return": score}
            checkpoints.write(self.folder / layout.BEST, policy_checkpoint(self.agent.policy, header))
