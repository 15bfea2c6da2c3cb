# @package _global_
total_steps: 148_000
algo:
  gamma: 0.98
  lr_schedule: linear
  entropy_weight: 0.2
