# @package _global_
total_steps: 99_328
algo:
  gamma: 0.98
  rollout_steps: 128
  batch_size: 128
