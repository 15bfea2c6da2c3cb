# @package _global_
total_steps: 49_920
algo:
  lr: 6e-3
  lr_schedule: linear
  rollout_steps: 32
  epochs: 10
estimator:
  lam: 0.9
