"""All that changes in an agent and its experience, as named arrays for a checkpoint."""

import hashlib

import numpy as np

from drlrun.algos.agent import Agent
from drlrun.data.experience import ENVS
from drlrun.data.replay import Replay
from drlrun.nets.state import arrays_of, load_arrays

RETIRED = {"iterations", "converged"}  # stored by maxent_irl in format 1, and never read


def agent_state(agent: Agent) -> dict[str, np.ndarray]:
    return arrays_of(agent) | agent.experience.state()


def restore_agent(agent: Agent, state: dict[str, np.ndarray]) -> list[str]:
    """Returns notices of what could not come back."""
    others = agent.experience.state().keys() | (RETIRED - agent.state_dict().keys())
    load_arrays(agent, {key: x for key, x in state.items() if key not in others and not key.startswith(ENVS)})
    if not (lost := agent.experience.restore(state)):
        return []
    for module in agent.modules():
        if isinstance(module, Replay):
            module.end_episodes()
    return [
        f"{len(lost)} of {len(agent.experience.envs)} envs did not come back to their saved state, so they start fresh "
        "episodes. The run goes on, but will not match an uninterrupted one bit for bit."
    ]


def weights_sha256(agent: Agent) -> str:
    digest = hashlib.sha256()
    for tensor in (*agent.parameters(), *agent.policy.buffers()):
        digest.update(tensor.numpy(force=True).tobytes())
    return digest.hexdigest()
