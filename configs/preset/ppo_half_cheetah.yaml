# @package _global_
total_steps: 299_008
algo:
  gamma: 0.98
  lr: 6e-4
  lr_schedule: linear
  rollout_steps: 256
  epochs: 10
  batch_size: 128
  initial_std: 0.4
env:
  normalize_observations: true
  normalize_rewards: true
estimator:
  lam: 0.92
