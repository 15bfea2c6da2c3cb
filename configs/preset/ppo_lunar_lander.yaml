# @package _global_
total_steps: 499_712
algo:
  gamma: 0.999
  lr: 1.5e-3
  lr_schedule: linear
  rollout_steps: 256
  epochs: 8
  entropy_weight: 0.005
env:
  normalize_observations: true
  normalize_rewards: true
estimator:
  lam: 0.98
