"""Train Stable-Baselines3 with its defaults, and print its score and seconds. untuned.py runs it in its own Python.

python benchmarks/untuned_sb3.py CONFIG_AS_JSON EPISODES

It gets the config's algorithm, env, steps and seed. It takes no action masks, and reads small images as vectors.
"""

import json
import pkgutil
import sys
import time

import gymnasium as gym
import stable_baselines3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

EVALUATION_SEED = 1_000_000


def make(config: dict) -> gym.Env:
    env = gym.make(config["id"], **config["kwargs"])
    for wrapper in config["wrappers"]:
        env = pkgutil.resolve_name(wrapper)(env)
    return gym.wrappers.FlattenObservation(env) if len(env.observation_space.shape or ()) > 1 else env


if __name__ == "__main__":
    config, episodes = json.loads(sys.argv[1]), int(sys.argv[2])
    torch.set_num_threads(1)
    env, judged = make(config["env"]), Monitor(make(config["env"]))
    policy = "MultiInputPolicy" if isinstance(env.observation_space, gym.spaces.Dict) else "MlpPolicy"
    began = time.process_time()
    model = getattr(stable_baselines3, config["algo"]["name"].upper())(policy, env, seed=config["seed"], device="cpu")
    model.learn(config["total_steps"])
    seconds = time.process_time() - began
    judged.reset(seed=EVALUATION_SEED + config["seed"])
    print(evaluate_policy(model, judged, episodes)[0], seconds)
