# @package _global_
total_steps: 698_368
algo:
  lr: 4e-4
  lr_schedule: linear
  rollout_steps: 256
  epochs: 10
  batch_size: 64
env:
  normalize_observations: true
  normalize_rewards: true
