# @package _global_
# Synchronous advantage actor-critic, on short rollouts of many envs.
defaults: [_on_policy, _self_]

default_estimator: gae
total_steps: 200_000
algo:
  name: a2c
  max_grad_norm: 0.5
  rollout_steps: 5
  entropy_weight: 0.0
  value_weight: 0.5
estimator:
  lam: 1.0
