# @package _global_
total_steps: 1000
algo:
  lr: 1e-2
