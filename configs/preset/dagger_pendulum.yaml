# @package _global_
total_steps: 4000
algo:
  lr: 1e-2
