"""A stored run's policy, back in its env: to be evaluated, filmed or recorded."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from drlrun.config.schema import parse, to_plain
from drlrun.config.values import nest
from drlrun.core.registry import lookup
from drlrun.core.seeds import child_seed
from drlrun.data.transitions import Transitions
from drlrun.envs.film import filmed, windowed
from drlrun.envs.make import describe
from drlrun.envs.settings import EnvConfig
from drlrun.evaluation.episodes import MOST_ENVS, Evaluation, Evaluator
from drlrun.evaluation.videos import open_video
from drlrun.maths.distributions import Deterministic
from drlrun.run.generators import globals_aside, seed_globals
from drlrun.run.inputs import require_same_spaces
from drlrun.run.stored import load_config, load_policy, load_spaces
from drlrun.tape import engine, use_threads


class Playback:
    def __init__(self, run: Path, best: bool, changes: dict[str, Any] | None = None, shifted: bool = False) -> None:
        """`shifted` applies the run's `eval.env_kwargs`. `changes` to the env, by dotted key, go over those."""
        self.run, self.best = run, best
        trained = load_config(run)
        kwargs = (trained.evaluation_env if shifted else trained.env).kwargs
        self.config = parse(nest(to_plain(trained), {"env.kwargs": kwargs}, changes or {}))
        self.spaces = describe(self.config.env)
        require_same_spaces(load_spaces(run), self.spaces, "The policy was trained without these changes")
        self.policy = load_policy(run, best)

    def evaluate(
        self, episodes: int | None, seed: int | None, stochastic: bool, video: Path | None = None, window: bool = False
    ) -> Evaluation:
        """By default, the episodes of the run's final evaluation. To be shown, they are played one after another."""
        env, copies = self.config.env, 1 if video or window else None
        seed = child_seed(self.config.evaluation_seed if seed is None else seed, "eval")
        count, steps = (episodes, 0) if episodes else (self.config.eval.usual_episodes, self.config.final_eval_steps)
        with contextlib.ExitStack() as stack:
            if video:
                env = filmed(env, stack.enter_context(contextlib.closing(open_video(video))))
            elif window:
                env = windowed(env)
            with self._playing(env, count, seed, stochastic, copies) as evaluator:
                return evaluator.run(seed, steps)

    def record(self, episodes: int, seed: int | None, stochastic: bool) -> tuple[Transitions, list[float]]:
        """Whole episodes, from starts that no evaluation uses, and the env's own return in each."""
        seed = child_seed(self.config.seed if seed is None else seed, "collect")
        with self._playing(self.config.env, episodes, seed, stochastic, MOST_ENVS) as evaluator:
            evaluator.restart(evaluator.arena, seed)
            collector = evaluator.arena.collector
            return collector.episodes(evaluator.act, episodes), [x.total for x in collector.tally.take_episodes()]

    @contextlib.contextmanager
    def _playing(
        self, env: EnvConfig, episodes: int, seed: int, stochastic: bool, copies: int | None
    ) -> Iterator[Evaluator]:
        """The policy as it is, on so many copies of the env; or with None, as its algorithm evaluates it."""
        use_threads(self.config.threads)
        with engine(self.config.engine), globals_aside(seed):
            if copies:
                evaluator = Evaluator(self.policy, env, episodes, self.config.algo.gamma, stochastic, copies)
            else:
                algo, blueprint = lookup("algo", self.config.algo.name), self.config.blueprint(self.spaces)
                evaluator = algo.make_evaluator(self.policy, blueprint, env, episodes, stochastic)
            with contextlib.closing(evaluator):
                starts = torch.tensor(evaluator.arena.collector.envs.observations)
                if stochastic and isinstance(self.policy(starts), Deterministic):
                    logging.getLogger("drlrun").warning(
                        "This policy is deterministic: its samples are its greedy actions."
                    )
                seed_globals(seed)  # as a run does before each evaluation
                yield evaluator
