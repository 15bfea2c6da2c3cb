# @package _global_
total_steps: 399_360
algo:
  lr: 2e-3
  lr_schedule: linear
  rollout_steps: 64
  epochs: 3
  entropy_weight: 0.01
env:
  num_envs: 16
network:
  hidden: [64]
