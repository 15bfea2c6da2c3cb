# @package _global_
total_steps: 60_000
algo:
  lr_schedule: linear
  train_every: 2
  action_samples: 4
  entropy_weight: 0.01
env:
  num_envs: 2
