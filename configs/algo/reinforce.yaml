# @package _global_
# The policy gradient from whole episodes, with any estimator.
defaults: [_on_policy, _episodes, _critic_fit, _self_]

default_estimator: value_baseline
total_steps: 300_000
algo:
  name: reinforce
  lr: 3e-3
  entropy_weight: 0.0
