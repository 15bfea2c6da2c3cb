# @package _global_
total_steps: 10_000
algo:
  batch_size: 64
