# @package _global_
total_steps: 99_328
algo:
  gamma: 0.95
  lr: 2e-3
  lr_schedule: linear
  epochs: 10
  batch_size: 128
env:
  normalize_rewards: true
  normalize_observations: true
