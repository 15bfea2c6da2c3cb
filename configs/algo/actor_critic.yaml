# @package _global_
# For each batch, fit V and then step the policy by the one-step advantage.
defaults: [_rollouts_or_episodes, _self_]

default_estimator: td
total_steps: 204_800
algo:
  name: actor_critic
  rollout_steps: 16
  entropy_weight: 0.0
