# @package _global_
total_steps: 999_424
algo:
  gamma: 0.995
  lr: 8e-4
  lr_schedule: linear
  rollout_steps: 512
  epochs: 10
  batch_size: 256
env:
  normalize_observations: true
  normalize_rewards: true
