"""Evaluating the policy as it trains, and keeping the best one."""

import functools
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from drlrun.algos.agent import Agent
from drlrun.config.schema import RunConfig
from drlrun.core import layout
from drlrun.core.seeds import child_seed
from drlrun.core.text import printable
from drlrun.data.collector import Actor
from drlrun.data.metrics import mean
from drlrun.evaluation import advice
from drlrun.evaluation.episodes import Evaluation
from drlrun.maths.distributions import Deterministic
from drlrun.parts.exploration import Explorer
from drlrun.run import checkpoints
from drlrun.run.animations import film_first_episode
from drlrun.run.diagnostics import exact_scores, predicted_returns
from drlrun.run.generators import globals_aside
from drlrun.run.state import abandon_episodes
from drlrun.run.stored import policy_checkpoint
from drlrun.tape import tape

Rows = list[dict[str, Any]]


class Evaluations:
    """Every evaluation of a run plays the same starts, which no training env ever gets."""

    def __init__(self, config: RunConfig, folder: Path, agent: Agent, scores: dict[str, Any]) -> None:
        self.config, self.folder, self.agent = config, folder, agent
        self.scores: dict[str, Any] = {"step": None, "latest": None, "best": None} | scores
        self.seed = child_seed(config.evaluation_seed, "eval")
        self.env, self.played = config.evaluation_env, False
        with globals_aside(self.seed):
            self.evaluator = agent.make_evaluator(
                agent.policy, agent.blueprint, self.env, config.eval.usual_episodes, config.eval.stochastic
            )

    def run(self, final: bool = False) -> dict[str, float]:
        """`drlrun eval` repeats the final one, so that is on fresh copies of the env. By default it is longer."""
        self._prepare(fresh=final)
        with globals_aside(self.seed), torch.no_grad():
            self.latest = evaluation = self.evaluator.run(self.seed, self.config.final_eval_steps if final else 0)
            start_values = predicted_returns(self.agent, evaluation.first_observations)
            diagnostics = {tag: mean(numbers) for tag, numbers in self.agent.diagnostics().items()}
            tags = exact_scores(self.agent) | diagnostics | evaluation.means()
            if self.config.eval.animate:
                film_first_episode(self.evaluator, self.env, self.seed, self.folder, self.agent.steps)
            if self.env.single:
                abandon_episodes(self.agent)
        self._keep(evaluation)
        return tags | ({} if start_values is None else {"eval/start_value": start_values.mean().item()})

    def advise(self, rows: Rows) -> None:
        """Once the final evaluation has been logged."""
        agent, mark, latest = self.agent, self.agent.blueprint.spaces.solved_return, self.latest
        solved = mark is not None and self.scores["latest"] >= mark
        if not self.config.eval.advice or solved or latest.returns_before or not agent.judged_greedily:
            return
        training, scores = ([(row["step"], row[tag]) for row in rows if tag in row] for tag in advice.TAGS)
        found = []
        try:
            found = [] if self.env.single else self._against_other_play(training)  # a robot is not to be played with
        except Exception as error:  # the run is done, and must not be lost to a check
            logging.getLogger("drlrun").warning(
                "The env failed under random or sampled actions: %s", printable(repr(error))
            )
        self.scores["advice"] = found or advice.still_climbing(training, [*scores[:-1], (agent.steps, self.comparable)])

    def outcome(self) -> dict[str, Any]:
        """What result.json says of the final evaluation."""
        names = {"eval_return": "latest", "eval_episodes": "episodes", "eval_success": "success"}
        return {key: self.scores.get(name) for key, name in names.items()} | {"advice": self.scores.get("advice", [])}

    def close(self) -> None:
        self.evaluator.close()

    def _prepare(self, fresh: bool = False) -> None:
        if self.played and (fresh or not self.evaluator.arena.envs.habits.repeats):
            with globals_aside(self.seed):
                self.evaluator.reopen()
        self.played = True

    def _against_other_play(self, training: advice.Curve) -> list[str]:
        with globals_aside(), torch.no_grad():
            can_sample = not isinstance(self.agent.policy(self.latest.first_observations), Deterministic)
        random = functools.partial(self._play, tape(Explorer(self.agent.architecture, self.evaluator.noise).random))
        greedy = can_sample and not self.config.eval.stochastic
        sampled = functools.partial(self._play, self.evaluator.sampled) if greedy else None
        return advice.against_other_play(np.array(self.latest.returns), random, sampled, training)

    def _play(self, act: Actor, episodes: int) -> np.ndarray:
        self._prepare()
        self.evaluator.arena.collector.capped = True  # a notice would seem to be about the policy's episodes
        with globals_aside(self.seed), torch.no_grad():
            return np.array(self.evaluator.play(self.evaluator.arena, self.seed, act, episodes).returns)

    def _keep(self, evaluation: Evaluation) -> None:
        returns, steps = evaluation.returns, self.agent.steps
        self.scores |= {"step": steps, "latest": float(np.mean(returns)), "episodes": len(returns)}
        self.scores |= {"success": evaluation.success, "advice": []}
        shared = returns if evaluation.returns_before else returns[: self.evaluator.episodes]  # by all evaluations
        self.comparable = score = float(np.mean(shared))
        if self.scores["best"] is None or score >= self.scores["best"]:  # of equals, the longer trained
            self.scores["best"] = score
            checkpoints.write(
                self.folder / layout.BEST, policy_checkpoint(self.agent.policy, {"step": steps, "eval_return": score})
            )
