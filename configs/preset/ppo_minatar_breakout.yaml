# @package _global_
total_steps: 399_360
algo:
  rollout_steps: 64
  epochs: 3
  estimate_every: null
  entropy_weight: 0.01
env:
  num_envs: 16
network:
  hidden: [64]
