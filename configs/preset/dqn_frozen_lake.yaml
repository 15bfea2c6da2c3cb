# @package _global_
default_network: linear
total_steps: 60_000
algo:
  lr: 5e-3
  batch_size: 256
  train_every: 256
  updates_per_train: 16
  epsilon_end: 0.3
  epsilon_fraction: 0.5
  stickiness: 0.0
  dueling: false
  n_step: 1
env:
  num_envs: 16
  normalize_rewards: false
