# @package _global_
total_steps: 300_000
algo:
  lr: 1e-3
  lr_schedule: linear
  gamma: 0.995
  batch_size: 128
  train_every: 64
  updates_per_train: 24
  target_every: 256
  dueling: true
  n_step: 3
  epsilon_end: 0.03
  epsilon_fraction: 0.08
env:
  num_envs: 8
network:
  hidden: [128, 128]
