"""All that changes in an agent and its experience, as named arrays for a checkpoint."""

import hashlib
import logging
from typing import Any

import numpy as np

from drlrun.algos.agent import Agent
from drlrun.core.text import printable
from drlrun.data.experience import ENVS
from drlrun.data.replay import Replay
from drlrun.nets.state import NESTED, arrays_of, load_arrays
from drlrun.run.belongings import Belongings
from drlrun.run.checkpoints import Checkpoint, prefixed

AGENT, BELONGINGS = "agent/", "belongings/"
RETIRED = {"iterations", "converged"}  # stored by maxent_irl in format 1, and never read


class AgentState:
    """Make it right after the agent is built."""

    def __init__(self, agent: Agent) -> None:
        self.agent, self.belongings = agent, Belongings(agent)
        self.named: set[str] = set()

    def checkpoint(self) -> Checkpoint:
        changes, arrays, unsaved = self.belongings.state()
        if news := [name for name in unsaved if name not in self.named]:
            self.named.update(news)
            _warn(
                f"A checkpoint cannot hold {printable(', '.join(news), 600)}, so a resumed run would go on without it. "
                "Make that object in __init__, or keep its state in numbers, lists, dicts, arrays or tensors."
            )
        header = {"belongings": changes, "unsaved": unsaved}
        return Checkpoint(header, prefixed(AGENT, agent_state(self.agent)) | prefixed(BELONGINGS, arrays))

    def restore(self, checkpoint: Checkpoint) -> None:
        header, state = checkpoint.header, checkpoint.section(AGENT)
        homeless = self.belongings.restore(header.get("belongings", []), checkpoint.section(BELONGINGS))
        if lost := [*header.get("unsaved", []), *homeless]:
            _warn(f"Not restored: {printable(', '.join(lost), 600)}. The run will differ from an uninterrupted one.")
            places = self.agent.state_dict().keys() | self.agent.experience.state().keys()
            state = {key: array for key, array in state.items() if key.partition(NESTED)[0] in places}
        for notice in restore_agent(self.agent, state):
            _warn(notice)


def agent_state(agent: Agent) -> dict[str, np.ndarray]:
    return arrays_of(agent) | agent.experience.state()


def restore_agent(agent: Agent, state: dict[str, Any]) -> list[str]:
    """Returns notices of what could not come back."""
    others = agent.experience.state().keys() | (RETIRED - agent.state_dict().keys())
    own = {key: array for key, array in state.items() if key not in others and not key.startswith(ENVS)}
    load_arrays(agent, own)
    if not (lost := agent.experience.restore({key: np.asarray(state[key]) for key in state.keys() - own.keys()})):
        return []
    _end_stored_episodes(agent)
    return [
        f"{len(lost)} of {len(agent.experience.envs)} envs did not come back to their saved state, so they start fresh "
        "episodes. The run goes on, but will not match an uninterrupted one bit for bit."
    ]


def abandon_episodes(agent: Agent) -> None:
    """Start new training episodes, since something else has used the envs."""
    if copies := list(range(len(agent.experience.envs))):
        agent.experience.envs.begin(copies)
        agent.experience.tally.forget(copies)
        _end_stored_episodes(agent)


def _end_stored_episodes(agent: Agent) -> None:
    for module in agent.modules():
        if isinstance(module, Replay):
            module.end_episodes()


def weights_sha256(agent: Agent) -> str:
    digest = hashlib.sha256()
    for tensor in (*agent.parameters(), *agent.policy.buffers()):
        digest.update(tensor.numpy(force=True).tobytes())
    return digest.hexdigest()


def _warn(text: str) -> None:
    logging.getLogger("drlrun").warning("%s", text)
