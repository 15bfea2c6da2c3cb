# @package _global_
total_steps: 99_840
algo:
  lr: 1e-3
  lr_schedule: linear
  loss: huber
  train_every: 64
  updates_per_train: 32
  target_every: 128
  double: false
  n_step: 5
  epsilon_fraction: 0.1
env:
  num_envs: 4
