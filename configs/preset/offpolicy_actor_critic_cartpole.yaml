# @package _global_
total_steps: 100_000
algo:
  lr_schedule: linear
