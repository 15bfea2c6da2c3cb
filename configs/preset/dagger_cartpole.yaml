# @package _global_
total_steps: 5000
algo:
  lr: 1e-2
  rollout_steps: 500
