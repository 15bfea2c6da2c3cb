"""The one collector: runs a function that acts in a batch of envs, and gives back real transitions."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drlrun.core.errors import DivergedError, RunError
from drlrun.data.tally import Tally
from drlrun.data.transitions import Episodes, Transitions
from drlrun.envs.batch import Envs, Outcome
from drlrun.envs.twins import TwinEnvs
from drlrun.tape import Tape, on_arrays, tape

EPISODE_CAP = 10_000  # where whole episodes are wanted from an env that has no time limit
STRETCH = 64  # steps of whole episodes that are handled together
STRETCH_BYTES = 2**23
OWN = "own_rewards"  # in a stretch, until they are tallied

# From rows of observations to their actions, or to a pair of the actions and a dict of extras to keep with them.
Actor = Callable[[Tensor], Any]
Stretch = dict[str, np.ndarray]  # the fields of transitions, as [time, env, ...]


class Collector:
    def __init__(self, envs: Envs, tally: Tally | None = None) -> None:
        self.envs, self.tally = envs, tally or Tally(len(envs), gamma=1)
        if envs.wrapped_rewards and not self.tally.own:
            self.tally.own = Tally(len(envs), self.tally.gamma)
        self.capped = False
        self._categories = envs.spaces.observations.category_columns()
        self._taped_step = cache(lambda act: tape(partial(self._step_on_tensors, act)))
        # `as_tensor` follows the default device, but takes five times as long, and a rollout may be one step.
        self._to_tensor = torch.from_numpy if torch.get_default_device().type == "cpu" else torch.as_tensor
        if self.on_tensors:  # they report nothing, so any key to log is a mistake
            self.tally.info.add({}, episode_ended=True)

    @property
    def on_tensors(self) -> bool:
        """Whether stepping is tensor code, which the tape can replay together with acting."""
        return isinstance(self.envs, TwinEnvs)

    def steps(self, act: Actor, length: int) -> Transitions:
        """`length` steps of every env, as [time, env]. Episodes carry on from one call to the next."""
        if self.on_tensors and isinstance(act, Tape):
            rollout = self._taped_step(act).repeat(length)
        else:
            out, choose = self._blank(length), on_arrays(act)
            for t in range(length):
                self._step(choose, out, t, None, t * len(self.envs))
            if self.tally.own:
                self.tally.own.add(*map(self._to_tensor, (out.pop(OWN), out["terminated"], out["truncated"])))
            rollout = Transitions.of(dict(zip(out, map(self._to_tensor, out.values()), strict=True)))
        self.tally.add(rollout.rewards, rollout.terminated, rollout.truncated)
        return rollout._replace(rewards=rollout.rewards.float())

    def episodes(self, act: Actor, count: int = 0, min_steps: int = 0) -> Episodes:
        """Whole episodes, one after another: at least `count` of them, and at least `min_steps` steps."""
        kept = [
            (numbers[numbers >= 0], {name: field[numbers >= 0] for name, field in out.items()})
            for numbers, out in self.play(act, count, min_steps)
        ]
        order = np.argsort(np.concatenate([numbers for numbers, _ in kept]), kind="stable")
        fields = {name: np.concatenate([out[name] for _, out in kept])[order] for name in kept[0][1]}
        batch = Episodes.of({name: self._to_tensor(field) for name, field in fields.items()})
        return batch._replace(rewards=batch.rewards.float())

    def play(self, act: Actor, count: int, min_steps: int = 0) -> Iterator[tuple[np.ndarray, Stretch]]:
        """Whole episodes in stretches, each with the number of every step's episode, or −1 for none.

        Every episode that starts is played to its end. Keeping those that finish first would favour short ones.
        """
        envs, choose = self.envs, on_arrays(act)
        if partway := self.tally.under_way():
            envs.begin(partway)
            self.tally.forget(partway)
        length = min(STRETCH, STRETCH_BYTES // envs.observations.nbytes + 1)
        running = list(range(min(len(envs), max(count, min_steps))))
        current = np.array(running + [-1] * (len(envs) - len(running)))
        started, taken, ages = len(running), 0, np.zeros(len(envs), int)
        while running:
            numbers, out, counted = np.full((length, len(envs)), -1), self._blank(length), taken
            for t in range(length):
                numbers[t] = current
                self._step(choose, out, t, running, taken - counted)
                taken += len(running)
                if not envs.spaces.time_limit:
                    self._cap(ages, current >= 0, out["terminated"][t], out["truncated"][t])
                for index in (out["terminated"][t] | out["truncated"][t]).nonzero()[0].tolist():
                    if current[index] >= 0 and (started < count or taken < min_steps):
                        current[index], started = started, started + 1
                    elif current[index] >= 0:
                        current[index] = -1
                        running.remove(index)
                if not running:
                    break
            ends = [*map(self._to_tensor, (out["terminated"], out["truncated"], numbers))]
            self.tally.add_numbered(self._to_tensor(out["rewards"]), *ends)
            if self.tally.own:
                self.tally.own.add_numbered(self._to_tensor(out.pop(OWN)), *ends)
            yield numbers, out

    def _step_on_tensors(self, act: Actor) -> Transitions:
        assert isinstance(self.envs, TwinEnvs)
        observations = self.envs.rows.clone()
        actions, extras = _split(act(observations))
        return Transitions(observations, actions, *self.envs.advance(actions, None)).with_extras(**extras)

    def _step(self, choose: Callable[..., Any], out: Stretch, t: int, running: list[int] | None, taken: int) -> None:
        """Fill row `t`. `taken` steps have not been tallied yet."""
        out["observations"][t] = observations = self.envs.observations
        if self._categories:
            self._check_categories(observations, taken)
        actions, extras = _split(choose(observations))
        for name, values in extras.items():
            if name not in out:
                out[name] = np.zeros((len(out["rewards"]), *values.shape), values.dtype)
            out[name][t] = values
        out["actions"][t] = actions
        outcome = self.envs.step(actions, running)
        rewards, rows = outcome.rewards, outcome.next_observations
        out["rewards"][t], out["next_observations"][t] = rewards, rows
        out["terminated"][t], out["truncated"][t] = outcome.terminated, outcome.truncated
        # `all` takes three times as long as `count_nonzero` on a few numbers.
        if np.count_nonzero(np.isfinite(rows)) < rows.size or not math.isfinite(sum(rewards.tolist())):
            self._refuse(actions, outcome, running or range(len(rows)), self.tally.steps + taken)
        if outcome.own_rewards is not None:
            out[OWN][t] = outcome.own_rewards
        for index in outcome.ended:
            if info := outcome.infos[index]:
                self.tally.info.end(info)
            if self._categories and outcome.truncated[index]:  # past a termination, no observation is read
                self._check_categories(rows[index : index + 1], taken + len(rows))
        if self.tally.info.keys and outcome.infos:
            for index in running or range(len(rows)):
                self.tally.info.add(outcome.infos[index], index in outcome.ended)

    def _check_categories(self, rows: np.ndarray, taken: int) -> None:
        """A value outside its space would be encoded as no category at all."""
        for columns, allowed, part in self._categories:
            if not allowed.issuperset(values := rows[:, columns].ravel().tolist()):
                name = "observation" + "".join(f"[{key!r}]" for key in part.path)
                raise RunError(
                    f"At step {self.tally.steps + taken}, the env's {name} held {min({*values} - allowed):g}, but "
                    f"its space {part.of(self.envs.spaces.observations.space)} only allows {min(allowed)} to "
                    f"{max(allowed)} there. Mend the value or the space: Discrete(n) counts from 0 to n − 1."
                )

    def _blank(self, length: int) -> Stretch:
        shape, layout, actions = (length, len(self.envs)), self.envs.spaces.observations, self.envs.spaces.actions
        return {
            "observations": np.zeros((*shape, layout.size), layout.dtype),
            "actions": np.zeros((*shape, *actions.shape), actions.dtype),
            "rewards": np.zeros(shape),
            "next_observations": np.zeros((*shape, layout.size), layout.dtype),
            "terminated": np.zeros(shape, bool),
            "truncated": np.zeros(shape, bool),
        } | ({OWN: np.zeros(shape)} if self.tally.own else {})

    def _cap(self, ages: np.ndarray, running: np.ndarray, terminated: np.ndarray, truncated: np.ndarray) -> None:
        """Count a step of each episode, and truncate those that reach the cap."""
        ages[:] = (ages + 1) * (running & ~terminated & ~truncated)
        if ages.max() < EPISODE_CAP:
            return
        copies = np.flatnonzero(ages == EPISODE_CAP).tolist()
        self.envs.begin(copies)
        truncated[copies], ages[copies] = True, 0
        if not self.capped:
            self.capped = True
            logging.getLogger("drlrun").warning(
                f"This env has no time limit, so an episode was stopped at the cap of {EPISODE_CAP:,} steps. "
                "Set env.max_episode_steps to choose another."
            )

    def _refuse(self, actions: np.ndarray, outcome: Outcome, copies: Sequence[int], earlier: int) -> None:
        suspects = {
            "the policy's action": actions,
            "the env's reward": outcome.rewards,
            "the env's observation": outcome.next_observations,
        }
        for step, index in enumerate(copies, start=earlier + 1):
            for name, values in suspects.items():
                if not np.isfinite(values[index]).all():
                    kind = DivergedError if values is actions else RunError
                    raise kind(f"At step {step}, {name} is not finite: {values[index]}")


def _split(answer: Any) -> tuple[Any, dict[str, Any]]:
    return answer if isinstance(answer, tuple) else (answer, {})
