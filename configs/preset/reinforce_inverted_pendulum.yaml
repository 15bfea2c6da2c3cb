# @package _global_
default_estimator: gae
total_steps: 120_000
algo:
  lr: 1e-2
  lr_schedule: linear
  initial_std: 0.3
  value_lr: 1e-2
  value_epochs: 2
env:
  normalize_observations: true
network:
  hidden: [32]
