# @package _global_
default_estimator: gae
total_steps: 150_000
algo:
  lr: 3e-3
  steps_per_batch: 500
  lr_schedule: linear
  initial_std: 0.3
  value_lr: 1e-2
  value_epochs: 2
env:
  num_envs: 2
network:
  hidden: [32]
