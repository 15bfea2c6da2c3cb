# @package _global_
total_steps: 80_000
algo:
  lr: 4e-3
  lr_schedule: linear
  loss: huber
  buffer_size: 20_000
  batch_size: 128
  train_every: 64
  updates_per_train: 16
  target_every: 256
  double: false
  n_step: 3
  epsilon_end: 0.02
  epsilon_fraction: 0.075
env:
  num_envs: 4
  normalize_observations: true
