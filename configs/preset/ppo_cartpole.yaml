# @package _global_
total_steps: 49_920
algo:
  gamma: 0.98
  lr: 2e-3
  lr_schedule: linear
  rollout_steps: 32
  epochs: 10
estimator:
  lam: 0.8
