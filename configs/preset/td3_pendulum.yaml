# @package _global_
total_steps: 15_000
algo:
  gamma: 0.98
  lr: 3e-3
  lr_schedule: linear
  tau: 0.02
