# @package _global_
total_steps: 49_920
algo:
  lr: 2.3e-3
  lr_schedule: linear
  loss: huber
  train_every: 128
  updates_per_train: 32
  target_every: 128
  n_step: 20
  epsilon_end: 0.02
  epsilon_fraction: 0.16
env:
  num_envs: 8
  normalize_observations: true
