# @package _global_
default_network: linear
total_steps: 60_000
algo:
  lr: 5e-3
  lr_schedule: linear
  batch_size: 256
  train_every: 256
  updates_per_train: 16
  target_every: 256
  epsilon_end: 0.3
  epsilon_fraction: 0.5
env:
  num_envs: 16
