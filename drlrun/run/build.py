"""From a config to an agent, which is handed its policy and its experience."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from drlrun.algos.agent import Agent, Blueprint
from drlrun.config.schema import RunConfig
from drlrun.core.registry import lookup
from drlrun.core.seeds import child_seed
from drlrun.data.experience import Experience
from drlrun.data.experts import demonstrate
from drlrun.envs.batch import Envs
from drlrun.envs.make import describe
from drlrun.envs.twins import training_envs
from drlrun.nets.features import Features
from drlrun.nets.policies import Policy, with_memory
from drlrun.parts.optimizer import Optimizer, count_steps


def build_agent(config: RunConfig, weights: dict[str, Tensor] | None = None, **inputs: Any) -> Agent:
    """`weights` are entries of the policy's state to start from. Close the agent's `experience` after use."""
    kind, blueprint = lookup("algo", config.algo.name), config.blueprint(describe(config.env), **inputs)
    kind.check(blueprint)
    if blueprint.expert and (episodes := getattr(config.algo, "expert_episodes", None)):
        seed = child_seed(config.seed, "demonstrations")
        blueprint = replace(blueprint, dataset=demonstrate(blueprint.expert, config.env, episodes, seed))
    envs = training_envs(config.env, child_seed(config.seed, "envs")) if kind.collects else Envs(blueprint.spaces)

    torch.manual_seed(child_seed(config.seed, "weights"))  # layers initialise from the global generator
    policy = make_policy(config, blueprint)
    policy.load_state_dict(policy.state_dict() | (weights or {}))
    reward = blueprint.reward and blueprint.reward.forward
    experience = Experience(with_memory(envs, policy), config.env, config.algo.gamma, policy.features, reward)
    agent = kind(replace(blueprint, policy=policy, experience=experience))
    agent.modes.apply()
    _choose_main_optimizer(agent)
    experience.followers += _copies_of(policy.features, agent)
    return agent


def _choose_main_optimizer(agent: Agent) -> None:
    """That whose steps count as `updates`: `agent.optimizer`, or else its first. It may be one of torch's."""
    members = [*agent.children(), *vars(agent).values()]
    first = next((x for x in members if isinstance(x, Optimizer | torch.optim.Optimizer)), None)
    main = vars(agent)["main_optimizer"] = getattr(agent, "optimizer", first)
    if isinstance(main, torch.optim.Optimizer):
        count_steps(main)


def _copies_of(features: Features, agent: Agent) -> list[Features]:
    """`deepcopy` of a network copies its statistics, and averaging the parameters would leave those behind."""

    def values(module: Features) -> dict[str, Any]:
        return {name: tensor.tolist() for name, tensor in module.state_dict().items()}

    others = [x for x in agent.modules() if isinstance(x, Features) and x is not features and not x.classic]
    return [other for other in others if values(other) == values(features)]


def make_policy(config: RunConfig, blueprint: Blueprint[Any]) -> Policy:
    policy = lookup("algo", config.algo.name).make_policy(blueprint)
    if config.init_from and config.init.freeze:
        policy.freeze_encoder()
    return policy
