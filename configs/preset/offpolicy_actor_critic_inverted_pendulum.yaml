# @package _global_
total_steps: 60_000
algo:
  gamma: 0.98
  lr_schedule: linear
