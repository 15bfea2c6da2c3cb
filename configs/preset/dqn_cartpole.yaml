# @package _global_
total_steps: 50_000
algo:
  lr: 2.3e-3
  lr_schedule: linear
  train_every: 256
  updates_per_train: 128
  target_every: 256
  epsilon_fraction: 0.16
